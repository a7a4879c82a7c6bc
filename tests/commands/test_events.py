import pytest

from syncline.base.errors import UsageError
from syncline.commands import execute
from syncline.stages.run import Options
from tests.support.operating import pages, writes
from tests.support.strategies import orders

S = {"strategy": "orders"}
REFUSED = [
    (None, "JSON object"),
    (["status"], "JSON object"),
    (S, "names a command"),
    ({"command": "staus"}, "Did you mean status"),
    ({"command": "pull"}, "needs `strategy`"),
    ({"command": "pull", "strategy": "order"}, "Did you mean orders"),
    ({"command": "pull", "strategy": {}}, "must be text"),
    ({"command": "resend", "dryrun": True} | S, "Did you mean dry_run"),
    ({"command": "resend", "dry-run": True, "dry_run": False} | S, "twice"),
    ({"command": "deliver", "force": "false"} | S, "true or false"),
    ({"command": "skip", "ids": []} | S, "needs `ids`"),
    ({"command": "retry", "ids": [""]} | S, "not empty"),
    ({"command": "retry", "ids": ["nobody"]} | S, "no job with the id or number nobody"),
    ({"command": "jobs", "state": "faild"} | S, "Did you mean failed"),
    ({"command": "export", "continue": "abc"} | S, "`continue` is not"),
    ({"command": "export", "continue": 5} | S, "`continue` is not"),
    ({"command": "export", "page_size": 0} | S, "`page_size` must"),
    ({"command": "jobs", "ids": ["1"], "state": "done"} | S, "not both"),
    ({"command": "fields", "sample": 0} | S, "at least 1"),
    ({"command": "changes", "cursor": "9-9"} | S, "cursor"),
    ({"command": "runs", "limit": 0} | S, "from 1 to 500"),
    ({"command": "resolve", "id": "1"} | S, "one of the two"),
    ({"command": "watermark", "set": 1772416800000} | S, "milliseconds"),
    ({"command": "watermark", "set": "2030-01-01"} | S, "future"),
    ({"command": "backfill", "from": "01/02/2026"} | S, "year first"),
]


def test_a_bad_event_is_refused_by_name_and_changes_nothing(world):
    world.strategy("orders", orders())
    runtime, before = world.runtime(), writes(world)
    for event, words in REFUSED:
        with pytest.raises(UsageError, match=words):
            execute(runtime, event, Options())
    assert writes(world) == before


def test_a_continuation_belongs_to_its_own_command(world):
    world.strategy("orders", orders())
    token = pages(world, "status", seconds=0)[0].continuation
    with pytest.raises(UsageError, match="`continue` is not"):
        execute(world.runtime(), {"command": "export", "continue": token} | S, Options())
