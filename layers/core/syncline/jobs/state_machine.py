"""Every change that a job can go through, as pure functions. docs/job-states.md has the diagram.

Each public function is one event. It takes the job, and returns the job after that event.
"""

from dataclasses import replace

from syncline.jobs.model import (
    ACTIVE,
    Action,
    Intent,
    Job,
    LostCreate,
    Overlap,
    Part,
    PendingWrite,
    Plan,
    RetryPolicy,
    Sent,
    State,
)

_REKEYED = (
    "The number that `find` asks for has changed since the document was delivered. "
    "`resend` this job to update that document, or `skip` it."
)
_LATE_WRITE = "An earlier write may still land, so this one waits until `settle` has passed."
_SKIPPED_IN_DOUBT = "The send was in doubt when the job was skipped."
_MOST_OWN_WRITES = 2
_WRITE_BACK_LOOP = (
    "Each write to this record changes what is to be written next, so the writes would never "
    "end. Keep the fields that this strategy writes out of its own mapping, then `retry`."
)
_WRITE_NOT_KEPT = (
    "The record lost the written values three times in a row, so the writes might never end. "
    "Check that the system stores these fields as they are sent, then `resend` this job."
)


# Building a job from its record


def admit(job: Job) -> Job:
    """A person allows the first send, although the record is old or replaces another."""
    return replace(job, admitted=True)


def link_input(job: Job, number: str | None, ids: tuple[str, ...], input_digest: str) -> Job:
    """Note which records, in which state, the job is being built from."""
    return replace(job, number=number, ids=ids or job.ids, input_digest=input_digest)


def link_part(job: Job, part: Part | None, overlap: Overlap | None) -> Job:
    """Note which part of its record the job is, and whether its document may overlap another."""
    return replace(job, part=part, overlap=overlap)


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
        return _with_plan(job, plan)
    return _restart(_with_plan(job, plan), now)


# An operator's commands


def retry(job: Job, plan: Plan, now: float) -> Job:
    """Start again with a fresh plan. A duplicate that was reported is looked for again."""
    if job.duplicate and job.lost_create:
        job = replace(job, duplicate=None, lost_create=replace(job.lost_create, check_at=now))
    return _restart(_with_plan(job, plan), now)


def refresh(job: Job, plan: Plan, now: float) -> Job:
    """Update the document, even to the same content or under another number."""
    if job.sent and plan.intent is Intent.SEND:
        job = replace(job, sent=replace(job.sent, digest="", key=plan.key))
    return retry(job, plan, now)


def resend(job: Job, plan: Plan, now: float) -> Job:
    """A person named this job. It may also replace a missing document, or take an unused one."""
    # To let a blocked job go is another decision than to give it a document that is there.
    is_requested = plan.intent is Intent.SEND and job.state is not State.BLOCKED
    return replace(refresh(job, plan, now), resend_requested=is_requested)


def skip(job: Job, now: float) -> Job:
    """A person gives the job up. A done job stays done."""
    if job.state is State.DONE:
        return job
    job = replace(_stop_expecting(job), duplicate=None, resend_requested=False)
    return _set_state(job, State.SKIPPED, now, "Given up with `skip`.")


def keep_skipped(before: Job, job: Job) -> Job:
    """A send that was under way when its job was given up does not bring the job back."""
    if before.state is not State.SKIPPED or job.state in (State.DONE, State.ORPHANED):
        return job
    return replace(job, state=before.state, since=before.since, error=before.error, due=None)


def switch_document(job: Job, receipt: str, claims: tuple[str, ...]) -> Job:
    """A person says that this other document is the job's."""
    return replace(job, receipt=receipt, claims=claims, duplicate=None, lost_create=None)


# Before a write


def expect_hook_writes(job: Job, now: float, settle: float) -> Job:
    """A hook is about to run that may undo the document's steps, now or with a late write."""
    return replace(job, steps_left=True, verify_at=now + settle)


def begin_write(
    job: Job, now: float, write: PendingWrite, claim: str | None, verify_at: float | None
) -> Job:
    """Mark the write before it is made, so that a run that dies leaves a trace of it."""
    if job.state not in ACTIVE or job.pending_write:
        return job
    lost = job.lost_create
    if lost and write.action is Action.CREATE:
        lost = replace(lost, repeated_at=write.at, check_at=None)
    claims = job.claims if job.receipt else ()
    job = replace(
        job,
        pending_write=write,
        claims=claims if claim in (None, *claims) else (*claims, str(claim)),
        wanted_claim=None,
        lost_create=lost,
        verify_at=verify_at,
        attempts=job.attempts + 1,
    )
    return _set_state(job, State.SENDING, now)


