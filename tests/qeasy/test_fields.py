from decimal import Decimal

import pytest

from syncline.base.errors import ConfigError, TemplateError
from tests.qeasy.samples import (
    CUSTOMERS_ID,
    WAREHOUSES_ID,
    field,
    kingdee_query,
    kingdee_save,
    outbound_query,
    qiqiao_query,
    reference,
    render,
)

RECORD = {
    "no": "00123", "qty": "2.9000", "zero": 0, "blank": "", "null": None, "price": Decimal("10.50"),
    "time": "2026-01-05 08:04:09", "tags": ["a", "b"], "csv": "a;b", "json": '{"k":\r\n1.10}',
    "buyer": {"city": "杭州"}, "单价(元)": "5", "items": "own",
}  # fmt: skip
DROPPED = object()


def parser(name, **params):
    return {"parser": {"name": name, **params}}


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (field("F", "00123"), "00123"),
        (field("F", "no"), "no"),
        (field("F", 'a: #b\n"c" {% if %} {# d'), 'a: #b\n"c" {% if %} {# d'),
        (field("F", "{# {{no}} #}"), "{# 00123 #}"),
        (field("F", "{{no}}\r\n{{no}}\n"), "00123\r\n00123\n"),
        (field("F", "tRUE"), "tRUE"),
        (field("F", "{{no}}", mapping={"target": "", "direction": "positive"}), "00123"),
        (field("F", "{{no}}", mapping=False), "00123"),
        (field("F", "13", "int"), 13),
        (field("F", "1.10", "float"), Decimal("1.10")),
        (field("F", "false", "bool"), False),
        (field("F", None), DROPPED),
        (field("F", "{{no}}"), "00123"),
        (field("F", "{{price}}"), "10.5"),
        (field("F", "{{qty}}", "int"), 2),
        (field("F", "{{qty}}", "float"), Decimal("2.9")),
        (field("F", "{{zero}}", "int"), 0),
        (field("F", "{{zero}}", "bool"), False),
        (field("F", "{{blank}}", "float"), DROPPED),
        (field("F", "{{null}}"), DROPPED),
        (field("F", "{{missing.deep.er}}"), DROPPED),
        (field("F", "{{missing}}{{null}}"), DROPPED),
        (field("F", "WEB-{{no}}{{null}}/{{buyer.city}}"), "WEB-00123/杭州"),
        (field("F", "{{单价(元)}}{{items}}{{tags.1}}"), "5ownb"),
        (field("F", "{{time|date}}"), "2026-01-05"),
        (field("F", "{{time}}", "date"), "2026-01-05"),
        (field("F", "{{time}}", "timestamp"), 1767571449),
        (field("F", "{{missing|datetime}}"), DROPPED),
        (field("F", "{{missing|date|2000-01-01}}"), "2000-01-01"),
        (field("F", "{{qty|intval}}件"), "2件"),
        (field("F", "{{price|round(0)}}"), "11"),
        (field("F", "{{tags|implode('|')}}"), "a|b"),
        (field("F", "{{blank}}", default="none"), "none"),
        (field("F", "{{zero}}", "int", default=9), 0),
        (field("F", "{{CURRENT_TIME|date}}"), "2026-01-01"),
        (reference("F", "100"), {"FNumber": "100"}),
        (reference("F", "{{no}}", "FNUMBER"), {"FNUMBER": "00123"}),
        (reference("F", "{{null}}", default="X"), {"FNumber": "X"}),
        (reference("F", "{{null}}"), DROPPED),
        (
            field("F", "{{no}}", **parser("ConvertTwoStageObjectParser", params1="a", params2="b")),
            {"a": {"b": "00123"}},
        ),
        (field("F", "{{csv}}", "array", **parser("StringToArray", params=";")), ["a", "b"]),
        (field("F", "{{blank}}", **parser("StringToArray", params=";")), DROPPED),
        (field("F", "{{tags}}", **parser("ArrayToString", params="+")), "a+b"),
        (field("F", "{{json}}", **parser("ConvertJson")), {"k": Decimal("1.10")}),
        (field("F", '{"$each": 1}', **parser("ConvertJson")), {"$each": 1}),
        (field("F", "tags", "array"), ["a", "b"]),
        (field("F", None, "object", children=[field("G", "{{zero}}", "int")]), {"G": 0}),
        (field("F", None, "object", children=[field("G", "{{null}}")]), DROPPED),
    ],
)
def test_a_field_goes_through_value_cast_default_and_parser(importer, node, expected):
    value = importer.document([node], RECORD, CURRENT_TIME=1767225600).get("F", DROPPED)
    assert (value, type(value)) == (expected, type(expected))


def test_an_array_repeats_over_lines_and_sees_the_header(importer):
    lots = field("Lots", "lines.lots", "array", children=[field("No", "{{lines.lots.no}}")])
    children = [field("Key", "{{no}}/{{lines.sku}}"), lots]
    record = {"no": "S1", "lines": [{"sku": "A", "lots": [{"no": "L1"}]}, {"sku": "B", "lots": []}]}
    document = importer.document([field("FEntity", "lines", "array", children=children)], record)
    assert document["FEntity"] == [{"Key": "S1/A", "Lots": [{"No": "L1"}]}, {"Key": "S1/B"}]


