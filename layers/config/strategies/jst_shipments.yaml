# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Jushuitan shipments become audited sales outbound bills in Kingdee.
type: SYNC
enabled: false  # the schedule skips it; `syncline run jst_shipments` still runs it
sequence: B
schedule: "*/10 * * * *"
source:
  connection: jst
  api: shipments
  number: io_id
  start: 2026-01-01  # set this to your first day: every shipment since then is delivered
target:
  connection: erp
  api: SAL_OUTSTOCK
  number: FBillNo
  then: [submit, audit]
  when: "{{ record.status in ['Confirmed', 'Archive'] }}"  # shipped, or shipped and settled
  request:
    FBillTypeID: {FNumber: XSCKD01_SYS}
    FBillNo: "JST{{ record.io_id }}"
    FDate: "{{ record.io_date }}"
    FSaleOrgId: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FStockOrgId: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FCustomerID: {FNumber: "{{ record.shop_id|string }}"}
    SubHeadEntity:
      FSettleCurrID: {FNumber: PRE001}
      FSettleOrgID: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FEntity:
      $each: "{{ record.items }}"
      $as: line
      $item:
        FMaterialID: {FNumber: "{{ line.sku_id }}"}
        FStockID: {FNumber: "{{ code('warehouses', record.wms_co_id) }}"}
        FRealQty: "{{ line.qty|decimal }}"
        # Taobao's and Pinduoduo's shipments have no prices, so their jobs stop here.
        FIsFree: "{{ line.sale_price|decimal == 0 }}"
        FTaxPrice: "{{ line.sale_price|decimal }}"
