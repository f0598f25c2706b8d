import asyncio
import math
import time

import pytest

from extender.engine.effects import DONE, Bind, Fence, Outcome, RecordEvent, Result, Ungate, Wake, WriteStatus
from extender.objects.kinds import POD_GROUPS, PODS, Ref
from extender.runtime import fencing, leadership, writer
from extender.runtime.leadership import Leadership
from extender.runtime.writer import Writer
from tests.polling import eventually

FAILED, UNKNOWN, REFUSED, GONE = (Outcome(Result[name]) for name in ("FAILED", "UNKNOWN", "REFUSED", "GONE"))


def ref(name, kind=PODS):
    return Ref(kind, "default", str(name), f"uid-{name}")


class Bench:
    def __init__(self):
        self.sent, self.finished, self.script, self.stalled = [], [], {}, ()
        self.release = asyncio.Event()
        self.leadership = Leadership(elected=True)
        self.leadership.confirm("first", math.inf, time.monotonic() + 600)
        self.writer = Writer(
            self._send,
            self.leadership,
            lambda _: "7",
            lambda *_: None,
            lambda *end: self.finished.append(end),
            lambda _: self.withdrawal,
        )
        self.withdrawal = None
        self.versions, self.fences, self._binds = [], [], {}

    async def _send(self, write):
        if isinstance(write, Fence):
            self.fences.append(write.target)
            return self.script[Fence].pop(0) if self.script.get(Fence) else DONE
        if isinstance(write, Bind):  # what is sent is a copy that names a version
            self.versions.append(write.version)
            write = self._binds[write.target]
        self.sent.append(write)
        if isinstance(write, self.stalled):
            await self.release.wait()
        return self.script[write].pop(0) if self.script.get(write) else DONE

    def submit(self, *writes):
        for write in writes:
            if isinstance(write, Bind):
                self._binds[write.target] = write
            self.writer.submit(write)
        return writes

    async def results(self, *writes):
        await eventually(lambda: not self.writer.unfinished)
        assert len(self.finished) == len(dict(self.finished)), "a write was reported twice"
        return [dict(self.finished)[write].result for write in writes]


@pytest.fixture
async def bench(monkeypatch):
    monkeypatch.setattr(writer, "FIRST_RETRY_SECONDS", 0.001)
    bench = Bench()
    running = asyncio.create_task(bench.writer.run())
    yield bench
    running.cancel()


@pytest.mark.parametrize(
    ("attempts", "result"),
    [
        ([FAILED, UNKNOWN, DONE], Result.DONE),
        ([REFUSED], Result.REFUSED),
        ([UNKNOWN, GONE], Result.GONE),
        ([FAILED] * 6, Result.FAILED),
        ([UNKNOWN] + [FAILED] * 5, Result.UNKNOWN),
        ([UNKNOWN, REFUSED], Result.UNKNOWN),
        ([Outcome(Result.FAILED, retry_after=0.001)] * 10 + [DONE], Result.DONE),
    ],
)
async def test_retries_are_bounded_and_doubt_is_kept(bench, attempts, result):
    bind = Bind(ref("a"), "n1")
    bench.script[bind] = list(attempts)
    assert await bench.results(*bench.submit(bind)) == [result]
    assert len(bench.sent) == len(attempts)


@pytest.mark.parametrize(
    ("fences", "result"),
    [
        ([DONE], Result.UNKNOWN),
        ([FAILED] * 8 + [Outcome(Result.DONE, node="n1")], Result.DONE),
        ([GONE], Result.GONE),
        ([REFUSED, REFUSED], Result.UNKNOWN),
    ],
)
async def test_a_binding_in_doubt_is_not_reported_before_its_pod_is_fenced(bench, monkeypatch, fences, result):
    monkeypatch.setattr(fencing, "RETRY_SECONDS", 0.001)
    monkeypatch.setattr(fencing, "OWN_BINDING_SECONDS", 0.05 if REFUSED in fences else 60)
    bind = Bind(ref("a"), "n1")
    bench.script = {bind: [UNKNOWN, REFUSED], Fence: list(fences)}
    bench.submit(bind)
    await eventually(lambda: bench.finished)
    assert await bench.results(bind) == [result]
    assert not bench.script[Fence]


