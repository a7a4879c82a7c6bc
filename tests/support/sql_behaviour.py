"""What holds for every database. A test class extends these, and gives the fixture `db`."""

from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from syncline.jobs.model import State
from tests.support.databases import copy_to_table, read_table
from tests.support.operating import ask

ODD_TEXT = "晨光'); drop table t; -- \\ %s :x \"😀"


def local_time(world, seconds_ago=0, zone="Asia/Shanghai"):
    moment = datetime.fromtimestamp(world.clock.now() - seconds_ago, ZoneInfo(zone))
    return moment.replace(tzinfo=None).isoformat(" ")


def pull(world, stage="pull"):
    summary = world.stage(stage, "t")
    assert summary.outcome == "done", summary.message
    return world.mirror("t")


def states(world):
    return {number: job.state for number, job in world.jobs("copy").items()}


class _Connected:
    @pytest.fixture(autouse=True)
    def _connect(self, world, db):
        world.connect("bi", **db.connection)


class SourceBehaviour(_Connected):
    @pytest.mark.parametrize("start", [None, "2026-01-01"])
    def test_pages_pass_ties_microseconds_and_rows_with_no_time(self, world, db, start):
        db.create("t", "id bigint primary key, at {time}")
        second = local_time(world, 3600)
        times = [second, None, f"{second}.000002", f"{second}.000001", "1900-01-01 00:00:00"] * 5
        db.insert("t", *({"id": 2**63 - 1 - n, "at": at} for n, at in enumerate(times)))
        read_table(world, modified="at", page_size=3, start=start)
        assert pull(world) == {
            str(2**63 - 1 - n): {"id": 2**63 - 1 - n, "at": at} for n, at in enumerate(times)
        }

    def test_a_pull_reads_only_its_window_and_a_reconcile_finds_the_rest(self, world, db):
        db.create("t", "id int primary key, name text, at {time}")
        old = local_time(world, 86400)
        db.insert("t", *({"id": n, "name": "a", "at": old} for n in range(1, 9)))
        db.insert("t", {"id": 0, "name": "before start", "at": "2025-12-31 23:59:59"})
        read_table(world, modified="at", start="2026-01-01")
        assert len(pull(world)) == 8
        db.run("update t set name = 'b', at = :at where id = 1", {"at": local_time(world)})
        db.run("update t set name = 'c' where id = 2")
        db.run("delete from t where id = 3")
        db.insert("t", {"id": 9, "name": "no time", "at": None})
        assert world.stage("pull", "t").metrics["read"] == 2
        names = {key: row["name"] for key, row in pull(world, "reconcile").items()}
        assert names == {"1": "b", "2": "c", "9": "no time"} | dict.fromkeys("45678", "a")

    def test_a_late_commit_replaces_a_row_with_a_later_time(self, world, db):
        db.create("t", "id int primary key, name text, at {time}")
        db.insert("t", {"id": 1, "name": "first", "at": local_time(world, 10)})
        read_table(world, modified="at")
        pull(world)
        db.run("update t set name = 'late', at = :at", {"at": local_time(world, 60)})
        assert pull(world)["1"]["name"] == "late"

    def test_created_stands_in_for_a_missing_modified_time(self, world, db):
        db.create("t", "id int primary key, made {time}, at {time}")
        db.insert("t", {"id": 1, "made": local_time(world, 86400)})
        read_table(world, modified="at", created="made")
        pull(world)
        db.insert("t", {"id": 2, "made": local_time(world)})
        assert world.stage("pull", "t").metrics["read"] == 1
        assert world.mirror("t").keys() == {"1", "2"}

    def test_a_column_that_the_server_fills_in_its_own_zone_is_not_missed(self, world, db):
        db.create("t", "id int primary key, at {time}")
        db.insert("t", {"id": 1, "at": local_time(world, 86400)})
        read_table(world, modified="at", start="2026-01-01")
        pull(world)
        db.insert("t", {"id": 2, "at": local_time(world, zone=db.zone)})
        db.insert("t", {"id": 3, "at": local_time(world, 1800)})
        assert pull(world).keys() == {"1", "2"}

    @pytest.mark.parametrize(("kind", "unit"), [("int", 1), ("bigint", 1000)])
    def test_the_time_may_be_an_epoch_number(self, world, db, kind, unit):
        db.create("t", f"id int primary key, at {kind}")
        now = int(world.clock.now())
        db.insert("t", *({"id": n, "at": (now - 9000) * unit} for n in range(5)))
        read_table(world, modified="at", start="2026-01-01", page_size=2)
        assert len(pull(world)) == 5
        db.insert("t", {"id": 5, "at": now * unit})
        assert world.stage("pull", "t").metrics["read"] == 1

    def test_a_view_with_odd_names_a_key_of_two_columns_and_no_time(self, world, db):
        db.run('drop view if exists "库存 View"')
        db.create("stock", '"order" varchar(60), "仓库" int, "Qty%" int')
        rows = [{"order": o, "仓库": n, "Qty%": 1} for o in ("a", "B", ODD_TEXT) for n in (2, 10)]
        db.insert("stock", *rows)
        db.run('create view "库存 View" as select * from stock')
        read_table(world, f"{db.schema}.库存 View", id=["order", "仓库"], page_size=1)
        assert sorted(pull(world).values(), key=str) == sorted(rows, key=str)
        db.run("""delete from stock where "order" = 'B' and "仓库" = 10""")
        pull(world, "reconcile")
        assert list(world.mirror("t", deleted=True).values()) == [rows[3]]

    @pytest.mark.parametrize("page_size", [1, 2, 100])
    def test_two_rows_with_one_id_fail_the_read(self, world, db, page_size):
        db.create("t", "id int, name text")
        db.insert("t", *({"id": n, "name": name} for n, name in zip((1, 7, 7), "abc", strict=True)))
        read_table(world, page_size=page_size)
        summary = world.stage("pull", "t")
        assert summary.exit_status == 1
        assert "7" in summary.message
        assert "source.id" in summary.message

    def test_a_row_with_no_id_is_set_aside(self, world, db):
        db.create("t", "id int, name text")
        db.insert("t", *({"id": n, "name": "a"} for n in (1, None, 2, 3)))
        read_table(world, page_size=2)
        assert world.stage("pull", "t").metrics["set_aside"] == 1
        assert world.mirror("t").keys() == {"1", "2", "3"}

    def test_probe_names_a_missing_table_or_column(self, world, db):
        db.create("t", "id int primary key, updated_at {time}")
        db.insert("t", {"id": 1, "updated_at": local_time(world)})
        read_table(world, "absent")
        assert "no table or view absent" in ask(world, "probe", "t").message
        read_table(world, id="code", modified="update_at")
        result = ask(world, "probe", "t")
        assert result.exit_status == 1
        assert "no column code, which `source.id`" in result.message
        assert "Did you mean updated_at?" in result.message
        read_table(world, modified="updated_at")
        result = ask(world, "probe", "t")
        assert result.exit_status == 0
        assert result.rows[0]["window_field"] == "updated_at"


