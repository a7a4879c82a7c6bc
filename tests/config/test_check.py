import re

import pytest

PAGING = "{page: pageNo, size: pageSize, first: 1, total: result.total}"

# The file, a change to it, and the one problem that follows.
MISTAKES = [
    ("customers", "  number:", "  numbr:", r":16: source.numbr: .*Did you mean number\?"),
    ("customers", "  number:", "number:", r":16: number: .*Indent it under source"),
    ("customers", "QUERY_ONLY", "query_only", r":1: type: .*Did you mean QUERY_ONLY"),
    ("customers", "sequence: A", "name: x", r":2: name: .*named by its file"),
    ("customers", "8-23 * * *", "8-23 * * ? *", r":3: schedule: .*five-field"),
    ("customers", "8-23 * *", "8-23 30 2", r":3: schedule: "),
    ("customers", "8-23", "8-24", r":3: schedule: .*hour"),
    ("customers", 'schedule: "1-59/4 8-23 * * *"', "", r":1: schedule: .*required"),
    ("customers", "Asia/Shanghai", "Asia/Shanghi", r":4: timezone: .*mean Asia/Shanghai"),
    ("customers", "Asia/Shanghai", "UTC+8", r":4: timezone: .*such as Asia/Shanghai"),
    ("customers", "sequence: A", 'enabled: "{{ 1 > 0 }}"', r":2: enabled: .*one whole"),
    ("customers", "sequence: A", "enabled: maybe", r":2: enabled: .*neither true nor false"),
    ("customers", "n: qiqiao", "n: qiqao", r":6: source.connection: .*mean qiqiao"),
    ("customers", "SYNC_TIME}}000", "SYNC_TIME}}", r":11: .*startTime: .*milliseconds"),
    ("customers", "T_TIME}}000", "T_TIME}}000000", r":12: .*endTime: .*milliseconds"),
    ("customers", "SYNC_TIME}}000", "SYNC_TIME|datetime}}", r":11: .*milliseconds"),
    ("customers", "LAST_SYNC_TIME", "LAST_SYNC", r":11: .*Did you mean LAST_SYNC_TIME"),
    ("customers", "env.CRM_APP_ID", "env.CRM_APP", r":9: .*test.yaml.*mean CRM_APP_ID"),
    ("customers", "{formModelId}", "{formId}", r":7: source.api: {formId} has no value"),
    ("customers", "GET /", "GTE /", r":7: source.api: .*a verb and a path"),
    ("customers", "{formModelId}", "{formModelId}/query", r":7: source.api: .*lists no form"),
    ("customers", "id: id", "filters: [{value: 1}]", r":15: source.filters: .*/query"),
    ("orders", "POST /orders", "POST /{{ secret.KEY }}", r":11: target.api: .*header"),
    ("出库", "SAL_OUTSTOCK", '"{{ record.form }}"', r":3: target.api: .*one name"),
    ("customers", "id: id", "paging: none", r":15: source.paging: .*for http"),
    ("customers", "id: id", "page_size: 0", r":15: source.page_size: .*greater"),
    ("customers", "id: id", "lookback: soon", r":15: source.lookback: .*duration"),
    ("customers", "id: id", "start: 1767196800000", r":15: source.start: .*milliseconds"),
    ("customers", "id: id", "start: 2026", r":15: source.start: .*1970"),
    ("customers", "id: id", "where: record.id > 1", r":15: source.where: .*not a condition"),
    ("customers", "id: id", "gather: {by: no}", r":15: source.gather: .*SYNC"),
    ("customers", "id: id", "children: {明细: {form: 1}}", r":15: .*明细.key: .*required"),
    ("customers", "id: id", "id: UNTRANSLATED no such field", r":15: source.id: .*no such field"),
    ("customers", "id: id", "UNTRANSLATED_1: a PHP hook", r":15: .*a PHP hook"),
    ("customers", "sequence: A", "reconcile: {since: lately}", r":2: reconcile.since: .*30d"),
    ("customers", "sequence: A", "hooks: {AfterTargetInvoke: X}", r":2: hooks.*never run"),
    ("assemblies", PAGING, "", r":5: source.paging: .*required.*pageNo"),
    ("assemblies", PAGING, "auto", r":5: source.paging: .*never guessed"),
    ("assemblies", "page: pageNo", "cursor: after", r":5: source.paging: .*next"),
    ("assemblies", "first: 1", "offset: skip", r":5: source.paging: .*one kind"),
    ("assemblies", "total:", "totl:", r":5: source.paging.totl: .*mean total"),
    ("sales", "fields: [FID, FBillNo, FCustId.FNumber],", "", r":3: source.fields: .*required"),
    ("sales", "|datetime", "", r":6: .*FilterString: .*\|datetime"),
    ("sales", "type:", "depends_on: [sales]\ntype:", r":1: depends_on: .*sales -> sales"),
    ("sales", "type:", "depends_on: [orders]\ntype:", r":1: depends_on.0: .*later sequence"),
    ("orders", "[customers]", "[customer]", r":3: depends_on.0: .*mean customers"),
    ("orders", "start: 2026-01-01,", "", r":5: source.start: .*needs start"),
    ("orders", "SYNC_TIME|datetime", "SYNC_TIME", r":7: .*start_time: .*\|datetime"),
    ("orders", "'已确认' }}", "'已确认' }} and 1", r":12: target.when: .*not a condition"),
    ("orders", "单号 }}", "单号 }", r":14: target.request.no: .*cannot be read"),
    ("orders", "lookup('customers'", "lookup('custom'", r":15: .*mean customers"),
    ("orders", "', id=", "', name=", r":15: .*id=… or number=… or where=…"),
    ("orders", "lookup(", "delivered(", r":15: .*customers delivers nothing"),
    ("orders", "'warehouses'", "'warehouse'", r":16: .*mean warehouses"),
    ("orders", "price|decimal", "price|decmal", r":21: .*no filter decmal.*mean decimal"),
    ("orders", "request.no", "code('warehouses', 1)", r":26: .*no variable code here"),
    ("orders", "line.sku", "secret.KEY|urlencode", r":21: .*sku: A secret is filled in only"),
    ("orders", "line.sku", "secret.KEY[:4]", r":21: .*A secret is filled in only"),
    ("orders", "line.sku", "lin.sku", r":21: .*no variable lin.*mean line"),
    ("orders", '$each: "{{ record.variables.明细 }}"', "$each: []\n      x: 1", r":18: .*beside"),
    ("orders", '  success: "{{ response.code == 0 }}"\n', "", r":9: target.success: .*required"),
    ("orders", '"{{ response.data.id }}"', "response.data.id", r":23: target.receipt: .*same"),
    ("orders", "POST /orders", "POST /orders/{receipt}", r":11: target.api: .*no value"),
    ("orders", 'update: {api: "PUT /orders/{receipt}"}', "if_exists: update", r":28: .*Add update"),
    ("orders", "AfterTargetGenerate", "AfterTargetGenerated", r":30: .*mean AfterTargetGenerate"),
    ("出库", "[submit, audit]", "[audit]", r":3: target.then: .*after submit"),
    ("出库", "number: FBillNo,", "", r":3: target.number: .*required"),
    ("出库", "n: erp", "n: wms", r":3: target.connection: .*only a source"),
    ("出库", "mirror: sales", "mirror: 出库", r":2: source.mirror: .*no source of its own"),
    ("出库", "mirror: sales", "mirror: sales, api: x", r":2: source.api: .*Set this in sales"),
    ("connections", "type: qiqiao", "type: qiqao", r":2: qiqiao.type: .*mean qiqiao"),
    ("connections", "rate: 5", "rate: 0", r":7: qiqiao.rate: .*greater than 0"),
    ("connections", "rate: 5", 'secrt: "{{ secret.X }}"', r":7: qiqiao.secrt: .*mean secret"),
    ("connections", "env.QIQIAO_URL", "env.URL", r":3: qiqiao.base_url: env.URL has no value"),
    ("connections", "https://erp", "erp", r":8: erp.base_url: .*not a web address"),
]


