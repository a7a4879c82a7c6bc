# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Keeps a copy of the mirrored customers in a Feishu Bitable.
type: SYNC
enabled: false  # the schedule skips it; `syncline run customer_table` still runs it
sequence: B
source: {mirror: customers}
target:
  connection: feishu
  app_token: bascnYourBase  # set both from the table's address: /base/APP_TOKEN?table=TABLE_ID
  table_id: tblYourTable
  number: 客户编码
  if_exists: update
  request:
    客户编码: "{{ record.variables.客户编码 }}"
    客户名称: "{{ record.variables.客户名称 }}"
  on_delete: {api: delete}
