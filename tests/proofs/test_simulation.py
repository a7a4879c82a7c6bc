"""A few seeds of each scenario, and proof that the simulation notices a missing safeguard."""

import re
from collections import Counter

import pytest

from syncline.connectors.qiqiao.write_back import EditCheck
from syncline.domain.sending import Outcome, Verdict
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.generate.group_guard import GroupGuard
from syncline.stages.pull.confirm import Confirmer
from syncline.stages.pull.request_window import RequestWindow
from syncline.stages.pull.source_clock import SourceClock
from syncline.stages.pull.writer import Writer
from tests.proofs.scenario import InvariantError
from tests.proofs.scenarios import SCENARIOS
from tests.proofs.simulation import FAULTS, simulate


@pytest.mark.parametrize("seed", range(2 * len(SCENARIOS)))
def test_the_invariants_hold_under_random_faults(tmp_path, seed):
    counts = simulate(tmp_path, seed)
    assert counts.keys() & FAULTS


@pytest.mark.parametrize("name", ["orders", "capped_source", "gather"])
def test_a_seed_replays_exactly(tmp_path, name):
    first, second = [], []
    simulate(tmp_path / "first", 2, name, trace=first.append)
    simulate(tmp_path / "second", 2, name, trace=second.append)
    assert first == second != []


def without_the_lookback(patch):
    patch.setattr(SourceClock, "overlap", 1)


def without_find_before_a_resend(patch):
    find, asked = Delivery.find, Counter()

    def only_once(delivery, key, request):
        asked[name := (delivery.context.run.strategy.name, delivery.job.id)] += 1
        return find(delivery, key, request) if asked[name] == 1 else Outcome(Verdict.SUCCESS)

    patch.setattr(Delivery, "find", only_once)


def without_the_pending_ids(patch):
    patch.setattr(Writer, "recover", lambda writer: writer.lease.state.pending.clear())


def without_rounding_windows_up(patch):
    patch.setattr(RequestWindow, "_round_up", lambda window, end: end)


def without_rounding_or_the_search_for_moved_rows(patch):
    without_rounding_windows_up(patch)
    patch.setattr(Confirmer, "_plan_search", lambda confirmer: None)


def without_waiting_for_a_whole_group(patch):
    patch.setattr(GroupGuard, "require_at_rest", lambda guard, group: None)


def without_confirming_earlier_rows(patch):
    patch.setattr(GroupGuard, "without_gone_rows", lambda guard, group: group)


def without_the_check_for_newer_edits(patch):
    patch.setattr(EditCheck, "edited", lambda *_, **__: [])


@pytest.mark.parametrize(
    ("take_out", "name", "faults", "symptom"),
    [
        (without_the_lookback, "orders", {}, "differs from its source"),
        (without_find_before_a_resend, "orders", {"lost_reply": 0.05}, "delivered twice"),
        (without_the_pending_ids, "orders", {"kill": 0.15}, "feed of .* did not name"),
        (without_rounding_windows_up, "date_windows", {}, "differs from its source"),
        (without_rounding_or_the_search_for_moved_rows, "date_windows", {}, "of a live record"),
        (without_waiting_for_a_whole_group, "gather", {}, "matches no state"),
        (without_confirming_earlier_rows, "gather", {}, "matches no state"),
        (without_the_check_for_newer_edits, "write_backs", {"edit": 0.3}, "was overwritten"),
    ],
)
def test_the_simulation_catches_a_missing_safeguard(tmp_path, take_out, name, faults, symptom):
    def is_caught(seed):
        with pytest.MonkeyPatch.context() as patch:
            take_out(patch)
            try:
                simulate(tmp_path / str(seed), seed, name, faults)
            except InvariantError as error:
                return re.search(symptom, str(error))
        return False

    seed = next(filter(is_caught, range(30)), None)
    assert seed is not None
    simulate(tmp_path / "whole", seed, name, faults)
