"""A job as stored JSON. These keys are the stored format, and do not follow Python names."""

from dataclasses import asdict

from syncline.base.exactjson import Json, JsonObject
from syncline.jobs.model import (
    Action,
    Intent,
    Job,
    LostCreate,
    Overlap,
    Part,
    PendingWrite,
    Plan,
    Sent,
    State,
)


def dump_job(job: Job) -> JsonObject:
    # Keys that format 1 did not have are left out while they are empty, as they mostly are.
    newer = {
        "waits_for": list(job.waits_for),
        "wanted_claim": job.wanted_claim,
        "removed_at": job.removed_at,
        "released_receipt": job.released_receipt,
        "lost_create": job.lost_create and _dump_lost_create(job.lost_create),
        "duplicate": job.duplicate,
        "verify_at": job.verify_at,
        "resend_requested": job.resend_requested,
        "part": job.part and asdict(job.part),
        "overlap": job.overlap and job.overlap.value,
        "batch_limit": job.batch_limit,
    }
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
    } | {key: value for key, value in newer.items() if value}


def load_job(stored: JsonObject) -> Job:
    return Job(
        id=stored["id"],
        plan=_load_plan(stored["plan"]),
        number=stored["number"],
        ids=tuple(stored["ids"]),
        input_digest=stored["source"],
        state=State(stored["state"]),
        since=stored["since"],
        due=_time(stored["due"]),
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
        wanted_claim=stored.get("wanted_claim"),
        removed_at=float(stored.get("removed_at", 0)),
        released_receipt=stored.get("released_receipt"),
        lost_create=_load_lost_create(stored["lost_create"]) if "lost_create" in stored else None,
        duplicate=stored.get("duplicate"),
        verify_at=_time(stored.get("verify_at")),
        resend_requested=stored.get("resend_requested", False),
        part=Part(**stored["part"]) if "part" in stored else None,
        overlap=Overlap(stored["overlap"]) if "overlap" in stored else None,
        batch_limit=stored.get("batch_limit"),
    )


def _dump_plan(plan: Plan) -> JsonObject:
    return {
        "want": plan.intent.value,
        "reason": plan.reason,
        "request": plan.request,
        "digest": plan.digest,
        "key": plan.key,
        "find_form": plan.find_config_hash,
        "built_at": plan.built_at,
    }


def _load_plan(stored: JsonObject) -> Plan:
    return Plan(
        intent=Intent(stored["want"]),
        reason=stored["reason"],
        request=stored["request"],
        digest=stored["digest"],
        key=stored["key"],
        find_config_hash=stored["find_form"],
        built_at=stored.get("built_at"),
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


def _dump_lost_create(lost: LostCreate) -> JsonObject:
    return {
        "claim": lost.claim,
        "digest": lost.digest,
        "repeated_at": lost.repeated_at,
        "check_at": lost.check_at,
    }


def _load_lost_create(stored: JsonObject) -> LostCreate:
    return LostCreate(
        claim=stored["claim"],
        digest=stored["digest"],
        repeated_at=_time(stored["repeated_at"]),
        check_at=_time(stored["check_at"]),
    )


def _time(stored: Json) -> float | None:
    return None if stored is None else float(stored)
