import threading

from syncline.commands import Result
from syncline_tools.cli import progress
from tests.support.operating import add_orders, ask
from tests.support.strategies import orders


def test_a_stage_in_a_function_can_be_asked_how_far_it_is(world):
    world.strategy("orders", orders(concurrency=1))
    world.parallel = False
    add_orders(world, 3)
    seen = []

    def ask_meanwhile(request):
        world.clock.advance(3)
        seen.extend(ask(world, "progress", "orders").rows if request.method == "POST" else ())

    world.shop.before_request = ask_meanwhile
    ask(world, "run", "orders", seconds=900)
    assert seen[-1] == {"strategy": "orders", "stage": "deliver", "done": 2, "total": 3}
    assert ask(world, "progress", "orders").rows == []


def test_without_a_terminal_what_a_stack_says_becomes_a_line(monkeypatch):
    lines, written = [], threading.Event()
    monkeypatch.setattr(progress, "_POLL_SECONDS", 0.001)
    monkeypatch.setattr(progress, "say", lambda line: (lines.append(line), written.set()))

    def send(event):
        written.wait(30)
        return Result()

    row = {"strategy": "orders", "stage": "deliver", "done": 1200, "total": 5000}
    progress.ProgressDisplay("run", as_json=False).around(send, lambda: [row])({})
    assert lines[0] == "deliver: 1,200 of 5,000"
