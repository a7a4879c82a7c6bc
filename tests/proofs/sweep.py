"""Kill at every call.

The story is played once. At each point the process forks, and in the child the run under way never
goes on, not even into a `finally`: the rest of the story's edits are made, and the schedule takes
over. So a point costs one recovery and no replay.
"""

import gc
import os
import traceback
from dataclasses import dataclass, field

from tests.proofs.invariants import Business
from tests.proofs.stack import Call


def story(business):
    """Edits the source, and yields the seconds until each tick.

    Most records change once only, so that no later edit can cover for a lost one.
    """
    customers, orders, earlier = business.customers, business.orders, business.clock.now() - 1000
    business.add_huge_customer("晨光便利店", at=earlier)
    customers.add({"name": "百汇超市"}, at=earlier + 10)
    closing = customers.add({"name": "街角小铺"}, at=earlier + 20)
    edited = orders.add({"no": "SO-1", "total": 10, "customer": "百汇超市"}, at=earlier)
    orders.add({"no": "SO-2", "total": 20, "customer": "新丰商行"}, at=earlier)
    yield 60
    yield 60
    customers.add({"name": "新丰商行"})
    orders.edit(edited, {"total": 11})
    customers.delete(closing)
    yield 3600
    yield 60


@dataclass
class Sweep:
    calls: list[Call] = field(default_factory=list)
    kills: int = 0
    failures: list[str] = field(default_factory=list)


def sweep(root, chosen):
    """`chosen(number, call, side)` picks the points; a side is "before" or "after"."""
    result = Sweep()
    with Business(root) as business:
        steps = story(business)

        def point(call, side):
            if chosen(len(result.calls), call, side):
                result.kills += 1
                if failure := _in_a_fork(lambda: _recover(business, steps)):
                    place = f"{side} call {len(result.calls)} ({call}) of {business.running[-1]}"
                    result.failures.append(f"Killed {place}:\n{failure}")

        def meddle(call):
            result.calls.append(call)
            point(call, "before")
            response = call.land()
            point(call, "after")
            return response

        business.meddle = meddle
        for seconds in steps:
            business.tick(seconds)
            business.follow_feeds()
        _recover(business, steps)
    return result


def _recover(business, steps):
    business.running, business.meddle = [], Call.land
    business.follow_feeds()
    list(steps)
    business.assert_converges()


def _in_a_fork(work):
    """Gives the error, if there was one."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            gc.disable()  # A collection would copy every page of the parent.
            work()
        except BaseException:
            os.write(writing, traceback.format_exc(limit=-1).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        error = pipe.read()
    return "The process crashed." if os.waitpid(child, 0)[1] else error
