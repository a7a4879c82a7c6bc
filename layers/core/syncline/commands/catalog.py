"""Every operator command: its arguments, the type of its rows, and its handler.

The events of the ops function and the command line's options are both made from these classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

from syncline.base.errors import UsageError
from syncline.commands import rows
from syncline.commands.command import Command, Help
from syncline.commands.result import Result, Row
from syncline.jobs.model import State

if TYPE_CHECKING:
    from syncline.commands.call import Call

_Time = Annotated[str | None, Help("a date, a time in the strategy's zone, or epoch seconds", "T")]
_Cause = Annotated[str | None, Help("only the jobs with this cause, from `jobs --by-cause`", "ID")]


@dataclass
class StrategyCommand(Command[Row]):
    strategy: Annotated[str, Help("the strategy's name", "STRATEGY", positional=True)]


class Check(Command[rows.CheckRow]):
    """Validate the project, and show the next run times."""

    def handle(self, call: "Call") -> Result[rows.CheckRow]:
        from syncline.commands.check import check_deployment

        return check_deployment(call)


@dataclass
class Status(Command[rows.StatusRow]):
    """Show how each strategy is doing, and what to do next."""

    strategy: Annotated[str | None, Help("only this strategy", "STRATEGY", positional=True)] = None
    runs: Annotated[int | None, Help("with --json: add this many of the latest runs", "N")] = None

    def handle(self, call: "Call") -> Result[rows.StatusRow]:
        from syncline.commands.status import status

        return status(call, self.strategy, self.runs)


class Strategies(Command[rows.OutlineRow]):
    """List the strategies, with what each reads and where it delivers."""

    def handle(self, call: "Call") -> Result[rows.OutlineRow]:
        from syncline.commands.status import strategies

        return strategies(call)


@dataclass
class Alerts(Command[rows.AlertRow]):
    """Send the chat alerts that are due, as the health check does."""

    test: Annotated[bool, Help("send each robot a test message instead")] = False

    def handle(self, call: "Call") -> Result[rows.AlertRow]:
        from syncline.commands.alerts import alerts

        return alerts(call, test=self.test)


class Files(Command[rows.FileRow]):
    """List the configuration, hook and library files in use, each with a digest."""

    def handle(self, call: "Call") -> Result[rows.FileRow]:
        from syncline.commands.check import files

        return files(call)


class Pull(StrategyCommand[rows.RunRow]):
    """Read what is new at the source into the mirror."""

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.stages import run_stages

        return run_stages(call, ["pull"])


@dataclass
class Reconcile(StrategyCommand[rows.RunRow]):
    """Read everything again, to find deletes and missed edits."""

    force: Annotated[bool, Help("delete even what the guard would hold")] = False

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.stages import run_stages

        return run_stages(call, ["reconcile"], force=self.force)


class Generate(StrategyCommand[rows.RunRow]):
    """Build the jobs for changed records."""

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.stages import run_stages

        return run_stages(call, ["generate"])


@dataclass
class Deliver(StrategyCommand[rows.RunRow]):
    """Send the jobs that are due."""

    force: Annotated[bool, Help("send even the updates that the guard holds")] = False

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.stages import run_stages

        return run_stages(call, ["deliver"], force=self.force)


class Run(StrategyCommand[rows.RunRow]):
    """Pull, generate and deliver."""

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.stages import run_all_stages

        return run_all_stages(call)


@dataclass
class Backfill(StrategyCommand[rows.RunRow]):
    """Load everything, with a count check. The watermark does not move."""

    from_: _Time = None
    to: _Time = None

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.stages import run_stages

        return run_stages(call, ["backfill"], start=self.from_, end=self.to)


class Progress(StrategyCommand[rows.ProgressRow]):
    """Show how far a stage has got that a command is running in the stack."""

    def handle(self, call: "Call") -> Result[rows.ProgressRow]:
        from syncline.commands.stages import progress

        return progress(call)


@dataclass
class Watermark(StrategyCommand[rows.WatermarkRow]):
    """Show or move the time that the next pull reads from."""

    set: _Time = None

    def handle(self, call: "Call") -> Result[rows.WatermarkRow]:
        from syncline.commands.control import watermark

        return watermark(call, self.set)


@dataclass
class Export(StrategyCommand[rows.RecordRow | rows.SetAsideRow]):
    """List the mirror's records."""

    deleted: Annotated[bool, Help("only the tombstones")] = False
    set_aside: Annotated[bool, Help("the rows that could not be stored, with the reasons")] = False

    def handle(self, call: "Call") -> Result[rows.RecordRow | rows.SetAsideRow]:
        from syncline.commands.records import export

        return export(call, deleted=self.deleted, set_aside=self.set_aside)


