"""Holds a gathered document back until its rows are all read, at rest and still in the source."""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

from syncline.base.errors import DependencyMissingError, RejectedError, TransientError
from syncline.base.times import format_time
from syncline.config.strategies import Strategy
from syncline.domain import waits
from syncline.domain.completeness import (
    complete_at,
    is_partial,
    read_number,
    read_time,
    reconciled_at,
)
from syncline.domain.progress import ReadState
from syncline.domain.schedule import first_due
from syncline.domain.waits import Wait
from syncline.stages.generate.inputs import JobInput, JobInputs
from syncline.stages.pull.confirm import Confirmation
from syncline.stages.pull.reader import UnprovedWindowError
from syncline.stages.run import RunContext
from syncline.store.groups import Member
from syncline.store.leases import LeaseBusyError

# Asking for more rows one by one would outlast a run, so such a document waits for a reconcile.
_MOST_ROWS_CONFIRMED = 3000
# A pull for each document with a deleted row would outlast a run too. The rest wait for the next.
_MOST_PULLS = 10
_NOT_GATHERED = "Its rows may have changed, and `generate` has not gathered them yet."


class SourceAccess(NamedTuple):
    """The reads that the guard may make in the source."""

    confirm: Callable[[list[str]], Confirmation]
    pull: Callable[[], set[str] | None]  # the rows changed since the guard was made; None if failed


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
        upstream: Strategy,
        read: ReadState,
        inputs: JobInputs,
        source: SourceAccess | None,
        *,
        is_current: bool,
    ) -> None:
        self._context, self._upstream, self._read = context, upstream, read
        self._inputs, self._source, self.is_current = inputs, source, is_current
        gather = context.strategy.source.gather
        assert gather
        self._wait = upstream.source.lookback if gather.wait is None else gather.wait
        self._outage: str | None = None
        self._pulls, self._pull_failed = 0, False
        self._gone: set[str] = set()  # rows that this guard has found to be deleted
        self.has_ungathered_rows = False  # the guard's own pull has brought some
        self.complete_at = complete_at(read)

    def read_after(self, at: float) -> Wait:
        return waits.for_read(self._upstream.name, max(at, self.complete_at + 1))

    def require_at_rest(self, group: JobInput) -> None:
        """Raises unless a complete read began at least `gather.wait` after the last change."""
        if not self.is_current:
            raise GroupNotReadyError(_NOT_GATHERED, waits.for_time(0))
        quiet_at = _changed_at(group) + self._wait
        entries = {member.entry for member in group.members.values()}
        if not self.complete_at or group.unnoted or any(is_partial(self._read, e) for e in entries):
            self._wait_for_complete_read(quiet_at)
        if quiet_at > self.complete_at:
            upstream = self._upstream
            raise GroupNotReadyError(
                f"Its rows may still be changing. It is built after the first pull of "
                f"{upstream.name} from {format_time(quiet_at, upstream.zone)} on (`gather.wait`).",
                self.read_after(quiet_at),
                first_due(upstream.schedule, upstream.zone, quiet_at)
                if upstream.schedule
                else quiet_at,
            )

    def without_gone_rows(self, group: JobInput) -> JobInput:
        """Ask the source for the rows that the group's last change did not bring.

        A row that was replaced by another would otherwise be counted until the next reconcile.
        """
        if self._source is None:
            return group
        if self._may_lack_moved_rows(group) and not self._pulls:
            self._pull(self._source)
        if self._may_lack_moved_rows(group):
            self._require_all_gathered()
        settings, changed_at = self._upstream.reconcile, _changed_at(group)
        # A reconcile during the wait may have come before the delete that belongs to the change.
        is_checked = reconciled_at(self._read) >= changed_at + max(self._wait, 1)
        older = self._older_rows(group)
        if not (older and settings.deletes) or (is_checked and settings.since is None):
            return group
        problem = f"it has over {_MOST_ROWS_CONFIRMED:,} rows."
        if len(older) <= _MOST_ROWS_CONFIRMED:
            group, problem = self._confirm(self._source, group, older)
        if problem and reconciled_at(self._read) < changed_at:
            raise GroupNotReadyError(
                f"It waits for `syncline reconcile {self._upstream.name}`, because its earlier "
                f"rows could not be checked in the source: {problem}",
                self.read_after(0),
            )
        return group

    def _may_lack_moved_rows(self, group: JobInput) -> bool:
        """Whether no complete read has followed the one that brought the group's last change.

        A row that was edited during that read has left its window, and only the next read shows it.
        """
        began = read_time(self._read, _last_entry(group))
        is_last_read = began is not None and began >= self.complete_at
        return is_last_read and self._wait > 0 and self._upstream.source.has_window

    def _older_rows(self, group: JobInput) -> list[str]:
        """The rows that were read before the group's last change was made."""
        last, changed_at = _last_entry(group), _changed_at(group)
        last_read, began = read_number(self._read, last), read_time(self._read, last)
        changed_during_read = began is not None and changed_at >= began
        has_window = self._upstream.source.has_window

        def is_older(member: Member) -> bool:
            # Rows without a window all count as changed when read, which says nothing of order.
            if changed_during_read and (has_window or member.changed_at < changed_at):
                return member.entry < last
            return read_number(self._read, member.entry) < last_read

        return [row for row in group.ids if is_older(group.members[row])]

    def _confirm(
        self, source: SourceAccess, group: JobInput, rows: list[str]
    ) -> tuple[JobInput, str]:
        """Returns the group without the rows that are gone, and why any could not be checked."""
        answers = [self._ask(source.confirm, rows)]
        # A delete has no time. It may be part of a newer save, which changed other rows as well.
        if answers[0].gone:
            if others := sorted(set(group.ids) - set(rows))[:_MOST_ROWS_CONFIRMED]:
                answers.append(self._ask(source.confirm, others))
            self._gone.update(*(answer.gone for answer in answers))
            self._pull(source)
            self._require_all_gathered()
        group = next(self._inputs.load([group.id]))
        if group.unnoted - self._gone:
            self._wait_for_complete_read(0)
        return group, next((why for answer in answers for why in answer.unconfirmed.values()), "")

    def _pull(self, source: SourceAccess) -> None:
        """Pull once more, unless it is already known that the groups must wait."""
        self._pulls += 1
        if self._pulls > _MOST_PULLS:
            self._pull_failed = True
        elif not (self._pull_failed or self.has_ungathered_rows):
            changed = source.pull()
            self._pull_failed, self.has_ungathered_rows = (
                changed is None,
                bool(changed and changed - self._gone),
            )

    def _require_all_gathered(self) -> None:
        if self.has_ungathered_rows:
            raise GroupNotReadyError(_NOT_GATHERED, waits.for_time(0))
        if self._pull_failed:
            self._wait_for_complete_read(0)

    def _ask(self, confirm: Callable[[list[str]], Confirmation], rows: list[str]) -> Confirmation:
        if self._outage is None:
            try:
                return confirm(rows)
            except LeaseBusyError:
                self._outage = f"another run is reading {self._upstream.name}."
            except (TransientError, RejectedError, UnprovedWindowError) as error:
                self._outage = str(error)
                self._context.report.faults.append(f"Gathered rows could not be checked: {error}")
        raise GroupNotReadyError(
            f"Its earlier rows will be checked in the source by the next run: {self._outage}",
            waits.for_time(0),
        )

    def _wait_for_complete_read(self, at: float) -> NoReturn:
        name = self._upstream.name
        raise GroupNotReadyError(
            f"Some of its rows may be missing, because a read of {name} is not complete. It is "
            f"built after a complete one. If this lasts, see `syncline status {name}`.",
            self.read_after(at),
        )


def _changed_at(group: JobInput) -> int:
    return max((member.changed_at for member in group.members.values()), default=0)


def _last_entry(group: JobInput) -> int:
    return max((member.entry for member in group.members.values()), default=0)
