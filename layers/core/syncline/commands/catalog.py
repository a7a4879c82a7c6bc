"""Every operator command. Events are checked against this, and the command line is made of it."""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    FLAG = auto()  # --force
    OPTION = auto()  # --from T
    REQUIRED = auto()  # ID
    OPTIONAL = auto()  # [ID]
    ANY = auto()  # [ID…]
    SOME = auto()  # ID…


@dataclass(frozen=True)
class Argument:
    name: str
    kind: Kind
    help: str
    shown_as: str | None = None


@dataclass(frozen=True)
class Command:
    handler: str  # `module.function` in this package, imported only when it is asked for
    help: str
    arguments: tuple[Argument, ...]


def _on_strategy(handler: str, help: str, *arguments: Argument) -> Command:
    strategy = Argument("strategy", Kind.REQUIRED, "the strategy's name", "STRATEGY")
    return Command(handler, help, (strategy, *arguments))


_TIME = "a date, a time in the strategy's zone, or epoch seconds"

COMMANDS = {
    "check": Command("check.deployed", "validate the project, and show the next run times", ()),
    "status": Command(
        "status.status",
        "show how each strategy is doing, and what to do next",
        (Argument("strategy", Kind.OPTIONAL, "only this strategy", "STRATEGY"),),
    ),
    "pull": _on_strategy("stages.one_stage", "read what is new at the source into the mirror"),
    "reconcile": _on_strategy(
        "stages.one_stage",
        "read everything again, to find deletes and unseen edits",
        Argument("force", Kind.FLAG, "delete even what the guard would hold"),
    ),
    "generate": _on_strategy("stages.one_stage", "build the jobs for changed records"),
    "deliver": _on_strategy(
        "stages.one_stage",
        "send the jobs that are due",
        Argument("force", Kind.FLAG, "send even the updates that the guard holds"),
    ),
    "run": _on_strategy("stages.all_stages", "pull, generate and deliver"),
    "backfill": _on_strategy(
        "stages.one_stage",
        "load everything, with a count check; leaves the watermark alone",
        Argument("from", Kind.OPTION, _TIME, "T"),
        Argument("to", Kind.OPTION, _TIME, "T"),
    ),
    "watermark": _on_strategy(
        "control.watermark",
        "show or move the time that the next pull reads from",
        Argument("set", Kind.OPTION, _TIME, "T"),
    ),
    "export": _on_strategy(
        "records.export",
        "list the mirror's records",
        Argument("deleted", Kind.FLAG, "only the tombstones"),
        Argument("set_aside", Kind.FLAG, "the rows that could not be stored, with the reasons"),
    ),
    "changes": _on_strategy(
        "records.changes",
        "list the change feed",
        Argument("cursor", Kind.OPTION, "go on after the change that had this cursor", "C"),
    ),
    "fields": _on_strategy("fields.fields", "list each field seen: types, fill rate, an example"),
    "runs": _on_strategy(
        "control.runs",
        "list the latest runs, newest first",
        Argument("limit", Kind.OPTION, "how many (default 20, at most 500)", "N"),
    ),
    "jobs": _on_strategy(
        "jobs.jobs",
        "list the deliveries",
        Argument("state", Kind.OPTION, "only those in this state, such as failed", "STATE"),
    ),
    "retry": _on_strategy(
        "requeue.retry",
        "make jobs due now, built afresh",
        Argument("ids", Kind.ANY, "by default, all unfinished jobs but the unknown", "ID"),
    ),
    "resolve": _on_strategy(
        "jobs.resolve",
        "settle an unknown job",
        Argument("id", Kind.REQUIRED, "the job's id", "ID"),
        Argument("receipt", Kind.OPTION, "the document is in the target, with this id", "R"),
        Argument("not_sent", Kind.FLAG, "the document is not in the target"),
    ),
    "resend": _on_strategy(
        "requeue.resend",
        "update done documents from today's mapping",
        Argument("ids", Kind.ANY, "by default, all whose request would differ", "ID"),
        Argument("dry_run", Kind.FLAG, "list them, and change nothing"),
    ),
    "skip": _on_strategy(
        "jobs.skip", "give jobs up", Argument("ids", Kind.SOME, "the jobs' ids", "ID")
    ),
    "preview": _on_strategy(
        "preview.preview",
        "show the source request, or a record's target request; sends nothing",
        Argument("id", Kind.OPTIONAL, "the record's id or number", "ID"),
    ),
    "trace": Command(
        "trace.trace",
        "tell one document's story",
        (Argument("number", Kind.REQUIRED, "its number, or its record's id", "NUMBER"),),
    ),
    "probe": _on_strategy("probe.probe", "find out, by reading only, what the real source does"),
    "pause": _on_strategy("control.pause", "stop a strategy until it is resumed"),
    "resume": _on_strategy("control.resume", "let a paused strategy go on"),
    "unlock": _on_strategy("control.unlock", "free the leases of a dead run at once"),
    "rebind": _on_strategy(
        "control.rebind",
        "accept a changed source or target",
        Argument("fresh", Kind.FLAG, "drop what was stored for the old one"),
    ),
}
