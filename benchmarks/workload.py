"""The customers that are measured, and the project that mirrors and delivers them."""

import random
from decimal import Decimal
from pathlib import Path

import yaml

from syncline.base.exactjson import JsonObject
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.qiqiao_forms import Form

FORM = "customers"
PAGE_SIZE = 100
NO_LIMIT = 100_000  # a `rate` that no run reaches

_CHARACTERS = [chr(code) for code in range(0x4E00, 0x4E00 + 2500)]
SOURCE = {
    "connection": "qiqiao",
    "api": "GET /open/applications/{applicationId}/forms/{formModelId}",
    "request": {
        "applicationId": "crm",
        "formModelId": FORM,
        "startTime": "{{LAST_SYNC_TIME}}000",
        "endTime": "{{CURRENT_TIME}}000",
        "orderField": "createDate",
        "isAsc": True,
    },
    "number": "variables.code",
    "page_size": PAGE_SIZE,
}
_TARGET = {
    "connection": "shop",
    "api": "POST /customers",
    "request": {"no": "{{ record.variables.code }}", "name": "{{ record.variables.name }}"},
    "success": "{{ response.code == 0 }}",
    "receipt": "{{ response.data.id }}",
}
FIND = {
    "api": "GET /customers",
    "request": {"no": "{{ request.no }}"},
    "receipt": "{{ response.data|map(attribute='id')|first|default(none) }}",
}


def customer(serial: int) -> JsonObject:
    """With Qiqiao's own fields, about 1 KB of JSON. The text is random, so it compresses badly."""
    chance = random.Random(serial)

    def words(length: int) -> str:
        return "".join(chance.choices(_CHARACTERS, k=length))

    return {
        "code": f"KH{serial:08d}",
        "name": f"{words(6)}便利店",
        "phone": f"13{chance.randrange(10**9):09d}",
        "credit": Decimal(chance.randrange(10**7)) / 100,
        "level": chance.randrange(5),
        "address": words(24),
        "remark": words(66),
        **{f"field_{n}": words(6) for n in range(12)},
    }


def fill(qiqiao: FakeQiqiao, rows: int, *, in_a_second: int = 1) -> Form:
    """Customers made up to a day ago, `in_a_second` of them with each timestamp."""
    form, first = qiqiao.form(FORM), qiqiao.clock.now() - 86400 - 7 * rows
    for serial in range(rows):
        form.add(customer(serial), at=first + 7 * (serial // in_a_second))
    return form


def write_project(
    folder: Path, connections: JsonObject, schedule: str, target: JsonObject | None = None
) -> None:
    """One strategy, named as the form. With `target`, which adds to the usual one, it delivers."""
    strategy: JsonObject = {"type": "QUERY_ONLY", "schedule": schedule, "source": SOURCE}
    if target is not None:
        source = SOURCE | {"start": "2020-01-01"}
        strategy |= {"type": "SYNC", "source": source, "target": _TARGET | target}
    config = folder / "layers/config"
    (config / "strategies").mkdir(parents=True)
    (config / "connections.yaml").write_text(yaml.safe_dump(connections))
    (config / f"strategies/{FORM}.yaml").write_text(yaml.safe_dump(strategy, width=999))
