"""Groups prepared writes into calls to the target."""

from dataclasses import dataclass, field

from syncline.base.exactjson import digest, dumps
from syncline.domain.sending import BatchKey, Document, Operation
from syncline.jobs.model import Action
from syncline.stages.deliver.batch import Batch
from syncline.stages.deliver.delivery import Delivery, PreparedWrite


@dataclass(frozen=True)
class Item:
    """One job's part of a call."""

    delivery: Delivery
    write: PreparedWrite
    document: Document


@dataclass
class TargetCall:
    operation: Operation
    group: BatchKey | None  # None for a write that the target takes only by itself
    size_limit: int
    items: list[Item] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    bytes: int = 0

    @property
    def deliveries(self) -> list[Delivery]:
        return [item.delivery for item in self.items]


def group_into_calls(
    batch: Batch, writes: list[tuple[Delivery, PreparedWrite]]
) -> list[TargetCall]:
    """Each write joins the first call that can take it."""
    calls: list[TargetCall] = []
    for delivery, write in writes:
        with batch.isolate([delivery]):
            _add(calls, Item(delivery, write, delivery.document(write.sent.request)))
    return calls


def _add(calls: list[TargetCall], item: Item) -> None:
    target, operation = item.delivery.target, _operation(item)
    key = target.batcher.batch_key(operation, item.document) if target.batcher else None
    if key is None or target.batch is None:
        calls.append(TargetCall(operation, None, 1, [item]))
        return
    limit = min(item.delivery.job.batch_limit or target.batch.size, target.batch.size)
    name = None if key.name is None else digest(key.name)
    size, room = len(dumps(item.document.request)), target.batch.max_bytes
    kind = operation, BatchKey(key.group), limit

    def fits(call: TargetCall) -> bool:
        has_room = len(call.items) < limit and call.bytes + size <= room
        is_alike = (call.operation, call.group, call.size_limit) == kind
        return has_room and is_alike and name not in call.names

    if (call := next(filter(fits, calls), None)) is None:
        calls.append(call := TargetCall(*kind))
    call.items.append(item)
    call.names.update([name] if name else [])
    call.bytes += size


def _operation(item: Item) -> Operation:
    if item.write.action is Action.REMOVE:
        return "delete"
    is_update = item.write.action is Action.UPDATE and item.delivery.target.updater
    return "update" if is_update else "create"
