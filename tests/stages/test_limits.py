"""Past each limit comes a clear refusal, and the other records go on."""

import gzip
import subprocess
import sys

import pytest

from syncline.base import limits
from tests.support import strategies
from tests.support.forms import mirrored

MEMORY_CAP = 1024 * limits.MB
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_CAP}, {MEMORY_CAP}))
from syncline_tools.cli import main
sys.exit(main())
"""


def capped(world, *command):
    """The real command, in a process that cannot have more than `MEMORY_CAP`."""
    arguments = [sys.executable, "-c", CAPPED, "--project", world.root, "--local", *command]
    done = subprocess.run(arguments, env=world.aws.environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done.returncode, done.stdout + done.stderr


def test_a_reply_that_unpacks_to_gigabytes_is_refused(world, customers):
    bomb = gzip.compress(b" " * (16 * limits.MB)) * 128
    world.qiqiao.fail(path="/open/", body=bomb, headers={"Content-Encoding": "gzip"}, times=None)
    status, output = capped(world, "pull", "customers")
    assert status == 1
    assert "64 MB" in output
    assert world.progress("customers").read.watermark is None


def test_a_reply_that_is_nested_without_end_is_refused(world, customers):
    world.qiqiao.fail(path="/open/", body=b"[" * 10**6, times=None)
    status, output = capped(world, "pull", "customers")
    assert status == 1
    assert "nested" in output


def test_yaml_aliases_that_multiply_are_refused(world):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    world.strategy("bomb", "\n".join(["a0: &a0 [x]", *levels]))
    status, output = capped(world, "check")
    assert status == 2
    assert "bomb.yaml" in output


@pytest.mark.parametrize(
    "template",
    [
        "{{ 'x' * record.variables.size }}",
        "{{ range(record.variables.size)|list|length }}",
        "{{ (2 ** record.variables.size) > 0 }}",
    ],
)
def test_a_record_that_makes_a_template_run_away_fails_alone(world, orders, template):
    request = {"no": "{{ record.variables.no }}", "made": template}
    world.strategy("orders", strategies.orders(request=request))
    orders.add({"no": "huge", "size": 10**11})
    orders.add({"no": "small", "size": 3})
    world.stage("pull", "orders")
    assert capped(world, "generate", "orders")[0] == 1
    assert {no: job.state for no, job in world.jobs("orders").items()} == {
        "huge": "failed",
        "small": "queued",
    }


def test_a_record_just_under_the_size_limit_is_mirrored(world, customers):
    customers.add({"name": "大", "photo": "x" * (limits.RECORD_BYTES - 1000)})
    world.stage("pull", "customers")
    assert mirrored(world) == customers.variables()


def test_a_send_whose_reply_is_past_a_limit_is_settled_by_find(world, orders):
    for number in ("SO-1", "SO-2"):
        orders.add({"no": number, "total": 1})
    world.shop.fail("POST", after=True, body=b"[" * 10**6)
    world.run("orders")
    world.stage("deliver", "orders")
    assert [job.state for job in world.jobs("orders").values()] == ["done", "done"]
    assert len(world.shop.documents()) == 2
