"""Stores each strategy's progress, leases, checkpoints, run summaries and set-aside rows."""

import copy
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypeVar

from syncline.base.clock import Clock
from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject
from syncline.domain.progress import (
    Control,
    DeliverState,
    GenerateState,
    Leased,
    Progress,
    ReadState,
)
from syncline.store import serialization
from syncline.store.codec import Codec
from syncline.store.leases import Lease, LeaseBusyError
from syncline.store.models import StateItem
from syncline.store.serialization import Serializer
from syncline.store.table import Key, Table

S = TypeVar("S", bound=Leased)
T = TypeVar("T")

FORMAT = 1
DAY = 86400
RUNS_KEPT = 30 * DAY
CHECKPOINTS_KEPT = 7 * DAY
# The sort key and the serializer of each part of a strategy's state.
_PARTS: dict[type, tuple[str, Serializer[Any]]] = {
    ReadState: ("read", serialization.READ_STATE),
    GenerateState: ("generate", serialization.GENERATE_STATE),
    DeliverState: ("deliver", serialization.DELIVER_STATE),
    Control: ("control", serialization.CONTROL),
}


class States:
    """The state table. `scratch` encodes the bodies that expire, into a folder that expires."""

    def __init__(self, table: Table[StateItem], codec: Codec, scratch: Codec, clock: Clock) -> None:
        self._table, self._codec, self._scratch, self._clock = table, codec, scratch, clock

    def progress(self, strategy: str) -> Progress:
        return self.progress_of([strategy])[strategy]

    def progress_of(self, strategies: Iterable[str]) -> dict[str, Progress]:
        names = list(strategies)
        items = self._table.get_many(_key(name, kind) for name in names for kind in _PARTS)
        return {
            name: Progress(*(self._decode(kind, items.get(_key(name, kind))) for kind in _PARTS))
            for name in names
        }

    def strategy_names(self) -> set[str]:
        """Every strategy that has stored progress, also one whose file is gone. It is a scan."""
        kinds = (pk.partition("#") for pk in self._table.partitions())
        return {name for kind, _, name in kinds if kind == "state"}

    def overwrite(self, strategy: str, progress: Progress) -> None:
        """Replace all of a strategy's progress, without its leases. The control item goes last."""
        for state in (progress.read, progress.generate, progress.deliver, progress.control):
            self._change(strategy, type(state), partial(_copy_fields, state))

    def lease(
        self, strategy: str, kind: type[S], *, recovers: bool = True
    ) -> AbstractContextManager[Lease[S]]:
        """Take a stage's lease. Raises `LeaseBusyError` while another run holds it."""
        key = _key(strategy, kind)
        item = self._table.get(*key)
        state = self._decode(kind, item)
        if state.is_held(self._clock.now()):
            raise LeaseBusyError(
                f"Another run of {strategy} holds its {_name(kind)} lease. If that run is dead, "
                f"the lease ends within a minute, or at once with `syncline unlock {strategy}`."
            )
        etag = item.etag if item else None
        return Lease(state, etag, partial(self._save, key), self._clock).held(recovers=recovers)

    def unlock(self, strategy: str) -> list[str]:
        """End the strategy's leases. Returns the names of those that were held."""
        freed = []

        def free(state: Leased) -> None:
            if state.is_held(self._clock.now()):
                freed.append(_name(type(state)))
            state.held_until = 0

        for kind in (ReadState, GenerateState, DeliverState):
            self._change(strategy, kind, free)
        return list(dict.fromkeys(freed))

    def control(self, strategy: str, change: Callable[[Control], None]) -> Control:
        return self._change(strategy, Control, change)

    def checkpoint(self, strategy: str, name: str) -> Json:
        item = self._table.get(f"place#{strategy}", name)
        return self._scratch.value(item) if item and item.expires > self._clock.now() else None

    def save_checkpoint(self, strategy: str, name: str, checkpoint: Json) -> None:
        expires = int(self._clock.now()) + CHECKPOINTS_KEPT
        body = self._scratch.body(checkpoint)
        self._table.put(self._table.item(f"place#{strategy}", name, expires=expires, **body))

    def drop_checkpoints(self, strategy: str, *names: str) -> None:
        self._table.delete_many((f"place#{strategy}", name) for name in names)

    def add_run(self, strategy: str, summary: JsonObject) -> None:
        now = self._clock.now()
        name = f"{now:017.6f}#{uuid.uuid4().hex[:6]}"
        body = self._scratch.body(summary)
        expires = int(now) + RUNS_KEPT
        self._table.put(self._table.item(f"runs#{strategy}", name, expires=expires, **body))

    def runs(self, strategy: str, limit: int) -> list[JsonObject]:
        """The latest run summaries, newest first."""
        items = self._table.query(f"runs#{strategy}", backwards=True, limit=limit)
        return [self._scratch.value(item) for item in items if item.expires > self._clock.now()]

    def set_aside(self, strategy: str, rows: dict[str, JsonObject]) -> None:
        keyed = {(f"aside#{strategy}", name): row for name, row in rows.items()}
        known = {key: self._codec.value(item) for key, item in self._table.get_many(keyed).items()}
        new = (k for k in keyed if k not in known or known[k].get("fields") != keyed[k]["fields"])
        self._table.put_many({key: self._codec.body(keyed[key]) for key in new})

    def aside(self, strategy: str, limit: int | None = None) -> Iterator[tuple[str, JsonObject]]:
        items = self._table.query(f"aside#{strategy}", limit=limit)
        return ((item.sk, self._codec.value(item)) for item in items)

    def count_aside(self, strategy: str) -> int:
        return self._table.count(f"aside#{strategy}")

    def drop_aside(self, strategy: str, names: Iterable[str]) -> None:
        self._table.delete_many((f"aside#{strategy}", name) for name in names)

    def rereads(self, strategy: str) -> dict[str, JsonObject]:
        """The records that the next pull reads again by id, in the order of their ids."""
        items = self._table.query(f"reread#{strategy}")
        return {item.sk: self._codec.value(item) for item in items}

    def add_rereads(self, strategy: str, entries: dict[str, JsonObject]) -> None:
        partition = f"reread#{strategy}"
        self._table.put_many({(partition, k): self._codec.body(v) for k, v in entries.items()})

    def drop_rereads(self, strategy: str, ids: Iterable[str]) -> None:
        self._table.delete_many((f"reread#{strategy}", name) for name in ids)

    def _change(self, strategy: str, kind: type[T], change: Callable[[T], None]) -> T:
        key = _key(strategy, kind)
        while True:
            item = self._table.get(*key)
            state = self._decode(kind, item)
            before = copy.deepcopy(state)
            change(state)
            if state == before or self._save(key, state, item.etag if item else None):
                return state

    def _save(self, key: Key, state: Any, etag: str | None) -> str | None:
        """Write the state if it is unchanged since `etag`. Returns the new etag, or None."""
        _, serializer = _PARTS[type(state)]
        body = self._codec.body({"format": FORMAT} | serializer.dump(state))
        item = self._table.item(*key, **body)
        return item.etag if self._table.put_if_unchanged(item, etag) else None

    def _decode(self, kind: type[T], item: StateItem | None) -> T:
        stored = self._codec.value(item) if item else {}
        if stored.get("format", FORMAT) > FORMAT:
            raise ConfigError("These tables were written by a later release. Upgrade syncline.")
        _, serializer = _PARTS[kind]
        state: T = serializer.load(stored)
        return state


def _copy_fields(source: object, target: object) -> None:
    vars(target).update(vars(source))


def _name(kind: type) -> str:
    return _PARTS[kind][0]


def _key(strategy: str, kind: type) -> Key:
    return f"state#{strategy}", _name(kind)
