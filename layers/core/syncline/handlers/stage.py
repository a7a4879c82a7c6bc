"""A stage's function: a tick starts what is due, and any other event runs one strategy."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.logs import Log
from syncline.handlers.invocation import Handler, deadline_of, encodable, entry_point, is_tick
from syncline.handlers.telemetry import publish
from syncline.handlers.wiring import Deployment, deployment
from syncline.stages.scheduler import WAKES
from syncline.store.aws import plain_errors

if TYPE_CHECKING:
    from syncline.stages.runner import Summary

_FLAGS = ("scheduled", "force")


def stage_handler(stage: str) -> Handler:
    @entry_point
    def handler(event: Json, context: Any) -> JsonObject:
        here = deployment()
        if is_tick(event):
            due = here.agenda().due(stage)
            _start(here, stage, due)
            return {"stage": stage, "started": due}
        _check(stage, event)
        name, deadline = event["strategy"], deadline_of(context)
        if event.get("scheduled"):
            return _run_if_due(here, stage, name, deadline)
        here.secrets.forget()  # Whoever runs it by hand may have just changed the secret.
        force, now = event.get("force", False), here.clock.now()
        return _run(here, stage, name, deadline=deadline, force=force, asked_at=now)

    return handler


def _check(stage: str, event: Json) -> None:
    if not (
        isinstance(event, dict)
        and isinstance(event.get("strategy"), str)
        and all(key in _FLAGS and isinstance(event[key], bool) for key in {*event} - {"strategy"})
    ):
        raise UsageError(
            f"The {stage} function takes the schedule's tick, or an event such as "
            '{"strategy": "customers"}, with at most "force": true beside it. '
            "Other commands go to the ops function."
        )


def _run_if_due(here: Deployment, stage: str, name: str, latest: float) -> JsonObject:
    agenda = here.agenda()
    # An event may come twice, or late.
    if not agenda.is_due(stage, name):
        return {"strategy": name, "stage": stage, "outcome": "not due"}
    return _run(here, stage, name, by_hand=False, deadline=agenda.deadline(stage, name, latest))


def _run(here: Deployment, stage: str, name: str, **how: Any) -> JsonObject:
    # Imported here, since a tick does without them.
    from syncline.stages.run import Options
    from syncline.stages.runner import RunOutcome, run_stage

    options = Options(**how)
    summary = run_stage(here.runtime, stage, name, options)
    if summary.outcome is RunOutcome.FAILED and not options.by_hand and here.secrets.has_changed():
        summary = run_stage(here.runtime, stage, name, options)
    _count(here, summary)
    if here.is_scheduled and summary.outcome not in (RunOutcome.BUSY, RunOutcome.PAUSED):
        _wake(here, stage, name)
    # The health check has an alarm for every other way to fail.
    if summary.crashed:
        raise SynclineError(summary.message)
    reply: JsonObject = encodable(summary.as_json())
    return reply


def _count(here: Deployment, summary: "Summary") -> None:
    if summary.stage == "deliver":
        publish(here, {"DocumentsDelivered": summary.figures.get("done", 0)})
    elif summary.stage != "generate":
        changes = (summary.figures.get(kind, 0) for kind in ("created", "updated", "deleted"))
        publish(here, {"RecordsChanged": sum(changes)})


def _wake(here: Deployment, stage: str, name: str) -> None:
    """Starts what this run made due, or kept from its tick by holding the lease."""
    if not WAKES[stage]:
        return
    try:
        agenda = here.agenda()
        for following in WAKES[stage]:
            # A mirror may feed or unblock any strategy's jobs.
            names = [entry.name for entry in here.timetable] if following == "generate" else [name]
            _start(here, following, [one for one in names if agenda.is_due(following, one)])
    except SynclineError as error:
        message = "The next stage was not woken. Its own tick starts it within a minute."
        Log(strategy=name, stage=stage).warning(message, error=str(error))


def _start(here: Deployment, stage: str, names: Sequence[str]) -> None:
    """One asynchronous invocation for each. One that cannot start keeps no other back."""
    failure = None
    for name in names:
        function = here.variables[f"SYNCLINE_{stage.upper()}_FUNCTION"]
        payload = json.dumps({"strategy": name, "scheduled": True})
        try:
            with plain_errors(f"Function {function}"):
                here.client("lambda").invoke(
                    FunctionName=function, InvocationType="Event", Payload=payload
                )
        except SynclineError as error:
            failure = error
    if failure:
        raise failure
