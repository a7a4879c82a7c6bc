"""Finds a strategy's records and jobs by any number that a person knows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from syncline.base.errors import UsageError
from syncline.base.exactjson import as_key, get_path
from syncline.base.keys import key_spellings, visible_text
from syncline.jobs.model import CLOSED, Intent, Job
from syncline.jobs.numbers import NumberKind, is_current, search_key
from syncline.stages.generate.inputs import group_id, job_inputs
from syncline.stages.generate.wiring import part_index
from syncline.stages.number_index import index_earlier_jobs, own_number_path
from syncline.stages.run import Run
from syncline.store.jobs import Stored
from syncline.store.shards import can_be_id
from syncline.templating.compiler import is_template

MOST_MATCHES = 500
_CANDIDATES_NAMED = 10
_ORDER = list(NumberKind)


@dataclass(frozen=True)
class Matches:
    """Ids, each with the kind of number that it was found by."""

    records: dict[str, NumberKind]
    jobs: dict[str, tuple[Stored, NumberKind]]

    @property
    def best_kind(self) -> NumberKind | None:
        """Records count too, so that one without a job is not taken for another's receipt."""
        kinds = [*self.records.values(), *(kind for _, kind in self.jobs.values())]
        return min(kinds, key=_ORDER.index, default=None)


def search(run: Run, typed: str, unbuilt: Iterable[str] = ()) -> Matches:
    """Reads only indexes. `unbuilt` are the ids that `search_unbuilt` found."""
    spellings = _spellings(typed)
    records = _records(run, spellings) | dict.fromkeys(unbuilt, NumberKind.NUMBER)
    if not run.strategy.target:
        return Matches(records, {})
    jobs, inputs = run.store.jobs(run.name), job_inputs(run)
    pointers = jobs.numbers.find(typed, MOST_MATCHES)
    wholes = dict(spellings)
    for kind in _ORDER:
        ids = [name for name, found_by in records.items() if found_by is kind]
        wholes = dict.fromkeys(inputs.touched_by(ids) if ids else (), kind) | wholes
    for name in (name for name, kind in pointers.items() if kind is NumberKind.NUMBER):
        wholes.setdefault(name, NumberKind.NUMBER)

    found: dict[str, tuple[Stored, NumberKind]] = {}

    def add(stored: Stored, kind: NumberKind) -> None:
        _, known = found.get(stored.job.id, (stored, kind))
        found[stored.job.id] = stored, min(kind, known, key=_ORDER.index)

    for name, family in part_index(run).jobs_of(wholes).items():
        for stored in family.values():
            is_own = pointers.get(name) is NumberKind.NUMBER and name not in (*records, *spellings)
            is_former = is_own and search_key(stored.job.number or "") != search_key(typed)
            add(stored, NumberKind.FORMER if is_former else wholes[name])
    in_target = {name: kind for name, kind in pointers.items() if kind is not NumberKind.NUMBER}
    for name, stored in jobs.get_many([*spellings, *in_target]).items():
        kind = spellings.get(name) or in_target[name]
        is_former = name not in spellings and not is_current(stored.job, typed, kind)
        add(stored, NumberKind.FORMER if is_former else kind)
    if (gather := run.strategy.source.gather) and len(gather.by) > 1:
        for prefix in (group_id([one, ""]) for one in spellings):
            for stored in jobs.starting_with(prefix, MOST_MATCHES):
                add(stored, NumberKind.NUMBER)
    return Matches(records, {one[0].job.id: one for one in sorted(found.values(), key=_rank)})


def search_unbuilt(run: Run, typed: str, after: int | None) -> Iterator[tuple[int, list[str]]]:
    """Look for a number that only generate indexes, in the changes that it has not reached.

    Yields the number of each journal entry, and the ids in it that match.
    """
    by = run.strategy.source.gather.by if run.strategy.source.gather else []
    path = by[0] if len(by) > 1 and not is_template(by[0]) else own_number_path(run)
    if path is None or path == run.upstream.source.number:
        return
    after = after or run.store.states.progress(run.name).generate.cursor
    for entry in run.mirror.journal.after(after):
        records = run.mirror.get_many(entry.ids)
        numbers = {one.head.id: as_key(get_path(one.data, path)) or "" for one in records}
        yield entry.number, [n for n in numbers if search_key(numbers[n]) == search_key(typed)]


