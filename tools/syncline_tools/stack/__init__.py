"""The template's stack in this process, behind one endpoint."""

import io
import json
import os
import re
import threading
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self, TextIO
from unittest.mock import patch
from xml.sax.saxutils import escape

import botocore.session

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import SynclineError
from syncline.base.exactjson import Json, JsonObject
from syncline.commands.result import Result
from syncline.stages.scheduler import SCHEDULED
from syncline.store.aws import Aws, Names
from syncline.store.setup import create_storage
from syncline_tools.aws import REGION, EmbeddedAws, service_of
from syncline_tools.fakes.server import Request, Response
from syncline_tools.stack.functions import PAYLOAD_BYTES, Function, FunctionError
from syncline_tools.stack.template import Template
from syncline_tools.starter import template_path

__all__ = ["FunctionError", "Invocation", "LocalStack", "caller_of"]

_KEY_PREFIX = "function-"


@dataclass(frozen=True)
class Invocation:
    function: str
    event: Json
    reply: Json = None
    error: FunctionError | None = None


def caller_of(request: Request) -> str | None:
    """Which function made one of the `calls`. Each signs with a key of its own."""
    key = re.search(rf"Credential={_KEY_PREFIX}(\w+)/", request.headers.get("authorization", ""))
    return key[1] if key else None


