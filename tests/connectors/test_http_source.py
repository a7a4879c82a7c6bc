import pytest

from syncline.base.errors import ConfigError, RejectedError
from syncline.base.redaction import register_secret
from syncline.connectors.http.source_config import HttpSourceSpec
from syncline.domain.reading import PageRef, RowMetadata
from syncline_tools.clock import ManualClock
from syncline_tools.fakes.shop import FakeShop
from tests.support.links import RENDERER, connector_for

BY_PAGE = {"page": "pageNo", "size": "pageSize", "total": "total"}


@pytest.fixture
def shop():
    with FakeShop(ManualClock()) as fake:
        for number in range(5):
            fake.add("orders", {"n": number})
        yield fake


def source_on(shop, **spec):
    spec = {"connection": "shop", "api": "GET /orders", "records": "data", "paging": "none"} | spec
    return connector_for(shop).source(HttpSourceSpec(**spec), RENDERER)


def first_page(source, **params):
    return source.call(source.request(params, PageRef(2)), PageRef(2))


@pytest.mark.parametrize("api", ["GET /orders", "POST /orders/search"])
@pytest.mark.parametrize("paging", [BY_PAGE, {"offset": "offset", "size": "limit"}])
def test_numbered_pages(shop, api, paging):
    source = source_on(shop, api=api, paging=paging)
    page = PageRef(2, index=1)
    reply = source.call(source.request({}, page), page)
    assert [row["n"] for row in source.rows(reply.body)] == [2, 3]
    assert (reply.info.total, source.by_cursor) == (5 if "total" in paging else None, False)


@pytest.mark.parametrize(
    "paging",
    [
        {"cursor": "cursor", "next": "next", "size": "limit"},
        {"link": "link", "size": "limit"},
        {"link": "header", "size": "limit"},
        "none",
    ],
)
def test_pages_that_name_the_next(shop, paging):
    source, page, seen = source_on(shop, paging=paging), PageRef(2), []
    while page:
        reply = source.call(source.request({}, page), page)
        seen += [row["n"] for row in source.rows(reply.body)]
        page = reply.info.next_cursor and PageRef(2, page.index + 1, reply.info.next_cursor)
    assert (seen, source.by_cursor) == ([0, 1, 2, 3, 4], True)
    assert len(shop.calls) == (1 if paging == "none" else 3)


def test_paging_parameters_can_count_from_zero_and_be_nested(shop):
    paging = {"page": "pager.no", "size": "pager.size", "first": 0}
    source = source_on(shop, api="POST /orders/search", paging=paging)
    assert source.request({"pager": {}}, PageRef(50, 2)) == {"pager": {"no": 2, "size": 50}}


def test_a_secret_in_a_link_is_sent_but_not_kept_in_the_cursor(shop):
    register_secret(key := "link/key+1")
    source = source_on(shop, paging={"link": "link"})
    shop.fail(body={"data": [], "link": "/orders?after=a%2Fb&key=link/key%2b1"})
    cursor = first_page(source, key=key).info.next_cursor
    assert cursor == f"{shop.url}/orders?after=a%2Fb&key=***"
    source.call({"key": key}, PageRef(2, 1, cursor))
    assert shop.calls[-1].query == {"after": "a/b", "key": key}


def test_a_link_to_another_host_is_an_error(shop):
    with FakeShop() as other:
        shop.fail(body={"data": [], "link": f"{other.url}/orders"})
        assert "another host" in str(first_page(source_on(shop, paging={"link": "link"})).error)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"body": {"code": 0, "data": []}}, "paging.total"),
        ({"body": {"code": 9, "msg": "维护中"}}, "维护中"),
        ({"body": {"data": [], "total": 0}}, "source.success"),
        ({"body": b"<html>login</html>"}, "not JSON"),
        ({"status": 404}, "404"),
    ],
)
def test_a_reply_that_proves_nothing_is_an_error(shop, fault, words):
    shop.fail(**fault)
    source = source_on(shop, paging=BY_PAGE, success="{{ response.code == 0 }}")
    assert words in str(first_page(source).error)


def test_a_missing_list_is_not_an_empty_one(shop):
    with pytest.raises(RejectedError, match="no list at data"):
        source_on(shop).rows({"data": None})


def test_placeholders_are_taken_out_of_the_query(shop):
    source = source_on(shop, api="GET /{kind}", request={"kind": "orders"})
    first_page(source, kind="orders", paid=True, memo=None, tag=["a&b", 2])
    assert shop.calls[-1].target == "/orders?paid=true&tag=a%26b&tag=2"
    assert source.identity["form"] == "/orders"


@pytest.mark.parametrize(
    "time",
    [
        1772416800,
        "1772416800000",
        "2026-03-02 10:00:00",
        "2026/03/02 10:00",
        "2026-03-02T02:00:00Z",
        "20260302100000",
    ],
)
def test_times_are_read_in_every_usual_spelling(shop, time):
    facts = source_on(shop, modified="at.edit", created="born").metadata
    expected = RowMetadata(
        "001772416800000", {"at.edit": 1772416800, "born": 1772416800}, 1772416800
    )
    assert facts({"at": {"edit": time}, "born": time}) == expected
    assert facts({"born": "0000-00-00 00:00:00"}) == facts(None) == RowMetadata()


def test_a_header_that_cannot_be_sent_is_named_without_its_value(shop):
    with pytest.raises(ConfigError, match="X-Shop") as raised:
        connector_for(shop, headers={"X-Shop": "first\nsecond"})
    assert "second" not in str(raised.value)
