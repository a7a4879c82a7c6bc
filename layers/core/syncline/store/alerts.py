"""Stores each chat robot's state, with the lease that lets one process at a time send to it."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict

from syncline.base.clock import Clock
from syncline.domain.alerts import Incident, Message, Problem, RobotState
from syncline.store.codec import Codec
from syncline.store.leases import Lease, LeaseBusyError
from syncline.store.models import StateItem
from syncline.store.serialization import Serializer
from syncline.store.table import Table

_PARTITION = "alerts"
_STATE, _INCIDENT = Serializer(RobotState), Serializer(Incident)
_PROBLEM, _MESSAGE = Serializer(Problem), Serializer(Message)


class RobotStates:
    def __init__(self, table: Table[StateItem], codec: Codec, clock: Clock) -> None:
        self._table, self._codec, self._clock = table, codec, clock

    def get_many(self, robots: Iterable[str]) -> dict[str, RobotState]:
        keys = {robot: (_PARTITION, robot) for robot in robots}
        items = self._table.get_many(keys.values())
        return {robot: self._load(items.get(key)) for robot, key in keys.items()}

    def lease(self, robot: str) -> AbstractContextManager[Lease[RobotState]]:
        """Raises `LeaseBusyError` while another process holds it."""
        item = self._table.get(_PARTITION, robot)
        state = self._load(item)
        if state.is_held(self._clock.now()):
            raise LeaseBusyError(f"Another check is sending to the robot {robot}.")

        def save(new: RobotState, etag: str | None) -> str | None:
            stored = self._table.item(_PARTITION, robot, **self._codec.body(asdict(new)))
            return stored.etag if self._table.put_if_unchanged(stored, etag) else None

        return Lease(state, item.etag if item else None, save, self._clock).held()

    def _load(self, item: StateItem | None) -> RobotState:
        if item is None:
            return RobotState()
        stored = self._codec.value(item)
        incidents = {
            key: _INCIDENT.load(one | {"problem": _PROBLEM.load(one["problem"])})
            for key, one in stored["incidents"].items()
        }
        in_doubt = stored["in_doubt"] and _MESSAGE.load(stored["in_doubt"])
        return _STATE.load(stored | {"incidents": incidents, "in_doubt": in_doubt})
