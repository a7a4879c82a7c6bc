"""Makes a manual run exit 1 while any job is `failed` or `unknown`, or documents overlap."""

from collections.abc import Iterable

from syncline.jobs.model import State
from syncline.stages.run import RunContext
from syncline.store.queue import Slot
from syncline.store.store import Store

_NEXT_STEP = {State.FAILED: "retry", State.UNKNOWN: "resolve"}
_PARTS_NAMED = 5


def report_stuck_jobs(run: RunContext, store: Store) -> None:
    if not (run.options.by_hand and run.options.is_last_stage):
        return
    name, queue = run.strategy.name, store.queue(run.strategy.name)
    stuck = queue.count_stuck(_NEXT_STEP)
    for state, command in _NEXT_STEP.items():
        if count := stuck[state]:
            run.report.stuck.append(
                f"{name} has {count} {state} job(s). See `syncline jobs {name} --state "
                f"{state}`, then `{command}`."
            )
    has_parts = store.states.progress(name).control.has_parts
    if has_parts and (message := overlap_message(name, queue.open())):
        run.report.stuck.append(message)


def overlap_message(strategy: str, slots: Iterable[Slot]) -> str | None:
    """Name the parts whose documents may still hold lines that have moved to another part."""
    ids = sorted(slot.id for slot in slots if slot.has_overlap)
    if not ids:
        return None
    return (
        f"Lines may be in two documents: they have moved, and the documents of {len(ids)} job(s) "
        f"were not corrected, such as {', '.join(ids[:_PARTS_NAMED])}. `syncline trace {ids[0]}` "
        f"shows why. Fix that cause, or correct each document in the target and run "
        f"`syncline skip {strategy} ID`."
    )
