"""The state that each event leads to from each state, and the manual's diagram of that."""

import ast
import inspect
import re
from dataclasses import fields, replace
from pathlib import Path

import pytest

from syncline.base import exactjson
from syncline.jobs import state_machine as machine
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
from syncline.store.job_format import dump_job, load_job
from tests.support.world import CHECKOUT

NOW, SETTLE = 1000.0, 120
POLICY, LAST_TRY = RetryPolicy(5, 60), RetryPolicy(1, 60)
PLAN = Plan(Intent.SEND, None, {"no": "A"}, "v1", "key A", "find")
EDIT = replace(PLAN, digest="v2")
SENT = Sent(PLAN.request, "v1", "key A", "find", "send")
WRITE = PendingWrite(Action.CREATE, SENT, {"no": "A"}, NOW)
UNWANTED = Plan(Intent.NOTHING, "deleted")


def begin(job):
    return machine.begin_write(job, NOW, replace(WRITE, action=job.action), "claim A", None)


def save(job, steps_left=False):
    claims = ("claim A", "claim R")
    return machine.record_saved(job, NOW, SENT, "R", claims, steps_left=steps_left, settle=SETTLE)


def build(plan):
    return lambda job: machine.replan(job, plan, NOW)


def event(transition, *args, **kwargs):
    return lambda job: transition(job, NOW, *args, **kwargs)


queued = machine.replan(Job("7", Plan(Intent.NOTHING)), PLAN, NOW)
sending = begin(queued)
done = save(sending)
in_doubt = machine.record_no_answer(sending, NOW, "timeout", counts_as_attempt=True)
JOBS = {
    "queued": queued,
    "sending": sending,
    "retry": machine.record_refused(sending, NOW, "v1", "no", POLICY),
    "done": done,
    "blocked": machine.replan(queued, Plan(Intent.WAIT, "no customer"), NOW),
    "unknown": machine.record_unknown(in_doubt, NOW, "no find"),
    "failed": machine.fail_on_claim(queued, NOW, "claim A", "owned"),
    "skipped": machine.skip(queued, NOW),
    "orphaned": machine.replan(done, UNWANTED, NOW),
    "in doubt": in_doubt,
    "steps left": save(sending, steps_left=True),
    "updating": begin(machine.replan(done, EDIT, NOW)),
    "deleting": begin(machine.replan(done, Plan(Intent.REMOVE), NOW)),
    "sent twice": save(begin(machine.give_up_create(in_doubt, NOW, None))),
}

# What a record or a person can do to a job in any state. "=" keeps the state.
BUILDS = {
    "edit": build(EDIT),
    "restore": build(PLAN),
    "renumber": build(replace(EDIT, key="key B")),
    "miss": build(Plan(Intent.WAIT, "no code")),
    "break": build(Plan(Intent.BUILD_FAILED, "bad template")),
    "drop": build(UNWANTED),
    "delete": build(Plan(Intent.REMOVE)),
    "retry": lambda job: machine.retry(job, PLAN, NOW),
    "resend": lambda job: machine.resend(job, PLAN, NOW),
    "skip": event(machine.skip),
}
BUILD_TABLE = """
             edit    restore renumber miss    break  drop     delete  retry  resend skip
    queued   =       =       =        blocked failed skipped  skipped =      =      skipped
    sending  =       =       =        =       =      =        =       retry  retry  skipped
    retry    queued  =       queued   blocked failed skipped  skipped queued queued skipped
    done     queued  =       orphaned blocked failed orphaned queued  =      queued =
    blocked  queued  queued  queued   =       failed skipped  skipped queued queued skipped
    unknown  =       =       =        =       =      =        =       =      =      skipped
    failed   queued  =       queued   blocked =      skipped  skipped queued queued skipped
    skipped  queued  =       queued   blocked failed =        =       queued queued =
    orphaned queued  done    =        blocked failed =        queued  done   queued skipped
"""

