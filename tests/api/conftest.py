import base64
import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from syncline.base import exactjson
from syncline.domain.records import Record, RecordMeta
from syncline.handlers import api
from syncline.handlers.deployment import Deployment, running_as

CHECKOUT = Path(__file__).parents[2]
OPENAPI = yaml.safe_load((CHECKOUT / "docs/openapi.yaml").read_text("utf-8"))

CUSTOMERS = """
type: QUERY_ONLY
schedule: "* * * * *"
source:
  connection: qiqiao
  api: GET /open/applications/crm/forms/customers
  request: {startTime: "{{LAST_SYNC_TIME}}000", endTime: "{{CURRENT_TIME}}000"}
  number: variables.客户名称
"""


class Client:
    """Calls as the gateway does, and holds every reply to the OpenAPI description."""

    def __init__(self, world):
        self.world = world

    def get(self, route, strategy="customers", record=None, **query):
        path = f"/strategies/{{strategy}}/{route}"
        event = {
            "version": "2.0",
            "routeKey": f"GET {path}",
            "pathParameters": {"strategy": strategy} | ({"id": record} if record else {}),
            "queryStringParameters": {k: str(v) for k, v in query.items() if v is not None} or None,
        }
        status, body = self.send(event)
        described = OPENAPI["paths"][path]["get"]["responses"][str(status)]
        if "$ref" in described:
            described = OPENAPI["components"]["responses"][described["$ref"].rpartition("/")[2]]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(schema | {"components": OPENAPI["components"]}).validate(
            body
        )
        return status, body

    def send(self, event):
        deployment = Deployment({"SYNCLINE_CONFIG_DIR": str(self.world.config)}, self.world.clock)
        deployment.store = self.world.store
        with running_as(deployment):
            reply = api.handler(event, None)
        assert len(json.dumps(reply)) < 6 * 1024 * 1024
        packed = reply["isBase64Encoded"]
        body = base64.b64decode(reply["body"]) if packed else reply["body"].encode()
        return reply["statusCode"], exactjson.loads(body)

    def pages(self, **query):
        pages = [self.get("records", **query)[1]]
        while pages[-1]["cursor"]:
            pages.append(self.get("records", **query, cursor=pages[-1]["cursor"])[1])
        return [page["records"] for page in pages]

    def follow(self, copy, cursor=None, most_pages=1000, **query):
        """Applies the feed to `copy`. Gives the cursor to go on from."""
        for _ in range(most_pages):
            _, page = self.get("changes", cursor=cursor, **query)
            for change in page["changes"]:
                copy.pop(change["id"], None)
                if not change["deleted"]:
                    copy[change["id"]] = change["data"], change["notes"]
            cursor = page["cursor"]
            if not page["more"]:
                break
        return cursor

    def store(self, records, number=None, deleted=False, strategy="customers"):
        mirror = self.world.store.mirror(strategy)
        heads = {key: RecordMeta(key, number, "digest", deleted=deleted) for key in records}
        mirror.write([Record(heads[k], data) for k, data in records.items()], mirror.heads(records))
        mirror.journal.append(list(records))


@pytest.fixture
def client(world):
    world.strategy("customers", CUSTOMERS)
    return Client(world)


@pytest.fixture
def openapi():
    return OPENAPI
