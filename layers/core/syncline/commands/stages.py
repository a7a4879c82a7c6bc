"""The commands that run stages by hand, in as many invocations as the work needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from syncline.base.errors import UsageError
from syncline.commands.call import Call
from syncline.commands.result import Result
from syncline.commands.rows import RunRow
from syncline.stages.runner import RunOutcome, Summary, run_stage

_MAX_STALLS = 3
_BUSY_WAIT = 5


def run_all_stages(call: Call) -> Result[RunRow]:
    strategy = call.strategy
    stages = [] if strategy.source.mirror else ["pull"]
    if strategy.target:
        stages += ["generate", "deliver"]
    elif any(strategy.hooks.values()):
        stages += ["deliver"]  # for what its hooks deferred
    return run_stages(call, stages)


def run_stages(
    call: Call,
    stages: Sequence[str],
    *,
    force: bool = False,
    start: str | None = None,
    end: str | None = None,
) -> Result[RunRow]:
    """Run the stages in order. One that fails does not stop the later ones."""
    name = call.strategy.name
    first, stalls = call.position or (0, 0)
    # After a short invocation that got nothing done, the next one gets all of the function's time.
    options = replace(call.options, force=force, start=call.time(start), end=call.time(end))
    options = options if stalls else replace(options, deadline=call.reply_by)
    summaries: list[Summary] = []
    for at, stage in enumerate(stages[first:], first):
        if summaries and call.is_late:
            return _result(summaries, continuation=call.continuation([at, 0]))
        try:
            summaries.append(run_stage(call.runtime, stage, name, options))
        except UsageError as error:
            if not summaries:
                raise
            return _result(summaries, str(error), error.exit_status)
        if summaries[-1].outcome is RunOutcome.BUSY and call.position and at == first:
            # A scheduled run has started between two invocations, and this work is half done.
            call.runtime.clock.sleep(_BUSY_WAIT)
            return Result(continuation=call.continuation([at, stalls]))
        if summaries[-1].outcome is RunOutcome.PAUSED:
            break
        if summaries[-1].outcome is RunOutcome.UNFINISHED:
            stalls = stalls + 1 if summaries[-1].figures.get("stalled") else 0
            if stalls < _MAX_STALLS:
                return _result(summaries, continuation=call.continuation([at, stalls]))
            why = (
                f"The {stage} of {name} makes no progress: its next step needs more time than one "
                "invocation has. Check the connection's `timeout` and `rate`, or try later."
            )
            return _result(summaries, why, 1)
    return _result(summaries)


def _result(
    summaries: list[Summary],
    error: str | None = None,
    exit_status: int = 0,
    continuation: str | None = None,
) -> Result[RunRow]:
    ended = [
        summary.message for summary in summaries if summary.outcome is not RunOutcome.UNFINISHED
    ]
    lines = "\n".join(filter(None, (*ended, error))).splitlines()
    return Result(
        [cast(RunRow, summary.as_json()) for summary in summaries],
        "\n".join(dict.fromkeys(lines)) or None,
        max(exit_status, *(summary.exit_status for summary in summaries)),
        continuation,
    )
