"""Formats each command's rows for people. Times are shown in the strategy's zone."""

from collections.abc import Callable, Iterator, Mapping
from textwrap import indent
from typing import Any
from zoneinfo import ZoneInfo

from syncline.base import exactjson
from syncline.base.exactjson import Json
from syncline.base.times import format_time
from syncline.commands import rows
from syncline.commands.catalog import STAGE_COMMANDS

_SUMMARY = ("strategy", "stage", "run", "started", "seconds", "outcome", "message", "timezone")
_LONGEST_CELL = 200
_LISTED = 5
_ONLY_A_MESSAGE = ("init", "rebind", "rename", "unlock", "pause", "resume")


def cells(row: Mapping[str, Json]) -> dict[str, str]:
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


def time_in(row: Mapping[str, Json], seconds: int | None) -> str:
    return "" if seconds is None else format_time(seconds, ZoneInfo(row["timezone"]))


def _duration(seconds: int | None) -> str:
    if seconds is None:
        return ""
    for unit, size in {"d": 86400, "h": 3600, "m": 60}.items():
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def _counts(counts: Mapping[str, Json], between: str = ", ") -> str:
    shown = {key.replace("_", " "): count for key, count in counts.items() if count}
    return between.join(key if n is True else f"{n} {key}" for key, n in shown.items())


def _stage(row: rows.RunRow) -> dict[str, str]:
    metrics = {k: v for k, v in row.items() if k not in (*_SUMMARY, "watermark", "records")}
    shown = {key: row.get(key) for key in ("strategy", "stage", "outcome", "seconds", "records")}
    return cells(shown) | {"work": _counts(metrics) or "nothing to do" * (not row["message"])}


def _run(row: rows.RunRow) -> dict[str, str]:
    shown = {key: text for key, text in _stage(row).items() if key != "strategy"}
    return {"started": time_in(row, row["started"])} | shown


def _run_notes(row: rows.RunRow) -> Iterator[str]:
    if row["message"] and row["outcome"] in ("failed", "held"):
        yield f"\n{row['stage']} at {time_in(row, row['started'])}\n" + indent(row["message"], "  ")


def _status(row: rows.StatusRow) -> dict[str, str]:
    flags = [flag for flag in ("paused", "held", "throttled", "running") if row.get(flag)]
    flags += [concern["kind"] for concern in row["concerns"]]
    flags += ["retrying"] * ("retry" in row["jobs"])
    flags += ["last run failed"] * bool(row["errors"]) + ["disabled"] * (not row["enabled"])
    tasks = {f"tasks {state}": count for state, count in row["tasks"].items()}
    return {
        "strategy": row["strategy"],
        "state": "\n".join(dict.fromkeys(flags)) or "ok",
        "records": f"{row['records']:,}",
        "lag": _duration(row["lag"]),
        "last run": time_in(row, row["last_run"])[5:16] or "never",
        "next run": time_in(row, row["next_run"])[5:16],
        "jobs": _counts(row["jobs"] | tasks, "\n"),
    }


def _status_notes(row: rows.StatusRow) -> Iterator[str]:
    name, notes = row["strategy"], [concern["message"] for concern in row["concerns"]]
    others = {f"The last {stage} failed: ": error for stage, error in row["errors"].items()}
    for lead, text in (others | {"": row["binding"]}).items():
        notes += [lead + text] if text and not any(text in note for note in notes) else []
    if row["set_aside"]:
        notes.append(f"{row['set_aside']} row(s) set aside: syncline export {name} --set-aside")
    is_unused = not (row["enabled"] or row["last_run"] or notes)  # such as a new project's samples
    notes += [f"Next: {row['next']}"] if row["next"] and not is_unused else []
    if notes:
        yield f"\n{name}\n" + indent("\n".join(notes), "  ")


