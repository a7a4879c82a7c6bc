"""Builds whole documents out of queries, which give flat rows and no total.

The headers are read first, so a document with no lines is seen. Each line entity is then read
by itself, so there is no cross product, and with the header's fields beside it, so an edit
between two queries shows. No short page is taken for the last: a server may cap `Limit`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from syncline.base.errors import TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.kingdee.form import Form, id_literal
from syncline.connectors.kingdee.replies import ReadFailed

_TRIES = 5
_ENTRY_ID, _SUB_ENTRY_ID = "_FEntryID", "_FDetailID"

Headers: TypeAlias = dict[Json, JsonObject]  # by internal id, in the server's order


@dataclass(frozen=True)
class DocumentQuery:
    form: Form
    fields: list[str]  # of the header, the id among them
    lines: Mapping[str, list[str]]
    condition: str
    options: JsonObject

    def page(self, after: Json, size: int) -> tuple[list[JsonObject], Json]:
        """Return the next documents by id, and the last id read (None if there are no more).

        A document that stops passing the filter during the read is left out.
        """
        pending = self._headers(after, size)
        ids = list(pending)
        if not ids:
            return [], None
        whole: Headers = {}
        for _ in range(_TRIES):
            whole |= self._complete(pending)
            pending = {key: header for key, header in pending.items() if key not in whole}
            if not pending:
                return [whole[key] for key in ids if key in whole], ids[-1]
        raise self._keeps_changing(next(iter(pending)))

    def _headers(self, after: Json, size: int) -> Headers:
        bounds = [] if after is None else [(">", after)]
        rows = self.form.query(self.fields, self._where(*bounds), **self.options, Limit=size)
        key = self.form.id_field
        headers = {row[key]: row for row in rows}
        if any(row != headers[row[key]] for row in rows):
            raise self.form.failed(
                f"gave differing rows for one {key}. Move the fields of lines from `fields` to "
                "`lines`, and check that `id` is the form's internal id."
            )
        numbers = [number for number in (after, *headers) if isinstance(number, int)]
        if None in headers or after in headers or any(a >= b for a, b in pairwise(numbers)):
            raise self.form.failed(
                f"did not go on in order of {key}. Check that `id` is the form's internal id, "
                "and that the parentheses in FilterString match."
            )
        return headers

    def _complete(self, pending: Headers) -> Headers:
        """Add lines to the documents that did not change. Update the others in `pending`."""
        first, *_, last = [*pending, *pending]
        found = {entity: self._line_rows(first, last, entity) for entity in self.lines}
        agreeing = {
            key
            for key, header in pending.items()
            if all(
                header.items() <= r.items() for rows in found.values() for r in rows.get(key, [])
            )
        }
        proved = {key for key in agreeing if all(key in rows for rows in found.values())}
        if unproved := [key for key in pending if key not in proved]:
            # No rows may mean no lines, or that the document has just been edited or deleted.
            again = self._rows(unproved[0], unproved[-1])
            for key in unproved:
                if key not in again:
                    del pending[key]
                elif key in agreeing and again[key][0] == pending[key]:
                    proved.add(key)
                else:
                    pending[key] = again[key][0]
        return {
            key: pending[key]
            | {entity: self._lines(entity, rows.get(key, [])) for entity, rows in found.items()}
            for key in proved
        }

    def _lines(self, entity: str, rows: list[JsonObject]) -> list[JsonObject]:
        fields, line_id = self.lines[entity], self._line_id(entity)
        # A filter on another entity's field repeats rows.
        distinct = {
            tuple(map(str, row.values())) if row[line_id] else at: row
            for at, row in enumerate(rows)
        }
        # A document with no lines may come as one row with nothing in the line's fields.
        # A line with no sub-entries does too, but that row may hold fields of the line.
        signs = [line_id] if line_id.endswith(_SUB_ENTRY_ID) else [line_id, *fields]
        return [
            {field: row[field] for field in fields}
            for row in distinct.values()
            if any(row[field] not in (None, 0, "0", "", " ") for field in signs)
        ]

    def _line_id(self, entity: str) -> str:
        """Return the id field of a line, or of a sub-entry (a line under a line)."""
        names = [entity + _ENTRY_ID, entity + _SUB_ENTRY_ID]
        if "subentity" in entity.lower():
            names.reverse()
        return (self.form.may_have(names) or names)[0]

    def _line_rows(self, first: Json, last: Json, entity: str) -> dict[Json, list[JsonObject]]:
        guess = self._line_id(entity)
        try:
            return self._rows(first, last, entity)
        except ReadFailed as error:
            if not self.form.learn_missing(error, [guess]):
                raise
        return self._rows(first, last, entity)

    def _rows(self, first: Json, last: Json, entity: str = "") -> dict[Json, list[JsonObject]]:
        """Read every row of the documents from `first` to `last`, by document."""
        for _ in range(_TRIES):
            grouped: dict[Json, list[JsonObject]] = {}
            for row in self._walk(first, last, entity):
                if row is None:
                    break
                grouped.setdefault(row[self.form.id_field], []).append(row)
            else:
                return grouped
        raise self._keeps_changing(first)

    def _walk(self, first: Json, last: Json, entity: str) -> Iterator[JsonObject | None]:
        """Yield rows in order, and None if the document at a page edge has changed.

        Each query starts at that document, and repeats the last row seen to prove the join.
        """
        key = self.form.id_field
        order = [key, self._line_id(entity)] if entity else [key]
        fields = [*self.fields, *order, *self.lines.get(entity, [])]
        options = self.options | {"OrderString": ",".join(order)}
        seen = 0  # rows of the document `first` so far
        overlap: list[JsonObject] = []
        while True:
            where = self._where((">=", first), ("<=", last))
            rows = self.form.query(fields, where, **options, StartRow=seen - len(overlap))
            if rows[: len(overlap)] != overlap:
                yield None
            if not rows:
                return
            for row in rows[len(overlap) :]:
                first, seen = row[key], (seen + 1 if row[key] == first else 1)
                yield row
            # One row may be all that the server gives at a time: only an empty page is the end.
            overlap = rows[-1:] if len(rows) > 1 else []

    def _where(self, *bounds: tuple[str, Json]) -> str:
        if not bounds:
            return self.condition
        own = [f"({self.condition})"] if self.condition else []
        ids = [f"{self.form.id_field} {sign} {id_literal(value)}" for sign, value in bounds]
        return " and ".join(own + ids)

    def _keeps_changing(self, key: Json) -> TransientError:
        return TransientError(
            f"The documents of {self.form.name} from {self.form.id_field} {key} on changed each "
            "time they were read. A later run tries again."
        )
