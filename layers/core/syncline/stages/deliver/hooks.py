"""The hooks that run in the middle of a send. Those after a success run as a task."""

from dataclasses import replace

from syncline.base.errors import DeadlineExceededError, HookError, TransientError
from syncline.base.exactjson import Json, JsonObject, copy
from syncline.domain.sending import Outcome, Verdict
from syncline.hooks import Hook
from syncline.hooks.runner import call
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.deliver.receipts import AFTER_SEND, hook_job


def before_send(delivery: Delivery) -> JsonObject:
    """The planned request, as `BeforeTargetInvoke` leaves it."""
    request: JsonObject = copy(delivery.job.plan.request)
    job = hook_job(replace(delivery.job, attempts=delivery.job.attempts + 1))
    for kind in delivery.run.hooks("BeforeTargetInvoke"):
        request = _ran(delivery, kind, request=request, job=job).request
    return request


def after_a_failure(
    delivery: Delivery, request: JsonObject, outcome: Outcome
) -> tuple[Outcome, list[str]]:
    """Show a failed reply to the hooks. If one makes it a success, also give those not yet run."""
    names = delivery.run.strategy.hooks.get(AFTER_SEND, [])
    response, job = copy(outcome.response), hook_job(delivery.job)
    for done, kind in enumerate(delivery.run.hooks(AFTER_SEND), 1):
        try:
            hook = _ran(delivery, kind, request=copy(request), response=response, ok=False, job=job)
        except (HookError, TransientError, DeadlineExceededError) as error:
            return replace(outcome, error=f"{outcome.error}\nThen: {error}"), []
        response = vars(hook)["response"]
        if response != outcome.response or vars(hook)["ok"]:
            judged = delivery.target.judge(response, delivery.document(request))
            if judged.ok:
                return judged, names[done:]
            # A success that names no receipt is for `find` to settle.
            if judged.verdict is Verdict.FAULT or vars(hook)["ok"]:
                outcome = replace(outcome, verdict=Verdict.FAULT)
    return outcome, []


def _ran(delivery: Delivery, kind: type[Hook], **seen: Json) -> Hook:
    hook = delivery.run.hook_factory.make(
        kind, job_id=delivery.job.id, history=delivery.story, **seen
    )
    call(hook)
    return hook
