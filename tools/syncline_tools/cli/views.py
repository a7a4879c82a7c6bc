"""What people see of each command's rows. Times are shown in the strategy's zone."""

from collections.abc import Callable, Iterator
from textwrap import indent
from zoneinfo import ZoneInfo

from syncline.base import exactjson
from syncline.base.exactjson import Json, JsonObject
from syncline.base.times import format_time

_SUMMARY = ("strategy", "stage", "run", "started", "seconds", "outcome", "message", "timezone")
_LONGEST_CELL = 200


def as_it_is(row: JsonObject) -> dict[str, str]:
    return {key.replace("_", " "): _text(value) for key, value in row.items()}


def _text(value: Json) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or value == {} or value == []:
        return ""
    return str(value) if isinstance(value, str) else exactjson.dumps(value).decode()


def _clipped(value: Json) -> str:
    text = _text(value)
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def _time(row: JsonObject, seconds: int | None) -> str:
    return "" if seconds is None else format_time(seconds, ZoneInfo(row["timezone"]))


def _duration(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, size in {"d": 86400, "h": 3600, "m": 60}.items():
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def _counts(counts: JsonObject, between: str = ", ") -> str:
    shown = {key.replace("_", " "): count for key, count in counts.items() if count}
    return between.join(key if n is True else f"{n} {key}" for key, n in shown.items())


def _stage(row: JsonObject) -> dict[str, str]:
    figures = {k: v for k, v in row.items() if k not in (*_SUMMARY, "watermark", "records")}
    shown = {key: row.get(key) for key in ("strategy", "stage", "outcome", "seconds", "records")}
    return as_it_is(shown) | {"work": _counts(figures) or "nothing to do" * (not row["message"])}


def _run(row: JsonObject) -> dict[str, str]:
    shown = {key: text for key, text in _stage(row).items() if key != "strategy"}
    return {"started": _time(row, row["started"])} | shown


def _run_notes(row: JsonObject) -> Iterator[str]:
    if row["message"] and row["outcome"] in ("failed", "held"):
        yield f"\n{row['stage']} at {_time(row, row['started'])}\n" + indent(row["message"], "  ")


def _status(row: JsonObject) -> dict[str, str]:
    flags = [flag for flag in ("paused", "held", "throttled", "running") if row[flag]]
    flags += [concern["kind"] for concern in row["concerns"]]
    flags += ["erring"] * bool(row["errors"]) + ["disabled"] * (not row["enabled"])
    tasks = {f"tasks {state}": count for state, count in row["tasks"].items()}
    return {
        "strategy": row["strategy"],
        "state": ", ".join(dict.fromkeys(flags)) or "ok",
        "records": f"{row['records']:,}",
        "lag": _duration(row["lag"]),
        "last run": _time(row, row["last_run"])[5:16] or "never",
        "next run": _time(row, row["next_run"])[5:16],
        "jobs": _counts(row["jobs"] | tasks, "\n"),
    }


def _status_notes(row: JsonObject) -> Iterator[str]:
    name, notes = row["strategy"], [concern["message"] for concern in row["concerns"]]
    others = {f"The last {stage} failed: ": error for stage, error in row["errors"].items()}
    for lead, text in (others | {"": row["binding"]}).items():
        notes += [lead + text] if text and not any(text in note for note in notes) else []
    if row["set_aside"]:
        notes.append(f"{row['set_aside']} row(s) set aside: syncline export {name} --set-aside")
    notes += [f"Next: {row['next']}"] if row["next"] else []
    if notes:
        yield f"\n{name}\n" + indent("\n".join(notes), "  ")


def _check(row: JsonObject) -> dict[str, str]:
    times = "\n".join(_time(row, at)[:16] for at in row["next_runs"])
    return as_it_is({key: row[key] for key in ("strategy", "type", "schedule", "timezone")}) | {
        "next runs": (times or "with its mirror") if row["enabled"] else "disabled"
    }


def _watermark(row: JsonObject) -> dict[str, str]:
    at = row["watermark"]
    time = "none: the first pull reads from `start`" if at is None else _time(row, at)
    return as_it_is({"strategy": row["strategy"], "watermark": at, row["timezone"]: time})


def _job(row: JsonObject) -> dict[str, str]:
    return as_it_is({k: row[k] for k in ("id", "number", "state", "attempts", "receipt", "error")})


def _record(row: JsonObject) -> dict[str, str]:
    return {k: _clipped(v) if k in ("data", "notes") else _text(v) for k, v in row.items()}


def _field(row: JsonObject) -> dict[str, str]:
    types, rate = ", ".join(row["types"]), f"{row['fill_rate']:.1%}"
    return {"field": row["field"], "types": types, "filled": rate, "example": _text(row["example"])}


def _details(row: JsonObject, leave_out: tuple[str, ...] = ()) -> Iterator[str]:
    for key, value in row.items():
        if key in leave_out or not _text(value):
            continue
        if isinstance(value, dict | list):
            value = exactjson.dumps(value, indent=2).decode()
        elif key in ("start", "end", "due"):
            value = _time(row, value)
        yield f"{key.replace('_', ' ')}: {_text(value)}"


def _preview(row: JsonObject) -> Iterator[str]:
    return _details(row, ("timezone",))


def _trace(row: JsonObject) -> Iterator[str]:
    heading = (row["strategy"], row["step"], _time(row, row.get("at")))
    yield "  ".join(heading).rstrip()
    for text in _details(row, ("strategy", "step", "at", "timezone")):
        yield indent(text, "    ")


def _probe(row: JsonObject) -> Iterator[str]:
    for key, value in row.items():
        yield f"{key.replace('_', ' '):18}{'cannot tell' if value is None else _text(value)}"


def _finding(row: JsonObject) -> Iterator[str]:
    yield f"{row['kind']}: {row['file']} {row['path']}: {row['reason']}"


TABLES: dict[str, Callable[[JsonObject], dict[str, str]]] = {
    **dict.fromkeys(("pull", "reconcile", "generate", "deliver", "run", "backfill"), _stage),
    **dict.fromkeys(("jobs", "retry", "resend", "resolve", "skip"), _job),
    "status": _status,
    "check": _check,
    "runs": _run,
    "watermark": _watermark,
    "export": _record,
    "fields": _field,
}
FOOTNOTES = {"status": _status_notes, "runs": _run_notes}
STORIES: dict[str, Callable[[JsonObject], Iterator[str]]] = {
    "preview": _preview,
    "trace": _trace,
    "probe": _probe,
    "import-qeasy": _finding,
    **dict.fromkeys(("init", "rebind", "unlock"), lambda row: iter(())),  # The message says all.
}
# What there is none of, where these give no rows.
LISTS = {"export": "records", "status": "strategies"} | {
    name: name for name in ("changes", "fields", "jobs", "runs")
}
