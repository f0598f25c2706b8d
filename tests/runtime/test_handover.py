"""Two services on one cluster in memory. The test holds the first one's Bindings, and reads the Lease for both."""

import asyncio
import contextlib
import time

import pytest

from extender.config import Config
from extender.engine.effects import Bind, Fence, Outcome, Result
from extender.memory.api import MemoryCluster
from extender.memory.objects import GPU, node, pod
from extender.objects.kinds import NODES, PODS
from extender.runtime import fencing
from extender.runtime.service import Service, clock
from tests.polling import eventually


class Replica:
    """A backend that learns of changes only by catching up."""

    def __init__(self, cluster):
        self.cluster, self.sent, self.before = cluster, [], {}
        self.service = Service(Config(), self, elected=True)

    async def follow(self, kinds, sink):
        self._kinds, self._sink = kinds, sink
        await self.catch_up()
        await asyncio.Event().wait()

    async def catch_up(self):
        for kind in self._kinds:
            self._sink.begin_list(kind)
            for raw in self.cluster.objects(kind):
                self._sink.put(kind, raw)
            self._sink.end_list(kind)

    async def write(self, write):
        self.sent.append(write)
        hook = self.before.get(type(write))
        return (hook and await hook()) or self.cluster.apply(write)

    def read_lease(self, shows):
        leadership, now = self.service.leadership, time.monotonic()
        match shows:
            case "ours":
                leadership.confirm("ours", now, until=now + 600)
            case "released":
                leadership.release(now)
            case "taken":
                leadership.lose()
        leadership.reading_wanted.clear()
        leadership.reading_ended()
        self.service.reconsider()

    async def answer_next_read(self, shows):
        await eventually(self.service.leadership.reading_wanted.is_set)
        self.read_lease(shows)

    async def lead(self):
        await eventually(lambda: self.service.view.synced)
        self.read_lease("ours")
        await eventually(lambda: self.service.engine.active)
        await self.catch_up()

    def bind(self, name):
        return asyncio.create_task(self.service.bind("default", name, "", "n1"))

    def has_room_for(self, name):
        return bool(self.service.filter(self.cluster.get(PODS, "default", name), ["n1"]).passed)

    def targets(self, kind):
        return [write.target.name for write in self.sent if isinstance(write, kind)]


@pytest.fixture
def cluster():
    cluster = MemoryCluster(clock)
    cluster.create(NODES, node("n1", 4))
    for name in "ab":
        cluster.create(PODS, pod(name, 4))
    return cluster


@pytest.fixture
async def replicas(cluster):
    pair = Replica(cluster), Replica(cluster)
    async with contextlib.AsyncExitStack() as stack:
        for each in pair:
            await stack.enter_async_context(each.service.running())
        yield pair
        for each in pair:
            each.read_lease("taken")
    assert not any(each.service.failure for each in pair)


def bound(cluster):
    return [raw["metadata"]["name"] for raw in cluster.objects(PODS) if raw["spec"].get("nodeName")]


async def send_a_binding_that_waits(old):
    """Returns the bind call, and the event that lets the Binding arrive."""
    arrival = asyncio.Event()

    async def wait():
        await arrival.wait()

    old.before[Bind] = wait
    await old.lead()
    call = old.bind("a")
    await old.answer_next_read("ours")
    await eventually(lambda: old.targets(Bind))
    return call, arrival


async def test_a_late_binding_is_void_and_is_not_renewed_by_a_leader_that_has_not_heard(cluster, replicas):
    old, new = replicas
    call, arrival = await send_a_binding_that_waits(old)
    await new.lead()
    rival = new.bind("b")
    await new.answer_next_read("ours")
    assert await rival == ""

    arrival.set()
    await old.answer_next_read("taken")

    assert "no longer leads" in await call
    assert bound(cluster) == ["b"]


async def test_a_binding_that_lands_just_before_the_fence_is_counted(cluster, replicas):
    old, new = replicas
    call, arrival = await send_a_binding_that_waits(old)

    async def let_it_land():
        arrival.set()
        await call

    new.before[Fence] = let_it_land
    await new.lead()
    assert bound(cluster) == ["a"] and not new.has_room_for("b")


