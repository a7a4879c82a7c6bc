"""Shortens text for a message, and finds the error message in another system's JSON reply."""

from collections.abc import Iterator

from syncline.base import exactjson
from syncline.base.exactjson import Json

CUT = "…[cut]"
# What follows this in an error is the whole reply, which adds detail to the message before it.
WHOLE_REPLY = " Reply: "

# Keys in lower case and without underscores.
_MESSAGE_KEYS = {"msg", "message", "errmsg", "errormsg", "errormessage", "errordescription"}
_MESSAGE_KEYS |= {"submsg", "submessage", "reason", "detail", "title", "description", "desc"}
_ERROR_KEYS = {"error", "errors", "details", "errorresponse", "violations"}
_CODE_KEYS = ("subcode", "errcode", "errorcode", "code", "errno")
_FIELD_KEYS = ("field", "fieldname", "param", "loc")
_ENVELOPE_KEYS = {"data", "result", "response"}


def shorten(text: str, most: int) -> str:
    """Return at most `most` characters. A text that was longer ends with `CUT`."""
    return text if len(text) <= most else text[: most - len(CUT)] + CUT


def error_message(body: Json) -> str | None:
    """Return a reply's own messages and its code, such as `物料不存在 (code 1001)`."""
    if not (messages := list(dict.fromkeys(_messages(body)))):
        return None
    fields = _fields(body)
    code = _first(_fields(fields.get("error")) | fields, _CODE_KEYS)
    return "; ".join(messages) + (f" (code {code})" if code else "")


def is_only_a_message(body: Json) -> bool:
    """Whether `error_message` leaves nothing of the reply out."""
    known = {*_MESSAGE_KEYS, *_CODE_KEYS, "error"}
    return isinstance(body, dict) and all(
        not value or (key in known and isinstance(value, str | int))
        for key, value in _fields(body).items()
    )


def _messages(node: Json, *, is_error: bool = False) -> Iterator[str]:
    if isinstance(node, str) and is_error and node.strip():
        yield node.strip()
    elif isinstance(node, list):
        for item in node:
            yield from _messages(item, is_error=is_error)
    elif isinstance(node, dict):
        fields = _fields(node)
        own = [
            message
            for key, value in fields.items()
            if key in _MESSAGE_KEYS | _ERROR_KEYS | _ENVELOPE_KEYS
            for message in _messages(value, is_error=key not in _ENVELOPE_KEYS)
        ]
        field = _first(fields, _FIELD_KEYS)
        yield from (f"{field}: {message}" if field else message for message in own)
        if is_error and not own:  # such as {"email": ["is taken"]}
            for key, value in node.items():
                yield from (f"{key}: {text}" for text in _messages(value, is_error=True))


def _fields(node: Json) -> dict[str, Json]:
    items = node.items() if isinstance(node, dict) else ()
    return {key.lower().replace("_", ""): value for key, value in items}


def _first(fields: dict[str, Json], keys: tuple[str, ...]) -> str | None:
    value = next((fields[key] for key in keys if fields.get(key)), None)
    return ".".join(map(str, value)) if isinstance(value, list) else exactjson.as_key(value)
