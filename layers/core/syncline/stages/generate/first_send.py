"""Records that wait for a person before their first delivery: old ones, and replacements."""

from syncline.base.errors import DependencyMissingError, RejectedError
from syncline.base.times import format_time
from syncline.domain.progress import ReadState
from syncline.jobs.model import Job, State
from syncline.stages.generate.inputs import JobInput
from syncline.stages.run import Run

_LINEAGE = "lineage"


class FirstSendPolicy:
    def __init__(self, run: Run, feeder: ReadState, *, dry: bool) -> None:
        self._run, self._dry = run, dry
        self._floor = run.strategy.start_at
        if self._floor and feeder.earliest is not None and not run.strategy.source.mirror:
            self._floor = min(self._floor, feeder.earliest)

    def check(self, job: Job, subject: JobInput) -> str | None:
        """Raises `DependencyMissingError` for a person.

        Gives a reason where the record must not go at all.
        """
        if job.may_be_in_target or job.former_receipt:
            return None
        relatives = self._relatives(subject)
        if job.admitted:
            return None
        choice = f"`syncline resend {self._run.name} {job.id}` sends it, and `skip` gives it up."
        if self._floor and subject.created is not None and subject.created < self._floor:
            created = format_time(subject.created, self._run.strategy.zone)
            raise DependencyMissingError(
                f"It was created at {created}, before `start`, so it is older than this strategy "
                f"and may be in the target already. {choice}"
            )
        if relatives and not self._in_source(subject.id):
            return "The source has cancelled it."
        for relative in relatives:
            if not self._in_source(relative.id):
                raise DependencyMissingError(
                    f"It replaces {relative.number or relative.id}, which was cancelled and may be "
                    f"in the target. Deal with that document first; then {choice}"
                )
        return None

    def _relatives(self, subject: JobInput) -> list[Job]:
        """The jobs of other documents that were issued for the same order."""
        run = self._run
        lineage = not run.strategy.source.gather and run.source.facts(subject.data).lineage
        if not lineage:
            return []
        groups = run.store.groups(run.name)
        members = groups.members(_LINEAGE, lineage)
        if subject.id not in members and not self._dry:
            groups.add(_LINEAGE, [(lineage, subject.id)])
        others = run.store.jobs(run.name).get_many(name for name in members if name != subject.id)
        jobs = [stored.job for stored in others.values()]
        return [job for job in jobs if job.may_be_in_target or job.state is not State.SKIPPED]

    def _in_source(self, record_id: str) -> bool:
        """The source is asked, since the mirror learns of a cancellation only by reconcile."""
        run, record = self._run, self._run.mirror.get(record_id)
        if record is None or record.head.deleted:
            return False
        if not run.source.checks_by_id:
            return True
        now = int(run.clock.now())
        try:
            return run.source.exists(record_id, record.data, run.source_params(now - 1, now))
        except RejectedError as error:
            number = record.head.number or record_id
            raise DependencyMissingError(
                f"The source does not say whether {number} stands: {error}"
            ) from None
