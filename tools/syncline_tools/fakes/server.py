"""The base of every fake system: a real HTTP server on 127.0.0.1 whose faults can be scripted."""

import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from syncline.base.clock import Clock
from syncline_tools.fakes.faults import Fault, Request, Response

__all__ = ["FakeServer", "Fault", "Request", "Response"]


class FakeServer(ABC):
    """Subclasses write `answer`, which runs under `lock`, one request at a time.

    with FakeShop(clock) as shop:
        shop.fail("POST", "/orders", status=502, after=True)  # saves, then answers 502
    """

    prefix = ""  # the path that `url` ends with

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        self.clock = clock or Clock()
        self.lock = threading.RLock()
        self.calls: list[Request] = []
        self.latency = 0.0  # real seconds before each reply
        self.before_request: Callable[[Request], object] | None = None
        self.port = port
        self._faults: list[Fault] = []
        self._listener: _Listener | None = None

    @abstractmethod
    def answer(self, request: Request) -> Response: ...

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}{self.prefix}"

    def handle(self, request: Request) -> Response | None:
        """Take one request, from a socket or from a simulation. None is a dropped connection."""
        with self.lock:
            request.at = self.clock.now()
            self.calls.append(request)
        if self.before_request:
            self.before_request(request)
        with self.lock:
            fault = next((fault for fault in self._faults if fault.strikes(request)), None)

        def answer() -> Response:
            with self.lock:
                return self.answer(request)

        response = fault.play(answer) if fault else answer()
        if self.latency:
            time.sleep(self.latency)
        return response

    def calls_to(self, method: str | None = None, path: str = "") -> list[Request]:
        return [call for call in self.calls if method in (None, call.method) and path in call.path]

    def fail(self, method: str | None = None, path: str = "", **how: Any) -> Fault:
        """Script a fault, by default for the next matching request alone. See `Fault`."""
        fault = Fault(method, path, **how)
        with self.lock:
            self._faults.append(fault)
        return fault

    def down(self, seconds: float, status: int = 503) -> Fault:
        """Answer everything with an error page for this long, by the fake's clock."""
        return self.fail(status=status, times=None, until=self.clock.now() + seconds)

    def heal(self) -> None:
        """Forget all scripted faults, and let held requests go."""
        with self.lock:
            faults, self._faults = self._faults, []
        for fault in faults:
            fault.release()

    @contextmanager
    def unreachable(self) -> Iterator[None]:
        """Refuse connections meanwhile, then come back on the same port."""
        self._stop_listening()
        try:
            yield
        finally:
            self.start()

    def start(self) -> Self:
        self._listener = _Listener(self)
        self.port = self._listener.server_address[1]
        return self

    def stop(self) -> None:
        self._stop_listening()
        self.heal()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _stop_listening(self) -> None:
        if self._listener:
            self._listener.stop()
            self._listener = None


class _Listener(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, fake: FakeServer) -> None:
        super().__init__(("127.0.0.1", fake.port), _Handler)
        self.fake = fake
        self._clients: set[socket.socket] = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def shutdown_request(self, request: Any) -> None:
        self._clients.discard(request)
        super().shutdown_request(request)

    def stop(self) -> None:
        self._stopping = True
        socket.create_connection(("127.0.0.1", self.server_address[1])).close()  # ends `accept`
        self._thread.join()
        self.server_close()
        for client in self._clients.copy():
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while not self._stopping:
            client, address = self.get_request()
            self._clients.add(client)
            self.process_request(client, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def _serve(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, content)
        response = self.server.fake.handle(request) if len(content) == length else None
        if response is None or response.cut_short:
            self.close_connection = True
        if response is None:
            return
        self.send_response_only(response.status)
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(response.content) + response.cut_short))
        self.end_headers()
        self.wfile.write(response.content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve
