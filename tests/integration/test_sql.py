"""The `sql` connector against real PostgreSQL and MariaDB servers."""

import re
import selectors
import socket
import socketserver
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from syncline.base.errors import DeadlineExceededError
from syncline.jobs.model import State
from syncline.testing import SourceContract, TargetContract
from syncline_tools.clock import ManualClock
from tests.integration.database_servers import PASSWORD, MariaDb, PostgreSql
from tests.support.databases import copy_to_table, read_table
from tests.support.operating import ask
from tests.support.sql_behaviour import (
    ODD_TEXT,
    SourceBehaviour,
    TargetBehaviour,
    local_time,
    pull,
    states,
)


@pytest.fixture(scope="module", params=[PostgreSql, MariaDb])
def server(request):
    with request.param() as started:
        yield started


@pytest.fixture
def db(server):
    return server.db


@pytest.fixture
def bi(world, db):
    world.connect("bi", **db.connection)
    return db


@pytest.fixture
def one_row(world, bi):
    """The strategy `copy` has one job, 1, which is still to be sent."""
    bi.create("t", "id int primary key, name text")
    copy_to_table(world, ["id", "name"]).add({"id": 1, "name": "a"})


class TestSource(SourceBehaviour):
    pass


class TestTarget(TargetBehaviour):
    pass


def test_values_survive_both_ways(world, bi):
    exact = {
        "id": 2**63 - 1,
        "amount": Decimal("12345678901234567.890123"),
        "name": ODD_TEXT,
        "flag": True,
        "doc": {"价": Decimal("0.1"), "id": 2**63 - 1, "list": [None, False, "😀"]},
        "day": "2026-03-02",
        "clock": "23:59:58",
        "bytes": "AP8n",
        "code": "ab",
        "uuid": "123e4567-e89b-12d3-a456-426614174000",
    }
    times = {"zoned": "2026-03-02T01:02:03.000456Z", "plain": "2026-03-02T01:02:03.000456Z"}
    types = "amount decimal(23,6), name text, flag boolean, doc {json}, day date, clock time"
    more = "bytes {blob}, code char(5), uuid uuid, zoned {instant}, plain {time}"
    bi.create("t", f"id bigint primary key, {types}, {more}")
    form, nulls = copy_to_table(world, [*exact, *times]), dict.fromkeys([*exact, *times])
    form.add(exact | times)
    form.add(nulls | {"id": 1, "flag": False})
    form.add(nulls | {"id": 2, "zoned": "2026-03-02 09:00:00"})
    assert world.run("copy").exit_status == 0
    read_table(world)
    local = {"zoned": "2026-03-02T09:02:03.000456+08:00", "plain": "2026-03-02 09:02:03.000456"}
    rows = pull(world)
    assert rows == {
        str(2**63 - 1): exact | local,
        "1": nulls | {"id": 1, "flag": False},
        "2": nulls | {"id": 2, "zoned": "2026-03-02T09:00:00+08:00"},
    }
    assert rows["1"]["flag"] is False
    epoch = "extract(epoch from zoned)" if bi.dialect == "postgresql" else "unix_timestamp(zoned)"
    assert bi.run(f"select {epoch} from t where id = 2") == [(1772413200,)]


@pytest.mark.parametrize("server", [PostgreSql], indirect=True)
def test_postgresql_types_of_its_own(world, bi):
    bi.run("drop table if exists t")
    bi.run("create domain short_code as varchar(2)")
    values = {"tags": ["a,b", None, '"'], "sums": [Decimal("1.50")], "span": "1 day"}
    values |= {"cash": Decimal("1234.50"), "at": "infinity", "note": "text", "code": "ab"}
    types = "tags text[], sums numeric(5,2)[], span interval, cash money, at timestamptz"
    bi.create("t", f"id int primary key, {types}, note json, code short_code")
    form = copy_to_table(world, ["id", *values])
    for n, change in enumerate(
        [
            {},
            {"code": "abc"},
            {"sums": ["1.505"]},
            {"at": "0001-01-01T00:00:00"},
            {"note": "\0", "tags": ["\0"]},
        ]
    ):
        form.add(values | {"id": n} | change)
    world.run("copy")
    read_table(world, modified="at", start="2026-01-01")
    assert pull(world) == {"0": values | {"id": 0}}


@pytest.mark.parametrize("server", [MariaDb], indirect=True)
def test_mysql_keys_match_exactly(world, bi):
    bi.create("t", "code varchar(30) primary key, name varchar(9) character set utf8mb3")
    bi.insert("t", {"code": "7x", "name": "theirs"})
    form = copy_to_table(world, ["code", "name"], on_delete={"api": "delete"})
    seven = form.add({"code": 7, "name": "seven"})
    for code, name in (("a", "lower"), ("A", "upper"), ("b", "😀")):
        form.add({"code": code, "name": name})
    world.run("copy")
    form.delete(seven)
    world.stage("reconcile", "copy")
    world.run("copy")
    assert bi.rows("t") in ([("7x", "theirs"), row] for row in (("a", "lower"), ("A", "upper")))
    errors = sorted(job.error[:17] for job in world.store.jobs("copy").walk() if job.error)
    assert [error.split()[0] for error in errors] == ["Duplicate", "Incorrect"]


