"""Finds the rows in a reply, and tells "nothing new" from an error."""

import re

from syncline.base.exactjson import Json, get_path

_CODE = re.compile(r"(err|error|ret|return|result|status)?_?code|status|errno|ret", re.I)
_MESSAGE = re.compile(r"(err|error|ret|return|result)?_?(msg|message)|detail|reason", re.I)
_ERROR = re.compile(r"err|errors?|error_response|exception", re.I)
_FLAG = re.compile(r"ok|(is)?_?success", re.I)
_TOTAL = re.compile(r"total_?(count|items?|rows|records|size)?|(data|record)?_?count", re.I)
_GOOD_CODE = re.compile(r"0+|20[04]")
_GOOD_WORDS = re.compile(r"|(ok|succe\w+|no (more )?\w+)\W*|.{0,4}(成功|无数据|没有数据)\W*", re.I)


def find_rows(body: Json, path: str | None) -> list[Json] | None:
    """Return the list at `path`, or None. A `*` stands for each item of a list or an object."""
    before, star, after = _split(path)
    found = at_path(body, before)
    if not star:
        return found if isinstance(found, list) else None
    if not isinstance(found, dict | list):
        return None
    items = list(found.values()) if isinstance(found, dict) else found
    rows: list[Json] = []
    is_seen = not items  # A path that no item has is a mistake.
    for item in items:
        inner, value = find_rows(item, after), at_path(item, after)
        if inner is None and value is not None and not isinstance(value, dict):
            return None
        rows += inner if inner is not None else [] if value is None else [value]
        is_seen |= inner is not None or value is not None or is_null(item, after)
    return rows if is_seen else None


def with_rows(body: Json, path: str | None, rows: list[Json]) -> Json:
    """Return a copy of the reply in which `path` leads to exactly these rows."""
    if not path:
        return rows
    outer = body if isinstance(body, dict) else {}
    head, _, rest = (path, "", "") if path in outer else _plain(path).partition(".")
    if head == "*":
        return [with_rows({}, rest, rows)] if rest else rows
    inner = with_rows(outer.get(head), rest, rows)
    return outer | {head: inner}


def at_path(body: Json, path: str | None) -> Json:
    return get_path(body, path) if path else body


def is_null(body: Json, path: str | None) -> bool:
    """Whether the reply really holds null at `path` or above it, and does not just lack it."""
    for name in filter(None, _split(path)[0].split(".")):
        if not (isinstance(body, dict) and name in body):
            break
        body = body[name]
    return body is None


def counts_no_rows(body: Json) -> bool:
    """Whether a field with a name such as `total` is 0."""
    return isinstance(body, dict) and any(
        (_TOTAL.fullmatch(name) and str(value) == "0") or counts_no_rows(value)
        for name, value in body.items()
    )


def holds_a_list(body: Json) -> bool:
    if isinstance(body, dict):
        return any(map(holds_a_list, body.values()))
    return isinstance(body, list) and bool(body)


def reports_error(body: Json) -> bool:
    """Whether a reply has one of the usual signs of an error, where `success` does not tell."""
    if not isinstance(body, dict):
        return False

    def texts(name: re.Pattern[str]) -> list[str]:
        values = (value for key, value in body.items() if name.fullmatch(key))
        return [str(value).strip().lower() for value in values if value not in (None, [], {})]

    if "false" in texts(_FLAG) or set(texts(_ERROR)) - {"", "0", "false"}:
        return True
    codes = texts(_CODE)
    if "true" in texts(_FLAG) or any(map(_GOOD_CODE.fullmatch, codes)):
        return False
    if any(re.fullmatch(r"-?\d+|error|fail\w*|false", code) for code in codes):
        return True
    return not all(map(_GOOD_WORDS.fullmatch, texts(_MESSAGE)))


def _plain(path: str) -> str:
    return path.replace("[*]", ".*").lstrip(".")


def _split(path: str | None) -> tuple[str, bool, str]:
    before, star, after = _plain(path or "").partition("*")
    return before.removesuffix("."), bool(star), after.removeprefix(".")
