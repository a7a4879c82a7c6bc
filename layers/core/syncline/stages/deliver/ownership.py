"""One job owns a document and its number, across all strategies that write to that system."""

import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from syncline.jobs import state_machine
from syncline.jobs.model import ACTIVE, Job
from syncline.stages.run import RunContext
from syncline.store.claims import Claim, JobRef
from syncline.store.jobs import Stored
from syncline.store.store import Store
from syncline.store.write_buffer import WriteBuffer


@dataclass(frozen=True)
class Owner:
    """A job of any strategy that has, or had, a claim."""

    strategy: str
    stored: Stored

    @property
    def job(self) -> Job:
        return self.stored.job

    def command(self, verb: str) -> str:
        return f"syncline {verb} {self.strategy} {self.job.id}"

    def __str__(self) -> str:
        number = f" ({self.job.number})" if self.job.number else ""
        return f"record {self.job.id}{number} of {self.strategy}"


class Ownership:
    """It is not `enforced` for a target in which no two jobs can have the same name.

    `in_bulk` says that no other strategy writes to this part of the target. This run is then the
    only one to claim its names, so it can claim many at once, which DynamoDB allows only for
    writes without a condition.
    """

    def __init__(
        self, run: RunContext, store: Store, buffer: WriteBuffer, *, enforced: bool, in_bulk: bool
    ) -> None:
        self._run, self._store, self._buffer, self._enforced = run, store, buffer, enforced
        self._claims, self._in_bulk = store.claims, enforced and in_bulk
        self._lock = threading.Lock() if self._in_bulk else nullcontext()
        self._taken: dict[str, str] = {}  # job ids by claim, from `take_free` until `take`

    def take_free(self, wanted: Iterable[tuple[Job, str]]) -> None:
        """Claim together the names that were never claimed. Their `take` then makes no call."""
        claims = {name: Claim(self._ref(job), job.plan.key) for job, name in list(wanted)[::-1]}
        if self._in_bulk and len(claims) > 1:
            with self._lock:
                added = self._claims.add_missing(claims)
                self._taken |= {name: claims[name].job.id for name in added}

    def take(self, job: Job, claim: str) -> Owner | None:
        """Claim a name for this job. If another job owns it, return that one."""
        with self._lock:
            return None if self._taken.pop(claim, None) == job.id else self._take(job, claim)

    def _take(self, job: Job, claim: str) -> Owner | None:
        owner = None

        def is_held(other: Claim) -> bool:
            nonlocal owner
            if (owner := self._load(other.job)) is None:
                return False
            # An active job may be between its claim and the write that records it.
            is_reserved = other.plan_key is not None and other.plan_key == owner.job.plan.key
            if claim in owner.job.claims or (is_reserved and owner.job.state in ACTIVE):
                return True
            # A delete that got no answer may still land, and would hit the next document.
            return owner.job.late_write_until > self._run.clock.now()

        mine = Claim(self._ref(job), job.plan.key)
        return owner if self._enforced and not self._claims.take(claim, mine, is_held) else None

    def take_new(self, job: Job, claim: str) -> None:
        """Claim the receipt of a document that the job has just created, in the next batch."""
        if self._enforced:
            self._buffer.add(*self._claims.as_item(claim, Claim(self._ref(job))))

    def restore_claims(self, jobs: Iterable[Job]) -> None:
        """Write the claims on the receipts of these jobs, where they are missing."""
        if self._enforced:
            self._claims.add_missing(
                {job.claims[-1]: Claim(self._ref(job)) for job in jobs if job.claims}
            )

    def last_owner(self, claim: str) -> Owner | None:
        """The job that claimed this name last. It may have given the name up since."""
        if not self._enforced:
            return None
        self._buffer.flush()
        last = self._claims.get(claim)
        return self._load(last.job) if last else None

    def is_own(self, owner: Owner, job: Job) -> bool:
        return JobRef(owner.strategy, owner.job.id) == self._ref(job)

    def add_waiter(self, job: Job, claim: str) -> None:
        self._claims.add_waiter(claim, self._ref(job))

    def waiters(self, claim: str) -> list[Owner]:
        return list(filter(None, map(self._load, self._claims.waiters(claim))))

    def wake_waiters(self, job: Job) -> None:
        """Queue the jobs that failed on a name of this job, which it is about to give up.

        This comes before the write, so a kill loses no wake-up. They wait until the name is free.
        """
        now = self._run.clock.now()
        for claim in job.claims if self._enforced else ():
            waiters = self.waiters(claim)
            for waiter in waiters:
                self.change(waiter, partial(state_machine.wake_for_claim, now=now, claim=claim))
            self._claims.remove_waiters(claim, (JobRef(w.strategy, w.job.id) for w in waiters))

    def change(self, owner: Owner, transition: Callable[[Job], Job]) -> None:
        """Apply a transition to another job."""
        self._store.jobs(owner.strategy).change(
            owner.stored,
            lambda job: state_machine.keep_skipped(job, transition(job)),
            self._run.deadline.confirm,
        )

    def _load(self, ref: JobRef) -> Owner | None:
        stored = self._store.jobs(ref.strategy).get(ref.id)
        return Owner(ref.strategy, stored) if stored else None

    def _ref(self, job: Job) -> JobRef:
        return JobRef(self._run.strategy.name, job.id)
