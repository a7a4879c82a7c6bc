"""Fetches one page: builds the request, makes the call, and runs the source hooks around it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from syncline.base.errors import (
    RejectedError,
    SynclineError,
    TemplateError,
    ThrottledError,
    TransientError,
)
from syncline.base.exactjson import Json, JsonObject, as_key, digest, get_path
from syncline.connectors.base import Source
from syncline.domain.reading import PageInfo, PageRef
from syncline.hooks import Hook
from syncline.hooks.runner import call
from syncline.stages.hook_adapter import HookFactory
from syncline.stages.pull.id_hashes import id_hash
from syncline.stages.pull.request_window import RequestWindow
from syncline.stages.pull.window_planner import PageRequest
from syncline.stages.pull.window_scan import PageSummary
from syncline.stages.run import Run


@dataclass(frozen=True)
class Page:
    summary: PageSummary
    rows: list[Json]  # as the hooks left them
    window_start: int


@dataclass(frozen=True)
class PageFetcher:
    source: Source
    window: RequestWindow
    hooks: HookFactory
    id_path: str
    dry: bool = False  # hooks may only read

    @classmethod
    def of(cls, run: Run, *, dry: bool = False) -> "PageFetcher":
        window = RequestWindow(run.source_params, run.strategy.zone, run.source.longest_window)
        return cls(run.source, window, run.hook_factory, run.id_path, dry)

    def fetch(self, wanted: PageRequest) -> Page:
        source, start = self.source, wanted.scan.start
        request, prepared = self.prepare(self.window.params(start, wanted.scan.end), wanted.page)
        try:
            reply = source.call(request, wanted.page)
            if wanted.tests_end and reply.error:
                raise reply.error
            # The proof counts what the source sent, whatever hooks then add or drop.
            summary = self.summarize([] if reply.error else source.rows(reply.body), reply.info)
        except SynclineError as error:
            if not (wanted.tests_end and is_refusal(error)):
                raise
            summary = PageSummary([], [], PageInfo())
        if wanted.tests_end and not summary.ids:
            return Page(summary, [], start)

        response = reply.body
        for hook in [self.hooks.make(kind, dry=self.dry) for kind in self._after] + prepared:
            vars(hook).update(request=request, response=response, ok=reply.error is None)
            call(hook)
            response = vars(hook)["response"]
        if reply.error:
            raise reply.error
        return Page(summary, source.rows(response), start)

    def raw(self, params: JsonObject, page: PageRef) -> tuple[list[Json], PageInfo]:
        """Returns a page as the source sends it. Only the `prepare` hooks run."""
        reply = self.source.call(self.prepare(params, page)[0], page)
        if reply.error:
            raise reply.error
        return self.source.rows(reply.body), reply.info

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
            if key := as_key(get_path(row, self.id_path)):
                return key
            content = digest(row)
            copies[content] += 1
            return f"{content}#{copies[content]}"

        stamps = [self.source.metadata(row).stamps for row in rows]
        return PageSummary([id_hash(name(row)) for row in rows], stamps, info)

    @cached_property
    def _before(self) -> list[type[Hook]]:
        return self.hooks.at("BeforeSourceJobInsert")

    @cached_property
    def _after(self) -> list[type[Hook]]:
        return self.hooks.at("AfterSourceInvoke")


def is_refusal(error: SynclineError) -> bool:
    """Whether this may be the answer to a page or time that is out of range. HTTP 500 often is."""
    is_answer = isinstance(error, RejectedError | TemplateError | TransientError)
    return is_answer and not isinstance(error, ThrottledError)
