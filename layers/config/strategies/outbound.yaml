# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Wangdiantong outbound orders become audited sales outbound bills in Kingdee.
type: SYNC
enabled: false  # the schedule skips it; `syncline run outbound` still runs it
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
  # The Model. Kingdee applies keys in order: bill type, organisations, customer, the finance
  # block, then lines with the material before its price. Codes differ from site to site.
  request:
    FBillTypeID: {FNumber: XSCKD01_SYS}  # the standard sales outbound bill
    FBillNo: "{{ record.order_no }}"
    FDate: "{{ record.consign_time }}"
    FSaleOrgId: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FStockOrgId: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FCustomerID: {FNumber: "{{ record.shop_no }}"}
    SubHeadEntity:
      FSettleCurrID: {FNumber: PRE001}  # renminbi
      FSettleOrgID: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FEntity:
      $each: "{{ record.details_list }}"
      $as: line
      $item:
        FMaterialID: {FNumber: "{{ line.spec_no }}"}
        FStockID: {FNumber: "{{ code('warehouses', record.warehouse_no) }}"}
        FRealQty: "{{ line.goods_count|decimal }}"
        FIsFree: "{{ line.sell_price|decimal == 0 }}"  # a gift; other lines need a price
        FTaxPrice: "{{ line.sell_price|decimal }}"
hooks:
  BeforeSourceJobInsert: [FreightLine]
  BeforeTargetInvoke: [UnAuditFirst]
