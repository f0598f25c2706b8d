"""The service on the Kubernetes backend: when it is ready, and when it acts."""

import contextlib
import socket
import time
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from extender.config import Config
from extender.kube import checks, lease, version
from extender.kube.backend import KubeBackend
from extender.memory.objects import node, pod
from extender.objects.kinds import NODES, PODS
from extender.runtime.service import Service
from tests.kube import fake_api
from tests.kube.test_reflector import QUICK
from tests.polling import eventually

OURS = f"{socket.gethostname()}_1"


@pytest.fixture
def start(api, client, monkeypatch):
    monkeypatch.setattr(lease, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(checks, "CHECK_SECONDS", 0.05)
    api.put(NODES, node("n1", 4))

    @contextlib.asynccontextmanager
    async def start(elected=False):
        backend = KubeBackend(client, QUICK)
        async with Service(Config(), backend, elected=elected).running() as service:
            service.keep_running("permissions", checks.check_permissions(client, backend, service))
            if elected:
                service.keep_running("lease", lease.follow_lease(client, "ours", "gangway", service))
            yield service
            assert not service.failure

    return start


def held_by(holder, age=0, turn=0):
    async def answer(request):
        renewed = datetime.now(UTC) - timedelta(seconds=age)
        spec = {"holderIdentity": holder, "renewTime": f"{renewed:%Y-%m-%dT%H:%M:%S.%fZ}"}
        return web.json_response({"spec": spec | {"leaseDurationSeconds": 15, "leaseTransitions": turn}})

    return answer


async def more_polls(api):
    polls = api.count("GET", "/leases/")
    await eventually(lambda: api.count("GET", "/leases/") > polls + 5)


async def test_nothing_is_permitted_until_every_kind_is_listed(api, start):
    fault = api.inject("list", "/persistentvolumes$", fake_api.status(403), forever=True)
    async with start() as service:
        await eventually(lambda: len(service.problems()) == 1)
        assert service.problems()[0].startswith("forbidden to list persistentvolumes")
        verdict = service.filter(pod("a", 1), ["n1"])
        assert verdict.error and not verdict.passed and await service.bind("default", "a", "a", "n1")
        fault.clear()
        await eventually(lambda: not service.problems())
        assert service.filter(pod("a", 1), ["n1"]).passed == ["n1"]


async def test_a_lost_view_stops_the_service_until_it_is_back(api, start):
    async with start() as service:
        await eventually(lambda: service.engine.active)
        fault = api.inject("watch", "/pods$", fake_api.status(403), forever=True)
        await eventually(lambda: not service.engine.active)
        assert service.problems()[0].startswith("forbidden to watch pods")
        fault.clear()
        await eventually(lambda: service.engine.active)


async def test_a_lost_permission_to_write_fails_readiness_by_name(api, start):
    async def review(request):
        asked = (await request.json())["spec"]["resourceAttributes"]
        return web.json_response({"status": {"allowed": asked["subresource"] != "binding"}})

    async with start() as service:
        await eventually(lambda: not service.problems())
        fault = api.inject("POST", "accessreviews", review, forever=True)
        assert await eventually(service.problems) == ["forbidden to create pods/binding"]
        assert service.engine.active and not service.problems(exclude=["permissions"])
        fault.clear()
        await eventually(lambda: not service.problems())


@pytest.mark.parametrize(
    "answer",
    [held_by("other_1"), held_by(f"{socket.gethostname()}-2_1"), held_by(""), held_by(OURS, 11), fake_api.status(404)],
    ids=["another host", "a longer hostname", "released", "not renewed", "absent"],
)
async def test_a_standby_is_ready_and_writes_nothing(api, start, answer):
    api.put(PODS, pod("waiting", 1))
    api.inject("GET", "/leases/", answer, forever=True)
    async with start(elected=True) as service:
        await eventually(lambda: not service.problems())
        await more_polls(api)
        assert not service.engine.active and await service.bind("default", "waiting", "waiting", "n1")
    assert api.count("PATCH", "") + api.count("POST", "/namespaces/") == 0


async def test_a_new_leader_catches_up_before_it_acts(api, start):
    answers = api.inject("GET", "/leases/", held_by("other_1"), forever=True)
    async with start(elected=True) as service:
        await eventually(lambda: not service.problems())
        api.hold_events = True
        api.put(PODS, pod("bound-by-the-old-leader", 4, nodeName="n1"))
        answers[0] = held_by(OURS)
        await eventually(lambda: service.engine.active)
        assert service.filter(pod("a", 1), ["n1"]).passed == []


async def test_a_restarted_scheduler_starts_a_new_term(api, start):
    answers = api.inject("GET", "/leases/", held_by(OURS), forever=True)
    async with start(elected=True) as service:
        await eventually(lambda: service.engine.active)
        lists = api.count("list", "/pods")
        answers[0] = held_by(OURS + "2")
        await eventually(lambda: api.count("list", "/pods") > lists and service.engine.active)


@pytest.mark.parametrize("then", [held_by("other_1"), fake_api.status(500), fake_api.status(403), fake_api.half_open])
async def test_a_leader_stops_when_the_lease_is_lost_or_cannot_be_confirmed(api, start, monkeypatch, then):
    answers = api.inject("GET", "/leases/", held_by(OURS), forever=True)
    async with start(elected=True) as service:
        await eventually(lambda: service.engine.active)
        monkeypatch.setattr(lease, "LONGEST_UNCONFIRMED_SECONDS", 0.3)
        await more_polls(api)
        answers[0] = then
        await eventually(lambda: not service.engine.active)
        assert service.leadership.term is None


@pytest.mark.parametrize(("server", "skew"), [("v1.31.4-eks-2d5f260", 0), ("v1.30.2+k3s1", -1), ("v1.34", 3)])
async def test_skew_is_the_servers_minor_version_less_the_schedulers(api, client, start, server, skew):
    api.inject("GET", "/version", fake_api.reply({"gitVersion": server}), forever=True)
    async with start() as service:
        service.keep_running("version", checks.check_version_skew(client, checks.minor_of("1.31.0"), service))
        await eventually(lambda: service.version_skew is not None)
        assert service.version_skew == skew


async def test_the_rules_follow_an_upgrade_of_the_api_server(api, client, start, monkeypatch):
    monkeypatch.setattr(version, "CHECK_SECONDS", 0.01)
    answers = api.inject("GET", "/version", fake_api.reply({"gitVersion": "v1.31.4"}), forever=True)
    async with start() as service:
        service.keep_running("version", version.follow_server_version(client, service))
        await eventually(lambda: service.engine.parts.cluster.minor == 31)
        answers[0] = fake_api.reply({"gitVersion": "v1.32.0"})
        await eventually(lambda: service.engine.parts.cluster.minor == 32)


@pytest.mark.parametrize(
    ("then", "safe"),
    [(held_by(OURS), True), (held_by(""), True), (held_by("", turn=1), False), (held_by(OURS, turn=2), False)],
    ids=["kept", "released", "released by a successor", "lost and regained"],
)
async def test_a_read_of_the_lease_tells_whether_anyone_has_led_since(api, start, then, safe):
    answers = api.inject("GET", "/leases/", held_by(OURS), forever=True)
    async with start(elected=True) as service:
        term = await eventually(lambda: service.leadership.term)
        answers[0] = then
        assert await service.leadership.had_no_successor(term, time.monotonic()) is safe
