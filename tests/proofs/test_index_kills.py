"""A pull that builds an index is killed after each of its writes in turn."""

from itertools import count

from tests.proofs.stack import Call, Stack
from tests.support import strategies


def kill_after(stack, fatal_write):
    """Gives the counter of the writes so far."""
    writes = count()

    def intercept(call):
        response = call.land()
        if call.writes and next(writes) == fatal_write:
            stack.kill()
        return response

    stack.intercept = intercept
    return writes


def test_an_index_that_replaces_another_is_whole_after_a_kill(tmp_path):
    with Stack(tmp_path) as stack:
        form = stack.qiqiao.form("customers")
        ids = [form.add({"name": name, "a": name, "b": name}) for name in "xy"]
        mirror = stack.store.mirror("customers")
        for write in count():
            new, old = ("variables.a", "variables.b")[:: 1 if write % 2 else -1]
            settings = strategies.customers() | {"schedule": "* * * * *", "indexes": [new]}
            stack.strategy("customers", settings)
            stack.deploy()
            form.edit(ids[0], dict.fromkeys("ab", f"x{write}"))
            writes = kill_after(stack, write)
            stack.tick(61, ["pull"])
            stack.intercept = Call.land
            stack.tick(61, ["pull"])
            assert mirror.has_index((new,))
            assert not mirror.has_index((old,))
            for key, value in zip(ids, (f"x{write}", "y"), strict=True):
                assert [record.head.id for record in mirror.matching((new,), (value,))] == [key]
            if next(writes) <= write:
                break
        assert write > 8
