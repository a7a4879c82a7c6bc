"""`--stack`: every command goes to the deployed ops function."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import botocore.session
from botocore import exceptions
from botocore.config import Config

from syncline.base import exactjson
from syncline.base.errors import SynclineError, UsageError
from syncline.base.exactjson import JsonObject
from syncline.commands import Result
from syncline.commands.result import Sender

# A function may run for 15 minutes. A call that was repeated might do its work twice.
_PATIENT = Config(read_timeout=910, tcp_keepalive=True, retries={"total_max_attempts": 1})
_UNSET = (
    exceptions.NoCredentialsError,
    exceptions.PartialCredentialsError,
    exceptions.NoRegionError,
    exceptions.InvalidRegionError,
    exceptions.ProfileNotFound,
)
_NOT_ALLOWED = ("AccessDenied", "ExpiredToken", "InvalidClientToken", "Unrecognized", "Signature")


def stack_sender(stack: str) -> Sender:
    with _plain_errors(stack, "Nothing was run. Check the network and AWS_REGION, and try again."):
        session, region = botocore.session.get_session(), os.environ.get("AWS_REGION") or None
        function = _ops_function(session.create_client("cloudformation", region), stack)
        client = session.create_client("lambda", region, config=_PATIENT)

    def send(event: JsonObject) -> Result[Any]:
        with _plain_errors(stack, "Its work may still be running; see `status`."):
            payload = exactjson.dumps(event | {"exact": True})
            reply = client.invoke(FunctionName=function, Payload=payload)
            body = exactjson.loads(reply["Payload"].read())
        if reply.get("FunctionError"):
            raise SynclineError(
                f"The function {function} failed: {exactjson.get_path(body, 'errorMessage')}\n"
                f"Nothing is lost. See `sam logs --stack-name {stack} --name OpsFunction`."
            )
        return Result.from_json(exactjson.loads(body["exact"]))

    return send


def error_code(error: Exception) -> str:
    """Empty where the reply was not AWS's own, as from a proxy."""
    return str(exactjson.get_path(getattr(error, "response", None), "Error.Code") or "")


def _ops_function(cloudformation: Any, stack: str) -> str:
    try:
        (described,) = cloudformation.describe_stacks(StackName=stack)["Stacks"]
    except exceptions.ClientError as error:
        if error_code(error) != "ValidationError":
            raise
        raise UsageError(
            f"There is no stack {stack} in {cloudformation.meta.region_name}. Check the name, "
            "AWS_REGION and AWS_PROFILE, or deploy it with `sam deploy --guided`."
        ) from None
    for output in described.get("Outputs", []):
        if output["OutputKey"] == "OpsFunction":
            return str(output["OutputValue"])
    raise UsageError(
        f"The stack {stack} ({described['StackStatus']}) has no output OpsFunction. "
        "Name a syncline stack, or wait until its deployment has finished."
    )


@contextmanager
def _plain_errors(stack: str, after_a_failure: str) -> Iterator[None]:
    try:
        yield
    except _UNSET as error:
        raise UsageError(
            f"{str(error).rstrip('.')}. Set AWS_PROFILE or AWS's key variables, and AWS_REGION."
        ) from None
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        if error_code(error).startswith(_NOT_ALLOWED):
            raise UsageError(
                f"{error}\nUse credentials that may describe {stack} and invoke its ops function."
            ) from None
        raise SynclineError(f"The call to {stack} failed: {error}\n{after_a_failure}") from None
