"""The stored JSON keys of a strategy's state, and the serializer that applies such keys.

These keys are stored format 1. To rename a field, change the name on the left and keep the key.
"""

from dataclasses import fields
from typing import Any, Generic, TypeVar

from syncline.base.exactjson import JsonObject
from syncline.domain.progress import Control, DeliverState, GenerateState, ReadState

T = TypeVar("T")


class Serializer(Generic[T]):
    """Converts a dataclass to stored JSON and back. Each keyword is a field and its stored key.

    A field that is not listed is stored under its own name. It needs a default, which older items
    get. A stored key with no field is ignored.
    """

    def __init__(self, kind: type[T], **keys: str) -> None:
        dataclass: Any = kind
        self._kind = kind
        self._keys = {field.name: keys.pop(field.name, field.name) for field in fields(dataclass)}
        if keys:
            raise TypeError(f"{kind.__name__} has no field {', '.join(keys)}. Update its keys.")

    def dump(self, value: T) -> JsonObject:
        return {key: getattr(value, name) for name, key in self._keys.items()}

    def load(self, stored: JsonObject) -> T:
        return self._kind(**{name: stored[k] for name, k in self._keys.items() if k in stored})


_LEASE = {"held_until": "held_until", "open": "open"}
READ_STATE = Serializer(
    ReadState,
    **_LEASE,
    source="source",
    generation="generation",
    dropping="dropping",
    watermark="watermark",
    earliest="earliest",
    loaded_at="loaded_at",
    records="records",
    canonical_ids="canonical_ids",
    journal="journal",
    pending="pending",
    pulled_at="pulled_at",
    caught_up_at="caught_up_at",
    reconciled_at="reconciled_at",
    reconcile_seconds="reconcile_seconds",
    unfinished="unfinished",
    slowdown="slowdown",
    held="held",
    unproved="unproved",
    errors="errors",
)
GENERATE_STATE = Serializer(
    GenerateState,
    **_LEASE,
    source="source",
    dropping="dropping",
    cursor="cursor",
    gathered="gathered",
    ran_at="ran_at",
    unfinished="unfinished",
    error="error",
)
DELIVER_STATE = Serializer(
    DeliverState,
    **_LEASE,
    target="target",
    approved_until="approved_until",
    held="held",
    slowdown="slowdown",
    ran_at="ran_at",
    error="error",
)
CONTROL = Serializer(
    Control,
    paused="paused",
    halted="halted",
    scheduled_since="scheduled_since",
    salt="salt",
)
