"""Runs the hooks before a send, and after a failed one. Those after a success run as a task."""

from dataclasses import replace

from syncline.base.errors import DeadlineExceededError, HookError, TransientError
from syncline.base.exactjson import Json, JsonObject, copy
from syncline.domain.sending import Outcome, Verdict
from syncline.hooks import Hook
from syncline.hooks.runner import call
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.hook_tasks import AFTER_SEND, job_for_hooks

BEFORE_SEND = "BeforeTargetInvoke"


def run_before_send(delivery: Delivery) -> JsonObject:
    """Return the planned request, as the `BeforeTargetInvoke` hooks leave it."""
    request: JsonObject = copy(delivery.job.plan.request)
    job = job_for_hooks(delivery.job, attempt=delivery.job.attempts + 1)
    for kind in delivery.context.hooks.at(BEFORE_SEND):
        request = _run(delivery, kind, request=request, job=job).request
    return request


def run_after_failure(
    delivery: Delivery, request: JsonObject, outcome: Outcome
) -> tuple[Outcome, list[str]]:
    """Show a failed reply to the hooks. If one makes it a success, also return the later hooks."""
    names = delivery.context.run.strategy.hooks.get(AFTER_SEND, [])
    response, job = copy(outcome.response), job_for_hooks(delivery.job)
    for done, kind in enumerate(delivery.context.hooks.at(AFTER_SEND), 1):
        try:
            hook = _run(delivery, kind, request=copy(request), response=response, ok=False, job=job)
        except (HookError, TransientError, DeadlineExceededError) as error:
            return replace(outcome, error=f"{outcome.error}\nThen: {error}"), []
        response, is_ok = vars(hook)["response"], vars(hook)["ok"]
        if response != outcome.response or is_ok:
            judged = delivery.target.parse_response(response, delivery.document(request))
            if judged.ok:
                return judged, names[done:]
            # A success that names no receipt is for `find` to settle.
            if judged.verdict is Verdict.FAULT or is_ok:
                outcome = replace(outcome, verdict=Verdict.FAULT)
    return outcome, []


def _run(delivery: Delivery, kind: type[Hook], **attributes: Json) -> Hook:
    hooks = delivery.context.hooks
    hook = hooks.make(kind, job_id=delivery.job.id, history=delivery.history, **attributes)
    call(hook)
    return hook
