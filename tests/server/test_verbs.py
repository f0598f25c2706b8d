import asyncio
import io
import json

import pytest

from extender.engine.effects import Bind, Outcome, Result
from extender.memory.backend import MemoryBackend
from extender.memory.objects import node, pod, pod_group
from extender.objects.kinds import NODES, PODS
from extender.server import limits
from tests.polling import eventually
from tests.server.rig import rig_of


def refused(reply):
    return reply["FailedNodes"] | reply["FailedAndUnresolvableNodes"]


async def test_both_shapes_get_the_same_verdict_each_in_its_own_shape(rig):
    nodes = [raw | {"unknown": [1]} for raw in rig.cluster.objects(NODES)]
    by_name = await rig.filter(pod("a", 1), "cpu", "n1", "n2")
    whole = {"Pod": pod("a", 1), "NodeNames": None, "Nodes": {"metadata": {}, "items": [*nodes, nodes[1], None]}}
    by_object = await rig.call("filter", whole)

    assert (by_name["NodeNames"], by_name["Nodes"], by_name["Error"]) == (["n1", "n2"], None, "")
    assert (by_object["NodeNames"], by_object["Nodes"]["items"]) == (None, nodes[1:])
    assert "nvidia.com/gpu" in refused(by_name)["cpu"] == refused(by_object)["cpu"]
    scores = await rig.call("prioritize", {"Pod": pod("a", 1), "NodeNames": ["cpu", "n1", "n2"]})
    assert scores == await rig.call("prioritize", whole)
    assert [(each["Host"], type(each["Score"])) for each in scores] == [("cpu", int), ("n1", int), ("n2", int)]


@pytest.mark.parametrize("nodes", [{}, {"NodeNames": None}, {"NodeNames": []}, {"Nodes": {"items": None}}])
async def test_no_nodes_get_an_empty_answer(rig, nodes):
    reply = await rig.call("filter", {"Pod": pod("a", 1), **nodes})
    assert (reply["Nodes"]["items"] if "Nodes" in nodes else reply["NodeNames"]) == []
    assert (refused(reply), reply["Error"]) == ({}, "")
    assert await rig.call("prioritize", {"Pod": pod("a", 1), **nodes}) == []


async def test_odd_names_are_dropped_and_fail_nothing(rig):
    names = ["n1", "n1", "", None, "n9", '"\\']
    reply = await rig.filter(pod("a", 1), *names)
    assert (reply["NodeNames"], reply["Error"]) == (["n1"], "")
    assert {"n9", '"\\'} <= set(refused(reply))
    scores = await rig.call("prioritize", {"Pod": pod("a", 1), "NodeNames": names})
    assert [each["Host"] for each in scores] == ["n1"]


async def test_keys_match_in_any_case_and_unknown_ones_are_ignored(rig):
    shouted = {"METADATA": {"Name": "a"}, "Spec": {"CONTAINERS": pod("a", 1)["spec"]["containers"]}}
    reply = await rig.call("filter", {"pod": shouted, "nodenames": ["cpu", "n1"], "future": {"x": 1}})
    assert reply == await rig.filter(pod("a", 1), "cpu", "n1")
    assert await rig.call("bind", {"podName": "a", "podnamespace": "default", "NODE": "n1"}) == {"Error": ""}


async def test_five_thousand_whole_nodes_are_accepted(rig):
    items = [node(f"n{number}", 4) | {"padding": "x" * 2000} for number in range(5000)]
    body = json.dumps({"Pod": pod("a", 1), "Nodes": {"items": items}}).encode()
    status, reply = await rig.post("filter", data=io.BytesIO(body))
    assert (status, reply["Nodes"]["items"], len(refused(reply))) == (200, items[1:3], 4998)


