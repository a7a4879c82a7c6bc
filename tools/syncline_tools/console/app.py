"""Builds the Flask application: its headers, its language and its error pages."""

import base64
import hashlib
import traceback
from importlib.resources import files

from flask import Flask, g, render_template, request
from markupsafe import Markup
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from syncline import __version__
from syncline.base.errors import UsageError
from syncline_tools.console import actions, formats, pages, texts
from syncline_tools.console.access import Access, RefusedError
from syncline_tools.console.backend import Backend, StillWaitingError, UnreachableError
from syncline_tools.terminal import say

# The style is part of each page, so that even a refusal needs no second request.
_STYLE = (files(__package__) / "console.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",  # With `no-referrer`, a form's Origin would be `null`.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LANGUAGE_COOKIE = "syncline-language"
_YEAR = 365 * 86400


def create_app(backend: Backend, access: Access) -> Flask:
    app = Flask(__package__, static_folder=None)
    app.jinja_options = {"finalize": formats.printable, "trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.tests |= formats.TESTS
    app.jinja_env.globals |= formats.FUNCTIONS | {
        "style": Markup(_STYLE),
        "version": __version__,
        "place": backend.name,
        "read_only": access.read_only,
    }

    @app.before_request
    def begin() -> Response | None:
        g.backend, g.language = backend, _language()
        return access.check()

    app.after_request(_finish)
    app.register_error_handler(Exception, _error_page)
    app.register_blueprint(pages.blueprint)
    app.register_blueprint(actions.blueprint)
    return app


def _language() -> str:
    accepted = (tag[:2].lower() for tag, quality in request.accept_languages if quality)
    choices = (request.args.get("lang"), request.cookies.get(_LANGUAGE_COOKIE), *accepted)
    return next((choice for choice in choices if choice in texts.LANGUAGES), "en")


def _finish(response: Response) -> Response:
    response.headers.update(_HEADERS)
    if request.args.get("lang") in texts.LANGUAGES:
        response.set_cookie(_LANGUAGE_COOKIE, g.language, _YEAR, httponly=True, samesite="Lax")
    return response


def _error_page(error: Exception) -> tuple[str, int]:
    detail = None
    match error:
        case RefusedError():
            kind, status = f"refused.{error.reason}", 403
        case StillWaitingError():
            kind, status = "error.waiting", 503
        case UnreachableError():
            kind, status, detail = "error.unreachable", 503, str(error)
        case UsageError():
            kind, status, detail = "error.usage", 400, str(error)
        case HTTPException():
            kind, status = "error.missing", error.code or 400
        case _:
            say(f"A fault in syncline itself:\n{traceback.format_exc()}")
            kind, status = "error.fault", 500
    return render_template("error.html", kind=kind, detail=detail), status
