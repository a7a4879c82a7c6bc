"""A seeded day of bad luck. One seed always gives the same calls in the same order."""

import heapq
import itertools
import random
from collections import Counter

from syncline.stages.scheduler import SCHEDULED
from syncline_tools.fakes.qiqiao import BUSY, THROTTLED
from syncline_tools.fakes.server import Response
from tests.proofs.invariants import Business

MINUTES = 5
# More rows mean more calls, and so more chances of an edit. Unbounded, that feeds on itself.
MOST_CHANGES = 16
# Just inside the default `lookback` and `settle`.
LATEST_COMMIT = 119
LATEST_LANDING = 117
# The chance that a call meets each mishap, in the seeds that have it at all.
MISHAPS = {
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
# The few calls that write to a target matter most, and store reads least.
_WEIGHTS = {("http", True): 5, ("http", False): 1, ("store", True): 0.6, ("store", False): 0.1}


def simulate(root, seed, mishaps=None, trace=lambda _: None):
    """Raises `Broken`. Gives how often each thing happened. By default, the seed picks mishaps."""
    random.seed(seed)  # for the jitter of backoffs
    with Business(root) as business:
        return Simulation(business, seed, mishaps, trace).play()


class Simulation:
    def __init__(self, business, seed, mishaps, trace):
        self.business, self.clock, self.trace = business, business.clock, trace
        self.chance = chance = random.Random(seed)
        self.happened = Counter()
        self.serials = itertools.count(1)
        self.in_flight = []  # requests that will land late, by when
        self.awaited = []  # customers that orders name, and that do not exist yet
        self.reader_outlived_lease = False
        # Leaving half of the mishaps out lets runs get far enough to meet the others.
        some = {name: rate for name, rate in MISHAPS.items() if chance.random() < 0.5}
        self.mishaps = some if mishaps is None else mishaps
        switches = business.qiqiao.switches
        switches.shuffle_ties, switches.login_ends_tokens = self.flip(), self.flip()
        switches.include_start, switches.include_end = self.flip(), self.flip()
        if self.flip():
            business.aws.leave_unprocessed = self.unprocessed

    def play(self):
        business, chance = self.business, self.chance
        for _ in range(4):
            self.add_customer(at=self.clock.now() - chance.choice([500, 500, 900]))
        self.add_order()
        business.meddle = self.meddle
        for _ in range(MINUTES):
            for _ in range(chance.randrange(3)):
                self.edit_source()
            self.minute()
        business.meddle = self.calmly
        for name in self.awaited:
            business.customers.add({"name": name})
        self.pass_time(LATEST_COMMIT + 1)
        # Such a reader may have put one page back to an older state, which a reconcile repairs.
        business.assert_converges(by_pull=not self.reader_outlived_lease)
        return self.happened

    def minute(self):
        chance = self.chance
        self.pass_time(chance.choice([60] * 8 + [200, 3600]))
        for stage in SCHEDULED:
            for _ in range(times := chance.choice([1] * 6 + [0, 2])):
                lifetime = chance.choice([840] * 4 + [3, 15])
                self.note("short deadline", lifetime < 840)
                self.business.fire(stage, lifetime)
            self.note("missed tick", times == 0)
            self.note("doubled tick", times == 2)
        self.business.follow_feeds()
        self.business.check_never_twice()

    # The source

    def edit_source(self):
        if self.happened["change in the source"] >= MOST_CHANGES:
            return
        self.note("change in the source")
        chance, customers, orders = self.chance, self.business.customers, self.business.orders
        # Orders name the others, and the first order stays so that no reconcile deletes all.
        spare = [key for key, c in customers.variables().items() if c["name"].startswith("spare")]
        what = chance.choice(["order", "order", "edit", "edit", "edit", "customers", "delete"])
        if what == "order":
            self.add_order()
        elif what == "edit":
            # So few totals that an order often returns to an earlier one.
            orders.edit(chance.choice(list(orders.records)), {"total": chance.randrange(3)})
            customers.edit(chance.choice(list(customers.records)), {"memo": next(self.serials)})
        elif what == "customers":
            for _ in range(3):
                self.add_customer("spare ")
            what = "tie"
        elif spare and self.flip():
            customers.delete(chance.choice(spare))
        elif len(orders.records) > 1:
            orders.delete(chance.choice(list(orders.records)[1:]))
        self.note(what)
        if self.awaited and chance.random() < 0.3:
            customers.add({"name": self.awaited.pop()})

    def add_customer(self, kind="", **when):
        name = f"{kind}customer {next(self.serials)}"
        self.business.customers.add({"name": name}, **when or self.commit())

    def add_order(self):
        orders, serial = self.business.orders, next(self.serials)
        order = {"no": f"SO-{serial}", "total": 0, "customer": self.some_customer(serial)}
        orders.add(order, **self.commit() if orders.records else {})

    def some_customer(self, serial):
        if self.chance.random() < 0.3:
            self.awaited.append(f"customer {serial}")
            self.note("blocked order")
            return self.awaited[-1]
        return f"customer {self.chance.randint(1, 4)}"

    def commit(self):
        late = self.chance.random() < 0.3
        self.note("late commit", late)
        return {"appears_after": self.chance.uniform(1, LATEST_COMMIT) if late else 0}

    # The network

    def calmly(self, call):
        self.pass_time(0)
        self.happened["call"] += 1
        self.trace(f"{self.clock.now():.1f} {self.business.running[-1]} {call}")
        return call.land()

    def meddle(self, call):
        side = "store" if call.server is self.business.aws else "http"
        for name, rate in self.mishaps.items():
            if self.chance.random() < rate * _WEIGHTS[side, call.writes] and self.fits(name, call):
                self.note(name)
                return getattr(self, name)(call)
        return self.calmly(call)

    def fits(self, mishap, call):
        if mishap in ("interleave", "stall"):
            return len(self.business.running) == 1 and self.happened[mishap] < 3
        if call.server is self.business.aws:
            return mishap not in ("late_landing", "throttle", "end_logins")
        # Nothing settles a hook's own write, so one that landed late would undo an audit.
        may_land_late = call.writes and ".UnAudit." not in call.request.path
        return mishap != "repeat" and (may_land_late or mishap != "late_landing")

    def edit(self, call):
        self.edit_source()
        return self.calmly(call)

    def kill(self, call):
        if self.flip():
            self.calmly(call)
        self.business.kill()

    def lost_request(self, call):
        return None

    def lost_reply(self, call):
        self.calmly(call)
        over_http = call.server is not self.business.aws
        return Response.html(502) if over_http and self.flip() else None

    def late_landing(self, call):
        due = self.clock.now() + self.chance.uniform(0, LATEST_LANDING)
        heapq.heappush(self.in_flight, (due, next(self.serials), call))
        return self.business.kill() if self.flip() else None

    def repeat(self, call):
        """The AWS client sends it again, as the first reply was lost."""
        self.calmly(call)
        return self.calmly(call)

    def throttle(self, call):
        if call.system == "qiqiao" and self.flip():
            return Response.of(self.chance.choice([THROTTLED, BUSY]))
        return Response.html(429, {"Retry-After": self.chance.choice(["1", "20", "100"])})

    def end_logins(self, call):
        self.business.qiqiao.end_tokens()
        self.business.erp.end_sessions()
        return self.calmly(call)

    def slow(self, call):
        response = self.calmly(call)
        self.pass_time(self.chance.uniform(1, 10))
        return response

    def interleave(self, call, seconds=0):
        """Other runs come and go during this call, a second one of the same among them."""
        business, stalled = self.business, self.business.running[-1]
        # A write to a target that is held up on its way is a late landing, which `settle` bounds.
        early = (call.writes and call.server is not business.aws) or self.flip()
        response = self.calmly(call) if early else None
        for _ in range(2 if seconds else 1):
            self.edit_source()
            self.pass_time(seconds)
            if stalled.strategy:
                business.invoke(stalled.stage, stalled.strategy)
            business.tick(0)
        return response if early else self.calmly(call)

    def stall(self, call):
        """The run freezes until its lease has expired, and then goes on as if nothing had been."""
        reading = self.business.running[-1].stage in ("pull", "reconcile")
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

    def flip(self):
        return self.chance.random() < 0.5

    def note(self, what, happened=True):
        if happened:
            self.happened[what] += 1
            self.trace(f"{self.clock.now():.1f} -- {what}")
