"""`auth: oauth2` against django-oauth-toolkit."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import requests

from syncline.base.clock import Clock
from syncline.connectors import Call
from syncline.connectors.registry import ConnectorRegistry
from syncline.testing.context import memory_context

CLIENT_SECRET = "a secret+with/odd%21:characters"
SOURCE = {"connection": "crm", "api": "GET /items", "records": "data", "paging": "none"}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    python = Path(os.environ["OAUTH_VENV"]) / "bin/python"
    command = [python, Path(__file__).with_name("server.py"), tmp_path_factory.mktemp("o") / "db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"


def expire(url):
    """End the access tokens. Gives the grants that were asked for since the last time."""
    return requests.get(f"{url}/expire", timeout=10).json()["grants"]


def authorise(url):
    """What a person does once: gives a first refresh token."""
    form = {"grant_type": "password", "username": "user", "password": "password"}
    form |= {"client_id": "password", "client_secret": CLIENT_SECRET}
    token = requests.post(f"{url}/o/token/", form, timeout=10).json()["refresh_token"]
    expire(url)
    return token


def connect(world, url, **auth):
    expire(url)
    world.secrets["CLIENT"] = CLIENT_SECRET
    auth |= {"type": "oauth2", "token_url": f"{url}/o/token/"}
    auth |= {"client_secret": "{{ secret.CLIENT }}"}
    world.connect("crm", type="http", base_url=f"{url}/api", auth=auth)
    world.strategy("items", {"type": "QUERY_ONLY", "schedule": "* * * * *", "source": SOURCE})


def pull(world):
    summary = world.stage("pull", "items")
    assert summary.outcome == "done", summary.message


@pytest.fixture
def rotating(world, url):
    world.secrets["REFRESH"] = authorise(url)
    connect(world, url, client_id="password", refresh_token="{{ secret.REFRESH }}")
    return world


@pytest.mark.parametrize("client_auth", [None, "body", "header"])
def test_runs_share_a_token_from_client_credentials(world, url, client_auth):
    connect(world, url, client_id="client-credentials", scope="read", client_auth=client_auth)
    for _ in range(2):
        pull(world)
        pull(world)
        assert expire(url) == ["client_credentials"]
    assert world.mirror("items") == {"1": {"id": 1}}


def test_a_wrong_secret_and_a_wrong_scope_are_named(world, url):
    connect(world, url, client_id="client-credentials", scope="everything")
    assert "`auth.scope`" in world.stage("pull", "items").message
    world.secrets["CLIENT"] = "a-wrong-secret"
    message = world.stage("pull", "items").message
    assert "refused the login" in message
    assert "`auth.client_secret`" in message


def test_each_run_goes_on_from_the_rotated_token(rotating, url):
    for _ in range(3):
        pull(rotating)
        assert expire(url) == ["refresh_token"]
    rotating.clock.advance(30 * 86400)
    pull(rotating)


def test_invocations_that_race_refresh_once(rotating, url):
    spec = rotating.runtime().project.connection("crm", rotating.secrets)

    def read(_):
        context = memory_context(Clock(), rotating.store.connections)
        with closing(ConnectorRegistry().connect("crm", spec, context)) as connector:
            return connector.transport.read(Call("GET", "/items")).status

    for _ in range(3):
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(read, range(6))) == [200] * 6
        assert expire(url) == ["refresh_token"]


def test_after_a_revocation_a_new_token_in_the_secret_takes_over(rotating, url):
    pull(rotating)
    reused = {"grant_type": "refresh_token", "refresh_token": rotating.secrets["REFRESH"]}
    reused |= {"client_id": "password", "client_secret": CLIENT_SECRET}
    assert requests.post(f"{url}/o/token/", reused, timeout=10).status_code == 400
    assert "`auth.refresh_token`" in rotating.stage("pull", "items").message
    rotating.secrets["REFRESH"] = authorise(url)
    pull(rotating)
