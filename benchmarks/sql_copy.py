"""The copy into PostgreSQL, beside dlt loading the same rows into the same server."""

from collections.abc import Iterator

import yaml

from benchmarks.figures import Figure, medians
from benchmarks.processes import Usage
from benchmarks.tools import Dlt, Syncline
from benchmarks.workload import FORM, customer, fill
from syncline_tools.fakes.qiqiao import FakeQiqiao
from tests.integration.database_servers import PostgreSql
from tests.support.databases import Database

_TYPES = {"credit": "numeric(12,2)", "level": "int"}


def sql(repeats: int, rows: int = 5_000) -> Iterator[Figure]:
    """Both read the fake Qiqiao, and end with a column for each of the form's fields."""
    with FakeQiqiao() as qiqiao, PostgreSql() as server:
        server.administer("alter database bi set log_statement = 'none'")
        server.administer("alter database bi set datestyle = 'ISO'")
        fill(qiqiao, rows)
        runs = [(_ours(qiqiao, server.db), _theirs(qiqiao, server.db)) for _ in range(repeats)]
        for table in (FORM, f"mirror.{FORM}"):
            assert server.db.rows(table, "count(*)") == [(rows,)]
    ours, theirs = map(medians, zip(*runs, strict=True))
    name = f"{rows:,} rows into PostgreSQL"
    detail = f"{ours.cpu:.1f} s and {theirs.cpu:.1f} s"
    yield Figure(f"{name}: CPU time / dlt's", ours.cpu / theirs.cpu, detail=detail)
    detail = (
        f"{ours.wall:.1f} s and {theirs.wall:.1f} s; moto took {ours.emulator_cpu:.1f} s of CPU"
    )
    yield Figure(f"{name}: wall time / dlt's", ours.wall / theirs.wall, detail=detail)
    detail = f"{ours.megabytes:.0f} MB and {theirs.megabytes:.0f} MB"
    yield Figure(f"{name}: peak memory / dlt's", ours.megabytes / theirs.megabytes, detail=detail)


def _ours(qiqiao: FakeQiqiao, db: Database) -> Usage:
    fields = list(customer(0))
    columns = ", ".join(f"{name} {_TYPES.get(name, 'text')}" for name in fields)
    db.create(FORM, f"id text primary key, {columns}")
    request = {name: f"{{{{ record.variables.{name} }}}}" for name in fields}
    request["id"] = "{{ record.id }}"
    target = {"connection": "bi", "api": FORM, "key": "id", "request": request}
    with Syncline(qiqiao) as syncline:
        config = syncline.folder / "layers/config"
        with (config / "connections.yaml").open("a") as connections:
            yaml.safe_dump({"bi": db.connection}, connections)
        file = config / f"strategies/{FORM}.yaml"
        strategy = yaml.safe_load(file.read_text()) | {"type": "SYNC", "target": target}
        file.write_text(yaml.safe_dump(strategy, width=999))
        return syncline.run("run", FORM)


def _theirs(qiqiao: FakeQiqiao, db: Database) -> Usage:
    db.run("drop schema if exists mirror, mirror_staging cascade")
    login = db.connection | {"username": db.connection["user"]}
    keys = ("host", "port", "database", "username", "password")
    variables = {f"DESTINATION__POSTGRES__CREDENTIALS__{k.upper()}": str(login[k]) for k in keys}
    with Dlt(qiqiao, "postgres", variables) as dlt:
        return dlt.pull()