@pytest.mark.parametrize(
    ("node", "path"),
    [
        (field("F", "{{a|longText}}"), "value"),
        (field("F", "{{a|dateTime}}"), "value"),
        (field("F", "{{a"), "value"),
        (field("F", "{{a}}" * 5000), "value"),
        (field("F", "{{LAST_WRITE_TIME}}"), "value"),
        (field("F", "{{details_list.spec_no}}"), "value"),
        (field("F", "x _function 1"), "value"),
        (field("F", "abc", "int"), "value"),
        (field("F", "a", "money"), "type"),
        (field("F", "a", **parser("K3WiseHeiHuCustomParser")), "parser"),
        (field("F", "a", **parser("ConvertObjectParser")), "parser"),
        (field("F", "a", default="{{b}}"), "default"),
        (field("F", "a", mapping={"target": "../x"}), "mapping"),
        (field("F", "a", mapping={"a": "b"}), "mapping"),
        (field("F", "a", surprise=1), "surprise"),
        (field("$if", "a"), "field"),
        (field("FBillNo", "a"), "field"),
        (field("F", "lines", "array", children=[field("G", "{{rows.sku}}")]), "value"),
        (field("F", None, "array", children=[field("G", "1")]), "value"),
        (field("F", '_mongoQuery x findField=content.a where={"content.b":{"$gt":1}}'), "value"),
        (field("F", '_mongoQuery x findField=content.a where={"status":2}'), "value"),
        (field("F", "_findCollection find a from x where b>=1"), "value"),
    ],
)
def test_what_is_not_translated_is_named_and_fails_the_check(importer, node, path):
    importer(outbound_query(), kingdee_save(node))
    importer.set_start()
    assert importer.untranslated == [f"$.request[1].{path}"]
    with pytest.raises(ConfigError, match=rf"UNTRANSLATED: \$\.request\[1\]\.{path}: "):
        importer.check()


@pytest.mark.parametrize("link", [{"parent": "FEntity"}, {"parent_id": 7}])
def test_a_field_that_is_listed_beside_its_parent_is_named(importer, link):
    nodes = [field("FEntity", "lines", "array", id=7), field("FQty", "{{lines.qty}}", **link)]
    importer(outbound_query(), kingdee_save(*nodes))
    assert importer.untranslated == ["$.request[2]"]


def test_a_mapping_is_a_code_table_to_supply(importer):
    nodes = [
        field("To", "{{w}}", mapping={"target": WAREHOUSES_ID, "direction": "positive"}),
        field("Back", "{{w}}", mapping=WAREHOUSES_ID, mappingDirection="reverse"),
        field("Empty", "{{none}}", mapping=WAREHOUSES_ID, default="CK9"),
    ]
    request = importer(outbound_query(), kingdee_save(*nodes))["target"]["request"]
    importer.set_start()

    assert render(request, record={"w": 7}, code=lambda table, value: f"{table}:{value}") == {
        "To": f"{WAREHOUSES_ID}:7",
        "Back": f"{WAREHOUSES_ID}-reverse:7",
        "Empty": "CK9",
    }
    assert f"codes/{WAREHOUSES_ID}-reverse.csv" in str(importer.report.to_supply)
    assert "`*` row" in str(importer.report.differences)
    with pytest.raises(ConfigError, match=f"no code table codes/{WAREHOUSES_ID}.csv"):
        importer.check()


def materials(strategy, where, **options):
    assert strategy == CUSTOMERS_ID
    known = where == {"FNumber": "M1", "FUseOrg": "100"}
    return {"FName": "Desk", "FIsBatch": True} if known else options["default"]


FIND = f"_findCollection find FName from {CUSTOMERS_ID} where FNumber={{{{sku}}}} FUseOrg=100"


@pytest.mark.parametrize(
    "value",
    [
        FIND,
        f"_mongoQuery {CUSTOMERS_ID} findField=content.FName "
        'where={"content.FUseOrg":100,"content.FNumber":{"$eq":"{{sku}}"}}',
        f"_function case {FIND.replace('FName', 'FIsBatch')} _endFind when true then 'Desk' end",
    ],
)
def test_a_lookup_asks_the_other_strategy(importer, value):
    assert importer.document([field("F", value)], {"sku": "M1"}, lookup=materials) == {"F": "Desk"}
    assert CUSTOMERS_ID in str(importer.report.to_supply)
    assert "Qeasy sent a blank" in str(importer.report.differences)


def test_a_lookup_waits_for_no_blank_key_and_keeps_its_default(importer):
    assert importer.document([field("F", FIND)], {}, lookup=materials) == {}
    node = field("F", FIND, default="Other")
    assert importer.document([node], {"sku": "M2"}, lookup=materials) == {"F": "Other"}


def test_a_looked_up_field_that_is_not_there_is_never_a_blank(importer):
    with pytest.raises(TemplateError, match="FUnit_FNumber is missing"):
        node = field("F", FIND.replace("FName", "FUnit_FNumber"))
        importer.document([node], {"sku": "M1"}, lookup=materials)


def test_an_unknown_strategy_id_fails_the_check_until_it_is_supplied(importer):
    importer(outbound_query(), kingdee_save(field("F", FIND)))
    importer.set_start()
    assert importer.untranslated == []
    with pytest.raises(ConfigError, match=f"{CUSTOMERS_ID}, which is no strategy"):
        importer.check()


@pytest.mark.parametrize(
    ("source", "wanted", "key", "expected"),
    [
        (qiqiao_query(), "客户编码", "客户名称", "{'variables.客户名称': 'x'}).variables.客户编码"),
        (kingdee_query(), "FCustomerID_FNumber", "FBillNo", "'x'})['FCustomerID.FNumber']"),
    ],
)
def test_a_strategy_named_by_its_id_lends_its_spelling(importer, source, wanted, key, expected):
    importer(source, name=CUSTOMERS_ID)
    node = field("F", f"_findCollection find {wanted} from {CUSTOMERS_ID} where {key}=x")
    assert expected in importer(outbound_query(), kingdee_save(node))["target"]["request"]["F"]
    importer.set_start()
    assert importer.check().strategy("imported").depends_on == [CUSTOMERS_ID]
