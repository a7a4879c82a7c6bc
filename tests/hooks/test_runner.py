import threading
from asyncio import CancelledError
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest

from syncline.base.errors import (
    DeadlineExceededError,
    HookError,
    RejectedError,
    ThrottledError,
    TransientError,
)
from syncline.base.redaction import register_secret
from syncline.hooks import AfterSourceInvoke, AfterTargetInvoke, BeforeSourceJobInsert
from syncline.hooks.runner import call
from syncline.testing import Job, RecordingAdapter, Replies, run_hook


def sample(run):
    return type("Sample", (AfterSourceInvoke,), {"run": run})


def test_an_error_names_the_hook_and_shows_its_own_frames_without_secrets():
    register_secret("runner-secret")

    def run(self):
        raise ValueError("bad " + "runner-" + "secret")

    with pytest.raises(HookError) as caught:
        run_hook(sample(run))
    message = str(caught.value)
    assert message.startswith("The hook Sample raised ValueError: bad ***\n")
    assert message.count("File ") == 1
    assert __file__ in message
    assert "runner-secret" not in message


@pytest.mark.parametrize("kind", [SystemExit, CancelledError, BaseException])
def test_whatever_a_hook_raises_is_its_error_and_heads_the_message(kind):
    def run(self):
        error = kind("the cause")
        error.add_note("a note")
        raise error

    with pytest.raises(HookError, match=rf"^The hook Sample raised \S*{kind.__name__}: the cause"):
        run_hook(sample(run))


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    "error", [TransientError("a"), ThrottledError("b"), DeadlineExceededError("c"), Killed()]
)
def test_an_outage_or_a_kill_is_not_blamed_on_the_hook(error):
    with pytest.raises(type(error)) as caught:
        run_hook(sample(lambda self: self.adapter.invoke("x")), replies={"x": error})
    assert caught.value is error


def test_other_errors_of_the_same_family_are_the_hooks_own():
    def run(self):
        raise TransientError("made up")

    with pytest.raises(HookError, match="made up"):
        run_hook(sample(run))
    with pytest.raises(HookError, match="no"):
        run_hook(sample(lambda self: self.adapter.invoke("x")), replies={"x": RejectedError("no")})


@pytest.mark.parametrize(
    "step", [lambda self: None, lambda self: self.adapter.invoke("x")], ids=["idle", "calling"]
)
def test_an_endless_loop_is_really_stopped(step):
    threads = []

    def run(self):
        threads.append(threading.current_thread())
        while True:
            try:
                step(self)
            except Exception:
                continue

    with pytest.raises(HookError, match=r"(?s)time limit.*in run"):
        run_hook(sample(run), seconds=0.03, replies={"x": {}})
    threads[0].join(10)
    assert not threads[0].is_alive()


def test_a_blocked_hook_is_abandoned_and_can_do_nothing_on_waking():
    wake, threads, adapter = threading.Event(), [], RecordingAdapter({"x": {}})

    def run(self):
        threads.append(threading.current_thread())
        try:
            wake.wait()
        finally:
            self.adapter.invoke("x")

    with pytest.raises(HookError, match="time limit"):
        call(sample(run)(adapter=adapter), seconds=0.03)
    wake.set()
    threads[0].join(10)
    assert not threads[0].is_alive()
    assert adapter.calls == []


def test_a_target_that_hangs_past_the_limit_is_an_outage_not_an_overrun():
    def hang(params):
        threading.Event().wait(0.3)
        return TransientError("timed out")

    with pytest.raises(TransientError):
        run_hook(sample(lambda self: self.adapter.invoke("x")), replies={"x": hang}, seconds=0.2)


def test_floats_become_decimals_and_reassigning_takes_effect():
    def run(self):
        self.response = {"z": (0.1, 2**63 + 1), "a": Decimal("1.10")}

    response = run_hook(sample(run)).response
    assert repr(response) == "{'z': [Decimal('0.1'), 9223372036854775809], 'a': Decimal('1.10')}"


@pytest.mark.parametrize("value", [date(2026, 1, 1), {1}, float("nan"), Decimal("Infinity")])
def test_a_value_that_is_not_json_is_named_by_its_path(value):
    with pytest.raises(HookError, match=r"not JSON at request\['lines'\]\[1\]"):
        run_hook(sample(lambda self: self.request.update(lines=[1, value])))


def test_a_cycle_or_a_lost_request_is_refused():
    with pytest.raises(HookError, match="not JSON"):
        run_hook(sample(lambda self: self.request.update(me=self.request)))
    with pytest.raises(HookError, match="left request as NoneType"):
        run_hook(sample(lambda self: setattr(self, "request", None)))


def test_hooks_run_from_several_threads_at_once():
    together = threading.Barrier(4)
    hook = sample(lambda self: self.response.update(place=together.wait(10)))
    with ThreadPoolExecutor(4) as pool:
        places = pool.map(lambda _: run_hook(hook).response["place"], range(4))
    assert sorted(places) == [0, 1, 2, 3]


class Notify(AfterTargetInvoke):
    def run(self):
        self.adapter.log("polled", states=[self.adapter.invoke("GET /s") for _ in range(3)])
        self.adapter.data.update(self.job.ids[0], {"a": 1, "b": 1})
        self.adapter.data.update(self.job.ids[0], {"b": 2})
        self.adapter.defer("tell", name="仓库")

    def tell(self, name):
        self.adapter.invoke("POST /tell", {"name": name})

    async def never(self):
        pass


def test_the_recording_adapter_keeps_all_that_a_hook_did():
    adapter = run_hook(Notify, job=Job(["7"]), replies={"GET /s": Replies(1, 2)}).adapter
    assert adapter.logs == [("polled", {"states": [1, 2, 2]})]
    assert adapter.notes == {"7": {"a": 1, "b": 2}}
    [(method, arguments)] = adapter.deferred
    later = run_hook(Notify, method=method, arguments=arguments, replies={"POST /tell": {}})
    assert later.adapter.calls == [("POST /tell", {"name": "仓库"})]


def test_mistakes_in_a_test_or_a_deferred_method_are_named():
    with pytest.raises(HookError, match="No reply is scripted for GET /s"):
        run_hook(Notify)
    with pytest.raises(HookError, match=r"Notify\.never.*never runs"):
        run_hook(Notify, method="never")
    with pytest.raises(TypeError, match="has no response"):
        run_hook(BeforeSourceJobInsert, method="prepare", response={})
