"""The `sql` connector on SQLite, and its settings. tests/integration has the real servers."""

import pytest

from syncline.base.errors import ConfigError
from syncline.connectors.sql.config import SqlConnection
from syncline_tools.isolation import write_stand_in
from syncline_tools.systems import Systems
from tests.support.databases import Database, copy_to_table, read_table
from tests.support.sql_behaviour import SourceBehaviour, TargetBehaviour

SERVER = {"type": "sql", "dialect": "MariaDB", "host": "127.0.0.1", "database": "d", "user": "u"}


@pytest.fixture
def db(tmp_path):
    return Database.sqlite(tmp_path / "bi.db")


class TestSource(SourceBehaviour):
    pass


class TestTarget(TargetBehaviour):
    pass


@pytest.mark.parametrize(
    ("settings", "requires_tls"),
    [
        ({}, False),
        ({"host": "LocalHost"}, False),
        ({"host": "[::1]"}, False),
        ({"tls": True}, True),
        ({"host": "10.0.0.5"}, True),
        ({"host": "127.0.0.1.example.com"}, True),
        ({"host": "bi.example.com", "tls": "off"}, False),
    ],
)
def test_tls_is_required_except_on_loopback(settings, requires_tls):
    assert SqlConnection(**SERVER | settings).requires_tls is requires_tls


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"host": None}, "needs host and user"),
        ({"host": "bi.example.com:3306"}, "only the server's name"),
        ({"ca": "absent.pem"}, "Put absent.pem beside connections.yaml"),
        ({"ca": "connections.yaml"}, "holds no certificate"),
        ({"check_hostname": False}, "Add ca"),
        ({"timeout": "2m"}, "30"),
    ],
)
def test_check_names_a_wrong_connection(world, settings, words):
    world.connect("bi", **SERVER | settings)
    read_table(world)
    with pytest.raises(ConfigError, match=words):
        world.runtime()


def test_a_secret_may_hold_any_part_of_the_login(world):
    names = ("host", "user", "password", "port")
    world.connect("bi", **SERVER | {name: f"{{{{ secret.{name} }}}}" for name in names})
    read_table(world)
    secrets = {
        "host": "bi.example.com",
        "user": "reader",
        "password": "密码-secret",
        "port": "3307",
    }
    assert world.runtime().project.connection("bi", secrets).server_port == 3307


@pytest.mark.parametrize(
    ("target", "words"),
    [({"key": "ID"}, "Did you mean id"), ({"on_delete": {"api": "drop"}}, "only be deleted")],
)
def test_check_names_a_wrong_target(world, target, words):
    world.connect("bi", **SERVER)
    copy_to_table(world, ["id"], **target)
    with pytest.raises(ConfigError, match=words):
        world.runtime()


def test_the_sandbox_sets_a_database_offline(world, db, tmp_path):
    world.connect("bi", **db.connection)
    read_table(world)
    with Systems(world.clock) as systems:
        write_stand_in(world.root, tmp_path / "stand-in", None, systems.connections, systems.robots)
    world.config = tmp_path / "stand-in/layers/config"
    with pytest.raises(ConfigError, match="bi is offline"):
        world.stage("pull", "t")


def test_a_mistyped_file_is_not_created(world, tmp_path):
    world.connect("bi", type="sql", dialect="sqlite", database=str(tmp_path / "typo.db"))
    read_table(world)
    assert "typo.db" in world.stage("pull", "t").message
    assert not (tmp_path / "typo.db").exists()
