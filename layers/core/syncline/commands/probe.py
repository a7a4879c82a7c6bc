"""`probe`: tests a source's login, ids, total and window, and a target's table. It only reads."""

from collections.abc import Iterator
from typing import cast

from syncline.base.errors import ConfigError, DeadlineExceededError, SynclineError, TransientError
from syncline.base.exactjson import Json, JsonObject
from syncline.base.keys import row_id
from syncline.commands.call import Call
from syncline.commands.probe_lists import ProbeClient
from syncline.commands.probe_window import UNKNOWN, is_edited, window_facts
from syncline.commands.result import Result
from syncline.commands.rows import ProbeRow
from syncline.config.strategies import SOURCE_HOOKS
from syncline.connectors.base import Source, SupportsDiagnosis, Target
from syncline.stages.pull.pages import PageFetcher
from syncline.stages.run import Run

_MOST_WINDOWS = 30
_CLOCK_TOLERANCE = 30


def probe(call: Call) -> Result[ProbeRow]:
    run = call.run_of(call.run.upstream)
    faults = _diagnose(run.source)
    result = Result([], "\n".join(faults), 1) if faults else _probe_source(run)
    if call.strategy.target is None:
        return result
    try:
        faults = _diagnose(call.run.target)
    except ConfigError as error:  # A source is often probed before the target has its secrets.
        return _with_lines(result, [f"The target was not checked. {error}"], result.exit_status)
    except TransientError as error:
        faults = [str(error)]
    return _with_lines(result, faults, 1) if faults else result


def _diagnose(side: Source | Target) -> list[str]:
    return list(side.diagnose()) if isinstance(side, SupportsDiagnosis) else []


def _with_lines(result: Result[ProbeRow], lines: list[str], exit_status: int) -> Result[ProbeRow]:
    return Result(result.rows, "\n".join(filter(None, [*lines, result.message])), exit_status)


def _probe_source(run: Run) -> Result[ProbeRow]:
    client = ProbeClient(run.strategy, PageFetcher.of(run, dry=True))
    params, rows = _sample(client, int(run.clock.now()))
    # The probe sees rows before the hooks do, and a hook may be what gives them their ids.
    has_hooks = any(run.strategy.hooks.get(point) for point in SOURCE_HOOKS)
    has_ids = all(row_id(row, run.id_path) for row in rows) and not client.repeated_id
    facts: JsonObject = {"strategy": run.name, "login": True, "rows_seen": len(rows)}
    facts["ids"] = None if not rows or (has_hooks and not has_ids) else has_ids
    facts |= {**UNKNOWN, "largest_page": None, "total_matches": None}
    faults = []
    if facts["ids"] is False:
        cause = f"share the {run.id_path} {client.repeated_id!r}" if client.repeated_id else None
        faults.append(f"Some rows {cause or f'have no `{run.id_path}`'}. Correct `source.id`.")
    records = rows
    try:
        if rows and has_ids and (completer := run.source.completer):
            client.calls += 1
            if (record := completer.complete(rows[0])) is None:
                faults.append("The source has no record for a listed row. Check `source.detail`.")
            elif not run.source.metadata(rows[0]).stamps:
                records = [record]  # Only the detail has times.
        if counts := client.total_and_rows(params):
            facts["total_matches"] = counts[0] == counts[1]
            faults += [] if facts["total_matches"] else [_total_mismatch(*counts)]
        facts |= window_facts(client, records)
        facts["largest_page"] = client.largest_page(params) if rows else None
    except DeadlineExceededError:
        faults.append("The probe ran out of time, so the rest is unknown.")
    except SynclineError as error:
        faults.append(f"The probe stopped early, so the rest is unknown. {error}")
    advice = _advice(client, records, facts, run.source_connector.clock_offset or 0)
    message = "\n".join([*faults, *advice]) or None
    return Result([cast(ProbeRow, facts | {"calls": client.calls})], message, int(bool(faults)))


def _sample(client: ProbeClient, now: int) -> tuple[JsonObject, list[Json]]:
    """Returns a request that lists some rows, and those rows. Recent windows are tried first."""
    floor, end, window = client.strategy.start_at or 0, now + 1, client.pages.window
    floor = max(floor, client.source.earliest_start(now))
    for _ in range(_MOST_WINDOWS):
        start = max(floor, end - (window.longest or end))
        params = window.params(start, end)
        listing = client.listing(params)
        if listing.rows or start == floor:
            break
        end = start
    if listing.is_whole or any(is_edited(client.source, row) for row in listing.rows):
        return params, listing.rows
    both_ends = listing.rows + client.listing(params, reverse=True).rows
    return params, list({client.name(row): row for row in both_ends}.values())


def _total_mismatch(total: int, listed: int) -> str:
    said = f"The source's total is {total}, but it lists"
    if listed > total:
        return f"{said} at least {listed} rows. Reads go past the total, and cost more calls."
    return (
        f"{said} {listed} rows, so no read can be proved complete. Check `source.paging`. If the "
        "total counts rows that are never listed, leave `total` out."
    )


def _advice(
    client: ProbeClient, rows: list[Json], facts: JsonObject, clock_offset: float
) -> Iterator[str]:
    known = [client.source.metadata(row) for row in rows]
    field = facts["window_field"]
    if abs(clock_offset) > _CLOCK_TOLERANCE:
        way = "fast" if clock_offset > 0 else "slow"
        yield f"By its Date header, the source's clock is {abs(clock_offset):.0f} s {way}."
    if not rows:
        yield "The source lists no rows. If it has some, check the ids and the unit of the times."
    elif client.source.by_version:
        yield "Each pull continues from the highest row version that it has read."
    elif not client.strategy.source.has_window:
        yield "The request has no window, so each pull reads everything."
    elif client.source.has_coarse_times:
        yield "The window was not tested, because the source rounds its times."
    elif not any(one.stamps for one in known):
        advice = client.strategy.source.time_advice
        yield f"No row has a time that syncline knows of. {advice}".strip()
    elif facts["window_honoured"] is False:
        yield "The source does not keep to the window, so each pull reads more than it asks for."
    elif field is None:
        yield "To learn which time the window filters on, edit an old record and probe again."
    elif all(one.stamps.get(field) == one.created for one in known):
        way = "`refresh_while` or a reconcile" if client.source.refresh_while else "a reconcile"
        yield f"The window filters on {field}, so edits arrive only with {way}."
