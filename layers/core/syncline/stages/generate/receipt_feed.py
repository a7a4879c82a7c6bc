"""Announces new receipts, so that the jobs waiting on `delivered(…)` are built again."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from syncline.base.errors import SynclineError
from syncline.domain.progress import Control, DeliverState, GenerateState
from syncline.store.aws import StoreError
from syncline.store.leases import Lease
from syncline.store.store import Store

# Stands in the feed for "any job may have a new receipt". No job has this id.
ANY_JOB = ""
_IDS_IN_AN_ENTRY = 200


def announce_receipts(store: Store, strategy: str, job_ids: Iterable[str]) -> None:
    """Add these jobs to the strategy's receipt feed. Without any, this makes no call."""
    feed, ids = store.receipt_feed(strategy), sorted(job_ids)
    starts = range(0, len(ids), _IDS_IN_AN_ENTRY)
    entries = [feed.append(ids[at : at + _IDS_IN_AN_ENTRY]) for at in starts]

    def advance(control: Control) -> None:
        control.receipts = max(control.receipts, *entries)

    if entries:
        store.states.control(strategy, advance)


@contextmanager
def announcing_receipts(
    store: Store, strategy: str, lease: Lease[DeliverState] | Lease[GenerateState]
) -> Iterator[set[str]]:
    """Give a set for the ids of jobs that become delivered, and announce them at the end.

    If the last holder of the lease could not announce its own, any job may be among them.
    """
    state = lease.state
    job_ids = {ANY_JOB} if lease.inherited or state.unannounced else set()
    state.unannounced = True

    def announce() -> None:
        announce_receipts(store, strategy, job_ids)
        state.unannounced = False

    try:
        yield job_ids
    except Exception as error:
        if isinstance(error, StoreError) or not isinstance(error, SynclineError):
            job_ids.add(ANY_JOB)  # A change that seemed to fail may have been stored.
        with suppress(SynclineError):  # The first error is the one to report.
            announce()
        raise
    announce()
