"""Fetching one page: the request, the call, and the source hooks around them."""

from collections import Counter
from dataclasses import dataclass

from syncline.base.exactjson import Json, as_key, digest, get_path
from syncline.domain.reading import PageInfo
from syncline.hooks.runner import call
from syncline.stages.pull.id_hashes import mark
from syncline.stages.pull.window_planner import PageRequest
from syncline.stages.pull.window_scan import PageSummary
from syncline.stages.run import Run


@dataclass(frozen=True)
class Page:
    sighting: PageSummary
    rows: list[Json]  # as the hooks left them
    window_start: int


class Pages:
    def __init__(self, run: Run) -> None:
        self._run, self._source, self._id_path = run, run.source, run.id_path
        self._before_insert = run.hooks("BeforeSourceJobInsert")
        self._after_invoke = run.hooks("AfterSourceInvoke")

    def fetch(self, ask: PageRequest) -> Page:
        run, source = self._run, self._source
        request = source.request(run.source_params(ask.scan.start, ask.scan.end), ask.page)
        inserting = []
        for kind in self._before_insert:
            hook = run.hook_factory.make(kind, request=request)
            call(hook, "prepare")
            request = hook.request
            inserting.append(hook)

        reply = source.call(request, ask.page)
        # The proof counts what the source sent, whatever hooks then add or drop.
        sighting = self._sight([] if reply.error else source.rows(reply.body), reply.info)

        response = reply.body
        for hook in [run.hook_factory.make(kind) for kind in self._after_invoke] + inserting:
            vars(hook).update(request=request, response=response, ok=reply.error is None)
            call(hook)
            response = vars(hook)["response"]
        if reply.error:
            raise reply.error
        return Page(sighting, source.rows(response), ask.scan.start)

    def _sight(self, rows: list[Json], info: PageInfo) -> PageSummary:
        twins: Counter[str] = Counter()

        def name(row: Json) -> str:
            if key := as_key(get_path(row, self._id_path)):
                return key
            content = digest(row)
            twins[content] += 1
            return f"{content}#{twins[content]}"

        stamps = [self._source.facts(row).stamps for row in rows]
        return PageSummary([mark(name(row)) for row in rows], stamps, info)
