"""`syncline console`: connects the web console to a stack or to `--local`, and serves it."""

import os
import signal
import threading
from argparse import Namespace
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.folders import digests, read_folder
from syncline.commands.result import Sender
from syncline_tools.cli.local import local_sender
from syncline_tools.cli.stack import Stack
from syncline_tools.console import Backend, Proxy, serving
from syncline_tools.console.access import SECRET_VARIABLE
from syncline_tools.terminal import json_line


def main(options: Namespace, stack: str | None, clock: Clock) -> int:
    """`stack` is None with `--local`."""
    proxy = None
    if options.proxy_url is not None:
        proxy = Proxy.at(options.proxy_url, os.environ.get(SECRET_VARIABLE, ""))
    if stack:
        backend = Backend(_in_stack(stack, clock), stack, clock)
    else:
        backend = Backend(_here(options.project, options.env, clock), "local", clock)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        serving(backend, options.port, read_only=options.read_only, proxy=proxy) as link,
    ):
        lines = f"Open this link, and keep it to yourself. Ctrl-C stops the console.\n{link}\n"
        print(json_line({"url": link}) if options.json else lines, end="", flush=True)
        threading.Event().wait()
    return 0


def _in_stack(name: str, clock: Clock) -> Sender:
    """Connect on first use, so that the console starts while the stack cannot be reached."""
    connect = cache(lambda: Stack(name, clock, retry_delays=(1,)))
    return lambda event: connect().send(event)


def _here(project: Path, environment: str | None, clock: Clock) -> Sender:
    """Load the project again after an edit, as each call of the command line would."""
    load = lru_cache(1)(lambda version: local_sender(project, environment, clock))

    def current() -> Sender:
        folders = [digests(read_folder(project / part)) for part in ("layers/config", "hooks")]
        return load(exactjson.digest(folders))

    current()  # A wrong folder or a missing endpoint is reported at once.
    return lambda event: current()(event)
