"""A Qiqiao form as a target: records of our own making, or write-backs onto existing ones."""

from collections.abc import Iterator
from dataclasses import replace

from syncline.base import exactjson
from syncline.base.errors import RejectedError, TemplateError
from syncline.base.exactjson import Json, JsonObject
from syncline.connectors.base import Target
from syncline.connectors.qiqiao import writes
from syncline.connectors.qiqiao.client import Client, parse_api
from syncline.connectors.qiqiao.config import ChildSpec, QiqiaoTargetSpec
from syncline.connectors.qiqiao.form import Form, id_of
from syncline.connectors.routes import segment
from syncline.connectors.transport import Call
from syncline.domain.sending import BeforeSend, Document, Outcome, Verdict
from syncline.templating import Renderer


class QiqiaoTarget(Target):
    can_find = True
    can_update = True
    steps_write = True
    may_halt = True
    adopts_own = True

    def __init__(
        self, client: Client, strategy: str, spec: QiqiaoTargetSpec, renderer: Renderer
    ) -> None:
        self._spec = spec
        self._renderer = renderer
        self._route = parse_api(spec.api)
        self._form = Form.named_by(client, self._route, spec.request, renderer)
        self._ids = writes.OwnIds(strategy)
        self._options = renderer.render(spec.options)
        self.identity = self._form.identity
        self.writes_back = bool(spec.id)
        self.has_steps = bool(spec.children)
        # A write-back does not own its record: other strategies may write other fields of it.
        owner = [strategy] if spec.id else []
        self.scope = "/".join(["qiqiao", *self.identity.values(), *owner])

    def key(self, document: Document) -> str:
        if not self._spec.id:
            return self._ids.choose(self._form, document.id)
        rendered = self._renderer.render(
            self._spec.id, record=document.record, request=document.request
        )
        if (record_id := exactjson.as_key(rendered)) is None:
            raise TemplateError(f"target.id gave {rendered!r}, not the id of a record to update.")
        return record_id

    def find(self, key: Json, document: Document) -> Outcome:
        try:
            return writes.as_it_stands(self._form.record(key))
        except RejectedError as error:
            return _refused(error)

    def create(self, document: Document) -> Outcome:
        if self._spec.id:
            return self.update(document)
        record_id = self.key(document)
        outcome = writes.create(
            self._form, record_id, self._split(document.request)[0], document.before_send
        )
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
        return self._update(record_id, self._split(document.request)[0], document.before_send)

    def delete(self, document: Document) -> Outcome:
        assert self._spec.on_delete, "only a strategy with on_delete deletes"
        record_id = self._record_id(document)
        names = {"request": document.request, "record": document.record, "receipt": record_id}
        route = parse_api(self._spec.on_delete.api)
        route = route.rendered(lambda template: self._renderer.render(template, **names))
        params = self._renderer.render(self._spec.on_delete.request or {}, **names)
        ids = self._form.placeholders | {"id": record_id, "receipt": record_id}
        path = route.fill(document.request | ids | params)
        found = self.find(record_id, document)
        if found.receipt is None:
            return replace(found, receipt=record_id) if found.ok else found
        if route.method != "DELETE" and path == self._form.path:
            return self._update(record_id, self._split(route.rest(params))[0], document.before_send)
        return writes.send(
            self._form, route.call(path, route.rest(params)), record_id, document.before_send
        )

    def judge(self, response: Json, document: Document) -> Outcome:
        return writes.judge(response, document.receipt)

    def finish(self, document: Document) -> Iterator[tuple[str, Outcome]]:
        parent_id = self._record_id(document)
        body, children = self._split(document.request)
        extras = {name: body[name] for name in body.keys() - {"variables", "id", "version"}}
        for name, rows in children.items():
            try:
                for step, outcome in self._match(name, rows, parent_id, extras):
                    yield step, replace(outcome, receipt=parent_id, version=None)
                    if not outcome.ok:
                        return
            except RejectedError as error:
                yield name, _refused(error)
                return

    def made(self, record_id: str) -> bool:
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
        return document.receipt or self.key(document)

    def _update(self, record_id: str, body: JsonObject, before_send: BeforeSend) -> Outcome:
        try:
            return writes.update(self._form, record_id, body, before_send)
        except RejectedError as error:
            return _refused(error)

    def _split(self, request: JsonObject) -> tuple[JsonObject, dict[str, list[JsonObject]]]:
        """The body that saves the record itself, and the rows of each sub-form that is named."""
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
        return self._options | body | {"variables": variables}, children

    def _match(
        self, name: str, rows: list[JsonObject], parent_id: str, extras: JsonObject
    ) -> Iterator[tuple[str, Outcome]]:
        """The writes that leave exactly these rows of ours under the parent."""
        child: ChildSpec = self._spec.children[name]
        form = self._form.sub_form(child)
        held = {id_of(row): row for row in form.children(parent_id, child.key)}
        # Ids go by position, so a row that moves up must not inherit its forerunner's fields.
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
            if not writes.holds(record, leftovers | row):
                body = extras | {"variables": leftovers | variables}
                yield f"update {name} {number}", writes.update(form, row_id, body)
        for gone in held:
            if gone and gone in self._ids:
                call = Call("DELETE", f"{form.path}/{segment(gone)}")
                yield f"remove from {name}", writes.send(form, call, gone)


def _refused(error: RejectedError) -> Outcome:
    return Outcome(Verdict.REFUSED, error=str(error))


def _rows(name: str, value: Json) -> list[JsonObject]:
    rows = [] if value is None else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise TemplateError(f"request.{name} is a sub-form, so it must be a list of rows.")
    return [row["variables"] if isinstance(row.get("variables"), dict) else row for row in rows]


def _field_names(*trees: Json) -> set[str]:
    """The fields that rows have, or that the mapping of rows can give them."""
    names: set[str] = set()
    for tree in trees:
        if isinstance(tree, list):
            names |= _field_names(*tree)
        elif isinstance(tree, dict):
            names |= {name for name in tree if not name.startswith("$")}
            names |= _field_names(tree.get("$item"), tree.get("variables"))
    return names
