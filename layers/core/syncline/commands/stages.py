"""The stages, run by hand and followed to their end."""

from collections.abc import Sequence
from dataclasses import replace

from syncline.base.errors import UsageError
from syncline.commands.call import Call
from syncline.commands.result import Result
from syncline.stages.runner import RunOutcome, Summary, run_stage

_MOST_STALLS = 3
_BUSY_WAIT = 5
_TOTALS = ("records", "watermark", "throttled")  # figures that say nothing of one run's work


def one_stage(call: Call) -> Result:
    return _in_turn(call, [call.command])


def all_stages(call: Call) -> Result:
    strategy = call.strategy
    stages = [] if strategy.source.mirror else ["pull"]
    if strategy.target:
        stages += ["generate", "deliver"]
    elif any(strategy.hooks.values()):
        stages += ["deliver"]  # for what its hooks deferred
    return _in_turn(call, stages)


def _in_turn(call: Call, stages: Sequence[str]) -> Result:
    """A stage that fails does not keep the later ones from doing what they can."""
    force, name = call.arguments.get("force", False), call.strategy.name
    options = replace(call.options, force=force, start=call.time("from"), end=call.time("to"))
    first, stalls = call.place or (0, 0)
    summaries: list[Summary] = []
    for at, stage in enumerate(stages[first:], first):
        if summaries and call.is_late:
            return _told(summaries, continuation=call.continuation([at, 0]))
        try:
            summaries.append(run_stage(call.runtime, stage, name, options))
        except UsageError as error:
            if not summaries:
                raise
            return _told(summaries, str(error), error.exit_status)
        if summaries[-1].outcome is RunOutcome.BUSY and call.place and at == first:
            # A scheduled run has slipped in between two invocations, and this work is half done.
            call.runtime.clock.sleep(_BUSY_WAIT)
            return Result(continuation=call.continuation([at, stalls]))
        if summaries[-1].outcome is RunOutcome.PAUSED:
            break
        if summaries[-1].outcome is RunOutcome.UNFINISHED:
            stalls = stalls + 1 if _stalled(call, summaries[-1]) else 0
            if stalls < _MOST_STALLS:
                return _told(summaries, continuation=call.continuation([at, stalls]))
            why = (
                f"The {stage} of {name} gets nowhere: its next step needs more time than one "
                "invocation has. Check the connection's `timeout` and `rate`, or try later."
            )
            return _told(summaries, why, 1)
    return _told(summaries)


def _stalled(call: Call, summary: Summary) -> bool:
    worked = any(figure for key, figure in summary.figures.items() if key not in _TOTALS)
    return not worked and not call.is_late


def _told(
    summaries: list[Summary],
    fault: str | None = None,
    exit_status: int = 0,
    continuation: str | None = None,
) -> Result:
    ended = [
        summary.message for summary in summaries if summary.outcome is not RunOutcome.UNFINISHED
    ]
    lines = "\n".join(filter(None, (*ended, fault))).splitlines()
    return Result(
        [summary.as_json() for summary in summaries],
        "\n".join(dict.fromkeys(lines)) or None,
        max(exit_status, *(summary.exit_status for summary in summaries)),
        continuation,
    )
