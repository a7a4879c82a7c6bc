"""The pytest tests that every connector must pass against its fake server.

Extend `SourceContract`, `TargetContract` or both in a class whose name starts with `Test`. For a
target that writes batches, `BatchContract` takes the place of `TargetContract`.
docs/writing-a-connector.md has an example.
"""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

import pytest

from syncline.base import exactjson
from syncline.base.errors import (
    DeadlineExceededError,
    RejectedError,
    ThrottledError,
    TransientError,
)
from syncline.base.exactjson import Json, JsonObject, digest
from syncline.config.strategies import SourceSpec
from syncline.connectors.base import (
    Connector,
    Source,
    SupportsBatchFind,
    SupportsBatchSteps,
    Target,
)
from syncline.connectors.registry import ConnectorRegistry
from syncline.domain.reading import PageRef, RowMetadata
from syncline.domain.sending import BeforeSend, Document, Outcome, Verdict
from syncline.hooks.library import HookLibrary
from syncline.templating import Renderer
from syncline.testing.context import memory_context

_RENDERER = Renderer(ZoneInfo("Asia/Shanghai"))
_NO_ANSWER = (RejectedError, TransientError)
_MOST_PAGES = 20


class _Contract(ABC):
    hooks_dir: ClassVar[Path | str] = "hooks"
    # Values that a connector must carry unchanged. Rename the keys if the system needs that.
    sample: ClassVar[JsonObject] = {
        "big": 9007199254740993,
        "amount": Decimal("12345678901234567.89"),
        "name": "晨光 '&\"😀",
    }
    # Settings with which the fake refuses the login. Each value must be a credential.
    wrong_login: ClassVar[JsonObject]

    @abstractmethod
    def make_fake(self) -> Any:
        """Return a `FakeServer` on a `ManualClock`, with its entry for connections.yaml in
        `connection`.
        """

    @pytest.fixture(autouse=True)
    def _start_fake(self) -> Iterator[None]:
        with ExitStack() as self._opened:
            self.fake = self._opened.enter_context(self.make_fake())
            yield

    def connect(self, seconds: float = math.inf, **settings: Json) -> Connector:
        """Open a connection to the fake, for a run that has `seconds` left."""
        registry = ConnectorRegistry(HookLibrary(Path(self.hooks_dir)))
        entry = self.fake.connection | settings
        spec = registry.load(entry["type"]).connection_model(**entry)
        context = memory_context(self.fake.clock, seconds=seconds)
        return self._opened.enter_context(closing(registry.connect("fake", spec, context)))


