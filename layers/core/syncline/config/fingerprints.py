"""Settings as text for the digests that are stored with jobs and checkpoints.

The text must not change between releases, or documents are sent again. So it always lists the
keys of stored format 1, in their order, and a newer key only where a strategy sets it.
"""

from collections.abc import Collection

from pydantic import BaseModel
from pydantic_core import to_json

from syncline.base.exactjson import JsonObject

# Never edit these tables.
SOURCE: JsonObject = {
    "mirror": None, "connection": None, "api": "", "request": {}, "id": None, "number": None,
    "start": None, "lookback": 120, "page_size": None, "where": None, "gather": None,
    "children": {}, "filters": [], "fields": [], "lines": {}, "records": None, "success": True,
    "paging": None, "modified": None, "created": None,
}  # fmt: skip
FIND: JsonObject = {"find": None, "number": None, "id": None}
SEND: JsonObject = {"api": None, "update": None, "then": [], "options": {}, "children": {}}
NOT_SENT = {*FIND, "success", "receipt", "batch"}
_NESTED: dict[str, JsonObject] = {
    "gather": {"by": None, "into": "lines"},
    "paging": dict.fromkeys(("page", "offset", "cursor", "link", "next", "size", "first", "total")),
    "find": {"api": None, "request": None, "receipt": None},
    "update": {"api": None, "request": None},
}


def fingerprint(spec: BaseModel, keys: JsonObject, newer: Collection[str] = ()) -> str:
    """The values of `keys`, then those of the `newer` keys that are not at their default."""
    values = spec.model_dump(exclude_defaults=True, include={*keys, *newer})
    for key in values.keys() & _NESTED.keys():
        if isinstance(values[key], dict):
            values[key] = _NESTED[key] | values[key]
    return to_json(keys | values).decode()
