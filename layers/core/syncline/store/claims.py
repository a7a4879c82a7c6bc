"""Which job, in any strategy, owns a name in a target: a document's number or its receipt."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from syncline.base import exactjson
from syncline.store.models import JobItem
from syncline.store.table import Attributes, Key, Table

_OWNER, _WAITER = "owner", "waiter#"


@dataclass(frozen=True)
class JobRef:
    strategy: str
    id: str


@dataclass(frozen=True)
class Claim:
    job: JobRef
    # The key of the plan that the name is reserved for, until the job itself lists the claim.
    plan_key: str | None = None


class Claims:
    def __init__(self, table: Table[JobItem]) -> None:
        self._table = table

    def get(self, name: str) -> Claim | None:
        """The last claim that was made. Its job may have given the name up since."""
        item = self._table.get(_partition(name), _OWNER)
        return _load(item) if item else None

    def take(self, name: str, claim: Claim, is_held: Callable[[Claim], bool]) -> bool:
        """Become the owner, unless another job's claim `is_held`."""
        item, etag = self._table.item(_partition(name), _OWNER, text=_dump(claim)), None
        # One's own claim is written again too, so that a rival who judged it stale loses the race.
        while not self._table.put_if_unchanged(item, etag):
            current = self._table.get(item.pk, item.sk)
            etag = current.etag if current else None
            if current and (other := _load(current)).job != claim.job and is_held(other):
                return False
        return True

    def as_item(self, name: str, claim: Claim) -> tuple[Key, Attributes]:
        """The claim as an item for a batch write, which replaces any earlier claim."""
        etag = {JobItem.etag.attr_name: uuid.uuid4().hex[:16]}
        return (_partition(name), _OWNER), {"text": _dump(claim)} | etag

    def add_missing(self, claims: dict[str, Claim]) -> list[str]:
        """Store those of these claims whose name has never been claimed. Returns those names."""
        names = {(_partition(name), _OWNER): name for name in claims}
        present = self._table.get_many(names, only=[])
        missing = [name for key, name in names.items() if key not in present]
        self._table.put_many(dict(self.as_item(name, claims[name]) for name in missing))
        return missing

    def transfer(self, names: Iterable[str], old: str, new: str) -> None:
        """Give a renamed strategy those of these claims that it made under its old name."""
        keys = {(_partition(name), _OWNER): name for name in names}
        claims = {keys[key]: _load(item) for key, item in self._table.get_many(keys).items()}
        moved = (
            self.as_item(name, Claim(JobRef(new, claim.job.id), claim.plan_key))
            for name, claim in claims.items()
            if claim.job.strategy == old
        )
        self._table.put_many(dict(moved))

    def transfer_waiters(self, waits: Iterable[tuple[str, str]], old: str, new: str) -> None:
        """Keep a renamed strategy's jobs among the waiters. Each wait is a name and a job's id."""
        keys = {
            _waiter_key(name, JobRef(old, job)): (name, JobRef(new, job)) for name, job in waits
        }
        found = self._table.get_many(keys, only=[])
        for key in found:
            self.add_waiter(*keys[key])
        self._table.delete_many(found)

    def add_waiter(self, name: str, job: JobRef) -> None:
        self._table.put(self._table.item(*_waiter_key(name, job), text=_dump(Claim(job))))

    def waiters(self, name: str) -> list[JobRef]:
        """The jobs that wanted this name while another one owned it."""
        items = self._table.query(_partition(name), JobItem.sk.startswith(_WAITER))
        return [_load(item).job for item in items]

    def remove_waiters(self, name: str, jobs: Iterable[JobRef]) -> None:
        self._table.delete_many(_waiter_key(name, job) for job in jobs)


def _partition(name: str) -> str:
    return f"claim#{name}"


def _waiter_key(name: str, job: JobRef) -> Key:
    return _partition(name), _WAITER + exactjson.digest([job.strategy, job.id])


def _dump(claim: Claim) -> str:
    reserved = [claim.plan_key] if claim.plan_key else []
    return exactjson.serialize([claim.job.strategy, claim.job.id, *reserved]).decode()


def _load(item: JobItem) -> Claim:
    strategy, job_id, *reserved = exactjson.loads(item.text)
    return Claim(JobRef(strategy, job_id), *reserved)
