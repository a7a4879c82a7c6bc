import pytest

from syncline.base.excerpts import error_message, shorten
from syncline.jobs.causes import cause_of
from syncline.jobs.model import Intent, Job, Plan, State

# Each list is one cause, and no two lists are the same cause.
CAUSES = [
    [
        "物料M001不存在",
        "物料M007不存在",
        "物料 BAG-S 不存在",
        "物料红茶礼盒不存在",
        "物料M1、M2不存在",
    ],
    ["物料M001已禁用", "物料01.02.003已禁用"],
    ["客户张三不存在", "客户上海信息科技有限公司不存在", "客户C001不存在", "客户美的集团不存在"],
    ["物料 红茶 250g 已下架", "物料 M1 已下架"],
    ["商品（红茶）已下架", "商品（A001）已下架"],
    [
        "可用量不足：物料名称：红茶，仓库：上海仓，数量：-3",
        "可用量不足：物料名称：礼盒，仓库：总仓，数量：0",
    ],
    ["销售员王小明不属于销售组织华东大区", "销售员李四不属于销售组织总部"],
    ["错误码40012：操作失败"],
    ["错误码40013：操作失败"],
    ["title: lookup('customers').name is missing. Correct the name."],
    ["title: lookup('suppliers').name is missing. Correct the name."],
    ["record has no field phone1"],
    ["record has no field phone2"],
    ["No stock for product Green Tea: 5 wanted", "No stock for product Mug: 12 wanted"],
    ["Internal error. Reference: XKQZ", "Internal error. Reference: ab-c"],
    ["客户地址不存在"],
    ["客户收货地址不存在"],
    ["客户张三的信用额度不足", "客户欧阳娜娜的信用额度不足"],
    ["客户不存在：张三", "客户不存在：李四商行"],
    ["找不到供应商青禾商贸", "找不到供应商远帆"],
    ["客户“张三”已被禁用", "客户“Acme (HK)”已被禁用"],
    ["物料M001(红茶250g)库存不足，需要5，可用3", "物料M2(礼盒)库存不足，需要12.5，可用-1"],
    ["物料红茶在仓库上海仓库存不足", "物料M9在仓库CK001库存不足"],
    ["字段“客户”是必填项 (MsgCode 11)"],
    ["字段“仓库”是必填项 (MsgCode 11)"],
    ["【单价】不能为空"],
    ["【数量】不能为空"],
    ["保存失败：【库存不足】"],
    ["保存失败：【期间已经关闭】"],
    [
        "单据编号为“XSCKD001”的销售出库单，第1行分录，“物料编码”是必填项 (MsgCode 11)",
        "单据编号为“XSCKD002”的销售出库单，第3行分录，“物料编码”是必填项; "
        "单据编号为“XSCKD002”的销售出库单，第14行分录，“物料编码”是必填项 (MsgCode 11)",
    ],
    ["单据编号为“XSCKD001”的销售出库单，第1行分录，“仓库”是必填项 (MsgCode 11)"],
    [
        "FStockId: 仓库[CK1]未分配; 税率为空 (MsgCode 8)",
        "税率为空; FStockId: 仓库[总仓]未分配 (MsgCode 8)",
    ],
    [
        "未将对象引用设置到对象的实例。\r\n   在 Kingdee.BOS.Save(Int32 a) (MsgCode 4)",
        "未将对象引用设置到对象的实例。\r\n   在 Kingdee.K3.Audit(String b) (MsgCode 4)",
    ],
    ["系统异常，traceId: aZbQx (code 500100)", "系统异常，traceId: 0af3-77 (code 500100)"],
    ["系统异常，traceId: aZbQx (code 500200)"],
    ["Customer Acme Trading Ltd not found", "Customer Bob not found", "Customer 77 not found"],
    ["Product Green Tea not found"],
    ["Customer 'acme' isn't active", "Customer 'b c' isn't active"],
    ["Field 'email' is required"],
    ["Field 'phone' is required"],
    ["[OUT_OF_STOCK] refused"],
    ["[BAD_ADDRESS] refused"],
    ["lines[0].sku: unknown SKU A-1 (HTTP 422)", "lines[12].sku: unknown SKU B-22 (HTTP 422)"],
    ["lines[0].sku: unknown SKU A-1 (HTTP 409)"],
    ["a@b.cn is taken at 2026-03-01 10:00:02", "zz@example.com is taken at 2026-04-11T01:02:03Z"],
    ["Duplicate entry 'SO-1' for key 'no'", "Duplicate entry '甲' for key 'no'"],
    ["Duplicate entry 'SO-1' for key 'email'"],
    [
        '{"code":7,"msg":"订单SO1已锁定","requestId":"abc"}',
        '订单SO22已锁定 (code 7) Reply: {"code":7,"data":{"by":"张三"}}',
    ],
    [f"Waiting for a row from `{v}` in codes/wh1.csv." for v in ("上海仓", "", "a;`b")],
    ["Waiting for a row from `上海仓` in codes/wh2.csv."],
    [f"Waiting for the record of crm1 with number {v}." for v in ("甲 乙", "7", "(empty)")],
    ["Waiting for the record of crm2 with number 7."],
    [f"Waiting for orders to deliver id 甲{v}." for v in ("", " (its job is failed)")],
    [f"The hook H raised KeyError: 'sku'\nTraceback (most recent call last):\n{n}" for n in "ab"],
    ["The hook H raised KeyError: 'price'"],
    [shorten("; ".join([f"第{n}行批号B{n}过期"] * 200), 500) for n in (1, 22, 333)],
]


