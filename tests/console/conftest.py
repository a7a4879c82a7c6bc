from contextlib import ExitStack

import pytest

from syncline.base import exactjson
from syncline.commands import Result, execute
from syncline.stages.run import Options
from syncline_tools.console import Backend, serving
from tests.support.browsing import Browser
from tests.support.strategies import orders


@pytest.fixture
def console(world):
    """Opens a console on the world, which has the strategy `orders`. It keeps each event."""
    world.strategy("orders", orders())

    def send(event):
        opened.events.append(event)
        result = execute(world.runtime(), exactjson.copy(event), Options())
        return Result.from_json(exactjson.copy(result.as_json()))

    def opened(around=lambda send: send, **settings):
        backend = Backend(around(send), "test", world.clock)
        return held.enter_context(Browser(held.enter_context(serving(backend, **settings))))

    opened.events = []
    with ExitStack() as held:
        yield opened
