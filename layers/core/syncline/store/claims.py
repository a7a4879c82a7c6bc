"""Which job, in any strategy, owns a name in a target: a document's number or its receipt."""

from collections.abc import Callable
from dataclasses import dataclass

from syncline.base import exactjson
from syncline.store.models import JobItem
from syncline.store.table import Table


@dataclass(frozen=True)
class Owner:
    strategy: str
    id: str


class Claims:
    def __init__(self, table: Table[JobItem]) -> None:
        self._table = table

    def take(self, name: str, me: Owner, holds: Callable[[Owner], bool]) -> Owner | None:
        """Become the owner, unless another still `holds` the name. Gives that other."""
        etag = None
        # One's own claim is written again too, so that a rival who judged it stale loses the race.
        while not self._table.put_if_unchanged(self._item(name, me), etag):
            item = self._table.get(f"claim#{name}", "owner")
            etag = item.etag if item else None
            if item and (owner := _owner(item)) != me and holds(owner):
                return owner
        return None

    def _item(self, name: str, owner: Owner) -> JobItem:
        text = exactjson.dumps([owner.strategy, owner.id]).decode()
        return self._table.item(f"claim#{name}", "owner", text=text)


def _owner(item: JobItem) -> Owner:
    strategy, job_id = exactjson.loads(item.text)
    return Owner(strategy=strategy, id=job_id)