@pytest.mark.parametrize("server", [MariaDb], indirect=True)
def test_mysql_zero_dates_and_enum_and_binary_keys_are_paged(world, bi):
    bi.create("t", "depot enum('z', 'a', 'm'), id binary(2), at datetime, primary key (depot, id)")
    times = ("0000-00-00 00:00:00", local_time(world))
    ids = zip((b"\xff\x00", b"\x00\x01"), times, strict=True)
    bi.insert("t", *({"depot": depot, "id": n, "at": at} for n, at in ids for depot in "zam"))
    read_table(world, id=["depot", "id"], modified="at", start="2026-01-01", page_size=1)
    assert sorted(str(row["at"]) for row in pull(world).values()) == [times[1]] * 3 + ["None"] * 3


@pytest.mark.parametrize(("kind", "timezone"), [("{instant}", None), ("{time}", "Etc/GMT+5")])
def test_the_window_follows_the_columns_zone(world, bi, kind, timezone):
    world.connect("bi", timezone=timezone)
    bi.create("t", f"id int primary key, at {kind}")
    ages = (7200, 3599, 3599, 3599, 600)
    bi.insert(
        "t", *({"id": n, "at": local_time(world, age, bi.zone)} for n, age in enumerate(ages))
    )
    read_table(world, modified="at", start=local_time(world, 3600), page_size=2)
    assert pull(world).keys() == set("1234")
    bi.insert("t", {"id": 5, "at": local_time(world, 0, bi.zone)})
    assert world.stage("pull", "t").metrics["read"] == 1
    assert world.mirror("t")["5"]["at"] == "2026-03-02T10:00:01+08:00"


def test_an_idle_pull_a_batch_and_a_check_by_id_take_one_statement_each(world, bi, server):
    @contextmanager
    def statements_on_the_table():
        before, found = len(server.statements()), []
        yield found
        on_table = (one for one in server.statements()[before:] if re.search('["`]t["`]', one))
        found += (re.search("SELECT|INSERT|DELETE", one)[0] for one in on_table)

    bi.create("t", "id int primary key, at {time}")
    form = copy_to_table(world, ["id", "at"])
    for n in range(60):
        form.add({"id": n, "at": local_time(world, 86400)})
    with statements_on_the_table() as found:
        world.run("copy")
    assert found.count("INSERT") == 1
    assert len(found) <= 3
    read_table(world, modified="at")
    pull(world)
    with statements_on_the_table() as found:
        pull(world)
    assert found == ["SELECT"]
    bi.run("delete from t where id < 10")
    with statements_on_the_table() as found:
        assert len(pull(world, "reconcile")) == 50
    assert found == ["SELECT"] * 2


def test_the_documented_grants_are_enough_and_a_missing_one_uses_no_attempt(world, server, one_row):
    bi, account = server.db, "few" if server.dialect == "postgresql" else "few@'%%'"
    password = "password" if server.dialect == "postgresql" else "identified by"
    server.administer(f"create user {account} {password} 'few-secret'")
    bi.create("base", "id int primary key, doc {json}")
    bi.insert("base", {"id": 1, "doc": "[1]"})
    bi.run("create view shown as select * from base")

    def grant(what):
        if server.dialect == "postgresql":
            bi.run(f"grant {what.format('')} to few")
        else:
            server.administer(f"grant {what.format('bi.')} to {account}")

    grant("select on {}shown")
    grant("select on {}t")
    world.connect("bi", user="few", password="few-secret")
    read_table(world, "shown")
    assert pull(world) == {"1": {"id": 1, "doc": [1]}}
    assert_waits(world, "denied")
    grant("insert, update on {}t")
    assert world.run("copy").exit_status == 0


def assert_waits(world, words):
    summary = world.run("copy")
    assert summary.exit_status == 1
    assert words in summary.message
    assert world.jobs("copy")["1"].attempts == 0
    assert states(world) == {"1": State.RETRY}
    return summary.message


def test_a_server_that_is_down_uses_no_attempt(world, server, one_row):
    server.stop()
    try:
        assert_waits(world, "Connection refused")
    finally:
        server.start()
    world.run("copy")
    assert server.db.rows("t") == [(1, "a")]


def test_a_refused_login_uses_no_attempt(world, one_row):
    world.connect("bi", password="a-wrong-password")
    assert "a-wrong-password" not in assert_waits(world, "Cannot log in")


def test_a_locked_row_times_out_and_uses_no_attempt(world, bi, one_row):
    world.connect("bi", timeout=1)
    with bi.begin() as other:
        other.execute(sa.text("insert into t values (1, 'theirs')"))
        assert_waits(world, "time")
    world.run("copy")
    assert bi.rows("t") == [(1, "a")]


