"""Makes single HTTP requests, with limits on time and size, and knows if a request was sent."""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter
from requests.structures import CaseInsensitiveDict

from syncline.base import exactjson, limits
from syncline.base.errors import LimitExceededError
from syncline.base.exactjson import Json
from syncline.base.excerpts import WHOLE_REPLY, error_message, is_only_a_message, shorten
from syncline.base.redaction import redact

_CHUNK = 256 * 1024
_QUOTED = 500
_MESSAGE = 1500
_CHINESE = re.compile(r"[\u4e00-\u9fff\ufeff]")  # or a byte order mark
# Servers close idle connections after as little as two seconds. A write that met such a close
# could not be told from one that was saved, so it takes only a connection used just now.
_FRESH_SECONDS = 1.0
_NETWORK_ERRORS = (OSError, ValueError, urllib3.exceptions.HTTPError)


class NoReply(Exception):
    """No whole reply came. `sent` is false only where the server cannot have had the request."""

    def __init__(self, cause: str, *, sent: bool, timed_out: bool = False) -> None:
        super().__init__(cause)
        self.sent = sent
        self.timed_out = timed_out


@dataclass(frozen=True)
class Response:
    status: int
    content: bytes = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    cookies: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_json(self) -> bool:
        return self._parsed[0]

    @property
    def body(self) -> Json:
        """The JSON, whatever the Content-Type says. None where the content is not JSON."""
        return self._parsed[1]

    @property
    def excerpt(self) -> str:
        """The start of the reply on one line, for an error message."""
        if self.is_json:
            return quoted(self.body)
        page = self.text[:_CHUNK]
        # Error pages tend to quote the URL that was asked for.
        text = without_queries(re.sub(r"<[^<>]*>", " ", page))
        return shorten(" ".join(redact(text).split()), _QUOTED) or "(an empty reply)"

    @property
    def error(self) -> str:
        """Why the request failed, in the system's own words if it gave any."""
        note = "" if self.ok else f" (HTTP {self.status})"
        return explained(self.body, note) if self.is_json else self.excerpt + note

    @property
    def text(self) -> str:
        return self._decode("replace")

    def _decode(self, errors: str) -> str:
        """Read UTF-8, or GBK if the header says so. Other charsets are often declared wrongly."""
        charset = requests.utils.get_encoding_from_headers(CaseInsensitiveDict(self.headers)) or ""
        is_gbk = charset.lower().startswith("gb") and not _is_chinese_utf_8(self.content)
        return self.content.decode("gb18030" if is_gbk else "utf-8-sig", errors)

    @cached_property
    def _parsed(self) -> tuple[bool, Json]:
        try:
            return True, exactjson.loads(self._decode("strict"))
        except ValueError:
            return False, None


class ConnectionPool:
    """Keep-alive connections to one server, each used by one thread at a time.

    It drives requests' adapters directly. A session would read the environment on every call,
    share a cookie jar between threads, and turn `%2E%2E` back into a step up the path.
    """

    def __init__(self) -> None:
        self._proxies = cache(requests.utils.get_environ_proxies)  # A login may be on another host.
        self._verify = os.getenv("REQUESTS_CA_BUNDLE") or os.getenv("CURL_CA_BUNDLE") or True
        self._idle: list[tuple[HTTPAdapter, float]] = []

    def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        content: bytes | None,
        *,
        timeout: float,
        time_left: float,
        writes: bool,
    ) -> Response:
        """`timeout` bounds the wait for the reply and then its download; `time_left`, both."""
        request = requests.PreparedRequest()
        request.method, request.url, request.headers = method, url, CaseInsensitiveDict(headers)
        sent = not writes

        def watched_content() -> Iterator[bytes]:
            # Asked for only after connecting, the TLS handshake and the headers have succeeded.
            nonlocal sent
            sent = True
            yield content or b""

        if writes or content is not None:
            request.headers["Content-Length"] = str(len(content or b""))
            request.body = watched_content()  # type: ignore[assignment]
        adapter = self._take(fresh=writes)
        last_moment = time.monotonic() + time_left
        try:
            reply = adapter.send(
                request,
                stream=True,
                timeout=urllib3.Timeout(total=min(timeout, time_left)),  # type: ignore[arg-type]
                verify=self._verify,
                proxies=self._proxies("://".join(urlsplit(url)[:2])),
            )
            with reply:
                return _download(reply, min(time.monotonic() + timeout, last_moment))
        except _NETWORK_ERRORS as error:
            failure = _no_reply(error, sent)
        finally:
            self._idle.append((adapter, time.monotonic()))
        # Raised out here so that the original, which quotes the URL, is not even its context.
        raise failure from None

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for adapter, _ in idle:
            adapter.close()

    def _take(self, *, fresh: bool) -> HTTPAdapter:
        try:
            adapter, last_used = self._idle.pop()
        except IndexError:
            return HTTPAdapter(pool_maxsize=1)
        if fresh and time.monotonic() - last_used > _FRESH_SECONDS:
            adapter.close()
        return adapter


