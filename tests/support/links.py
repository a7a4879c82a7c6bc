"""Connectors outside a run: a link whose shared state is in memory."""

import math
import threading
from zoneinfo import ZoneInfo

from syncline.base.clock import Deadline
from syncline.base.logs import Log
from syncline.connectors.base import ConnectorContext
from syncline.connectors.registry import ConnectorRegistry
from syncline.templating import Renderer

RENDERER = Renderer(ZoneInfo("Asia/Shanghai"))


class MemoryShared:
    def __init__(self, clock, latency=0):
        self.clock = clock
        self.latency = latency
        self.logins = {}
        self.reserved = []
        self._free = {}
        self._lock = threading.Lock()

    def load_login(self, key):
        return self.logins.get(key, (None, None))

    def save_login(self, key, text, expires, etag):
        with self._lock:
            if self.load_login(key)[1] != etag:
                return None
            self.logins[key] = text, text
            return text

    def delete_plain_tokens(self, keys):
        pass

    def reserve(self, key, seconds):
        with self._lock:
            start = max(self._free.get(key, 0), self.clock.now())
            self._free[key] = start + seconds
            self.reserved.append(seconds)
        self.clock.sleep(self.latency)
        return start


def link_for(clock, shared=None, seconds=math.inf):
    return ConnectorContext(
        Deadline(clock, clock.now() + seconds), shared or MemoryShared(clock), Log()
    )


def connector_for(fake, shared=None, seconds=math.inf, **settings):
    entry = fake.connection | settings
    registry = ConnectorRegistry()
    spec = registry.load(entry["type"]).connection_model(**entry)
    return registry.connect(entry["type"], spec, link_for(fake.clock, shared, seconds))
