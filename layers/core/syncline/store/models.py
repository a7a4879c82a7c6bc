"""The PynamoDB models of the three tables. docs/storage.md lists the keys of each."""

from pynamodb.attributes import BinaryAttribute, NumberAttribute, UnicodeAttribute
from pynamodb.indexes import KeysOnlyProjection, LocalSecondaryIndex
from pynamodb.models import Model


class Item(Model):
    """The attributes that all three tables share."""

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    # The body is in one of these three, depending on its size. See `Codec`.
    text = UnicodeAttribute(null=True)
    packed = BinaryAttribute(null=True, legacy_encoding=False)
    file = UnicodeAttribute(null=True)
    etag = UnicodeAttribute(null=True, attr_name="stamp")  # new with each conditional write


class RecordItem(Item):
    """An item of the mirror table: a record, its number or notes, or a journal entry."""

    head = UnicodeAttribute(null=True)  # a record's metadata, which is read without its body


class StateItem(Item):
    """An item of the state table: a stage's progress, a checkpoint, a run or a token."""

    expires = NumberAttribute(null=True)  # the table's TTL, in epoch seconds
    free_at = NumberAttribute(null=True)  # a connection's next call, in epoch microseconds


class SlotIndex(LocalSecondaryIndex["JobItem"]):  # type: ignore[no-untyped-call]
    """Jobs by state and due time. It is a local index, because only those read consistently."""

    class Meta:
        index_name = "by-slot"
        projection = KeysOnlyProjection()

    pk = UnicodeAttribute(hash_key=True)
    slot = UnicodeAttribute(range_key=True)


class JobItem(Item):
    """An item of the jobs table: a job, its history, a task, a group member or a claim."""

    slot = UnicodeAttribute(null=True)
    by_slot = SlotIndex()
