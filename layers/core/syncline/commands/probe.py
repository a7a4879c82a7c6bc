"""`probe`: whether the login and the ids work, and what the vendor leaves undocumented."""

from collections.abc import Iterator
from typing import cast

from syncline.base.errors import DeadlineExceededError, SynclineError
from syncline.base.exactjson import Json, JsonObject, as_key, get_path
from syncline.commands.call import Call
from syncline.commands.probing.asking import ProbeClient
from syncline.commands.probing.pages import largest_page
from syncline.commands.probing.window import UNTOLD, is_edited, window_facts
from syncline.commands.result import Result
from syncline.commands.rows import ProbeRow
from syncline.config.strategies import SOURCE_HOOKS

_MOST_WINDOWS = 30


def probe(call: Call) -> Result[ProbeRow]:
    run = call.run_of(call.run.feeder)
    asker = ProbeClient(run)
    params, rows = _sample(asker)
    facts = {"strategy": run.name, "login": True, "rows_seen": len(rows)}
    facts |= {"ids": _have_ids(asker, rows), **UNTOLD, "largest_page": None}
    faults = []
    try:
        facts |= window_facts(asker, rows)
        facts["largest_page"] = largest_page(asker, params) if rows else None
    except DeadlineExceededError:
        faults.append("The probe ran out of time, and the rest is untold.")
    except SynclineError as error:
        faults.append(f"The probe stopped early, and the rest is untold. {error}")
    if facts["ids"] is False:
        faults.append(f"Some rows have no `{run.id_path}`. Correct `source.id`.")
    message = "\n".join([*faults, *_advice(asker, rows, facts)]) or None
    return Result([cast(ProbeRow, facts | {"calls": asker.calls})], message, int(bool(faults)))


def _sample(asker: ProbeClient) -> tuple[JsonObject, list[Json]]:
    """Some rows, and a request that lists them. Short windows are tried from now backwards."""
    run = asker.run
    floor, end = run.strategy.start_at or 0, int(run.clock.now()) + 1
    for _ in range(_MOST_WINDOWS):
        start = max(floor, end - (run.source.longest_window or end))
        params = run.source_params(start, end)
        listing = asker.listing(params)
        if listing.rows or start == floor:
            break
        end = start
    if listing.is_whole or any(is_edited(asker, row) for row in listing.rows):
        return params, listing.rows
    both_ends = listing.rows + asker.listing(params, reverse=True).rows
    return params, list({asker.name(row): row for row in both_ends}.values())


def _have_ids(asker: ProbeClient, rows: list[Json]) -> bool | None:
    """The probe sees rows before the hooks do, and a hook may be what gives them their ids."""
    if rows and all(as_key(get_path(row, asker.run.id_path)) for row in rows):
        return True
    return False if rows and not any(map(asker.run.hooks, SOURCE_HOOKS)) else None


def _advice(asker: ProbeClient, rows: list[Json], facts: JsonObject) -> Iterator[str]:
    known = [asker.run.source.facts(row) for row in rows]
    field = facts["window_field"]
    if not rows:
        yield "The source lists no rows. If it has some, check the ids and the unit of the times."
    elif not asker.run.strategy.source.has_window:
        yield "The request has no window, so each pull reads everything."
    elif not any(one.stamps for one in known):
        yield (
            "No row has a time that syncline knows of. For http, name it in `source.modified`; "
            "for Kingdee, add FModifyDate and FCreateDate to `source.fields`."
        )
    elif facts["window_honoured"] is False:
        yield "The source does not keep to the window, so each pull reads more than it asks for."
    elif field is None:
        yield "To learn which time the window filters on, edit an old record and probe again."
    elif all(one.stamps.get(field) == one.created for one in known):
        yield f"The window filters on {field}, so edits arrive only with a reconcile."