@pytest.mark.parametrize(("stem", "old", "new", "expected"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_is_named_with_its_line_and_fix(folder, stem, old, new, expected):
    folder.edit(stem, old, new)
    (problem,) = folder.problems()
    assert re.search(rf"{stem}\.ya?ml{expected}", problem), problem


@pytest.mark.parametrize(("verb", "fields"), [("put", "{}"), ("POST", "{id: x, variables: {}}")])
def test_a_qiqiao_update_without_target_id_is_not_made_a_create(folder, verb, fields):
    target = f"connection: qiqiao, api: {verb} /open/applications/a/forms/b, request: {fields}"
    folder.write(
        "strategies/back.yaml", f"type: SYNC\nsource: {{mirror: sales}}\ntarget: {{{target}}}"
    )
    (problem,) = folder.problems()
    assert "back.yaml:3: target.api: Without target.id" in problem


def test_every_file_reports_its_problems_at_once(folder):
    folder.edit("customers", "  id: id", "  idd: id\n  lookback: soon")
    folder.edit("orders", "type: SYNC", "type: [")
    folder.edit("connections", "rate: 5", "rate: fast")
    folder.write("codes/units.csv", "from,to\na,1\na,2\n")
    assert sorted(line.split(":")[0] for line in folder.problems()) == [
        "codes/units.csv",
        "connections.yaml",
        *["strategies/customers.yaml"] * 2,
        "strategies/orders.yaml",
    ]


@pytest.mark.parametrize("name", ["a#b.yaml", "a*.yaml", "a b.yaml", "sales.yml"])
def test_a_name_must_be_safe_and_single(folder, name):
    folder.write(f"strategies/{name}", (folder.path / "strategies/sales.yaml").read_text())
    (problem,) = folder.problems()
    assert re.search("Rename the file|same name", problem)


@pytest.mark.parametrize(
    ("stem", "old", "new"),
    [
        ("assemblies", PAGING, "none"),
        ("customers", "{{LAST_SYNC_TIME}}000", "{{ (LAST_SYNC_TIME - 60) * 1000 }}"),
        ("customers", "env.CRM_APP_ID", "env.UNSET|default('app')"),
        ("customers", "sequence: A", "hooks:\ndepends_on:\nenabled: no"),
        ("orders", "line.sku", "loop.index"),
    ],
)
def test_other_right_spellings_load(folder, stem, old, new):
    folder.edit(stem, old, new)
    assert stem in folder.load().strategies


def test_an_api_is_filled_at_load_unless_it_needs_the_document(folder):
    folder.edit("orders", "POST /orders", "POST /{{ env.CRM_APP_ID }}/orders")
    folder.edit("orders", "GET /orders", "GET /orders/{{ request.no }}")
    target = folder.load().strategy("orders").target
    assert (target.api, target.find.api) == ("POST /app/orders", "GET /orders/{{ request.no }}")
