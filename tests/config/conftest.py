from textwrap import dedent

import pytest

from syncline.base.errors import ConfigError
from syncline.config.project import load_project
from syncline.connectors.registry import ConnectorRegistry

FILES = {
    "connections.yaml": """\
        qiqiao:
          type: qiqiao
          base_url: "{{ env.QIQIAO_URL }}"
          corp_id: 1234567890123456789
          account: "{{ env.QIQIAO_ACCOUNT }}"
          secret: "{{ secret.QIQIAO_SECRET }}"
          rate: 5
        erp: {type: kingdee, base_url: "https://erp.example.com", account_id: 0123, user: u,
              app_id: a, app_secret: written-in-the-file}
        wms: {type: wangdiantong, base_url: "https://wms.example.com", sid: s, app_key: k,
              app_secret: "{{ secret.WMS_SECRET }}"}
        shop: {type: http, base_url: "https://shop.example.com", timeout: 2m,
               headers: {Authorization: "Bearer {{ secret.SHOP_TOKEN }}", X-Version: 2}}
        """,
    "environments/test.yaml": """\
        QIQIAO_URL: https://test.example.com/plus/cgi-bin
        QIQIAO_ACCOUNT: admin
        CRM_APP_ID: app
        CUSTOMER_FORM_ID: 7000000000000000001
        """,
    "codes/warehouses.csv": "from,to\n上海仓,00123\n",
    "strategies/customers.yaml": """\
        type: QUERY_ONLY
        sequence: A
        schedule: "1-59/4 8-23 * * *"
        timezone: Asia/Shanghai
        source:
          connection: qiqiao
          api: GET /open/applications/{applicationId}/forms/{formModelId}
          request:
            applicationId: "{{ env.CRM_APP_ID }}"
            formModelId: "{{ env.CUSTOMER_FORM_ID }}"
            startTime: "{{LAST_SYNC_TIME}}000"
            endTime: "{{CURRENT_TIME}}000"
            orderField: createDate
            isAsc: true
          id: id
          number: variables.客户名称
        """,
    "strategies/orders.yaml": """\
        type: SYNC
        sequence: B
        depends_on: [customers]
        schedule: "*/5 * * * *"
        source: {connection: wms, api: stockout_order_query_trade, number: order_no,
          start: 2026-01-01,
          request: {start_time: "{{ LAST_SYNC_TIME|datetime }}",
                    end_time: "{{ CURRENT_TIME|datetime }}"}}
        target:
          connection: shop
          api: POST /orders
          when: "{{ record.prettyValue.状态|default('') == '已确认' }}"
          request:
            no: "{{ record.variables.单号 }}"
            customer: "{{ lookup('customers', id=record.variables.客户).variables.客户编码 }}"
            warehouse: "{{ code('warehouses', record.variables.仓库) }}"
            memo: "{{ record.variables.备注|default(omit) }}"
            lines:
              $each: "{{ record.variables.明细 }}"
              $as: line
              $item: {sku: "{{ line.sku }}", price: "{{ line.price|decimal }}"}
          success: "{{ response.code == 0 }}"
          receipt: "{{ response.data.id }}"
          find:
            api: GET /orders
            request: {no: "{{ request.no }}"}
            receipt: "{{ response.data|map(attribute='id')|first|default(none) }}"
          update: {api: "PUT /orders/{receipt}"}
        hooks:
          AfterTargetGenerate: [PaidTotal]
        """,
    "strategies/sales.yaml": """\
        type: QUERY_ONLY
        schedule: "0 * * * *"
        source: {connection: erp, api: SAL_SaleOrder, id: FID, number: FBillNo,
          fields: [FID, FBillNo, FCustId.FNumber],
          lines: {FSaleOrderEntry: [FMaterialId.FNumber, FQty]},
          request: {FilterString: "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}'"}}
        """,
    "strategies/assemblies.yaml": """\
        type: QUERY_ONLY
        schedule: "0 * * * *"
        source: {connection: shop, api: GET /assemblies, id: id, records: result.data,
          success: "{{ response.code == 200 }}",
          paging: {page: pageNo, size: pageSize, first: 1, total: result.total}}
        """,
    "strategies/出库.yml": """\
        type: SYNC
        source: {mirror: sales, gather: {by: FBillNo}}
        target: {connection: erp, api: SAL_OUTSTOCK, number: FBillNo, then: [submit, audit],
          request: {FBillNo: "{{ record.FBillNo }}"}}
        """,
}


class Folder:
    """A valid project with every type of connection, for a test to change."""

    def __init__(self, path):
        self.path = path
        for name, text in FILES.items():
            self.write(name, dedent(text))

    def write(self, name, text):
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
        return file

    def edit(self, stem, old, new):
        (file,) = self.path.rglob(f"{stem}.*")
        text = file.read_text("utf-8")
        assert old in text
        file.write_text(text.replace(old, new, 1), "utf-8")

    def load(self, environment=None):
        return load_project(self.path, environment, ConnectorRegistry())

    def problems(self, environment=None):
        with pytest.raises(ConfigError) as caught:
            self.load(environment)
        return str(caught.value).splitlines()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)
