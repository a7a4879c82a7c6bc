"""Translates a source's `condition`: groups joined by OR, of tests joined by AND."""

from dataclasses import dataclass, replace

from syncline.base import exactjson
from syncline.base.exactjson import Json
from syncline_tools.qeasy.credentials import names_a_credential
from syncline_tools.qeasy.expression import (
    NONE,
    Expr,
    Precedence,
    all_of,
    any_of,
    constant,
    infix,
    is_test,
    negated,
    template,
)
from syncline_tools.qeasy.metadata import is_blank
from syncline_tools.qeasy.placeholders import PLACEHOLDER
from syncline_tools.qeasy.report import MetadataPath, UntranslatableError
from syncline_tools.qeasy.scope import Scope

_SIGNS = {"eq": "=", "neq": "!=", "gt": ">", "egt": ">=", "lt": "<", "elt": "<="}
_KEYS = {"field", "logic", "value", "strictMode"}


@dataclass(frozen=True)
class _Test:
    """Passes where all of `checks` hold or, with `inverted`, where its one check does not."""

    field: str
    checks: list[tuple[str, Json]]
    inverted: bool = False
    is_time: bool = False
    array: str | None = None
    strict: bool = False

    def on(self, scope: Scope) -> Expr:
        value = scope.value(self.field)
        value = value.convert("epoch") if self.is_time else value
        if self.checks == [("=", "")]:
            return is_test(value.or_else(NONE), "not none" if self.inverted else "none")
        test = all_of([value.pipe("passes", *map(constant, check)) for check in self.checks])
        return negated(test) if self.inverted else test

    def on_every_line(self, scope: Scope) -> Expr:
        assert self.array and scope.layout, "only a test on lines is strict"
        path = ".".join(scope.layout.in_line(self.array, self.field[len(self.array) + 1 :]))
        rows = scope.value(self.array).or_else(constant([]))
        values = rows.pipe("map", Expr(f"attribute={path!r}"))
        if self.is_time:
            values = values.pipe("map", constant("epoch"), Expr("default=none"))
        results = (values.pipe("map", *map(constant, ("passes", *c))) for c in self.checks)
        failure = constant(self.inverted)
        return all_of([infix(failure, "not in", each, Precedence.COMPARISON) for each in results])


class Condition:
    def __init__(self, written: Json, scope: Scope) -> None:
        self._scope = scope
        self._groups: list[list[_Test]] = []
        self.markers: dict[str, str] = {}
        if is_blank(written):
            return
        if not isinstance(written, list) or not all(isinstance(g, list) for g in written):
            self.markers = scope.report.marker_key(scope.location, "it is not a list of lists")
            return
        for at, group in enumerate(written):
            tests = [
                self._read(raw, scope.location / at / inner) for inner, raw in enumerate(group)
            ]
            if group:
                self._groups.append([test for test in tests if test])
        if any(test.array and not test.strict for group in self._groups for test in group):
            scope.differs(
                "Lines that fail the condition stay in the mirror. They are left out of the "
                "target's arrays, unless another group of the condition passes them."
            )

    def where(self) -> Json:
        groups = [self._on_record(group) for group in self._groups]
        return (
            template(any_of([all_of(tests) for tests in groups]))
            if groups and all(groups)
            else None
        )

    def line_test(self, scope: Scope) -> Expr | None:
        array = scope.lines[-1].array
        on_line = [
            [test.on(scope) for test in group if test.array == array and not test.strict]
            for group in self._groups
        ]
        if not any(on_line):
            return None
        if len(on_line) == 1:
            return all_of(on_line[0])
        pairs = zip(self._groups, on_line, strict=True)
        return any_of([all_of(self._on_record(group) + tests) for group, tests in pairs])

    def _on_record(self, group: list[_Test]) -> list[Expr]:
        return [
            test.on_every_line(self._scope) if test.array else test.on(self._scope)
            for test in group
            if test.strict or not test.array
        ]

    def _read(self, raw: Json, location: MetadataPath) -> _Test | None:
        try:
            if (
                not isinstance(raw, dict)
                or not isinstance(raw.get("field"), str)
                or raw.keys() - _KEYS
            ):
                raise UntranslatableError(
                    "a test is a `field`, a `logic`, a `value` and `strictMode`"
                )
            strict = str(raw.get("strictMode")).lower() in ("true", "1")
            test = replace(_test(raw), array=self._array_of(raw["field"]), strict=strict)
            test.on(self._scope.inside(test.array) if test.array else self._scope)
        except UntranslatableError as reason:
            self.markers |= self._scope.report.marker_key(location, reason)
            return None
        return test

    def _array_of(self, field: str) -> str | None:
        assert self._scope.layout, "a condition sees a record"
        head, dot, _ = field.partition(".")
        if not dot or head in self._scope.layout.objects:
            return None
        if head not in self._scope.layout.arrays:
            raise UntranslatableError(f"the metadata does not say whether {head} is an array")
        return head


def _test(raw: Json) -> _Test:
    field, logic, value = raw["field"], str(raw.get("logic")), raw.get("value")
    if logic in ("isnull", "notnull"):
        return _Test(field, [("=", "")], inverted=logic == "notnull")
    bound = "" if value == "" else exactjson.as_key(value)
    if bound is None or PLACEHOLDER.search(bound) or bound.startswith("_f"):
        raise UntranslatableError("the value must be a constant text or number")
    if names_a_credential(field):
        raise UntranslatableError("it seems to hold a secret, which is not copied")
    if logic in ("like", "notlike"):
        return _Test(field, [("contains", bound)], inverted=logic == "notlike")
    if logic == "between" and bound.count(",") == 1:
        signs, bounds = [">=", "<="], [side.strip() for side in bound.split(",")]
    elif logic in _SIGNS:
        signs, bounds = [_SIGNS[logic]], [bound]
    else:
        raise UntranslatableError(
            "the `logic` is not a published one, or `between` lacks two bounds"
        )
    times = [side.removeprefix("timestamp:") for side in bounds]
    if times != bounds and not all(time.isdecimal() and len(time) <= 10 for time in times):
        raise UntranslatableError("a `timestamp:` bound must be in epoch seconds")
    return _Test(field, list(zip(signs, times, strict=True)), is_time=times != bounds)
