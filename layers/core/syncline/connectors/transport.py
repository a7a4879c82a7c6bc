"""Makes a connector's HTTP calls: paced and signed, with retries for reads but not writes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from functools import partial
from urllib.parse import urljoin, urlsplit

from syncline.base import exactjson
from syncline.base.errors import (
    AccessError,
    DeadlineExceededError,
    LimitExceededError,
    RejectedError,
    ThrottledError,
    TransientError,
    UnknownOutcomeError,
)
from syncline.base.exactjson import Json
from syncline.base.redaction import redact
from syncline.config.connections import ApiConnection
from syncline.connectors.auth import Auth, Prepare, TokenAuth, TokenPool
from syncline.connectors.base import ConnectorContext
from syncline.connectors.connection_pool import ConnectionPool, NoReply, Response
from syncline.connectors.rate_limit import LONGEST_HOLD, RateLimiter
from syncline.connectors.routes import FORM_TYPE, Call
from syncline.domain.sending import BeforeSend, Outcome, Verdict

__all__ = ["Call", "Response", "RetryReason", "Transport", "access_refused"]

_FAULT_WAITS = (0.5, 1.0, 2.0)
_THROTTLE_WAITS = (1.0, 2.0, 4.0, 8.0, 16.0, 30.0)
_REDIRECTS = 5
# A write that is cut short has an unknown result, so it needs this share of its timeout to start.
_WRITE_TIME_SHARE = 1 / 3
_LOST_STATUSES = (408, 502, 503, 504)
_HEADERS = {"Accept": "application/json, */*", "Accept-Encoding": "gzip", "User-Agent": "syncline"}


class RetryReason(Enum):
    """Why a read is worth repeating after a wait."""

    BUSY = auto()
    THROTTLED = auto()


_REFUSALS = {
    "denied": "{name} refused the login ({words}). Check the connection's {keys}, and its rights.",
    "signature": (
        "{name} refused the signature ({words}). Check the connection's {keys}, and that the "
        "clock is right."
    ),
    "quota": (
        "{name} has spent its quota of calls ({words}). Work continues when the quota is renewed. "
        "To spend less, make the `schedule` of its strategies less frequent."
    ),
}


def access_refused(name: str, kind: str, words: str, keys: str) -> AccessError:
    """The error for a `denied` login, a wrong `signature` or a spent `quota`.

    `words` are the system's, and `keys` names the settings to check.
    """
    return AccessError(_REFUSALS[kind].format(name=name, words=redact(words), keys=keys))


class Transport:
    """Makes the HTTP calls of one connection. Threads may share it.

    `classify` finds what a system reports in the body of a reply: a reason to retry, or an error
    from `access_refused` to raise. Connections with the same host and `account` share one rate.
    """

    def __init__(
        self,
        name: str,
        spec: ApiConnection,
        context: ConnectorContext,
        *,
        auth: Auth | None = None,
        classify: Callable[[Response], RetryReason | AccessError | None] = lambda _: None,
        headers: Mapping[str, str] | None = None,
        account: str = "",
    ) -> None:
        self.name = name
        self.base_url = spec.base_url.rstrip("/")
        self.host = _host(self.base_url)
        self.throttled = False
        self.clock_offset: float | None = None
        self._timeout = spec.timeout
        self._context = context
        self._headers = {**_HEADERS, **(headers or {})}
        self._auth = auth or Auth()
        self._tokens = None
        if isinstance(auth, TokenAuth):
            self._tokens = TokenPool(name, spec, auth, context)
        self._classify = classify
        self._pool = ConnectionPool()
        self._limiter = RateLimiter(
            name, exactjson.digest([self.host, account or name]), spec.rate, context
        )

    def read(self, call: Call) -> Response:
        """Make a call that changes nothing, and repeat it after faults that may pass.

        Returns any reply below HTTP 500, also one that stayed `BUSY`. Raises `TransientError`,
        `ThrottledError`, `DeadlineExceededError`, `LimitExceededError`, or `RejectedError` for a
        redirect to another host.
        """
        return self._read(call, partial(self._send, writes=False))

    def _read(self, call: Call, send: Callable[[Call], Response]) -> Response:
        fault_waits, throttle_waits = iter(_FAULT_WAITS), iter(_THROTTLE_WAITS)
        wait_left = LONGEST_HOLD
        while True:
            response = None
            try:
                response = self._follow(call, send)
            except NoReply as failure:
                cause = str(failure)
            else:
                found = self._reason(response)
                if found is None:
                    return response
                if found is RetryReason.THROTTLED:
                    wait_left -= self._back_off(response, next(throttle_waits, None), wait_left)
                    continue
                cause = f"HTTP {response.status}: {response.excerpt}"
            wait = next(fault_waits, None)
            if wait is None or wait >= self._context.deadline.left():
                if response and not self._status_reason(response):
                    return response
                raise self._unavailable(call, cause) from None
            self._context.log.warning("Trying a read again.", connection=self.name, cause=cause)
            self._context.deadline.sleep(wait)

    def write(
        self, call: Call, before_send: BeforeSend = None, *, needs_json: bool = True
    ) -> Outcome:
        """Make a call once. `SUCCESS` means only HTTP 2xx: the connector judges `response`.

        Raises `TransientError`, `ThrottledError` or `DeadlineExceededError` only where nothing can
        have changed.
        """
        try:
            response = self._send(call, writes=True, before_send=before_send)
        except NoReply as failure:
            if not failure.sent:
                raise self._unavailable(call, str(failure)) from None
            return Outcome(Verdict.LOST, error=f"{self.name} did not answer {call}: {failure}.")
        except LimitExceededError as error:
            return Outcome(Verdict.FAULT, error=str(error))
        return self._outcome(response, needs_json)

    def _outcome(self, response: Response, needs_json: bool) -> Outcome:
        # After a server error, or a 2xx that cannot be read, the call may have taken effect.
        is_refusal = 400 <= response.status < 500 and response.status not in _LOST_STATUSES
        is_clear = is_refusal or (response.ok and response.is_json)
        if is_clear and self._reason(response) is RetryReason.THROTTLED:
            raise self.slow_down(response.excerpt, self._retry_after(response))
        self.check_access(response)
        if response.ok and (response.is_json or not needs_json):
            return Outcome(Verdict.SUCCESS, response.body, status=response.status)
        return self.failure(response)

    def failure(self, response: Response) -> Outcome:
        """Return the outcome of a reply that is not a 2xx with JSON."""
        status, error = response.status, response.error
        if status in _LOST_STATUSES:
            verdict = Verdict.LOST
        else:
            verdict = Verdict.REFUSED if 400 <= status < 500 else Verdict.FAULT
        if response.ok:
            error = f"HTTP {status}: the reply is not JSON: {error}"
        elif status < 400:
            error = f"HTTP {status}: a redirect, which is not followed. Check `base_url` and `api`."
        return Outcome(verdict, response.body, error=error, status=status)

    def reply_to_read(self, response: Response) -> Json:
        """Return the body for a hook's own read, also when it is a refusal."""
        if response.is_json or (response.ok and not response.content):
            return response.body
        raise RejectedError(f"{self.name} answered {self.failure(response).error}")

    def reply_to_write(self, outcome: Outcome) -> Json:
        if outcome.verdict is Verdict.REFUSED and outcome.response is None:
            raise RejectedError(f"{self.name} answered {outcome.error}")
        if outcome.verdict in (Verdict.FAULT, Verdict.LOST):
            raise UnknownOutcomeError(
                f"A call to {self.name} may have taken effect: {outcome.error}"
            )
        return outcome.response

    def check_access(self, response: Response) -> None:
        if response.status in (401, 403):
            raise AccessError(
                f"{self.name} refused the login (HTTP {response.status}: {response.excerpt}). "
                "Check the connection's credentials and their rights."
            )

    def slow_down(self, words: str, retry_after: float | None = None) -> ThrottledError:
        """Record that the system asked for fewer calls, and return the error to raise."""
        self.throttled = True
        if retry_after:
            self._limiter.hold(retry_after)
        return ThrottledError(
            f"{self.name} is throttling calls: {redact(words)}. A later run continues; "
            "if this is frequent, lower the connection's `rate`.",
            retry_after,
        )

    def url(self, call: Call) -> str:
        return call.url(self.base_url)

    def own_url(self, reference: str, seen_in: Call) -> str:
        """Resolve a link or redirect. Another host is refused: it would get our credentials."""
        url = urlsplit(urljoin(self.url(seen_in), reference))
        if (host := _host(url.geturl())) != self.host:
            raise RejectedError(
                f"{self.name} points to another host, {host}, which is not sent this "
                "connection's credentials. If the system has moved, change `base_url`."
            )
        # Behind a proxy, servers often write http:// in links to themselves.
        secure = "https" in (url.scheme, urlsplit(self.base_url).scheme)
        return url._replace(scheme="https" if secure else "http").geturl()

    def close(self) -> None:
        self._pool.close()

    def _follow(self, call: Call, send: Callable[[Call], Response]) -> Response:
        for _ in range(_REDIRECTS):
            response = send(call)
            kept = (301, 302, 303, 307, 308) if call.method == "GET" else (307, 308)
            if response.status not in kept or "Location" not in response.headers:
                break
            call = replace(call, path=self.own_url(response.headers["Location"], call), query={})
        return response

    def _send(self, call: Call, *, writes: bool, before_send: BeforeSend = None) -> Response:
        """Make one attempt with credentials. It is repeated only if its token is rejected."""

        def attempt(token: str) -> Response:
            sign = partial(self._auth.apply, token=token)
            return self._exchange(call, sign, writes=writes, before_send=before_send)

        if not self._tokens:
            return attempt("")
        return self._tokens.call(attempt, self._send_login, writes=writes)

    def _send_login(self, call: Call, prepare: Prepare | None = None) -> Response:
        sign = prepare or (lambda same: same)
        return self._read(call, lambda step: self._exchange(step, sign, writes=False))

    def _exchange(
        self,
        call: Call,
        sign: Callable[[Call], Call],
        *,
        writes: bool,
        before_send: BeforeSend = None,
    ) -> Response:
        deadline = self._context.deadline
        self._limiter.wait()
        if before_send:
            before_send()
        deadline.check(self._timeout * _WRITE_TIME_SHARE if writes else 0)
        call = sign(call)  # After the wait, since a signature may hold the time.
        content, headers = call.content, {**self._headers, **call.headers}
        if content is not None:
            kind = "application/json; charset=utf-8" if call.form is None else FORM_TYPE
            headers = {"Content-Type": kind, **headers}
        left, sent_at = max(deadline.left(), 0.001), deadline.clock.now()
        try:
            response = self._pool.exchange(
                call.method,
                self.url(call),
                headers,
                content,
                timeout=self._timeout,
                time_left=left,
                writes=writes,
            )
        except NoReply as failure:
            if failure.timed_out and not writes and min(left - self._timeout, deadline.left()) <= 0:
                raise DeadlineExceededError(
                    f"The run's time ended before {self.name} answered; the next one continues."
                ) from None
            raise
        if date := parsedate_tz(response.headers.get("Date", "")):
            # The reply was dated at some time during the call, and rounded down to a second.
            dated = mktime_tz(date)
            self.clock_offset = min(dated + 1 - sent_at, max(dated - deadline.clock.now(), 0))
        return response

    def _reason(self, response: Response) -> RetryReason | None:
        """Why to repeat a read, by its body and status. Raises a refusal that `classify` finds."""
        found = self._classify(response)
        if isinstance(found, AccessError):
            raise found
        return found if found is RetryReason.THROTTLED else self._status_reason(response) or found

    def _status_reason(self, response: Response) -> RetryReason | None:
        if response.status == 429 or (response.status == 503 and self._retry_after(response)):
            return RetryReason.THROTTLED
        return RetryReason.BUSY if response.status >= 500 or response.status == 408 else None

    def _back_off(self, response: Response, step: float | None, wait_left: float) -> float:
        """Make all threads wait and return for how long, or raise if that would be too long."""
        asked = self._retry_after(response)
        error = self.slow_down(response.excerpt, asked)
        wait = max(step or 0, asked or 0)
        if step is None or wait >= min(wait_left, self._context.deadline.left()):
            raise error
        self._context.log.warning("Throttled; waiting.", connection=self.name, seconds=wait)
        self._limiter.hold(wait)
        return wait

    def _retry_after(self, response: Response) -> float | None:
        value = response.headers.get("Retry-After", "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        moment = parsedate_tz(value)
        return max(mktime_tz(moment) - self._context.deadline.clock.now(), 0) if moment else None

    def _unavailable(self, call: Call, cause: str) -> TransientError:
        host = _host(self.url(call))
        return TransientError(
            f"{self.name} ({host}) gave no usable answer to {call}: {cause}. "
            "A later run tries again; if this lasts, check `base_url` and the system itself."
        )


def _host(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2].lower()
    return host.removesuffix(":443" if parts.scheme == "https" else ":80")
