"""`--local`: runs the same code as a stack does, in this process."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from syncline.app import open_runtime
from syncline.base.clock import Clock
from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.redaction import register_secret
from syncline.commands import execute
from syncline.commands.result import Result, Sender
from syncline.stages.run import Options
from syncline.store.aws import Names
from syncline.store.store import Store


class ProcessSecrets(Mapping[str, str]):
    """Environment variables as secrets. A value that is read is masked from then on."""

    def __getitem__(self, name: str) -> str:
        register_secret(os.environ[name])
        return os.environ[name]

    def __iter__(self) -> Iterator[str]:
        return iter(())  # A variable is known to be a secret only when it is asked for.

    def __len__(self) -> int:
        return 0


def local_store(clock: Clock) -> Store:
    endpoint = os.environ.get("AWS_ENDPOINT_URL", "").strip()
    if not re.fullmatch(r"https?://[^/\s]+\S*", endpoint):
        raise UsageError(
            "--local needs AWS_ENDPOINT_URL, such as http://localhost:5000, so that it can never "
            "reach a real account. `syncline sandbox` starts an endpoint and prints its address."
        )
    # With these set, botocore looks neither for a profile's keys nor for an instance's.
    if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        os.environ.update(AWS_ACCESS_KEY_ID="local", AWS_SECRET_ACCESS_KEY="local")
    # No profile is needed, and botocore would still stop at one that is missing.
    for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"):
        os.environ.pop(name, None)
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    if not re.fullmatch(r"[\w-]+", region, re.ASCII):
        raise UsageError(f"{region!r} is not a region. Set AWS_REGION to one such as us-east-1.")
    os.environ["AWS_REGION"] = region
    return Store(Names.from_environment(), clock, endpoint)


def local_sender(
    project: Path,
    environment: str | None,
    clock: Clock,
    asked_at: float | None = None,
    on_progress: Callable[[int, int | None], None] | None = None,
    on_stage: Callable[[str], None] | None = None,
) -> Sender:
    config, hooks, store = project / "layers/config", project / "hooks", local_store(clock)
    runtime = open_runtime(config, hooks, environment, ProcessSecrets(), store, clock)
    options = Options(asked_at=asked_at, on_progress=on_progress, on_stage=on_stage)

    def send(event: JsonObject) -> Result[Any]:
        with redirect_stdout(sys.stderr):  # What a hook prints must not appear among the rows.
            return execute(runtime, event, options)

    return send
