hooks/assembly_split.py: |
  from syncline.hooks import AfterSourceInvoke

  PRODUCT = 107  # the inOutType of what an assembly makes


  class AssemblySplit(AfterSourceInvoke):
      """Splits the lines of each assembly order into `product` and `material`."""

      def run(self) -> None:
          if not self.ok or not equals(self.response.get("code"), 200):
              return
          for order in (self.response.get("result") or {}).get("data") or []:
              order["product"], order["material"] = [], []
              for line in order.get("stockAssembleDetailsDto") or []:
                  side = "product" if equals(line.get("inOutType"), PRODUCT) else "material"
                  order[side].append(line)


  def equals(value: object, number: int) -> bool:
      """The API sends its codes as numbers or as text."""
      return value in (number, str(number))
hooks/freight_line.py: |
  from decimal import Decimal

  from syncline.hooks import BeforeSourceJobInsert

  FEE_FIELD = "post_fee"
  FREIGHT_SKU = "2222"


  class FreightLine(BeforeSourceJobInsert):
      """Adds the postage of each Wangdiantong outbound order to it as a line.

      Some accounts keep the buyer's postage in `post_amount`, and what the carrier charged in
      `post_fee`. Check a real bill, and change FEE_FIELD if yours does.
      """

      def run(self) -> None:
          if not self.ok:
              return
          for order in self.response.get("stockout_list") or []:
              fee = order.get(FEE_FIELD) or 0
              if Decimal(fee) <= 0:
                  continue
              freight = {"spec_no": FREIGHT_SKU, "goods_count": 1, "sell_price": fee}
              lines = order.get("details_list") or []
              if freight not in lines:
                  order["details_list"] = [*lines, freight]
hooks/paid_total.py: |
  from decimal import Decimal, InvalidOperation, localcontext
  from typing import Any

  from syncline.hooks import AfterTargetGenerate


  class PaidTotal(AfterTargetGenerate):
      """Sets `paid` to the exact sum of `price` × `num` over `lines`."""

      def run(self) -> None:
          # The default precision would round past 28 digits.
          with localcontext(prec=200):
              self.request["paid"] = sum(
                  amount(line, "price") * amount(line, "num") for line in self.request["lines"]
              )


  def amount(line: dict[str, Any], field: str) -> Decimal:
      try:
          return Decimal(str(line.get(field)))
      except InvalidOperation:
          raise ValueError(f"{field} is not a number in the line {line}") from None
hooks/receipt_write_back.py: |
  from syncline.hooks import AfterTargetInvoke


  class ReceiptWriteBack(AfterTargetInvoke):
      """Notes the target's id for a document on its mirrored record, as `resultId`."""

      def run(self) -> None:
          if not self.ok:
              return
          self.adapter.data.update(self.job.ids[0], {"resultId": self.job.receipt})
hooks/requirements.txt: |
  # Libraries that your hooks import, pinned, one to a line. `sam build` puts them into the layer.
  # Keep this file even with no hooks: Lambda refuses a layer that is empty.
hooks/un_audit_first.py: |
  from syncline.hooks import BeforeTargetInvoke

  LOCKED = ("B", "C")  # submitted and audited: Kingdee refuses to save either


  class UnAuditFirst(BeforeTargetInvoke):
      """Un-audits a Kingdee document before it is updated. The target's `then` audits it again."""

      def run(self) -> None:
          receipt = self.job.receipt
          if receipt is None:
              return
          status = self.adapter.invoke("Status", {"Id": receipt})["FDocumentStatus"]
          if status not in LOCKED:
              return
          reply = self.adapter.invoke("UnAudit", {"Ids": receipt})
          result = reply["Result"]["ResponseStatus"]
          if str(result["IsSuccess"]).lower() != "true":
              reasons = "; ".join(str(error.get("Message")) for error in result.get("Errors") or [])
              raise RuntimeError(f"Kingdee refused to un-audit {self.job.number}: {reasons}")
          self.adapter.log("Un-audited before the update", receipt=receipt, status=status)
layers/config/codes/warehouses.csv: |
  from,to,note
  上海仓,CK001,Qiqiao names a warehouse
  广州仓,CK002,
  WH1,CK001,Wangdiantong numbers it
  WH2,CK002,
