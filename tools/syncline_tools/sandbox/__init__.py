"""`syncline sandbox`: a project on embedded AWS and fake systems, in real time."""

import os
import shlex
import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from syncline.base.clock import Clock
from syncline.base.errors import UsageError
from syncline_tools.console import Backend, serving
from syncline_tools.isolation import SHIELD, copy_edited, without_own_aws
from syncline_tools.sandbox.gateway import Gateway
from syncline_tools.sandbox.sample_data import SampleData
from syncline_tools.sandbox.session import Session
from syncline_tools.stack import LocalStack
from syncline_tools.starter import shipped_project

_STEP_SECONDS = 0.5
_OVERRIDING = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN")


def main(project: Path, environment: str | None) -> int:
    clock = Clock()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), opened(project, environment, clock) as session:
        session.run_enabled()
        while True:
            session.step()
            clock.sleep(_STEP_SECONDS)
    print("\nThe sandbox has stopped, and its data is gone.")
    return 0


@contextmanager
def opened(project: Path, environment: str | None, clock: Clock) -> Iterator[Session]:
    """Start the sandbox, and print how to reach it."""
    if not project.is_dir():
        raise UsageError(f"There is no folder {project}. Check --project, or leave it out.")
    endpoints = [name for name in os.environ if name.startswith("AWS_ENDPOINT_URL_")]
    with ExitStack() as held:
        held.enter_context(without_own_aws())
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="syncline-sandbox-")))
        if not (project / "layers/config").is_dir():
            project = folder / "project"
            copy_edited(shipped_project(), project)
            print("# There is no project here, so this is a copy of the shipped one until Ctrl-C.")
        systems = held.enter_context(SampleData(clock))
        stand_in, log = folder / "stand-in", folder / "functions.log"
        output = held.enter_context(log.open("a", encoding="utf-8"))
        stack = LocalStack(stand_in, clock, environment, None, systems.variables, output=output)
        stack.outputs["Sandbox"] = "true"  # by which the command line knows it
        session = Session(project, environment, systems, held.enter_context(stack))

        variables = stack.environment | SHIELD | {"SYNCLINE_STACK": stack.name}
        options = ["--project", str(stand_in), *(["--env", environment] if environment else [])]
        print(f"# The sandbox runs {project.resolve()}, with each connection pointed at a fake.")
        print("# Paste these lines into another terminal, and try `syncline --local status`.\n")
        print("unset", *_OVERRIDING, *endpoints)
        print(_shell_lines(variables | systems.variables | session.secrets, options))
        link = held.enter_context(serving(Backend(stack.send, "sandbox", clock)))
        print(f"\n# The web console: {link}")
        stack.outputs["ApiUrl"] = api = held.enter_context(Gateway(stack)).url
        print(f"# The read API, which needs no signature here: {api}/strategies/STRATEGY/records")
        print(f"# Edits are picked up. The functions log to {log}. Ctrl-C stops.\n", flush=True)
        yield session


def _shell_lines(variables: Mapping[str, str], options: list[str]) -> str:
    exports = [f"export {k}={shlex.quote(v)}" for k, v in variables.items() if k.isidentifier()]
    # Variables cannot replace a host that connections.yaml spells out, so --local gets the copy.
    choice = f'case " $* " in *" --local "*) set -- {shlex.join(options)} "$@";; esac'
    return "\n".join([*exports, f'syncline() {{ {choice}; command syncline "$@"; }}'])
