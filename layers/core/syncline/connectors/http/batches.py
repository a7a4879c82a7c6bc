"""The body of a batch call, and matching the results in its reply to the items."""

import re
from collections import defaultdict

from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.connectors.values import whole_number

_SUCCESS_CODES = ("0", "200", "ok", "success")
_FAILURE_STATUSES = ("error", "fail", "failed", "failure")
_SAVED = re.compile(
    r"(created|inserted|saved|imported|accepted|applied|processed|succeeded|success(ful|es)?|ids)"
    r"_?(count|num|total|ids|list|items|rows)?|partial\w*",
    re.IGNORECASE,
)
_PARTLY_SAVED = re.compile(
    r"partial(ly)?[ _-](succe|fail|saved|applied)|部分.{0,4}(成功|失败)", re.I
)


class UnmatchedResultsError(Exception):
    """It cannot be told which result is for which item."""


def batch_body(items: list[Json], into: str | None, others: JsonObject) -> Json:
    """Put the items at the dotted path `into`, beside `others`. Without it, they are the body."""
    if into is None:
        return items
    name, _, rest = into.partition(".")
    return others | {name: batch_body(items, rest or None, others.get(name, {}))}


def results_in(reply: Json, path: str | None) -> list[Json] | None:
    found = get_path(reply, path) if path else reply
    return found if isinstance(found, list) else None


def by_name(results: list[Json], match: str) -> dict[str | None, list[Json]]:
    named = defaultdict(list)
    for result in results:
        named[as_key(get_path(result, match))].append(result)
    return named


def in_item_order(results: list[Json], names: list[str | None], match: str | None) -> list[Json]:
    """Return one result for each item. Without `match`, their position decides."""
    if len(results) != len(names):
        raise UnmatchedResultsError(f"the number of results is {len(results)}, not {len(names)}")
    if match is None:
        return results
    named = by_name(results, match)
    if missing := [name for name in names if name not in named]:
        raise UnmatchedResultsError(f"no result has the `{match}` {missing[0]}")
    return [named[name][0] for name in names]


def stated_success(reply: Json) -> bool | None:
    """What a reply says about the call as a whole, in the usual fields. None if it has none."""
    fields = {key.lower(): value for key, value in reply.items()} if isinstance(reply, dict) else {}
    for flag in ("success", "ok"):
        if (value := str(fields.get(flag)).lower()) in ("true", "false"):
            return value == "true"
    for name in ("code", "errcode", "error_code"):
        if code := as_key(fields.get(name)):
            return (code.lower().lstrip("0") or "0") in _SUCCESS_CODES
    has_failed = str(fields.get("status")).lower() in _FAILURE_STATUSES
    return False if has_failed or fields.get("error") or fields.get("errors") else None


def holds_a_list(reply: Json) -> bool:
    """Whether it may have results in some other place than `results` names."""
    if isinstance(reply, dict):
        return any(holds_a_list(value) for key, value in reply.items() if key.lower() != "errors")
    return isinstance(reply, list) and bool(reply)


def shows_saved(reply: Json, most: int) -> bool:
    """Whether a refusal counts or lists saved items, as `created: 2` does. `most` were sent."""
    if not isinstance(reply, dict):
        return isinstance(reply, str) and bool(_PARTLY_SAVED.search(reply))
    for name, value in reply.items():
        count = len(value) if isinstance(value, list) else whole_number(value) or value is True
        if (_SAVED.fullmatch(name) and 0 < count <= most) or shows_saved(value, most):
            return True
    return False
