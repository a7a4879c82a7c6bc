import gc
import os

import pytest

from syncline.base import redaction
from syncline_tools.aws import CREDENTIALS
from tests.support.world import World

# Nothing in a test may reach a real account, whatever the machine is set up for.
os.environ.update(CREDENTIALS, AWS_ENDPOINT_URL="http://127.0.0.1:9", SAM_CLI_TELEMETRY="0")
os.environ.pop("AWS_PROFILE", None)


def pytest_collection_finish():
    # Otherwise each full collection goes through all of moto's and botocore's objects.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="module")
def forget_secrets():
    """A secret that one test registered must not hide a leak in another."""
    yield
    redaction._exact.clear()
    redaction._any_case.clear()


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made