# What deliver and `resolve` do: the job, the event, and the state after it.
DELIVERY_TABLE = [
    ("queued", begin, "sending"),
    ("queued", event(machine.postpone, "target down"), "retry"),
    ("queued", event(machine.fail, "v1", "hook raised"), "failed"),
    ("queued", event(machine.fail, "an older plan", "hook raised"), "queued"),
    ("queued", event(machine.cancel), "skipped"),
    ("queued", event(machine.begin_restore, SENT, "R1", SETTLE), "queued"),
    ("queued", event(machine.wait_for_claim, "claim A", "owned"), "retry"),
    ("queued", event(machine.fail_on_claim, "claim A", "owned"), "failed"),
    ("steps left", event(machine.record_finished), "done"),
    ("steps left", event(machine.record_step_refused, "v1", "no", POLICY), "retry"),
    ("steps left", event(machine.record_step_refused, "v1", "no", LAST_TRY), "failed"),
    ("sending", save, "done"),
    ("sending", lambda job: save(job, steps_left=True), "queued"),
    ("sending", lambda job: save(machine.replan(job, EDIT, NOW)), "queued"),
    ("sending", event(machine.delay_write, 15), "sending"),
    ("sending", event(machine.record_not_sent), "queued"),
    ("sending", event(machine.record_refused, "v1", "no", POLICY), "retry"),
    ("sending", event(machine.record_refused, "v1", "no", LAST_TRY), "failed"),
    ("sending", event(machine.record_no_answer, "timeout", counts_as_attempt=False), "retry"),
    ("sending", event(machine.record_unknown, "no find"), "unknown"),
    ("sending", event(machine.repeat_refused_create), "sending"),
    ("in doubt", event(machine.limit_batch, 10), "retry"),
    ("updating", event(machine.replace_missing_document), "queued"),
    ("updating", event(machine.repeat_write, SETTLE, POLICY, has_steps=False), "retry"),
    ("deleting", event(machine.record_removed), "done"),
    ("retry", begin, "sending"),
    ("in doubt", begin, "retry"),
    ("in doubt", save, "done"),
    ("in doubt", event(machine.postpone, "not there yet"), "retry"),
    ("in doubt", event(machine.give_up_create, None), "queued"),
    ("in doubt", event(machine.give_up_create, POLICY), "retry"),
    ("in doubt", event(machine.record_unknown, "no find"), "unknown"),
    ("unknown", save, "done"),
    ("unknown", event(machine.give_up_create, None), "queued"),
    ("sent twice", event(machine.schedule_duplicate_check, None), "done"),
    ("sent twice", event(machine.record_duplicate, "R and S"), "failed"),
    ("done", event(machine.verify, has_steps=True), "queued"),
    ("done", event(machine.verify, has_steps=False), "done"),
    ("done", event(machine.record_overwritten), "queued"),
    ("failed", event(machine.wake_for_claim, "claim A"), "queued"),
    ("failed", event(machine.wake_for_claim, "claim B"), "failed"),
    ("skipped", begin, "skipped"),
    ("orphaned", event(machine.release_document, "R"), "skipped"),
    ("orphaned", event(machine.release_document, "another"), "orphaned"),
]


def build_cases():
    heading, *rows = (line.split() for line in BUILD_TABLE.strip().splitlines())
    for before, *states in rows:
        for name, after in zip(heading, states, strict=True):
            yield before, name, before if after == "=" else after


@pytest.mark.parametrize(("before", "name", "after"), list(build_cases()))
def test_a_change_of_the_record_or_a_command(before, name, after):
    assert JOBS[before].state == before
    job = BUILDS[name](JOBS[before])
    assert job.state == after
    assert (job.due is not None) == (job.state in ACTIVE)
    # Only deliver and `resolve` may forget what the target holds, or may hold.
    assert job.receipt == JOBS[before].receipt
    assert job.pending_write == JOBS[before].pending_write


@pytest.mark.parametrize(("before", "transition", "after"), DELIVERY_TABLE)
def test_an_event_of_delivery(before, transition, after):
    job = transition(JOBS[before])
    assert job.state == after
    assert (job.due is not None) == (job.state in ACTIVE)


