"""Embedded AWS: moto behind one of our own servers, so that tests can see and fail its calls."""

import base64
import copy
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from botocore.awsrequest import AWSRequest
from moto.core.base_backend import BackendDict
from moto.core.botocore_stubber import BotocoreStubber
from moto.core.exceptions import JsonRESTError, ServiceException
from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.core.utils import camelcase_to_underscores
from moto.dynamodb.models import DynamoDBBackend, dynamodb_backends
from moto.dynamodb.models.dynamo_type import DynamoType
from moto.dynamodb.responses import DynamoHandler

from syncline.base.clock import Clock
from syncline_tools.aws.limits import Guard, Violation, WireJson
from syncline_tools.aws.meter import Meter
from syncline_tools.fakes.server import FakeServer, Request, Response

REGION = "us-east-1"
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "sandbox",
    "AWS_SECRET_ACCESS_KEY": "sandbox",
    "AWS_DEFAULT_REGION": REGION,
    "AWS_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
}
READS = ("GetItem", "BatchGetItem", "Query", "Scan")
_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem", "TransactWriteItems")


def service_of(request: Request) -> str:
    scope = re.search(r"/([\w-]+)/aws4_request", request.headers.get("authorization", ""))
    return scope[1] if scope else "s3"


def operation_of(request: Request) -> str:
    """The name of the operation, such as `BatchWriteItem`. For S3, it is the HTTP method."""
    return request.headers.get("x-amz-target", request.method).rpartition(".")[2]


def with_bytes(content: bytes | str) -> WireJson:
    """Parse DynamoDB's JSON, and decode its binary values."""

    def decoded(value: WireJson) -> WireJson:
        if isinstance(value.get("B"), str):
            return {"B": base64.b64decode(value["B"])}
        if isinstance(value.get("BS"), list):
            return {"BS": [base64.b64decode(member) for member in value["BS"]]}
        return value

    body: WireJson = json.loads(content, object_hook=decoded)
    return body


def as_wire(body: WireJson) -> bytes:
    def plain(value: Any) -> Any:
        return base64.b64encode(value).decode() if isinstance(value, bytes) else value.to_json()

    return json.dumps(body, default=plain).encode()


class EmbeddedAws(FakeServer):
    """An empty AWS account that also enforces the limits which moto does not.

    moto's data belongs to the process, so only one can be in use at a time.
    """

    def __init__(self, clock: Clock | None = None, *, port: int = 0) -> None:
        super().__init__(clock, port=port)
        # Given the size of a batch, how many of its items to leave unprocessed.
        self.leave_unprocessed: Callable[[int], int] | None = None
        self.meter: Meter | None = None
        self.inconsistent_reads = 0
        self._stale_tables: Any = None
        self._guard = Guard(_keys_of)
        self._moto = BotocoreStubber()
        BackendDict.reset()

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a client here."""
        return CREDENTIALS | {"AWS_ENDPOINT_URL": self.url}

    def lag(self) -> None:
        """From now on, a read that is not consistent sees the tables as they are at this moment."""
        with self.lock:
            self._stale_tables = copy.deepcopy(_backend().tables)

    def answer(self, request: Request) -> Response:
        operation = operation_of(request)
        if operation not in (*READS, *_WRITES, "PutRule"):
            return self._from_moto(request)
        body = json.loads(request.content)
        try:
            self._guard.check(operation, body, self.clock.now())
        except Violation as violation:
            return _response({"__type": violation.code, "message": str(violation)})
        if operation == "PutRule":
            return self._from_moto(request)
        if self.leave_unprocessed and operation.startswith("Batch"):
            return _response(self._serve_partly(operation, body, self.leave_unprocessed))
        return _response(self._serve(operation, body))

    def _from_moto(self, request: Request) -> Response:
        host = f"{service_of(request)}.{REGION}.amazonaws.com"
        url, headers = f"https://{host}{request.target}", request.headers | {"host": host}
        sent = AWSRequest(request.method, url, headers, request.content)
        status, reply_headers, body = self._moto.process_request(sent.prepare()) or (404, {}, b"")
        kept = {k: str(v) for k, v in reply_headers.items() if k.lower() != "content-length"}
        return Response(status, body.encode() if isinstance(body, str) else body or b"", kept)

    def _serve(self, operation: str, body: WireJson) -> WireJson:
        backend = _backend()
        current = backend.tables
        if operation in READS:
            asked = body.get("RequestItems", {"": body}).values()
            if not all(part.get("ConsistentRead") for part in asked):
                self.inconsistent_reads += 1
                backend.tables = self._stale_tables or current
        try:
            if self.meter:
                return self.meter.run(operation, body, _call_moto, _keys_of)
            return _call_moto(operation, body)
        finally:
            backend.tables = current

    def _serve_partly(
        self, operation: str, body: WireJson, how_many: Callable[[int], int]
    ) -> WireJson:
        ((table, asked),) = body["RequestItems"].items()
        writing = isinstance(asked, list)
        items = asked if writing else asked["Keys"]
        # DynamoDB does at least one item, or fails the whole call.
        done = max(len(items) - how_many(len(items)), 1)

        def part(some: list[Any]) -> WireJson:
            return {table: some if writing else asked | {"Keys": some}} if some else {}

        reply = self._serve(operation, body | {"RequestItems": part(items[:done])})
        return reply | {"UnprocessedItems" if writing else "UnprocessedKeys": part(items[done:])}


def _backend() -> DynamoDBBackend:
    return dynamodb_backends[DEFAULT_ACCOUNT_ID][REGION]


def _keys_of(name: str) -> list[dict[str, str]]:
    table = _backend().tables.get(name)
    if table is None:
        return []
    kinds = {attribute["AttributeName"]: attribute["AttributeType"] for attribute in table.attr}
    schemas = [table.schema, *(index.schema for index in table.all_indexes())]
    return [{key["AttributeName"]: kinds[key["AttributeName"]] for key in s} for s in schemas]


def _call_moto(operation: str, body: WireJson) -> WireJson:
    """Call moto's handler directly. Its HTTP layer would take two thirds of the time."""
    handler = DynamoHandler()
    handler.current_account, handler.region = DEFAULT_ACCOUNT_ID, REGION
    handler.body = handler.params = with_bytes(as_wire(body))
    try:
        with _only_queried_partitions(handler.body):
            reply = getattr(handler, camelcase_to_underscores(operation))().result
    except JsonRESTError as error:
        reply = json.loads(error.description)
    except ServiceException as error:
        reply = {"__type": error.code, "message": error.message}
    plain: WireJson = json.loads(as_wire({k: v for k, v in reply.items() if v is not None}))
    return plain


@contextmanager
def _only_queried_partitions(body: WireJson) -> Iterator[None]:
    """Hide the partitions that a query does not name, since moto sorts the whole table."""
    table = _backend().tables.get(body["TableName"]) if "KeyConditionExpression" in body else None
    if table is None or table.global_indexes:
        yield
        return
    whole, named = table.items, map(DynamoType, body.get("ExpressionAttributeValues", {}).values())
    table.items = defaultdict(dict, {key: whole[key] for key in named if key in whole})
    try:
        yield
    finally:
        table.items = whole


def _response(reply: WireJson) -> Response:
    headers = {"Content-Type": "application/x-amz-json-1.0"}
    return Response(400 if "__type" in reply else 200, as_wire(reply), headers)