class SourceContract(_Contract):
    source: ClassVar[JsonObject]  # a strategy's `source`, without `connection`

    @abstractmethod
    def add_record(self, fields: JsonObject) -> Json:
        """Put a record into the fake, and return its id."""

    @abstractmethod
    def delete_record(self, row: Json) -> None:
        """Delete from the fake the record that the source listed as `row`."""

    def fields_of(self, row: Json) -> Json:
        """Return the part of a row that holds the fields given to `add_record`."""
        return row

    def open_source(self, connector: Connector) -> Source:
        return connector.source(self._source_spec(connector), _RENDERER)

    def _source_spec(self, connector: Connector) -> SourceSpec:
        assert connector.source_model
        return connector.source_model(connection="fake", **self.source)

    def read_all(self, connector: Connector) -> list[Json]:
        source, page = self.open_source(connector), PageRef(size=2)
        rows: list[Json] = []
        template = self._source_spec(connector).request_template
        now = int(self.fake.clock.now()) + 1
        params = _RENDERER.render(template, LAST_SYNC_TIME=now - 3000, CURRENT_TIME=now)
        for _ in range(_MOST_PAGES):
            request = source.request(params, page)
            reply = source.call(exactjson.copy(request), page)
            if reply.error:
                raise reply.error
            found = source.rows(exactjson.copy(reply.body))
            rows += map(source.completer.complete, found) if source.completer else found
            if not (reply.info.next_cursor if source.by_cursor else found):
                # A list that is read by version shows the last row of a page again.
                return list({digest(r): r for r in rows}.values()) if source.by_version else rows
            page = replace(page, index=page.index + 1, cursor=reply.info.next_cursor)
        pytest.fail(f"The list did not end after {_MOST_PAGES} pages.")

    def test_opening_a_source_calls_nothing_and_its_identity_is_json(self) -> None:
        connector = self.connect()
        identity = self.open_source(connector).identity
        assert identity == exactjson.copy(identity)
        assert identity["host"] == f"127.0.0.1:{self.fake.port}"
        assert self.fake.calls == []
        assert not connector.throttled

    def test_paging_gives_every_row_once_and_exactly_also_from_several_threads(self) -> None:
        ids = sorted(str(self.add_record(self.sample)) for _ in range(5))
        connector = self.connect(rate=None)
        path = self.open_source(connector).system_id or self.source.get("id", "id")
        with ThreadPoolExecutor(3) as pool:
            for rows in pool.map(self.read_all, [connector] * 3):
                assert sorted(str(exactjson.get_path(row, path)) for row in rows) == ids
                assert all(self.sample.items() <= self.fields_of(row).items() for row in rows)

    @pytest.mark.parametrize("fault", [{"status": 500}, {"drop": True}, {"status": 429}], ids=str)
    def test_a_read_is_repeated_after_a_short_fault(self, fault: JsonObject) -> None:
        self.add_record(self.sample)
        connector = self.connect()
        self.fake.fail(times=2, **fault)
        assert len(self.read_all(connector)) == 1
        assert connector.throttled == (fault == {"status": 429})

    @pytest.mark.parametrize(
        ("fault", "error"),
        [
            ({"status": 503}, TransientError),
            ({"status": 429}, ThrottledError),
            ({"status": 404}, _NO_ANSWER),
            ({"body": b"<html>Please sign in</html>"}, _NO_ANSWER),
            ({"body": {}}, _NO_ANSWER),
        ],
    )
    def test_a_lasting_fault_is_never_an_empty_list(self, fault: JsonObject, error: Any) -> None:
        connector = self.connect()
        assert self.read_all(connector) == []
        self.fake.fail(times=None, **fault)
        with pytest.raises(error):
            self.read_all(connector)

    def test_a_wrong_login_is_an_error_that_shows_no_credential(
        self, caplog: pytest.LogCaptureFixture
    ) -> None:
        with caplog.at_level(logging.INFO), pytest.raises(_NO_ANSWER) as caught:
            self.read_all(self.connect(**self.wrong_login))
        for credential in _last_words(self.wrong_login):
            assert credential not in str(caught.value) + caplog.text

    def test_calls_keep_to_the_rate_and_to_the_deadline(self) -> None:
        for _ in range(5):
            self.add_record(self.sample)
        self.read_all(self.connect(rate=2))
        calls = self.fake.calls
        assert calls[-1].at - calls[0].at >= (len(calls) - 1) / 2
        with pytest.raises(DeadlineExceededError):
            self.read_all(self.connect(rate=0.1, seconds=15))

    def test_a_row_that_cannot_be_read_has_no_metadata(self) -> None:
        source = self.open_source(self.connect())
        self.add_record(self.sample)
        [row] = self.read_all(self.connect())
        broken: list[Json] = [None, [], "x", {}, {key: [] for key in row}, dict.fromkeys(row, "x")]
        for one in broken:
            assert replace(source.metadata(one), lineage=None) == RowMetadata()

    def test_a_record_is_gone_only_on_a_clear_answer(self) -> None:
        record_id, connector = str(self.add_record(self.sample)), self.connect()
        if not (checker := self.open_source(connector).checker):
            pytest.skip("The source has no check by id.")
        [row] = self.read_all(connector)
        assert checker.exists(record_id, row, {})
        faults: list[JsonObject] = [{"status": 500}, {"body": {}}, {"body": b"maintenance"}]
        for fault in faults:
            self.fake.fail(times=None, **fault)
            with pytest.raises(_NO_ANSWER):
                checker.exists(record_id, row, {})
            self.fake.heal()
        self.delete_record(row)
        assert not checker.exists(record_id, row, {})


