"""Builds a mirror's indexes. Only the holder of the read lease may do so.

The writer keeps every index in `ReadState.indexes` up to date, also one that is still being built.
"""

from syncline.base.clock import Deadline
from syncline.domain.indexes import Index, index_name, named_indexes
from syncline.domain.progress import ReadState
from syncline.store.leases import Lease
from syncline.store.mirror import Mirror
from syncline.store.shards import cursor_after

_RECORDS_AT_A_TIME = 1000


def choose_indexes(wanted: set[Index], lease: Lease[ReadState], mirror: Mirror) -> None:
    """Begin the new indexes, and end those that nothing uses any more."""
    state, names = lease.state, sorted(map(index_name, wanted))
    if state.indexes.keys() != set(names):
        # The mark goes last when an index is built, and first when it ends.
        unused = state.indexes.keys() - set(names)
        state.indexes |= dict.fromkeys(unused, "")
        if unused:
            lease.save()
        mirror.withdraw_indexes(named_indexes(unused))
        state.indexes = {name: state.indexes.get(name, "") for name in names}
    if not (state.records or state.pending):
        _finish(_unbuilt(state), lease, mirror)


def build_indexes(lease: Lease[ReadState], mirror: Mirror, deadline: Deadline) -> None:
    """Add the stored records to the indexes that lack them. It continues where it was stopped."""
    state = lease.state
    while unbuilt := _unbuilt(state):
        cursor = state.indexes[unbuilt[0]]
        names = [name for name in unbuilt if state.indexes[name] == cursor]
        deadline.check()
        last = None
        records = (last := record for record in mirror.walk(cursor, _RECORDS_AT_A_TIME))
        mirror.add_to_indexes(named_indexes(names), records)
        if last:
            state.indexes |= dict.fromkeys(names, cursor_after(last.head.id))
            lease.save()
        else:
            _finish(names, lease, mirror)


def _unbuilt(state: ReadState) -> list[str]:
    return [name for name, cursor in state.indexes.items() if cursor is not None]


def _finish(names: list[str], lease: Lease[ReadState], mirror: Mirror) -> None:
    if names:
        lease.save()  # No writer may come after the mark that does not know the index.
        mirror.publish_indexes(named_indexes(names))
        lease.state.indexes |= dict.fromkeys(names)