@pytest.mark.parametrize(
    ("verb", "body", "problem"),
    [
        ("filter", "", "the body is empty"),
        ("filter", '{"Pod": ', "not valid JSON"),
        ("filter", "[]", "must be a JSON object"),
        ("filter", {"NodeNames": ["n1"]}, "Pod: is required"),
        ("filter", {"Pod": pod("a"), "NodeNames": "n1"}, "NodeNames: expected a list, got a string"),
        ("filter", {"Pod": pod("a"), "NodeNames": [None, 2]}, "NodeNames[1]: expected a string"),
        ("filter", {"Pod": pod("a"), "Nodes": []}, "Nodes: expected an object"),
        ("filter", {"Pod": pod("a"), "Nodes": {"items": [node("n", cpu="x")]}}, "Nodes.items[0].status.capacity.cpu"),
        ("filter", {"Pod": pod("a", cpu="1K")}, "Pod.spec.containers[0].resources.requests.cpu"),
        ("prioritize", {"Pod": pod("a", priority="high")}, "Pod.spec.priority: expected an integer"),
        ("preempt", {"Pod": pod("a"), "NodeNameToMetaVictims": {"n1": {"Pods": [1]}}}, "Victims.n1.Pods[0]"),
        ("bind", {"PodName": "a"}, "Node: is required"),
        ("bind", {"PodName": "a", "Node": "n1", "PodUID": 7}, "PodUID: expected a string"),
    ],
)
async def test_a_bad_request_names_the_field_and_changes_nothing(rig, verb, body, problem):
    status, reply = await rig.post(verb, data=body if isinstance(body, str) else json.dumps(body))
    assert status == 400 and problem in reply["Error"]
    assert rig.cluster.objects(PODS) == []
    assert await rig.metric("gangway_verb_errors_total", verb=verb) == 1


async def test_an_oversized_body_is_refused_before_it_is_sent(rig):
    reader, writer = await asyncio.open_connection(*rig.url.removeprefix("http://").split(":"))
    writer.write(f"POST /filter HTTP/1.1\r\nHost: x\r\nContent-Length: {limits.LARGEST_BODY + 1}\r\n\r\n".encode())
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_a_body_of_too_many_values_is_refused_by_its_limit(rig):
    status, reply = await rig.post("filter", data=b'{"Pod":{},"NodeNames":[' + b"{}," * 1_000_000 + b"{}]}")
    assert status == 413 and "JSON values; the limit is" in reply["Error"]


async def test_a_body_of_unstated_length_has_the_same_limit(monkeypatch):
    async def chunks():
        for _ in range(3):
            yield b" " * 1000

    monkeypatch.setattr(limits, "LARGEST_BODY", 2000)
    async with rig_of(node("n1")) as rig:
        assert (await rig.post("filter", data=chunks()))[0] == 413


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 200),  # as from curl -d
    ],
)
async def test_web_pages_are_refused_and_curl_is_not(rig, headers, status):
    await rig.filter(pod("a", 1), "n1")
    assert (await rig.post("bind", data='{"PodName": "a", "Node": "n1"}', headers=headers))[0] == status
    assert bool(rig.placements()) == (status == 200)


async def test_other_requests_are_told_what_this_port_takes(rig):
    for path, status in (("/filter", 405), ("/healthz", 404)):
        async with rig.http.get(rig.url + path) as response:
            assert response.status == status and "POST to /filter" in await response.text()


async def test_bind_is_idempotent_and_never_claims_what_did_not_happen(rig):
    await rig.filter(pod("a", 1), "n1")
    assert await rig.bind("a", "n1", uid="an-older-pod")
    assert await rig.bind("a", "n9")
    assert await rig.bind("nobody", "n1")
    assert rig.placements() == {}
    assert [await rig.bind("a", "n1") for _ in range(2)] == ["", ""]
    assert "n1" in await rig.bind("a", "n2")
    assert rig.placements() == {"a": "n1"}


async def test_preempt_takes_both_shapes_and_answers_in_uids():
    async with rig_of(node("n1", 1), node("n2", 1), pod("low", 1, nodeName="n1"), pod_group("g", 1)) as rig:
        low = rig.cluster.get(PODS, "default", "low")
        uids = {"Pods": [{"UID": low["metadata"]["uid"]}], "NumPDBViolations": 1}
        shapes = (
            {"NodeNameToMetaVictims": {"n1": uids, "n2": {"Pods": []}, "n3": None}},
            {"NodeNameToVictims": {"n1": {"Pods": [low], "NumPDBViolations": 1}}},
        )
        for shape in shapes:
            lone = await rig.call("preempt", {"Pod": pod("high", 1, priority=2_000_000_000), **shape})
            member = await rig.call("preempt", {"Pod": pod("m", 1, group="g", priority=9), **shape})
            assert (lone, member) == ({"NodeNameToMetaVictims": {"n1": uids}}, {"NodeNameToMetaVictims": {}})


def gang(size):
    return [node("n1", size, cpu=size, memory="9Ti", pods=size), pod_group("g", size)] + [
        pod(f"m{number}", 1, group="g") for number in range(size)
    ]


