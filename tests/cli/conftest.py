from typing import NamedTuple

import pytest

from syncline.base import exactjson
from syncline_tools.cli.program import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [exactjson.loads(line) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def no_terminal_width(monkeypatch):
    """Tables fit COLUMNS, which a shell or a parallel test run may have set."""
    monkeypatch.delenv("COLUMNS", raising=False)


@pytest.fixture
def syncline(world, capsys, monkeypatch):
    """The command line, in the world's project and with its clock."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", world.aws.url)
    monkeypatch.delenv("SYNCLINE_STACK", raising=False)
    monkeypatch.chdir(world.root)

    def typed(line, *more):
        world.clock.advance(1)
        return Ran(run([*line.split(), *more], world.clock), *capsys.readouterr())

    return typed
