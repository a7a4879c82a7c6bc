"""Reading an event strictly: a misspelt `dry_run` must never pass for a real run."""

import base64
import zlib

from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.commands.catalog import COMMANDS, Argument, Kind
from syncline.config.problems import suggest

_ENVELOPE = ("command", "continue")
_EXAMPLE = 'Send one such as {"command": "status", "strategy": "customers"}.'


def read_event(event: Json) -> tuple[str, JsonObject]:
    """The command, and a value for each of its arguments."""
    if not isinstance(event, dict) or not isinstance(event.get("command"), str):
        raise UsageError(f"The event must be a JSON object that names a command. {_EXAMPLE}")
    name = event["command"]
    if name not in COMMANDS:
        fix = suggest(name, COMMANDS, f"Use one of: {', '.join(COMMANDS)}.")
        raise UsageError(f"There is no command {name}. {fix}")
    known = {argument.name: argument for argument in COMMANDS[name].arguments}
    given = {}
    for key in [key for key in event if key not in _ENVELOPE]:
        spelled = str(key).replace("-", "_")
        if spelled not in known:
            fix = suggest(spelled, known) or "It takes none."
            raise UsageError(f"{name} has no argument {key}. {fix}")
        if spelled in given:
            raise UsageError(f"{name} was given {spelled} twice. Keep one.")
        given[spelled] = event[key]
    return name, {key: _value(name, argument, given.get(key)) for key, argument in known.items()}


def _value(command: str, argument: Argument, value: Json) -> Json:
    kind, about = argument.kind, f"`{argument.name}` of {command}"
    if value is None or (value == [] and kind is Kind.SOME):
        if kind in (Kind.REQUIRED, Kind.SOME):
            raise UsageError(f"{command} needs `{argument.name}`: {argument.help}.")
        return {Kind.FLAG: False, Kind.ANY: []}.get(kind)
    if kind is Kind.FLAG:
        if not isinstance(value, bool):
            raise UsageError(f"{about} must be true or false, without quotes.")
        return value
    if kind in (Kind.ANY, Kind.SOME):
        values = value if isinstance(value, list) else [value]
        return list(dict.fromkeys(_text(about, one) for one in values))
    return _text(about, value)


def _text(about: str, value: Json) -> str:
    text = exactjson.as_key(value) if isinstance(value, str | int) else None
    if text is None or not text.strip():
        raise UsageError(f"{about} must be text that is not empty, or a whole number.")
    return text


def write_continuation(command: str, arguments: JsonObject, place: Json) -> str:
    packed = zlib.compress(exactjson.dumps([exactjson.digest([command, arguments]), place]))
    return base64.urlsafe_b64encode(packed).decode()


def read_continuation(command: str, arguments: JsonObject, token: Json) -> Json:
    """The place that the token was written with, or None for the beginning."""
    if token is None:
        return None
    try:
        owner, place = exactjson.loads(zlib.decompress(base64.urlsafe_b64decode(token)))
    except (TypeError, ValueError, zlib.error):
        owner = place = None
    if owner != exactjson.digest([command, arguments]):
        raise UsageError(
            "`continue` is not one that this command gave out. Send the same event again with "
            "the `continue` of its last reply, or start without one."
        )
    return place
