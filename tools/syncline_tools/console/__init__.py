"""`syncline console`: web pages over the same commands as the command line."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from waitress import wasyncore
from waitress.server import create_server

from syncline.base.errors import UsageError
from syncline_tools.console.access import LOOPBACK, Access, Proxy
from syncline_tools.console.app import create_app
from syncline_tools.console.backend import Backend

__all__ = ["Backend", "Proxy", "serving"]

_THREADS = 16
_LARGEST_BODY = 100_000
_POLL_SECONDS = 0.1


@contextmanager
def serving(
    backend: Backend, port: int = 0, *, read_only: bool = False, proxy: Proxy | None = None
) -> Iterator[str]:
    """Serve the console in a thread, and yield the link that opens it."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise UsageError(
            f"The console cannot listen on port {port}: {error}. "
            "Choose another --port, or leave it out to get a free one."
        ) from None
    access = Access(listener.getsockname()[1], read_only, proxy)
    # Waitress warns of each request that has to wait for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    channels: dict[int, Any] = {}
    server = create_server(
        create_app(backend, access),
        channels,
        sockets=[listener],
        threads=_THREADS,
        max_request_body_size=_LARGEST_BODY,
        ident="syncline",
    )
    stopping = threading.Event()

    def serve() -> None:
        while not stopping.is_set():
            wasyncore.loop(_POLL_SECONDS, map=channels, count=1)

    thread = threading.Thread(target=serve, name="console", daemon=True)
    thread.start()
    try:
        yield access.link
    finally:
        stopping.set()
        thread.join()
        server.task_dispatcher.shutdown(timeout=1)
        wasyncore.close_all(channels)