def _check(row: rows.CheckRow) -> dict[str, str]:
    times = "\n".join(time_in(row, at)[:16] for at in row["next_runs"])
    otherwise = "the stack's Schedule is DISABLED" if row["schedule"] else "with its mirror"
    return cells({key: row.get(key) for key in ("strategy", "type", "schedule", "timezone")}) | {
        "next runs": (times or otherwise) if row["enabled"] else "disabled"
    }


def _watermark(row: rows.WatermarkRow) -> dict[str, str]:
    at = row["watermark"]
    time = "none: the first pull reads from `start`" if at is None else time_in(row, at)
    return cells({"strategy": row["strategy"], "watermark": at, f"time ({row['timezone']})": time})


def _cause(row: rows.CauseRow) -> dict[str, str]:
    def listed(items: list[str], has_more: bool) -> str:
        return ", ".join(items[:_LISTED] + ["…"] * (has_more or len(items) > _LISTED))

    return cells({key: row.get(key) for key in ("id", "state", "count", "cause")}) | {
        "values": listed(row["values"], row["more_values"]),
        "numbers": listed(row["numbers"], row["count"] > len(row["numbers"])),
    }


def _missing_code(row: rows.MissingCodeRow) -> dict[str, str]:
    return cells({**row, "strategies": ", ".join(row["strategies"])})


def _job(row: rows.JobRow | rows.CauseRow) -> dict[str, str]:
    if "cause" in row:
        return _cause(row)
    return cells({k: row.get(k) for k in ("id", "number", "state", "attempts", "receipt", "error")})


def _record(row: rows.RecordRow | rows.SetAsideRow) -> dict[str, str]:
    return {k: _clipped(v) if k in ("data", "notes") else _text(v) for k, v in row.items()}


def _field(row: rows.FieldRow) -> dict[str, str]:
    types, rate = ", ".join(row["types"]), f"{row['fill_rate']:.1%}"
    return {"field": row["field"], "types": types, "filled": rate, "example": _text(row["example"])}


def details(row: Mapping[str, Json], leave_out: tuple[str, ...] = ()) -> Iterator[str]:
    for key, value in row.items():
        if key in leave_out or not _text(value):
            continue
        if isinstance(value, dict | list):
            value = exactjson.dumps(value, indent=2).decode()
        elif key in ("start", "end", "due"):
            value = time_in(row, value)
        yield f"{key.replace('_', ' ')}: {_text(value)}"


def _preview(row: rows.SourcePreviewRow | rows.TargetPreviewRow) -> Iterator[str]:
    return details(row, ("timezone",))


def _probe(row: rows.ProbeRow) -> Iterator[str]:
    for key, value in row.items():
        yield f"{key.replace('_', ' '):18}{'cannot tell' if value is None else _text(value)}"


def _finding(row: Mapping[str, str]) -> Iterator[str]:
    yield f"{row['kind']}: {row['file']} {row['path']}: {row['reason']}"


TABLES: dict[str, Callable[[Any], dict[str, str]]] = {
    **dict.fromkeys(STAGE_COMMANDS, _stage),
    **dict.fromkeys(("jobs", "retry", "resend", "resolve", "skip"), _job),
    "status": _status,
    "codes": _missing_code,
    "check": _check,
    "runs": _run,
    "watermark": _watermark,
    "export": _record,
    "fields": _field,
}
FOOTNOTES: dict[str, Callable[[Any], Iterator[str]]] = {"status": _status_notes, "runs": _run_notes}
LINES: dict[str, Callable[[Any], Iterator[str]]] = {
    "preview": _preview,
    "probe": _probe,
    "import-qeasy": _finding,
    "upgrade": lambda row: iter([f"{row['change']} {row['file']}"]),
    **dict.fromkeys(_ONLY_A_MESSAGE, lambda row: iter(())),
}
# The noun in "No records.", for a command that returns no rows.
LISTS = {
    "export": "records",
    "status": "strategies",
    "codes": "missing codes",
    "progress": "command is running a stage in a stack",
} | {name: name for name in ("changes", "fields", "jobs", "runs")}
