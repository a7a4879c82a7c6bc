"""A stage's function: a tick starts what is due, and any other event runs one strategy."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from syncline.base.errors import SynclineError, ThrottledError, UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.logs import Log
from syncline.handlers.deployment import Deployment, current_deployment
from syncline.handlers.invocation import Handler, deadline_of, encodable, entry_point, is_tick
from syncline.handlers.telemetry import publish
from syncline.store.aws import error_code, plain_errors

if TYPE_CHECKING:
    from syncline.stages.runner import Summary

_FLAGS = ("scheduled", "force")


def stage_handler(stage: str) -> Handler:
    @entry_point
    def handler(event: Json, context: Any) -> JsonObject:
        deployment = current_deployment()
        if is_tick(event):
            due = deployment.scheduler().due(stage)
            _start(deployment, stage, due)
            return {"stage": stage, "started": due}
        _check_event(stage, event)
        name, deadline = event["strategy"], deadline_of(context)
        if event.get("scheduled"):
            return _run_if_due(deployment, stage, name, deadline)
        deployment.secrets.clear_cache()  # The operator may have just changed the secret.
        force, now = event.get("force", False), deployment.clock.now()
        return _run(deployment, stage, name, deadline=deadline, force=force, asked_at=now)

    return handler


def _check_event(stage: str, event: Json) -> None:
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


def _run_if_due(deployment: Deployment, stage: str, name: str, latest: float) -> JsonObject:
    scheduler = deployment.scheduler()
    # An event may come twice, or late.
    if not scheduler.is_due(stage, name):
        return {"strategy": name, "stage": stage, "outcome": "not due"}
    return _run(
        deployment, stage, name, by_hand=False, deadline=scheduler.deadline(stage, name, latest)
    )


def _run(deployment: Deployment, stage: str, name: str, **how: Any) -> JsonObject:
    # Imported here, since a tick does not need them.
    from syncline.stages.run import Options
    from syncline.stages.runner import RunOutcome, run_stage

    options = Options(**how)
    summary = run_stage(deployment.runtime, stage, name, options)
    if (
        summary.outcome is RunOutcome.FAILED
        and not options.by_hand
        and deployment.secrets.has_changed()
    ):
        summary = run_stage(deployment.runtime, stage, name, options)
    _publish_counts(deployment, summary)
    if deployment.is_scheduled and summary.outcome not in (RunOutcome.BUSY, RunOutcome.PAUSED):
        _wake(deployment, summary)
    # The health check has an alarm for every other way to fail.
    if summary.crashed:
        raise SynclineError(summary.message)
    reply: JsonObject = encodable(summary.as_json())
    return reply


def _publish_counts(deployment: Deployment, summary: "Summary") -> None:
    if summary.stage == "deliver":
        publish(deployment.stack, {"DocumentsDelivered": summary.metrics.get("done", 0)})
    elif summary.stage != "generate":
        publish(deployment.stack, {"RecordsChanged": _records_changed(summary)})


def _records_changed(summary: "Summary") -> int:
    return sum(summary.metrics.get(kind, 0) for kind in ("created", "updated", "deleted"))


def _wake(deployment: Deployment, summary: "Summary") -> None:
    """Start the stages that this run made due, or that had to wait for its lease."""
    stage, name, changed = summary.stage, summary.strategy, _records_changed(summary) > 0
    if stage == "generate" and not any(summary.metrics.values()):
        return  # It changed no job, so there is no need to search the queue.
    try:
        for following, names in deployment.scheduler().due_after(stage, name, changed=changed):
            _start(deployment, following, names)
    except SynclineError as error:
        message = "The next stage was not woken. Its own tick starts it within a minute."
        Log(strategy=name, stage=stage).warning(message, error=str(error))


def _start(deployment: Deployment, stage: str, names: Sequence[str]) -> None:
    """Invoke the stage for each strategy. If one cannot start, the others are still tried."""
    failure = None
    for name in names:
        try:
            _invoke(deployment, stage, name)
        except ThrottledError:
            raise  # The client has retried already, and more calls would be throttled too.
        except SynclineError as error:
            failure = error
    if failure:
        raise failure


def _invoke(deployment: Deployment, stage: str, name: str) -> None:
    function = deployment.variables[f"SYNCLINE_{stage.upper()}_FUNCTION"]
    payload = json.dumps({"strategy": name, "scheduled": True})
    with plain_errors(f"Function {function}"):
        try:
            client = deployment.store.aws.client("lambda")
            client.invoke(FunctionName=function, InvocationType="Event", Payload=payload)
        except ClientError as error:
            if error_code(error) != "TooManyRequestsException":
                raise
            raise ThrottledError(
                f"Lambda keeps throttling {function}, so {name} was not started. The next tick "
                "tries again. If this lasts, raise the account's quota of concurrent executions."
            ) from None
