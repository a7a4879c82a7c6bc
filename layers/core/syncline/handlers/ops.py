"""The ops function: every operator's command, and the scheduled health check."""

from collections import Counter
from typing import Any

from syncline import commands
from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.logs import Log
from syncline.base.redaction import redact
from syncline.commands.alerts import send_alerts
from syncline.commands.causes import file_causes
from syncline.commands.health import Concern, check_health, failing_robots, robot_concern
from syncline.handlers.deployment import Deployment, current_deployment
from syncline.handlers.invocation import deadline_of, encodable, entry_point, is_tick
from syncline.handlers.telemetry import publish
from syncline.stages.run import Options


@entry_point
def handler(event: Json, context: Any) -> Json:
    deployment = current_deployment()
    if is_tick(event):
        return encodable(_check_health(deployment))
    exact = False
    if isinstance(event, dict):
        event = dict(event)
        exact = event.pop("exact", False)
    result = _execute(deployment, event, deadline_of(context))
    return {"exact": exactjson.dumps(result).decode()} if exact else encodable(result)


def _execute(deployment: Deployment, event: Json, deadline: float) -> JsonObject:
    deployment.secrets.clear_cache()  # The operator may have just changed the secret.
    options = Options(deadline=deadline, asked_at=deployment.clock.now())
    try:
        result = commands.execute(deployment.runtime, event, options).as_json()
    except UsageError as error:
        result = {"rows": [], "message": redact(str(error)), "exit_status": 2, "continue": None}
    if result["message"] and result["exit_status"]:
        result["message"] = deployment.secrets.with_advice(result["message"])
    return result


def _check_health(deployment: Deployment) -> JsonObject:
    runtime = deployment.runtime
    health = check_health(runtime)
    # Reported first, so that the alarms do not depend on the robots.
    rows = _report(deployment, health.concerns)
    send_alerts(runtime, health)
    rows += _report(deployment, [robot_concern(*one) for one in failing_robots(runtime).items()])
    for name, snapshot in health.snapshots.items():
        file_causes(runtime.store, name, snapshot.open_jobs)
    return {"concerns": redact(rows)}


def _report(deployment: Deployment, found: list[Concern]) -> list[JsonObject]:
    """Log each concern with its strategy, and publish a count of each kind for the alarms."""
    for concern in found:
        Log(strategy=concern.strategy).warning(concern.message, concern=concern.kind)
    publish(deployment.stack, Counter(concern.kind.capitalize() for concern in found))
    return [{"strategy": c.strategy, "kind": c.kind, "message": c.message} for c in found]
