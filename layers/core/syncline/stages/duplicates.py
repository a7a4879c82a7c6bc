"""Stops a new strategy that is really a renamed or copied one, before it sends everything again.

State is stored under the file's name, so a new name starts with no jobs and no receipts.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from syncline.base.errors import ConfigError
from syncline.base.exactjson import Json, JsonObject
from syncline.config.strategies import Strategy
from syncline.domain.progress import Progress
from syncline.stages.binding import Bindings, feed_identity
from syncline.store.store import Store

_JOBS_AT_A_TIME = 100


def is_established(strategy: Strategy, progress: Progress) -> bool:
    """Whether it has sent to its target or, with no target, has read its source."""
    return bool(progress.deliver.target if strategy.target else progress.read.source)


def check_duplicate(
    strategies: Mapping[str, Strategy],
    bindings: Bindings,
    progress: Progress,
    store: Store,
    *,
    delivers: bool,
) -> str | None:
    """Say why a new strategy must not run, and store that for `status`. None if it may run.

    It is checked before its first read or build, and before each delivery until one is made.
    """
    me = bindings.strategy
    has_run = progress.read.source or progress.read.pulled_at or progress.generate.source
    if is_established(me, progress) or (has_run and not (delivers and me.target)):
        return None
    original = None
    with suppress(ConfigError):  # A pull may lack the target's secrets. Deliver cannot.
        original = _Comparison(strategies, bindings, store, delivers).original()
    if original != progress.control.duplicate_of:
        store.states.control(me.name, lambda control: setattr(control, "duplicate_of", original))
    return original and duplicate_advice(me.name, original, strategies)


def duplicate_advice(name: str, original: str, strategies: Mapping[str, Strategy]) -> str:
    rename, accept = f"`syncline rename {original} {name}`", f"`syncline rebind {name}`"
    if original in strategies:
        return (
            f"{name} has stopped, because it looks like a copy of {original}: both would send the "
            f"same records to the same target. If it replaces {original}, remove the file of "
            f"{original} and run {rename}. If both are meant to send them, run {accept}."
        )
    risk = "create every document again" if strategies[name].target else "lose its notes and feed"
    return (
        f"{name} has stopped, because it looks like {original} under a new name, and would {risk}. "
        f"To carry the stored state over, run {rename}. If it is another strategy, run {accept}."
    )


@dataclass(frozen=True)
class _Comparison:
    """Compares a new strategy with the others in the project and in the store."""

    strategies: Mapping[str, Strategy]  # all that the project has now
    bindings: Bindings  # of the new strategy
    store: Store
    compares_jobs: bool  # a pull's role may not read jobs

    def original(self) -> str | None:
        """The name of the strategy that this one duplicates, if any."""
        removed = sorted(self._stored.keys() - self.strategies.keys())
        others = [one for one in self.strategies.values() if one is not self.bindings.strategy]
        copied = (other.name for other in others if self._is_copy_of(other))
        return next(chain(filter(self._is_renamed_from, removed), copied), None)

    def _is_renamed_from(self, name: str) -> bool:
        stored, has_target = self._stored[name], bool(self.bindings.strategy.target)
        if has_target and stored.deliver.target:
            return self._same_target(name) and (self._same_source(name) or self._shares_a_job(name))
        had_target = bool(stored.generate.source or stored.deliver.target)
        return has_target == had_target and self._same_source(name)

    def _is_copy_of(self, other: Strategy) -> bool:
        me, name = self.bindings.strategy, other.name
        if not me.target:
            return False
        if other.enabled and other.target and other.target.request != me.target.request:
            return False  # Both are meant to run, and they make different documents.
        if name not in self._stored or not self._stored[name].deliver.target:
            # Two new copies could start in the same minute, so the later name waits.
            is_same = (other.source, other.target) == (me.source, me.target)
            return is_same and other.enabled and name < me.name and self._unguarded
        return (
            self._same_source(name)
            and self._same_target(name)
            and self._unguarded
            and (_selection(other) == _selection(me) or self._shares_a_job(name))
        )

    @cached_property
    def _stored(self) -> dict[str, Progress]:
        return self.store.states.progress_of(self.store.states.strategy_names())

    @cached_property
    def _unguarded(self) -> bool:
        """False if it creates nothing, or if `find` and ownership prevent a second document."""
        target = self.bindings.open_target()
        return not target.writes_back and (target.finder is None or target.adopts_own)

    def _same_target(self, name: str) -> bool:
        theirs = self._stored[name].deliver.target
        return bool(theirs and theirs["digest"] == self.bindings.target()["digest"])

    def _same_source(self, name: str) -> bool:
        feed = self._stored[name].generate.source
        theirs = self._stored_source(feed_identity(feed)["mirror"] if feed else name)
        mine = theirs and (
            self._stored_source(self.bindings.upstream.name) or self.bindings.source()
        )
        return bool(theirs and mine and theirs["digest"] == mine["digest"])

    def _stored_source(self, mirror: str) -> JsonObject | None:
        return self._stored[mirror].read.source if mirror in self._stored else None

    def _shares_a_job(self, name: str) -> bool:
        """Whether the other strategy has delivered a record that this one is about to send."""
        if not self.compares_jobs:
            return False
        ids = [slot.id for slot in self.store.queue(self.bindings.strategy.name).open()]
        batches = (ids[at : at + _JOBS_AT_A_TIME] for at in range(0, len(ids), _JOBS_AT_A_TIME))
        theirs = (one for some in batches for one in self.store.jobs(name).get_many(some).values())
        return any(stored.job.is_delivered for stored in theirs)


def _selection(strategy: Strategy) -> Json:
    """The settings that decide which records get a document."""
    source, target = strategy.source, strategy.target
    return source.request_template, source.where, source.gather, target and target.when
