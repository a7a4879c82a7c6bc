"""The entry point to everything that a stack stores in its three tables and its bucket.

The larger parts are imported when first used, since a tick or a pull needs few of them.
"""

from functools import cached_property
from typing import TYPE_CHECKING

from syncline.base.clock import Clock
from syncline.store.aws import Aws, Names
from syncline.store.codec import Codec
from syncline.store.connections import Connections
from syncline.store.journal import Journal
from syncline.store.models import JobItem, RecordItem, StateItem
from syncline.store.state import States
from syncline.store.table import Table
from syncline.store.waits import WaitIndex
from syncline.store.write_buffer import WriteBuffer

if TYPE_CHECKING:
    from syncline.store.alerts import RobotStates
    from syncline.store.claims import Claims
    from syncline.store.groups import Groups
    from syncline.store.jobs import Jobs
    from syncline.store.mirror import Mirror
    from syncline.store.queue import Queue
    from syncline.store.renaming import StrategyItems
    from syncline.store.tasks import Tasks


class Store:
    """Creating a store makes no AWS call. Without `parallel`, it starts no threads."""

    def __init__(
        self, names: Names, clock: Clock, endpoint: str | None = None, *, parallel: bool = True
    ) -> None:
        self.names, self._clock = names, clock
        self.aws = aws = Aws(endpoint)
        self._mirror = Table(RecordItem, names.mirror, aws, clock, parallel=parallel)
        self._jobs = Table(JobItem, names.jobs, aws, clock, parallel=parallel)
        self._state = state = Table(StateItem, names.state, aws, clock, parallel=parallel)
        self.states = States(state, self._codec("state"), self._codec("scratch"), clock)
        self.connections = Connections(state, clock)

    @cached_property
    def robots(self) -> "RobotStates":
        from syncline.store.alerts import RobotStates

        return RobotStates(self._state, self._codec("state"), self._clock)

    @cached_property
    def claims(self) -> "Claims":
        from syncline.store.claims import Claims

        return Claims(self._jobs)

    @cached_property
    def items(self) -> "StrategyItems":
        from syncline.store.renaming import StrategyItems

        return StrategyItems(self._mirror, self._state, self._jobs, self.claims, self.jobs)

    def mirror(self, strategy: str) -> "Mirror":
        from syncline.store.mirror import Mirror

        return Mirror(self._mirror, self._codec("mirror"), strategy)

    def jobs(self, strategy: str) -> "Jobs":
        from syncline.store.jobs import Jobs

        return Jobs(self._jobs, self._codec("jobs"), strategy)

    def queue(self, strategy: str) -> "Queue":
        from syncline.store.queue import Queue

        return Queue(self._jobs, strategy)

    def write_buffer(self) -> WriteBuffer:
        return WriteBuffer(self._jobs, self._clock)

    def tasks(self, strategy: str) -> "Tasks":
        from syncline.store.tasks import Tasks

        return Tasks(self._jobs, self._codec("jobs"), strategy)

    def receipt_feed(self, strategy: str) -> Journal:
        """The ids of the jobs that became delivered."""
        return Journal(self._jobs, self._codec("jobs"), strategy)

    def waits(self, strategy: str) -> WaitIndex:
        return WaitIndex(self._jobs, strategy)

    def groups(self, strategy: str) -> "Groups":
        from syncline.store.groups import Groups

        return Groups(self._jobs, strategy)

    def _codec(self, folder: str) -> Codec:
        return Codec(self.aws, self.names.bucket, folder)
