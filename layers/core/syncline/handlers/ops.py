"""The ops function: every operator's command, and the scheduled health check."""

from collections import Counter
from typing import Any

from syncline import commands
from syncline.base import exactjson
from syncline.base.errors import UsageError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.logs import Log
from syncline.base.redaction import redact
from syncline.commands.health import concerns
from syncline.handlers.invocation import deadline_of, encodable, entry_point, is_tick
from syncline.handlers.telemetry import publish
from syncline.handlers.wiring import Deployment, deployment
from syncline.stages.run import Options


@entry_point
def handler(event: Json, context: Any) -> Json:
    here = deployment()
    if is_tick(event):
        return encodable(_check_health(here))
    exact = False
    if isinstance(event, dict):
        event = dict(event)
        exact = event.pop("exact", False)
    result = _execute(here, event, deadline_of(context))
    return {"exact": exactjson.dumps(result).decode()} if exact else encodable(result)


def _execute(here: Deployment, event: Json, deadline: float) -> JsonObject:
    here.secrets.forget()  # The operator may have just changed the secret.
    options = Options(deadline=deadline, asked_at=here.clock.now())
    try:
        result = commands.execute(here.runtime, event, options).as_json()
    except UsageError as error:
        result = {"rows": [], "message": redact(str(error)), "exit_status": 2, "continue": None}
    if result["message"]:
        result["message"] = here.secrets.explain(result["message"])
    return result


def _check_health(here: Deployment) -> JsonObject:
    """Each kind of concern is a metric with an alarm. The log line names the strategy."""
    found = concerns(here.runtime)
    for concern in found:
        Log(strategy=concern.strategy).warning(concern.message, concern=concern.kind)
    publish(here, Counter(concern.kind.capitalize() for concern in found))
    rows = [{"strategy": c.strategy, "kind": c.kind, "message": c.message} for c in found]
    return {"concerns": redact(rows)}
