"""The probe's calls. They go through no reader, so nothing is stored."""

from dataclasses import dataclass

from syncline.base.exactjson import Json, JsonObject, as_key, digest, get_path
from syncline.commands.preview import prepared
from syncline.domain.reading import PageInfo, PageRef
from syncline.stages.run import Run

_MOST_PAGES = 5


@dataclass(frozen=True)
class Listing:
    rows: list[Json]
    is_whole: bool


class ProbeClient:
    def __init__(self, run: Run) -> None:
        self.run, self.calls = run, 0

    def name(self, row: Json) -> str:
        return as_key(get_path(row, self.run.id_path)) or digest(row)

    def page(self, params: JsonObject, at: PageRef) -> tuple[list[Json], PageInfo]:
        source = self.run.source
        self.calls += 1
        reply = source.call(prepared(self.run, params, at), at)
        if reply.error:
            raise reply.error
        return source.rows(reply.body), reply.info

    def listing(self, params: JsonObject, *, reverse: bool = False) -> Listing:
        """The first few pages."""
        source = self.run.source
        seen: dict[str, Json] = {}
        cursor = total = None
        for index in range(_MOST_PAGES):
            rows, info = self.page(params, PageRef(source.page_size, index, cursor, reverse))
            before, cursor = len(seen), info.next_cursor
            seen |= {self.name(row): row for row in rows}
            total = info.total if total is None else total
            if source.by_cursor:
                is_whole = cursor is None
            else:
                is_whole = len(seen) == before if total is None else len(seen) >= total
            if is_whole:
                break
        return Listing(list(seen.values()), is_whole)