def test_the_manual_draws_exactly_the_changes_in_these_tables():
    page = (CHECKOUT / "docs/job-states.md").read_text(encoding="utf-8")
    drawn = set(re.findall(r"^ +(\w+) --> (\w+)", page, re.MULTILINE))
    changes = {(JOBS[name].state, after) for name, _, after in DELIVERY_TABLE}
    for before, name, after in build_cases():
        if name != "skip" and before != after and not JOBS[before].pending_write:
            changes |= {(before, "build"), ("build", after)}
    assert drawn == {(before, after) for before, after in changes if before != after}
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(State)


def test_a_refusal_doubles_the_wait_and_an_outage_uses_no_attempt():
    job, waits = queued, []
    for _ in range(3):
        job = machine.record_not_sent(begin(job), NOW)
        job = machine.record_refused(begin(job), NOW, "v1", "no", POLICY)
        waits.append(job.due - NOW)
    assert waits == [60, 120, 240]
    assert RetryPolicy(99, 60).wait_after(50) == 6 * 3600


def test_other_content_waits_for_a_write_that_may_still_land():
    job = machine.expect_late_write(done, NOW, "v2", SETTLE)
    assert machine.replan(job, EDIT, NOW).state == "queued"
    newer = machine.replan(job, replace(EDIT, digest="v3"), NOW)
    assert (newer.state, newer.due) == ("retry", NOW + SETTLE)


def test_a_send_that_was_under_way_brings_a_skipped_job_back_only_if_it_lands():
    skipped = machine.skip(sending, NOW)
    refused = machine.record_refused(skipped, NOW, "v1", "no", POLICY)
    assert machine.keep_skipped(skipped, refused).state == "skipped"
    assert machine.keep_skipped(skipped, save(skipped)).state == "done"


def test_only_a_create_that_was_repeated_is_checked_later():
    assert done.due is None
    assert JOBS["sent twice"].due == NOW + SETTLE


def test_letting_a_blocked_job_go_gives_it_no_document_of_another():
    assert not machine.resend(JOBS["blocked"], PLAN, NOW).resend_requested
    resent = machine.resend(JOBS["failed"], PLAN, NOW)
    assert resent.resend_requested
    assert not machine.replan(resent, replace(PLAN, key="key B"), NOW).resend_requested


def test_every_field_of_a_job_is_stored():
    texts = {f.name: f.name for f in fields(Job) if f.type in (str, str | None)}
    numbers = {f.name: 7 for f in fields(Job) if f.type in (int, int | None, float, float | None)}
    flags = {f.name: True for f in fields(Job) if f.type is bool}
    lists = {f.name: (f.name,) for f in fields(Job) if f.type == tuple[str, ...]}
    parts = {"sent": SENT, "pending_write": WRITE, "lost_create": LostCreate("c", "d", 1.5, 2.5)}
    parts |= {"part": Part("of", "key", 2, 3, "a", "b"), "overlap": Overlap.LINES_MOVED}
    values = texts | numbers | flags | lists | parts | {"plan": PLAN, "state": State.RETRY}
    assert values.keys() == {field.name for field in fields(Job)}
    assert load_job(exactjson.copy(dump_job(Job(**values)))) == Job(**values)


def test_no_other_module_changes_a_job():
    """`replace` is looked for by its keywords: any that only a job has, or a first word `job`."""
    only_of_jobs = {field.name for field in fields(Job)} - {
        "id", "number", "ids", "plan", "state", "due", "attempts", "error", "receipt", "sent",
        "part",
    }  # fmt: skip
    home, found = Path(inspect.getfile(machine)), []
    for path in set(home.parents[1].rglob("*.py")) - {home}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "replace":
                is_job = re.search(r"(^|[._])(job|before)$", ast.unparse(node.args[0]))
                if is_job or only_of_jobs & {keyword.arg for keyword in node.keywords}:
                    found.append(f"{path.name}:{node.lineno}")
    assert found == []
