"""The base class of scenarios, and the invariants that all of them must keep."""

import itertools
from abc import abstractmethod
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from syncline.jobs.model import ACTIVE, State
from syncline.stages.scheduler import SCHEDULED
from tests.proofs.stack import Stack

# Just inside the default `lookback`.
LATEST_COMMIT = 119
# Past a dead run's lease, then `settle`, then the longest pauses after an outage.
_RECOVERY_TICKS = (61, 61, 61, 300, 900, 900, 3600, 3600)


class InvariantError(AssertionError):
    """A promise was not kept."""


class Document(NamedTuple):
    """A document that a target holds, or that it should hold."""

    strategy: str
    job: str  # the id or the number of the job that delivers it
    number: Any  # no two documents of a strategy may have the same one
    content: Any
    receipt: str | None = None  # only of a document that a target holds
    part: int | None = None  # where one job writes several things, such as sub-form rows

    @property
    def key(self):
        return self.strategy, self.job, self.part


class Scenario(Stack):
    """A project, the edits that people make in its source, and the documents that should follow.

    The simulation gives it a random generator, and calls `add_first_records` and `edit_source`.
    The kill sweep gives it none, and plays `script`.
    """

    mirrors = ()  # the strategies that read a source
    ticks = 5  # how many the simulation makes
    deletes_documents = False  # whether its strategies have `on_delete`
    pulls_suffice = True  # whether pulls alone must bring everything except deletes

    def __init__(self, root, chance=None):
        super().__init__(root)
        self.chance, self.serials = chance, itertools.count(1)
        self.violations = []  # of the invariants that hold at every step
        self._cursors = dict.fromkeys(self.mirrors)
        self._replicas = {name: {} for name in self.mirrors}
        self._source_states = defaultdict(list)  # each content that a document should have had
        self._were_gone = set()  # documents that were not wanted, since they were last deleted
        self.erp.switches.allow_duplicates = True
        if chance:
            self.vary()
        self.set_up()
        self.deploy()

    # What a scenario defines

    def vary(self):
        """Choose at random how the systems behave."""
        switches = self.qiqiao.switches
        switches.shuffle_ties, switches.login_ends_tokens = self.flip(), self.flip()
        switches.include_start, switches.include_end = self.flip(), self.flip()

    @abstractmethod
    def set_up(self):
        """Write the strategies and hooks."""

    @abstractmethod
    def script(self):
        """Make fixed edits, and yield the seconds until each tick.

        Most records should change only once, so that no later edit can hide a lost one.
        """

    @abstractmethod
    def add_first_records(self): ...

    @abstractmethod
    def edit_source(self):
        """Make one random edit. Returns its name, for the soak's counts."""

    def finish_edits(self):
        """Add whatever the edits so far have left missing."""

    @abstractmethod
    def expected_documents(self):
        """The documents that the source asks for now."""

    @abstractmethod
    def target_documents(self):
        """The live documents that the targets hold now."""

    def source_records(self, mirror):
        """The fields of each record by its id. By default, a mirror is named for a Qiqiao form."""
        return self.qiqiao.form(mirror).variables()

    def fields_of(self, data):
        """The part of a mirrored record that `source_records` gives."""
        return data["variables"]

    def awaits_reconcile(self, document):
        """Whether this document may stay wrong until a reconcile has found a delete."""
        return False

    def other_problems(self):
        """Messages for whatever else is wrong, of what must be right in the end."""
        return ()

    # For random edits

    def flip(self):
        return self.chance.random() < 0.5

    def commit_delay(self):
        """How long after its own timestamp a new record becomes visible."""
        return self.chance.uniform(1, LATEST_COMMIT) if self.chance.random() < 0.3 else 0

    # The invariants that hold at every step

    def handle_http(self, system, request):
        """Let a request land, and check what it did to the targets."""
        self.observe_source()
        before = list(self.target_documents())
        response = super().handle_http(system, request)
        if (after := list(self.target_documents())) != before:
            self.violations += self.step_violations(before, after)
        return response

    def observe_source(self):
        expected = {document.key: document.content for document in self.expected_documents()}
        for key, content in expected.items():
            if content not in self._source_states[key]:
                self._source_states[key].append(content)
        self._were_gone |= self._source_states.keys() - expected.keys()

    def step_violations(self, before, after):
        """What is wrong with one call, which changed the targets' documents in this way."""
        numbers = Counter((document.strategy, document.number) for document in after)
        if twice := [number for number, count in numbers.items() if count > 1]:
            yield f"delivered twice: {twice}"
        for document in after:
            states = self._source_states.get(document.key, [])
            if document not in before and document.content not in states:
                yield f"{document} matches no state that the source was in: {states}"
        # A record that has come back may still lose its document, since syncline learns late.
        kept = {document.key for document in after}
        for key in (document.key for document in before if document.key not in kept):
            if key not in self._were_gone:
                yield f"the document of a live record was deleted: {key}"
            self._were_gone.discard(key)

    def assert_no_violations(self):
        crashes = [summary.message for summary in self.summaries if summary.crashed]
        stale = ["a read of the store was not consistent"] if self.aws.inconsistent_reads else []
        if found := [*self.violations, *crashes, *stale]:
            raise InvariantError(found[0])

    # The invariants that hold in the end

    def assert_converges(self, *, by_pull=True):
        """Run only the schedule, and raise `InvariantError` unless everything becomes right.

        With `by_pull`, all but the deletes must be right before a reconcile can hide a faulty pull.
        """
        if by_pull and self.pulls_suffice:
            self._tick_until_right([s for s in SCHEDULED if s != "reconcile"], deletes=False)
        self.clock.advance(3600)
        self._tick_until_right(SCHEDULED, deletes=True)

    def follow_feeds(self):
        """Act as a consumer that reads the records which the change feed names, and no others."""
        with self.unobserved():
            for name, replica in self._replicas.items():
                mirror = self.store.mirror(name)
                changes = mirror.changes(self._cursors[name], 10_000)
                ids = {change.id for change in changes}
                notes = mirror.notes(ids)
                for record in mirror.get_many(ids):
                    replica[record.head.id] = record, notes.get(record.head.id)
                self._cursors[name] = changes[-1].cursor if changes else self._cursors[name]

    def job_problems(self, document, job):
        """What is wrong with the job of a document that the target holds."""
        if not job or (job.state, job.receipt) != (State.DONE, document.receipt):
            yield f"the job of {document} is not done with that receipt: {job}"

    def _tick_until_right(self, stages, deletes):
        for seconds in _RECOVERY_TICKS:
            self.tick(seconds, stages)
            self.assert_no_violations()
            self.follow_feeds()
            if not any(self._problems(deletes)):
                return
        last_errors = [summary.message for summary in self.summaries[-8:] if summary.exit_status]
        raise InvariantError("\n".join([*self._problems(deletes), *last_errors]))

    def _problems(self, deletes):
        yield from self._delivery_problems(deletes)
        yield from self._mirror_problems(deletes)
        yield from self.other_problems()

    def _mirror_problems(self, deletes):
        for name in self.mirrors:
            mirror, source = self.store.mirror(name), self.source_records(name)
            records = {record.head.id: record for record in mirror.walk()}
            live = {key: self.fields_of(r.data) for key, r in records.items() if not r.head.deleted}
            keys = source.keys() | (live.keys() if deletes else ())
            if wrong := [key for key in keys if live.get(key) != source.get(key)]:
                yield f"the mirror of {name} differs from its source in {sorted(wrong)}"
            if (counted := self.progress(name).read.records) != len(live):
                yield f"{name} counts {counted} records, and has {len(live)}"
            notes = mirror.notes(records)
            seen = self._replicas[name]
            if missed := [k for k, r in records.items() if seen.get(k) != (r, notes.get(k))]:
                yield f"the feed of {name} did not name a change of {missed}"

    def _delivery_problems(self, deletes):
        held = {document.key: document for document in self.target_documents()}
        jobs = {}
        for name in self._runtime.project.strategies:
            for job in self.store.jobs(name).walk():
                jobs[name, job.id] = jobs[name, job.number] = job
                if job.state in ACTIVE:
                    yield f"a job of {name} never finishes: {job}"
            if any(self.store.tasks(name).counts().values()):
                yield f"{name} has hook tasks left"
        for expected in self.expected_documents():
            document = held.pop(expected.key, None)
            job = jobs.get((expected.strategy, expected.job))
            if not deletes and self.awaits_reconcile(expected):
                continue
            if document and document._replace(receipt=None) == expected:
                yield from self.job_problems(document, job)
            else:
                yield f"the target holds {document}, not {expected}. Its job is {job}"
        for document in held.values() if deletes and self.deletes_documents else ():
            job = jobs.get((document.strategy, document.job))
            yield f"{document} has no record, and was not deleted. Its job is {job}"
