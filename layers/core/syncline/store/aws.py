"""The names of a stack's tables and bucket, its AWS clients, and their errors as messages."""

import base64
import json
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError
from botocore.loaders import Loader
from pynamodb.connection import Connection
from pynamodb.exceptions import PynamoDBException

from syncline.base.errors import ConfigError, SynclineError

# A call that stalls ends after about 20 s, and after 35 s at the worst. That fits both the margin
# before a function's timeout, and what is left of a lease when its renewal begins.
CONNECT_SECONDS = 2
READ_SECONDS = 5
ATTEMPTS = 4
_CONNECTIONS = 64
_BATCH_ENCODER = json.JSONEncoder(
    check_circular=False, default=lambda data: base64.b64encode(data).decode()
)


class StoreError(SynclineError):
    """DynamoDB or S3 failed. The run stops, and the next one recovers."""


@dataclass(frozen=True)
class Names:
    mirror: str = "syncline-mirror"
    state: str = "syncline-state"
    jobs: str = "syncline-jobs"
    bucket: str = "syncline-blobs"

    @classmethod
    def from_environment(cls, variables: Mapping[str, str] = os.environ) -> "Names":
        """The names that the template gives a function. `--local` has the defaults."""
        return cls(
            variables.get("SYNCLINE_MIRROR_TABLE", cls.mirror),
            variables.get("SYNCLINE_STATE_TABLE", cls.state),
            variables.get("SYNCLINE_JOBS_TABLE", cls.jobs),
            variables.get("SYNCLINE_BUCKET", cls.bucket),
        )


class Aws:
    """One DynamoDB connection for all tables. Other clients are made when first used."""

    def __init__(self, endpoint: str | None = None) -> None:
        self._endpoint = endpoint
        self._region = os.environ.get("AWS_REGION")
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()
        self.dynamodb = Connection(
            region=self._region,
            host=endpoint,
            connect_timeout_seconds=CONNECT_SECONDS,
            read_timeout_seconds=READ_SECONDS,
            max_retry_attempts=ATTEMPTS - 1,
            max_pool_connections=_CONNECTIONS,
        )
        self._session = self.dynamodb.session
        add_shortcuts(self._session)

    @property
    def s3(self) -> Any:
        return self.client("s3")

    def client(self, service: str) -> Any:
        with self._lock:
            if service not in self._clients:
                config = Config(
                    connect_timeout=CONNECT_SECONDS,
                    read_timeout=READ_SECONDS,
                    retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
                )
                self._clients[service] = self._session.create_client(
                    service, self._region, endpoint_url=self._endpoint, config=config
                )
            return self._clients[service]


def add_shortcuts(session: Any) -> None:
    """Save CPU through botocore's extension points. The `shortcuts` benchmark shows how much."""
    session.register_component("data_loader", _service_loader())
    session.register("provide-client-params.dynamodb.BatchWriteItem", _set_batch_aside)
    session.register("before-call.dynamodb.BatchWriteItem", _encode_batch)


class _ServiceLoader(Loader):  # type: ignore[misc]
    def list_available_services(self, type_name: str) -> list[str]:
        """List services by folder name. botocore would open each of 400 folders, twice."""
        return os.listdir(self.BUILTIN_DATA_PATH)  # noqa: PTH208


@cache
def _service_loader() -> _ServiceLoader:
    """One loader for the process, so that each service's model is parsed once."""
    return _ServiceLoader()


def _set_batch_aside(params: dict[str, Any], context: dict[str, Any], **_: Any) -> dict[str, Any]:
    """Keep the items from botocore's serializer. They are in DynamoDB's JSON form already."""
    context["batch"] = params
    return {"RequestItems": {table: [] for table in params["RequestItems"]}}


def _encode_batch(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    params["body"] = _BATCH_ENCODER.encode(context["batch"]).encode()


def error_code(error: BaseException) -> str | None:
    cause = error.cause if isinstance(error, PynamoDBException) else error
    return cause.response["Error"].get("Code") if isinstance(cause, ClientError) else None


@contextmanager
def plain_errors(resource: str) -> Iterator[None]:
    """Turn the errors of AWS clients into messages that name `resource` and the next step."""
    try:
        yield
    except (PynamoDBException, BotoCoreError, ClientError) as error:
        cause = getattr(error, "cause", None) or error
        if error_code(error) in ("ResourceNotFoundException", "NoSuchBucket"):
            raise ConfigError(
                f"{resource} does not exist. Run `syncline --local setup`, or deploy the stack."
            ) from None
        if isinstance(cause, NoCredentialsError | NoRegionError):
            raise ConfigError(
                f"{cause} Set AWS_PROFILE or AWS's key variables, and AWS_REGION."
            ) from None
        raise StoreError(f"{resource}: {cause}. Nothing is lost; run it again.") from None