@dataclass
class Changes(StrategyCommand[rows.ChangeRow]):
    """List the change feed."""

    cursor: Annotated[str | None, Help("start after the change that had this cursor", "C")] = None

    def handle(self, call: "Call") -> Result[rows.ChangeRow]:
        from syncline.commands.records import changes

        return changes(call, self.cursor)


@dataclass
class Fields(StrategyCommand[rows.FieldRow]):
    """List each field of the records, with its types, fill rate and an example."""

    sample: Annotated[int | None, Help("look at only this many records", "N")] = None

    def handle(self, call: "Call") -> Result[rows.FieldRow]:
        from syncline.commands.fields import fields

        return fields(call, self.sample)


@dataclass
class Runs(StrategyCommand[rows.RunRow]):
    """List the latest runs, newest first."""

    limit: Annotated[int, Help("how many (default 20, at most 500)", "N")] = 20

    def handle(self, call: "Call") -> Result[rows.RunRow]:
        from syncline.commands.control import runs

        return runs(call, self.limit)


@dataclass
class Jobs(StrategyCommand[rows.JobRow | rows.CauseRow]):
    """List the deliveries, or the causes of those that are stuck."""

    ids: Annotated[Sequence[str], Help("ids or numbers", "ID", positional=True)] = field(
        default=(), kw_only=True
    )
    state: Annotated[State | None, Help("only those in this state, such as failed", "STATE")] = None
    by_cause: Annotated[bool, Help("one row for each cause of stuck jobs")] = False
    cause: _Cause = None
    newest: Annotated[bool, Help("stuck jobs first, and the newest first in each state")] = False

    def handle(self, call: "Call") -> Result[rows.JobRow | rows.CauseRow]:
        from syncline.commands.causes import causes
        from syncline.commands.jobs import jobs, named_jobs, newest_jobs

        if self.ids:
            if self.state or self.by_cause or self.cause or self.newest:
                raise UsageError("Give the ids of jobs or the options of `jobs`, not both.")
            return named_jobs(call, self.ids)
        listing = causes if self.by_cause else newest_jobs if self.newest else jobs
        return listing(call, self.state, self.cause)


@dataclass
class Codes(Command[rows.MissingCodeRow]):
    """List the codes that blocked jobs are waiting for, by code table."""

    strategy: Annotated[str | None, Help("only this strategy", "STRATEGY", positional=True)] = None

    def handle(self, call: "Call") -> Result[rows.MissingCodeRow]:
        from syncline.commands.causes import missing_codes

        return missing_codes(call, self.strategy)


@dataclass
class Retry(StrategyCommand[rows.JobRow]):
    """Build jobs again, and make them due now."""

    ids: Annotated[
        Sequence[str],
        Help("ids or numbers; by default, all unfinished but the unknown", "ID", positional=True),
    ] = ()
    cause: _Cause = None

    def handle(self, call: "Call") -> Result[rows.JobRow]:
        from syncline.commands.requeue import retry

        return retry(call, self.ids, self.cause)


@dataclass
class Resolve(StrategyCommand[rows.JobRow]):
    """Say whether the document of an unknown job is in the target."""

    id: Annotated[str, Help("the job's id or number", "ID", positional=True)]
    receipt: Annotated[str | None, Help("the document is in the target, with this id", "R")] = None
    not_sent: Annotated[bool, Help("the document is not in the target")] = False

    def handle(self, call: "Call") -> Result[rows.JobRow]:
        from syncline.commands.jobs import resolve

        return resolve(call, self.id, self.receipt, not_sent=self.not_sent)