class TargetContract(_Contract):
    target: ClassVar[JsonObject]  # a strategy's `target`, without `connection` and `request`
    number_field: ClassVar[str] = "no"  # the field of a request that `find` asks for
    # For a system that takes an idempotency key: how often one `create` may send its call.
    sends_with_one_key: ClassVar[int] = 1

    @abstractmethod
    def stored_documents(self) -> list[JsonObject]:
        """Return the fields of each document that the fake holds."""

    @abstractmethod
    def is_write(self, request: Any) -> bool:
        """Whether this request to the fake creates a document."""

    @property
    def document(self) -> Document:
        return Document("job-1", {self.number_field: "SO'1", **self.sample}, {})

    def open_target(self, **settings: Json) -> Target:
        connector = self.connect(**settings)
        assert connector.target_model
        spec = connector.target_model(connection="fake", request={}, **self.target)
        return connector.target("contract", spec, _RENDERER)

    def find(self, target: Target) -> Outcome:
        if not target.finder:
            pytest.skip("The target has no find.")
        return target.finder.find(exactjson.copy(target.finder.key(self.document)), self.document)

    def test_a_document_is_created_exactly(self) -> None:
        target = self.open_target()
        assert self.fake.calls == []
        created = target.create(self.document)
        assert created.ok
        assert created.receipt
        assert target.parse_response(created.response, self.document).receipt == created.receipt
        [stored] = self.stored_documents()
        assert self.document.request.items() <= stored.items()

    def test_find_gives_a_receipt_only_for_a_document_that_is_there(self) -> None:
        target = self.open_target()
        before = self.find(target)
        assert before.ok
        assert before.receipt is None
        assert target.create(self.document).receipt == self.find(target).receipt

    def test_an_update_changes_the_document_in_place(self) -> None:
        target = self.open_target()
        if not target.updater:
            pytest.skip("The target has no update.")
        receipt = target.create(self.document).receipt
        texts = {key: "新" for key, value in self.sample.items() if isinstance(value, str)}
        edited = replace(self.document, request=self.document.request | texts, receipt=receipt)
        assert target.updater.update(edited).receipt == receipt
        [stored] = self.stored_documents()
        assert edited.request.items() <= stored.items()

    def test_before_send_runs_before_each_write(self) -> None:
        writes_so_far: list[int] = []

        def count_writes() -> None:
            writes_so_far.append(sum(map(self.is_write, self.fake.calls)))

        self.open_target().create(replace(self.document, before_send=count_writes))
        assert writes_so_far == [0], "Pass document.before_send to Transport.write."

    @pytest.mark.parametrize(
        ("fault", "verdict"),
        [
            ({"drop": True}, Verdict.LOST),
            ({"status": 502}, Verdict.LOST),
            ({"status": 500}, Verdict.FAULT),
            ({"body": b"oops"}, Verdict.FAULT),
        ],
    )
    def test_a_write_with_no_clear_answer_is_not_repeated(
        self, fault: JsonObject, verdict: Verdict
    ) -> None:
        target = self.open_target()
        self.fake.fail(when=self.is_write, after=True, times=self.sends_with_one_key, **fault)
        assert target.create(self.document).verdict is verdict
        assert len(self.stored_documents()) == 1
        if target.finder:
            assert self.find(target).receipt

    def test_a_write_raises_only_if_nothing_changed(self) -> None:
        with self.fake.unreachable(), pytest.raises(TransientError):
            self.open_target().create(self.document)
        with pytest.raises(TransientError):
            self.open_target(**self.wrong_login).create(self.document)
        self.fake.fail(when=self.is_write, status=429)
        with pytest.raises(ThrottledError):
            self.open_target().create(self.document)
        assert self.stored_documents() == []

    @pytest.mark.parametrize("fault", [{"status": 404}, {"body": {}}, {"body": b"down"}], ids=str)
    def test_a_find_that_fails_is_no_answer(self, fault: JsonObject) -> None:
        target = self.open_target()
        target.create(self.document)
        self.fake.fail(times=None, **fault)
        with suppress(TransientError):
            assert not self.find(target).ok


