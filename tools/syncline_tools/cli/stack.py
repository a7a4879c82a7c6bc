"""`--stack`: sends each command to the ops function of a deployed stack."""

import os
import random
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.httpsession import URLLib3Session
from botocore.utils import get_environ_proxies

from syncline.base import exactjson
from syncline.base.clock import Clock
from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import JsonObject
from syncline.base.folders import differences, digests, read_folder
from syncline.commands import Result
from syncline.commands.catalog import Files
from syncline_tools.starter import LIBRARY, is_deployed
from syncline_tools.terminal import say

DEPLOY = "`sam build && sam deploy`"

_CONNECT_TIMEOUT, _READ_TIMEOUT = 10, 910  # A function may run for 15 minutes.
# A NAT gateway drops a connection that is idle for 350 s. botocore's own `tcp_keepalive` leaves
# the first probe to the system, which sends it after two hours. macOS has another name for it.
_KEEP_IDLE = getattr(socket, "TCP_KEEPIDLE", None) or vars(socket)["TCP_KEEPALIVE"]
_KEEPALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, _KEEP_IDLE, 60),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 15),
]
# With these errors Lambda has not started the function, so the event can be sent again.
_NOT_STARTED = (
    "429",
    "TooManyRequestsException",
    "EC2ThrottledException",
    "ENILimitReachedException",
    "ResourceConflictException",
    "ResourceNotReadyException",
)
_RETRY_DELAYS = (1, 2, 4, 8, 15, 15, 15)
_NOT_CONFIGURED = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.NoRegionError,
    exceptions.InvalidRegionError,
    exceptions.ProfileNotFound,
)
_NOT_CONNECTED = (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError)
_NOT_ALLOWED = ("AccessDenied", "ExpiredToken", "InvalidClientToken", "Unrecognized", "Signature")
_FILES_SHOWN = 5


class FunctionFailedError(SynclineError):
    """The ops function was invoked, and ended without a result."""


