# The project that wrote the fixture, by path. Do not edit it: stored digests cover these bytes.
layers/config/connections.yaml: |
  qiqiao:
    type: qiqiao
    base_url: http://qiqiao.test/plus/cgi-bin
    corp_id: ww-sandbox
    account: admin
    secret: "{{ secret.QIQIAO_SECRET }}"
    rate: 1000
  erp:
    type: kingdee
    base_url: http://erp.test/K3Cloud
    account_id: acct0001
    user: api_user
    app_id: 100001_sandbox
    app_secret: "{{ secret.KINGDEE_APP_SECRET }}"
  wms:
    type: wangdiantong
    base_url: http://wms.test/openapi2
    sid: sandbox
    app_key: sandbox-key
    app_secret: "{{ secret.WDT_APP_SECRET }}"
    rate: 1000
  shop:
    type: http
    base_url: http://shop.test
    headers: {Authorization: "Bearer {{ secret.SHOP_TOKEN }}"}

layers/config/codes/warehouses.csv: |
  from,to
  上海仓,CK001

layers/config/strategies/customers.yaml: |
  type: QUERY_ONLY
  schedule: "*/5 * * * *"
  source:
    connection: qiqiao
    api: GET /open/applications/{applicationId}/forms/{formModelId}
    request:
      applicationId: crm
      formModelId: customers
      startTime: "{{LAST_SYNC_TIME}}000"
      endTime: "{{CURRENT_TIME}}000"
    number: variables.name
    page_size: 2

layers/config/strategies/orders.yaml: |
  type: SYNC
  sequence: B
  depends_on: [customers]
  schedule: "*/5 * * * *"
  source:
    connection: qiqiao
    api: GET /open/applications/{applicationId}/forms/{formModelId}
    request:
      applicationId: crm
      formModelId: orders
      startTime: "{{LAST_SYNC_TIME}}000"
      endTime: "{{CURRENT_TIME}}000"
    number: variables.no
    start: 2026-01-01
    children:
      明细: {form: order-lines, key: order}
  target:
    connection: shop
    api: POST /orders
    when: "{{ record.prettyValue.状态|default('') == '已确认' }}"
    request:
      no: "{{ record.variables.no }}"
      customer: "{{ lookup('customers', number=record.variables.customer).variables.code }}"
      warehouse: "{{ code('warehouses', '上海仓') }}"
      partner_key: "{{ secret.PARTNER_KEY }}"
      lines:
        $each: "{{ record.variables.明细 }}"
        $as: line
        $item:
          price: "{{ line.variables.price|decimal }}"
          num: "{{ line.variables.num|decimal }}"
    success: "{{ response.code == 0 }}"
    receipt: "{{ response.data.id }}"
    find:
      api: GET /orders
      request: {no: "{{ request.no }}"}
      receipt: "{{ response.data|map(attribute='id')|first|default(none) }}"
    update: {api: "PUT /orders/{receipt}"}
    retry: {attempts: 2, backoff: 60}
  hooks:
    AfterTargetGenerate: [Paid]
    BeforeTargetInvoke: [Channel]
    AfterTargetInvoke: [NoteReceipt]

layers/config/strategies/notices.yaml: |
  # This target has no `find`, so a lost reply leaves its job unknown.
  type: SYNC
  sequence: B
  source: {mirror: bills, start: 2026-01-01}
  target:
    connection: shop
    api: POST /notices
    when: "{{ record.FBillNo != 'XS-3' }}"
    request: {bill: "{{ record.FBillNo }}"}
    success: "{{ response.code == 0 }}"
    receipt: "{{ response.data.id }}"

layers/config/strategies/contacts.yaml: |
  type: SYNC
  sequence: B
  source: {mirror: customers, start: 2026-01-01}
  target:
    connection: qiqiao
    api: POST /open/applications/{applicationId}/forms/{formModelId}
    options: {loginUserId: u1}
    children: {phones: {form: phones, key: contact}}
    request:
      applicationId: crm
      formModelId: contacts
      name: "{{ record.variables.name }}"
      phones: [{phone: "{{ record.variables.code }}-1"}]
    on_delete:
      api: DELETE /open/applications/{applicationId}/forms/{formModelId}/{receipt}
  hooks:
    BeforeTargetInvoke: [Channel]

