"""The consumer in docs/read-api.md, against a gateway that checks each request's signature."""

import hashlib
import hmac
import re
from urllib.parse import quote

import pytest

from syncline_tools.aws import CREDENTIALS
from syncline_tools.fakes.server import FakeServer, Response
from tests.support.world import CHECKOUT


def expected_signature(request, scope, signed_headers):
    """Signature Version 4, worked out from the request as it arrived, without botocore."""
    query = sorted((quote(k, safe=""), quote(v, safe="")) for k, v in request.query.items())
    canonical = [
        request.method,
        quote(request.path),  # Every service but S3 encodes the path a second time.
        "&".join(f"{name}={value}" for name, value in query),
        "".join(f"{name}:{request.headers[name]}\n" for name in signed_headers.split(";")),
        signed_headers,
        hashlib.sha256(request.content).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    text = f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}"
    key = f"AWS4{CREDENTIALS['AWS_SECRET_ACCESS_KEY']}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class Gateway(FakeServer):
    def __init__(self, client):
        super().__init__()
        self._client = client

    def answer(self, request):
        pattern = r"Credential=\w+/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
        scope, headers, signature = re.search(pattern, request.headers["authorization"]).groups()
        if signature != expected_signature(request, scope, headers):
            return Response(403)
        _, strategy, route, *record = request.segments
        route += "/{id}" if record else ""
        status, body = self._client.get(route, strategy, *record, **request.query)
        return Response.of(body, status)


@pytest.fixture
def example():
    manual = (CHECKOUT / "docs/read-api.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names := {})
    return names


def test_the_example_is_accepted_whatever_the_values_hold(client, example):
    texts = ["上海晨星便利店", "a b+c&d=e~", "100%", "（一）"]
    for text in texts:
        client.store({text: {"name": text}}, number=text)
    with Gateway(client) as gateway:
        for text in texts:
            record = example["get"](gateway.url, "customers", "records", text)
            assert record["data"] == {"name": text}
            page = example["get"](gateway.url, "customers", "records", number=text, limit=5)
            assert page["records"] == [record]
        example["catch_up"](gateway.url, copy := {})
    assert copy == {text: {"name": text} for text in texts}
