"""The deliver stage: sends the due jobs, and then runs the due hook tasks."""

from syncline.base.errors import DeadlineExceededError
from syncline.base.excerpts import shorten
from syncline.base.redaction import redact
from syncline.domain.progress import DeliverState
from syncline.stages.binding import target_binding
from syncline.stages.deliver.context import open_delivery_context, open_hook_tasks
from syncline.stages.deliver.gate import SendGate
from syncline.stages.deliver.update_guard import UpdateGuard
from syncline.stages.deliver.worker_pool import WorkerPool
from syncline.stages.exit_status import report_stuck_jobs
from syncline.stages.generate.receipt_feed import announcing_receipts
from syncline.stages.number_index import index_jobs
from syncline.stages.run import HeldError, Run
from syncline.store.leases import Lease


def deliver(run: Run) -> str | None:
    mirrors = [run.runtime.project.strategy(name).mirror for name in run.strategy.depends_on]
    progress = run.store.states.progress_of(mirrors)
    if waiting := " and ".join(name for name in progress if progress[name].read.loaded_at is None):
        report_stuck_jobs(run.context, run.store)
        return f"{run.name} delivers nothing until {waiting} has been loaded once. Pull that first."
    with run.store.states.lease(run.name, DeliverState) as lease, run.deadline.under(lease):
        state = lease.state
        run.report.counts["done"] = 0
        try:
            if (lease.inherited or state.error) and run.strategy.target:
                state.unannounced |= lease.inherited  # This run may fail before it announces.
                _restore_buffered(run, since=state.ran_at or 0)
            state.ran_at, state.error = int(run.clock.now()), None
            if run.strategy.target:
                _send_due_jobs(run, lease)
            open_hook_tasks(run).run_due()
        except (DeadlineExceededError, HeldError):
            raise
        except Exception as error:
            state.error = shorten(redact(str(error)), 500)
            raise
    if state.held:
        raise HeldError(state.held)
    report_stuck_jobs(run.context, run.store)
    return None


def _restore_buffered(run: Run, since: int) -> None:
    """Write the claims and numbers of jobs delivered `since`, which a dead run may have lost."""
    queue = run.store.queue(run.name)
    # A job may have a later check, or generate may have changed it after its delivery.
    ids = queue.done_since(since) + [slot.id for slot in queue.open() if slot.since >= since]
    found = run.store.jobs(run.name).get_many(set(ids)).values()
    jobs = [stored.job for stored in found if stored.job.receipt]
    open_delivery_context(run).ownership.restore_claims(jobs)
    index_jobs(run, jobs)


def _send_due_jobs(run: Run, lease: Lease[DeliverState]) -> None:
    context, states = open_delivery_context(run), run.store.states
    gate = SendGate(
        run.context, lease, states, target_binding(run.target), context.spec.concurrency
    )
    guard = UpdateGuard(run.context, lease, states, run.store.queue(run.name))
    # Twice as many workers as calls, so that one job's bookkeeping overlaps another's call.
    workers = 2 * context.spec.concurrency if run.runtime.parallel else 1
    with (
        announcing_receipts(run.store, run.name, lease) as delivered,
        context.buffer,
        run.executor(workers) as executor,
    ):
        WorkerPool(context, gate, lease.state, delivered).run(guard, executor, workers)
