"""The filters and functions with which templates show the rows of commands."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from flask import g, request
from markupsafe import Markup

from syncline.base import exactjson
from syncline.base.exactjson import Json
from syncline.base.excerpts import shorten
from syncline.commands import rows
from syncline.jobs.model import State
from syncline_tools.console.texts import TEXTS, concern_words, label, text, translate
from syncline_tools.terminal import inert

_LONGEST_BODY = 50_000
_FIELDS_IN_A_SUMMARY = 4
_JUST_NOW = 5
_BAR_HEIGHTS = (4, 32)
_WORK = ("created", "updated", "deleted", "queued", "done", "retry", "failed", "blocked")
# The buttons that a job gets. The commands themselves decide what is allowed.
_ACTIONS: dict[str, tuple[str, ...]] = {
    State.QUEUED: ("skip",),
    State.DONE: ("resend",),
    State.RETRY: ("retry", "skip"),
    State.BLOCKED: ("retry", "resend", "skip"),
    State.UNKNOWN: ("resolve", "skip"),
    State.FAILED: ("retry", "skip"),
    State.SKIPPED: ("retry",),
    State.ORPHANED: ("resend", "skip"),
}


class Bar(NamedTuple):
    run: rows.RunRow
    height: int
    tone: str


def printable(value: object) -> object:
    """Applied to all output, so that no record's text can reverse or hide the text around it."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return inert(value.replace("\r\n", "\n").expandtabs(4))
    return "" if value is None else value


def _time(seconds: float | None, zone: str, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return (
        "—" if seconds is None else f"{datetime.fromtimestamp(seconds, ZoneInfo(zone)):{pattern}}"
    )


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "—"
    for unit, size in {"days": 86400, "hours": 3600, "minutes": 60}.items():
        if seconds >= 2 * size:
            return text(f"time.{unit}", count=int(seconds // size))
    return text("time.seconds", count=max(int(seconds), 0))


def _ago(seconds: float) -> str:
    age = g.backend.clock.now() - seconds
    return text("time.just_now") if age < _JUST_NOW else text("time.ago", time=_duration(age))


def _json(value: Json) -> str:
    return shorten(exactjson.dumps(value, indent=2).decode(), _LONGEST_BODY)


def _plain(value: Json) -> str:
    return value if isinstance(value, str) else exactjson.dumps(value).decode()


def _summary(data: Json) -> list[tuple[str, str]]:
    """A record's first few fields. Those of a Qiqiao form are under `variables`."""
    fields = data.get("variables", data) if isinstance(data, dict) else None
    pairs = fields.items() if isinstance(fields, dict) else ()
    plain = [(k, v) for k, v in pairs if v not in (None, "") and not isinstance(v, dict | list)]
    return [(shorten(k, 40), shorten(_plain(v), 60)) for k, v in plain[:_FIELDS_IN_A_SUMMARY]]


def _with_code(sentence: str) -> Markup:
    """Show the parts between backticks as code."""
    parts = inert(sentence).split("`")
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def _work(run: Json) -> str:
    counts = (text(f"work.{key}", count=run[key]) for key in TEXTS["work"] if run.get(key))
    return text("common.comma").join(counts) or text("runs.nothing")


def _bars(runs: Sequence[Json]) -> list[Bar]:
    """Oldest first. Heights are logarithmic, so that one full load does not flatten the rest."""
    sizes = [math.log1p(sum(run.get(key) or 0 for key in _WORK)) for run in runs]
    (low, high), tallest = _BAR_HEIGHTS, max(sizes, default=0) or 1
    bars = []
    for run, size in zip(runs, sizes, strict=True):
        tone = "bad" if run["outcome"] in ("failed", "held") else "good" if size else "idle"
        least = high // 2 if tone == "bad" else low
        bars.append(Bar(run, max(least, round(low + (high - low) * size / tallest)), tone))
    return bars[::-1]


def _health(row: rows.StatusRow) -> str:
    """A key of the section `health` in texts.toml: the first that applies."""
    flags = {
        "held": row["held"],
        "attention": row["concerns"],
        "paused": row["paused"],
        "failing": row["errors"],
        "retrying": row["jobs"].get(State.RETRY),
        "blocked": row["jobs"].get(State.BLOCKED),
        "set_aside": row["set_aside"],
        "throttled": row["throttled"],
        "disabled": not row["enabled"],
        "new": row["last_run"] is None,
    }
    return next((name for name, applies in flags.items() if applies), "healthy")


def _has_problems(row: rows.StatusRow) -> bool:
    signs = (row["held"], row["concerns"], row["errors"], row["set_aside"])
    return any(signs) or State.BLOCKED in row["jobs"] or State.RETRY in row["jobs"]


def _jobs_in(strategies: Sequence[rows.StatusRow], states: Sequence[str]) -> int:
    return sum(row["jobs"].get(state, 0) for row in strategies for state in states)


def _actions(job: rows.JobRow) -> tuple[str, ...]:
    offered = _ACTIONS.get(job["state"], ())
    if job["state"] in (State.FAILED, State.RETRY) and job["receipt"]:
        return (*offered, "resolve")
    return ("retry", *offered) if job["state"] == State.DONE and job["error"] else offered


def _answer(row: Json) -> tuple[str, str | None]:
    """Keys of the sections `answer` and `remark` in texts.toml, for an answer of `trace`."""
    state, verb = row["state"], row["next"] and row["next"].split()[1]
    if state == State.DONE:
        return state if row["receipt"] else "removed", "changed" if verb == "run" else None
    if verb in ("resume", "status"):
        return state, "stopped"
    return state, "earlier" if row.get("receipt") and state != State.ORPHANED else None


def _here(**changes: str | None) -> str:
    """A link to this page, with these parameters changed, or with None, removed."""
    dropped = {*changes, "token", "lang"}
    kept = [pair for pair in request.args.items(multi=True) if pair[0] not in dropped]
    return "?" + urlencode([*kept, *((k, v) for k, v in changes.items() if v is not None)])


FILTERS: dict[str, Callable[..., Any]] = {
    "time": _time,
    "duration": _duration,
    "ago": _ago,
    "number": "{:,}".format,
    "json": _json,
    "plain": _plain,
    "shorten": shorten,
    "summary": _summary,
    "with_code": _with_code,
    "translate": translate,
    "concern_words": concern_words,
    "work": _work,
    "bars": _bars,
    "health": _health,
    "jobs_in": _jobs_in,
    "actions": _actions,
    "answer": _answer,
}
TESTS: dict[str, Any] = {"has_problems": _has_problems}
FUNCTIONS: dict[str, Any] = {"t": text, "label": label, "here": _here}
