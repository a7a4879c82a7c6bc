"""What the deliveries of one run share, and how it is made from a `Run`."""

from contextlib import closing
from dataclasses import dataclass

from syncline.base.errors import SynclineError
from syncline.config.strategies import RetrySpec, TargetSpec
from syncline.config.templates import variables_in
from syncline.connectors.base import SupportsCancelCheck, SupportsEditCheck, Target
from syncline.jobs.model import RetryPolicy
from syncline.stages.deliver.hook_tasks import HookTasks
from syncline.stages.deliver.ownership import Ownership
from syncline.stages.document_keys import DocumentKeys, open_document_keys
from syncline.stages.generate.inputs import JobInputs, job_inputs
from syncline.stages.hook_adapter import HookFactory
from syncline.stages.run import Connectors, Run, RunContext
from syncline.store.jobs import Jobs
from syncline.store.mirror import Mirror
from syncline.store.write_buffer import WriteBuffer

_USED_BY_GENERATE = {"request", "when", "requires"}


@dataclass(frozen=True)
class DeliveryContext:
    run: RunContext
    run_id: str
    spec: TargetSpec
    retry_policy: RetryPolicy
    target: Target
    keys: DocumentKeys
    jobs: Jobs
    ownership: Ownership
    buffer: WriteBuffer
    hooks: HookFactory
    hook_tasks: HookTasks
    mirror: Mirror
    inputs: JobInputs | None  # None if no template that is filled in at the send uses `record`
    cancel_check: SupportsCancelCheck | None
    pacing_delay: float  # how long a call may wait for the connection's rate limit

    @property
    def batch_size(self) -> int:
        return self.target.batch.size if self.target.batch and self.target.batcher else 1

    @property
    def can_update(self) -> bool:
        return self.target.updater is not None or self.spec.idempotent


def open_delivery_context(run: Run) -> DeliveryContext:
    spec, keys, buffer = run.target_spec, open_document_keys(run), run.store.write_buffer()
    rate = run.runtime.project.connection(spec.connection, run.runtime.secrets).rate
    uses_record = "record" in variables_in(spec.model_dump(exclude=_USED_BY_GENERATE))
    if isinstance(run.target, SupportsEditCheck):
        run.target.check_edits(run.strategy, run.upstream, run.source)
    source = None if spec.is_copy else run.source  # A copy only follows the mirror.
    return DeliveryContext(
        run=run.context,
        run_id=run.id,
        spec=spec,
        retry_policy=RetryPolicy(spec.retry.attempts, spec.retry.backoff),
        target=run.target,
        keys=keys,
        jobs=run.store.jobs(run.name),
        ownership=Ownership(
            run.context,
            run.store,
            buffer,
            enforced=not run.target.adopts_own,
            in_bulk=run.target.batcher is not None and not _shares_target(run),
        ),
        buffer=buffer,
        hooks=run.hook_factory,
        hook_tasks=open_hook_tasks(run),
        mirror=run.mirror,
        inputs=job_inputs(run) if uses_record or run.target.writes_back else None,
        cancel_check=source if isinstance(source, SupportsCancelCheck) else None,
        pacing_delay=spec.concurrency / rate if rate else 0,
    )


def _shares_target(run: Run) -> bool:
    """Whether another strategy may write the same kind of document to the same system."""
    runtime = run.runtime
    for other in runtime.project.strategies.values():
        if other.name == run.name or type(other.target) is not type(run.target_spec):
            continue
        with closing(Connectors(runtime, other, runtime.secrets, run.deadline, run.log)) as opened:
            try:
                target = opened.target_connector.target(other.name, other.target, opened.renderer)
            except SynclineError:
                return True
        if target.scope == run.target.scope:
            return True
    return False


def open_hook_tasks(run: Run) -> HookTasks:
    """A strategy without a target has tasks too, from its source hooks."""
    retry = run.strategy.target.retry if run.strategy.target else RetrySpec()
    policy = RetryPolicy(retry.attempts, retry.backoff)
    return HookTasks(run.context, run.hook_factory, run.store.jobs(run.name), policy)