def search_to_the_end(run: Run, typed: str) -> Matches:
    """Search in one invocation. What it has indexed by the deadline stays for the next."""
    unbuilt = []
    for _ in index_earlier_jobs(run):
        run.deadline.check()
    for _, ids in search_unbuilt(run, typed, None):
        run.deadline.check()
        unbuilt += ids
    return search(run, typed, unbuilt)


def named_jobs(run: Run, names: Sequence[str]) -> list[Stored]:
    """The jobs with these ids or numbers. A split record's id or number names all its parts.

    Raises `UsageError` if a name fits no job, or the jobs of several records.
    """
    run.require_target()
    by_id = run.store.jobs(run.name).get_many(filter(can_be_id, names))
    found = {}
    for name in names:
        # A job under the record's own id goes first, unless the parts have taken its place.
        is_exact = name in by_id and not _is_replaced(by_id[name].job)
        found[name] = [by_id[name]] if is_exact else best_jobs(run, name)
    if unknown := [name for name, stored in found.items() if not stored]:
        raise UsageError(
            f"{run.name} has no job with the id or number {', '.join(unknown)}. "
            f"`syncline jobs {run.name}` lists its jobs, and `syncline trace` searches everywhere."
        )
    return list({stored.job.id: stored for some in found.values() for stored in some}.values())


def best_jobs(run: Run, typed: str, matches: Matches | None = None) -> list[Stored]:
    """The jobs of the one record that `typed` names best, if there is any."""
    matches = matches or search_to_the_end(run, typed)
    best = matches.best_kind
    jobs = [stored for stored, kind in matches.jobs.values() if kind is best]
    records = {one.job.whole_id: one.job for one in jobs}
    refuse_several(run, typed, {name: job.state for name, job in records.items()})
    return [stored for stored in jobs if not _is_replaced(stored.job)] or jobs


def best_records(matches: Matches) -> list[str]:
    best = matches.best_kind
    return [name for name, kind in matches.records.items() if kind is best]


def refuse_several(run: Run, typed: str, candidates: dict[str, str]) -> None:
    """`candidates` has a word about each id, such as its state."""
    if len(candidates) > 1:
        named = [f"{name} ({about})" for name, about in sorted(candidates.items())]
        listed = ", ".join(named[:_CANDIDATES_NAMED] + ["…"] * (len(named) > _CANDIDATES_NAMED))
        raise UsageError(
            f"{typed} fits {len(named)} documents of {run.name}: {listed}. Give one of these ids."
        )


def _rank(match: tuple[Stored, NumberKind]) -> tuple[int, str, str, int]:
    job, kind = match[0].job, match[1]
    key, index = (job.part.key, job.part.index) if job.part else ("", 0)
    return _ORDER.index(kind), job.whole_id, key, index


def _spellings(typed: str) -> dict[str, NumberKind]:
    """Each with what it counts as if it is an id. Only the exact one goes before a number."""
    spellings = [typed, *key_spellings(typed)[:3], visible_text(typed).upper()]
    usable = filter(can_be_id, spellings)
    return {text: NumberKind.ID if text == typed else NumberKind.NUMBER for text in usable}


def _records(run: Run, spellings: dict[str, NumberKind]) -> dict[str, NumberKind]:
    mirror, id_path = run.mirror, run.upstream.source.id
    found = {name: spellings[name] for name in mirror.heads(spellings)}
    for text in spellings:
        numbered = [record.head.id for record in mirror.numbered(text)]
        if isinstance(id_path, list) and len(id_path) > 1:
            numbered += mirror.ids_starting_with(text, MOST_MATCHES)
        former = dict.fromkeys(mirror.once_numbered(text, MOST_MATCHES), NumberKind.FORMER)
        current = {name: kind for name, kind in found.items() if kind is not NumberKind.FORMER}
        found = former | found | dict.fromkeys(numbered, NumberKind.NUMBER) | current
    return found


def _is_replaced(job: Job) -> bool:
    is_live_part = job.part is not None and job.part.count > 0
    is_unwanted = job.plan.intent in (Intent.NOTHING, Intent.REMOVE)
    return job.state in CLOSED and is_unwanted and not is_live_part
