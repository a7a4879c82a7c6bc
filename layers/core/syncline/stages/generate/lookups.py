"""The functions that a target's templates can call: `lookup`, `delivered` and `code`."""

from collections import defaultdict
from typing import Any

from syncline.base.errors import ConfigError, DependencyMissingError, TemplateError
from syncline.base.exactjson import Json, JsonObject, dumps, get_path
from syncline.stages.generate.inputs import group_id
from syncline.stages.run import Run
from syncline.templating import as_text

_NO_DEFAULT: Any = object()
_MOST_REMEMBERED = 2000


class Lookups:
    """What it found is remembered, so one instance serves one run."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._found: dict[tuple[str, bytes], list[tuple[str, Json]]] = {}
        self._indexes: dict[tuple[str, ...], dict[tuple[str, ...], list[str]]] = {}

    @property
    def functions(self) -> JsonObject:
        return {"lookup": self.lookup, "delivered": self.delivered, "code": self.code}

    def lookup(self, strategy: str, *, default: Json = _NO_DEFAULT, **by: Json) -> Json:
        mirror = self._run.runtime.project.strategy(strategy).mirror
        found = self._records(mirror, _one_of(by, "lookup", "id", "number", "where"))
        if len(found) == 1:
            return found[0][1]
        if not found and default is not _NO_DEFAULT:
            return default
        raise DependencyMissingError(_miss(strategy, by, [name for name, _ in found]), on=mirror)

    def delivered(self, strategy: str, *, default: Json = _NO_DEFAULT, **by: Json) -> Json:
        other = self._run.runtime.project.strategy(strategy)
        _one_of(by, "delivered", "id", "number")
        gather = other.source.gather
        if gather and len(gather.by) == 1 and "number" in by:
            ids = [group_id([_text(by["number"])])]
        elif "id" in by or gather:
            ids = [_text(value) for value in by.values()]
        else:
            ids = [name for name, _ in self._records(other.mirror, by)]
        if len(ids) > 1:
            raise DependencyMissingError(_miss(strategy, by, ids), on=other.mirror)
        stored = self._run.store.jobs(strategy).get(ids[0]) if ids else None
        if stored and stored.job.is_delivered:
            return stored.job.receipt
        if default is not _NO_DEFAULT:
            return default
        state = f" (its job is {stored.job.state})" if stored else ""
        raise DependencyMissingError(
            f"Waiting for {strategy} to deliver {_shown(by)}{state}.", on=strategy
        )

    def code(self, table: str, value: Json, default: Json = _NO_DEFAULT) -> Json:
        try:
            found = self._run.runtime.project.code_table(table).get(_text(value).strip(), default)
        except ConfigError as error:  # A name that comes from the record fails that job alone.
            raise TemplateError(str(error)) from None
        if found is _NO_DEFAULT:
            raise DependencyMissingError(
                f"Waiting for a row from `{_text(value)}` in codes/{table}.csv."
            )
        return found

    def _records(self, mirror: str, by: JsonObject) -> list[tuple[str, Json]]:
        question = (mirror, dumps(by))
        if question not in self._found:
            if len(self._found) >= _MOST_REMEMBERED:
                self._found.clear()
            store = self._run.store.mirror(mirror)
            if "id" in by:
                records = [record] if (record := store.get(_text(by["id"]))) else []
            elif "number" in by:
                records = store.numbered(_text(by["number"]))
            else:
                records = list(store.get_many(self._matching(mirror, by["where"])))
            self._found[question] = [(r.head.id, r.data) for r in records if not r.head.deleted]
        return self._found[question]

    def _matching(self, mirror: str, where: Json) -> list[str]:
        """The first `where` on a set of fields walks the mirror once, for all that follow."""
        if not isinstance(where, dict) or not where:
            raise TemplateError(
                "lookup: `where` takes fields and values, as {'variables.编码': x}."
            )
        paths = sorted(where)
        if (mirror, *paths) not in self._indexes:
            index = defaultdict(list)
            for record in self._run.store.mirror(mirror).walk():
                self._run.deadline.check()
                values = tuple(_text(get_path(record.data, path)) for path in paths)
                if all(values) and not record.head.deleted:
                    index[values].append(record.head.id)
            self._indexes[mirror, *paths] = dict(index)
        return self._indexes[mirror, *paths].get(tuple(_text(where[path]) for path in paths), [])


def _one_of(by: JsonObject, function: str, *allowed: str) -> JsonObject:
    if len(by) != 1 or not by.keys() <= set(allowed):
        raise TemplateError(f"{function} takes exactly one of {'=, '.join(allowed)}=.")
    return by


def _text(value: Json) -> str:
    return "" if value is None or isinstance(value, dict | list) else as_text(value)


def _shown(by: JsonObject) -> str:
    terms = by.get("where", by)
    return " and ".join(f"{name} {_text(value) or '(empty)'}" for name, value in terms.items())


def _miss(strategy: str, by: JsonObject, ids: list[str]) -> str:
    if not ids:
        return f"Waiting for the record of {strategy} with {_shown(by)}."
    return (
        f"The lookup is ambiguous: {len(ids)} records of {strategy} have {_shown(by)} "
        f"({', '.join(sorted(ids)[:5])}). Make it unique in the source, or look it up by id."
    )
