"""The pages that change something: a confirmation, the command itself, and its outcome."""

from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from werkzeug import Response

from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject
from syncline.commands import catalog
from syncline.commands.command import Command
from syncline_tools.console.pages import backend, outline, read
from syncline_tools.console.texts import text

blueprint = Blueprint("actions", __name__)

_ROUTE = "/strategies/<name>/<any(retry, resend, skip, resolve, pause, resume, run):action>"
_JOBS_SHOWN = 20


@blueprint.get(_ROUTE)
def confirm(name: str, action: str) -> str:
    one, command = outline(name), _command(name, action)
    jobs: Any = None
    causes: Any = None
    if ids := request.args.getlist("id"):
        jobs = read(catalog.Jobs(name, ids=ids))
    elif isinstance(command, catalog.Resend):
        jobs = backend().read(catalog.Resend(name, dry_run=True), _JOBS_SHOWN)
    elif isinstance(command, catalog.Retry):
        causes = read(catalog.Jobs(name, by_cause=True, cause=command.cause), _JOBS_SHOWN)
    return render_template("confirm.html", outline=one, action=action, jobs=jobs, causes=causes)


@blueprint.post(_ROUTE)
def perform(name: str, action: str) -> Response:
    command = _command(name, action)
    if isinstance(command, catalog.Resolve) and bool(command.receipt) == command.not_sent:
        raise UsageError(text("confirm.choose_one"))
    return redirect(url_for(".outcome", action_id=backend().act(command, g.user).id), 303)


@blueprint.get("/actions/<action_id>")
def outcome(action_id: str) -> str:
    action = backend().actions.get(action_id) or abort(404)
    is_done = action.is_done
    # Only the outcome of a run has times. The others can be shown while the stack is away.
    one = outline(action.event["strategy"]) if any("stage" in row for row in action.rows) else None
    return render_template("outcome.html", action=action, is_done=is_done, outline=one)


def _command(name: str, action: str) -> Command[Any]:
    """The address says what to act on, so that the confirmation and the action cannot differ."""
    ids = request.args.getlist("id")
    if "selected" in request.args and not ids:  # Without ids, the command would take every job.
        raise UsageError(text("confirm.none_selected"))
    given: JsonObject = {"strategy": name}
    if action == "resolve":
        given["id"] = ids[0] if len(ids) == 1 else None
        given["receipt"] = request.form.get("receipt", "").strip() or None
        given["not_sent"] = request.form.get("found") == "no"
    elif ids:
        given["ids"] = ids
    if "cause" in request.args:
        given["cause"] = request.args["cause"]
    return catalog.COMMANDS[action].parse(given)
