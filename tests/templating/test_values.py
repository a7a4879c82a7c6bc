from decimal import Decimal as D
from zoneinfo import ZoneInfo

import pytest

from syncline.base import exactjson
from syncline.base.errors import (
    ConfigError,
    DependencyMissingError,
    LimitExceededError,
    TemplateError,
)
from syncline.templating import OMIT, Renderer, as_text

RECORD = {
    "items": [{"n": 1, "p": D("0.1")}, {"n": 2, "p": D("0.2"), "gift": True}],
    "sku": "2222",
    "qty": "3",
    "price": D("0.1"),
    "big": "9007199254740993001",
    "none": None,
    "blank": "",
    "note": "{{ 7 * 7 }}",
    "客户": {"名称": "一号店"},
    "users": '["a", 1.10]',
}


def render(template, **variables):
    return Renderer(ZoneInfo("Asia/Shanghai")).render(template, record=RECORD, **variables)


@pytest.mark.parametrize(
    ("expression", "json"),
    [
        ("record.sku", '"2222"'),
        ("record.none", "null"),
        ("record.note", '"{{ 7 * 7 }}"'),
        ("record.客户.名称", '"一号店"'),
        ("record.items|length", "2"),
        ("record.items.0.n", "1"),
        ("record.客户.items()", '[["名称","一号店"]]'),
        ("record.a.b.c|default('x')", '"x"'),
        ("record.keys is defined", "false"),
        ("record.price * 3", "0.3"),
        ("record.price * 1.13", "0.113"),
        ("-record.price", "-0.1"),
        ("12345678901234567.89", "12345678901234567.89"),
        ("12345678901234567.89 * 12345678901234567.89", "152415787532388367501905199875019.0521"),
        ("'-' * 3 + 'A1'", '"---A1"'),
        ("1 / 4", "0.25"),
        ("1 / 3", "0." + "3" * 28),
        ("100 / 0.1", "1000"),
        ("[-7 // 2, -7.0 // 2, -7 % 2, 2 ** 10, 2 ** -1]", "[-4,-4,1,1024,0.5]"),
        ("[2.5|round, 2.675|round(2), -0.5|round, 1.01|round(0, 'ceil')]", "[3,2.68,-1,2]"),
        ("record.items|sum(attribute='p')", "0.3"),
        ("record.items|map(attribute='gift')|map('default', 0)", "[0,true]"),
        ("record.items|selectattr('n', 'eq', 9)|map(attribute='n')|first|default(none)", "null"),
        ("record.items|groupby('n')|map(attribute='grouper')", "[1,2]"),
        ("record.big|int", "9007199254740993001"),
        ("record.big|float", "9007199254740993001"),
        ("[record.blank|decimal(0), record.none|int(default=1)]", "[0,1]"),
        ("[true, 0.00000001]|join(',')", '"true,0.00000001"'),
        ("{'b': 1.10, 'a': '<店>'}|tojson", r'"{\"b\":1.10,\"a\":\"<店>\"}"'),
        ("record.users|fromjson", '["a",1.10]'),
        ("['a,b'|split, ''|split]", '[["a","b"],[]]'),
        ("'%.2f/%04d'|format(2.675, record.qty)", '"2.68/0003"'),
        ("record.sku.zfill(6)[:3] ~ 1.50", '"0021.50"'),
        ("'a/b c'|urlencode", '"a%2Fb%20c"'),
        ("[record.x|default(omit)|decimal, 1]", "[1]"),
        ("0|datetime", '"1970-01-01 08:00:00"'),
        ("1709222400000|date", '"2024-03-01"'),
        ("'1709222400'|datetime('%Y年%m月')", '"2024年03月"'),
        ("'2024-02-29T16:00:00Z'|date", '"2024-03-01"'),
        ("20240301|date", '"2024-03-01"'),
        ("86400000|date(unit='ms')", '"1970-01-02"'),
        ("['2024/3/1'|epoch, '2024-03-01T00:00:00.537'|millis]", "[1709222400,1709222400537]"),
        ("record.blank|date(default=none)", "null"),
    ],
)
def test_an_expression_gives_its_exact_value(expression, json):
    assert exactjson.dumps(render("{{ " + expression + " }}")).decode() == json


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("00123", "00123"),
        ("{{ 17 }}000", "17000"),
        ("{{ 1 }}{{ 2 }}", "12"),
        ("a{{ 'b' if false }}{{ true }}", "atrue"),
        ("{% for i in record.items %}{{ loop.index }}:{{ i.p }} {% endfor %}", "1:0.1 2:0.2 "),
        ("{% set s = namespace(n=1) %}{% set s.n = s.n + 1 %}{{ s.n }}", "2"),
    ],
)
def test_anything_but_one_expression_is_text(template, text):
    assert render(template) == text