async def hold(rig, *numbers):
    for number in numbers:
        assert (await rig.filter({"metadata": {"name": f"m{number}"}}, "n1"))["NodeNames"] == ["n1"]
    return [asyncio.create_task(rig.bind(f"m{number}", "n1")) for number in numbers]


async def open_binds(rig, expected):
    async with asyncio.timeout(60):
        while await rig.metric("gangway_open_binds") != expected:
            await asyncio.sleep(0.01)


async def test_over_a_thousand_binds_are_held_until_the_last_arrives():
    async with rig_of(*gang(1100)) as rig:
        held = await hold(rig, *range(1099))
        await open_binds(rig, 1099)
        assert rig.placements() == {}
        assert await asyncio.gather(*held, *await hold(rig, 1099)) == [""] * 1100
        assert len(rig.placements()) == 1100


async def test_a_call_that_hung_up_does_not_count_towards_the_minimum():
    async with rig_of(*gang(2)) as rig:
        (first,) = await hold(rig, 0)
        await open_binds(rig, 1)
        first.cancel()
        await open_binds(rig, 0)
        second = asyncio.create_task(rig.bind("m1", "n1"))
        await asyncio.wait([second], timeout=0.2)
        assert rig.placements() == {}
        second.cancel()


@pytest.fixture
async def committing(monkeypatch):
    """A gang of two whose Bindings are on their way, until the event is set."""
    arrived, proceed = [], asyncio.Event()

    async def write(backend, write):
        if isinstance(write, Bind) and not write.dry_run:
            arrived.append(write)
            await proceed.wait()
        return await real_write(backend, write)

    real_write = MemoryBackend.write
    monkeypatch.setattr(MemoryBackend, "write", write)
    async with rig_of(*gang(2)) as rig:
        calls = await hold(rig, 0, 1)
        await eventually(lambda: len(arrived) == 2)
        yield rig, calls, proceed


async def test_hanging_up_does_not_cancel_a_commit(committing):
    rig, calls, proceed = committing
    for call in calls:
        call.cancel()
    await open_binds(rig, 0)
    proceed.set()
    await eventually(lambda: len(rig.placements()) == 2)


async def test_stopping_waits_for_a_commit_and_answers_it(committing):
    rig, calls, proceed = committing
    stopping = asyncio.create_task(rig.service.drain())
    await eventually(rig.service.stop_wanted.is_set)
    assert (await rig.get("/readyz"))[0] == 503
    assert (await rig.filter(pod("late"), "n1"))["Error"] and not stopping.done()
    proceed.set()
    await stopping
    assert await asyncio.gather(*calls) == ["", ""]


async def test_a_binding_whose_reply_was_lost_counts_once(monkeypatch):
    async def write(backend, write):
        outcome = await real_write(backend, write)
        return lost.pop() if isinstance(write, Bind) and lost else outcome

    real_write, lost = MemoryBackend.write, [Outcome(Result.UNKNOWN, "no reply")]
    monkeypatch.setattr(MemoryBackend, "write", write)
    async with rig_of(*gang(2), node("n2")) as rig:
        assert await asyncio.gather(*await hold(rig, 0, 1)) == ["", ""]
        assert (await rig.bind("m0", "n1"), bool(await rig.bind("m0", "n2"))) == ("", True)
        assert await rig.metric("gangway_devices", resource="nvidia.com/gpu", state="used") == 2


async def test_filter_answers_while_the_api_server_is_stalled(committing):
    rig, _, proceed = committing
    reply = await rig.filter(pod("rival", 1), "n1")
    assert (reply["NodeNames"], reply["Error"]) == ([], "")
    proceed.set()


async def test_an_exception_in_filter_fails_that_call_alone(rig, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(type(rig.service.engine), "filter", lambda *_: 1 / 0)
        assert (await rig.post("filter", json={"Pod": pod("a"), "NodeNames": ["n1"]}))[0] == 500
    assert "ZeroDivisionError" in caplog.text
    assert (await rig.filter(pod("a", 1), "n1"))["NodeNames"] == ["n1"]


async def test_what_happens_to_a_gang_is_logged(caplog):
    caplog.set_level("INFO")
    async with rig_of(node("n1", 4), pod_group("g", 1), pod("a", 1, group="g")) as rig:
        assert await rig.bind("a", "n1") == ""
        await rig.filter(pod("later"), "n1")
    assert "PodGroup default/g: Started: " in caplog.text
