from concurrent.futures import ThreadPoolExecutor

import pytest

from syncline.store.store import Store


def test_runs_that_start_together_get_separate_times_for_few_writes(world):
    runs = [Store(world.store.names, world.clock, world.aws.url).connections for _ in range(8)]
    world.aws.calls.clear()
    with ThreadPoolExecutor(len(runs)) as pool:
        starts = sorted(pool.map(lambda run: run.reserve("shop", 0.25), runs))
    assert [start - world.clock.now() for start in starts] == [n / 4 for n in range(8)]
    assert len(world.aws.calls) < 2 * len(runs)


@pytest.mark.parametrize(("waited", "start"), [(1, 2), (2, 2), (60, 60)])
def test_a_reservation_follows_the_last_one_and_is_never_in_the_past(world, waited, start):
    began = world.clock.now()
    world.store.connections.reserve("shop", 2)
    world.clock.advance(waited)
    assert world.store.connections.reserve("shop", 2) == began + start
    assert world.store.connections.reserve("erp", 2) == began + waited