def delay_write(job: Job, now: float, seconds: float) -> Job:
    """The write that was marked has not left yet."""
    write = job.pending_write and replace(job.pending_write, at=now + seconds)
    return replace(job, pending_write=write)


def postpone(job: Job, now: float, reason: str | None) -> Job:
    """Nothing could be done now, through no fault of the record. It joins the back of the queue."""
    if job.pending_write is None:
        job = _derive_state(job, now)
        if job.state is not State.QUEUED or reason is None:
            return job
    return _set_state(job, State.RETRY, now, reason)


def cancel(job: Job, now: float) -> Job:
    """The source cancelled the record while its job waited."""
    return replan(job, Plan(Intent.NOTHING, "The source has cancelled it."), now)


# The outcome of a write


def record_saved(
    job: Job,
    now: float,
    sent: Sent,
    receipt: str,
    claims: tuple[str, ...],
    *,
    steps_left: bool,
    settle: float,
    version: str | None = None,
    is_confirmed: bool = True,
) -> Job:
    """The target holds `sent`. A plan that was made meanwhile follows as an update.

    Without `is_confirmed`, the document is looked for again after `settle`.
    """
    lost = job.lost_create if job.lost_create and job.lost_create.repeated_at else None
    job = replace(
        job,
        sent=sent,
        receipt=receipt,
        claims=claims,
        steps_left=steps_left,
        pending_write=None,
        maybe_removed=False,
        wanted_claim=None,
        lost_create=lost and replace(lost, claim=None, check_at=lost.check_at or now + settle),
        resend_requested=not is_confirmed,
        verify_at=job.verify_at if is_confirmed else now + settle,
        own_write_version=version,
        hook_error=None,
        batch_limit=None,
    )
    return _derive_state(replace(job, attempts=0) if job.action is Action.UPDATE else job, now)


def record_removed(job: Job, now: float) -> Job:
    """`on_delete` has dealt with the document."""
    job = replace(_without_document(job), former_receipt=job.receipt, removed_at=now)
    return _derive_state(replace(job, lost_create=None), now)


def record_finished(job: Job, now: float) -> Job:
    """The steps that follow a save are all taken."""
    return _derive_state(replace(job, steps_left=False), now)


def record_refused(job: Job, now: float, tried: str, error: str, policy: RetryPolicy) -> Job:
    """The target refused the plan with the digest `tried`, and changed nothing."""
    return _back_off(_without_write(job), now, tried, error, policy)


def record_step_refused(job: Job, now: float, tried: str, error: str, policy: RetryPolicy) -> Job:
    """A step was refused in an attempt that made no write, so the attempt is counted here."""
    return _back_off(replace(job, attempts=job.attempts + 1), now, tried, error, policy)


def record_not_sent(job: Job, now: float) -> Job:
    """The marked write changed nothing, through no fault of the record."""
    return _derive_state(_uncounted(_without_write(job)), now)


def fail(job: Job, now: float, tried: str, error: str) -> Job:
    """Trying the plan with the digest `tried` again would not help."""
    return _fail(replace(_without_write(job), attempts=max(job.attempts, 1)), now, tried, error)


def limit_batch(job: Job, now: float, size: int) -> Job:
    """A call broke or was refused as a whole, and this job may be the cause."""
    return job if job.state is State.DONE else replace(job, batch_limit=size)


def repeat_refused_create(job: Job, now: float) -> Job:
    """Its batch was refused, and `find` does not show the document, so it is sent again.

    If `find` was only slow, the check for a duplicate will show that.
    """
    write, lost = job.pending_write, job.lost_create
    if write is None or not job.claims or (lost and lost.repeated_at):
        return job
    return replace(job, lost_create=LostCreate(job.claims[0], write.sent.digest, repeated_at=now))


def show_hook_error(job: Job, error: str | None) -> Job:
    """A hook that follows a successful send has failed, or with None, works again."""
    return replace(job, hook_error=error)


# Writes without an answer


def record_no_answer(job: Job, now: float, error: str, *, counts_as_attempt: bool) -> Job:
    """The marked write may or may not have landed."""
    write = job.pending_write
    write = write and replace(write, at=now, counts_as_attempt=counts_as_attempt)
    return _set_state(replace(job, pending_write=write), State.RETRY, now, error)


