"""Every filter and test that a template may use: Jinja's own where it is exact, else ours."""

from collections.abc import Callable, Iterator
from functools import partial, reduce, wraps
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, Undefined, pass_environment
from jinja2.filters import FILTERS as JINJA_FILTERS
from jinja2.filters import make_attrgetter
from jinja2.tests import TESTS as JINJA_TESTS

from syncline.base import exactjson
from syncline.base.errors import TemplateError
from syncline.base.exactjson import JsonObject, get_path, has_path
from syncline.base.keys import match_key
from syncline.templating import datetime_filters, mysql, signing_filters, text
from syncline.templating.arithmetic import calculate, rounded, to_decimal
from syncline.templating.budget import use_steps, use_steps_for_text
from syncline.templating.values import OMIT, as_text, describe, require_defined, to_json

Filter = Callable[..., Any]

_ON_TEXT = ("capitalize", "lower", "striptags", "title", "trim", "truncate", "upper")
_ON_LISTS = ("batch", "dictsort", "groupby", "items", "list", "max", "min", "reverse", "sort")
_PICKING = ("count", "first", "last", "length", "unique")
# These may meet the gaps that `map(attribute=…)` leaves, in order to fill or drop them.
_SELECTING = ("map", "reject", "rejectattr", "select", "selectattr")
_ITEMS_PER_STEP = 8


