"""A job as stored JSON. These keys are the stored format, and do not follow Python names."""

from syncline.base.exactjson import JsonObject
from syncline.jobs.model import Action, Intent, Job, PendingWrite, Plan, Sent, State


def dump_job(job: Job) -> JsonObject:
    return {
        "id": job.id,
        "plan": _dump_plan(job.plan),
        "number": job.number,
        "ids": list(job.ids),
        "source": job.input_digest,
        "state": job.state.value,
        "since": job.since,
        "due": job.due,
        "attempts": job.attempts,
        "error": job.error,
        "hook_error": job.hook_error,
        "receipt": job.receipt,
        "former_receipt": job.former_receipt,
        "maybe_removed": job.maybe_removed,
        "sent": job.sent and _dump_sent(job.sent),
        "doubt": job.pending_write and _dump_pending_write(job.pending_write),
        "steps_left": job.steps_left,
        "claims": list(job.claims),
        "straggler": job.late_write_digest,
        "straggles_until": job.late_write_until,
        "admitted": job.admitted,
        "echo": job.own_write_version,
        "echoes": job.own_write_count,
        "waits_for": list(job.waits_for),
    }


def load_job(stored: JsonObject) -> Job:
    return Job(
        id=stored["id"],
        plan=_load_plan(stored["plan"]),
        number=stored["number"],
        ids=tuple(stored["ids"]),
        input_digest=stored["source"],
        state=State(stored["state"]),
        since=stored["since"],
        due=None if stored["due"] is None else float(stored["due"]),
        attempts=stored["attempts"],
        error=stored["error"],
        hook_error=stored["hook_error"],
        receipt=stored["receipt"],
        former_receipt=stored["former_receipt"],
        maybe_removed=stored["maybe_removed"],
        sent=stored["sent"] and _load_sent(stored["sent"]),
        pending_write=stored["doubt"] and _load_pending_write(stored["doubt"]),
        steps_left=stored["steps_left"],
        claims=tuple(stored["claims"]),
        late_write_digest=stored["straggler"],
        late_write_until=float(stored["straggles_until"]),
        admitted=stored["admitted"],
        own_write_version=stored["echo"],
        own_write_count=stored["echoes"],
        waits_for=tuple(stored.get("waits_for", ())),
    )


def _dump_plan(plan: Plan) -> JsonObject:
    return {
        "want": plan.intent.value,
        "reason": plan.reason,
        "request": plan.request,
        "digest": plan.digest,
        "key": plan.key,
        "find_form": plan.find_config_hash,
    }


def _load_plan(stored: JsonObject) -> Plan:
    return Plan(
        intent=Intent(stored["want"]),
        reason=stored["reason"],
        request=stored["request"],
        digest=stored["digest"],
        key=stored["key"],
        find_config_hash=stored["find_form"],
    )


def _dump_sent(sent: Sent) -> JsonObject:
    return {
        "request": sent.request,
        "digest": sent.digest,
        "key": sent.key,
        "find_form": sent.find_config_hash,
        "sender": sent.send_config_hash,
    }


def _load_sent(stored: JsonObject) -> Sent:
    return Sent(
        request=stored["request"],
        digest=stored["digest"],
        key=stored["key"],
        find_config_hash=stored["find_form"],
        send_config_hash=stored["sender"],
    )


def _dump_pending_write(write: PendingWrite) -> JsonObject:
    return {
        "action": write.action.value,
        "sent": _dump_sent(write.sent),
        "find_key": write.find_key,
        "at": write.at,
        "blamed": write.counts_as_attempt,
    }


def _load_pending_write(stored: JsonObject) -> PendingWrite:
    return PendingWrite(
        action=Action(stored["action"]),
        sent=_load_sent(stored["sent"]),
        find_key=stored["find_key"],
        at=float(stored["at"]),
        counts_as_attempt=stored["blamed"],
    )
