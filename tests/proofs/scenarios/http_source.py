"""A REST source with no check by id and a wrong clock. Its rows go to the shop, with deletes."""

from syncline_tools.fakes.shop import FakeShop
from tests.proofs.scenario import Document, Scenario
from tests.support import strategies
from tests.support.shop_source import BY_CURSOR, BY_PAGE, DAY, NO_TOTAL, window


class HttpSource(Scenario):
    mirrors = ("goods",)
    deletes_documents = True
    first_rows = 4
    result_cap = None
    # How the request writes its window, and how the source reads it.
    window_formats = (("|datetime", "text"), ("", "s"), (" * 1000", "ms"))
    paging, order, clock_offset, date_header = BY_PAGE, None, 300, False
    page_size = 2

    def vary(self):
        choice = self.chance.choice
        self.window_formats = [choice(self.window_formats)]
        self.paging = choice([BY_PAGE, BY_PAGE, NO_TOTAL, BY_CURSOR])
        self.order = None if self.paging is BY_CURSOR else choice([None, "modified", "-modified"])
        self.clock_offset, self.date_header = choice([0, -300, 300]), self.flip()
        # Without the header, only a reconcile can show that the clock is slow.
        self.pulls_suffice = self.clock_offset >= 0 or self.date_header

    def set_up(self):
        self.add_system("mall", FakeShop(self.clock))
        switches = self.mall.switches
        written, switches.window = self.window_formats[0]
        switches.result_cap, switches.order = self.result_cap, self.order
        switches.clock_offset, switches.date_header = self.clock_offset, self.date_header
        goods = strategies.orders(
            request={"no": "{{ record.id }}", "price": "{{ record.price }}"},
            on_delete={"api": "DELETE /orders/{receipt}"},
        )
        goods["source"] = {
            "connection": "mall",
            "api": "GET /goods",
            "records": "data",
            "request": window(written),
            "modified": "modified",
            "paging": self.paging,
            "page_size": self.page_size,
            "start": "2026-01-01",
        }
        self.strategy("goods", goods | {"reconcile": {"schedule": "*/2 * * * *"}})

    def script(self):
        self.add_first_records()
        edited, deleted, *_ = self.source_records("goods")
        yield 60
        self._update(edited, 1)
        self.mall.delete("goods", deleted)
        self._add(ago=0)
        yield 120
        yield 300

    def add_first_records(self):
        for days in range(self.first_rows, 0, -1):
            self._add(ago=days * DAY)

    def edit_source(self):
        ids = list(self.source_records("goods"))
        what = self.chance.choice(["add", "update", "update", "update", "delete"])
        if what == "add":
            self._add(ago=self.commit_delay())
        elif what == "update":
            self._update(self.chance.choice(ids), self.chance.randrange(3))
        elif len(ids) > 1:  # The first row stays, so that no reconcile deletes all.
            self.mall.delete("goods", self.chance.choice(ids[1:]))
        return what

    def _add(self, ago):
        self.mall.add("goods", {"price": 0, "modified": self.mall.stamp(ago)})

    def _update(self, row_id, price):
        self.mall.edit("goods", row_id, {"price": price, "modified": self.mall.stamp()})

    def source_records(self, mirror):
        return {row["id"]: row for row in self.mall.documents(mirror)}

    def fields_of(self, data):
        return data

    def expected_documents(self):
        for row in self.mall.documents("goods"):
            yield Document("goods", row["id"], row["id"], row["price"])

    def target_documents(self):
        for sale in self.shop.documents():
            yield Document("goods", sale["no"], sale["no"], sale["price"], sale["id"])


class DateWindows(HttpSource):
    """The request writes its window as dates, and the source reads a date as midnight."""

    window_formats = (("|date", "text"),)


class CappedSource(HttpSource):
    """The source gives at most 10 rows for a query, and counts no more."""

    first_rows, result_cap, page_size = 12, 10, 4
