"""What an operator does to jobs. Each only changes the queue; `deliver` sends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from syncline.base.errors import UsageError
from syncline.domain.progress import Control
from syncline.jobs import state_machine
from syncline.jobs.model import Job, Plan, State
from syncline.stages.deliver.ownership import Ownership
from syncline.stages.deliver.receipts import note_receipt
from syncline.stages.document_keys import DocumentKeys
from syncline.stages.generate.builder import Builder
from syncline.stages.run import Run
from syncline.store.jobs import Stored


def known_jobs(run: Run, ids: Sequence[str]) -> list[Stored]:
    """Raises before anything is changed, where one is unknown."""
    run.target_spec  # noqa: B018 (raises for QUERY_ONLY)
    jobs = run.store.jobs(run.name)
    found = {name: jobs.get(name) for name in ids}
    if unknown := [name for name, stored in found.items() if stored is None]:
        raise UsageError(
            f"{run.name} has no job with the id {', '.join(unknown)}. "
            f"`syncline jobs {run.name}` lists the ids, and `syncline trace` finds one by number."
        )
    return [stored for stored in found.values() if stored]


def builder_for(run: Run, *, dry: bool = False) -> Builder:
    states = run.store.states
    if not dry:
        run.check_bindings(states.progress(run.name))

    def wake_generate(_: str | None) -> None:
        """Only generate can note what a blocked job waits on."""
        states.control(run.name, _ask_for_a_watch)

    feeder = states.progress(run.strategy.mirror).read
    return Builder(run, feeder, dry=dry, on_wait=None if dry else wake_generate)


def _ask_for_a_watch(control: Control) -> None:
    control.watch_requests += 1


def retry(builder: Builder, ids: Sequence[str]) -> Iterator[Job]:
    """Make these jobs due now, built afresh. One that is done or `unknown` stays as it is."""
    idle = (State.DONE, State.UNKNOWN)
    changes = builder.rebuild(ids, state_machine.retry, lambda job, _: job.state not in idle)
    return (job for _, job in changes)


def retry_tasks(run: Run, job_ids: Sequence[str] = ()) -> int:
    """Make the hook work of these jobs, or all of it, due now."""
    tasks = run.store.tasks(run.name)
    chosen = [queued for queued in tasks.all() if not job_ids or queued.task.job_id in job_ids]
    for queued in chosen:
        tasks.requeue(queued, replace(queued.task, attempts=0), run.clock.now())
    return len(chosen)


def check_updatable(run: Run, jobs: Sequence[Job]) -> None:
    for job in jobs:
        if job.receipt and not (run.target.can_update or run.target_spec.idempotent):
            raise UsageError(
                f"{run.name} has neither `update` nor `idempotent`, so {job.number or job.id} "
                "cannot be sent again without being doubled. Add one of them to its target."
            )


def resend(run: Run, builder: Builder, ids: Sequence[str], *, named: bool) -> Iterator[Job]:
    """Gives the jobs that this changes.

    A job that is `named` is sent even with the same content, or though it waits for a person.
    Otherwise only done jobs are, and only where today's mapping or send-time hooks differ.
    """

    def transition(job: Job, plan: Plan, now: float) -> Job:
        if named:
            return state_machine.resend(job, plan, now)
        if (
            job.sent
            and job.sent.send_config_hash != builder.naming.send_config_hash
            and job.sent.key == plan.key
        ):
            return state_machine.resend(job, plan, now)
        return state_machine.replan(job, plan, now)

    def wanted(job: Job, _: object) -> bool:
        check_updatable(run, [job])
        return job.state is not State.UNKNOWN if named else job.state is State.DONE

    changes = builder.rebuild(ids, transition, wanted, admit=named)
    return (job for before, job in changes if named or job.state is not before.state)


def skip(run: Run, stored: Stored) -> Job:
    def give_up(job: Job) -> Job:
        if job.state is State.DONE:
            return job
        return state_machine.set_state(job, State.SKIPPED, run.clock.now(), "Given up with `skip`.")

    return run.store.jobs(run.name).change(stored, give_up).job


def resolve(run: Run, stored: Stored, receipt: str | None) -> Job:
    """Settle an `unknown` job: the document is there with this receipt, or with None, it is not."""
    job, now = stored.job, run.clock.now()
    if job.state is not State.UNKNOWN or job.pending_write is None:
        raise UsageError(f"Job {job.id} is {job.state}. Only an `unknown` job can be resolved.")
    run.check_bindings(run.store.states.progress(run.name))
    if receipt is None:
        settled = run.store.jobs(run.name).change(
            stored, lambda job: state_machine.not_sent(job, now)
        )
        return settled.job
    ownership = Ownership(run, DocumentKeys(run))
    if owner := ownership.take(job, ownership.of_receipt(receipt)):
        raise UsageError(f"The document {receipt} belongs to {owner}. Check the receipt.")
    settled, _ = note_receipt(run, ownership, stored, job.pending_write.sent, receipt, None)
    run.store.states.control(run.name, _wake_those_that_wait)
    return settled.job


def _wake_those_that_wait(control: Control) -> None:
    control.rounds += 1
