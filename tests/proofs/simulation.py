"""Runs a scenario under random edits and faults. One seed always gives the same calls."""

import heapq
import itertools
import random
from collections import Counter

from syncline.stages.scheduler import SCHEDULED
from syncline_tools.fakes.qiqiao import BUSY, THROTTLED
from syncline_tools.fakes.server import Response
from tests.proofs.scenario import LATEST_COMMIT
from tests.proofs.scenarios import SCENARIOS

# More rows mean more calls, and so more chances of an edit. Without a limit, a run may never end.
MOST_EDITS = 16
# Just inside the default `settle`.
LATEST_LANDING = 117
# The chance that a call meets each fault, in the seeds that have that fault at all.
FAULTS = {
    "edit": 0.1,
    "kill": 0.02,
    "lost_request": 0.02,
    "lost_reply": 0.02,
    "late_landing": 0.03,
    "repeat": 0.02,
    "throttle": 0.04,
    "end_logins": 0.03,
    "slow": 0.04,
    "interleave": 0.015,
    "stall": 0.008,
}
# By whether a call is HTTP, and whether it writes. Writes to a target are few, and matter most.
_WEIGHTS = {(True, True): 5, (True, False): 1, (False, True): 0.6, (False, False): 0.1}


def scenario_of(seed):
    return list(SCENARIOS)[seed % len(SCENARIOS)]


def simulate(root, seed, name=None, faults=None, trace=lambda _: None):
    """Returns how often each thing happened, or raises `InvariantError`.

    By default, the seed chooses the scenario and the faults.
    """
    random.seed(seed)  # for the jitter of backoffs
    with SCENARIOS[name or scenario_of(seed)](root, random.Random(seed)) as scenario:
        return Simulation(scenario, faults, trace).run()


class Simulation:
    """Each fault is the method of its name, which decides what becomes of one call."""

    def __init__(self, scenario, faults, trace):
        self.scenario, self.clock, self.trace = scenario, scenario.clock, trace
        self.chance, self.flip = scenario.chance, scenario.flip
        self.counts = Counter()
        self.serials = itertools.count(1)
        self.in_flight = []  # requests that will land late, by when
        self.reader_outlived_lease = False
        # Leaving half of the faults out lets runs get far enough to meet the others.
        some = {name: rate for name, rate in FAULTS.items() if self.flip()}
        self.faults = some if faults is None else faults
        if self.flip():
            scenario.aws.leave_unprocessed = self.unprocessed

    def run(self):
        scenario = self.scenario
        scenario.add_first_records()
        scenario.observe_source()
        scenario.intercept = self.inject_fault
        for _ in range(scenario.ticks):
            for _ in range(self.chance.randrange(3)):
                self.edit_source()
            self.tick()
        scenario.intercept = self.land
        scenario.finish_edits()
        self.pass_time(LATEST_COMMIT + 1)
        # Such a reader may have put one page back to an older state, which a reconcile repairs.
        scenario.assert_converges(by_pull=not self.reader_outlived_lease)
        return self.counts

    def tick(self):
        chance = self.chance
        self.pass_time(chance.choice([60] * 8 + [200, 3600]))
        for stage in SCHEDULED:
            for _ in range(times := chance.choice([1] * 6 + [0, 2])):
                lifetime = chance.choice([840] * 4 + [3, 15])
                self.note("short deadline", lifetime < 840)
                self.scenario.fire(stage, lifetime)
            self.note("missed tick", times == 0)
            self.note("doubled tick", times == 2)
        self.scenario.follow_feeds()
        self.scenario.assert_no_violations()

    def edit_source(self):
        if self.counts["source edit"] < MOST_EDITS:
            self.counts["source edit"] += 1
            self.note(self.scenario.edit_source())
            self.scenario.observe_source()

    def inject_fault(self, call):
        weight = _WEIGHTS[call.is_http, call.writes]
        for name, rate in self.faults.items():
            if self.chance.random() < rate * weight and self.can_happen(name, call):
                self.note(name)
                return getattr(self, name)(call)
        return self.land(call)

    def can_happen(self, fault, call):
        if fault in ("interleave", "stall"):
            return len(self.scenario.running) == 1 and self.counts[fault] < 3
        if not call.is_http:
            return fault not in ("late_landing", "throttle", "end_logins")
        return fault != "repeat" and (call.writes or fault != "late_landing")

    def land(self, call):
        self.pass_time(0)
        self.counts["call"] += 1
        self.trace(f"{self.clock.now():.1f} {self.scenario.running[-1]} {call}")
        return call.land()

    # The faults

    def edit(self, call):
        self.edit_source()
        return self.land(call)

    def kill(self, call):
        if self.flip():
            self.land(call)
        self.scenario.kill()

    def lost_request(self, call):
        return None

    def lost_reply(self, call):
        self.land(call)
        return Response.html(502) if call.is_http and self.flip() else None

    def late_landing(self, call):
        due = self.clock.now() + self.chance.uniform(0, LATEST_LANDING)
        heapq.heappush(self.in_flight, (due, next(self.serials), call))
        return self.scenario.kill() if self.flip() else None

    def repeat(self, call):
        """The AWS client sends the call again, because the first reply was lost."""
        self.land(call)
        return self.land(call)

    def throttle(self, call):
        if call.system == "qiqiao" and self.flip():
            return Response.of(self.chance.choice([THROTTLED, BUSY]))
        return Response.html(429, {"Retry-After": self.chance.choice(["1", "20", "100"])})

    def end_logins(self, call):
        self.scenario.qiqiao.end_tokens()
        self.scenario.erp.end_sessions()
        return self.land(call)

    def slow(self, call):
        response = self.land(call)
        self.pass_time(self.chance.uniform(1, 10))
        return response

    def interleave(self, call, seconds=0):
        """Other runs start and end during this call, including a second one of the same stage."""
        scenario, stalled = self.scenario, self.scenario.running[-1]
        # A write to a target that is held up on its way is a late landing, which `settle` bounds.
        early = (call.writes and call.is_http) or self.flip()
        response = self.land(call) if early else None
        for _ in range(2 if seconds else 1):
            self.edit_source()
            self.pass_time(seconds)
            if stalled.strategy:
                scenario.invoke(stalled.stage, stalled.strategy)
            scenario.tick(0)
        return response if early else self.land(call)

    def stall(self, call):
        """The run freezes until its lease has expired, and then goes on."""
        reading = self.scenario.running[-1].stage in ("pull", "reconcile")
        self.reader_outlived_lease |= reading and call.writes
        return self.interleave(call, self.chance.choice([61, 130]))

    def unprocessed(self, size):
        left = self.chance.randrange(size) if self.chance.random() < 0.3 else 0
        self.note("unprocessed items", left > 0)
        return left

    def pass_time(self, seconds):
        until = self.clock.now() + seconds
        while self.in_flight and self.in_flight[0][0] <= until:
            due, _, call = heapq.heappop(self.in_flight)
            self.clock.sleep(due - self.clock.now())
            self.trace(f"{self.clock.now():.1f} lands late: {call}")
            call.land()
        self.clock.sleep(until - self.clock.now())

    def note(self, what, happened=True):
        if happened:
            self.counts[what] += 1
            self.trace(f"{self.clock.now():.1f} -- {what}")
