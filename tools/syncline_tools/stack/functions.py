"""One of the template's functions, run in this process as Lambda's runtime would run it."""

import json
import os
import runpy
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TextIO
from unittest.mock import patch

from syncline.base.clock import Clock
from syncline.base.exactjson import Json
from syncline.base.logs import LOGGER
from syncline.handlers import telemetry
from syncline.handlers.deployment import Deployment, running_as
from syncline.handlers.invocation import Handler

PAYLOAD_BYTES = 6 * 1024 * 1024


class FunctionError(Exception):
    """What Lambda answers when a handler raises."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass
class Context:
    function_name: str
    clock: Clock
    ends: float
    aws_request_id: str = field(default_factory=lambda: str(uuid.uuid4()))

    def get_remaining_time_in_millis(self) -> int:
        return int((self.ends - self.clock.now()) * 1000)


@dataclass
class Function:
    """A warm function. It takes over the process's variables and output, so one runs at a time."""

    name: str
    folder: Path
    handler_name: str
    timeout: float
    variables: Mapping[str, str]
    clock: Clock
    output: TextIO

    def run(self, payload: bytes) -> bytes:
        context = Context(self.name, self.clock, self.clock.now() + self.timeout)
        with (
            patch.dict(os.environ, self.variables),
            running_as(self._deployment),
            _output_to(self.output),
        ):
            try:
                reply: Json = self._handler(json.loads(payload), context)
                encoded = json.dumps(reply, ensure_ascii=False).encode()
            except Exception as error:
                raise FunctionError(type(error).__name__, str(error)) from error
        if len(encoded) > PAYLOAD_BYTES:
            message = (
                f"Response payload size exceeded maximum allowed size ({PAYLOAD_BYTES} bytes)."
            )
            raise FunctionError("Function.ResponseSizeTooLarge", message)
        return encoded

    @cached_property
    def _deployment(self) -> Deployment:
        return Deployment(self.variables, self.clock)

    @cached_property
    def _handler(self) -> Handler:
        module, _, name = self.handler_name.partition(".")
        handler: Handler = runpy.run_path(str(self.folder / f"{module}.py"))[name]
        return handler


@contextmanager
def _output_to(stream: TextIO) -> Iterator[None]:
    """Send a function's logs and metrics to `stream`, and restore the logging afterwards."""
    level = LOGGER.level
    with (
        redirect_stdout(stream),
        patch.object(telemetry.logger.registered_handler, "stream", stream),
        patch.multiple(LOGGER, handlers=[], propagate=False),
    ):
        try:
            yield
        finally:
            LOGGER.setLevel(level)