class TargetBehaviour(_Connected):
    def test_rows_are_inserted_updated_and_deleted(self, world, db):
        db.create('"客户 List"', '"Key" bigint primary key, "select" text, "a%b" text, own int')
        db.insert('"客户 List"', {"Key": 0, "select": "was there", "own": 7})
        api, on_delete = f"{db.schema}.客户 List", {"api": "delete"}
        form = copy_to_table(world, ["Key", "select", "a%b"], api, on_delete=on_delete)
        form.add({"Key": 0, "select": ODD_TEXT})
        edited, deleted = (form.add({"Key": 2**63 - n, "select": "", "a%b": 5}) for n in (2, 1))
        assert world.run("copy").exit_status == 0
        assert len(db.rows('"客户 List"')) == 3
        form.edit(edited, {"a%b": None})
        form.delete(deleted)
        world.stage("reconcile", "copy")
        assert world.run("copy").exit_status == 0
        assert db.rows('"客户 List"') == [(0, ODD_TEXT, None, 7), (2**63 - 2, "", None, None)]

    def test_a_value_that_is_too_long_fails_its_row_alone(self, world, db):
        db.create("t", "id int primary key, name {short}")
        form = copy_to_table(world, ["id", "name"], retry={"attempts": 1})
        for n in range(8):
            form.add({"id": n, "name": "一二三四五六" if n == 5 else "一二三四😀"})
        world.run("copy")
        assert db.rows("t") == [(n, "一二三四😀") for n in range(8) if n != 5]
        assert [n for n, state in states(world).items() if state is not State.DONE] == ["5"]
        words = "CHECK constraint failed" if db.dialect == "sqlite" else "too long"
        assert words in world.jobs("copy")["5"].error

    def test_a_value_that_would_be_changed_is_refused(self, world, db):
        unfit = {"price": Decimal("1.005"), "qty": "1.5", "day": "2026-03-02 10:00:00"}
        unfit |= {"ratio": 2**53 + 1, "code": "abc   "}
        types = "price decimal(9,2), qty int, day date, ratio double precision"
        db.create("t", f"id int primary key, {types}, code varchar(4)")
        form = copy_to_table(world, ["id", *unfit])
        for n, (name, value) in enumerate(unfit.items()):
            form.add({"id": n, name: value})
        form.add({"id": 9, "price": "1.500", "qty": "", "day": 1772380800000, "ratio": "0.1"})
        world.run("copy")
        [(price, qty, day, ratio)] = db.rows("t", "price, qty, day, ratio")
        assert (price, qty, str(day), ratio) == (1.5, None, "2026-03-02", 0.1)
        for n, name in enumerate(unfit):
            assert f"for the column {name} " in world.jobs("copy")[str(n)].error

    def test_milliseconds_zero_dates_and_float_errors_fit_ordinary_columns(self, world, db):
        at = "datetime" if db.dialect == "mysql" else "timestamp(0)"
        db.create("t", f"id int primary key, at {at}, price decimal(18,2)")
        form = copy_to_table(world, ["id", "at", "price"])
        form.add({"id": 1, "at": "2026-03-02T15:59:59.999Z", "price": "0.30000000000000004"})
        form.add({"id": 2, "at": "0000-00-00 00:00:00", "price": "19.899999999999999"})
        form.add({"id": 3, "price": "1234567890123.001"})
        world.run("copy")
        rows = [(str(at), float(price)) for at, price in db.rows("t", "at, price")]
        assert sorted(rows) == [("2026-03-02 23:59:59", 0.3), ("None", 19.9)]
        assert "would be rounded" in world.jobs("copy")["3"].error

    def test_a_second_unique_key_never_leads_to_another_row(self, world, db):
        db.create("t", "id int primary key, code varchar(9) unique, name text")
        db.insert("t", *({"id": n, "code": f"old{n}", "name": "theirs"} for n in (1, 2, 3)))
        form = copy_to_table(world, ["code", "id", "name"])
        for code, n in (("new", 1), ("old2", 1), ("old3", 3), ("fresh", 4)):
            form.add({"code": code, "id": n, "name": "ours"})
        world.run("copy")
        theirs = [(1, "old1", "theirs"), (2, "old2", "theirs")]
        assert db.rows("t") == [*theirs, (3, "old3", "ours"), (4, "fresh", "ours")]
        assert {n for n, state in states(world).items() if state is State.DONE} == {"old3", "fresh"}

    def test_two_records_with_one_key_do_not_share_a_row(self, world, db):
        db.create("t", "id int primary key, name text")
        form = copy_to_table(world, ["id", "name"])
        for key in ("1", "01", Decimal("1.0")):
            form.add({"id": key, "name": str(key)})
        world.run("copy")
        world.clock.advance(600)
        world.run("copy")
        done = [job for job in world.store.jobs("copy").walk() if job.state is State.DONE]
        assert db.rows("t", "name") == [(job.sent.request["name"],) for job in done]

    def test_a_changed_key_is_reported_and_resend_moves_the_row(self, world, db):
        db.create("t", "sku varchar(9), depot int, qty int, own int, primary key (depot, sku)")
        form = copy_to_table(world, ["sku", "depot", "qty"], key=["sku", "depot"])
        record = form.add({"sku": "A", "depot": 1, "qty": 5})
        world.run("copy")
        db.run("update t set own = 7")
        form.edit(record, {"depot": 2, "qty": 6})
        world.run("copy")
        assert states(world) == {"A": State.ORPHANED}
        ask(world, "resend", "copy", ids=[record])
        world.run("copy")
        assert db.rows("t") == [("A", 2, 6, 7)]

    def test_old_records_and_mass_updates_need_no_person(self, world, db, monkeypatch):
        for module in ("domain.guards", "stages.deliver.update_guard"):
            monkeypatch.setattr(f"syncline.{module}.MASS_UPDATE_FLOOR", 2)
        db.create("t", "id int primary key, qty int")
        form = copy_to_table(world, ["id", "qty"])
        records = [form.add({"id": n, "qty": 0}, at=1_700_000_000) for n in range(6)]
        for qty in (1, 2):
            for record in records:
                form.edit(record, {"qty": qty})
            assert world.run("copy").exit_status == 0
            assert db.rows("t", "qty") == [(qty,)] * 6

    def test_a_table_that_does_not_fit_is_named_and_uses_no_attempt(self, world, db):
        db.run("drop table if exists t")
        form = copy_to_table(world, ["id", "Name"])
        form.add({"id": 1, "Name": "a"})
        assert "no table or view t" in ask(world, "probe", "copy").message
        db.create("t", "id int, title char(9) not null, unique (id, title)")
        result = ask(world, "probe", "copy")
        assert result.exit_status == 1
        for words in ("no column Name", "no primary key or unique key on exactly (id)", "title of"):
            assert words in result.message
        assert "no column Name" in world.run("copy").message
        assert world.jobs("copy")["1"].attempts == 0
        db.create("t", "id int primary key, name text")
        assert ask(world, "probe", "copy").exit_status == 0
        world.run("copy")
        assert db.rows("t") == [(1, "a")]
