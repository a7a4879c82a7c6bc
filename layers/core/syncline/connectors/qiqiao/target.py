"""A Qiqiao form as a target: creates records, or writes back onto existing ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from syncline.base import exactjson
from syncline.base.errors import RejectedError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.config.strategies import Strategy
from syncline.connectors.base import Source, Target
from syncline.connectors.qiqiao import writes
from syncline.connectors.qiqiao.client import Client, parse_api
from syncline.connectors.qiqiao.config import ChildSpec, QiqiaoSourceSpec, QiqiaoTargetSpec
from syncline.connectors.qiqiao.form import Form, id_of
from syncline.connectors.qiqiao.write_back import EditCheck
from syncline.connectors.routes import segment
from syncline.connectors.transport import Call
from syncline.domain.sending import Document, Outcome, Verdict
from syncline.templating import Renderer


class QiqiaoTarget(Target):
    steps_write = True
    may_halt = True

    def __init__(
        self, client: Client, strategy: str, spec: QiqiaoTargetSpec, renderer: Renderer
    ) -> None:
        self._spec = spec
        self._renderer = renderer
        self._route = parse_api(spec.api)
        self._form = Form.named_by(client, self._route, spec.request, renderer)
        self._ids = writes.OwnIds(strategy)
        self._options = renderer.render(spec.options)
        self._number = spec.number and spec.number.removeprefix("variables.")
        self._edits: EditCheck | None = None
        self.adopts_own = not self._number
        self.identity = self._form.identity
        self.writes_back = bool(spec.id)
        self.steps = self if spec.children else None
        # A write-back does not own its record: other strategies may write other fields of it.
        owner = [strategy] if spec.id else []
        self.scope = "/".join(["qiqiao", *self.identity.values(), *owner])

    def check_edits(self, strategy: Strategy, upstream: Strategy, source: Source) -> None:
        if self._spec.id and isinstance(upstream.source, QiqiaoSourceSpec):
            form = replace(self._form, id=source.identity["form"])
            if form.identity == source.identity:
                self._edits = EditCheck(form, upstream.source, strategy, upstream)

    def key(self, document: Document) -> str:
        if self._number:
            return self._number_in(self._split(document.request)[0]["variables"])
        if not self._spec.id:
            return self._ids.choose(self._form, document.id)
        rendered = self._renderer.render(self._spec.id, **document.variables)
        if (record_id := exactjson.as_key(rendered)) is None:
            raise TemplateError(f"target.id gave {rendered!r}, not the id of a record to update.")
        return record_id

    def find(self, key: Json, document: Document) -> Outcome:
        own_id, numbered = self._ids.choose(self._form, document.id), []
        try:
            if not self._number:
                return writes.as_found(self._form.record(key))
            numbered = self._form.numbered(self._number, key)
            # A record that was just created may not show in a search yet.
            if not numbered and (record := self._form.record(own_id)):
                numbered = [record]
        except RejectedError as error:
            return _refused(error)
        found = [row for row in numbered if id_of(row) in (own_id, document.receipt)] or numbered
        if len(found) > 1:
            raise RejectedError(
                f"Form {self._form.id} has several records whose {self._number} is {key}: "
                f"{', '.join(str(id_of(row)) for row in found)}. Delete or renumber all but one, "
                "then retry."
            )
        outcome = writes.as_found(found[0] if found else None)
        others = tuple(str(id_of(row)) for row in numbered if id_of(row) != outcome.receipt)
        return replace(outcome, own=outcome.receipt == own_id, other_receipts=others)

    def create(self, document: Document) -> Outcome:
        if self._spec.id:
            return self.update(document)
        record_id = self._ids.choose(self._form, document.id)
        body = self._split(document.request)[0]
        outcome = writes.create(self._form, record_id, body, document.before_send)
        if outcome.ok and outcome.receipt != record_id:
            halt = (
                f"Qiqiao saved the record as {outcome.receipt}, not under the id that was sent. "
                "After a lost reply it could not be found, and would be made twice."
            )
            return replace(outcome, halt=halt)
        return outcome

    def update(self, document: Document) -> Outcome:
        # A write-back goes to the record that `id` names now, which `resend` may have changed.
        record_id = self.key(document) if self._spec.id else self._record_id(document)
        body = self._split(document.request)[0]
        try:
            if (record := self._form.record(record_id)) is None:
                return writes.missing(self._form, record_id)
            edited = self._edit_check(document, body["variables"])
            return writes.update(self._form, record, body, document.before_send, edited)
        except RejectedError as error:
            return _refused(error)

    def delete(self, document: Document) -> Outcome:
        assert self._spec.on_delete, "only a strategy with on_delete deletes"
        record_id = self._record_id(document)
        names = document.variables | {"receipt": record_id}
        route = parse_api(self._spec.on_delete.api)
        route = route.rendered(lambda template: self._renderer.render(template, **names))
        params = self._renderer.render(self._spec.on_delete.request or {}, **names)
        ids = self._form.placeholders | {"id": record_id, "receipt": record_id}
        path = route.fill(document.request | ids | params)
        try:
            if (record := self._form.record(record_id)) is None:
                return replace(writes.as_found(None), receipt=record_id)
            if route.method != "DELETE" and path == self._form.path:
                body = self._split(route.rest(params))[0]
                return writes.update(self._form, record, body, document.before_send)
        except RejectedError as error:
            return _refused(error)
        return writes.send(
            self._form, route.call(path, route.rest(params)), record_id, document.before_send
        )

    def parse_response(self, response: Json, document: Document) -> Outcome:
        return writes.judge(response, document.receipt)

    def finish(self, document: Document) -> Iterator[tuple[str, Outcome]]:
        parent_id = self._record_id(document)
        body, children = self._split(document.request)
        extras = {name: body[name] for name in body.keys() - {"variables", "id", "version"}}
        for name, rows in children.items():
            try:
                if fields := self._edited_before_steps(document, body["variables"]):
                    yield name, writes.stale(fields)
                    return
                for step, outcome in self._sync_rows(name, rows, parent_id, extras):
                    yield step, replace(outcome, receipt=parent_id, version=None)
                    if not outcome.ok:
                        return
            except RejectedError as error:
                yield name, _refused(error)
                return

    def differing_fields(self, record: Json, request: JsonObject) -> JsonObject:
        held, written = record.get("variables") or {}, self._split(request)[0]["variables"]
        return {name: held.get(name) for name in writes.differences(record, written)}

    def is_own_record(self, record_id: str) -> bool:
        return record_id in self._ids

    def without_own_rows(self, record: Json) -> Json:
        variables = exactjson.get_path(record, "variables")
        if not (self._spec.children and isinstance(variables, dict)):
            return record
        others = {
            name: [row for row in rows if id_of(row) not in self._ids]
            for name, rows in variables.items()
            if isinstance(rows, list)
        }
        return record | {"variables": variables | others}

    def invoke(self, api: str, params: Json) -> Json:
        return self._form.client.invoke(api, params, self._form.placeholders)

    def _record_id(self, document: Document) -> str:
        if document.receipt:
            return document.receipt
        return self.key(document) if self._spec.id else self._ids.choose(self._form, document.id)

    def _number_in(self, variables: JsonObject) -> str:
        if not (number := (exactjson.as_key(variables.get(self._number or "")) or "").strip()):
            raise TemplateError(
                f"target.request has no value for {self._number}, which target.number names. "
                "Map a number to it, or remove target.number."
            )
        return number

    def _edit_check(
        self, document: Document, written: JsonObject
    ) -> Callable[[JsonObject], list[str]] | None:
        if self._edits is None:
            return None
        return partial(self._edits.edited, self._form, mirrored=document.record, written=written)

    def _edited_before_steps(self, document: Document, written: JsonObject) -> list[str]:
        """List the edits that make the sub-form rows out of date, apart from our own write."""
        edited = self._edit_check(document, {})
        if not (edited and (record := self._form.record(self._record_id(document)))):
            return []
        ours = written.keys() - writes.differences(record, written).keys()
        return [name for name in edited(record) if name not in ours]

    def _split(self, request: JsonObject) -> tuple[JsonObject, dict[str, list[JsonObject]]]:
        """Split a request into the record's own body and the rows of each sub-form."""
        fields = self._route.rest(request)
        if isinstance(fields.get("variables"), dict):
            body, variables = fields, dict(fields["variables"])
        else:
            body, variables = {}, fields
            if "loginUserId" in variables:
                body["loginUserId"] = variables.pop("loginUserId")
        children = {
            name: _rows(name, holder.pop(name))
            for name in self._spec.children
            for holder in (body, variables)
            if name in holder
        }
        if self._number and isinstance(number := variables.get(self._number), str):
            variables[self._number] = number.strip()
        return self._options | body | {"variables": variables}, children

    def _sync_rows(
        self, name: str, rows: list[JsonObject], parent_id: str, extras: JsonObject
    ) -> Iterator[tuple[str, Outcome]]:
        """Add, update and remove this strategy's rows under the parent until they match."""
        child: ChildSpec = self._spec.children[name]
        form = self._form.sub_form(child)
        held = {id_of(row): row for row in form.children(parent_id, child.key)}
        was_found = bool(self._number) and parent_id not in self._ids
        if was_found and not any(row_id in self._ids for row_id in held):
            # Its rows are an earlier copy of ours, so keeping them would double every line.
            yield from _remove_rows(form, name, list(filter(None, held)))
        # Ids go by position, so a row that moves up must not keep the fields of the row before.
        mapped = _field_names(exactjson.get_path(self._spec.request, name), rows)
        mapped |= _field_names(exactjson.get_path(self._spec.request, f"variables.{name}"))
        for number, row in enumerate(rows, 1):
            row_id = self._ids.choose(form, parent_id, name, number)
            variables = row | {child.key: parent_id}
            if (record := held.pop(row_id, None)) is None:
                body = extras | {"variables": variables}
                yield f"add {name} {number}", writes.create(form, row_id, body)
                continue
            leftovers = dict.fromkeys(sorted(mapped & set(record.get("variables") or ())))
            if writes.differences(record, leftovers | row):
                body = extras | {"variables": leftovers | variables}
                yield f"update {name} {number}", writes.update(form, record, body)
        yield from _remove_rows(form, name, [key for key in held if key and key in self._ids])


def _remove_rows(form: Form, name: str, ids: list[str]) -> Iterator[tuple[str, Outcome]]:
    for row_id in ids:
        call = Call("DELETE", f"{form.path}/{segment(row_id)}")
        yield f"remove from {name}", writes.send(form, call, row_id)


def _refused(error: RejectedError) -> Outcome:
    return Outcome(Verdict.REFUSED, error=str(error))


def _rows(name: str, value: Json) -> list[JsonObject]:
    rows = [] if value is None else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise TemplateError(f"request.{name} is a sub-form, so it must be a list of rows.")
    return [row["variables"] if isinstance(row.get("variables"), dict) else row for row in rows]


def _field_names(*trees: Json) -> set[str]:
    """Return the fields that rows have, or that the mapping of rows can give them."""
    names: set[str] = set()
    for tree in trees:
        if isinstance(tree, list):
            names |= _field_names(*tree)
        elif isinstance(tree, dict):
            names |= {name for name in tree if not name.startswith("$")}
            names |= _field_names(tree.get("$item"), tree.get("variables"))
    return names
