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
from syncline_tools.sandbox.sample_data import SampleData
from syncline_tools.stack import FunctionError, LocalStack
from syncline_tools.terminal import inert

_PLACEHOLDER = "sandbox-placeholder"
_CHANGE_SECONDS = 20
_COUNTS = ("created", "updated", "deleted", "queued", "done", "blocked", "retry", "failed")


class Session:
    """`stack` runs a stand-in for `project`, which is the folder that the user edits."""

    def __init__(
        self, project: Path, environment: str | None, systems: SampleData, stack: LocalStack
    ) -> None:
        self._project, self._environment = project, environment
        self._systems, self._stack, self._clock = systems, stack, stack.clock
        self._terminal = sys.stdout  # A running function redirects standard output to its log.
        self._files = _file_versions(project)
        self._load()
        self._minute = self._clock.now() // 60
        self._changed_at = self._clock.now()

    @property
    def secrets(self) -> dict[str, str]:
        """A dummy value for each secret of the project, so that no real one is read."""
        named = dict.fromkeys(sorted(self._loaded.secret_names()), _PLACEHOLDER)
        return named | self._systems.secrets

    def run_enabled(self) -> None:
        """Run each enabled strategy once, so that there is data whatever the schedule says."""
        for strategy in self._loaded.strategies.values():
            if strategy.enabled:
                try:
                    reply = self._stack.invoke("ops", {"command": "run", "strategy": strategy.name})
                except FunctionError as error:
                    reply = {"rows": [], "message": str(error)}
                for summary in reply["rows"]:
                    self._report(summary)
                if not reply["rows"]:
                    self._print(f"{strategy.name}: {reply['message']}")

    def step(self) -> None:
        """Do whatever has become due."""
        if (files := _file_versions(self._project)) != self._files:
            self._files = files
            self._pick_up_edits()
        now = self._clock.now()
        if now - self._changed_at >= _CHANGE_SECONDS:
            self._changed_at = now
            self._print(self._systems.random_change())
        is_new_minute, self._minute = now // 60 != self._minute, now // 60
        for invocation in self._stack.tick() if is_new_minute else self._stack.drain():
            if invocation.error:
                self._print(f"The {invocation.function} function failed: {invocation.error}")
            elif "run" in invocation.reply:
                self._report(invocation.reply)
        if is_new_minute and self._loaded.alerts.entries:
            self._check_health()
        self._print_alerts()
        for server in (self._stack, *self._systems.fakes, self._systems.robots):
            server.calls.clear()  # They would grow for as long as the sandbox runs.

    def _check_health(self) -> None:
        try:
            self._stack.check_health()
        except FunctionError as error:
            self._print(f"The health check failed: {error}")

    def _print_alerts(self) -> None:
        for (name, kind), robot in list(self._systems.robots.robots.items()):
            while robot.messages:
                self._print(f"The fake {kind} robot {name} shows:\n{robot.messages.pop(0)}\n")

    def _load(self) -> None:
        fakes = self._systems.connections
        self._loaded = write_stand_in(
            self._project, self._stack.project, self._environment, fakes, self._systems.robots
        )
        self._systems.add_forms(self._loaded)
        self._stack.set_secrets(self.secrets)
        self._stack.reload()

    def _pick_up_edits(self) -> None:
        try:
            self._load()
        except (ConfigError, OSError) as error:
            self._print(f"That edit is broken, so the last good version keeps running:\n{error}")
        else:
            self._print("The edit is picked up.")

    def _report(self, summary: JsonObject) -> None:
        counts = [f"{summary[name]} {name}" for name in _COUNTS if summary.get(name)]
        outcome = [] if summary["outcome"] == "done" else [summary["outcome"]]
        what = ", ".join(outcome + counts) or "nothing new"
        self._print(f"{summary['stage']} {summary['strategy']}: {what}. {summary['message'] or ''}")

    def _print(self, text: str) -> None:
        moment = datetime.fromtimestamp(self._clock.now(), ZoneInfo(DEFAULT_ZONE))
        print(inert(f"{moment:%H:%M:%S}  {text}".rstrip()), file=self._terminal, flush=True)


def _file_versions(project: Path) -> dict[Path, tuple[int, int]]:
    versions = {}
    for path in (path for part in EDITED for path in (project / part).rglob("*")):
        if "__pycache__" not in path.parts and not path.name.startswith((".", "~$")):
            with contextlib.suppress(OSError):  # An editor may be replacing it just now.
                if path.is_file():
                    versions[path] = path.stat().st_mtime_ns, path.stat().st_size
    return versions
