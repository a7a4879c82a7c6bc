"""What each type of connection needs of a source and a target."""

from collections.abc import Iterator, Mapping

from syncline.config.api_rules import source_api_problems, target_api_problems
from syncline.config.problems import Problem, suggest
from syncline.config.strategies import Strategy, TargetSpec
from syncline.config.templates import readable_usages
from syncline.config.types import Spec
from syncline.config.window_rules import window_problems
from syncline.templating import Renderer
from syncline.templating.compiler import is_template

# The keys that only some types have.
_OWN_KEYS = {
    "source": {
        "qiqiao": {"children", "filters"},
        "kingdee": {"fields", "lines"},
        "wangdiantong": {"records"},
        "http": {"records", "success", "paging", "modified", "created"},
    },
    "target": {
        "qiqiao": {"id", "children", "options"},
        "kingdee": {"number", "id", "then", "options"},
        "http": {"success", "receipt", "find", "update"},
    },
}
_REQUIRED = {
    ("source", "http"): {"paging": "Add {page: pageNo, size: pageSize}, another kind, or none."},
    ("source", "kingdee"): {"fields": "List the field keys to read, as in [FID, FBillNo]."},
    ("source", "wangdiantong"): {"start": "Add the first day to read, as in 2026-01-01."},
    ("target", "kingdee"): {"number": "Name the form's number field, such as FBillNo."},
    ("target", "http"): {
        "success": 'Add a condition such as "{{ response.code == 0 }}", or true for any 2xx.',
        "receipt": 'Say where the reply has the new id, as in "{{ response.data.id }}".',
    },
}


def system_problems(
    strategy: Strategy, types: Mapping[str, str | None], renderer: Renderer
) -> Iterator[Problem]:
    source, target = strategy.source, strategy.target
    if source.connection and not source.mirror:
        yield from _key_problems("source", source, source.connection, types)
        kind = types.get(source.connection)
        yield from source_api_problems(source, kind)
        yield from window_problems(source, kind, renderer)
    if target:
        yield from _key_problems("target", target, target.connection, types)
        kind = types.get(target.connection)
        yield from target_api_problems(target, kind)
        if kind in _TARGET_RULES:
            yield from _TARGET_RULES[kind](target)


def _key_problems(
    side: str, spec: Spec, connection: str, types: Mapping[str, str | None]
) -> Iterator[Problem]:
    kind, own_keys = types.get(connection), _OWN_KEYS[side]
    if connection not in types:
        fix = suggest(connection, types) or "Add it there."
        yield (side, "connection"), f"connections.yaml has no {connection}. {fix}"
    if kind is None:
        return
    if kind not in own_keys:
        yield (side, "connection"), f"A {kind} connection is only a source. Name another target."
        return
    for key in sorted(spec.model_fields_set - own_keys[kind]):
        if owners := [owner for owner, keys in own_keys.items() if key in keys]:
            what = f"This is for {' and '.join(owners)}, and a {kind} {side} does not use it."
            yield (side, key), f"{what} Remove it."
    for key, fix in _REQUIRED.get((side, kind), {}).items():
        if getattr(spec, key) in (None, []):
            yield (side, key), f"A {side} of type {kind} needs {key}. {fix}"


def _http_target_problems(target: TargetSpec) -> Iterator[Problem]:
    path = ("target", "if_exists")
    if target.if_exists != "fail" and not target.find:
        yield path, f"To {target.if_exists} a document, it must first be found. Add find."
    if target.if_exists == "update" and not (target.update or target.idempotent):
        yield path, "Nothing says how to update a document. Add update, or use adopt."


def _kingdee_target_problems(target: TargetSpec) -> Iterator[Problem]:
    if target.then not in ([], ["submit"], ["submit", "audit"]):
        yield ("target", "then"), "Kingdee audits only after submit. Write [submit, audit]."
    if is_template(target.id):
        yield (
            ("target", "id"),
            "For Kingdee this is the id field's name. Write one such as FCUSTID.",
        )


def _qiqiao_target_problems(target: TargetSpec) -> Iterator[Problem]:
    for path, usage in readable_usages(target.options):
        if "record" in usage.variables:
            yield ("target", "options", *path), "Options serve all records. Put this in request."
    if target.id and not is_template(target.id):
        fix = 'Write a template such as "{{ record.id }}".'
        yield ("target", "id"), f"Every record would update this one record. {fix}"
    is_put = target.api.strip().upper().startswith("PUT")
    if not target.id and (is_put or {"id", "variables"} <= target.request.keys()):
        yield (
            ("target", "api"),
            'Without target.id this would create records. To update them, add id: "{{ record.id }}"'
            " or the like to target. To create them, use POST, with no id in request.",
        )


_TARGET_RULES = {
    "http": _http_target_problems,
    "kingdee": _kingdee_target_problems,
    "qiqiao": _qiqiao_target_problems,
}
