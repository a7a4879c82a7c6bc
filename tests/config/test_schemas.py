import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from syncline.config.yamlfile import read_yaml
from syncline_tools.schemas import json_schemas

SCHEMAS = json_schemas()


def accepts(path):
    kind = "connections" if path.stem == "connections" else "strategy"
    return Draft202012Validator(SCHEMAS[f"{kind}.schema.json"]).is_valid(read_yaml(path).data)


def test_the_published_schemas_are_current():
    files = (Path(__file__).parents[2] / "schemas").glob("*.json")
    published = {file.name: json.loads(file.read_text("utf-8")) for file in files}
    assert published == SCHEMAS, "Run: python -m syncline_tools.schemas schemas"
    for schema in published.values():
        Draft202012Validator.check_schema(schema)


def test_the_schemas_accept_what_the_loader_accepts(folder, monkeypatch):
    monkeypatch.setenv("N", "5")
    folder.edit("customers", "sequence: A", "sequence: 1\nenabled: no\nhooks:\ndepends_on: []")
    folder.edit("customers", "id: id", 'page_size: "{{ env.N }}"\n  lookback: 5m\n  start: 0')
    folder.edit("orders", "[PaidTotal]", "PaidTotal")
    folder.edit(
        "assemblies", "{page: pageNo, size: pageSize, first: 1, total: result.total}", "none"
    )
    folder.edit("connections", "rate: 5", 'rate: "{{ env.N }}"')
    folder.load()
    files = [folder.path / "connections.yaml", *(folder.path / "strategies").iterdir()]
    assert [file.name for file in files if not accepts(file)] == []


@pytest.mark.parametrize(
    ("stem", "old", "new"),
    [
        ("customers", "number:", "numbr:"),
        ("customers", "id: id", "page_size: many"),
        ("orders", "AfterTargetGenerate", "After"),
        ("connections", "corp_id", "corp"),
    ],
)
def test_the_schemas_mark_a_mistake(folder, stem, old, new):
    folder.edit(stem, old, new)
    assert not accepts(next(folder.path.rglob(f"{stem}.yaml")))
