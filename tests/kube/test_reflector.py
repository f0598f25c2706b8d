import asyncio
import dataclasses
import time

import orjson
import pytest

from extender.kube import reflector
from extender.kube.backend import KubeBackend
from extender.kube.reflector import Timing
from extender.memory.objects import pod, pod_group
from extender.objects.kinds import DEVICE_CLASSES, POD_GROUPS, PODS
from tests.kube import fake_api
from tests.polling import eventually

QUICK = Timing(watch=1, watch_grace=0.3, settle=0.1, discovery=0.05, first_retry=0.01, longest_retry=0.05)


@pytest.fixture
async def follow(client):
    tasks = []

    def start(*kinds, **timing):
        backend, sink = KubeBackend(client, dataclasses.replace(QUICK, **timing)), fake_api.RecordingSink()
        tasks.append(asyncio.create_task(backend.follow(kinds, sink)))
        return backend, sink

    yield start
    for task in tasks:
        assert not task.done(), task.exception()
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def put_pods(api, count):
    for number in range(count):
        api.put(PODS, pod(f"p{number}"))


async def test_a_list_comes_in_pages_and_the_watch_goes_on_from_it(api, follow):
    put_pods(api, 600)
    _, sink = follow(PODS)
    await eventually(lambda: len(sink.names(PODS)) == 600)
    api.delete(PODS, "p0")
    api.put(PODS, pod("new"))
    await eventually(lambda: "new" in sink.names(PODS))
    assert "p0" not in sink.names(PODS)
    assert api.count("list", "pods") == 3


async def test_a_slow_sink_does_not_keep_the_loop_for_a_whole_page(api, follow):
    put_pods(api, 50)
    _, sink = follow(PODS)
    turns_seen, turn = set(), 0
    sink.put = lambda *_: (time.sleep(reflector.SLICE_SECONDS), turns_seen.add(turn))
    while PODS not in sink.lists:
        turn += 1
        await asyncio.sleep(0)
    assert len(turns_seen) >= 49


TOO_NEW = fake_api.status(504, details={"causes": [{"reason": "ResourceVersionTooLarge"}]})


@pytest.mark.parametrize("lost", [fake_api.expired, fake_api.status(410), TOO_NEW, fake_api.stream(b"{oops\n")])
async def test_lost_history_is_replaced_by_a_new_list(api, follow, lost):
    api.put(PODS, pod("old"))
    _, sink = follow(PODS)
    await eventually(lambda: api.count("watch", "pods"))
    api.inject("watch", "pods", lost)
    api.cut_watches()
    api.delete(PODS, "old")
    api.put(PODS, pod("new"))
    await eventually(lambda: sink.lists[PODS] == 2)
    assert (sink.names(PODS), sink.troubles) == ({"new"}, {})


async def test_an_expired_page_starts_the_list_again_and_a_throttled_one_does_not(api, follow):
    put_pods(api, 300)
    api.inject("list", "pods", None, fake_api.status(410), None, fake_api.throttle)
    _, sink = follow(PODS)
    await eventually(lambda: sink.lists)
    assert (len(sink.names(PODS)), api.count("list", "pods")) == (300, 5)


@pytest.mark.parametrize(
    "fault",
    [fake_api.half_open, fake_api.throttle, fake_api.hang_up, fake_api.status(500), fake_api.status(403)],
)
async def test_a_broken_watch_resumes_without_a_list(api, follow, fault):
    api.inject("watch", "pods", fault)
    _, sink = follow(PODS)
    reported = []
    sink.trouble = lambda *trouble: reported.append(trouble)
    await eventually(lambda: api.count("watch", "pods"))
    api.put(PODS, pod("a"))
    await eventually(lambda: sink.names(PODS))
    assert (sink.lists, reported) == ({PODS: 1}, [])


async def test_an_event_may_be_huge_and_split_anywhere(api, follow):
    raw = pod("big", annotations={"x": "y" * (5 << 20)})
    raw["metadata"]["resourceVersion"] = "0"
    line = orjson.dumps({"type": "ADDED", "object": raw}) + b"\n"
    bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "0"}}}
    api.inject("watch", "pods", fake_api.stream(line[:7], line[7:], bookmark, line[:100]))
    _, sink = follow(PODS, watch_grace=20)
    await eventually(lambda: api.count("watch", "pods") > 1)
    assert (sink.objects[PODS], sink.lists) == ({"big": raw}, {PODS: 1})


