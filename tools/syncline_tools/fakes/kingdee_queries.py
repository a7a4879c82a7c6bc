"""ExecuteBillQuery for the fake Kingdee. SQLite reads the filter, so quoting really matters."""

import itertools
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from decimal import Decimal

from syncline.base.exactjson import Json, JsonObject
from syncline_tools.fakes.kingdee_forms import Form, Rejected, get

_TEXT_OR_FIELD = re.compile(r"'(?:[^']|'')*'|\b(\w+_F(?:Entry|Detail)ID|F[\w.]+)", re.IGNORECASE)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT")


def query(form: Form, data: JsonObject) -> list[list[Json]]:
    wanted = [key.strip().lower() for key in get(data, "FieldKeys", "").split(",") if key.strip()]
    if not wanted:
        raise Rejected(8, "FieldKeys不能为空")
    names = list(dict.fromkeys([*wanted, form.id_field.lower()]))

    def column(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        if match[1].lower() not in names:
            names.append(match[1].lower())
        return f"c{names.index(match[1].lower())}"

    condition = _TEXT_OR_FIELD.sub(column, get(data, "FilterString") or "1")
    # Whatever the order leaves open is not the order of entry.
    order = _TEXT_OR_FIELD.sub(column, get(data, "OrderString") or "NULL") + ", rowid DESC"
    rows = list(_joined(form, names))
    positions = _select(rows, len(names), condition, order)[
        : int(get(data, "TopRowCount", 0)) or None
    ]
    size = min(int(get(data, "Limit") or 2000), form.switches.row_cap)
    page = positions[int(get(data, "StartRow", 0)) :][:size]
    return [[rows[at][names.index(name)] for name in wanted] for at in page]


def _select(rows: list[list[Json]], width: int, condition: str, order: str) -> list[int]:
    columns = ", ".join(f"c{at} COLLATE NOCASE" for at in range(width))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE bills ({columns})")
        insert = f"INSERT INTO bills VALUES ({', '.join('?' * width)})"
        database.executemany(insert, ([_comparable(cell) for cell in row] for row in rows))
        try:
            found = database.execute(f"SELECT rowid FROM bills WHERE {condition} ORDER BY {order}")
        except sqlite3.Error as error:
            raise Rejected(4, f"过滤条件有语法错误: {error}") from None
        return [rowid - 1 for (rowid,) in found]


def _comparable(cell: Json) -> Json:
    if isinstance(cell, str) and _TIME.match(cell):
        return cell.replace("T", " ")
    return float(cell) if isinstance(cell, Decimal) else cell


def _joined(form: Form, names: list[str]) -> Iterator[list[Json]]:
    """Yield one row for each line. With two entities, yield one for each pair of lines."""
    homes = [_entity_of(form, name) for name in names]
    entities = list(dict.fromkeys(form.sub_entities.get(home, home) for home in homes if home))
    sub_entities = [home for home in dict.fromkeys(homes) if home in form.sub_entities]
    nothing: list[JsonObject] = [{}] if form.switches.outer_join else []
    for document in form.by_id.values():
        for lines in itertools.product(*(get(document, key) or nothing for key in entities)):
            parts = {"": document, **dict(zip(entities, lines, strict=True))}
            lists = (get(parts[form.sub_entities[key]], key) or nothing for key in sub_entities)
            for sub_entries in itertools.product(*lists):
                parts |= dict(zip(sub_entities, sub_entries, strict=True))
                yield [_cell(parts[home], name) for home, name in zip(homes, names, strict=True)]


def _entity_of(form: Form, name: str) -> str:
    key = name.partition(".")[0]
    entity, _, suffix = key.rpartition("_")
    if suffix == ("fdetailid" if entity in form.sub_entities else "fentryid"):
        return entity
    if key in form.fields:
        return form.fields[key]
    # A form that has never held a document has no known fields to check against.
    if key in form.standard_fields or (not form.fields and key != "fid"):
        return ""
    raise Rejected(9, f"元数据中标识为{name}的字段不存在")


def _cell(part: JsonObject, name: str) -> Json:
    if name.endswith(("_fentryid", "_fdetailid")):
        return get(part, name.rpartition("_")[2], 0)
    if name in ("fcancelstatus", "fforbidstatus", "fclosestatus"):
        return get(part, name, "A")
    key, _, inner = name.partition(".")
    value = get(part, key)
    if value is None:
        blocks = (get(block, key) for block in part.values() if isinstance(block, dict))
        value = next((found for found in blocks if found is not None), None)
    return get(value, inner or "FNumber") if isinstance(value, dict) else value
