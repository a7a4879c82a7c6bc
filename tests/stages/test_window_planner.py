"""The proof of a window, against a source that is as awkward as the switches below allow."""

import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

from syncline.base import exactjson
from syncline.domain.reading import PageInfo
from syncline.stages.pull.planner_format import dump_planner, load_planner
from syncline.stages.pull.window_planner import WindowPlanner
from syncline.stages.pull.window_scan import PageSummary

NOW = 1_800_000_000


@dataclass
class Source:
    chance: random.Random
    rows: dict = field(default_factory=dict)  # id: {"modified", "created"}
    filters_on: str | None = "modified"
    exclusive: bool = False
    cap: int = 1000
    shuffles_ties: bool = False
    shows_stamps: bool = True
    gives_total: bool = True
    churn: float = 0  # the chance that a row is edited or deleted before a call
    result_cap: int | None = None
    total: Callable = lambda rows, on_page: rows
    calls: int = 0

    def fill(self, count, seconds):
        for row in range(count):
            created = NOW - 10_000 - self.chance.randrange(seconds)
            self.rows[row] = {
                "modified": created + self.chance.choice((0, 5000)),
                "created": created,
            }
        return self

    def page(self, ask):
        self.calls += 1
        if self.rows and self.chance.random() < self.churn:
            row = self.chance.choice(list(self.rows))
            if self.chance.random() < 0.25:
                del self.rows[row]
            else:
                self.rows[row] = self.rows[row] | {"modified": NOW + 1}
        low, high = ask.scan.start + self.exclusive, ask.scan.end - self.exclusive
        rows = [r for r, t in self.rows.items() if low <= t.get(self.filters_on, low) <= high]
        if self.shuffles_ties:
            self.chance.shuffle(rows)
        rows.sort(key=lambda row: self.rows[row]["created"], reverse=ask.page.reverse)
        rows = rows[: self.result_cap]
        size = min(ask.page.size, self.cap)
        shown = rows[ask.page.index * size :][:size]
        stamps = [self.rows[row] if self.shows_stamps else {} for row in shown]
        total = self.total(len(rows), len(shown)) if self.gives_total else None
        return PageSummary(shown, stamps, PageInfo(total, unknown_api=True))


def read(source, page_size=10, at_once=1, stop_every=None):
    """Gives the planner and the rows seen. Pages in flight are lost at each stop."""
    planner = WindowPlanner(0, NOW, NOW - 120, by_cursor=False, divisible=True)
    planner.plan(page_size, None)
    seen, flying, taken = set(), deque(), 0
    while planner.left:
        while len(flying) < at_once and (ask := planner.next_request()):
            flying.append((ask, source.page(ask)))
        ask, page = flying.popleft()
        seen.update(page.ids)
        planner.take(ask, page)
        taken += 1
        assert taken < 20_000, "the read does not end"
        if stop_every and taken % stop_every == 0:
            planner = load_planner(exactjson.copy(dump_planner(planner)))
            flying.clear()
    return planner, seen


@pytest.mark.parametrize("seed", range(300))
def test_a_row_that_stayed_in_the_window_is_seen_unless_a_gap_is_reported(seed):
    chance = random.Random(seed)
    source = Source(
        chance,
        filters_on=chance.choice(["modified", "modified", "created", None]),
        exclusive=chance.random() < 0.5,
        cap=chance.choice([1000, 7]),
        shuffles_ties=chance.random() < 0.5,
        shows_stamps=chance.random() < 0.7,
        gives_total=chance.random() < 0.8,
        churn=chance.choice([0, 0, 0.05, 1]),
    ).fill(chance.choice([0, 5, 10, 11, 120]), chance.choice([1, 4, 100_000]))
    planner, seen = read(source, at_once=chance.choice([1, 8]), stop_every=chance.choice([None, 3]))

    stayed = {r: t for r, t in source.rows.items() if t.get(source.filters_on, 0) < NOW}
    missed = [t.get(source.filters_on, 0) for row, t in stayed.items() if row not in seen]
    assert all(planner.gaps and stamp >= planner.frontier for stamp in missed)
    if not source.churn:
        assert (planner.gaps, planner.frontier) == ([], NOW)


@pytest.mark.parametrize("seed", range(20))
def test_with_no_total_a_short_first_page_is_not_taken_for_the_whole(seed):
    source = Source(random.Random(seed), filters_on="created", cap=7, gives_total=False, churn=1)
    planner, seen = read(source.fill(8, 1000))
    assert planner.gaps == []
    assert source.rows.keys() <= seen


@pytest.mark.parametrize("seed", range(200))
def test_every_row_is_seen_whatever_the_source_caps_or_miscounts(seed):
    chance = random.Random(seed)
    fault = chance.choice(
        [
            {"result_cap": chance.choice([10, 20, 50])},
            {"result_cap": chance.choice([7, 13]), "shows_stamps": True},
            {"result_cap": 20, "gives_total": False, "shows_stamps": True},
            {"total": lambda rows, on_page: on_page},
            {"total": lambda rows, on_page: min(rows, 20)},
            {"total": lambda rows, on_page: max(rows - 2, 0)},
            {"total": lambda rows, on_page: max(rows - 10, 0)},
            {"total": lambda rows, on_page: 0},
        ]
    )
    switches = {
        "filters_on": "modified",
        "exclusive": chance.random() < 0.5,
        "shows_stamps": chance.random() < 0.7,
    }
    source = Source(chance, **switches | fault).fill(chance.choice([12, 22, 50, 121]), 100_000)
    planner, seen = read(source, at_once=chance.choice([1, 8]), stop_every=chance.choice([None, 3]))
    assert planner.gaps == []
    assert seen == source.rows.keys()


@pytest.mark.parametrize("shows_stamps", [True, False])
@pytest.mark.parametrize("rows", [1000, 1013])
def test_testing_an_honest_source_costs_few_calls(rows, shows_stamps):
    source = Source(random.Random(1), shows_stamps=shows_stamps).fill(rows, 10**6)
    planner, seen = read(source, page_size=100)
    assert planner.gaps == []
    assert len(seen) == rows
    assert source.calls <= (16 if shows_stamps else 30)


@pytest.mark.parametrize("filters_on", ["modified", "created"])
def test_heavy_churn_costs_under_three_times_the_fewest_calls(filters_on):
    source = Source(random.Random(1), filters_on=filters_on, churn=1).fill(3000, 10**6)
    planner, _ = read(source, page_size=100)
    assert planner.gaps == []
    assert source.calls < 3 * 30


def test_no_window_is_longer_than_the_source_allows_and_together_they_leave_no_second_out():
    planner = WindowPlanner(0, 10_000, 9_000, by_cursor=False, divisible=True)
    planner.plan(100, 3599, cuts=[5000])
    windows = [(scan.start, scan.end) for scan in planner.left]
    assert max(end - start for start, end in windows) == 3599
    assert {t for start, end in windows for t in range(start + 1, end)} == set(range(1, 10_000))
