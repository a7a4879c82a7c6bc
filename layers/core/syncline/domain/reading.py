"""The values that pass between the reader and a source: pages, totals and row metadata."""

from dataclasses import dataclass, field

from syncline.base.exactjson import Json


@dataclass(frozen=True)
class PageRef:
    """Which page of a list to ask for."""

    size: int
    index: int = 0  # counts from 0, whatever the API does
    cursor: Json = None  # the previous page's `next_cursor`
    reverse: bool = False  # ask for the opposite order, if the API has a way to


@dataclass(frozen=True)
class PageInfo:
    """What a reply says about the rest of its list."""

    total: int | None = None  # None wherever the reply's total cannot be trusted
    next_cursor: Json = None  # for sources paged by cursor: None on the last page
    has_more: bool | None = None  # None if the reply does not say
    # What the connector only assumes. The reader tests each of these.
    unknown_api: bool = False  # it may cap a query's rows, or expect times in another unit
    assumes_first_page: bool = False  # page numbers may start one lower than they are asked for
    assumes_last_page: bool = False  # the reply has no field at all where the next page is named
    other_fields: tuple[tuple[str, Json], ...] = ()  # names and values that may then be the cursor
    # For a failed reply to a later page: the error, if it may mean that the page is out of range.
    refusal: str | None = None
    is_past_end: bool = False  # that error says that there is no such page


@dataclass(frozen=True)
class RowMetadata:
    """What a system's own fields tell about a row. Times are epoch seconds."""

    version: str | None = None  # parts joined by "/"; each sorts, as text, from older to newer
    # Each time that the window might filter on, by field name, the likeliest first.
    stamps: dict[str, int] = field(default_factory=dict)
    created: int | None = None
    cancelled: bool = False  # still listed, but no longer a document
    lineage: str | None = None  # shared by a document and the one that is issued to replace it
    position: int | None = None  # the row version, in a source that is read by version
