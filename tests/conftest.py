import os

import pytest

from syncline_tools.aws import CREDENTIALS
from tests.support.world import World

# Nothing in a test may reach a real account, whatever the machine is set up for.
os.environ.update(CREDENTIALS, AWS_ENDPOINT_URL="http://127.0.0.1:9", SAM_CLI_TELEMETRY="0")
os.environ.pop("AWS_PROFILE", None)


@pytest.fixture
def world(tmp_path):
    with World(tmp_path) as made:
        yield made
