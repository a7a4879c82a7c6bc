"""The commands that run stages by hand, in as many invocations as the work needs."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import cast

from syncline.base.errors import SynclineError, UsageError
from syncline.commands.call import Call
from syncline.commands.result import Result
from syncline.commands.rows import ProgressRow, RunRow
from syncline.stages.runner import RunOutcome, Summary, run_stage
from syncline.store.leases import TERM

_MAX_STALLS = 3
_BUSY_WAIT = 5
_PROGRESS, _SAVE_SECONDS = "progress", 2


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
            with _reporting(call, stage) as on_progress:
                reporting = replace(
                    options, on_progress=on_progress, is_last_stage=at == len(stages) - 1
                )
                summaries.append(run_stage(call.runtime, stage, name, reporting))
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
            stalls = stalls + 1 if summaries[-1].metrics.get("stalled") else 0
            if stalls < _MAX_STALLS:
                return _result(summaries, continuation=call.continuation([at, stalls]))
            why = (
                f"The {stage} of {name} makes no progress: its next step needs more time than one "
                "invocation has. Check the connection's `timeout` and `rate`, or try later."
            )
            return _result(summaries, why, 1)
    return _result(summaries)


def progress(call: Call) -> Result[ProgressRow]:
    saved = call.runtime.store.states.checkpoint(call.strategy.name, _PROGRESS)
    # A function that was killed leaves its last metrics behind.
    return Result([saved["row"]] if saved and saved["until"] > call.runtime.clock.now() else [])


@contextmanager
def _reporting(call: Call, stage: str) -> Iterator[Callable[[int, int | None], None] | None]:
    """Gives the stage's `on_progress`. In a function, that stores the metrics for `progress`."""
    if call.options.on_stage:
        call.options.on_stage(stage)
    if call.options.on_progress or not math.isfinite(call.options.deadline):
        yield call.options.on_progress
        return
    states, clock, name = call.runtime.store.states, call.runtime.clock, call.strategy.name
    began = saved_at = clock.now()

    def save(done: int, total: int | None) -> None:
        nonlocal saved_at
        if clock.now() - saved_at >= _SAVE_SECONDS:
            saved_at = clock.now()
            row = ProgressRow(strategy=name, stage=stage, done=done, total=total)
            with suppress(SynclineError):  # The work goes on without it.
                states.save_checkpoint(name, _PROGRESS, {"row": row, "until": int(saved_at) + TERM})

    yield save
    if saved_at > began:
        with suppress(SynclineError):
            states.drop_checkpoints(name, _PROGRESS)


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