@dataclass
class Resend(StrategyCommand[rows.JobRow]):
    """Update delivered documents from the current mapping."""

    ids: Annotated[
        Sequence[str],
        Help("ids or numbers; by default, all that would differ", "ID", positional=True),
    ] = ()
    dry_run: Annotated[bool, Help("list them, and change nothing")] = False

    def handle(self, call: "Call") -> Result[rows.JobRow]:
        from syncline.commands.requeue import resend

        return resend(call, self.ids, dry=self.dry_run)


@dataclass
class Skip(StrategyCommand[rows.JobRow]):
    """Give up jobs."""

    ids: Annotated[Sequence[str], Help("the jobs' ids or numbers", "ID", positional=True)]

    def handle(self, call: "Call") -> Result[rows.JobRow]:
        from syncline.commands.jobs import skip

        return skip(call, self.ids)


@dataclass
class Preview(StrategyCommand[rows.SourcePreviewRow | rows.TargetPreviewRow]):
    """Show the source request, or a record's target request. Nothing is sent."""

    id: Annotated[str | None, Help("the record's id or number", "ID", positional=True)] = None

    def handle(self, call: "Call") -> Result[rows.SourcePreviewRow | rows.TargetPreviewRow]:
        from syncline.commands.preview import preview

        return preview(call, self.id)


@dataclass
class Trace(Command[rows.TraceRow]):
    """Say where a document is, and show its history."""

    number: Annotated[str, Help("any number, id or receipt of it", "NUMBER", positional=True)]

    def handle(self, call: "Call") -> Result[rows.TraceRow]:
        from syncline.commands.trace import trace

        return trace(call, self.number)


class Probe(StrategyCommand[rows.ProbeRow]):
    """Find out how the real source behaves, with read-only calls."""

    def handle(self, call: "Call") -> Result[rows.ProbeRow]:
        from syncline.commands.probe import probe

        return probe(call)


class Pause(StrategyCommand[rows.PauseRow]):
    """Stop a strategy until it is resumed."""

    def handle(self, call: "Call") -> Result[rows.PauseRow]:
        from syncline.commands.control import pause

        return pause(call)


class Resume(StrategyCommand[rows.PauseRow]):
    """Restart a paused strategy."""

    def handle(self, call: "Call") -> Result[rows.PauseRow]:
        from syncline.commands.control import resume

        return resume(call)


class Unlock(StrategyCommand[rows.UnlockRow]):
    """Free the leases of a dead run at once."""

    def handle(self, call: "Call") -> Result[rows.UnlockRow]:
        from syncline.commands.control import unlock

        return unlock(call)


@dataclass
class Rebind(StrategyCommand[rows.MessageRow]):
    """Accept a changed source or target, or a strategy that looks like a copy."""

    fresh: Annotated[bool, Help("drop what was stored for the old one")] = False

    def handle(self, call: "Call") -> Result[rows.MessageRow]:
        from syncline.commands.control import rebind

        return rebind(call, fresh=self.fresh)


@dataclass
class Rename(Command[rows.MessageRow]):
    """Move a strategy's records and jobs to its new name, after its file was renamed."""

    old: Annotated[str, Help("its earlier name", "OLD", positional=True)]
    strategy: Annotated[str, Help("the name of its file now", "NEW", positional=True)]

    def handle(self, call: "Call") -> Result[rows.MessageRow]:
        from syncline.commands.control import rename

        return rename(call, self.old)


# In the order that `syncline --help` lists them.
_ALL: list[type[Command[Any]]] = [
    *(Check, Status, Strategies, Alerts, Files),
    *(Pull, Reconcile, Generate, Deliver, Run, Backfill, Progress, Watermark),
    *(Export, Changes, Fields, Runs, Jobs, Codes, Retry, Resolve, Resend, Skip),
    *(Preview, Trace, Probe, Pause, Resume, Unlock, Rebind, Rename),
]
STAGE_COMMANDS = ("pull", "reconcile", "generate", "deliver", "run", "backfill")
COMMANDS = {command.command_name(): command for command in _ALL}