def quoted(body: Json) -> str:
    """The start of a JSON reply, for an error message."""
    return shorten(redact(exactjson.dumps(body)[:_CHUNK].decode(errors="replace")), _QUOTED)


def explained(body: Json, note: str = "") -> str:
    """The error of a JSON reply: its own message first, then `note`, then what else it holds."""
    if (message := error_message(body)) is None:
        return quoted(body) + note
    rest = "" if is_only_a_message(body) else WHOLE_REPLY + quoted(body)
    return shorten(redact(message[:_CHUNK]), _MESSAGE) + note + rest


def without_queries(text: str) -> str:
    return re.sub(r"\?[^\s\"]+", "", text)


def _is_chinese_utf_8(content: bytes) -> bool:
    """Being valid UTF-8 is not enough: a short text in GBK can pass for Cyrillic or Greek."""
    try:
        return bool(_CHINESE.search(content.decode()))
    except UnicodeDecodeError:
        return False


def _download(reply: requests.Response, until: float) -> Response:
    raw = reply.raw
    content = bytearray()
    broken = None
    try:
        while True:
            left = until - time.monotonic()
            if left <= 0:
                raise TimeoutError
            if raw.connection and raw.connection.sock:
                raw.connection.sock.settimeout(left)
            if not (chunk := raw.read1(_CHUNK, decode_content=True)):
                break
            content += chunk
            if len(content) > limits.REPLY_BYTES:
                raise LimitExceededError(
                    f"The reply is over {limits.REPLY_BYTES // limits.MB} MB. "
                    "Ask for less at a time, with a smaller `page_size`."
                )
    except _NETWORK_ERRORS as error:
        broken = error
    cookies = {cookie.name: cookie.value or "" for cookie in reply.cookies}
    response = Response(reply.status_code, bytes(content), reply.headers, cookies)
    # An object or array that parses has its closing bracket, so none of it is missing.
    # Parsed in any case, so that too deep a nesting is refused here, like too great a size.
    if not isinstance(response.body, dict | list) and broken:
        raise broken
    return response


def _no_reply(error: BaseException, sent: bool) -> NoReply:
    """Describe only the root cause, since the errors wrapped around it quote the URL."""
    while inner := error.__cause__ or error.__context__:
        if not isinstance(error, requests.RequestException | urllib3.exceptions.HTTPError):
            break
        error = inner
    if isinstance(error, TimeoutError | urllib3.exceptions.TimeoutError):
        return NoReply("timed out", sent=sent, timed_out=True)
    if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
        return NoReply(redact(str(error.strerror or error)), sent=sent)
    return NoReply(f"the connection was interrupted ({type(error).__name__})", sent=sent)


def _hide_queries(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(without_queries(record.getMessage())), ()
    record.exc_info = None
    return True


for _module in ("connection", "connectionpool", "poolmanager", "response", "util.retry"):
    logging.getLogger(f"urllib3.{_module}").addFilter(_hide_queries)
