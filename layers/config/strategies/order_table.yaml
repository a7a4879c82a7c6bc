# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Keeps a copy of Jushuitan's orders in a Feishu Bitable.
type: SYNC
enabled: false  # the schedule skips it; `syncline run order_table` still runs it
sequence: B
schedule: "*/10 * * * *"
source:
  connection: jst
  api: orders
  number: o_id
  start: 2026-01-01  # set this to your first day
target:
  connection: feishu
  app_token: bascnYourBase  # set both from the table's address: /base/APP_TOKEN?table=TABLE_ID
  table_id: tblYourTable
  number: 内部单号
  if_exists: update
  request:
    内部单号: "{{ record.o_id|string }}"
    线上单号: "{{ record.so_id }}"
    状态: "{{ record.status }}"
    创建时间: "{{ record.created|millis }}"
  on_delete: {api: delete}
