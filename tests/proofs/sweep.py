"""Kills a run at each call of a scenario's script, and checks that the schedule recovers.

The script is played once. At each kill point the process forks. In the child, the run under way
never goes on, not even into a `finally` block: the script's other edits are made, and the schedule
takes over. So a point costs one recovery and no replay.
"""

import gc
import itertools
import os
import traceback
from dataclasses import dataclass, field

from tests.proofs.scenarios import SCENARIOS
from tests.proofs.stack import Call


@dataclass
class Sweep:
    calls: list[Call] = field(default_factory=list)
    kills: int = 0
    failures: list[str] = field(default_factory=list)


def sweep(root, name, *, first=0, step=1, every_point=False):
    """Try every `step`th kill point of the scenario `name`.

    The points are those after an HTTP call or a write to the store. A kill before a call, or after
    a read of the store, leaves the same data as the point before it. `every_point` adds those.
    """
    result, points = Sweep(), itertools.count()
    with SCENARIOS[name](root) as scenario:
        script = scenario.script()

        def kill_point(call, side):
            is_distinct = side == "after" and (call.is_http or call.writes)
            if (is_distinct or every_point) and next(points) % step == first:
                result.kills += 1
                if failure := _in_a_fork(lambda: _finish(scenario, script)):
                    place = f"{side} call {len(result.calls)} ({call}) of {scenario.running[-1]}"
                    result.failures.append(f"Killed {place}:\n{failure}")

        def intercept(call):
            result.calls.append(call)
            kill_point(call, "before")
            response = call.land()
            kill_point(call, "after")
            return response

        scenario.intercept = intercept
        for seconds in script:
            scenario.tick(seconds)
            scenario.follow_feeds()
        _finish(scenario, script)
    return result


def _finish(scenario, script):
    scenario.running, scenario.intercept = [], Call.land
    scenario.follow_feeds()
    for _ in script:
        scenario.observe_source()
    scenario.assert_converges()


def _in_a_fork(work):
    """Run `work` in a child process. Returns its error, if there was one."""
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
