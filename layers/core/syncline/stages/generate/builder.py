"""Builds a job's plan from its records as they are now, and saves the job."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, TypeAlias

from syncline.base import exactjson
from syncline.base.errors import (
    ConfigError,
    DependencyMissingError,
    HookError,
    LimitExceededError,
    TemplateError,
    UsageError,
)
from syncline.base.exactjson import Json
from syncline.base.redaction import redact
from syncline.config.strategies import TargetSpec
from syncline.config.templates import variables_in
from syncline.connectors.base import Target
from syncline.domain import waits
from syncline.jobs import state_machine
from syncline.jobs.history import History
from syncline.jobs.model import Intent, Job, Plan
from syncline.stages.document_keys import DocumentKeys
from syncline.stages.generate.first_send import FirstSendPolicy
from syncline.stages.generate.group_guard import GroupGuard, GroupNotReadyError
from syncline.stages.generate.inputs import JobInput, JobInputs
from syncline.stages.generate.lookups import Dependencies, Lookups
from syncline.stages.generate.mapping import (
    check_requires,
    finish_request,
    gives_value,
    variables_of,
)
from syncline.stages.generate.parts import Family, PartIndex
from syncline.stages.generate.timed_conditions import next_true
from syncline.stages.generate.write_backs import WriteBacks
from syncline.stages.hook_adapter import HookFactory
from syncline.stages.run import RunContext
from syncline.store.jobs import Jobs, Stored
from syncline.templating import Renderer

Transition: TypeAlias = Callable[[Job, Plan, float], Job]
Selector: TypeAlias = Callable[[Job, JobInput], bool]
Change: TypeAlias = tuple[Job, Job]  # a job before and after


class SaveListener(Protocol):
    def before_parts(self, whole_id: str) -> None: ...
    def before_save(self, before: Job, job: Job) -> None: ...
    def after_save(self, before: Job, job: Job) -> None: ...


@dataclass(frozen=True)
class Build:
    """A job that is linked to its input, and the plan that it should now take."""

    job: Job
    plan: Plan
    history: History
    held_until: float | None = None  # set if its gathered rows are not ready


@dataclass
class Builder:
    """Without a `listener` this is a dry run: nothing is written or sent, by hooks either."""

    context: RunContext
    spec: TargetSpec
    target: Target
    jobs: Jobs
    inputs: JobInputs
    parts: PartIndex
    keys: DocumentKeys
    lookups: Lookups
    hooks: HookFactory
    first_send: FirstSendPolicy
    write_backs: WriteBacks
    group_guard: GroupGuard | None
    listener: SaveListener | None

    @property
    def can_update(self) -> bool:
        return self.target.updater is not None or self.spec.idempotent

    def update(self, job_ids: Sequence[str], wanted: Selector) -> Iterator[Change]:
        """Build jobs whose records have changed, or which were woken."""
        if self.parts.has_parts:
            named = set(job_ids)

            def is_chosen(job: Job, source: JobInput) -> bool:
                is_named = job.id in named or (source.whole or source).id in named
                return is_named and wanted(job, source)

            return self._each_family(job_ids, is_chosen, self._updated)
        return self._each(job_ids, wanted, self._updated)

    def rebuild(
        self,
        job_ids: Sequence[str],
        transition: Transition,
        wanted: Selector = lambda job, source: True,
        *,
        admit: bool = False,
    ) -> Iterator[Change]:
        """Build jobs for a command, and apply its `transition`."""

        def rebuilt(job: Job, source: JobInput) -> Build:
            build = self.build(state_machine.admit(job) if admit else job, source, afresh=admit)
            return replace(build, job=transition(build.job, build.plan, self.context.clock.now()))

        if self.parts.has_parts:
            named = set(job_ids)
            return self._each_family(job_ids, lambda j, s: j.id in named and wanted(j, s), rebuilt)
        return self._each(job_ids, wanted, rebuilt)

    def build_family(
        self, family: Family, wanted: Selector, change: Callable[[Job, JobInput], Build]
    ) -> tuple[Family, dict[str, Build]]:
        """Apply `change` to the wanted parts, and bring the others up to date with their record."""
        if not (chosen := family.chosen(wanted)):
            return family, {}
        family = self._with_checked_rows(family, chosen | family.outdated())

        def build(source: JobInput) -> Build:
            self.context.deadline.check()
            job = family.admitted(family.job(source.id))
            built = (change if wanted(job, source) else self._updated)(job, source)
            return replace(
                built, job=family.linked(built.job, is_held=built.held_until is not None)
            )

        outdated = family.outdated()
        names = [*sorted(chosen & family.inputs.keys()), *sorted(outdated - chosen)]
        builds = {name: build(family.inputs[name]) for name in names}
        obstacles = family.obstacles({name: built.job for name, built in builds.items()})
        for name, obstacle in obstacles.items():
            builds[name] = build(replace(family.inputs[name], obstacle=obstacle))
        return family, builds

    def build(self, job: Job, source: JobInput, *, afresh: bool = False) -> Build:
        """Unless `afresh`, a delivered request does not count as changed by time alone."""
        asked = self.lookups.asked = Dependencies()
        history: History = []
        try:
            source = self._when_ready(job, source)
            plan = self._plan(job, source, history, afresh)
            job = self._rekeyed(job, source)
        except GroupNotReadyError as hold:
            # The digest stays, so that the rows still count as changed when it is woken.
            job = state_machine.link_input(job, source.number, source.ids, job.input_digest)
            job = state_machine.wait_for(job, (str(hold.wait),))
            return Build(job, Plan(Intent.WAIT, redact(str(hold))), history, hold.until)
        except DependencyMissingError as missing:
            plan = Plan(Intent.WAIT, redact(str(missing)))
        except ConfigError:
            raise
        except (TemplateError, HookError, LimitExceededError, UsageError) as error:
            plan = Plan(Intent.BUILD_FAILED, redact(str(error)))
        job, plan = self.write_backs.adjust(job, plan, source)
        job = state_machine.link_input(job, source.number, source.ids, source.fingerprint)
        # A request that could be built is only built again for something that it had to do without.
        awaited = asked.missing if plan.intent is Intent.SEND else asked.all()
        return Build(state_machine.wait_for(job, tuple(sorted(map(str, awaited)))), plan, history)

    def reason_to_hold(self, job: Job, source: JobInput) -> Plan | None:
        """The plan of a gathered document whose rows are known not to be at rest."""
        guard = self.group_guard
        try:
            if guard and guard.is_current and source.fingerprint != job.input_digest:
                guard.require_at_rest(source)
        except GroupNotReadyError as hold:
            return Plan(Intent.WAIT, str(hold))
        return None

    def _plan(self, job: Job, source: JobInput, history: History, afresh: bool) -> Plan:
        """What the input asks for. Raises if a template or hook fails, or something is missing."""
        if source.deleted:
            intent = Intent.REMOVE if self.spec.on_delete else Intent.NOTHING
            return Plan(intent, source.why_deleted)
        if source.fault:
            return Plan(Intent.BUILD_FAILED, source.fault)
        if self.target.is_own_record((source.whole or source).id):
            return Plan(Intent.NOTHING, "This strategy itself created the record.")
        record = self.target.without_own_rows(source.data)
        renderer = self._renderer.bind(**variables_of(source) | {"record": record})
        if self.spec.when and not self._passes(self.spec.when, renderer, Renderer.holds):
            if self.write_backs.ended_when(job, source):
                return Plan(Intent.FULFILLED)
            return Plan(Intent.NOTHING, "Its record does not pass `when`.")
        if why_not := self.first_send.check(job, source.whole or source, self.lookups.asked):
            return Plan(Intent.NOTHING, why_not)
        if source.incomplete and not afresh:
            return Plan(Intent.BUILD_FAILED, source.incomplete)
        self._check_requirements(source, renderer)

        hooks = self.hooks.at("AfterTargetGenerate")
        make_hook = partial(
            self.hooks.make, job_id=source.id, history=history, dry=not self.listener
        )

        def plan_at(at: int) -> Plan:
            request = renderer.render(self.spec.request, CURRENT_TIME=at)
            request = finish_request(request, replace(source, data=record), hooks, make_hook)
            key = self.keys.key_digest(replace(source.document(request), record=record))
            digest, config_hash = exactjson.digest(request), self.keys.find_config_hash
            built_at = at if self._request_uses_time else None
            return Plan(Intent.SEND, None, request, digest, key, config_hash, built_at)

        if job.may_be_in_target and job.plan.built_at and self._request_uses_time and not afresh:
            as_before = plan_at(job.plan.built_at)
            if as_before.digest == job.plan.digest:
                return as_before
        return plan_at(int(self.context.clock.now()))

    def _check_requirements(self, source: JobInput, renderer: Renderer) -> None:
        if obstacle := source.obstacle:
            if not obstacle.is_temporary:
                raise TemplateError(obstacle.reason)
            self.lookups.asked.missing.add(waits.for_time(0))
            raise DependencyMissingError(obstacle.reason)
        check_requires(self.spec, lambda template: self._passes(template, renderer, gives_value))

    @cached_property
    def _request_uses_time(self) -> bool:
        return "CURRENT_TIME" in variables_in(self.spec.request)

    @cached_property
    def _renderer(self) -> Renderer:
        return self.keys.renderer.bind(**self.lookups.functions)

    def _each(
        self, job_ids: Sequence[str], wanted: Selector, change: Callable[[Job, JobInput], Build]
    ) -> Iterator[Change]:
        # Jobs are read before their records, so that another run's newer plan makes our save fail.
        stored = self.jobs.get_many(job_ids)
        for source in self.inputs.load(job_ids):
            self.context.deadline.check()
            old = stored.get(source.id)
            before = old.job if old else Job(source.id, Plan(Intent.NOTHING))
            if not wanted(before, source):
                continue
            build = change(before, source)
            if self._save(before, build, old):
                yield before, build.job
            else:
                yield from self._each([source.id], wanted, change)

    def _each_family(
        self, job_ids: Sequence[str], wanted: Selector, change: Callable[[Job, JobInput], Build]
    ) -> Iterator[Change]:
        known = self.jobs.get_many(job_ids)
        whole_ids = [known[name].job.whole_id if name in known else name for name in job_ids]
        stored = self.parts.jobs_of(whole_ids)
        for whole in self.inputs.load(stored):
            yield from self._save_family(
                Family(whole, stored[whole.id], self.inputs), wanted, change
            )

    def _save_family(
        self, family: Family, wanted: Selector, change: Callable[[Job, JobInput], Build]
    ) -> list[Change]:
        family, builds = self.build_family(family, wanted, change)
        if self.listener and builds and family.outdated():
            self.listener.before_parts(family.whole.id)
            self.parts.add(b.job for name, b in builds.items() if name not in family.stored)
        saved: dict[str, Change] = {}

        def is_left(job: Job, source: JobInput) -> bool:
            return job.id in builds and job.id not in saved

        def change_again(job: Job, source: JobInput) -> Build:
            return (change if wanted(job, source) else self._updated)(job, source)

        for name, build in builds.items():
            if not self._save(family.job(name), build, family.stored.get(name)):
                rest = self._each_family([family.whole.id], is_left, change_again)
                return [*saved.values(), *rest]
            saved[name] = family.job(name), build.job
        return list(saved.values())

    def _with_checked_rows(self, family: Family, names: set[str]) -> Family:
        """Check a gathered document's rows once for all of its parts."""
        guard, whole = self.group_guard, family.whole
        try:
            if guard and any(self._needs_check(family.job(n), family.inputs[n]) for n in names):
                return replace(family, whole=guard.without_gone_rows(whole))
        except GroupNotReadyError as hold:
            return replace(family, whole=replace(whole, not_ready=hold))
        return family

    def _updated(self, before: Job, source: JobInput) -> Build:
        build, now = self.build(before, source), self.context.clock.now()
        job, plan = build.job, build.plan
        if build.held_until is not None:
            return replace(build, job=state_machine.hold(job, plan, now, build.held_until))
        if source.fingerprint != before.input_digest:
            return replace(build, job=state_machine.replan(job, plan, now))
        has_arrived = not set(before.waits_for) <= set(job.waits_for)
        job = state_machine.reconsider(job, plan, now, may_update=has_arrived and self.can_update)
        return replace(build, job=state_machine.wait_for(job, ()) if job.is_given_up else job)

    def _when_ready(self, job: Job, source: JobInput) -> JobInput:
        """The input without the gathered rows that are gone. Raises if it may not be built yet."""
        if source.not_ready:
            raise source.not_ready
        if self.group_guard and not source.whole and self._needs_check(job, source):
            return self.group_guard.without_gone_rows(source)
        return source

    def _needs_check(self, job: Job, source: JobInput) -> bool:
        """Whether the source must be asked for gathered rows. Raises if they are not at rest."""
        guard, when = self.group_guard, self.spec.when
        has_changed = source.fingerprint != job.input_digest
        if guard is None or not (has_changed or job.plan.intent is Intent.NOTHING):
            return False
        if has_changed:
            guard.require_at_rest(source)
        # A document that waits for its day to end is checked once, and not after each new row.
        if when and not (source.deleted or job.may_be_in_target):
            renderer = self._renderer.bind(**variables_of(source))
            with suppress(DependencyMissingError, LimitExceededError, TemplateError):
                now = self._known_until
                if self._true_from(when, renderer, Renderer.holds, now) not in (None, now):
                    return False
        return True

    @property
    def _known_until(self) -> int:
        """The time for conditions. A gathered document's day is over only when it is all read."""
        now, guard = int(self.context.clock.now()), self.group_guard
        return min(now, guard.complete_at or now) if guard else now

    def _passes(self, template: Json, renderer: Renderer, test: Callable[..., bool]) -> bool:
        """Test a condition. If only time is lacking, the job is woken when that has come."""
        now = self._known_until
        at = self._true_from(template, renderer, test, now)
        if at is not None and at > now:
            guard = self.group_guard
            self.lookups.asked.missing.add(guard.read_after(at) if guard else waits.for_time(at))
        return at == now

    def _true_from(
        self, template: Json, renderer: Renderer, test: Callable[..., bool], now: int
    ) -> int | None:
        def holds_at(at: object) -> bool:
            return test(renderer.bind(CURRENT_TIME=at), template)

        return now if holds_at(now) else next_true(template, holds_at, now)

    def _rekeyed(self, job: Job, source: JobInput) -> Job:
        """A change to the `find` settings is no change of the document's number."""
        sent, config_hash = job.sent, self.keys.find_config_hash
        if sent is None or sent.find_config_hash == config_hash:
            return job
        try:
            key = self.keys.key_digest(source.document(sent.request))
        except TemplateError:  # It now asks for a field that was not sent then.
            return job
        return state_machine.rekey(job, key, config_hash)

    def _save(self, before: Job, build: Build, old: Stored | None) -> bool:
        """False if another run has changed the job since it was read."""
        job = build.job
        if self.listener is None or (old and job == before):
            return True
        if build.history:
            self.jobs.add_history(job.id, self.context.clock.now(), build.history)
        self.listener.before_save(before, job)
        if self.jobs.put_if_unchanged(job, old) is None:
            return False
        self.listener.after_save(before, job)
        return True