@contextmanager
def cutting_proxy(port, word, *, passes):
    """Drops the connection at the first message with `word` that follows an INSERT."""
    cuts = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            is_writing = False
            with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
                ends = selectors.DefaultSelector()
                ends.register(self.request, selectors.EVENT_READ, upstream)
                ends.register(upstream, selectors.EVENT_READ, self.request)
                while data := (end := ends.select()[0][0]).fileobj.recv(65536):
                    is_writing |= b"INSERT" in data
                    if is_writing and word in data.upper() and not cuts:
                        # PostgreSQL's driver sends a statement's text before it executes it.
                        if passes and end.data is upstream and data.startswith(b"P"):
                            upstream.sendall(data)
                            continue
                        cuts.append(data)
                        if passes and end.data is upstream:
                            upstream.sendall(data)
                            upstream.recv(65536)
                        return
                    end.data.sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,)).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()
    assert cuts


@pytest.mark.parametrize(
    ("word", "passes"), [(b"INSERT", False), (b"COMMIT", False), (b"COMMIT", True)]
)
def test_a_connection_that_drops_during_a_write_loses_nothing(world, server, one_row, word, passes):
    with cutting_proxy(server.port, word, passes=passes) as port:
        world.connect("bi", port=port)
        world.run("copy")
        world.clock.advance(120)
        world.run("copy")
    assert server.db.rows("t") == [(1, "a")]
    assert states(world) == {"1": State.DONE}


def test_tls_is_verified_and_never_given_up(world, server, one_row):
    def make_certificate(name):
        key = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:prime256v1",
            "-nodes",
            "-keyout",
            "-",
        ]
        names = ["-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost"]
        made = subprocess.run(["openssl", "req", "-x509", *key, *names], capture_output=True)
        return made.stdout.decode()

    world.connect("bi", tls=True)
    assert_waits(world, "tls: false")
    both, file = make_certificate("ours"), server.folder / "server.pem"
    file.write_text(both)
    file.chmod(0o600)
    server.own(file)
    world.write("layers/config/ca.pem", "\ufeff# 证书\r\n" + both[both.index("-----BEGIN CERT") :])
    server.stop()
    server.start(file)
    try:
        assert PASSWORD not in assert_waits(world, "certificate verify failed")
        world.connect("bi", tls=None, host="localhost", ca=make_certificate("theirs"))
        assert_waits(world, "certificate verify failed")
        world.connect("bi", host="127.0.0.1", ca="ca.pem")
        assert_waits(world, "mismatch")
        read_table(world)
        for settings in ({"check_hostname": False}, {"host": "localhost"}, {"ca": None}):
            world.connect("bi", **{"check_hostname": True} | settings)
            assert ask(world, "probe", "t").exit_status == 0
    finally:
        server.stop()
        server.start()


class TestContract(SourceContract, TargetContract):
    """The connector contract, without the tests that script an HTTP server."""

    source, target = {"api": "t"}, {"api": "t", "key": "no"}
    test_a_read_is_repeated_after_a_short_fault = None
    test_a_lasting_fault_is_never_an_empty_list = None
    test_a_record_is_gone_only_on_a_clear_answer = None
    test_a_write_with_no_clear_answer_is_not_repeated = None
    test_a_write_raises_only_if_nothing_changed = None
    test_a_find_that_fails_is_no_answer = None
    test_calls_keep_to_the_rate_and_to_the_deadline = None
    test_before_send_runs_before_each_write = None
    wrong_login = {"password": "a-wrong-password"}  # noqa: RUF012

    @pytest.fixture(autouse=True)
    def _start_fake(self, db):
        db.create(
            "t", 'id int, "no" varchar(9) unique, big bigint, amount decimal(19,2), name text'
        )
        self.db, self.added = db, 0
        port = db.connection.get("port")
        self.fake = SimpleNamespace(
            connection=db.connection, clock=ManualClock(), calls=[], port=port
        )
        with ExitStack() as self._opened:
            yield

    def test_transactions_keep_to_the_rate_and_to_the_deadline(self):
        for _ in range(5):
            self.add_record(self.sample)
        began = self.fake.clock.now()
        self.read_all(self.connect(rate=2))
        assert self.fake.clock.now() - began >= 2
        with pytest.raises(DeadlineExceededError):
            self.read_all(self.connect(rate=0.1, seconds=15))

    def test_before_send_runs_before_the_row_is_stored(self):
        seen = []
        document = replace(self.document, before_send=lambda: seen.append(self.db.rows("t")))
        assert self.open_target().create(document).ok
        assert seen == [[]]

    def test_a_connection_that_the_server_has_closed_is_opened_again(self, server):
        target = self.open_target()
        assert self.find(target).ok
        server.stop()
        server.start()
        assert target.create(self.document).ok
        assert len(self.stored_documents()) == 1

    def make_fake(self):
        return self.fake

    def add_record(self, fields):
        self.added += 1
        self.db.insert("t", {"id": self.added} | {k: str(v) for k, v in fields.items()})
        return self.added

    def delete_record(self, row):
        self.db.run("delete from t where id = :id", row)

    def stored_documents(self):
        names = ("no", *self.sample)
        rows = self.db.rows("t", ", ".join(f'"{name}"' for name in names))
        return [dict(zip(names, row, strict=True)) for row in rows]

    def is_write(self, request):
        return False