@pytest.mark.parametrize(
    "expression",
    [
        *("X", "X.deeper", "[X]", "{'a': X}", "X == 1", "1 != X", "X in []", "X is none"),
        *("not X", "X + 1", "-X", "'a' ~ X", "X[1:]", "X.upper()", "1 if X else 2", "[X]|length"),
        *("X|int", "X|string", "[X]|join", "X|tojson", "X|list", "X|items", "X|first", "X|date"),
        *("X|map('int')", "'a'|replace('a', X)", "record[X]", "f(X)", "f(where={'a': [X]})"),
        "record.items|map(attribute='gone')",
        "record.items|sum(attribute='gone')",
    ],
)
def test_a_missing_field_is_named_with_its_key(expression):
    template = "{{ " + expression.replace("X", "record.gone") + " }}"
    with pytest.raises(TemplateError, match=r"^a\.b\[0\]: .*gone is missing"):
        render({"a": {"b": [template]}}, f=lambda *_, **__: 1)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("x{{ record.none }}", "record.none is null"),
        ("{{ 'a' ~ none }}", "null"),
        ("{{ record.none|trim }}", "null"),
        ("{{ ['a', none]|join }}", "null"),
        ("{{ '%s' % none }}", "null"),
        ("x{{ omit }}", "omit"),
        ("{{ record.qty * 2 }}", r"\|decimal"),
        ("{{ record.qty + record.qty }}", r"\|decimal"),
        ("{{ record.blank * 2 }}", r"\|decimal"),
        ("{{ 2 * '12元' }}", r"\|decimal"),
        ("{{ '1,200' + '3,400' }}", r"\|decimal"),
        ("{{ record.sku|truncate(2) }}", "cannot be worked out"),
        ("{{ record.sku|passes('==', 1) }}", "cannot be worked out"),
        ("{{ ['1', '2']|sum }}", r"\|decimal"),
        ("{{ record.qty > 2 }}", r"\|decimal"),
        ("{{ 'abc'|int(0) }}", "not a number"),
        ("{{ 'NaN'|decimal }}", "not a number"),
        ("{{ '1,234'|decimal }}", "not a number"),
        ("{{ record.blank|float }}", "not a number"),
        ("{{ '01/02/2026'|date }}", "not a time"),
        ("{{ 1 / 0 }}", "zero"),
        ("{{ 1 if false }}", "else"),
        ("{{ record.skus }}", "nearest is sku"),
        ("{{ record.items.append(1) }}", "cannot be called"),
        ("{{ record.pop('sku') }}", "cannot be called"),
        ("{{ record.sku.__class__ }}", "missing"),
        ("{{ range }}", "not data"),
        ("{% include 'x' %}", "Only if"),
        ("{{ record.sku", "cannot be read"),
    ],
)
def test_what_would_be_a_wrong_value_is_an_error(template, message):
    with pytest.raises(TemplateError, match=message):
        render(template)


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'a' * 10**9 }}",
        "{{ [0] * 10**9 }}",
        "{{ 9**(9**9) }}",
        "{{ range(10**30) }}",
        "x{{ 'a'|center(1000000000) }}",
        "{{ 'a'.zfill(10**9) }}",
        "{{ '%1000000000d'|format(1) }}",
        "{{ '1e999999'|decimal }}",
        "{{ 1|round(10**9) }}",
        "{{ " + "9" * 5000 + " }}",
        "{{ ('a' * 10**5)|replace('a', 'b' * 10**5) }}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ " + "(" * 500 + "1" + ")" * 500 + " }}",
        {"$each": "{{ range(9999) }}", "$item": {"$each": "{{ range(9999) }}", "$item": 1}},
    ],
    ids=lambda template: str(template)[:40],
)
def test_too_much_work_is_refused(template):
    with pytest.raises(LimitExceededError):
        render(template)


@pytest.mark.parametrize("error", [DependencyMissingError("no customer"), ConfigError("no table")])
def test_a_functions_own_error_passes_through(error):
    def lookup(*_, **__):
        raise error

    with pytest.raises(type(error)) as caught:
        render({"a": "{{ lookup('customers', id=1).name|default('') }}"}, lookup=lookup)
    assert caught.value is error


def test_a_function_may_hand_back_omit():
    def code(table, value, default):
        assert default is OMIT
        return default

    assert render({"a": "{{ code('t', 1, default=omit) }}"}, code=code) == {}


def test_values_are_written_as_text_without_exponents():
    values = [D("1E+3"), D("1E-7"), True, 10**19]
    assert list(map(as_text, values)) == ["1000", "0.0000001", "true", "1" + "0" * 19]
