"""Every change that a job can go through."""

from dataclasses import replace

from syncline.jobs.model import ACTIVE, Action, Intent, Job, PendingWrite, Plan, Sent, State

LONGEST_BACKOFF = 6 * 3600
_REKEYED = (
    "The number that `find` asks for has changed since the document was delivered. "
    "`resend` this job to update that document, or `skip` it."
)
_MOST_OWN_WRITES = 2
_WRITE_BACK_LOOP = (
    "Each write to this record changes what is to be written next, so the writes would never "
    "end. Keep the fields that this strategy writes out of its own mapping, then `retry`."
)
_WRITE_NOT_KEPT = (
    "The record lost the written values three times in a row, so the writes might never end. "
    "Check that the system stores these fields as they are sent, then `resend` this job."
)
_SKIPPED_IN_DOUBT = "The send was in doubt when the job was skipped."


def set_state(
    job: Job, state: State, now: float, error: str | None = None, due: float | None = None
) -> Job:
    stays = job.since and (state is job.state or {state, job.state} <= ACTIVE)
    if state in ACTIVE and due is None:
        due = now
    return replace(job, state=state, error=error, due=due, since=job.since if stays else int(now))


def derive_state(job: Job, now: float) -> Job:
    """The state that follows from the plan and from what the target holds, with no doubt left."""
    plan, sent = job.plan, job.sent
    if plan.intent in (Intent.WAIT, Intent.BUILD_FAILED):
        state = State.BLOCKED if plan.intent is Intent.WAIT else State.FAILED
        return set_state(job, state, now, plan.reason)
    if plan.intent is Intent.SEND and sent and _is_rekeyed(sent, plan):
        return set_state(job, State.ORPHANED, now, _REKEYED)
    if job.action is None:
        return _settled(job, now)
    if job.late_write_until > now and job.late_write_digest != plan.digest:
        wait = "An earlier write may still land, so this one waits until `settle` has passed."
        return set_state(job, State.RETRY, now, wait, job.late_write_until)
    return set_state(job, State.QUEUED, now)


def _is_rekeyed(sent: Sent, plan: Plan) -> bool:
    """Keys that different `find` settings gave cannot be compared."""
    return sent.find_config_hash == plan.find_config_hash and sent.key != plan.key


def _settled(job: Job, now: float) -> Job:
    if job.plan.intent is Intent.SEND:
        return set_state(replace(job, plan=replace(job.plan, request=None)), State.DONE, now)
    if job.sent and job.plan.intent is Intent.FULFILLED:
        return set_state(job, State.DONE, now)
    if job.sent:
        return set_state(job, State.ORPHANED, now, job.plan.reason)
    if job.former_receipt and job.plan.intent is Intent.REMOVE:
        return set_state(job, State.DONE, now)
    return set_state(job, State.SKIPPED, now, job.plan.reason)


def admit(job: Job) -> Job:
    """A person allows the first send, although the record is old or replaces another."""
    return replace(job, admitted=True)


def link_input(job: Job, number: str | None, ids: tuple[str, ...], input_digest: str) -> Job:
    """Note which records, in which state, the job is being built from."""
    return replace(job, number=number, ids=ids or job.ids, input_digest=input_digest)


def rekey(job: Job, key: str | None, find_config_hash: str) -> Job:
    """The `find` settings changed, and this is what they call the delivered document."""
    sent = job.sent and replace(job.sent, key=key, find_config_hash=find_config_hash)
    return replace(job, sent=sent)


def track_own_writes(job: Job, plan: Plan, record_version: str) -> tuple[Job, Plan]:
    """Count the write-backs that caused another one, and fail the plan if they form a loop."""
    if not job.sent or plan.intent is not Intent.SEND:
        return job, plan
    is_own_write = job.own_write_version == record_version
    if plan.digest == job.sent.digest:
        reset = replace(job, own_write_count=0, own_write_version=None)
        return reset if is_own_write else job, plan
    count = job.own_write_count + 1 if is_own_write else 0
    if count > _MOST_OWN_WRITES:
        plan = Plan(Intent.BUILD_FAILED, _WRITE_BACK_LOOP)
    return replace(job, own_write_count=count, own_write_version=None), plan


def write_again(job: Job, plan: Plan, *, may_be_loop: bool) -> tuple[Job, Plan]:
    """The record has lost what a write-back wrote, so even the same request is sent again."""
    count = job.own_write_count + 1 if may_be_loop else 0
    if count > _MOST_OWN_WRITES:
        return job, Plan(Intent.BUILD_FAILED, _WRITE_NOT_KEPT)
    sent = job.sent and replace(job.sent, digest="")
    return replace(job, sent=sent, plan=replace(job.plan, digest=""), own_write_count=count), plan


def confirm_write(job: Job) -> Job:
    """The record has what a write-back wrote, so the writes so far were no loop."""
    return replace(job, own_write_count=0)


def wait_for(job: Job, waits: tuple[str, ...]) -> Job:
    """Note what can change the job's plan, besides its own records."""
    return replace(job, waits_for=waits)


def hold(job: Job, plan: Plan, now: float, until: float) -> Job:
    """Its rows are still changing. A job with nothing to send stays as it is meanwhile."""
    if job.since and job.state in (State.DONE, State.ORPHANED, State.SKIPPED):
        return job
    job = replan(job, plan, now)
    # It counts as blocked from the end of the wait, so that a long `gather.wait` raises no concern.
    return replace(job, since=max(job.since, int(until))) if job.state is State.BLOCKED else job


