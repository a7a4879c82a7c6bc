"""Decides which records need a person before their first delivery: old ones, and replacements."""

from collections.abc import Callable
from functools import cached_property
from typing import NoReturn

from syncline.base.errors import DependencyMissingError, RejectedError
from syncline.base.exactjson import JsonObject, get_path
from syncline.base.times import format_time
from syncline.config.strategies import Strategy
from syncline.connectors.base import Source
from syncline.domain import waits
from syncline.domain.progress import ReadState
from syncline.jobs.model import Job, State
from syncline.stages.generate.inputs import JobInput
from syncline.stages.generate.lookups import Dependencies
from syncline.stages.generate.parts import PartIndex
from syncline.stages.run import RunContext
from syncline.store.store import Store

_LINEAGE = "lineage"
BEFORE_START = "before start"  # the sets of rows that gathered documents have before `start`


class FirstSendPolicy:
    def __init__(
        self,
        context: RunContext,
        upstream: Strategy,
        read: ReadState,
        store: Store,
        parts: PartIndex,
        open_source: Callable[[], Source],
        source_params: Callable[[int, int], JsonObject],
        *,
        dry: bool,
    ) -> None:
        strategy = self._strategy = context.strategy
        self._clock, self._upstream, self._dry = context.clock, upstream, dry
        self._open_source, self._source_params = open_source, source_params
        self._mirror, self._parts = store.mirror(upstream.name), parts
        self._groups = store.groups(strategy.name)
        self._start = strategy.start_at
        if self._start and read.earliest is not None and not strategy.source.mirror:
            self._start = min(self._start, read.earliest)

    def check(self, job: Job, source: JobInput, asked: Dependencies) -> str | None:
        """Give the reason if the record must not be sent. Raises if a person has to decide."""
        if job.may_be_in_target or job.former_receipt:
            return None
        relatives = self._relatives(source)
        if job.admitted:
            return None
        self._check_age(source)
        self._check_whole(source)
        if relatives and not self._in_source(source.id, asked):
            return "The source has cancelled it."
        for relative in relatives:
            if not self._in_source(relative.whole_id, asked):
                self._block_for_approval(
                    source,
                    f"It replaces {relative.number or relative.id}, which was cancelled and may be "
                    "in the target. Deal with that document first.",
                )
        return None

    @cached_property
    def _source(self) -> Source:
        return self._open_source()

    def _check_age(self, source: JobInput) -> None:
        if not self._start or (self._strategy.target and self._strategy.target.is_copy):
            return
        path = getattr(
            self._upstream.source, "created", None
        )  # Only some connectors have this key.
        for record in source.records:
            created = record.head.created
            if created is None:  # An earlier release could read fewer spellings of a time.
                created = self._source.metadata(record.data).created
            if created is None and path:
                self._block_for_approval(
                    source,
                    f"Its `{path}` is {get_path(record.data, path)!r}, which is not a time, so it "
                    "may be older than `start` and in the target already.",
                )
            if created is not None and created < self._start:
                self._block_for_approval(
                    source,
                    f"It was created at {format_time(created, self._strategy.zone)}, before "
                    "`start`, so it is older than this strategy and may be in the target already.",
                )

    def _check_whole(self, source: JobInput) -> None:
        if not (self._strategy.source.gather and self._upstream.start_at):
            return
        earlier = set(self._groups.members(BEFORE_START, source.id)) - source.members.keys()
        if unread := len(earlier - self._mirror.heads(earlier).keys()):
            self._block_for_approval(
                source,
                f"At least {unread} of its rows are from before `start`, and were not read. "
                f"`syncline backfill {self._upstream.name} --from DATE` reads them. As it is,",
            )

    def _block_for_approval(self, source: JobInput, why: str) -> NoReturn:
        resend = f"syncline resend {self._strategy.name} {source.id}"
        raise DependencyMissingError(f"{why} `{resend}` sends it, and `skip` gives it up.")

    def _relatives(self, source: JobInput) -> list[Job]:
        """The jobs of other documents that were issued for the same order."""
        lineage = not self._strategy.source.gather and self._source.metadata(source.data).lineage
        if not lineage:
            return []
        members = self._groups.members(_LINEAGE, lineage)
        if source.id not in members and not self._dry:
            self._groups.add(_LINEAGE, [(lineage, source.id)])
        others = self._parts.jobs_of(name for name in members if name != source.id)
        jobs = [stored.job for family in others.values() for stored in family.values()]
        return [job for job in jobs if job.may_be_in_target or job.state is not State.SKIPPED]

    def _in_source(self, record_id: str, asked: Dependencies) -> bool:
        """Ask the source, since the mirror learns of a cancellation only by reconcile."""
        asked.found.add(waits.for_record(self._upstream.name, record_id))
        record = self._mirror.get(record_id)
        if record is None or record.head.deleted:
            return False
        if self._source.checker is None:
            return True
        now = int(self._clock.now())
        try:
            params = self._source_params(now - 1, now)
            return self._source.checker.exists(record_id, record.data, params)
        except RejectedError as error:
            asked.missing.add(waits.for_time(0))
            raise DependencyMissingError(
                f"Could not check whether {record.head.number or record_id} was cancelled: {error} "
                "The next run asks again."
            ) from None
