"""Decides who may open the console and who may act in it."""

import getpass
import hmac
import re
import secrets
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from flask import g, redirect, request, url_for
from werkzeug import Response

from syncline.base.errors import UsageError

LOOPBACK = "127.0.0.1"
SECRET_VARIABLE = "SYNCLINE_PROXY_SECRET"
_SECRET_HEADER, _USER_HEADER = "X-Syncline-Secret", "X-Syncline-User"
_SHORTEST_SECRET = 32


class RefusedError(Exception):
    """A request that is not allowed. `reason` is a key of the section `refused` in texts.toml."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True)
class Proxy:
    """A company's login proxy. It proves itself with `secret`, and names the person."""

    origin: str  # as a browser writes it
    secret: str

    @classmethod
    def at(cls, url: str, secret: str) -> "Proxy":
        found = re.fullmatch(r"(https?)://([a-z0-9.-]+)(:\d+)?/?", url.strip().lower())
        if not found:
            raise UsageError(
                "--proxy-url must be the address that people open, with no path, such as "
                f"https://syncline.example.com. It is {url}."
            )
        if len(secret) < _SHORTEST_SECRET:
            raise UsageError(
                f"--proxy-url needs {SECRET_VARIABLE}, with at least {_SHORTEST_SECRET} "
                "characters. Make it with `openssl rand -hex 32`, and have the proxy send it in "
                f"the header {_SECRET_HEADER}."
            )
        scheme, host, port = found.groups("")
        is_default = (scheme, port) in (("http", ":80"), ("https", ":443"))
        return cls(f"{scheme}://{host}{'' if is_default else port}", secret)


class Access:
    def __init__(self, port: int, read_only: bool, proxy: Proxy | None) -> None:
        self.read_only, self._proxy = read_only, proxy
        self._secret = secrets.token_urlsafe(32)
        # Browsers share cookies between ports, so each console has its own.
        self._cookie = f"syncline-{port}"
        self._origins = {f"http://{host}:{port}" for host in (LOOPBACK, "localhost")}
        self._origins |= {proxy.origin} if proxy else set()
        self.link = f"http://{LOOPBACK}:{port}/?token={self._secret}"

    def check(self) -> Response | None:
        """Run before every request. Sets `g.user` and `g.csrf`, or raises `RefusedError`."""
        # A page from elsewhere could point its own host name at this machine.
        if request.headers.get("Host", "").lower() not in {
            urlsplit(origin).netloc for origin in self._origins
        }:
            raise RefusedError("host")
        if _same(request.args.get("token", ""), self._secret) and request.method == "GET":
            return self._exchange_link_for_cookie()
        g.user = self._user()
        g.csrf = self._sign(f"csrf {g.user}")
        is_read = request.method in ("GET", "HEAD")
        if self.read_only and (not is_read or request.endpoint == "actions.confirm"):
            raise RefusedError("read_only")
        if not is_read:
            origin = request.headers.get("Origin")
            is_foreign = origin is not None and origin not in self._origins
            if is_foreign or not _same(request.form.get("csrf", ""), g.csrf):
                raise RefusedError("csrf")
        return None

    def _user(self) -> str:
        if self._proxy and _same(request.headers.get(_SECRET_HEADER, ""), self._proxy.secret):
            # WSGI reads a header as Latin-1, and proxies write names in UTF-8.
            name = request.headers.get(_USER_HEADER, "").encode("latin-1").decode(errors="replace")
            if not name.strip():
                raise RefusedError("no_user")
            return name.strip()
        if not _same(request.cookies.get(self._cookie, ""), self._sign("cookie")):
            raise RefusedError("secret")
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # A container's user may have no name.
            return "local"

    def _exchange_link_for_cookie(self) -> Response:
        """Redirect, so that the secret leaves the address bar."""
        path = url_for(request.endpoint or "pages.overview", **request.view_args or {})
        query = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != "token"])
        response = redirect(f"{path}?{query}" if query else path, 303)
        response.set_cookie(self._cookie, self._sign("cookie"), httponly=True, samesite="Lax")
        return response

    def _sign(self, purpose: str) -> str:
        return hmac.new(self._secret.encode(), purpose.encode(), "sha256").hexdigest()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
