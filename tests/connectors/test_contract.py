"""The contract tests, run for each built-in connector against its fake."""

from syncline.testing import BatchContract, SourceContract, TargetContract
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.dingtalk import FakeDingtalk
from syncline_tools.fakes.feishu import FakeFeishu
from syncline_tools.fakes.jushuitan import FakeJushuitan
from syncline_tools.fakes.kingdee import FakeKingdee
from syncline_tools.fakes.qiqiao import FakeQiqiao
from syncline_tools.fakes.shop import FakeShop
from syncline_tools.fakes.wangdiantong import FakeWangdiantong

# ruff: noqa: RUF012 (the contracts declare these settings as class variables)
WRONG = "a-wrong-credential"


class ChecksById:
    """Fails where the contract would skip."""

    def test_the_source_has_a_check_by_id(self):
        assert self.open_source(self.connect()).checker


class FindsAndUpdates:
    def test_the_target_has_find_and_update(self):
        target = self.open_target()
        assert target.finder
        assert target.updater


class TestQiqiao(SourceContract, TargetContract, ChecksById, FindsAndUpdates):
    wrong_login = {"secret": WRONG}
    source = {"api": "GET /open/applications/crm/forms/orders"}
    target = {"api": "POST /open/applications/crm/forms/orders"}

    def make_fake(self):
        fake = FakeQiqiao(ManualClock())
        self.form = fake.form("orders")
        return fake

    def add_record(self, fields):
        return self.form.add(fields)

    def delete_record(self, row):
        self.form.delete(str(row["id"]))

    def fields_of(self, row):
        return row["variables"]

    def stored_documents(self):
        return list(self.form.variables().values())

    def is_write(self, request):
        return request.method == "POST"


class HttpFake:
    wrong_login = {"headers": {"Authorization": f"Bearer {WRONG}"}}
    source = {
        "api": "GET /orders",
        "records": "data",
        "paging": {"page": "pageNo", "size": "pageSize", "total": "total"},
    }
    target = {
        "api": "POST /orders",
        "success": "{{ response.code == 0 }}",
        "receipt": "{{ response.data.id }}",
        "find": {
            "api": "GET /orders",
            "request": {"no": "{{ request.no }}"},
            "receipt": "{{ response.data|map(attribute='id')|first|default(none) }}",
        },
        "update": {"api": "PUT /orders/{receipt}"},
    }

    def make_fake(self):
        return FakeShop(ManualClock())

    def add_record(self, fields):
        return self.fake.add("orders", fields)

    def delete_record(self, row):
        self.fake.delete("orders", row["id"])

    def stored_documents(self):
        return self.fake.documents()

    def is_write(self, request):
        return request.method == "POST"


class TestHttp(HttpFake, SourceContract, TargetContract, FindsAndUpdates):
    pass


class TestHttpBatches(HttpFake, BatchContract):
    many = {"api": "GET /orders", "request": {"nos": "{{ numbers|join(',') }}"}}
    results = {"results": "data", "match": "no"}
    target = HttpFake.target | {
        "api": "POST /orders/batch",
        "batch": {
            "into": "items",
            **results,
            "find": many | results | {"receipt": "{{ response.id }}"},
        },
        "success": "{{ response.ok }}",
        "receipt": "{{ response.id }}",
    }


class KingdeeFake:
    wrong_login = {"app_secret": WRONG}
    sample = {f"F{key.title()}": value for key, value in SourceContract.sample.items()}
    source = {"api": "SAL_OUTSTOCK", "fields": [*sample, "FModifyDate"]}
    target = {"api": "SAL_OUTSTOCK", "number": "FBillNo"}
    number_field = "FBillNo"

    def make_fake(self):
        fake = FakeKingdee(ManualClock(), allow_duplicates=True)
        self.form = fake.form("SAL_OUTSTOCK")
        return fake

    def add_record(self, fields):
        return self.form.add(fields)

    def delete_record(self, row):
        self.form.delete(row["FID"])

    def stored_documents(self):
        return self.form.documents

    def is_write(self, request):
        return "Save." in request.path


class TestKingdee(KingdeeFake, SourceContract, TargetContract, ChecksById, FindsAndUpdates):
    pass


class TestKingdeeBatches(KingdeeFake, BatchContract):
    target = KingdeeFake.target | {"batch": {"size": 50}, "then": ["submit"]}


class TestWangdiantong(SourceContract, ChecksById):
    wrong_login = {"app_secret": WRONG}
    source = {
        "api": "stockout_order_query_trade",
        "request": {"start_time": "2026-03-01 00:00:00", "end_time": "2026-03-03 00:00:00"},
    }

    def make_fake(self):
        return FakeWangdiantong(ManualClock())

    def add_record(self, fields):
        return self.fake.ship(**fields)["stockout_id"]

    def delete_record(self, row):
        self.fake.delete(row)


class TestJushuitan(SourceContract, BatchContract, ChecksById):
    wrong_login = {"app_secret": WRONG}
    sample = SourceContract.sample | {"shop_id": FakeJushuitan.shop_id}
    source = target = {"api": "orders"}
    number_field = "so_id"

    def make_fake(self):
        return FakeJushuitan(ManualClock())

    def add_record(self, fields):
        return self.fake.order(**fields)["o_id"]

    def delete_record(self, row):
        self.fake.delete(row)

    def stored_documents(self):
        return self.fake.orders

    def is_write(self, request):
        return request.path.endswith("/upload")


class TestDingtalk(SourceContract, ChecksById):
    wrong_login = {"app_secret": WRONG}
    sample = {key: str(value) for key, value in SourceContract.sample.items()}
    source = {"process_code": FakeDingtalk.process_code}

    def make_fake(self):
        return FakeDingtalk(ManualClock())

    def add_record(self, fields):
        return self.fake.submit(fields)

    def delete_record(self, row):
        del self.fake.approvals[row["id"]]

    def fields_of(self, row):
        return row["form"]


class TestFeishu(SourceContract, BatchContract, FindsAndUpdates):
    wrong_login = {"app_secret": WRONG}
    table = {"app_token": FakeFeishu.app_token, "table_id": "tblRows"}
    source = table | {"modified_column": "更新时间", "id": "record_id"}
    target = table | {"number": "no"}
    sends_with_one_key = 2

    def make_fake(self):
        fake = FakeFeishu(ManualClock())
        self.rows = fake.table("tblRows")
        return fake

    def add_record(self, fields):
        return self.rows.add(fields)

    def delete_record(self, row):
        del self.rows.rows[row["record_id"]]

    def fields_of(self, row):
        return row["fields"]

    def stored_documents(self):
        return self.rows.values()

    def is_write(self, request):
        return request.path.endswith("/batch_create")


class TestWangdiantongThroughQimen(TestWangdiantong):
    wrong_login = {"qimen": {"app_secret": WRONG}}

    def connect(self, *seconds, qimen=None, **settings):
        return super().connect(*seconds, qimen=self.fake.qimen | (qimen or {}), **settings)

    def add_record(self, fields):
        return super().add_record(fields | {"platform_id": "1"})
