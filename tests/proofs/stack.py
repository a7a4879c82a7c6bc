"""The real stages on the real schedule, with every call passing through one function."""

from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from unittest.mock import patch
from urllib.parse import urlsplit

from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError, ConnectionClosedError
from moto.core.botocore_stubber import MockRawResponse
from requests.structures import CaseInsensitiveDict

from syncline.config.timetable import read_timetable
from syncline.connectors import connection_pool
from syncline.stages.run import Options
from syncline.stages.runner import run_stage
from syncline.stages.scheduler import SCHEDULED, Scheduler
from syncline.store.aws import StoreError
from syncline.store.leases import Lease
from syncline.store.store import Store
from syncline_tools.aws import READS, as_wire, operation_of, with_bytes
from syncline_tools.fakes.server import FakeServer, Request
from tests.support.world import World


class Killed(BaseException):
    """The invocation is gone, and no call of its own will arrive any more."""


@dataclass
class Call:
    system: str  # dynamodb, s3, qiqiao, shop or erp
    server: FakeServer
    request: Request
    writes: bool

    def land(self):
        """Gives the response, or None for a dropped line."""
        return self.server.handle(self.request)

    def __str__(self):
        path = self.request.path.rpartition("ServicesStub.")[2]
        return f"{self.system} {operation_of(self.request)} {path.strip('/')}".strip()


@dataclass
class Invocation:
    stage: str
    strategy: str | None  # None for a tick
    dead: bool = False


class Stack(World):
    """No sockets, no heartbeat and one call at a time, so the same choices give the same run."""

    def __init__(self, root):
        super().__init__(root)
        self.parallel = False
        self.store = Store(self.store.names, self.clock, self.aws.url, parallel=False)
        self.meddle: Callable = Call.land  # makes each call of an invocation
        self.running = []  # each was interrupted by the next
        self.summaries = []
        self.store.aws.dynamodb.client._make_api_call = self._dynamodb
        self.store.aws.s3.meta.events.register("before-send", self._s3)
        self.enter_context(patch.object(connection_pool.ConnectionPool, "exchange", self._http))
        # Real time must decide nothing.
        self.enter_context(patch.object(Lease, "_beat", lambda *_: None))
        self.enter_context(patch("syncline.hooks.runner._watch", lambda hook, *_: hook.join()))

    def deploy(self):
        self._runtime, self._timetable = self.runtime(), read_timetable(self.config)
        self.aws.lag()

    def tick(self, seconds=60, stages=SCHEDULED):
        self.clock.advance(seconds)
        for stage in stages:
            self.fire(stage)

    def fire(self, stage, lifetime=840):
        """One stage's rule fires."""
        due, now = {}, self.clock.now()
        with self._invocation(stage, None), suppress(StoreError):
            agenda = Scheduler(self._timetable, self.store, self._runtime.config_digest, now)
            due = {name: agenda.deadline(stage, name, now + lifetime) for name in agenda.due(stage)}
        for name, deadline in due.items():
            self.invoke(stage, name, deadline)

    def invoke(self, stage, strategy, deadline=float("inf")):
        with self._invocation(stage, strategy):
            options = Options(by_hand=False, deadline=deadline)
            self.summaries.append(run_stage(self._runtime, stage, strategy, options))

    def kill(self):
        self.running[-1].dead = True
        raise Killed

    @contextmanager
    def _invocation(self, stage, strategy):
        self.running.append(Invocation(stage, strategy))
        try:
            with suppress(Killed):
                yield
        finally:
            self.running.pop()

    @contextmanager
    def unobserved(self):
        """Calls made meanwhile are the test's own."""
        running, self.running = self.running, []
        yield
        self.running = running

    def _make(self, call):
        if not self.running:
            return call.land()
        if self.running[-1].dead:
            raise Killed
        return self.meddle(call)

    def _dynamodb(self, operation, parameters):
        request = Request("POST", "/", {"x-amz-target": operation}, as_wire(parameters))
        response = self._make(Call("dynamodb", self.aws, request, operation not in READS))
        reply = with_bytes(response.content) if response else {"__type": "InternalServerError"}
        if "__type" in reply:
            error = {"Code": reply["__type"].rpartition("#")[2], "Message": reply.get("message")}
            raise ClientError({"Error": error}, operation)
        return reply

    def _s3(self, request, **_):
        content = request.body.read() if request.body else b""
        signed = {"authorization": request.headers["Authorization"].decode()}
        sent = Request(request.method, urlsplit(request.url).path, signed, content)
        response = self._make(Call("s3", self.aws, sent, request.method != "GET"))
        if response is None:
            raise ConnectionClosedError(endpoint_url=request.url)
        body = MockRawResponse(response.content)
        return AWSResponse(request.url, response.status, response.headers, body)

    def _http(self, method, url, headers, content, *, writes, **_):
        parts = urlsplit(url)
        system = next(s for s in ("qiqiao", "shop", "erp") if getattr(self, s).port == parts.port)
        headers = {name.lower(): value for name, value in headers.items()}
        request = Request(method, f"{parts.path}?{parts.query}", headers, content or b"")
        response = self._make(Call(system, getattr(self, system), request, writes))
        if response is None:
            raise connection_pool.NoReply("the line dropped", sent=True)
        return connection_pool.Response(
            response.status, response.content, CaseInsensitiveDict(response.headers)
        )
