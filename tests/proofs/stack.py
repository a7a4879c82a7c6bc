"""Runs the real stages on the real schedule, and passes every call through one function."""

from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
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
from syncline_tools.fakes.server import Request
from tests.support.world import World


class Killed(BaseException):
    """Ends an invocation. It makes no further call, not even from a `finally` block."""


@dataclass
class Call:
    """One request to the store or to a fake system. It takes effect only when it lands."""

    system: str  # dynamodb, s3, or the name of a connection
    request: Request
    writes: bool
    handle: Callable

    @property
    def is_http(self):
        return self.system not in ("dynamodb", "s3")

    def land(self):
        """Returns the response, or None for a dropped connection."""
        return self.handle(self.request)

    def __str__(self):
        path = self.request.path.rpartition("ServicesStub.")[2]
        return f"{self.system} {operation_of(self.request)} {path.strip('/')}".strip()


@dataclass
class Invocation:
    stage: str
    strategy: str | None  # None for a tick
    dead: bool = False


class Stack(World):
    """A deterministic deployment: no sockets, no lease heartbeat, and one call at a time."""

    def __init__(self, root):
        super().__init__(root)
        self.parallel = False
        self.store = Store(self.store.names, self.clock, self.aws.url, parallel=False)
        self.intercept: Callable = Call.land  # makes each call of an invocation
        self.running = []  # each was interrupted by the next
        self.summaries = []
        self._systems = {getattr(self, name).port: name for name in self.connections}
        self.store.aws.dynamodb.client._make_api_call = self._dynamodb
        self.store.aws.s3.meta.events.register("before-send", self._s3)
        self.enter_context(patch.object(connection_pool.ConnectionPool, "exchange", self._http))
        # Real time must decide nothing.
        self.enter_context(patch.object(Lease, "_beat", lambda *_: None))
        self.enter_context(patch("syncline.hooks.runner._watch", lambda hook, *_: hook.join()))

    def add_system(self, name, fake):
        """Start another fake system, as the attribute and the connection `name`."""
        setattr(self, name, self.enter_context(fake))
        self.connect(name, **fake.connection, rate=1000)
        self._systems[fake.port] = name

    def handle_http(self, system, request):
        return getattr(self, system).handle(request)

    def deploy(self):
        self._runtime, self._timetable = self.runtime(), read_timetable(self.config)
        self.aws.lag()

    def tick(self, seconds=60, stages=SCHEDULED):
        self.clock.advance(seconds)
        for stage in stages:
            self.fire(stage)

    def fire(self, stage, lifetime=840):
        """Run one stage for each strategy that is due, as its EventBridge rule would."""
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
        """Let the test make calls of its own, which are not intercepted."""
        running, self.running = self.running, []
        yield
        self.running = running

    def _make(self, call):
        if not self.running:
            return call.land()
        if self.running[-1].dead:
            raise Killed
        return self.intercept(call)

    def _dynamodb(self, operation, parameters):
        request = Request("POST", "/", {"x-amz-target": operation}, as_wire(parameters))
        response = self._make(Call("dynamodb", request, operation not in READS, self.aws.handle))
        reply = with_bytes(response.content) if response else {"__type": "InternalServerError"}
        if "__type" in reply:
            error = {"Code": reply["__type"].rpartition("#")[2], "Message": reply.get("message")}
            raise ClientError({"Error": error}, operation)
        return reply

    def _s3(self, request, **_):
        content = request.body.read() if request.body else b""
        signed = {"authorization": request.headers["Authorization"].decode()}
        sent = Request(request.method, urlsplit(request.url).path, signed, content)
        response = self._make(Call("s3", sent, request.method != "GET", self.aws.handle))
        if response is None:
            raise ConnectionClosedError(endpoint_url=request.url)
        body = MockRawResponse(response.content)
        return AWSResponse(request.url, response.status, response.headers, body)

    def _http(self, method, url, headers, content, *, writes, **_):
        parts = urlsplit(url)
        system = self._systems[parts.port]
        headers = {name.lower(): value for name, value in headers.items()}
        request = Request(method, f"{parts.path}?{parts.query}", headers, content or b"")
        response = self._make(Call(system, request, writes, partial(self.handle_http, system)))
        if response is None:
            raise connection_pool.NoReply("the line dropped", sent=True)
        return connection_pool.Response(
            response.status, response.content, CaseInsensitiveDict(response.headers)
        )
