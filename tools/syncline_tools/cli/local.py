"""`--local`: the same code as in a stack, run in this process."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from syncline.app import open_runtime
from syncline.base.clock import Clock
from syncline.base.errors import UsageError
from syncline.base.exactjson import JsonObject
from syncline.commands import Result, execute
from syncline.commands.result import Sender
from syncline.stages.run import Options
from syncline.store.aws import Names
from syncline.store.store import Store
from syncline_tools.cli.environment import ProcessSecrets, config_dir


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
    asked: Namespace,
    clock: Clock,
    asked_at: float | None,
    on_progress: Callable[[int, int | None], None],
) -> Sender:
    hooks, store = asked.project / "hooks", local_store(clock)
    runtime = open_runtime(config_dir(asked), hooks, asked.env, ProcessSecrets(), store, clock)
    options = Options(asked_at=asked_at, on_progress=on_progress)

    def send(event: JsonObject) -> Result[Any]:
        with redirect_stdout(sys.stderr):  # What a hook prints must not land among the rows.
            return execute(runtime, event, options)

    return send
