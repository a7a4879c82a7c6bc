"""Finds the cause of a job's error: its message, with the parts that vary taken out.

`物料M001不存在` and `物料M007不存在` have the cause `物料…不存在`. A cause depends on its job
alone, so it can be filed in the index, and its id stays the same while other jobs come and go.

The patterns are kept as text, so that only a run that meets an error compiles them.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from syncline.base import exactjson
from syncline.base.errors import LimitExceededError
from syncline.base.exactjson import Json
from syncline.base.excerpts import CUT, WHOLE_REPLY, error_message, shorten
from syncline.jobs.model import Job

GAP = "…"
_LONGEST_MESSAGE = 2000
_LONGEST_VALUE = 200


@dataclass(frozen=True)
class Cause:
    id: str  # the same for all jobs in one state with this cause
    text: str
    values: tuple[str, ...]  # what was taken out, without line numbers, times and trace ids

    @property
    def variant(self) -> str:
        """A digest of the values, by which jobs with other values can be found in the index."""
        return exactjson.digest(self.values)[:12]


class _Part(Enum):
    FIXED = auto()  # it belongs to the cause, although it looks like a value
    VALUE = auto()
    NOISE = auto()  # it varies, and tells a person nothing


_MISSING_CODE = r"(?s)Waiting for a row from `(.*)` in codes/(.+)\.csv\."

_ZH_THING = (
    "客户|供应商|物料|商品|货品|产品|仓库|仓位|员工|部门|门店|店铺|用户|会员|组织|销售员|业务员|"
    "联系人|收货人|币别|科目|项目|品牌|物流公司|快递公司"
)
_ZH_PROPERTY = (
    "编码|编号|代码|名称|收货|开票|地址|电话|手机|类型|类别|分组|分类|价格|单价|单位|批号|信息|资料|档案|"
    "账户|账号|税率|税号|可用|即时|库存|状态|信用|额度|余额|数量|金额|权限|规格|条码|等级|属性|期间|记录|数据"
)
_ZH_STATE = (
    "不存在|未找到|找不到|没有|已存在|已经|重复|无效|不足|不匹配|不正确|不合法|不可用|不属于|不允许|超出|超过|"
    "超限|[已被]{1,2}(?:禁用|停用|冻结|删除|锁定|关闭|下架|离职|作废|占用)|尚?未(?:审核|分配|启用|维护)"
)
_EN_THING = "customer|supplier|vendor|product|item|material|sku|warehouse|store|user|account"
_EN_STATE = (
    r"(?:was |is )?not found|does(?: not|n't) exist|already exists|is (?:not )?\w+|has \w+|exceeds"
)
_EN_NAME = r"(?!(?:I[Dd]|Name|Code|No|Number|SKU)\b)[A-Z一-鿿][\w&.'-]*(?: [A-Z&][\w&.'-]*){0,5}"
# Text with one of these words says what is wrong, so it is not a name.
_STATEMENT = (
    rf"{_ZH_STATE}|不能|不可|不支持|无法|禁止|缺少|过长|必[须填录]|失败|错误|异常|为空|请|"
    r"(?i:\b(?:not|no|invalid|failed|error|must|cannot|required|missing|is|denied|too)\b)"
)
_END = r"(?=$|[,;.，。；！!]|\s*[(（])"

# Group 1 of each pattern is the part. An earlier rule wins over a later one.
_BEFORE_QUOTES = (
    (_Part.VALUE, _MISSING_CODE),
    (_Part.FIXED, r"(codes/.+?\.csv|Waiting for `requires`.*)"),
    (_Part.VALUE, r"^Waiting for (?:the record of \S+ with|\S+ to deliver) \S+ (.+?)\.(?: The |$)"),
    (_Part.NOISE, r"`syncline (?:resend|resolve|retry|skip) \S+ ([^`]+)`"),
    (_Part.VALUE, r"records of \S+ have \S+ (.+)\. Make it unique"),
    (_Part.FIXED, r"^(?:Waiting for(?: the record of)?|The hook) (\S+)"),
    (_Part.FIXED, r"\b((?:lookup|code|delivered)\('[^']+')"),
    (_Part.FIXED, r"(\(code [^()]+\)|\b(?:HTTP|MsgCode|SQLSTATE) \w+)"),
    (_Part.FIXED, r"(?i)(?:err(?:or)?[ _]?(?:code|no)?|错误代?码)[\"':：= ]{0,4}([A-Z]?-?\d+)"),
    (_Part.FIXED, r"^[\[【](E(?:RR)?[-_]?\d{4,})[\]】]"),
    (_Part.FIXED, r"(?a)(?:\bfield |\bcolumn |字段)([A-Za-z_][A-Za-z_.]*\d?)(?![\w-])"),
    (
        _Part.NOISE,
        r"(?ai)(?:(?:trace|request|req|correlation|log)[-_ ]?id|"
        r"\b(?:rid|trace|reference(?=:))|(?:请求|追踪|跟踪)(?:id|号))"
        r"[\"':：=\[ ]{1,4}([\w.:+/=-]*\w)",
    ),
    (_Part.NOISE, r"第\s*[\[【]?(\d+(?:[,，、]\d+)*)[\]】]?\s*[行条个项]"),
    (_Part.NOISE, r"(?i)(?:\b(?:line|row|entry|index|position)|行号|分录)[ :：#]*(\d{1,4})(?!\d)"),
    (_Part.NOISE, r"(?a)\w\[(\d{1,4})\]"),
    (_Part.NOISE, r"(?a)(\d{4}[-/]\d\d?[-/]\d\d?[ T]\d\d?:\d\d[\d:.+Z]*)"),
)
_QUOTED = (
    r"“([^“”]*)”|‘([^‘’]*)’|「([^「」]*)」|『([^『』]*)』|《([^《》]*)》|【([^【】]*)】|\[([^\[\]]*)\]|"
    r"\"([^\"]*)\"|(?<![A-Za-z])'([^']*)'(?![A-Za-z])|`([^`]*)`|=\(([^()]*)\)"
)
# A quoted name is that of a field if these words come before or after it.
_BEFORE_FIELD = (
    r"(?i)(?:字段|属性|参数|必填项|必录项|缺少|填写|录入|field|column|property|param(?:eter)?|attribute|"
    r"key|constraint|table|relation|KeyError|missing|required)(?:名称?)?[为:： ]*$"
)
_AFTER_FIELD = (
    r"(?i)\s*(?:字段|[是为]?必[填录须]|不[能可得]为?空|不允许为空|未填|格式|长度|的?值|[:：]\s*[\"\[{\d]|"
    r"field|is (?:a )?(?:required|missing|mandatory|too)|must|should|(?:cannot|can't|may not) be)"
)
_AFTER_QUOTES = (
    (
        _Part.VALUE,
        rf"(?:{_ZH_THING})(?:名称|编码|编号|代码)?+[为:： ]*+(?!{_ZH_THING})"
        rf"([一-鿿（）]{{2,30}}?公司|(?:(?! ?的?(?:{_ZH_PROPERTY}|{_ZH_STATE})| ?在(?:{_ZH_THING}))"
        rf"[\w#*/.· -]){{2,40}}+) ?(?=在(?:{_ZH_THING})|的?(?:{_ZH_PROPERTY})*(?:{_ZH_STATE}))",
    ),
    (
        _Part.VALUE,
        rf"(?:找不到|未找到|不存在|不属于|无效的|未知的?)(?:销售|库存)?(?:{_ZH_THING})[:： ]*+"
        rf"(?!的?(?:{_ZH_PROPERTY}))(\w{{2,40}}){_END}",
    ),
    (_Part.VALUE, rf"(?:{_ZH_THING})[(（]((?:(?!{_STATEMENT})[^()（）]){{1,60}})[)）]"),
    (
        _Part.VALUE,
        rf"(?:{_ZH_THING})(?:名称|编码|编号)?[:：] ?"
        rf"((?:(?!{_STATEMENT})[^,;，。；:：]){{1,60}}?){_END}",
    ),
    (_Part.VALUE, rf"\b(?i:{_EN_THING}):? ({_EN_NAME}) (?:{_EN_STATE})"),
    (_Part.VALUE, rf"\b(?i:(?:unknown|no such|invalid|for) (?:{_EN_THING})):? ({_EN_NAME})"),
    (_Part.VALUE, rf"(?i)\b(?:unknown|no such) (?:{_EN_THING}): ([\w-]+){_END}"),
    (
        _Part.VALUE,
        rf"(?i:{_ZH_THING}|{_EN_THING}) ?(?:{_ZH_STATE}|not found|does not exist)[:：] ?"
        rf"((?:(?!{_STATEMENT})[^,;，。；(（]){{1,60}}?){_END}",
    ),
)
_TOKEN = r"(?a)(?<!\w)-?(?:\d{1,3}(?:,\d{3})+\.\d+|\w+(?:[-./:@+#]\w+)*)"
_CODE = r"(?a).*[\d@].*|[A-Z]+(?:-[A-Z]+)+"
_TRACE_ID = r"(?i)(?=.*[a-f])[0-9a-f-]{16,}"
_AMOUNT = r"-?\d{1,3}|-?[\d,]+\.\d+"


def cause_of(job: Job) -> Cause:
    message = _Message(_essence(job.error or ""), [job.plan.request, job.number])
    # An ERP may repeat a sentence for each line of a document, in any order.
    clauses = dict.fromkeys(filter(None, map(str.strip, re.split("[;；]", message.pattern()))))
    text = "; ".join(clauses) or "No reason was given."
    key = {
        part.strip(" .。")
        for one in clauses
        for part in re.split(r"。|(?=\((?:MsgCode|code|HTTP|at) )", one)
    }
    key = {part.replace(" ", "") for part in key if part}
    values = message.values()
    values = [value for value in values if value not in (job.id, job.number)] or values
    values = [value for value in values if not re.fullmatch(_AMOUNT, value)] or values
    return Cause(exactjson.digest([job.state.value, sorted(key)])[:8], text, tuple(values))


def missing_code(job: Job) -> tuple[str, str] | None:
    """The code table and the value that a blocked job waits for, if it waits for a code."""
    found = re.fullmatch(_MISSING_CODE, job.error or "")
    return (found[2], found[1]) if found else None


def _essence(error: str) -> str:
    """The message on one line, without a traceback, a stack trace or the reply around it."""
    ends = rf"\n(?:Traceback|Then: | +File \"|[ \t]+(?:at|在) [\w.`]+\()|{WHOLE_REPLY}"
    text = re.split(ends, error, maxsplit=1)[0]
    # Earlier releases quoted a JSON reply as it came.
    if reply := re.fullmatch(r"(?s)(?:(HTTP \d+): )?([{\[].*)", text):
        with suppress(ValueError, LimitExceededError):
            if message := error_message(exactjson.loads(reply[2])):
                text = f"{message} ({reply[1]})" if reply[1] else message
    text = re.sub(r" \(its job is \w+\)", "", " ".join(text.split()))
    text = shorten(text, _LONGEST_MESSAGE)
    if CUT in text:  # The last sentence was cut at a place that differs from job to job.
        text = re.sub(r"[;；。][^;；。]*$", "", text.partition(CUT)[0])
    return text


class _Message:
    """A message, and its parts that vary. The request shows what is a field and what a value."""

    def __init__(self, text: str, request: Json) -> None:
        self._text = text
        self._taken = bytearray(len(text))
        self._parts: list[tuple[int, int, _Part]] = []
        leaves = list(_leaves(request))
        self._fields = {key for key, _ in leaves}
        self._sent = {
            value for _, value in leaves if isinstance(value, str) and _is_name_in(value, text)
        }
        self._apply(_BEFORE_QUOTES)
        self._take_quoted()
        self._apply(_AFTER_QUOTES)
        for value in sorted(self._sent, key=lambda value: (-len(value), value)):
            self._take_sent(value)
        self._take_codes()
        self._parts.sort(key=lambda part: part[0])

    def pattern(self) -> str:
        pieces, done = [], 0
        for start, end, _ in self._parts:
            pieces += [self._text[done:start], GAP]
            done = end
        text = "".join([*pieces, self._text[done:]])
        # A list of values is one gap, and so is a code with its name in brackets.
        text = re.sub(rf"{GAP}(?:[ ,，、/]*{GAP}| ?[(（]{GAP}[)）])+", GAP, text)
        return re.sub(rf"(.{GAP}.)(?:[ ,，、]+\1)+", r"\1", text)

    def values(self) -> list[str]:
        found = (self._text[start:end] for start, end, kind in self._parts if kind is _Part.VALUE)
        return list(dict.fromkeys(value for value in found if value))

    def _take(self, start: int, end: int, kind: _Part) -> None:
        if not any(self._taken[start : max(end, start + 1)]):
            self._taken[start:end] = b"\1" * (end - start)
            if kind is not _Part.FIXED:
                self._parts.append((start, end, kind))

    def _apply(self, rules: tuple[tuple[_Part, str], ...]) -> None:
        for kind, pattern in rules:
            for found in re.finditer(pattern, self._text):
                self._take(*found.span(1), kind)

    def _take_quoted(self) -> None:
        for found in re.finditer(_QUOTED, self._text):
            start, end = found.span(found.lastindex or 0)
            inner, before = self._text[start:end], self._text[: found.start()][-20:]
            is_field = (
                inner in self._fields
                or re.search(_BEFORE_FIELD, before)
                or re.match(_AFTER_FIELD, self._text[found.end() :])
                or re.fullmatch("[A-Z]+(?:_[A-Z]+)+", inner)  # such as OUT_OF_STOCK
            )
            if inner in self._sent:
                self._take(start, end, _Part.VALUE)
            elif is_field and not re.search(r"\d\d", inner):
                self._take(start, end, _Part.FIXED)
            elif found[0][0] != "`" and not re.search(rf'{_STATEMENT}|["{{]', inner):
                self._take(start, end, _Part.NOISE if _is_trace_id(inner) else _Part.VALUE)

    def _take_sent(self, value: str) -> None:
        start = self._text.find(value)
        while start >= 0:
            end = start + len(value)
            edges = (self._text[max(start - 2, 0) : start + 1], self._text[end - 1 : end + 2])
            is_inside_a_word = re.search(r"(?a)\w[-.]?\w$", edges[0]) or re.match(
                r"(?a)\w[-.]?\w", edges[1]
            )
            if not is_inside_a_word:
                self._take(start, end, _Part.VALUE)
            start = self._text.find(value, end)

    def _take_codes(self) -> None:
        for found in re.finditer(_TOKEN, self._text):
            if re.fullmatch(_CODE, found[0]) and found[0].rpartition(".")[2] not in self._fields:
                self._take(*found.span(), _Part.NOISE if _is_trace_id(found[0]) else _Part.VALUE)
        for found in re.finditer(r"[(（]([^()（）]{1,60})[)）]", self._text):
            follows_value = any(end == found.start() for _, end, _ in self._parts)
            if follows_value and not re.search(_STATEMENT, found[1]):
                start, end = found.span(1)  # the name of a code, with any figures in it
                self._parts = [part for part in self._parts if not start <= part[0] < end]
                self._parts.append((start, end, _Part.NOISE))


def _is_trace_id(text: str) -> bool:
    return bool(re.fullmatch(_TRACE_ID, text))


def _is_name_in(value: str, text: str) -> bool:
    """Whether the message quotes this value. It could hold an ordinary word by chance."""
    return (
        2 <= len(value) <= _LONGEST_VALUE
        and value in text
        and not re.fullmatch(rf"[a-z]+|\W+|(?:{_ZH_THING}|{_ZH_PROPERTY})+", value)
        and not re.search(_STATEMENT, value)
    )


def _leaves(node: Json, key: str = "") -> Iterator[tuple[str, Json]]:
    if isinstance(node, dict):
        for name, inner in node.items():
            yield name, None
            yield from _leaves(inner, name)
    elif isinstance(node, list):
        for inner in node:
            yield from _leaves(inner, key)
    else:
        yield key, node
