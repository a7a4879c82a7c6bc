import pytest

from tests.stack.deployed_stack import DeployedProject


@pytest.fixture
def deployed(tmp_path):
    with DeployedProject(tmp_path) as made:
        yield made
