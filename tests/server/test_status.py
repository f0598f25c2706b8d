import asyncio
import re
from pathlib import Path

import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from tests.polling import eventually
from tests.server.rig import rig_of


async def test_the_api_and_the_metrics_follow_two_gangs():
    members = [pod(f"{group}{number}", 2, group=group) for group in "ab" for number in (1, 2)]
    async with rig_of(node("n1", 4), pod_group("a", 2), pod_group("b", 2), *members) as rig:
        for member in members:
            await rig.filter(member, "n1")
        assert await rig.metric("gangway_devices", resource=GPU, state="reserved") == 4
        assert await asyncio.gather(rig.bind("a1", "n1"), rig.bind("a2", "n1")) == ["", ""]

        _, gangs = await rig.get("/api/v1/gangs")
        assert {each["name"]: each["state"] for each in gangs["items"]} == {"a": "Started", "b": "Queued"}
        assert (await rig.get("/api/v1/gangs/default/b"))[1]["state"] == "Queued"
        assert (await rig.get("/api/v1/gangs/default/c"))[0] == 404
        assert [each["name"] for each in (await rig.get("/api/v1/nodes"))[1]["items"]] == ["n1"]
        _, status = await rig.get("/api/v1/status")
        assert (status["leader"], status["ready"], status["nodes"], status["pods"]) == (True, True, 1, 4)

        assert await rig.metric("gangway_gangs", state="Queued") == 1
        assert await rig.metric("gangway_gangs_started_total") == 1
        assert await rig.metric("gangway_gang_wait_seconds_count") == 1
        assert await rig.metric("gangway_pods_refused_total") == 2
        assert await rig.metric("gangway_api_writes_total", write="bind", result="done") == 2
        assert await rig.metric("gangway_verb_duration_seconds_count", verb="filter") == 4


async def test_the_documented_metrics_are_the_exported_ones(rig):
    rig.service.version_skew = 0
    exported = set(re.findall(r"^# TYPE (gangway_\w+)", (await rig.get("/metrics"))[1], re.MULTILINE))
    page = (Path(__file__).parents[2] / "docs/metrics.md").read_text()
    assert set(re.findall(r"^\| `(gangway_\w+)", page, re.MULTILINE)) == exported


async def test_the_status_port_takes_no_verb(rig):
    for path in ("/bind", "/api/v1/gangs"):
        async with rig.http.post(rig.status_url + path, json={}) as response:
            assert response.status in (404, 405)


@pytest.mark.parametrize(("host", "status"), [("localhost:1", 200), ("[::1]:1", 200), ("rebound.test:1", 403)])
async def test_on_loopback_the_api_answers_only_to_local_names(rig, host, status):
    assert (await rig.get("/api/v1/nodes", headers={"Host": host}))[0] == status
    assert (await rig.get("/metrics", headers={"Host": host}))[0] == 200


async def test_an_exception_in_background_work_is_loud_and_ends_the_service(monkeypatch, caplog):
    async with rig_of(node("n1")) as rig:
        assert await rig.get("/healthz") == await rig.get("/readyz") == (200, "ok\n")
        monkeypatch.setattr(type(rig.service.engine), "step", lambda _: 1 / 0)
        await rig.filter(pod("a"), "n1")
        await eventually(rig.service.stop_wanted.is_set)
        status, text = await rig.get("/healthz")
        assert status == 503 and "ZeroDivisionError" in text and "Traceback" in caplog.text
        assert await rig.bind("a", "n1") and rig.placements() == {}
