"""Every change that a job can go through."""

from dataclasses import replace

from syncline.jobs.model import ACTIVE, Action, Intent, Job, PendingWrite, Plan, Sent, State

LONGEST_BACKOFF = 6 * 3600
_REKEYED = (
    "The number that `find` asks for has changed since the document was delivered. "
    "`resend` this job to update that document, or `skip` it."
)
_SKIPPED_IN_DOUBT = "The send was in doubt when the job was skipped."


def moved(
    job: Job, state: State, now: float, error: str | None = None, due: float | None = None
) -> Job:
    stays = job.since and (state is job.state or {state, job.state} <= ACTIVE)
    if state in ACTIVE and due is None:
        due = now
    return replace(job, state=state, error=error, due=due, since=job.since if stays else int(now))


def at_rest(job: Job, now: float) -> Job:
    """The state that follows from the plan and from what the target holds, with no doubt left."""
    plan, sent = job.plan, job.sent
    if plan.want in (Intent.WAIT, Intent.BUILD_FAILED):
        state = State.BLOCKED if plan.want is Intent.WAIT else State.FAILED
        return moved(job, state, now, plan.reason)
    if plan.want is Intent.SEND and sent and _is_rekeyed(sent, plan):
        return moved(job, State.ORPHANED, now, _REKEYED)
    if job.action is None:
        return _settled(job, now)
    if job.straggles_until > now and job.straggler != plan.digest:
        wait = "An earlier write may still land, so this one waits until `settle` has passed."
        return moved(job, State.RETRY, now, wait, job.straggles_until)
    return moved(job, State.QUEUED, now)


def _is_rekeyed(sent: Sent, plan: Plan) -> bool:
    """Keys that different `find` settings gave cannot be compared."""
    return sent.find_form == plan.find_form and sent.key != plan.key


def _settled(job: Job, now: float) -> Job:
    if job.plan.want is Intent.SEND:
        return moved(replace(job, plan=replace(job.plan, request=None)), State.DONE, now)
    if job.sent:
        return moved(job, State.ORPHANED, now, job.plan.reason)
    if job.former_receipt and job.plan.want is Intent.REMOVE:
        return moved(job, State.DONE, now)
    return moved(job, State.SKIPPED, now, job.plan.reason)


def planned(job: Job, plan: Plan, now: float) -> Job:
    """The record changed. A plan like the last one leaves the job as it is."""
    if job.since and replace(plan, request=None) == replace(job.plan, request=None):
        return job
    if job.doubt and job.state is not State.SKIPPED:
        return replace(job, plan=plan)
    return retried(job, plan, now)


def retried(job: Job, plan: Plan, now: float) -> Job:
    job = replace(job, plan=plan)
    if job.doubt:
        error = _SKIPPED_IN_DOUBT if job.state is State.SKIPPED else job.error
        return job if job.state is State.UNKNOWN else moved(job, State.RETRY, now, error)
    job = at_rest(job, now)
    return replace(job, attempts=0) if job.state in ACTIVE else job


def resent(job: Job, plan: Plan, now: float) -> Job:
    """A person wants the document updated, even to the same content or under another number."""
    if job.sent and plan.want is Intent.SEND:
        job = replace(job, sent=replace(job.sent, digest="", key=plan.key))
    return retried(job, plan, now)


def still_skipped(before: Job, job: Job) -> Job:
    """A send that was under way when its job was given up does not bring it back."""
    if before.state is not State.SKIPPED or job.state in (State.DONE, State.ORPHANED):
        return job
    return replace(job, state=before.state, since=before.since, error=before.error, due=None)


def begun(job: Job, doubt: PendingWrite, claims: tuple[str, ...], now: float) -> Job:
    job = replace(job, doubt=doubt, claims=claims, attempts=job.attempts + 1)
    return moved(job, State.SENDING, now)


def delayed(job: Job, until: float) -> Job:
    """The write that was begun has not left yet."""
    return replace(job, doubt=job.doubt and replace(job.doubt, at=until))


def saved(job: Job, sent: Sent, receipt: str, now: float, *, steps_left: bool) -> Job:
    """The target holds `sent`. A plan made meanwhile follows as an update."""
    job = replace(
        job, sent=sent, receipt=receipt, doubt=None, steps_left=steps_left, maybe_removed=False
    )
    if job.action is Action.UPDATE:
        job = replace(job, attempts=0)
    return at_rest(job, now)


def removed(job: Job, now: float) -> Job:
    job = replace(job, former_receipt=job.receipt, receipt=None, sent=None, doubt=None)
    return at_rest(replace(job, claims=(), steps_left=False, maybe_removed=False), now)


def finished(job: Job, now: float) -> Job:
    return at_rest(replace(job, steps_left=False), now)


def in_doubt(job: Job, error: str, now: float, *, blamed: bool) -> Job:
    doubt = job.doubt and replace(job.doubt, at=max(job.doubt.at, now), blamed=blamed)
    return moved(replace(job, doubt=doubt), State.RETRY, now, error)


def unsent(job: Job) -> Job:
    """The write in doubt certainly changed nothing."""
    return replace(job, doubt=None, claims=job.claims if job.sent else ())


def straggling(job: Job, sent: Sent, until: float) -> Job:
    """A write for `sent` got no answer, and may still land."""
    return replace(job, straggler=sent.digest, straggles_until=until)


def maybe_sent(job: Job, settle: float) -> Job:
    """The write in doubt can safely be made again, so there is no need to know."""
    assert job.doubt is not None
    sent = replace(job.sent or job.doubt.sent, digest="")
    late = straggling(job, job.doubt.sent, job.doubt.at + settle)
    maybe_removed = job.maybe_removed or job.doubt.action is Action.REMOVE
    return replace(late, doubt=None, sent=sent, maybe_removed=maybe_removed)


def uncounted(job: Job) -> Job:
    return replace(job, attempts=max(job.attempts - 1, 0))


def not_sent(job: Job, now: float) -> Job:
    """The write in doubt never landed, through no fault of the record."""
    return at_rest(uncounted(unsent(job)), now)


def postponed(job: Job, error: str | None, now: float) -> Job:
    """Nothing could be done now, through no fault of the record. It joins the back of the queue."""
    if job.doubt is None:
        job = at_rest(job, now)
        if job.state is not State.QUEUED or error is None:
            return job
    return moved(job, State.RETRY, now, error)


def failed(job: Job, tried: str, error: str, now: float) -> Job:
    """Trying the plan with the digest `tried` again would not help."""
    if job.plan.digest != tried:
        return at_rest(replace(job, attempts=0), now)
    return moved(job, State.FAILED, now, error)


def refused(job: Job, tried: str, error: str, at: float, attempts: int, backoff: float) -> Job:
    if job.plan.digest != tried or job.attempts >= attempts:
        return failed(job, tried, error, at)
    return moved(job, State.RETRY, at, error, at + wait_after(job.attempts, backoff))


def wait_after(attempts: int, backoff: float) -> float:
    return min(backoff * (1 << max(attempts - 1, 0)), max(backoff, LONGEST_BACKOFF))
