# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Confirmed Qiqiao orders become orders in a REST shop.
type: SYNC
enabled: false  # the schedule skips it; `syncline run orders` still runs it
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