def reconsider(job: Job, plan: Plan, now: float, *, may_update: bool) -> Job:
    """Something that the job waited for has changed, and its own records have not.

    That can update a delivered document, but never orphans it, or reopens a job that was given up.
    """
    if job.is_given_up:
        return job
    if job.may_be_in_target and job.plan.intent is Intent.SEND:
        is_update = may_update and plan.intent is Intent.SEND and plan.key == job.plan.key
        return replan(job, plan, now) if is_update else job
    return replan(job, plan, now)


def replan(job: Job, plan: Plan, now: float) -> Job:
    """The record changed. A plan like the last one leaves the job as it is."""
    if job.since and replace(plan, request=None) == replace(job.plan, request=None):
        return job
    if job.pending_write and job.state is not State.SKIPPED:
        return replace(job, plan=plan)
    return retry(job, plan, now)


def retry(job: Job, plan: Plan, now: float) -> Job:
    job = replace(job, plan=plan)
    if job.pending_write:
        error = _SKIPPED_IN_DOUBT if job.state is State.SKIPPED else job.error
        return job if job.state is State.UNKNOWN else set_state(job, State.RETRY, now, error)
    job = derive_state(job, now)
    return replace(job, attempts=0) if job.state in ACTIVE else job


def resend(job: Job, plan: Plan, now: float) -> Job:
    """A person wants the document updated, even to the same content or under another number."""
    if job.sent and plan.intent is Intent.SEND:
        job = replace(job, sent=replace(job.sent, digest="", key=plan.key))
    return retry(job, plan, now)


def still_skipped(before: Job, job: Job) -> Job:
    """A send that was under way when its job was given up does not bring it back."""
    if before.state is not State.SKIPPED or job.state in (State.DONE, State.ORPHANED):
        return job
    return replace(job, state=before.state, since=before.since, error=before.error, due=None)


def begin_write(job: Job, doubt: PendingWrite, claims: tuple[str, ...], now: float) -> Job:
    job = replace(job, pending_write=doubt, claims=claims, attempts=job.attempts + 1)
    return set_state(job, State.SENDING, now)


def delayed(job: Job, until: float) -> Job:
    """The write that was begun has not left yet."""
    return replace(job, pending_write=job.pending_write and replace(job.pending_write, at=until))


def saved(job: Job, sent: Sent, receipt: str, now: float, *, steps_left: bool) -> Job:
    """The target holds `sent`. A plan made meanwhile follows as an update."""
    job = replace(
        job,
        sent=sent,
        receipt=receipt,
        pending_write=None,
        steps_left=steps_left,
        maybe_removed=False,
    )
    if job.action is Action.UPDATE:
        job = replace(job, attempts=0)
    return derive_state(job, now)


def removed(job: Job, now: float) -> Job:
    job = replace(job, former_receipt=job.receipt, receipt=None, sent=None, pending_write=None)
    return derive_state(replace(job, claims=(), steps_left=False, maybe_removed=False), now)


def finished(job: Job, now: float) -> Job:
    return derive_state(replace(job, steps_left=False), now)


def in_doubt(job: Job, error: str, now: float, *, counts_as_attempt: bool) -> Job:
    doubt = job.pending_write and replace(
        job.pending_write, at=max(job.pending_write.at, now), counts_as_attempt=counts_as_attempt
    )
    return set_state(replace(job, pending_write=doubt), State.RETRY, now, error)


def unsent(job: Job) -> Job:
    """The write in doubt certainly changed nothing."""
    return replace(job, pending_write=None, claims=job.claims if job.sent else ())


def expect_late_write(job: Job, sent: Sent, until: float) -> Job:
    """A write for `sent` got no answer, and may still land."""
    return replace(job, late_write_digest=sent.digest, late_write_until=until)


def maybe_sent(job: Job, settle: float) -> Job:
    """The write in doubt can safely be made again, so there is no need to know."""
    assert job.pending_write is not None
    sent = replace(job.sent or job.pending_write.sent, digest="")
    late = expect_late_write(job, job.pending_write.sent, job.pending_write.at + settle)
    maybe_removed = job.maybe_removed or job.pending_write.action is Action.REMOVE
    return replace(late, pending_write=None, sent=sent, maybe_removed=maybe_removed)


def uncounted(job: Job) -> Job:
    return replace(job, attempts=max(job.attempts - 1, 0))


def not_sent(job: Job, now: float) -> Job:
    """The write in doubt never landed, through no fault of the record."""
    return derive_state(uncounted(unsent(job)), now)


def postponed(job: Job, error: str | None, now: float) -> Job:
    """Nothing could be done now, through no fault of the record. It joins the back of the queue."""
    if job.pending_write is None:
        job = derive_state(job, now)
        if job.state is not State.QUEUED or error is None:
            return job
    return set_state(job, State.RETRY, now, error)


def failed(job: Job, tried: str, error: str, now: float) -> Job:
    """Trying the plan with the digest `tried` again would not help."""
    if job.plan.digest != tried:
        return derive_state(replace(job, attempts=0), now)
    return set_state(job, State.FAILED, now, error)


def refused(job: Job, tried: str, error: str, at: float, attempts: int, backoff: float) -> Job:
    if job.plan.digest != tried or job.attempts >= attempts:
        return failed(job, tried, error, at)
    return set_state(job, State.RETRY, at, error, at + wait_after(job.attempts, backoff))


def wait_after(attempts: int, backoff: float) -> float:
    return min(backoff * (1 << max(attempts - 1, 0)), max(backoff, LONGEST_BACKOFF))
