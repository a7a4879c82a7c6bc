"""Wakes the jobs that wait for something, when that thing changes.

A job lists its waits, and the wait index maps each wait back to its jobs. For each topic, the
generate state keeps a position: the last feed entry that was followed, or the earliest time that a
job waits for. No wake-up is lost, because of three rules:

- A position is taken before the lookup, and it is saved, with the index entry, before the job.
- A position moves on, and an index entry is removed, only after the woken job is saved.
- Only generate writes positions and waits. A command that builds a job asks it for a recheck.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from syncline.base.exactjson import get_path
from syncline.domain import waits
from syncline.domain.due import has_news, topic_position
from syncline.domain.progress import Control, GenerateState, Progress
from syncline.domain.waits import Kind, Topic, Wait
from syncline.jobs.model import Intent, Job
from syncline.stages.generate.builder import Selector
from syncline.stages.generate.inputs import JobInput
from syncline.stages.generate.receipt_feed import ANY_JOB, announce_receipts
from syncline.stages.run import RunContext
from syncline.store.leases import Lease
from syncline.store.shards import cursor_after
from syncline.store.store import Store

Entry: TypeAlias = tuple[Wait, str]  # a wait and a job's id
# Builds the selected jobs among these, and gives what each of them now waits for.
Update: TypeAlias = Callable[[Sequence[str], Selector], Mapping[str, Sequence[str]]]

_JOBS_AT_A_TIME = 100
_JOBS_WALKED_AT_A_TIME = 1000
_FEED_ENTRIES_AT_A_TIME = 10
_TIMED = (Kind.TIME, Kind.READ)
_ROWS = Wait(Kind.ROWS.value, waits.ANY)
_AFTER_SETTINGS = Wait(Kind.RECHECK.value, "settings")
_AFTER_SELECTION = Wait(Kind.RECHECK.value, "selection")


class CommandListener:
    """Tells generate about the jobs that a command such as `retry` builds."""

    def __init__(self, store: Store, strategy: str) -> None:
        self._store, self._strategy = store, strategy

    def before_parts(self, whole_id: str) -> None:
        """If the command dies between two parts, generate builds the rest."""
        self._request_recheck(whole_id)

    def before_save(self, before: Job, job: Job) -> None:
        if job.waits_for:
            self._request_recheck(job.id)

    def after_save(self, before: Job, job: Job) -> None:
        if _may_end_a_wait(before, job):
            announce_receipts(self._store, self._strategy, [job.id])

    def _request_recheck(self, job_id: str) -> None:
        def ask(control: Control) -> None:
            control.recheck_requests += 1

        # A name of its own, so that generate cannot remove it along with an earlier request.
        request = Wait(Kind.RECHECK.value, uuid.uuid4().hex[:16])
        self._store.waits(self._strategy).add([(request, job_id)])
        self._store.states.control(self._strategy, ask)


class Waker:
    """Keeps one strategy's wait index during a generate run. `progress` is read before lookups."""

    def __init__(
        self,
        context: RunContext,
        store: Store,
        lease: Lease[GenerateState],
        progress: Mapping[str, Progress],
        new_receipts: set[str],
    ) -> None:
        self._context, self._store, self._lease, self._state = context, store, lease, lease.state
        self._name, self._progress, self._new_receipts = (
            context.strategy.name,
            progress,
            new_receipts,
        )
        self._index, self._jobs = store.waits(self._name), store.jobs(self._name)
        self._outdated: set[Entry] = set()

    def before_parts(self, whole_id: str) -> None:
        """A run that dies is repeated, so there is nothing to note."""

    def before_save(self, before: Job, job: Job) -> None:
        self._add([(Wait.parse(wait), job.id) for wait in job.waits_for])

    def _add(self, entries: Sequence[Entry]) -> None:
        positions = dict(self._state.positions)
        for wait, _ in entries:
            topic = Topic.parse(wait.topic)
            if topic.kind in _TIMED:
                at = int(wait.name)
                positions[wait.topic] = min(at, positions.get(wait.topic, at))
            elif topic.kind is not Kind.SETTINGS:
                positions.setdefault(wait.topic, self._position(topic))
        if positions != self._state.positions:
            self._state.positions = positions
            self._lease.save()
        self._outdated.difference_update(entries)
        self._index.add(entries)

    def after_save(self, before: Job, job: Job) -> None:
        ended = set(before.waits_for) - set(job.waits_for)
        self._outdated.update((Wait.parse(wait), job.id) for wait in ended)
        if _may_end_a_wait(before, job):
            self._new_receipts.add(job.id)

    def remove_outdated(self) -> None:
        self._lease.keep()
        self._index.remove(self._outdated)
        self._outdated.clear()

    def mark_rows_changed(self, groups: Iterable[str]) -> None:
        self._index.add((_ROWS, group) for group in groups)

    def wake_changed_groups(self, update: Update) -> None:
        self._wake(self._index.all(_ROWS.topic), update)

    def wake(self, update: Update) -> None:
        """Build every job whose wait may be over."""
        state = self._state
        requests = self._progress[self._name].control.recheck_requests
        if state.has_rechecks or state.recheck_requests != requests:
            self._wake(self._index.all(Kind.RECHECK), update)
            state.has_rechecks, state.recheck_requests = False, requests
        now = self._context.clock.now()
        for name in sorted(state.positions):
            topic = Topic.parse(name)
            if has_news(topic, state.positions[name], self._progress, now):
                (self._wake_timed if topic.kind in _TIMED else self._follow_feed)(topic, update)

    def follow_settings(
        self, settings: str, selection: str, strategies: Container[str], *, is_dynamic: bool
    ) -> None:
        """Ask for a recheck of the jobs that a change to the project may concern.

        `settings` and `selection` are fingerprints: of the project, and of which records it sends.
        `strategies` are the names that the project has now.
        `is_dynamic` says that `when` depends on more than the record.
        """
        state = self._state
        if state.source is None:  # There is no job yet.
            state.settings, state.selection = settings, selection
        if state.settings != settings:
            # The queue also has the jobs that stored format 1 blocked, which list no waits.
            ids = self._store.queue(self._name).maybe_waiting()
            # A held document may have another `gather.wait` now. And nothing more arrives under
            # the old name of a renamed strategy.
            outdated = (
                str(topic)
                for topic in map(Topic.parse, state.positions)
                if topic.kind is Kind.READ or (topic.strategy and topic.strategy not in strategies)
            )
            for topic in (Kind.SETTINGS, *outdated):
                ids.update(job_id for _, job_id in self._index.all(topic))
            self._index.add((_AFTER_SETTINGS, job_id) for job_id in sorted(ids))
            state.settings, state.has_rechecks = settings, True
        if state.selection != selection:
            # Stored format 1 kept neither the selection, nor what a skipped job had looked up.
            state.walk_cursor = "" if state.selection or is_dynamic else None
            state.selection = selection
        while state.walk_cursor is not None:
            self._context.deadline.check()
            jobs = list(self._jobs.walk(state.walk_cursor, _JOBS_WALKED_AT_A_TIME))
            self._index.add((_AFTER_SELECTION, j.id) for j in jobs if self._may_be_reselected(j))
            state.walk_cursor = cursor_after(jobs[-1].id) if jobs else None
            state.has_rechecks = True
            self._lease.save()

    def _may_be_reselected(self, job: Job) -> bool:
        """Whether a change to `where` or `when` applies to it. A delivered document stays."""
        if job.is_given_up:
            return False
        is_left_out = job.plan.intent in (Intent.NOTHING, Intent.REMOVE)
        return is_left_out or not job.may_be_in_target or bool(self._context.strategy.source.gather)

    def _wake_timed(self, topic: Topic, update: Update) -> None:
        name = str(topic)
        self._wake(self._index.up_to(Wait(name, waits.time_name(self._position(topic)))), update)
        del self._state.positions[name]
        for wait, _ in self._index.all(name, limit=1):
            self._state.positions[name] = int(wait.name)

    def _follow_feed(self, topic: Topic, update: Update) -> None:
        name, end, store = str(topic), self._position(topic), self._store
        is_mirror = topic.kind is Kind.RECORD
        feed = (
            store.mirror(topic.strategy).journal
            if is_mirror
            else store.receipt_feed(topic.strategy)
        )
        # No further than `end`: lookups of this run may remember what later entries have changed.
        while (after := self._state.positions[name]) < end:
            if not self._index.all(name, limit=1):
                del self._state.positions[name]
                return
            self._context.deadline.check()
            entries = list(feed.after(after, min(end - after, _FEED_ENTRIES_AT_A_TIME)))
            ids = {one for entry in entries for one in entry.ids}
            if ANY_JOB in ids:
                self._wake(self._index.all(name), update)
            else:
                names = {wait.name for wait in self._waits_ended_by(topic, ids)} | {waits.ANY}
                self._wake(self._index.named(name, names), update)
            self._state.positions[name] = entries[-1].number if entries else end

    def _waits_ended_by(self, topic: Topic, ids: set[str]) -> Iterator[Wait]:
        name, paths = topic.strategy, topic.paths
        if topic.kind is Kind.RECEIPT:
            if self._progress[name].control.has_parts:
                ids = ids | {s.job.whole_id for s in self._store.jobs(name).get_many(ids).values()}
            yield from (waits.for_receipt(name, job_id) for job_id in ids)
        elif paths:
            for record in self._store.mirror(name).get_many(ids):
                yield waits.for_fields(name, paths, [get_path(record.data, p) for p in paths])
        else:
            numbers = {head.number for head in self._store.mirror(name).heads(ids).values()}
            yield from (waits.for_record(name, key) for key in ids | numbers if key)

    def _wake(self, entries: Iterable[Entry], update: Update) -> None:
        causes: dict[str, set[Wait]] = defaultdict(set)
        for wait, job_id in entries:
            causes[job_id].add(wait)

        def is_woken(job: Job, source: JobInput) -> bool:
            ended = causes[job.id] | causes[(source.whole or source).id]
            return any(_concerns(wait, job, source) for wait in ended)

        job_ids = list(causes)
        for at in range(0, len(job_ids), _JOBS_AT_A_TIME):
            some = job_ids[at : at + _JOBS_AT_A_TIME]
            rechecked = {job_id for job_id in some if any(map(_is_from_command, causes[job_id]))}
            # If a command has not saved its job yet, this makes it build again and ask again.
            for stored in self._jobs.get_many(rechecked).values():
                self._jobs.put_if_unchanged(stored.job, stored)
            built = update(some, is_woken)
            self._outdated.update((wait, job_id) for job_id in some for wait in causes[job_id])
            current = [(Wait.parse(wait), job_id) for job_id in built for wait in built[job_id]]
            self._add([entry for entry in current if entry[1] in rechecked])
            self._outdated.difference_update(current)
            self.remove_outdated()

    def _position(self, topic: Topic) -> int:
        return topic_position(topic, self._progress, self._context.clock.now())


def _may_end_a_wait(before: Job, job: Job) -> bool:
    """Whether `delivered()` may now give a receipt. For parts, that depends on all of them."""
    if (
        job.part
        and before.since
        and (job.part, job.plan.intent) != (before.part, before.plan.intent)
    ):
        return True
    return job.is_delivered and not before.is_delivered


def _is_from_command(wait: Wait) -> bool:
    return wait.topic == Kind.RECHECK and wait not in (_AFTER_SETTINGS, _AFTER_SELECTION)


def _concerns(wait: Wait, job: Job, source: JobInput) -> bool:
    """Whether an index entry is a reason to build this job. An outdated entry is not."""
    if wait == _ROWS:
        return job.input_digest != source.fingerprint
    if wait == _AFTER_SELECTION:
        is_delivered = job.may_be_in_target and job.plan.intent is Intent.SEND
        return not is_delivered or job.input_digest != source.fingerprint
    if source.whole and _is_from_command(wait) and job.input_digest != source.fingerprint:
        return True
    if wait.topic == Kind.RECHECK:
        return bool(job.waits_for) or job.plan.intent is Intent.WAIT
    return str(wait) in job.waits_for
