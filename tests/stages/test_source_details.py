"""Sources that need more calls for each row: `detail`, `refresh_while` and `children`."""

import pytest

from syncline.stages.pull.writer import Writer
from syncline_tools.fakes.server import Response
from tests.support.operating import ask
from tests.support.scripted_api import WINDOW, ScriptedApi, in_window, page_of

DAY = 86400
RUNNING = "{{ record.status == 'RUNNING' }}"


class Approvals(ScriptedApi):
    """Lists ids by the time of creation. A record has no id of its own."""

    def __init__(self, world):
        super().__init__(world)
        self.records = {}
        self.routes = {"items": self._list, "one": self._one}

    def add(self, name, status="DONE"):
        self.records[name] = {"status": status, "at": self.ago(DAY)}

    def mirror(self, hooks=None, **source):
        detail = {"api": "GET /one/{id}", "record": "result"}
        super().mirror(hooks, **{"request": WINDOW, "created": "at", "detail": detail} | source)

    def asked(self):
        return sorted(call.segments[1] for call in self.calls_to("GET", "/one/"))

    def _list(self, request):
        rows = [record | {"id": name} for name, record in self.records.items()]
        return [row["id"] for row in in_window(rows, request)]

    def _one(self, request):
        record = self.records.get(request.segments[1])
        return {"result": record} if record else Response.of({}, 404)


@pytest.fixture
def api(world):
    api = Approvals(world)
    for name, status in {"a": "DONE", "b/?{{x}}": "DONE", "c": "RUNNING"}.items():
        api.add(name, status)
    return api


def test_each_listed_id_is_read_once_and_kept(world, api):
    api.mirror()
    assert api.read() == {name: record | {"id": name} for name, record in api.records.items()}
    assert api.asked() == sorted(api.records)
    api.read()
    assert len(api.calls) == 1
    probed = ask(world, "probe", "items")
    assert probed.exit_status == 0
    assert probed.rows[0]["window_honoured"] is True


def test_a_detail_call_can_carry_the_id_in_its_body(api):
    api.routes["one"] = lambda request: {"got": request.json, "query": request.query}
    detail = {"api": "POST /one", "request": {"ids": ["{id}"], "no": "{{ record.id }}"}}
    api.mirror(detail=detail | {"query": {"key": "k-{id}"}})
    name = "b/?{{x}}"
    got = {"ids": [name], "no": name}
    assert api.read()[name] == {"got": got, "query": {"key": f"k-{name}"}, "id": name}


@pytest.mark.parametrize(
    "fault",
    [{"status": 500}, {"status": 400}, {"body": {"result": None}}, {"body": {"code": 9}}],
)
def test_a_failed_detail_call_is_neither_a_record_nor_a_delete(world, api, fault):
    api.mirror()
    api.fail("GET", "/one/a", times=None, **fault)
    assert "the record a could not be read" in api.run().message
    assert set(world.mirror("items")) == {"b/?{{x}}", "c"}
    api.heal()
    assert len(api.read()) == 3
    del api.records["a"]
    api.fail("GET", "/one/a", times=None, **fault)
    assert api.run("reconcile").message
    assert "a" in world.mirror("items")
    api.heal()
    assert "a" not in api.read("reconcile")


def test_a_record_that_is_listed_before_it_can_be_read_arrives_later(api):
    api.mirror()
    api.fail("GET", "/one/a", status=404)
    assert len(api.read()) == 2
    assert len(api.read()) == 3
    api.read()
    assert api.asked() == []


def test_a_wrong_detail_path_fails_the_read(api):
    api.routes["one"] = lambda _: Response.html(404)
    api.mirror()
    assert "Check `source.detail`" in api.run().message


def test_a_row_whose_time_is_unchanged_needs_no_call(world, api):
    rows = [{"id": name, "at": api.ago(age)} for name, age in (("a", DAY + 1), ("c", -1))]
    api.routes["items"] = lambda _: rows
    api.routes["one"] = lambda request: {"result": {"status": api.records["c"]["status"]}}
    api.mirror(request={}, created=None, modified="at")
    api.read()
    api.records["c"]["status"] = "DONE"  # in the second of the first pull
    assert api.read()["c"]["status"] == "DONE"
    assert api.asked() == ["c"]
    assert api.read("reconcile")["a"]["status"] == "DONE"


@pytest.mark.parametrize("where", [None, "{{ record.status == 'DONE' }}"])
def test_open_records_are_read_again_until_they_close(api, where):
    api.mirror(refresh_while=RUNNING, where=where)
    api.read()
    assert api.asked() == sorted(api.records)
    api.read()
    assert api.asked() == ["c"]
    api.records["c"]["status"] = "DONE"
    assert api.read()["c"]["status"] == "DONE"
    api.read()
    assert api.asked() == []


