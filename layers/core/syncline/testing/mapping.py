"""Unit-test a strategy's mapping with no AWS and no network, through the steps of `generate`.

(request,) = build_requests("orders", order, lookups={"customers": {"7": customer}})
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import TemplateError, UsageError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.base.keys import match_key
from syncline.base.times import parse_time
from syncline.config.project import Project, load_project
from syncline.config.strategies import Strategy
from syncline.connectors.registry import ConnectorRegistry
from syncline.domain.indexes import index_values
from syncline.domain.progress import ReadState
from syncline.domain.records import Record, RecordMeta
from syncline.hooks import Hook
from syncline.hooks.library import HookLibrary
from syncline.jobs.model import Intent, Job, Part, Plan, State
from syncline.stages.generate.inputs import InputShaper, JobInput
from syncline.stages.generate.lookups import Lookups
from syncline.stages.generate.mapping import (
    check_requires,
    finish_request,
    gives_value,
    variables_of,
)
from syncline.templating import Renderer
from syncline.testing.hooks import RecordingAdapter


def build_requests(
    strategy: str,
    record: JsonObject | Sequence[JsonObject],
    *,
    lookups: Mapping[str, Mapping[Any, JsonObject]] = {},
    receipts: Mapping[str, Mapping[Any, str | Mapping[str, str]]] = {},
    replies: Mapping[str, Any] = {},
    now: str | int | None = None,
    project: Path | str = ".",
    environment: str | None = None,
) -> list[JsonObject]:
    """Give the requests that a record makes: one, one for each part, or none if it is left out.

    `record` may be a list, such as the rows to gather. `lookups` has the records of other
    strategies by id, and `receipts` has their receipts by id. It raises where a job would
    fail or be blocked.
    """
    library = HookLibrary(hooks if (hooks := Path(project, "hooks")).is_dir() else None)
    loaded = load_project(Path(project, "layers/config"), environment, ConnectorRegistry(library))
    own = loaded.strategy(strategy)
    if (spec := own.target) is None:
        raise UsageError(f"{strategy} is QUERY_ONLY, so it builds no request.")
    variables = Lookups(loaded, _StandIns(loaded, lookups, receipts)).functions | {
        "env": loaded.env,
        "secret": {name: f"<secret {name}>" for name in loaded.secret_names()},
        "CURRENT_TIME": int(Clock().now()) if now is None else parse_time(now, own.zone),
    }
    renderer = Renderer(own.zone, variables, loaded.field_aliases)
    point, adapter = "AfterTargetGenerate", RecordingAdapter(replies)
    kinds = [library.load(point, name) for name in own.hooks.get(point, [])]

    def make_hook(kind: type[Hook], request: JsonObject) -> Hook:
        return kind(adapter=adapter, request=request)

    requests = []
    for source in _inputs(loaded, own, renderer, [record] if isinstance(record, dict) else record):
        if source.fault:
            raise TemplateError(source.fault)
        bound = renderer.bind(**variables_of(source))
        if source.deleted or (spec.when and not bound.holds(spec.when)):
            continue
        if source.obstacle:
            raise TemplateError(source.obstacle.reason)
        check_requires(spec, partial(gives_value, bound))
        requests.append(finish_request(bound.render(spec.request), source, kinds, make_hook))
    return requests


def _inputs(
    project: Project, strategy: Strategy, renderer: Renderer, rows: Sequence[JsonObject]
) -> list[JobInput]:
    shaper, upstream = InputShaper(strategy, renderer), project.strategy(strategy.mirror)
    records = [_record(upstream, row.get("id", at), row) for at, row in enumerate(rows, 1)]
    if where := upstream.source.where:
        records = [record for record in records if renderer.holds(where, record=record.data)]
    wholes = list(map(shaper.single, records))
    if strategy.source.gather:
        groups = defaultdict(list)
        for record in records:
            groups[shaper.group_names(record.head.id, record.data)[-1]].append(record)
        wholes = [shaper.gathered(name, members) for name, members in groups.items()]
    return [part for whole in wholes for part in shaper.parts(whole).values()]


def _record(strategy: Strategy, record_id: Json, data: JsonObject) -> Record:
    """Floats become decimals, as in a real read."""
    data, path = exactjson.copy(data), strategy.source.number
    number = as_key(get_path(data, path)) if path else None
    return Record(RecordMeta(str(record_id), number, ""), data)


@dataclass(frozen=True)
class _StandIns:
    project: Project
    lookups: Mapping[str, Mapping[Any, JsonObject]]
    receipts: Mapping[str, Mapping[Any, str | Mapping[str, str]]]

    def read_state(self, mirror: str) -> ReadState:
        return ReadState(loaded_at=1)

    def records(self, mirror: str, by: JsonObject) -> list[Record]:
        records = [
            _record(self.project.strategy(mirror), record_id, data)
            for name, some in self.lookups.items()
            if self.project.strategy(name).mirror == mirror
            for record_id, data in some.items()
        ]
        if where := by.get("where"):
            values = tuple(map(match_key, where.values()))
            return [record for record in records if index_values(tuple(where), record) == values]
        ((kind, key),) = by.items()
        return [r for r in records if match_key(getattr(r.head, kind)) == (match_key(key) or None)]

    def jobs(self, strategy: Strategy, ids: list[str]) -> list[Job]:
        known = {str(name): one for name, one in self.receipts.get(strategy.name, {}).items()}
        name = next((name for name in ids if name in known), None)
        if name is None:
            return []
        given, done = known[name], partial(Job, name, Plan(Intent.SEND), state=State.DONE)
        if not isinstance(given, Mapping):
            return [done(receipt=str(given))]
        return [
            done(receipt=one, part=Part(name, key, 1, len(given))) for key, one in given.items()
        ]
