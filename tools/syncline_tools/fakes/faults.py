"""What a fake is asked, what it answers, and the faults that can be scripted between the two."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import parse_qsl, unquote, urlsplit

from syncline.base import exactjson
from syncline.base.exactjson import Json


@dataclass
class Request:
    method: str
    target: str  # the path and query, as sent
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    content: bytes = b""
    at: float = 0  # when it arrived, by the fake's clock

    @cached_property
    def path(self) -> str:
        return urlsplit(self.target).path

    @cached_property
    def segments(self) -> list[str]:
        return [unquote(segment) for segment in self.path.split("/")[1:]]

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.content.decode(), keep_blank_values=True))

    @property
    def json(self) -> Json:
        return exactjson.loads(self.content) if self.content else None


@dataclass
class Response:
    status: int = 200
    content: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut_short: bool = False  # promise more than `content`, then close

    @classmethod
    def of(cls, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> "Response":
        sent = {"Content-Type": "application/json", **(headers or {})}
        return cls(status, exactjson.dumps(body), sent)

    @classmethod
    def html(cls, status: int, headers: dict[str, str] | None = None) -> "Response":
        page = f"<html><body><h1>Error {status}</h1><hr>gateway</body></html>"
        return cls(status, page.encode(), {"Content-Type": "text/html", **(headers or {})})

    @property
    def json(self) -> Json:
        return exactjson.loads(self.content)


@dataclass
class Fault:
    """Which requests go wrong, and how. With no "how", the request is only counted."""

    method: str | None = None
    path: str = ""  # any part of the path
    when: Callable[[Request], bool] | None = None
    nth: int = 1  # the first matching request to be hit, counting from 1
    times: int | None = 1  # None: until `heal`
    until: float | None = None  # by the fake's clock

    status: int | None = None  # with no `body`, an HTML error page
    body: Json = None  # bytes are sent as they are
    headers: dict[str, str] = field(default_factory=dict)
    drop: bool = False  # close the connection without a reply
    cut_short: bool = False
    delay: float = 0  # real seconds, since the client's timeout is real too
    hold: bool = False  # wait for `release`
    after: bool = False  # do the request's work first: "save, then …"

    hits: int = 0
    arrived: threading.Event = field(default_factory=threading.Event)
    _released: threading.Event = field(default_factory=threading.Event)
    _matches: int = 0

    def release(self) -> None:
        self._released.set()

    def strikes(self, request: Request) -> bool:
        if (
            self.method not in (None, request.method)
            or self.path not in request.path
            or (self.until is not None and request.at >= self.until)
            or (self.when and not self.when(request))
        ):
            return False
        self._matches += 1
        if self._matches < self.nth or self.hits == self.times:
            return False
        self.hits += 1
        return True

    def play(self, answer: Callable[[], Response]) -> Response | None:
        honest = answer() if self.after else None
        self.arrived.set()
        self._released.wait(None if self.hold else self.delay)
        if self.drop:
            return None
        if isinstance(self.body, bytes):
            response = Response(self.status or 200, self.body, self.headers)
        elif self.body is not None:
            response = Response.of(self.body, self.status or 200, self.headers)
        elif self.status:
            response = Response.html(self.status, self.headers)
        else:
            response = honest or answer()
        response.cut_short |= self.cut_short
        return response