layers/config/connections.yaml: |
  # yaml-language-server: $schema=../../schemas/connections.schema.json
  # env.X comes from environments/<name>.yaml, and secret.X from the stack's secret.
  # A run needs only the secrets of the connections that it uses.

  qiqiao:
    type: qiqiao
    base_url: "{{ env.QIQIAO_URL }}"
    corp_id: "{{ env.QIQIAO_CORP_ID }}"
    account: "{{ env.QIQIAO_ACCOUNT }}"
    secret: "{{ secret.QIQIAO_SECRET }}"
    rate: 5  # requests a second, for all strategies together

  erp:
    type: kingdee
    base_url: "{{ env.KINGDEE_URL }}"
    account_id: "{{ env.KINGDEE_ACCOUNT_ID }}"
    user: "{{ env.KINGDEE_USER }}"
    app_id: "{{ env.KINGDEE_APP_ID }}"
    app_secret: "{{ secret.KINGDEE_APP_SECRET }}"

  wms:
    type: wangdiantong
    base_url: "{{ env.WDT_URL }}"
    sid: "{{ env.WDT_SID }}"
    app_key: "{{ env.WDT_APP_KEY }}"
    app_secret: "{{ secret.WDT_APP_SECRET }}"

  shop:
    type: http
    base_url: "{{ env.SHOP_URL }}"
    headers:
      Authorization: "Bearer {{ secret.SHOP_TOKEN }}"
layers/config/environments/production.yaml: |
  # The production systems. Every value is a placeholder: replace those that your strategies use.
  # Secrets do not belong here. They go into the stack's secret.

  QIQIAO_URL: https://qiqiao.example.com/plus/cgi-bin
  QIQIAO_CORP_ID: your-production-corp-id
  QIQIAO_ACCOUNT: your-production-account
  CRM_APP_ID: your-production-app-id
  CUSTOMER_FORM_ID: your-production-customer-form-id
  ORDER_FORM_ID: your-production-order-form-id
  ORDER_LINE_FORM_ID: your-production-order-line-form-id

  KINGDEE_URL: https://erp.example.com/K3Cloud
  KINGDEE_ACCOUNT_ID: your-production-account-id
  KINGDEE_USER: your-production-user
  KINGDEE_APP_ID: your-production-app-id

  WDT_URL: https://wms.example.com/openapi2
  WDT_SID: your-production-seller-id
  WDT_APP_KEY: your-production-app-key

  SHOP_URL: https://shop.example.com/api
layers/config/environments/test.yaml: |
  # The test systems. Every value is a placeholder: replace those that your strategies use.
  # Secrets do not belong here. They go into the stack's secret.

  QIQIAO_URL: https://qiqiao-test.example.com/plus/cgi-bin
  QIQIAO_CORP_ID: your-test-corp-id
  QIQIAO_ACCOUNT: your-test-account
  CRM_APP_ID: your-test-app-id
  CUSTOMER_FORM_ID: your-test-customer-form-id
  ORDER_FORM_ID: your-test-order-form-id
  ORDER_LINE_FORM_ID: your-test-order-line-form-id

  KINGDEE_URL: https://erp-test.example.com/K3Cloud
  KINGDEE_ACCOUNT_ID: your-test-account-id
  KINGDEE_USER: your-test-user
  KINGDEE_APP_ID: your-test-app-id

  WDT_URL: https://wms-test.example.com/openapi2
  WDT_SID: your-test-seller-id
  WDT_APP_KEY: your-test-app-key

  SHOP_URL: https://shop-test.example.com/api
layers/config/strategies/assemblies.yaml: |
  # yaml-language-server: $schema=../../../schemas/strategy.schema.json
  # Mirrors assembly orders from a REST API, each split into its product and its materials.
  type: QUERY_ONLY
  enabled: false  # the schedule passes it over; `syncline pull assemblies` still runs it
  sequence: B
  schedule: "*/30 * * * *"
  source:  # it has no window, so each pull reads the whole list
    connection: shop
    api: GET /assemblies
    id: id
    number: code
    records: result.data
    success: "{{ response.code == 200 }}"
    paging: {page: pageNo, size: pageSize, first: 1, total: result.total}
  hooks:
    AfterSourceInvoke: [AssemblySplit]
