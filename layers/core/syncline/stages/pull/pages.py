"""Fetches one page: builds the request, makes the call, and runs the source hooks around it."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from syncline.base.errors import (
    AccessError,
    RejectedError,
    SynclineError,
    TemplateError,
    ThrottledError,
    TransientError,
)
from syncline.base.exactjson import Json, JsonObject, digest
from syncline.base.keys import IdPath, row_id
from syncline.connectors.base import Reply, Source
from syncline.domain.reading import PageInfo, PageRef
from syncline.hooks import Hook
from syncline.hooks.runner import call
from syncline.stages.hook_adapter import HookFactory
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.request_window import RequestWindow
from syncline.stages.pull.window_planner import PageRequest
from syncline.stages.pull.window_scan import PageSummary
from syncline.stages.run import Run

# Search engines refuse a deep page with HTTP 500.
_TOO_DEEP = re.compile(r"result window is too large|offset (is )?too (large|deep)", re.IGNORECASE)


@dataclass(frozen=True)
class Page:
    summary: PageSummary
    rows: list[Json]  # as the hooks left them
    window_start: int
    # Where the rows still need their details: runs the last hooks on the whole records.
    finish: Callable[[list[Json]], list[Json]] = list


@dataclass(frozen=True)
class PageFetcher:
    source: Source
    window: RequestWindow
    hooks: HookFactory
    id_path: IdPath
    dry: bool = False  # hooks may only read

    @classmethod
    def of(cls, run: Run, *, dry: bool = False) -> "PageFetcher":
        window = RequestWindow(run.source_params, run.strategy.zone, run.source.longest_window)
        return cls(run.source, window, run.hook_factory, run.id_path, dry)

    def fetch(self, wanted: PageRequest) -> Page:
        source, start = self.source, wanted.scan.start
        request, prepared = self.prepare(self.window.params(start, wanted.scan.end), wanted.page)
        try:
            reply, is_reshaped = self._call(request, wanted.page)
            if wanted.tests_end and reply.error:
                raise reply.error
            # The proof counts what the source sent, whatever hooks then add or drop.
            summary = self.summarize([] if reply.error else source.rows(reply.body), reply.info)
        except SynclineError as error:
            if wanted.tests_end and is_refusal(error):
                summary = PageSummary([], [], PageInfo())
            elif wanted.page.index and not source.by_cursor and _TOO_DEEP.search(str(error)):
                summary = PageSummary([], [], PageInfo(refusal=str(error)))
            else:
                raise
        if summary.info.refusal or (wanted.tests_end and not summary.ids):
            return Page(summary, [], start)

        is_ok = reply.error is None
        body = reply.body if is_reshaped else _run(self._after_hooks(), request, reply.body, is_ok)
        if reply.error or not source.completer:
            body = _run(prepared, request, body, is_ok)
        if reply.error:
            raise reply.error
        finish = partial(self._finish, prepared, request, body)
        return Page(summary, source.rows(body), start, finish)

    def finish_alone(self, records: list[Json], now: int) -> list[Json]:
        """Runs the hooks that come before storing, on records that were read by id."""
        if not (records and self._before):
            return records
        params = self.window.params(now - 1, now)
        request, prepared = self.prepare(params, PageRef(self.source.page_size))
        return self._finish(prepared, request, {}, records)

    def raw(self, params: JsonObject, page: PageRef) -> tuple[list[Json], PageInfo]:
        """Returns a page as the source sends it. Hooks change only a reply that has no list."""
        reply, _ = self._call(self.prepare(params, page)[0], page)
        if reply.error:
            raise reply.error
        return self.source.rows(reply.body), reply.info

    def _call(self, request: JsonObject, page: PageRef) -> tuple[Reply, bool]:
        """Returns the reply, and whether `AfterSourceInvoke` has already run to give it a list."""
        reply = self.source.call(request, page)
        if not (reply.reparse and self._after):
            return reply, False
        return reply.reparse(_run(self._after_hooks(), request, reply.body, ok=True)), True

    def _finish(
        self, hooks: list[Hook], request: JsonObject, body: Json, records: list[Json]
    ) -> list[Json]:
        if not (hooks and self.source.completer):
            return records
        body = self.source.completer.with_rows(body, records)
        return self.source.rows(_run(hooks, request, body, ok=True))

    def _after_hooks(self) -> list[Hook]:
        return [self.hooks.make(kind, dry=self.dry) for kind in self._after]

    def prepare(self, params: JsonObject, page: PageRef) -> tuple[JsonObject, list[Hook]]:
        """Returns the request as the `prepare` hooks leave it, and those hooks."""
        request, prepared = self.source.request(params, page), []
        for kind in self._before:
            hook = self.hooks.make(kind, dry=self.dry, request=request)
            call(hook, "prepare")
            request = hook.request
            prepared.append(hook)
        return request, prepared

    def summarize(self, rows: list[Json], info: PageInfo) -> PageSummary:
        copies: Counter[str] = Counter()

        def name(row: Json) -> str:
            if key := row_id(row, self.id_path):
                return key
            content = digest(row)
            copies[content] += 1
            return f"{content}#{copies[content]}"

        known = list(map(self.source.metadata, rows))
        ids, stamps = [id_hash(name(row)) for row in rows], [one.stamps for one in known]
        return PageSummary(ids, stamps, info, [one.position for one in known])

    @cached_property
    def _before(self) -> list[type[Hook]]:
        return self.hooks.at("BeforeSourceJobInsert")

    @cached_property
    def _after(self) -> list[type[Hook]]:
        return self.hooks.at("AfterSourceInvoke")


def _run(hooks: list[Hook], request: JsonObject, response: Json, ok: bool) -> Json:
    for hook in hooks:
        vars(hook).update(request=request, response=response, ok=ok)
        call(hook)
        response = vars(hook)["response"]
    return response


def is_refusal(error: SynclineError) -> bool:
    """Whether this may be the answer to a page or time that is out of range. HTTP 500 often is."""
    is_answer = isinstance(error, RejectedError | TemplateError | TransientError)
    return is_answer and not isinstance(error, ThrottledError | AccessError)
