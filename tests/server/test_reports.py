"""What the status API says of nodes and lone pods, and that its long lists leave the loop to the verbs."""

import asyncio
import itertools

import orjson
import pytest

from extender.engine.reports.gangs import gang_reports
from extender.engine.reports.nodes import node_reports
from extender.engine.reports.pods import waiting_pod_reports
from extender.memory.objects import GPU, node, pod
from extender.objects.kinds import NODES, PODS
from extender.server import listing
from tests.kit.builders.constraints import mounting
from tests.kit.builders.quotas import queue, quota
from tests.kit.model import Model
from tests.server.clusters import A100, CORDONED, H100, MODEL, gang, tainted
from tests.server.rig import rig_of


def report_of(*objects):
    model = Model()
    model.add(*objects)
    return next(node_reports(model.engine))


@pytest.mark.parametrize(
    ("spec", "status"),
    [
        ({}, "Ready"),
        (tainted(GPU), "Ready"),
        (tainted("node.kubernetes.io/unreachable", "PreferNoSchedule"), "Ready"),
        (CORDONED, "Cordoned"),
        (CORDONED | tainted("node.kubernetes.io/unreachable", "NoExecute"), "Unreachable"),
        (tainted("node.kubernetes.io/not-ready"), "NotReady"),
        (tainted("ToBeDeletedByClusterAutoscaler"), "Deleting"),
        (tainted("node.kubernetes.io/disk-pressure"), "UnderPressure"),
    ],
)
def test_only_a_node_in_use_has_free_devices(spec, status):
    report = report_of(node("n1", 8, **spec), pod("p", 3, nodeName="n1"))
    counts = [report["devices"][GPU][state] for state in ("used", "free", "unavailable")]
    assert (report["status"], counts) == (status, [3, 5, 0] if status == "Ready" else [3, 0, 5])


@pytest.mark.parametrize(
    ("mode", "keepers", "kept"),
    [
        ("enforce", [quota("default", 12, keep=f"{GPU}=12")], [5, 4, 0, 0]),  # it uses 3 of them
        ("enforce", [quota("other", 12, keep=f"{GPU}=12")], [5, 7, 0, 0]),
        ("enforce", [quota("other", 99, keep=f"{GPU}=99")], [5, 8, 8, 0]),
        ("enforce", [queue("q", guarantee=2), quota("other", 1, keep=f"{GPU}=1")], [3, 0, 0, 0]),
        ("enforce", [quota("other", {f"{GPU}@{H100}": 2}, keep=f"{GPU}@{H100}=2")], [0, 0, 2, 0]),
        ("enforce", [quota("other", {GPU: 3, f"{GPU}@{H100}": 2}, keep=f"{GPU}=3,{GPU}@{H100}=2")], [1, 0, 2, 0]),
        ("enforce", [quota("other", 12)], [0, 0, 0, 0]),
        ("report", [quota("other", 12, keep=f"{GPU}=12")], [0, 0, 0, 0]),
    ],
)
def test_idle_room_that_quotas_keep_is_not_free(mode, keepers, kept):
    model = Model({"quotas": {"mode": mode}})
    model.add(*(node(name, 8, labels={MODEL: its}) for name, its in (("n1", A100), ("n2", A100), ("n3", H100))))
    model.add(node("n4", 8, **CORDONED), pod("p", 3, nodeName="n1"), *keepers)
    counts = [report["devices"][GPU] for report in node_reports(model.engine)]
    assert [each["kept"] for each in counts] == kept
    assert [each["kept"] + each["free"] for each in counts] == [5, 8, 8, 0]


@pytest.mark.parametrize(
    ("device", "label"),
    [
        (GPU, MODEL),
        (GPU, "cloud.google.com/gke-accelerator"),
        (GPU, "karpenter.k8s.aws/instance-gpu-name"),
        ("nvidia.com/gpu.shared", MODEL),
        ("amd.com/gpu", "amd.com/gpu.product-name"),
    ],
)
def test_the_model_is_that_of_the_device_it_describes(device, label):
    raw = node("n1", 8, device=device, resources={"example.com/nic": 2}, labels={label: "x1"})
    assert report_of(raw)["models"] == {device: "x1"}


def test_a_lone_pod_has_the_reason_that_applies():
    model = Model(n1=4)
    model.run("busy", 1, "n1")
    gated, claim = {"schedulingGates": [{"name": "a.example/b"}]}, {"volumes": mounting("absent")}
    model.add(pod("large", 4), pod("huge", 5), pod("gated", **gated), pod("mounts", **claim))
    assert {row["name"]: row["reason"]["code"] for row in waiting_pod_reports(model.engine) if row} == {
        "large": "NoRoom",
        "huge": "NeverFits",
        "gated": "SchedulingGated",
        "mounts": "ClaimMissing",
    }


async def test_a_pod_behind_a_gangs_room_is_told_so_and_unknown_things_are_errors():
    async with rig_of(node("n1", 4, labels={"pool": "a"}), *gang("a", 2, 2), pod("late", 1)) as rig:
        assert [row["reason"]["code"] for row in (await rig.get("/api/v1/waiting-pods"))[1]["items"]] == ["RoomHeld"]
        assert "labels" not in (await rig.get("/api/v1/nodes"))[1]["items"][0]
        assert (await rig.get("/api/v1/nodes?labels=true"))[1]["items"][0]["labels"]["pool"] == "a"
        assert await rig.get("/api/v1/nodes?labels=pool") == (400, {"error": "labels is true or false, not 'pool'"})
        assert await rig.get("/api/v1/nodes/n2") == (404, {"error": "no node 'n2'"})
        assert await rig.get("/api/v1/gangs/a") == (404, {"error": "no gang with the id 'a'"})


@pytest.mark.parametrize("rows_of", [node_reports, gang_reports, waiting_pod_reports])
def test_everything_may_vanish_between_two_rows(rows_of):
    model = Model(n1=4, n2=4, n3=4)
    model.add(*gang("a", 2, 4), *gang("b", 2, 4), *gang("c", 1, 8), pod("x", 8), pod("y", 9), pod("z", 10))
    rows = filter(None, rows_of(model.engine))
    next(rows)
    for kind in (PODS, NODES):
        model.remove(*(raw["metadata"]["name"] for raw in model.api.objects(kind)), kind=kind)
    model.add(*(node(f"new-{number}", 2) for number in range(20)))
    assert len(list(rows)) == 2


async def test_a_slow_list_is_built_in_slices_and_once_for_all_viewers(monkeypatch):
    ticks, built, role = itertools.count(), [], "standby"
    monkeypatch.setattr(listing.time, "thread_time", lambda: next(ticks))  # each row takes a second

    def rows():
        for number in range(5):
            built.append(number)
            yield number or None

    slow = listing.Listing(rows, lambda: role)
    viewers = asyncio.gather(slow.body(), slow.body())
    await asyncio.sleep(0)
    assert built == [0]
    assert [orjson.loads(body) for body in await viewers] == [{"items": [1, 2, 3, 4]}] * 2
    assert len(built) == 5

    role = "leader"
    await slow.body()
    assert len(built) == 10


async def test_nobody_is_told_to_delete_a_node_that_is_gone():
    async with rig_of(node("n1", 8), *gang("hurt", 2, 8, nodes=["n1", "gone"])) as rig:
        assert (await rig.get("/api/v1/gangs/default/hurt"))[1]["reason"]["remedy"].startswith("The node is gone")