async def test_an_outage_makes_the_view_stale_until_the_server_is_back(api, follow):
    _, sink = follow(PODS, stale=0.5)
    await eventually(lambda: sink.lists)
    await api.stop()
    await eventually(lambda: "cannot reach the API server" in sink.troubles.get(PODS, ""))
    api.put(PODS, pod("a"))
    await api.start()
    await eventually(lambda: sink.names(PODS) and not sink.troubles)


async def test_a_long_list_is_not_blamed_on_a_silent_server(api, follow):
    put_pods(api, 100)
    _, sink = follow(PODS, stale=0.2)
    reported = []
    sink.put, sink.trouble = lambda *_: time.sleep(0.005), lambda _, problem: reported.append(problem)
    await eventually(lambda: sink.lists)
    assert "the view of pods is stale: a list is still being read" in reported


async def test_watches_that_open_and_never_deliver_do_not_count_as_news(api, follow):
    api.inject("watch", "pods", fake_api.half_open, forever=True)
    _, sink = follow(PODS, stale=2)
    assert "did not answer" in (await eventually(lambda: sink.troubles))[PODS]


@pytest.mark.parametrize("verb", ["list", "watch"])
async def test_a_forbidden_verb_is_named_until_it_is_allowed(api, follow, verb):
    api.groups[POD_GROUPS.api_version] = ["podgroups"]
    fault = api.inject(verb, "podgroups", fake_api.status(403), forever=True)
    _, sink = follow(POD_GROUPS)
    await eventually(lambda: sink.troubles)
    assert sink.troubles[POD_GROUPS].startswith(f"forbidden to {verb} podgroups.scheduling.x-k8s.io")
    fault.clear()
    await eventually(lambda: not sink.troubles)


async def test_a_crd_is_empty_while_absent_and_picked_up_when_it_comes_and_goes(api, follow):
    api.groups[POD_GROUPS.api_version] = ["elasticquotas"]
    api.put(POD_GROUPS, pod_group("g", 2))
    backend, sink = follow(POD_GROUPS)
    await eventually(lambda: sink.lists)
    assert (sink.names(POD_GROUPS), api.count("list", "podgroups"), backend.served_kinds) == (set(), 0, [])

    api.groups[POD_GROUPS.api_version].append("podgroups")
    await eventually(lambda: sink.names(POD_GROUPS))
    api.groups.clear()
    api.cut_watches()
    await eventually(lambda: not sink.names(POD_GROUPS))
    assert not sink.troubles


async def test_the_first_version_that_the_server_offers_is_used(api, follow):
    api.groups = {f"resource.k8s.io/{version}": ["deviceclasses"] for version in ("v1beta1", "v1beta2")}
    _, sink = follow(DEVICE_CLASSES)
    await eventually(lambda: sink.lists)
    assert ("list", "/apis/resource.k8s.io/v1beta2/deviceclasses") in api.requests


@pytest.mark.parametrize("cheap_to_list", [2000, 0])
async def test_catching_up_brings_what_a_lagging_watch_has_not(api, follow, monkeypatch, cheap_to_list):
    monkeypatch.setattr(reflector, "CHEAP_TO_LIST", cheap_to_list)
    api.put(PODS, pod("early"))
    backend, sink = follow(PODS, POD_GROUPS, watch=60, discovery=60)
    await eventually(lambda: api.count("watch", "pods") and POD_GROUPS in sink.lists)
    api.hold_events = True
    api.put(PODS, pod("late"))
    api.groups[POD_GROUPS.api_version] = ["podgroups"]
    api.put(POD_GROUPS, pod_group("g", 2))
    await asyncio.wait_for(backend.catch_up(), 20)
    assert (sink.names(PODS), sink.names(POD_GROUPS)) == ({"early", "late"}, {"g"})


async def test_a_large_kind_catches_up_through_its_watch(api, follow, monkeypatch):
    monkeypatch.setattr(reflector, "CHEAP_TO_LIST", 0)
    api.put(PODS, pod("early"))
    backend, sink = follow(PODS, watch=60, settle=20)
    await eventually(lambda: api.count("watch", "pods"))
    api.put(PODS, pod("late"))
    await backend.catch_up()
    assert (sink.names(PODS), sink.lists) == ({"early", "late"}, {PODS: 1})