class Stack:
    """A deployed stack, found by its name. Its `send` is a `Sender`."""

    def __init__(
        self, name: str, clock: Clock, retry_delays: Sequence[float] = _RETRY_DELAYS
    ) -> None:
        self.name, self._clock, self._retry_delays = name, clock, retry_delays
        with self._plain_errors(
            "Nothing was run. Check the network and AWS_REGION, and try again."
        ):
            self._session = botocore.session.get_session()
            described = self._describe()
            self._lambda = self._lambda_client()
        self.outputs = {o["OutputKey"]: o["OutputValue"] for o in described.get("Outputs", [])}
        self.parameters: dict[str, str] = {
            p["ParameterKey"]: p["ParameterValue"] for p in described.get("Parameters", [])
        }
        if "OpsFunction" not in self.outputs:
            raise UsageError(
                f"The stack {name} ({described['StackStatus']}) has no output OpsFunction. "
                "Name a syncline stack, or wait until its deployment has finished."
            )

    @property
    def is_sandbox(self) -> bool:
        return "Sandbox" in self.outputs

    def client(self, service: str, config: Config | None = None) -> Any:
        region = os.environ.get("AWS_REGION") or None
        return self._session.create_client(service, region, config=config)

    def send(self, event: JsonObject) -> Result[Any]:
        with self._plain_errors("Its work may still be running; see `status`."):
            reply = self._invoke(exactjson.dumps(event | {"exact": True}))
            body = exactjson.loads(reply["Payload"].read())
        if not reply.get("FunctionError"):
            return Result.from_json(exactjson.loads(body["exact"]))
        fix = f"Nothing is lost. See `sam logs --stack-name {self.name} --name OpsFunction`."
        if exactjson.get_path(body, "errorType") == "Runtime.ImportModuleError":
            fix = f"The stack was probably deployed without a build. Run {DEPLOY}."
        cause = exactjson.get_path(body, "errorMessage")
        raise FunctionFailedError(f"The ops function of {self.name} failed: {cause}\n{fix}")

    def drift(self, project: Path) -> str | None:
        """Say how the stack's files differ from the project's. None if they are the same."""
        if self.is_sandbox or not (project / "layers/config").is_dir():
            return None
        results = list(Files().send(self.send))
        if any(result.exit_status for result in results):  # Release 0.1.0 has no such command.
            return f"{self.name} runs an earlier release of syncline. Upgrade, then run {DEPLOY}."
        folders = ("layers/config/", "hooks/", *[LIBRARY] * (project / LIBRARY).is_dir())
        local = {k: v for f in folders for k, v in digests(read_folder(project / f, f)).items()}
        deployed = {row["file"]: row["digest"] for result in results for row in result.rows}
        names = [
            n for n in differences(deployed, local) if n.startswith(folders) and is_deployed(n)
        ]
        if not names:
            return None
        names.sort(key=lambda name: name.startswith(LIBRARY))
        needs_build = names[-1].startswith(LIBRARY) or "hooks/requirements.txt" in names
        fix = DEPLOY if needs_build else f"`syncline --stack {self.name} ship`"
        more = f" and {len(names) - _FILES_SHOWN} more" if len(names) > _FILES_SHOWN else ""
        return (
            f"The stack {self.name} differs from this project in "
            f"{', '.join(names[:_FILES_SHOWN])}{more}. To deploy the project's files, run {fix}."
        )

    def _invoke(self, payload: bytes) -> Any:
        """Invoke the ops function, and retry only while it is certain that it did not start."""
        attempt = 0
        while True:
            try:
                return self._lambda.invoke(
                    FunctionName=self.outputs["OpsFunction"], Payload=payload
                )
            except (exceptions.ClientError, *_NOT_CONNECTED) as error:
                if isinstance(error, exceptions.ClientError) and _code(error) not in _NOT_STARTED:
                    raise
                if attempt == len(self._retry_delays):
                    raise SynclineError(
                        f"Lambda did not start the ops function of {self.name}: {error}\n"
                        "This call ran nothing. Try again. If Lambda is throttling, ask AWS to "
                        "raise the quota `Concurrent executions`, which is 10 in a new account."
                    ) from None
                if attempt == 0:
                    seconds = sum(self._retry_delays)
                    say(f"Lambda did not start the ops function. Retrying for up to {seconds} s.")
                self._clock.sleep(self._retry_delays[attempt] * random.uniform(0.5, 1))
                attempt += 1

    def _lambda_client(self) -> Any:
        # botocore would also retry a call that timed out, which could do its work twice.
        client = self.client("lambda", Config(retries={"total_max_attempts": 1}))
        bundle = self._session.get_config_variable("ca_bundle")
        http = URLLib3Session(
            verify=bundle or os.environ.get("REQUESTS_CA_BUNDLE", True),
            proxies=get_environ_proxies(client.meta.endpoint_url),
            timeout=(_CONNECT_TIMEOUT, _READ_TIMEOUT),
            socket_options=_KEEPALIVE,
        )
        client.meta.events.register("before-send", lambda request, **_: http.send(request))
        return client

    def _describe(self) -> Any:
        cloudformation = self.client("cloudformation")
        try:
            return cloudformation.describe_stacks(StackName=self.name)["Stacks"][0]
        except exceptions.ClientError as error:
            if _code(error) != "ValidationError":
                raise
            raise UsageError(
                f"There is no stack {self.name} in {cloudformation.meta.region_name}. Check the "
                "name, AWS_REGION and AWS_PROFILE, or run `sam build && sam deploy --guided`."
            ) from None

    @contextmanager
    def _plain_errors(self, next_step: str) -> Iterator[None]:
        try:
            yield
        except _NOT_CONFIGURED as error:
            raise UsageError(
                f"{str(error).rstrip('.')}. Set AWS_PROFILE or AWS's key variables, and AWS_REGION."
            ) from None
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            if _code(error).startswith(_NOT_ALLOWED):
                fix = f"Use credentials that may describe {self.name} and invoke its ops function."
                raise UsageError(f"{error}\n{fix}") from None
            raise SynclineError(f"The call to {self.name} failed: {error}\n{next_step}") from None


def _code(error: Exception) -> str:
    return str(exactjson.get_path(getattr(error, "response", None), "Error.Code") or "")
