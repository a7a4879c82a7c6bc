"""The commands that control a strategy (watermark, pause, unlock, rebind, rename), and `runs`."""

from typing import cast

from syncline.base.clock import Deadline
from syncline.base.errors import DeadlineExceededError, UsageError
from syncline.base.times import format_time
from syncline.commands.call import Call
from syncline.commands.paging import counted, page
from syncline.commands.result import Result
from syncline.commands.rows import MessageRow, PauseRow, RunRow, UnlockRow, WatermarkRow
from syncline.config.strategies import Strategy
from syncline.domain.progress import Control
from syncline.stages import rebind as rebinding
from syncline.stages import rename as renaming
from syncline.stages.pull.pull import set_watermark
from syncline.store.leases import TERM, LeaseBusyError

_MAX_RUNS = 500
_BUSY_WAIT = 5


def watermark(call: Call, time: str | None) -> Result[WatermarkRow]:
    run, wanted = call.run, call.time(time)
    zone, upstream = run.strategy.zone, run.strategy.mirror
    progress = run.store.states.progress(upstream)
    row = WatermarkRow(strategy=run.name, watermark=progress.read.watermark, timezone=str(zone))
    if wanted is None:
        return Result([row])
    if upstream != run.name:
        raise UsageError(f"{run.name} is fed by the mirror of {upstream}. Set its watermark.")
    # A pull by hand reads to the end of the second in which it was asked for.
    if wanted > run.clock.now() + 1:
        raise UsageError(
            f"{format_time(wanted, zone)} ({zone}) is in the future, so pulls would skip "
            "every change until then. Give a time in the past."
        )
    run.check_bindings(progress)
    set_watermark(run, wanted)
    was = progress.read.watermark
    undo = None if was is None else f"To go back: syncline watermark {run.name} --set {was}"
    return Result([row | {"watermark": wanted, "was": was}], undo)


def pause(call: Call) -> Result[PauseRow]:
    run = call.run
    when = format_time(run.clock.now(), run.strategy.zone)

    def stop(control: Control) -> None:
        control.paused = control.paused or f"`pause` was run at {when}."

    run.store.states.control(run.name, stop)
    return Result(
        [{"strategy": run.name, "paused": True}],
        f"{run.name} is paused until `syncline resume {run.name}`. A run in progress will finish.",
    )


def resume(call: Call) -> Result[PauseRow]:
    run = call.run

    def restart(control: Control) -> None:
        if control.paused:
            control.paused, control.halted = None, False
            control.scheduled_since = int(run.clock.now())

    run.store.states.control(run.name, restart)
    disabled = " It has `enabled: false`, so the schedule still does not run it."
    message = f"{run.name} is no longer paused." + disabled * (not run.strategy.enabled)
    return Result([{"strategy": run.name, "paused": False}], message)


def unlock(call: Call) -> Result[UnlockRow]:
    name = call.strategy.name
    freed = call.runtime.store.states.unlock(name)
    message = (
        f"Freed the leases of {name}: {', '.join(freed)}."
        if freed
        else f"No run of {name} held a lease."
    )
    return Result([{"strategy": name, "unlocked": freed}], message)


def rebind(call: Call, *, fresh: bool) -> Result[MessageRow]:
    try:
        done = rebinding.rebind(call.run, fresh=fresh)
    except DeadlineExceededError:
        return Result(continuation=call.continuation(None))
    return Result([{"strategy": call.run.name, "message": done}], done)


def rename(call: Call, old: str) -> Result[MessageRow]:
    runtime, name, waited = call.runtime, call.strategy.name, call.position or 0
    try:
        renaming.rename(runtime.store, old, call.strategy, Deadline(runtime.clock, call.reply_by))
    except DeadlineExceededError:
        return Result(continuation=call.continuation(0))
    except LeaseBusyError:
        if waited > TERM:  # By now, the lease of a dead run would have expired.
            raise
        runtime.clock.sleep(_BUSY_WAIT)
        return Result(continuation=call.continuation(waited + _BUSY_WAIT))
    message = f"{name} now has the records, jobs and history of {old}."
    return Result([{"strategy": name, "message": message}], message)


def runs(call: Call, limit: int) -> Result[RunRow]:
    return page(call, counted(lambda: latest_runs(call, call.strategy, limit)))


def latest_runs(call: Call, strategy: Strategy, limit: int) -> list[RunRow]:
    if not 0 < limit <= _MAX_RUNS:
        raise UsageError(f"The limit must be a whole number from 1 to {_MAX_RUNS}, not {limit}.")
    found = call.runtime.store.states.runs(strategy.name, limit)
    return [cast(RunRow, run | {"timezone": strategy.timezone}) for run in found]