def record_unknown(job: Job, now: float, error: str) -> Job:
    """The target cannot be asked about the write, so a person must look."""
    return _set_state(job, State.UNKNOWN, now, error)


def give_up_create(job: Job, now: float, policy: RetryPolicy | None) -> Job:
    """The create is taken as lost, and may be repeated. With a `policy`, it was an attempt."""
    if (write := job.pending_write) is None:
        return job
    if write.find_key is not None and job.claims:
        repeated_at = job.lost_create.repeated_at if job.lost_create else None
        job = replace(job, lost_create=LostCreate(job.claims[0], write.sent.digest, repeated_at))
    if policy is None:
        return record_not_sent(job, now)
    return record_refused(job, write.at, write.sent.digest, job.error or "", policy)


def repeat_write(
    job: Job, now: float, settle: float, policy: RetryPolicy | None, *, has_steps: bool
) -> Job:
    """The write is safe to repeat, so it is made again. With a `policy`, it was an attempt."""
    if (write := job.pending_write) is None:
        return job
    job = replace(
        expect_late_write(job, write.at, write.sent.digest, settle),
        pending_write=None,
        sent=replace(job.sent or write.sent, digest=""),
        maybe_removed=job.maybe_removed or write.action is Action.REMOVE,
        steps_left=has_steps,
    )
    if policy and job.plan.digest == write.sent.digest:
        return _back_off(job, now, job.plan.digest, job.error or "", policy)
    return postpone(_uncounted(job), now, job.error)


def begin_restore(job: Job, now: float, sent: Sent, receipt: str, settle: float) -> Job:
    """A cancelled document is about to be made live, so the job answers for it from now on."""
    held = replace(sent, digest="")
    job = replace(job, sent=held, receipt=receipt, maybe_removed=True, steps_left=True)
    return _derive_state(expect_late_write(job, now, sent.digest, settle), now)


def expect_late_write(job: Job, now: float, digest: str | None, settle: float) -> Job:
    """A write may still land. Until then, only the plan with this `digest` may be sent."""
    return replace(job, late_write_digest=digest, late_write_until=now + settle)


# Later checks of a done job


def schedule_duplicate_check(job: Job, now: float, at: float | None) -> Job:
    """No duplicate was seen. With None, the checks end."""
    if job.state is not State.DONE or job.lost_create is None:
        return job
    lost = None if at is None else replace(job.lost_create, check_at=at)
    return _derive_state(replace(job, lost_create=lost), now)


def record_duplicate(job: Job, now: float, error: str) -> Job:
    """The target has two documents of this job. It stays failed until a person acts."""
    job = replace(job, duplicate=error)
    return _derive_state(job, now) if job.state is State.DONE else job


def verify(job: Job, now: float, *, has_steps: bool) -> Job:
    """The time for `verify_at` has come, so the steps are checked against the real document."""
    if job.state is not State.DONE:
        return job
    job = replace(job, verify_at=None, resend_requested=False, steps_left=has_steps)
    return _derive_state(job, now)


# Documents that are missing, or that change their owner


def replace_missing_document(job: Job, now: float) -> Job:
    """The document is no longer in the target, and a person asked for it to be made again."""
    # If `find` was only slow, the check for a duplicate will show that.
    job = replace(_released(job), lost_create=LostCreate(None, ""), attempts=0)
    return _derive_state(job, now)


def release_document(job: Job, now: float, receipt: str | None) -> Job:
    """Leave the document with this receipt to another job."""
    if job.pending_write or job.receipt != receipt:
        return job
    return _derive_state(replace(_released(job), lost_create=None, attempts=0), now)


def release_claim(job: Job, claim: str) -> Job:
    """Give up a name that the job reserved, and that its document never got."""
    return replace(job, claims=tuple(name for name in job.claims if name != claim))


def wait_for_claim(job: Job, now: float, claim: str, reason: str) -> Job:
    """Another job owns the name, but may be about to give it up."""
    return postpone(replace(job, wanted_claim=claim), now, reason)


def fail_on_claim(job: Job, now: float, claim: str, error: str) -> Job:
    """Another job owns the name, and keeps it."""
    return fail(replace(job, wanted_claim=claim), now, job.plan.digest, error)


def wake_for_claim(job: Job, now: float, claim: str) -> Job:
    """The name that the job failed on is being given up."""
    if job.state is not State.FAILED or job.wanted_claim != claim:
        return job
    return _restart(job, now)


