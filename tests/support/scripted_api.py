"""A REST API whose replies a test writes itself, and the strategy `items` that mirrors it."""

from syncline_tools.fakes.server import FakeServer, Response


class ScriptedApi(FakeServer):
    """`routes` has a function for each first part of a path. It returns JSON or a `Response`."""

    def __init__(self, world):
        super().__init__(world.clock)
        self.world, self.routes = world, {}
        world.enter_context(self)
        world.connect("api", type="http", base_url=self.url)

    def answer(self, request):
        reply = self.routes[request.segments[0]](request)
        return reply if isinstance(reply, Response) else Response.of(reply)

    def mirror(self, hooks=None, **source):
        source = {"connection": "api", "api": "GET /items", "paging": "none"} | source
        settings = {"type": "QUERY_ONLY", "schedule": "* * * * *", "hooks": hooks or {}}
        self.world.strategy("items", settings | {"source": source})

    def run(self, stage="pull", **options):
        """Gives the summary. `calls` then holds the calls of this run alone."""
        self.calls.clear()
        return self.world.stage(stage, "items", **options)

    def read(self, stage="pull"):
        """Runs a stage that must succeed, and gives the mirror."""
        summary = self.run(stage)
        assert summary.outcome == "done", summary.message
        assert not summary.message or stage == "backfill", summary.message
        return self.world.mirror("items")

    def ago(self, seconds):
        return int(self.clock.now()) - seconds


WINDOW = {"from": "{{ LAST_SYNC_TIME }}", "to": "{{ CURRENT_TIME }}"}


def in_window(rows, request):
    low, high = int(request.query.get("from", 0)), int(request.query.get("to", 2**40))
    return [row for row in rows if low <= row["at"] <= high]


def page_of(rows, request):
    page, size = int(request.query["page"]), int(request.query["size"])
    return rows[max(page - 1, 0) * size :][:size]