class LocalStack(EmbeddedAws):
    """Runs the stack's functions, by short names such as `pull`. `environment` points here.

    with LocalStack(project, clock, secrets={"QIQIAO_SECRET": "…"}) as stack:
        stack.invoke("ops", {"command": "backfill", "strategy": "customers"})
        stack.tick()
    """

    def __init__(
        self,
        project: Path,
        clock: Clock | None = None,
        environment: str | None = None,
        secrets: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
        *,
        name: str = "syncline",
        parameters: Mapping[str, str] | None = None,
        output: TextIO | None = None,
        port: int = 0,
    ) -> None:
        super().__init__(clock, port=port)
        self.project, self.name = project, name
        self.variables = dict(variables or {})
        self.output = output or io.StringIO()  # the functions' logs and metrics
        chosen = {"Environment": environment or "", **(parameters or {})}
        self.template = Template(template_path(), name, chosen)
        self.outputs = self.template.outputs
        self.functions: dict[str, Function] = {}
        self.queued: deque[tuple[str, bytes]] = deque()  # asynchronous invocations
        self._first_secrets = secrets
        self._tick_event = (self.template.folder / "events/tick.json").read_bytes()
        self._running = threading.RLock()

    def __enter__(self) -> Self:
        self.start()
        with patch.dict(os.environ, self.environment):
            create_storage(template_path(), Names(), Aws(self.url))
        self.client("secretsmanager").create_secret(Name=self.template.value_of("Secret"))
        if self._first_secrets:
            self.set_secrets(self._first_secrets)
        self.reload()
        return self

    def reload(self) -> None:
        """Start every function cold, as a deployment does, with the files as they are now."""
        layers = {
            "SYNCLINE_CONFIG_DIR": str(self.project / "layers/config"),
            "SYNCLINE_HOOKS_DIR": str(self.project / "hooks"),
        }
        shared = self.variables | self.environment | layers
        self.functions = {
            short: Function(
                self.template.resolve(spec["FunctionName"]),
                self.template.folder / spec["CodeUri"],
                spec["Handler"],
                spec["Timeout"],
                shared | spec["Variables"] | {"AWS_ACCESS_KEY_ID": _KEY_PREFIX + short},
                self.clock,
                self.output,
            )
            for short, spec in self.template.functions.items()
        }

    def set_secrets(self, values: Mapping[str, str]) -> None:
        self.client("secretsmanager").put_secret_value(
            SecretId=self.template.value_of("Secret"), SecretString=json.dumps(dict(values))
        )

    def client(self, service: str) -> Any:
        return _session().create_client(service, REGION, endpoint_url=self.url)

    def invoke(self, function: str, event: Json) -> Json:
        """Run a function, or raise `FunctionError`. Invocations that it starts wait for `drain`."""
        return json.loads(self._run(function, exactjson.dumps(event)))

    def send(self, event: JsonObject) -> Result[Any]:
        """Run a command in the ops function. This is a `Sender`."""
        try:
            reply = self.invoke("ops", event | {"exact": True})
        except FunctionError as error:
            raise SynclineError(f"The ops function failed: {error}") from None
        return Result.from_json(exactjson.loads(reply["exact"]))

    def tick(self) -> list[Invocation]:
        """Fire each stage's rule once, without moving the clock. Returns the runs it started."""
        done = []
        for stage in SCHEDULED:
            ticked = self._attempt(stage, self._tick_event)
            done += ([ticked] if ticked.error else []) + self.drain()
        return done

    def check_health(self) -> Json:
        """Fire the health check's rule once."""
        return json.loads(self._run("ops", self._tick_event))

    def drain(self) -> list[Invocation]:
        """Run the asynchronous invocations, and those that they start."""
        done = []
        with self._running:
            while self.queued:
                done.append(self._attempt(*self.queued.popleft()))
        return done

    def handle(self, request: Request) -> Response | None:
        # `answer` runs under the server's lock, which a function needs for its own calls.
        if service_of(request) == "lambda" and not _is_asynchronous(request):
            self.calls.append(request)
            return self._answer_invoke(request)
        return super().handle(request)

    def answer(self, request: Request) -> Response:
        if service_of(request) == "lambda":
            return self._answer_invoke(request)
        if service_of(request) == "cloudformation":
            if request.form.get("Action") != "DescribeStacks":
                return _stack_error("InvalidAction", "A local stack only answers DescribeStacks.")
            return self._describe_stack(request.form.get("StackName", self.name))
        return super().answer(request)

    def _run(self, function: str, payload: bytes) -> bytes:
        with self._running:
            return self.functions[function].run(payload)

    def _attempt(self, function: str, payload: bytes) -> Invocation:
        try:
            return Invocation(
                function, json.loads(payload), json.loads(self._run(function, payload))
            )
        except FunctionError as error:
            return Invocation(function, json.loads(payload), error=error)

    def _answer_invoke(self, request: Request) -> Response:
        name = request.segments[2].rpartition(":")[2]
        short = next((short for short, one in self.functions.items() if one.name == name), None)
        if short is None:
            return _lambda_error(404, "ResourceNotFoundException", f"Function not found: {name}")
        if len(request.content) > PAYLOAD_BYTES:
            return _lambda_error(413, "RequestTooLargeException", "The payload is over 6 MB.")
        payload = request.content or b"{}"
        if _is_asynchronous(request):
            self.queued.append((short, payload))
            return Response(202)
        try:
            return Response(200, self._run(short, payload))
        except FunctionError as error:
            body = {"errorType": error.kind, "errorMessage": str(error)}
            return Response.of(body, headers={"X-Amz-Function-Error": "Unhandled"})

    def _describe_stack(self, name: str) -> Response:
        if name != self.name:
            return _stack_error("ValidationError", f"Stack with id {name} does not exist")
        stack = (
            _xml(StackName=name, StackStatus="CREATE_COMPLETE")
            + _members("Output", self.outputs)
            + _members("Parameter", self.template.parameters)
        )
        result = f"<DescribeStacksResult><Stacks><member>{stack}</member></Stacks>"
        return Response(200, f"<Response>{result}</DescribeStacksResult></Response>".encode())


@cache
def _session() -> Any:
    session = botocore.session.get_session()
    session.set_credentials("sandbox", "sandbox")
    return session


def _is_asynchronous(request: Request) -> bool:
    return request.headers.get("x-amz-invocation-type") == "Event"


def _lambda_error(status: int, kind: str, message: str) -> Response:
    return Response.of({"Message": message}, status, {"X-Amzn-ErrorType": kind})


def _stack_error(code: str, message: str) -> Response:
    error = _xml(Code=code, Message=message)
    return Response(400, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>".encode())


def _members(kind: str, values: Mapping[str, object]) -> str:
    pairs = (_xml(**{f"{kind}Key": key, f"{kind}Value": value}) for key, value in values.items())
    return f"<{kind}s>{''.join(f'<member>{pair}</member>' for pair in pairs)}</{kind}s>"


def _xml(**elements: object) -> str:
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in elements.items())
