"""Finds a strategy's records by the number or id that a person types."""

from syncline.base.exactjson import as_key, get_path
from syncline.domain.records import Record
from syncline.stages.run import Run
from syncline.templating.compiler import is_template


def indexed_records(run: Run, typed: str) -> list[str]:
    """The ids of the records that have this id, or this number in the mirror."""
    found = [run.mirror.get(typed), *run.mirror.numbered(typed)]
    return list(dict.fromkeys(record.head.id for record in found if record))


def unindexed_path(run: Run) -> str | None:
    """The path of a document's number, if it has no index and the whole mirror must be read."""
    spec = run.strategy.source
    # With one path in `by`, the number is the job's id.
    path = spec.gather.by[0] if spec.gather and len(spec.gather.by) > 1 else None
    path = None if is_template(path) else path
    path = path or (spec.number if spec.mirror else None)
    return None if path == run.feeder.source.number else path


def carries(record: Record, path: str, typed: str) -> bool:
    return as_key(get_path(record.data, path)) == typed
