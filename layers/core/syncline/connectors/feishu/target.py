"""A Bitable table as a target."""

import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from syncline.base.errors import DeadlineExceededError, RejectedError, TemplateError, TransientError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.connectors.feishu.cells import plain_value
from syncline.connectors.feishu.config import (
    LARGEST_PAGE,
    SUCCESS,
    FeishuSourceSpec,
    FeishuTargetSpec,
    records_path,
)
from syncline.connectors.feishu.source import TableSource
from syncline.connectors.http.batch_target import HttpBatchTarget
from syncline.connectors.http.client import Client
from syncline.connectors.http.config import HttpTargetSpec, WriteSpec
from syncline.connectors.routes import Call
from syncline.domain.reading import PageRef
from syncline.domain.sending import BatchKey, BeforeSend, Document, Operation, Outcome, Verdict
from syncline.templating import Renderer

_MOST_CONDITIONS = 50


class TableTarget(HttpBatchTarget):
    def __init__(self, client: Client, spec: FeishuTargetSpec, renderer: Renderer) -> None:
        path = records_path(spec.app_token, spec.table_id)
        row = {"success": SUCCESS, "api": f"PUT {path}/{{receipt}}"}
        calls = {
            "api": f"POST {path}/batch_create",
            "batch": dict(spec.batch, into="records", results="data.records", success=SUCCESS),
            "success": "{{ response.record_id }}",
            "receipt": "{{ response.record_id }}",
            "update": row | {"request": {"fields": "{{ request }}"}},
            "on_delete": row | {"api": f"DELETE {path}/{{receipt}}"},
        }
        own = {"connection": spec.connection, "request": {}}
        super().__init__(client, HttpTargetSpec.model_validate(own | calls), renderer)
        self._batch_update = WriteSpec(api=f"POST {path}/batch_update")
        table = FeishuSourceSpec.model_validate(spec.model_dump(include={"app_token", "table_id"}))
        self._table, self._column = TableSource(client, table, renderer), spec.number or ""
        self.finder = self if spec.number else None

    def batch_key(self, operation: Operation, document: Document) -> BatchKey | None:
        return None if operation == "delete" else BatchKey(name=document.receipt)

    def write_batch(
        self, operation: Operation, documents: list[Document], before_send: BeforeSend
    ) -> list[Outcome] | Outcome:
        if operation == "update" and len(documents) == 1:
            return [self.update(replace(documents[0], before_send=before_send))]
        return super().write_batch(operation, documents, before_send)

    def key(self, document: Document) -> Json:
        if not (number := _number(document.request.get(self._column))):
            raise TemplateError(
                f"The column {self._column} has no value, so the row could not be found again. "
                "Give the record that value, or correct `target.number`."
            )
        return {self._column: number}

    def find(self, key: Json, document: Document) -> Outcome:
        return self._find([key[self._column]])[0]

    def find_batch(self, keys: list[Json], documents: list[Document]) -> list[Outcome | None]:
        return [*self._find([key[self._column] for key in keys])]

    def _find(self, numbers: list[str]) -> list[Outcome]:
        ids = defaultdict[str, list[str]](list)
        try:
            for at in range(0, len(numbers), _MOST_CONDITIONS):
                for row in self._rows_with(numbers[at : at + _MOST_CONDITIONS]):
                    cell = (row.get("fields") or {}).get(self._column)
                    ids[_number(cell)].append(row["record_id"])
        except RejectedError as error:
            return [Outcome(Verdict.FAULT, error=str(error))] * len(numbers)
        found = (list(dict.fromkeys(ids[number])) for number in numbers)
        return [
            Outcome(Verdict.SUCCESS, receipt=next(iter(one), None), other_receipts=tuple(one[1:]))
            for one in found
        ]

    def _rows_with(self, numbers: list[str]) -> list[Json]:
        conditions = [{"field_name": self._column, "operator": "is", "value": [n]} for n in numbers]
        wanted = {"conjunction": "or", "conditions": conditions}
        params = {"field_names": [self._column], "filter": wanted}
        rows, page = [], PageRef(LARGEST_PAGE)
        while page.index == 0 or page.cursor is not None:
            found, info = self._table.read_page(self._table.request(params, page), page)
            rows += found
            page = PageRef(page.size, page.index + 1, info.next_cursor)
        return rows

    def _write_spec(self, operation: Operation) -> WriteSpec:
        return self._batch_update if operation == "update" else super()._write_spec(operation)

    def _item(self, spec: WriteSpec, document: Document) -> tuple[Call, JsonObject]:
        call, fields = super()._item(spec, document)
        is_update = spec is self._batch_update
        return call, {"fields": fields} | ({"record_id": document.receipt} if is_update else {})

    def _write(self, spec: WriteSpec, call: Call, before_send: BeforeSend) -> Outcome:
        if spec is self._batch_update:
            return super()._write(spec, call, before_send)
        keyed = replace(call, query={"client_token": str(uuid.uuid4())})
        first = self._client.write(keyed, before_send)
        if first.verdict in (Verdict.LOST, Verdict.FAULT):
            # With the same token, the call adds nothing twice. Only a success ends the doubt.
            with suppress(TransientError, DeadlineExceededError):
                again = self._client.write(keyed, before_send)
                return again if again.ok and get_path(again.response, "code") == 0 else first
        return first


def _number(value: Json) -> str:
    """One text for a cell as it is written and as it is read."""
    return as_key(plain_value(value)) or ""
