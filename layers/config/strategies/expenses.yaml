# yaml-language-server: $schema=../../../schemas/strategy.schema.json
# Approved DingTalk expense claims become submitted expense bills in Kingdee.
type: SYNC
enabled: false  # the schedule skips it; `syncline run expenses` still runs it
sequence: B
schedule: "0 8-20 * * *"  # hourly by day, since the standard plan has 5,000 calls a month
source:
  connection: dingtalk
  process_code: PROC-EXPENSE  # set this to your form's code
  start: 2026-01-01  # set this to your first day: every claim since then is delivered
target:
  connection: erp
  api: ER_ExpReimbursement
  number: FBillNo
  then: [submit]
  when: "{{ record.approved }}"
  # The names after `form` are those of your form's fields. Codes differ from site to site.
  request:
    FBillNo: "DD{{ record.businessId }}"
    FDate: "{{ record.form.报销日期|date }}"
    FOrgID: {FNumber: "{{ env.KINGDEE_ORG|default('100') }}"}
    FProposerID: {FStaffNumber: "{{ record.originatorUserId }}"}
    FCausa: "{{ record.form.事由 }}"
    FEntity:
      $each: "{{ record.form.费用明细 }}"
      $as: line
      $item:
        FExpID: {FNumber: "{{ line.费用编码 }}"}
        FExpenseAmount: "{{ line.金额|decimal }}"