async def test_a_changed_pod_is_bound_in_its_new_version_but_not_chased_for_ever(bench):
    calm, restless = Bind(ref("a"), "n1"), Bind(ref("b"), "n1")
    bench.script = {calm: [Outcome(Result.FAILED, version="8")], restless: [Outcome(Result.FAILED, version="9")] * 99}
    assert await bench.results(*bench.submit(calm)) == [Result.DONE]
    assert bench.versions == ["7", "8"]
    assert await bench.results(*bench.submit(restless)) == [Result.FAILED]
    assert not bench.fences


async def test_a_dry_run_is_tried_once_and_leaves_wakes_alone(bench):
    wake, dry_run = Wake(ref("a"), {}), Bind(ref("a"), "n1", dry_run=True)
    bench.script[dry_run] = [FAILED]
    assert await bench.results(*bench.submit(wake, dry_run)) == [Result.DONE, Result.FAILED]
    assert bench.versions == [""]


async def test_retry_after_is_waited_for_but_not_for_ever(bench, monkeypatch):
    monkeypatch.setattr(writer, "LONGEST_THROTTLE_SECONDS", 0.1)
    bind, started = Bind(ref("a"), "n1"), time.monotonic()
    bench.script[bind] = [Outcome(Result.FAILED, retry_after=0.06)] * 100
    assert await bench.results(*bench.submit(bind)) == [Result.FAILED]
    assert len(bench.sent) == 3 and time.monotonic() - started > 0.11


async def test_writes_to_one_object_keep_their_order_through_retries(bench):
    wake, ungate, other = Wake(ref("a"), {}), Ungate(ref("a"), "gate"), Wake(ref("b"), {})
    bench.script[wake] = [FAILED, FAILED]
    await bench.results(*bench.submit(wake, ungate, other))
    assert bench.sent == [wake, other, wake, wake, ungate]


async def test_a_binding_waits_for_nothing_and_makes_unsent_wakes_moot(bench):
    bench.stalled = (Wake, RecordEvent, WriteStatus)
    for number in range(100):
        group = ref(number, POD_GROUPS)
        bench.submit(Wake(ref(number), {}), RecordEvent(group, "Why", "text"), WriteStatus(group, {}))
    late_wake, bind = bench.submit(Wake(ref("a"), {}), Bind(ref("a"), "n1"))
    await eventually(lambda: bench.finished)
    assert bench.finished == [(bind, DONE)]
    bench.release.set()
    assert await bench.results(late_wake) == [Result.REFUSED]
    assert late_wake not in bench.sent


async def test_sixteen_bindings_go_at_a_time(bench):
    bench.stalled = Bind
    binds = bench.submit(*(Bind(ref(number), "n1") for number in range(100)))
    await eventually(lambda: len(bench.sent) >= 16)
    await asyncio.sleep(0.05)  # for a seventeenth to show
    assert len(bench.sent) == 16
    bench.release.set()
    assert set(await bench.results(*binds)) == {Result.DONE}


async def test_a_flood_of_events_is_cut_short_and_holds_up_nothing(bench, monkeypatch):
    monkeypatch.setattr(writer, "MOST_QUEUED_EVENTS", 10)
    bench.stalled = RecordEvent
    events = bench.submit(*(RecordEvent(ref("a"), "Why", "text") for _ in range(30)))
    (wake,) = bench.submit(Wake(ref("a"), {}))
    await eventually(lambda: (wake, DONE) in bench.finished)
    bench.release.set()
    assert await bench.results(*events) == [Result.DONE] * 10 + [Result.REFUSED] * 20


async def test_only_a_commit_outlives_leadership_and_not_for_long(bench, monkeypatch):
    writes = bench.submit(Bind(ref("a"), "n1", commit=True), Bind(ref("b"), "n1"), Wake(ref("c"), {}))
    bench.leadership.lose()
    assert await bench.results(*writes) == [Result.DONE, Result.FAILED, Result.FAILED]
    monkeypatch.setattr(leadership, "COMMIT_GRACE_SECONDS", 0)
    assert await bench.results(*bench.submit(Bind(ref("d"), "n1", commit=True))) == [Result.FAILED]
    assert bench.sent == [writes[0]]


async def test_a_write_of_an_earlier_term_is_not_sent(bench):
    writes = bench.submit(Wake(ref("a"), {}, "n1"))
    bench.leadership.confirm("second", math.inf, time.monotonic() + 600)
    assert (await bench.results(*writes), bench.sent) == ([Result.FAILED], [])
