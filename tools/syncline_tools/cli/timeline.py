"""Prints `trace` for people: the answers, and then a short timeline for each strategy."""

import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import indent

from syncline.base.exactjson import Json, JsonObject
from syncline.base.excerpts import shorten
from syncline_tools.cli import views
from syncline_tools.cli.output import Output
from syncline_tools.terminal import inert

_MOST_ANSWERS = 20
_MOST_TIMELINES = 5
_MOST_STEPS = 12
_LONGEST_TEXT = 160
_BODIES = ("data", "notes", "fields", "request", "status", "response")
_STEPS = {
    "find": "Looked for it in {target}",
    "create": "Sent to {target}",
    "update": "Sent an update to {target}",
    "remove": "Asked {target} to remove it",
    "restore": "Asked {target} to restore it",
    "submit": "Submitted for approval",
    "audit": "Approved",
    "invoke": "{hook} called {api}",
    "log": "{hook} noted",
    "hook failed": "A hook failed",
    "hook replaced": "A hook sent it instead",
    "hook task": "{hook} has work left ({state})",
    "job": "Now {state}",
}
_OUTCOMES = {"refused": "refused", "fault": "error", "lost": "no answer", "stale": "out of date"}


class Timeline(Output):
    """With `full`, every step is shown, with its record, request and reply."""

    def __init__(self, *, full: bool) -> None:
        self._full, self._rows = full, list[JsonObject]()

    def write(self, rows: Sequence[Json]) -> None:
        folded = () if self._full else _BODIES
        self._rows += ({k: v for k, v in row.items() if k not in folded} for row in rows)

    def finish(self) -> None:
        sys.stdout.writelines(inert(line) + "\n" for line in self._lines())

    def _lines(self) -> Iterator[str]:
        answers = [row for row in self._rows if row["step"] == "answer"]
        targets = {row["strategy"]: row["target"] for row in answers}
        # That a feeding mirror has the record adds nothing to where it was delivered.
        delivered = {row.get("id") for row in self._rows if targets.get(row["strategy"])}
        answers = [row for row in answers if row["target"] or row["id"] not in delivered]
        shown = answers if self._full else answers[:_MOST_ANSWERS]
        for row in shown:
            yield from _answer(row, among_others=len(answers) > 1)
        if len(answers) > len(shown):
            yield f"…and {len(answers) - len(shown):,} more."
        if self._full or len(answers) <= _MOST_TIMELINES:
            steps = (row for row in self._rows if row["step"] not in ("answer", "no job"))
            for name, rows in groupby(steps, lambda row: row["strategy"]):
                if self._full or any(row["strategy"] == name for row in answers):
                    yield from self._strategy(list(rows), targets.get(name) or "the target")
        if not self._full:
            yield "\nAdd --full for every step, with the records, requests and replies."

    def _strategy(self, rows: list[JsonObject], target: str) -> Iterator[str]:
        yield f"\n{rows[0]['strategy']} (times in {rows[0]['timezone']})"
        records = [row for row in rows if row["step"] == "record"]
        if len(records) > 1 and not self._full:
            deleted = sum(row["deleted"] for row in records)
            gone = f", of which {deleted:,} are now deleted" if deleted else ""
            yield f"  Read {len(records):,} rows from the source{gone}"
        else:
            for row in records:
                yield f"  Read from the source as {row['id']}" + ", now deleted" * row["deleted"]
                yield from _bodies(row)
        has_several = sum(row["step"] == "job" for row in rows) > 1
        others = (row for row in rows if row["step"] != "record")
        for job_id, steps in groupby(others, lambda row: row["id"]):
            yield from [f"  Job {job_id}"] * has_several
            yield from self._steps(list(steps), target)

    def _steps(self, rows: list[JsonObject], target: str) -> Iterator[str]:
        if self._full:
            for row in rows:
                yield f"  {views.time_in(row, row.get('at')):19}  {_sentence(row, target)}"
                yield from _bodies(row)
            return
        # A question that got its answer is routine, and would part the repeats of a refused send.
        rows = [row for row in rows if (row["step"], row.get("outcome")) != ("find", "success")]
        repeats = [
            (text, list(same)) for text, same in groupby(rows, lambda r: _sentence(r, target))
        ]
        if (hidden := len(repeats) - _MOST_STEPS) > 0:
            yield f"  …{sum(len(same) for _, same in repeats[:hidden]):,} earlier steps"
        for text, same in repeats[-_MOST_STEPS:]:
            line = shorten(" ".join(text.split()), _LONGEST_TEXT)
            times = f" ({len(same):,} times)" * (len(same) > 1)
            yield f"  {views.time_in(same[-1], same[-1].get('at')):19}  {line}{times}"


def _answer(row: JsonObject, *, among_others: bool) -> Iterator[str]:
    yield f"{row['strategy']}: " * among_others + row["message"]
    if row["found_by"] == "former number":
        yield "  It was found by a number that it no longer has."
    if row["next"]:
        yield f"  Next: {row['next']}"


def _sentence(row: JsonObject, target: str) -> str:
    names = {key: row.get(key) for key in ("hook", "api", "state")}
    step = row["step"]
    what = _STEPS[step].format(target=target, **names) if step in _STEPS else step.capitalize()
    detail = None if step == "job" else row.get("error") or row.get("message")
    return ": ".join(filter(None, (what, _OUTCOMES.get(row.get("outcome", "")), detail)))


def _bodies(row: JsonObject) -> Iterator[str]:
    bodies = {key: row.get(key) for key in _BODIES}
    return (indent(text, "      ") for text in views.details(bodies))
