"""The pages that only read. Each runs commands, and gives their rows to a template."""

import csv
import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from werkzeug import Response
from werkzeug.utils import send_file

from syncline.base.errors import UsageError
from syncline.commands import catalog, rows
from syncline.commands.command import Command
from syncline.commands.result import Row
from syncline.jobs.model import STUCK, State
from syncline_tools.console.backend import MANY_JOBS, PAGE_SIZE, Answer, Backend, UnreachableError
from syncline_tools.excel import cell

blueprint = Blueprint("pages", __name__)

_CHART_RUNS = 30
_CAUSES_OF_EACH = 5
_CAUSES_ON_A_PAGE = 20
_STEPS_ON_A_PAGE = 200
_FIELD_SAMPLE = 1000
_RUNS_KEPT = 500
_WITH_A_CAUSE = {*STUCK, State.RETRY}


@blueprint.get("/")
def overview() -> str:
    return render_template("overview.html", outlines=outlines(), status=_status())


@blueprint.get("/problems")
def problems() -> str:
    known, status = outlines(), _status()
    causes = {
        row["strategy"]: _causes(row["strategy"], _CAUSES_OF_EACH)
        for row in status.rows
        if _WITH_A_CAUSE & row["jobs"].keys()
    }
    return render_template("problems.html", outlines=known, status=status, causes=causes)


@blueprint.get("/codes")
def codes() -> str:
    outlines()
    found = _counting(catalog.Codes(), lambda row: row["jobs"], PAGE_SIZE, _after())
    return render_template("codes.html", codes=found)


@blueprint.get("/codes/<table>.csv")
def codes_csv(table: str) -> Response:
    """The rows to add to a code table. The column `to` is left to be filled in."""
    outlines()
    missing = [[cell(r["value"]), ""] for r in read(catalog.Codes()).rows if r["table"] == table]
    if not missing:
        abort(404)
    text = io.StringIO()
    csv.writer(text).writerows([["from", "to"], *missing])
    data, name = io.BytesIO(text.getvalue().encode("utf-8-sig")), f"{table}-missing.csv"
    return send_file(data, request.environ, "text/csv", as_attachment=True, download_name=name)


@blueprint.get("/search")
def search() -> str:
    known, number, found = outlines(), request.args.get("q", "").strip(), None
    if number:
        found = backend().read(catalog.Trace(number), _STEPS_ON_A_PAGE, _after())
        # `trace` fails in the same way when nothing has the number, and then it names it.
        if found.exit_status and number not in (found.message or ""):
            raise UnreachableError(found.message)
    return render_template("search.html", outlines=known, number=number, found=found)


@blueprint.get("/recount")
def recount() -> Response:
    """Drop the counts that were kept, and go back to the page."""
    backend().forget()
    back = request.referrer or ""
    path = back.split("/", 3)[3] if back.count("/") > 2 else ""
    return redirect(url_for(".overview") + path.lstrip("/\\\t"), 303)


@blueprint.get("/icon.svg")
def icon() -> Response:
    return Response(render_template("icon.svg"), mimetype="image/svg+xml")


@blueprint.get("/strategies/<name>")
def strategy(name: str) -> str:
    one, status = outline(name), _status(name)
    has_causes = _WITH_A_CAUSE & status.rows[0]["jobs"].keys()
    causes = _causes(name, _CAUSES_ON_A_PAGE, _after()) if has_causes else None
    return render_template("strategy.html", outline=one, status=status, causes=causes)


@blueprint.get("/strategies/<name>/runs")
def runs(name: str) -> str:
    one, found = outline(name), _page(catalog.Runs(name, _RUNS_KEPT))
    return render_template("runs.html", outline=one, runs=found)


@blueprint.get("/strategies/<name>/jobs")
def jobs(name: str) -> str:
    one, chosen = outline(name), {key: request.args.get(key) or None for key in ("state", "cause")}
    found = _page(catalog.Jobs.parse({"strategy": name, "newest": True} | chosen))
    return render_template("jobs.html", outline=one, jobs=found, states=list(State), **chosen)


@blueprint.get("/strategies/<name>/records")
def records(name: str) -> str:
    one, kind = outline(name), request.args.get("kind")
    found = _page(catalog.Export(name, deleted=kind == "deleted", set_aside=kind == "set_aside"))
    return render_template("records.html", outline=one, records=found, kind=kind)


@blueprint.get("/strategies/<name>/fields")
def fields(name: str) -> str:
    one, found = outline(name), read(catalog.Fields(name, _FIELD_SAMPLE))
    start = max(request.args.get("after", 0, type=int), 0)
    end = start + PAGE_SIZE
    shown = replace(
        found, rows=found.rows[start:end], after=str(end) if end < len(found.rows) else None
    )
    return render_template("fields.html", outline=one, fields=shown, sample=_FIELD_SAMPLE)


@blueprint.get("/strategies/<name>/preview")
def preview(name: str) -> str:
    one, typed = outline(name), request.args.get("id", "").strip()
    found: Answer[Any]
    try:
        found = backend().read(catalog.Preview(name, typed or None), PAGE_SIZE, _after())
    except UsageError as error:  # Shown under the form, so that the number can be corrected.
        found = Answer([], str(error), error.exit_status, None, backend().clock.now())
    return render_template("preview.html", outline=one, typed=typed, found=found)


def backend() -> Backend:
    found: Backend = g.backend
    return found


def read(
    command: Command[Row],
    page_size: int | None = None,
    after: str | None = None,
    jobs_in: Callable[[Row], int] = lambda row: 0,
) -> Answer[Row]:
    """Run a command that can only fail if the tables cannot be read."""
    answer = backend().read(command, page_size, after, jobs_in)
    if answer.exit_status:
        raise UnreachableError(answer.message)
    return answer


def outlines() -> dict[str, rows.OutlineRow]:
    """Every page asks for this first. It takes no arguments, so any error is the stack's."""
    try:
        return {row["strategy"]: row for row in read(catalog.Strategies()).rows}
    except UsageError as error:
        raise UnreachableError(str(error)) from None


def outline(name: str) -> rows.OutlineRow:
    return outlines().get(name) or abort(404)


def _after() -> str | None:
    return request.args.get("after")


def _page(command: Command[Row]) -> Answer[Row]:
    return read(command, PAGE_SIZE, _after())


def _status(name: str | None = None) -> Answer[rows.StatusRow]:
    return _counting(catalog.Status(name, _CHART_RUNS), lambda row: sum(row["jobs"].values()))


def _causes(name: str, size: int, after: str | None = None) -> Answer[Any]:
    command = catalog.Jobs(name, by_cause=True)
    return _counting(command, lambda row: row["count"] if "cause" in row else 0, size, after)


def _counting(
    command: Command[Row],
    jobs_in: Callable[[Row], int],
    page_size: int | None = None,
    after: str | None = None,
) -> Answer[Row]:
    """Run a command that counts jobs. If its answer may be a kept one, the page shows its age."""
    answer = read(command, page_size, after, jobs_in)
    if sum(map(jobs_in, answer.rows)) >= MANY_JOBS:
        g.counted_at = min(answer.at, g.get("counted_at", answer.at))
    return answer