def cause(error, request=None, state=State.FAILED):
    return cause_of(Job("1", Plan(Intent.SEND, request=request), "SO-9", state=state, error=error))


@pytest.mark.parametrize("errors", [errors for errors in CAUSES if len(errors) > 1])
def test_messages_that_differ_only_in_their_values_are_one_cause(errors):
    found = {cause(error).id: cause(error).text for error in errors}
    assert len(found) == 1, found


def test_different_causes_stay_apart():
    first = {}
    for error, *_ in CAUSES:
        assert first.setdefault(cause(error).id, error) == error
    assert cause("超时", state=State.UNKNOWN).id != cause("超时").id


@pytest.mark.parametrize(
    ("error", "text", "values"),
    [
        ("订单SO-9第2行物料M001不存在 (code 7)", "订单…第…行物料…不存在 (code 7)", ("M001",)),
        ("SKU A-1: need 5, request id 9f", "SKU …: need …, request id …", ("A-1",)),
        ("客户“张三”已被禁用", "客户“…”已被禁用", ("张三",)),
        ("金额¥1,200.50超出额度", "金额¥…超出额度", ("1,200.50",)),
        ("", "No reason was given.", ()),
    ],
)
def test_the_values_that_matter_are_listed(error, text, values):
    assert (cause(error).text, cause(error).values) == (text, values)


def test_the_request_tells_values_from_fields():
    one = cause("不支持发往乌鲁木齐的快件", {"to": [{"city": "乌鲁木齐"}], "memo": "不支持"})
    assert (one.text, one.values) == ("不支持发往…的快件", ("乌鲁木齐",))
    request = {"address1": "", "address2": ""}
    assert cause("address1 is blank", request).id != cause("address2 is blank", request).id


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"data": {"id": 1}, "code": 7, "msg": "不存在"}, "不存在 (code 7)"),
        ({"error": {"code": "E1", "message": "no"}}, "no (code E1)"),
        ({"message": "Bad", "errors": [{"field": "sku", "message": "gone"}]}, "Bad; sku: gone"),
        ({"errors": {"email": ["is taken"]}}, "email: is taken"),
        ({"detail": [{"loc": ["body", "no"], "msg": "required"}]}, "body.no: required"),
        ({"code": 7, "data": "x"}, None),
    ],
)
def test_a_replys_own_message_is_found(body, message):
    assert error_message(body) == message
