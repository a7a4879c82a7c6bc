import pytest

from tests.stack.deployed_stack import ShopFloor


@pytest.fixture
def floor(tmp_path):
    with ShopFloor(tmp_path) as made:
        yield made
