"""A mirrored record."""

from dataclasses import dataclass

from syncline.base.exactjson import Json
from syncline.base.keys import match_key


@dataclass(frozen=True)
class RecordMeta:
    """What the mirror keeps beside a record's data. It is enough to tell whether that changed."""

    id: str
    number: str | None
    digest: str
    version: str | None = None
    # A read from this time, or from an earlier one, is expected to show the record.
    since: int = 0
    created: int | None = None
    deleted: bool = False

    @property
    def revision(self) -> str:
        """A text that changes whenever the stored record does."""
        return f"{self.digest}.{self.version}.{self.deleted}"

    def is_older_than(self, stored: "RecordMeta") -> bool:
        """True only if no part of the version has risen: a time can fall while a counter rises."""
        if not (self.version and stored.version) or self.version == stored.version:
            return False
        parts = zip(self.version.split("/"), stored.version.split("/"), strict=False)
        return all(mine <= theirs for mine, theirs in parts)

    def is_same_as(self, stored: "RecordMeta") -> bool:
        same_number = self.number == stored.number or self.number == match_key(stored.number)
        return same_number and self.digest == stored.digest and self.deleted == stored.deleted


@dataclass(frozen=True)
class Record:
    head: RecordMeta
    data: Json