layers/config/strategies/customers.yaml: |
  # yaml-language-server: $schema=../../../schemas/strategy.schema.json
  # Mirrors the customer form. It writes to no other system.
  type: QUERY_ONLY
  sequence: A
  schedule: "1-59/4 8-23 * * *"  # every four minutes, from 08:01 to 23:57
  timezone: Asia/Shanghai
  source:
    connection: qiqiao
    api: GET /open/applications/{applicationId}/forms/{formModelId}
    request:
      applicationId: "{{ env.CRM_APP_ID }}"
      formModelId: "{{ env.CUSTOMER_FORM_ID }}"
      # The ends of the window are epoch seconds, and Qiqiao wants milliseconds.
      startTime: "{{LAST_SYNC_TIME}}000"
      endTime: "{{CURRENT_TIME}}000"
      orderField: createDate
      isAsc: true
    id: id
    number: variables.客户名称  # what people and lookups know a record by
layers/config/strategies/orders.yaml: |
  # yaml-language-server: $schema=../../../schemas/strategy.schema.json
  # Confirmed Qiqiao orders become orders in a REST shop.
  type: SYNC
  enabled: false  # the schedule passes it over; `syncline run orders` still runs it
  sequence: B
  depends_on: [customers]
  schedule: "*/5 * * * *"
  source:
    connection: qiqiao
    api: GET /open/applications/{applicationId}/forms/{formModelId}
    request:
      applicationId: "{{ env.CRM_APP_ID }}"
      formModelId: "{{ env.ORDER_FORM_ID }}"
      startTime: "{{LAST_SYNC_TIME}}000"
      endTime: "{{CURRENT_TIME}}000"
    number: variables.单号
    start: 2026-01-01  # set this to your first day: every order since then is delivered
    children:
      明细: {form: "{{ env.ORDER_LINE_FORM_ID }}", key: 订单}
  target:
    connection: shop
    api: POST /orders
    when: "{{ record.prettyValue.状态|default('') == '已确认' }}"
    request:
      no: "{{ record.variables.单号 }}"
      # An order waits, blocked, until its customer is mirrored and its warehouse has a code.
      customer: "{{ lookup('customers', id=record.variables.客户).variables.客户编码 }}"
      warehouse: "{{ code('warehouses', record.variables.仓库) }}"
      memo: "{{ record.variables.备注|default(omit) }}"
      lines:
        $each: "{{ record.variables.明细 }}"
        $as: line
        $item:
          sku: "{{ line.variables.商品编码 }}"
          price: "{{ line.variables.单价|decimal }}"
          num: "{{ line.variables.数量|decimal }}"
    success: "{{ response.code == 0 }}"
    receipt: "{{ response.data.id }}"
    # Asked before the first send and after a lost reply, so that no order is posted twice.
    find:
      api: GET /orders
      request: {no: "{{ request.no }}"}
      receipt: "{{ response.data|selectattr('no', 'eq', request.no)|map(attribute='id')|first|default(none) }}"
    update: {api: "PUT /orders/{receipt}"}
  hooks:
    AfterTargetGenerate: [PaidTotal]
    AfterTargetInvoke: [ReceiptWriteBack]
layers/config/strategies/outbound.yaml: |
  # yaml-language-server: $schema=../../../schemas/strategy.schema.json
  # Wangdiantong outbound orders become audited sales outbound bills in Kingdee.
  type: SYNC
  enabled: false  # the schedule passes it over; `syncline run outbound` still runs it
  sequence: B
  schedule: "*/10 * * * *"
  source:
    connection: wms
    api: stockout_order_query_trade
    request:
      start_time: "{{ LAST_SYNC_TIME|datetime }}"
      end_time: "{{ CURRENT_TIME|datetime }}"
    number: order_no
    start: 2026-01-01  # set this to your first day: every bill since then is delivered
  target:
    connection: erp
    api: SAL_OUTSTOCK
    number: FBillNo
    then: [submit, audit]
    request:  # the Model; Kingdee applies keys in order, so the material goes before its price
      FBillNo: "{{ record.order_no }}"
      FDate: "{{ record.consign_time }}"
      FCustomerID: {FNumber: "{{ record.shop_no }}"}
      FEntity:
        $each: "{{ record.details_list }}"
        $as: line
        $item:
          FMaterialID: {FNumber: "{{ line.spec_no }}"}
          FStockID: {FNumber: "{{ code('warehouses', record.warehouse_no) }}"}
          FRealQty: "{{ line.goods_count|decimal }}"
          FTaxPrice: "{{ line.sell_price|decimal }}"
  hooks:
    BeforeSourceJobInsert: [FreightLine]
    BeforeTargetInvoke: [UnAuditFirst]