def record_overwritten(job: Job, now: float) -> Job:
    """Another job has written to this job's document, so the content is sent again."""
    if job.sent is None or job.state is not State.DONE:
        return job
    return _restart(replace(job, sent=replace(job.sent, digest="")), now)


# The parts that the events share


def _set_state(
    job: Job, state: State, now: float, error: str | None = None, due: float | None = None
) -> Job:
    stays = job.since and (state is job.state or {state, job.state} <= ACTIVE)
    if state in ACTIVE and due is None:
        due = now
    return replace(job, state=state, error=error, due=due, since=job.since if stays else int(now))


def _derive_state(job: Job, now: float) -> Job:
    """Set the state that follows from the plan and from what the target holds."""
    plan, sent = job.plan, job.sent
    if plan.intent in (Intent.WAIT, Intent.BUILD_FAILED):
        state = State.BLOCKED if plan.intent is Intent.WAIT else State.FAILED
        return _set_state(job, state, now, plan.reason)
    # Keys that different `find` settings gave cannot be compared.
    is_comparable = sent and sent.find_config_hash == plan.find_config_hash
    if plan.intent is Intent.SEND and sent and is_comparable and sent.key != plan.key:
        return _set_state(job, State.ORPHANED, now, _REKEYED)
    if job.action is None:
        return _derive_idle_state(job, now)
    if job.late_write_until > now and job.late_write_digest != plan.digest:
        return _set_state(job, State.RETRY, now, _LATE_WRITE, job.late_write_until)
    return _set_state(job, State.QUEUED, now)


def _derive_idle_state(job: Job, now: float) -> Job:
    """The state of a job that has nothing to send."""
    intent = job.plan.intent
    if job.duplicate:
        return _set_state(job, State.FAILED, now, job.duplicate)
    if intent is Intent.SEND:
        checks = (job.verify_at, job.lost_create.check_at if job.lost_create else None)
        due = min((at for at in checks if at is not None), default=None)
        # The request is kept only while the document may have to be made again.
        plan = job.plan if job.resend_requested else replace(job.plan, request=None)
        return _set_state(replace(job, plan=plan), State.DONE, now, due=due)
    if (job.sent and intent is Intent.FULFILLED) or (
        not job.sent and job.former_receipt and intent is Intent.REMOVE
    ):
        return _set_state(job, State.DONE, now)
    return _set_state(job, State.ORPHANED if job.sent else State.SKIPPED, now, job.plan.reason)


def _with_plan(job: Job, plan: Plan) -> Job:
    """What was decided about one number does not hold for another."""
    if plan.key == job.plan.key:
        return replace(job, plan=plan)
    return replace(job, plan=plan, wanted_claim=None, resend_requested=False)


def _restart(job: Job, now: float) -> Job:
    if job.pending_write:
        error = _SKIPPED_IN_DOUBT if job.state is State.SKIPPED else job.error
        return job if job.state is State.UNKNOWN else _set_state(job, State.RETRY, now, error)
    job = _derive_state(job, now)
    return replace(job, attempts=0) if job.state in ACTIVE else job


def _back_off(job: Job, now: float, tried: str, error: str, policy: RetryPolicy) -> Job:
    if job.plan.digest != tried or job.attempts >= policy.attempts:
        return _fail(job, now, tried, error)
    return _set_state(job, State.RETRY, now, error, now + policy.wait_after(job.attempts))


def _fail(job: Job, now: float, tried: str, error: str) -> Job:
    if job.plan.digest != tried:
        return _derive_state(replace(job, attempts=0), now)
    return _set_state(_stop_expecting(job), State.FAILED, now, error)


def _stop_expecting(job: Job) -> Job:
    """A person may now enter the document by hand, so one that appears is not taken as ours."""
    return replace(job, lost_create=job.lost_create and replace(job.lost_create, claim=None))


def _uncounted(job: Job) -> Job:
    return replace(job, attempts=max(job.attempts - 1, 0))


def _without_write(job: Job) -> Job:
    return replace(job, pending_write=None, claims=job.claims if job.sent else ())


def _released(job: Job) -> Job:
    return replace(_without_document(job), released_receipt=job.receipt, duplicate=None)


def _without_document(job: Job) -> Job:
    return replace(
        job,
        receipt=None,
        sent=None,
        pending_write=None,
        claims=(),
        steps_left=False,
        maybe_removed=False,
        verify_at=None,
    )
