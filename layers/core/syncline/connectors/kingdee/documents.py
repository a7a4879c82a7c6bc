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

_TRIES = 5

Headers: TypeAlias = dict[Json, JsonObject]  # by internal id, in the server's order


@dataclass(frozen=True)
class DocumentQuery:
    form: Form
    fields: list[str]  # of the header, the id among them
    lines: Mapping[str, list[str]]
    condition: str
    options: JsonObject

    def page(self, after: Json, size: int) -> tuple[list[JsonObject], Json]:
        """The next documents by id, and the last id read: None once there are no more.

        One that leaves the filter meanwhile is left out, as if it had left a moment sooner.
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
        raise self._restless(next(iter(pending)))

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
        """The documents that stood still. Brings the rest of `pending` up to date."""
        first, *_, last = [*pending, *pending]
        found = {entity: self._rows(first, last, entity) for entity in self.lines}
        agreeing = {
            key
            for key, header in pending.items()
            if all(
                header.items() <= r.items() for rows in found.values() for r in rows.get(key, [])
            )
        }
        proved = {key for key in agreeing if all(key in rows for rows in found.values())}
        if doubted := [key for key in pending if key not in proved]:
            # No rows may mean no lines, or that the document has just been edited or deleted.
            again = self._rows(doubted[0], doubted[-1])
            for key in doubted:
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
        fields, line_id = self.lines[entity], _line_id(entity)
        # A filter on another entity's field repeats rows.
        distinct = {
            tuple(map(str, row.values())) if row[line_id] else at: row
            for at, row in enumerate(rows)
        }
        return [
            {field: row[field] for field in fields}
            for row in distinct.values()
            # A document with no lines may come as one row with nothing in the line's fields.
            if any(row[field] not in (None, 0, "0", "", " ") for field in (line_id, *fields))
        ]

    def _rows(self, first: Json, last: Json, entity: str = "") -> dict[Json, list[JsonObject]]:
        """Every row of the documents from `first` to `last`, by document."""
        for _ in range(_TRIES):
            grouped: dict[Json, list[JsonObject]] = {}
            for row in self._walk(first, last, entity):
                if row is None:
                    break
                grouped.setdefault(row[self.form.id_field], []).append(row)
            else:
                return grouped
        raise self._restless(first)

    def _walk(self, first: Json, last: Json, entity: str) -> Iterator[JsonObject | None]:
        """Rows in order; None if the document at a page edge has changed.

        Each query starts at that document, and repeats the last row seen to prove the join.
        """
        key = self.form.id_field
        order = [key, _line_id(entity)] if entity else [key]
        fields = [*self.fields, *order, *self.lines.get(entity, [])]
        options = self.options | {"OrderString": ",".join(order)}
        held = 0  # rows of the document `first` given so far
        overlap: list[JsonObject] = []
        while True:
            where = self._where((">=", first), ("<=", last))
            rows = self.form.query(fields, where, **options, StartRow=held - len(overlap))
            if rows[: len(overlap)] != overlap:
                yield None
            if not rows:
                return
            for row in rows[len(overlap) :]:
                first, held = row[key], (held + 1 if row[key] == first else 1)
                yield row
            # One row may be all that the server gives at a time: only an empty page is the end.
            overlap = rows[-1:] if len(rows) > 1 else []

    def _where(self, *bounds: tuple[str, Json]) -> str:
        if not bounds:
            return self.condition
        own = [f"({self.condition})"] if self.condition else []
        ids = [f"{self.form.id_field} {sign} {id_literal(value)}" for sign, value in bounds]
        return " and ".join(own + ids)

    def _restless(self, key: Json) -> TransientError:
        return TransientError(
            f"The documents of {self.form.name} from {self.form.id_field} {key} on changed each "
            "time they were read. A later run tries again."
        )


def _line_id(entity: str) -> str:
    return f"{entity}_FEntryID"
