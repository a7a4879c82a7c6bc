"""Holds a gathered document back until its rows are all read, at rest and still in the source."""

from collections.abc import Callable
from typing import NoReturn

from syncline.base.errors import DependencyMissingError, RejectedError, TransientError
from syncline.base.times import format_time
from syncline.config.strategies import Strategy
from syncline.domain import waits
from syncline.domain.completeness import complete_at, is_partial, read_number, reconciled_at
from syncline.domain.progress import ReadState
from syncline.domain.schedule import first_due
from syncline.domain.waits import Wait
from syncline.stages.generate.inputs import JobInput, JobInputs
from syncline.stages.pull.confirm import Confirmation
from syncline.stages.pull.reader import UnprovedWindowError
from syncline.stages.run import RunContext
from syncline.store.leases import LeaseBusyError

# Asking for more rows one by one would outlast a run, so such a document waits for a reconcile.
_MOST_ROWS_CONFIRMED = 3000


class GroupNotReadyError(DependencyMissingError):
    """A gathered document cannot be built yet. It is expected to be ready by `until`."""

    def __init__(self, message: str, wait: Wait, until: float = 0) -> None:
        super().__init__(message)
        self.wait, self.until = wait, until


class GroupGuard:
    """`is_current` says that generate has noted every row that `read` has in the mirror."""

    def __init__(
        self,
        context: RunContext,
        feeder: Strategy,
        read: ReadState,
        inputs: JobInputs,
        confirm: Callable[[list[str]], Confirmation] | None,
        *,
        is_current: bool,
    ) -> None:
        self._context, self._feeder, self._read = context, feeder, read
        self._inputs, self._confirm, self.is_current = inputs, confirm, is_current
        gather = context.strategy.source.gather
        assert gather
        self._wait = feeder.source.lookback if gather.wait is None else gather.wait
        self._outage: str | None = None
        self.complete_at = complete_at(read)

    def read_after(self, at: float) -> Wait:
        return waits.for_read(self._feeder.name, max(at, self.complete_at + 1))

    def require_at_rest(self, group: JobInput) -> None:
        """Raises unless a complete read began at least `gather.wait` after the last change."""
        if not self.is_current:
            message = "Its rows have changed, and `generate` has not gathered them yet."
            raise GroupNotReadyError(message, waits.for_time(0))
        quiet_at = _changed_at(group) + self._wait
        entries = {member.entry for member in group.members.values()}
        if not self.complete_at or group.unnoted or any(is_partial(self._read, e) for e in entries):
            self._wait_for_complete_read(quiet_at)
        if quiet_at > self.complete_at:
            feeder = self._feeder
            raise GroupNotReadyError(
                f"Its rows may still be changing. It is built after the first pull of "
                f"{feeder.name} from {format_time(quiet_at, feeder.zone)} on (`gather.wait`).",
                self.read_after(quiet_at),
                first_due(feeder.schedule, feeder.zone, quiet_at) if feeder.schedule else quiet_at,
            )

    def without_gone_rows(self, group: JobInput) -> JobInput:
        """Ask the source for the rows that the group's last change did not bring.

        A row that was replaced by another would otherwise be counted until the next reconcile.
        """
        reads = {row: read_number(self._read, m.entry) for row, m in group.members.items()}
        last_read = max(reads.values(), default=0)
        older = [row for row in group.ids if reads[row] < last_read]
        settings, name = self._feeder.reconcile, self._feeder.name
        is_reconciled = reconciled_at(self._read) >= _changed_at(group)
        if not (older and self._confirm and settings.deletes):
            return group
        if is_reconciled and settings.since is None:
            return group
        problem = f"it has over {_MOST_ROWS_CONFIRMED:,} rows."
        if len(older) <= _MOST_ROWS_CONFIRMED:
            answer = self._ask(self._confirm, older)
            problem = next(iter(answer.unconfirmed.values()), "")
            group = next(self._inputs.load([group.id]))
            if group.unnoted - answer.gone:
                self._wait_for_complete_read(0)
        if problem and not is_reconciled:
            raise GroupNotReadyError(
                f"It waits for `syncline reconcile {name}`, because its earlier rows could not be "
                f"checked in the source: {problem}",
                self.read_after(0),
            )
        return group

    def _ask(self, confirm: Callable[[list[str]], Confirmation], rows: list[str]) -> Confirmation:
        if self._outage is None:
            try:
                return confirm(rows)
            except LeaseBusyError:
                self._outage = f"another run is reading {self._feeder.name}."
            except (TransientError, RejectedError, UnprovedWindowError) as error:
                self._outage = str(error)
                self._context.report.faults.append(f"Gathered rows could not be checked: {error}")
        raise GroupNotReadyError(
            f"Its earlier rows will be checked in the source by the next run: {self._outage}",
            waits.for_time(0),
        )

    def _wait_for_complete_read(self, at: float) -> NoReturn:
        name = self._feeder.name
        raise GroupNotReadyError(
            f"Some of its rows may be missing, because a read of {name} is not complete. It is "
            f"built after a complete one. If this lasts, see `syncline status {name}`.",
            self.read_after(at),
        )


def _changed_at(group: JobInput) -> int:
    return max((member.changed_at for member in group.members.values()), default=0)