def _strict(function: Filter, allows_missing: bool = False) -> Filter:
    """Wraps a filter so that it refuses missing values, passes `omit` on and counts its steps."""
    at = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def strict(*arguments: Any, **options: Any) -> Any:
        for argument in (*arguments, *options.values()):
            require_defined(argument)
        value = arguments[at]
        if value is OMIT:
            return OMIT
        if isinstance(value, str):
            use_steps_for_text(len(value))
        elif isinstance(value, list | tuple):
            use_steps(len(value) // _ITEMS_PER_STEP)
            for item in () if allows_missing else value:
                require_defined(item)
        result = function(*arguments, **options)
        return list(result) if isinstance(result, Iterator) else result

    return strict


def _converter(function: Filter) -> Filter:
    """Adds `default=`, which stands in for a missing, null or empty value and no other."""
    strict = _strict(function)

    def convert(value: Any, *arguments: Any, **options: Any) -> Any:
        if "default" in options:
            default = options.pop("default")
            if isinstance(value, Undefined) or value is None or value == "":
                return default
        return strict(value, *arguments, **options)

    return convert


def _number(function: Filter) -> Filter:
    """Wraps a number filter. As in Jinja, its first argument is the default."""
    convert = _converter(function)
    return lambda value, *default, **options: convert(
        value, **dict(zip(["default"], default, strict=False)), **options
    )


def _on_text(function: Filter) -> Filter:
    at = 1 if hasattr(function, "jinja_pass_arg") else 0

    @wraps(function)
    def on_text(*arguments: Any, **options: Any) -> Any:
        return function(*arguments[:at], as_text(arguments[at]), *arguments[at + 1 :], **options)

    return on_text


def _column(environment: Environment, rows: Any, attribute: str | None) -> list[Any]:
    if isinstance(rows, str):
        raise TemplateError(f"{describe(rows)} is not a list. Add |split or |fromjson.")
    return [item for item in map(make_attrgetter(environment, attribute), rows) if item is not OMIT]


@pass_environment
def _sum(environment: Environment, rows: Any, attribute: str | None = None, start: Any = 0) -> Any:
    return reduce(partial(calculate, "+"), _column(environment, rows, attribute), start)


def _totals(rows: Any, by: Any = (), sum: Any = ()) -> list[JsonObject]:
    """Gives one row for each value of `by`, with those fields and the sums of the `sum` fields."""
    if not isinstance(rows, list | tuple):
        raise TemplateError(f"totals needs a list, not {describe(rows)}.")
    keys, amounts = ([paths] if isinstance(paths, str) else list(paths) for paths in (by, sum))
    names = totals_names([*keys, *amounts])
    groups: dict[tuple[str, ...], JsonObject] = {}
    for at, row in enumerate(rows, 1):
        use_steps(len(names))
        values = [get_path(row, path) for path in keys]
        if any(isinstance(value, dict | list) for value in values):
            raise TemplateError(f"totals: in line {at}, `by` names an object or a list.")
        first = {names[path]: value for path, value in zip(keys, values, strict=True)}
        group = groups.setdefault(tuple(map(match_key, values)), first)
        for path in amounts:
            value = get_path(row, path)
            try:
                amount = value if type(value) is int else to_decimal(value)
            except TemplateError:
                raise TemplateError(
                    f"totals: `{path}` of line {at} is {describe(value)}, which is not a number. "
                    "Correct the data, or leave such lines out with selectattr."
                ) from None
            group[names[path]] = calculate("+", group.get(names[path], 0), amount)
    for path in keys:
        if rows and not any(has_path(row, path) for row in rows):
            raise TemplateError(f"totals: no line has the field `{path}`. Correct `by`.")
    return list(groups.values())


def totals_names(paths: list[str]) -> dict[str, str]:
    """Gives the name that each path has in the rows of `totals`."""
    names = {path: path.rpartition(".")[2] for path in paths}
    if len(set(paths)) < len(paths):
        raise TemplateError("totals names a field twice. Name it in either `by` or `sum`.")
    ends = list(names.values())
    return {path: name if ends.count(name) == 1 else path for path, name in names.items()}


@pass_environment
def _join(environment: Environment, rows: Any, d: Any = "", attribute: str | None = None) -> str:
    return text.join(_column(environment, rows, attribute), d)


def _batch(rows: Any, size: int, fill_with: Any = None) -> Any:
    use_steps(size)
    return _JINJA["batch"](rows, size, fill_with)


def _fromjson(value: Any) -> Any:
    """Parses JSON text. Other values pass, since a system may send a field in either form."""
    try:
        return exactjson.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise TemplateError(f"{describe(value)} is not JSON. Correct the data.") from None


def _urlencode(value: Any) -> str:
    if isinstance(value, dict):
        return urlencode({key: as_text(inner) for key, inner in to_json(value).items()})
    return quote(as_text(value), safe="")


def _test(function: Filter) -> Filter:
    @wraps(function)
    def test(*arguments: Any) -> Any:
        return function(*map(require_defined, arguments))

    return test


_JINJA: dict[str, Any] = JINJA_FILTERS
_OURS: dict[str, Filter] = {
    "abs": lambda value: abs(value) if isinstance(value, int) else to_decimal(value).copy_abs(),
    "batch": _batch,
    "center": text.center,
    "format": text.printf,
    "join": _join,
    "replace": text.replace,
    "round": rounded,
    "string": as_text,
    "sum": _sum,
    "tojson": lambda value: exactjson.dumps(to_json(value)).decode(),
    "totals": _totals,
    "urlencode": _urlencode,
}
FILTERS: dict[str, Filter] = {
    "default": _JINJA["default"],
    "d": _JINJA["default"],
    **{name: _strict(_on_text(_JINJA[name])) for name in _ON_TEXT},
    **{name: _strict(_JINJA[name]) for name in _ON_LISTS + _PICKING},
    **{name: _strict(_JINJA[name], allows_missing=True) for name in _SELECTING},
    **{name: _strict(function) for name, function in _OURS.items()},
    "decimal": _number(to_decimal),
    "float": _number(to_decimal),
    "int": _number(lambda value: int(to_decimal(value))),
    "date": _converter(datetime_filters.write_date),
    "datetime": _converter(datetime_filters.write_datetime),
    "epoch": _converter(datetime_filters.epoch),
    "millis": _converter(datetime_filters.millis),
    "fromjson": _converter(_fromjson),
    "split": _converter(text.split),
    **{name: _strict(function) for name, function in signing_filters.FILTERS.items()},
    **mysql.FILTERS,
}
_JINJA_TESTS: dict[str, Any] = JINJA_TESTS
TESTS: dict[str, Filter] = {
    name: function if name in ("defined", "undefined") else _test(function)
    for name, function in _JINJA_TESTS.items()
}