async def test_a_leader_that_has_not_heard_sends_no_binding_for_a_version_after_the_fence(cluster, replicas):
    old, new = replicas
    await old.lead()
    await new.lead()
    await old.catch_up()
    call = old.bind("a")
    await old.answer_next_read("taken")
    assert await call and not old.targets(Bind)


async def test_only_pods_that_an_earlier_leader_could_bind_are_fenced(cluster, replicas):
    cluster.create(PODS, pod("running", nodeName="n1"))
    cluster.create(PODS, pod("gated", schedulingGates=[{"name": "example.com/gate"}]))
    cluster.create(PODS, pod("theirs", scheduler="default-scheduler"))
    await replicas[0].lead()
    assert replicas[0].targets(Fence) == ["a", "b"]


async def test_a_full_cluster_is_taken_over_with_no_write_and_room_that_opens_later_needs_none(cluster, replicas):
    cluster.create(PODS, pod("running", 1, nodeName="n1"))
    new = replicas[0]
    await new.lead()
    cluster.delete(PODS, "default", "running")
    await new.catch_up()
    assert new.has_room_for("b") and not new.sent


async def test_room_that_opens_during_the_fencing_is_one_that_the_old_leader_cannot_use(cluster, replicas):
    old, new = replicas
    cluster.create(PODS, pod("running", 4, nodeName="n1"))
    cluster.create(PODS, pod("small"))
    await old.lead()

    async def free_the_node():
        cluster.delete(PODS, "default", "running")
        await old.catch_up()
        await new.catch_up()

    new.before[Fence] = free_the_node
    await new.lead()
    call = old.bind("a")
    await old.answer_next_read("taken")
    assert await call and not old.targets(Bind)
    assert new.targets(Fence) == ["small"]


def resize(cluster, gpus, *fields):
    cluster.update(NODES, "", "n1", {"status": {field: {GPU: str(gpus)} for field in fields}})


DETOURS = {
    "cordoned": (
        lambda cluster: cluster.update(NODES, "", "n1", {"spec": {"unschedulable": True}}),
        lambda cluster: cluster.update(NODES, "", "n1", {"spec": {"unschedulable": False}}),
    ),
    "filled by another scheduler": (
        lambda cluster: cluster.create(PODS, pod("theirs", 4, nodeName="n1", scheduler="default-scheduler")),
        lambda cluster: cluster.delete(PODS, "default", "theirs"),
    ),
    "with a failed device": (
        lambda cluster: resize(cluster, 3, "allocatable"),
        lambda cluster: resize(cluster, 4, "allocatable"),
    ),
    "without its device plugin": (
        lambda cluster: resize(cluster, 0, "allocatable", "capacity"),
        lambda cluster: resize(cluster, 4, "allocatable", "capacity"),
    ),
    "gone": (lambda cluster: cluster.delete(NODES, "", "n1"), lambda cluster: cluster.create(NODES, node("n1", 4))),
}


@pytest.mark.parametrize("successor", ["a standby", "a new process"])
@pytest.mark.parametrize("detour", DETOURS)
async def test_a_late_binding_is_void_though_its_node_had_no_room_at_the_takeover(cluster, replicas, detour, successor):
    old, new = replicas
    call, arrival = await send_a_binding_that_waits(old)
    there, back = DETOURS[detour]
    there(cluster)
    async with contextlib.AsyncExitStack() as stack:
        if successor == "a new process":
            new = Replica(cluster)
            await stack.enter_async_context(new.service.running())
        await new.lead()
        back(cluster)
        await new.catch_up()
        await eventually(lambda: new.service.engine.active)
        await new.catch_up()
        rival = new.bind("b")
        await new.answer_next_read("ours")
        assert await rival == ""

        arrival.set()
        await old.answer_next_read("taken")
        assert await call and bound(cluster) == ["b"]
        new.read_lease("taken")
    assert not new.service.failure


async def test_a_pod_that_cannot_be_fenced_delays_a_takeover_but_does_not_prevent_it(replicas, monkeypatch, caplog):
    async def refuse():
        return Outcome(Result.REFUSED, "denied by a policy")

    monkeypatch.setattr(fencing, "OLD_LEADERS_BINDING_SECONDS", 0.2)
    new, began = replicas[0], time.monotonic()
    new.before[Fence] = refuse
    await new.lead()
    assert time.monotonic() - began >= 0.2
    assert "pod default/a cannot be fenced" in caplog.text
