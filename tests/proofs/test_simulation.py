import re
from collections import Counter

import pytest

from syncline.domain.sending import Outcome, Verdict
from syncline.stages.deliver.delivery import Delivery
from syncline.stages.pull.source_clock import SourceClock
from syncline.stages.pull.writer import Writer
from tests.proofs.invariants import Broken
from tests.proofs.simulation import MISHAPS, simulate


@pytest.mark.parametrize("seed", range(12))
def test_the_promises_hold_through_a_run_of_bad_luck(tmp_path, seed):
    happened = simulate(tmp_path, seed)
    assert happened.keys() & MISHAPS


def test_a_seed_replays_exactly(tmp_path):
    first, second = [], []
    simulate(tmp_path / "first", 2, trace=first.append)
    simulate(tmp_path / "second", 2, trace=second.append)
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


@pytest.mark.parametrize(
    ("take_out", "mishaps", "symptom"),
    [
        (without_the_lookback, {}, "differs from its source"),
        (without_find_before_a_resend, {"lost_reply": 0.05}, "delivered twice"),
        (without_the_pending_ids, {"kill": 0.15}, "feed of .* did not name"),
    ],
)
def test_the_simulation_catches_a_missing_safeguard(tmp_path, take_out, mishaps, symptom):
    def is_caught(seed):
        with pytest.MonkeyPatch.context() as patch:
            take_out(patch)
            try:
                simulate(tmp_path / str(seed), seed, mishaps)
            except Broken as broken:
                return re.search(symptom, str(broken))
        return False

    seed = next(filter(is_caught, range(30)), None)
    assert seed is not None
    simulate(tmp_path / "whole", seed, mishaps)
