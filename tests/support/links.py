"""Opens the built-in connectors against their fakes, outside a run."""

import math
from zoneinfo import ZoneInfo

from syncline.connectors.registry import ConnectorRegistry
from syncline.templating import Renderer
from syncline.testing.context import MemoryState, memory_context

RENDERER = Renderer(ZoneInfo("Asia/Shanghai"))


class MemoryShared(MemoryState):
    """Also records each reservation, which takes `latency` seconds."""

    def __init__(self, clock, latency=0):
        super().__init__(clock)
        self.clock, self.latency = clock, latency
        self.reserved = []

    def reserve(self, key, seconds):
        start = super().reserve(key, seconds)
        self.reserved.append(seconds)
        self.clock.sleep(self.latency)
        return start


def connector_for(fake, shared=None, seconds=math.inf, **settings):
    entry = fake.connection | settings
    registry = ConnectorRegistry()
    spec = registry.load(entry["type"]).connection_model(**entry)
    return registry.connect(entry["type"], spec, memory_context(fake.clock, shared, seconds))