class BatchContract(TargetContract):
    """Also tests `SupportsBatch`, and the other batch protocols that the target has."""

    @property
    def documents(self) -> list[Document]:
        return [
            Document(f"job-{n}", {self.number_field: f"SO'{n}", **self.sample}, {})
            for n in range(3)
        ]

    def write_batch(
        self, target: Target, count: int = 3, before_send: BeforeSend = None
    ) -> list[Outcome] | Outcome:
        assert target.batcher, "Set `self.batch`, and add `batch_key` and `write_batch`."
        return target.batcher.write_batch("create", self.documents[:count], before_send)

    def receipts(self, target: Target, count: int = 3) -> list[str | None]:
        outcomes = self.write_batch(target, count)
        assert isinstance(outcomes, list), outcomes
        assert [one.verdict for one in outcomes] == [Verdict.SUCCESS] * count
        return [one.receipt for one in outcomes]

    def test_a_batch_is_one_write_with_a_receipt_for_each_document_in_order(self) -> None:
        target = self.open_target()
        assert target.batcher
        assert all(target.batcher.batch_key("create", one) for one in self.documents)
        assert self.fake.calls == []
        receipts = self.receipts(target)
        assert len(set(receipts) - {None}) == 3
        assert sum(map(self.is_write, self.fake.calls)) == 1
        stored = sorted(self.stored_documents(), key=lambda one: one[self.number_field])
        for document, fields in zip(self.documents, stored, strict=True):
            assert document.request.items() <= fields.items()
        if finder := target.finder:
            assert [finder.find(finder.key(one), one).receipt for one in self.documents] == receipts

    def test_before_send_runs_before_a_batch(self) -> None:
        stored: list[int] = []
        self.write_batch(self.open_target(), 3, lambda: stored.append(len(self.stored_documents())))
        assert stored == [0], "Pass before_send to Transport.write."

    @pytest.mark.parametrize(
        "fault", [{"drop": True}, {"status": 500}, {"body": b"oops"}, {"body": []}], ids=str
    )
    def test_a_batch_with_no_clear_answer_is_in_doubt(self, fault: JsonObject) -> None:
        self.fake.fail(when=self.is_write, after=True, times=self.sends_with_one_key, **fault)
        result = self.write_batch(self.open_target())
        outcomes = result if isinstance(result, list) else [result]
        assert {one.verdict for one in outcomes} <= {Verdict.FAULT, Verdict.LOST}
        assert len(self.stored_documents()) == 3

    def test_find_batch_agrees_with_find_or_gives_no_answer(self) -> None:
        target, documents = self.open_target(), self.documents
        if not (target.finder and isinstance(target, SupportsBatchFind)):
            pytest.skip("The target has no find_batch.")
        keys = [exactjson.copy(target.finder.key(one)) for one in documents]
        receipts = [*self.receipts(target, 2), None]
        for found, receipt in zip(target.find_batch(keys, documents), receipts, strict=True):
            assert found is None or (found.ok and found.receipt == receipt)
        self.fake.fail(times=None, body={})
        with suppress(*_NO_ANSWER):
            assert not any(found and found.ok for found in target.find_batch(keys, documents))

    def test_finish_batch_takes_each_document_s_steps_once(self) -> None:
        target = self.open_target()
        if not (target.steps and isinstance(target, SupportsBatchSteps)):
            pytest.skip("The target has no finish_batch.")
        pairs = zip(self.documents, self.receipts(target), strict=True)
        saved = [replace(document, receipt=receipt) for document, receipt in pairs]
        taken = list(target.finish_batch(saved))
        assert {at for at, _, _ in taken} == {0, 1, 2}
        assert all(outcome.ok for _, _, outcome in taken)
        assert list(target.finish_batch(saved)) == []


def _last_words(settings: Json) -> Iterator[str]:
    """Yield each value of the settings, without a scheme such as Bearer."""
    for value in settings.values():
        yield from _last_words(value) if isinstance(value, dict) else str(value).split()[-1:]
