"""A running sandbox: it follows edits, fires the schedule and reports what happens."""

import contextlib
import sys
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from syncline.base.errors import ConfigError
from syncline.base.exactjson import JsonObject
from syncline.config.timing import DEFAULT_ZONE
from syncline_tools.isolation import EDITED, write_stand_in
from syncline_tools.sandbox.retailer import Retailer
from syncline_tools.stack import FunctionError, LocalStack
from syncline_tools.terminal import inert

_PLACEHOLDER = "sandbox-placeholder"
_TRICKLE_SECONDS = 20
_COUNTS = ("created", "updated", "deleted", "queued", "done", "blocked", "retry", "failed")


class Session:
    """`stack` runs a stand-in for `project`, which is the folder that the user edits."""

    def __init__(
        self, project: Path, environment: str | None, retailer: Retailer, stack: LocalStack
    ) -> None:
        self._project, self._environment = project, environment
        self._retailer, self._stack, self._clock = retailer, stack, stack.clock
        self._terminal = sys.stdout  # A running function redirects standard output to its log.
        self._files = _stamps(project)
        self._load()
        self._minute = self._clock.now() // 60
        self._trickled_at = self._clock.now()

    @property
    def secrets(self) -> dict[str, str]:
        """A value for each secret that the project names, so that no real one is ever read."""
        named = dict.fromkeys(sorted(self._loaded.secret_names()), _PLACEHOLDER)
        return named | self._retailer.secrets

    def run_enabled(self) -> None:
        """So that there is something to look at, also in the hours when a schedule rests."""
        for strategy in self._loaded.strategies.values():
            if strategy.enabled:
                try:
                    reply = self._stack.invoke("ops", {"command": "run", "strategy": strategy.name})
                except FunctionError as error:
                    reply = {"rows": [], "message": str(error)}
                for summary in reply["rows"]:
                    self._report(summary)
                if not reply["rows"]:
                    self._tell(f"{strategy.name}: {reply['message']}")

    def step(self) -> None:
        """Do whatever has become due."""
        if (files := _stamps(self._project)) != self._files:
            self._files = files
            self._pick_up_edits()
        now = self._clock.now()
        if now - self._trickled_at >= _TRICKLE_SECONDS:
            self._trickled_at = now
            self._tell(self._retailer.trickle())
        is_new_minute, self._minute = now // 60 != self._minute, now // 60
        for invocation in self._stack.tick() if is_new_minute else self._stack.drain():
            if invocation.error:
                self._tell(f"The {invocation.function} function failed: {invocation.error}")
            elif "run" in invocation.reply:
                self._report(invocation.reply)
        retailer = self._retailer
        for server in (self._stack, retailer.qiqiao, retailer.erp, retailer.wms, retailer.shop):
            server.calls.clear()  # They would grow for as long as the sandbox runs.

    def _load(self) -> None:
        fakes = self._retailer.connections
        self._loaded = write_stand_in(self._project, self._stack.project, self._environment, fakes)
        self._retailer.suit(self._loaded)
        self._stack.set_secrets(self.secrets)
        self._stack.reload()

    def _pick_up_edits(self) -> None:
        try:
            self._load()
        except (ConfigError, OSError) as error:
            self._tell(f"That edit is broken, so the last good version keeps running:\n{error}")
        else:
            self._tell("The edit is picked up.")

    def _report(self, summary: JsonObject) -> None:
        counts = [f"{summary[name]} {name}" for name in _COUNTS if summary.get(name)]
        outcome = [] if summary["outcome"] == "done" else [summary["outcome"]]
        what = ", ".join(outcome + counts) or "nothing new"
        self._tell(f"{summary['stage']} {summary['strategy']}: {what}. {summary['message'] or ''}")

    def _tell(self, text: str) -> None:
        moment = datetime.fromtimestamp(self._clock.now(), ZoneInfo(DEFAULT_ZONE))
        print(inert(f"{moment:%H:%M:%S}  {text}".rstrip()), file=self._terminal, flush=True)


def _stamps(project: Path) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for path in (path for part in EDITED for path in (project / part).rglob("*")):
        if "__pycache__" not in path.parts and not path.name.startswith((".", "~$")):
            with contextlib.suppress(OSError):  # An editor may be replacing it just now.
                if path.is_file():
                    stamps[path] = path.stat().st_mtime_ns, path.stat().st_size
    return stamps