layers/config/strategies/write_back.yaml: |
  type: SYNC
  sequence: C
  source: {mirror: orders, start: 2026-01-01}
  target:
    connection: qiqiao
    api: PUT /open/applications/{applicationId}/forms/{formModelId}
    id: "{{ record.id }}"
    when: "{{ record.variables.no == 'SO-done' }}"
    request:
      applicationId: crm
      formModelId: orders
      shop_id: "{{ delivered('orders', id=record.id) }}"

layers/config/strategies/rows.yaml: |
  type: QUERY_ONLY
  schedule: "*/5 * * * *"
  source:
    connection: shop
    api: GET /rows
    id: key
    records: data
    paging: {cursor: cursor, next: next, size: limit}

layers/config/strategies/outbound.yaml: |
  type: SYNC
  sequence: B
  source:
    mirror: rows
    start: 2026-01-01
    number: bill
    gather: {by: bill, into: lines}
  target:
    connection: erp
    api: SAL_OUTSTOCK
    number: FBillNo
    then: [submit, audit]
    options: {InterationFlags: STK_InvCheckResult}
    request:
      FBillNo: "{{ record.bill }}"
      FEntity:
        $each: "{{ record.lines }}"
        $as: line
        $item:
          FMaterialID: {FNumber: "{{ line.sku }}"}
          FRealQty: "{{ line.qty|decimal }}"
  hooks:
    BeforeTargetInvoke: [UnAudit]

layers/config/strategies/bills.yaml: |
  type: QUERY_ONLY
  schedule: "*/5 * * * *"
  source:
    connection: erp
    api: SAL_SaleOrder
    number: FBillNo
    fields: [FID, FBillNo, FCreateDate, FModifyDate]
    lines: {FSaleOrderEntry: [FQty]}
    request:
      FilterString: "FModifyDate >= '{{ LAST_SYNC_TIME|datetime }}' and FModifyDate <= '{{ CURRENT_TIME|datetime }}'"

layers/config/strategies/products.yaml: |
  type: QUERY_ONLY
  schedule: "*/5 * * * *"
  source:
    connection: shop
    api: GET /products
    request: {from: "{{ LAST_SYNC_TIME|datetime }}", to: "{{ CURRENT_TIME|datetime }}"}
    id: id
    number: sku
    start: 2026-01-01
    modified: modified
    records: data
    page_size: 2
    paging: {page: pageNo, size: pageSize, first: 1, total: total}

layers/config/strategies/shipments.yaml: |
  type: SYNC
  schedule: "*/5 * * * *"
  source:
    connection: wms
    api: stockout_order_query_trade
    request:
      start_time: "{{ LAST_SYNC_TIME|datetime }}"
      end_time: "{{ CURRENT_TIME|datetime }}"
    number: order_no
    start: 2026-03-01
  target:
    connection: shop
    api: POST /shipments
    request: {no: "{{ record.order_no }}", fee: "{{ record.post_fee|decimal }}"}
    success: "{{ response.code == 0 }}"
    receipt: "{{ response.data.id }}"
    idempotent: true

hooks/paid.py: |
  from syncline.hooks import AfterTargetGenerate


  class Paid(AfterTargetGenerate):
      def run(self):
          self.request["paid"] = sum(line["price"] * line["num"] for line in self.request["lines"])

hooks/channel.py: |
  from syncline.hooks import BeforeTargetInvoke


  class Channel(BeforeTargetInvoke):
      def run(self):
          self.request.get("variables", self.request)["channel"] = "门店"

hooks/note_receipt.py: |
  from syncline.hooks import AfterTargetInvoke


  class NoteReceipt(AfterTargetInvoke):
      def run(self):
          if self.ok:
              self.adapter.data.update(self.job.ids[0], {"resultId": self.job.receipt})
              if self.job.number == "SO-task":
                  self.adapter.defer("tell", receipt=self.job.receipt)

      def tell(self, receipt):
          reply = self.adapter.invoke("POST /pickings", {"order": receipt, "no": self.job.number})
          if reply["code"] != 0:
              raise RuntimeError(reply["msg"])

hooks/un_audit.py: |
  from syncline.hooks import BeforeTargetInvoke


  class UnAudit(BeforeTargetInvoke):
      def run(self):
          if self.job.receipt:
              self.adapter.invoke("UnAudit", {"Ids": self.job.receipt})