def test_refresh_while_works_on_an_existing_mirror_and_walks_it_once(world, api):
    api.mirror()
    api.read()
    api.mirror(refresh_while=RUNNING)
    api.read()
    assert api.asked() == ["c"]
    world.aws.calls.clear()
    api.run()
    queries = [call for call in world.aws.calls if "Query" in call.headers.get("x-amz-target", "")]
    assert not [call for call in queries if b"record#items" in call.content]
    del api.records["c"]
    assert "c" not in api.read()


def test_a_refresh_that_fails_or_dies_is_repeated(world, api, monkeypatch):
    api.mirror(refresh_while=RUNNING)
    api.read()
    api.records["c"]["status"] = "DONE"
    api.fail("GET", "/one/c", status=400)
    assert "Record c could not be read again" in api.run().message
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "_write", _die)
        api.run()
    world.clock.advance(61)
    assert api.read()["c"]["status"] == "DONE"


def test_a_row_that_cannot_be_read_does_not_hold_up_the_refresh(world, api):
    api.mirror(refresh_while=RUNNING)
    api.read()
    api.records["d"] = {"status": "DONE", "at": api.ago(0)}
    api.records["c"]["status"] = "DONE"
    api.fail("GET", "/one/d", status=400, times=None)
    assert api.run().outcome == "failed"
    assert world.mirror("items")["c"]["status"] == "DONE"


def test_a_slow_first_load_goes_on_after_each_deadline(world, api):
    for number in range(9):
        api.add(f"n{number}")
    api.routes["items"] = lambda request: {
        "ids": page_of(sorted(api.records), request),
        "total": len(api.records),
    }
    api.before_request = lambda _: world.clock.advance(5)
    world.parallel = False
    api.mirror(records="ids", paging=PAGES | {"total": "total"}, page_size=3, request={})
    outcomes = [api.run(deadline=world.clock.now() + 45).outcome for _ in range(3)]
    assert outcomes[0] == "unfinished"
    assert len(world.mirror("items")) == 12


def _die(self, records, before):
    if records:
        raise KeyboardInterrupt


def test_the_last_source_hook_sees_whole_records_also_in_a_refresh(world, api):
    body = "def run(self):\n    for row in self.response:\n        row['state'] = row['status']"
    world.hook("Copy", "BeforeSourceJobInsert", body)
    api.mirror({"BeforeSourceJobInsert": ["Copy"]}, refresh_while=RUNNING)
    assert api.read()["c"]["state"] == "RUNNING"
    api.records["c"]["status"] = "DONE"
    assert api.read()["c"]["state"] == "DONE"


NOTES = [{"id": n} for n in range(5)]
PAGES = {"page": "page", "size": "size"}


@pytest.fixture
def issues(world):
    api = ScriptedApi(world)
    api.notes = list(NOTES)

    def notes(request):
        rows = api.notes if request.segments[1] == "7" else []
        query = request.query
        if "page" in query:
            return {"data": page_of(rows, request) or None, "total": len(rows)}
        at, size = int(query.get("after", -1)) + 1, int(query.get("size", 99))
        following = at + size - 1 if at + size < len(rows) else None
        return {"data": rows[at : at + size], "next": following}

    api.routes = {"items": lambda _: [{"id": 1, "no": 7}, {"id": 2, "no": 8}], "notes": notes}
    return api


def mirror_notes(api, paging):
    notes = {"api": "GET /notes/{no}", "records": "data", "paging": paging, "page_size": 2}
    api.mirror(children={"notes": notes})


@pytest.mark.parametrize(
    "paging",
    [
        "none",
        PAGES,
        PAGES | {"total": "total"},
        {"cursor": "after", "next": "next", "size": "size"},
        {"after": "after", "from": "id", "size": "size"},
    ],
)
def test_child_lists_are_read_whole(issues, paging):
    mirror_notes(issues, paging)
    assert [record["notes"] for _, record in sorted(issues.read().items())] == [NOTES, []]


@pytest.mark.parametrize("fault", [{"status": 400}, {"status": 503}, {"body": {"code": 9}}])
def test_a_child_list_is_never_stored_in_part(world, issues, fault):
    mirror_notes(issues, PAGES)
    issues.fail(when=lambda call: call.query.get("page") == "2", times=None, **fault)
    assert issues.run().outcome == "failed"
    assert list(world.mirror("items")) == ["2"]


@pytest.mark.parametrize("total", [None, "total"])
def test_a_child_list_that_changes_between_pages_is_read_again(issues, total):
    def delete_first(request):
        if request.path == "/notes/7" and request.query["page"] == "2":
            issues.notes = NOTES[1:]

    issues.before_request = delete_first
    mirror_notes(issues, PAGES | {"total": total})
    assert issues.read()["1"]["notes"] == NOTES[1:]
