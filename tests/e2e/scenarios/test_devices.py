"""Devices by Dynamic Resource Allocation, behind the real scheduler and claim controller. No driver runs."""

import contextlib
import time

import pytest

from extender.memory.objects import node, pod_group
from tests.e2e.scenarios.stage import GATED, HOSTNAME, URGENT, urgent_class
from tests.kit.dra import objects
from tests.kit.dra.objects import CHANNELS, GPUS, PARTS, asking, pod, request, reserved_for, template
from tests.kit.harness import Cluster, faults
from tests.kit.reference.allocator import results_of

pytestmark = pytest.mark.one_version

CLIQUE = "nvidia.com/gpu.clique"


@pytest.fixture(scope="module", autouse=True)
def claim_controller(control_plane):
    if control_plane.minor < 34:
        pytest.skip("resource.k8s.io/v1 is served from Kubernetes 1.34 on")
    with contextlib.closing(Cluster(control_plane)) as cluster:
        cluster.start_controllers(["resourceclaim-controller", "garbagecollector"])
        yield


@pytest.fixture(autouse=True)
def classes_and_templates(stage):
    templates = [template(f"gpus-{count}", request(count)) for count in (1, 2, 8)]
    stage.api.create_all([*map(objects.device_class, (GPUS, CHANNELS)), *templates])


def publish(stage, *slices, **gpus):
    """`n1=4` is a node with a slice of 4 GPUs. Returns once Gangway counts them."""
    stage.add_nodes(*map(node, gpus))
    slices = stage.api.create_all([*slices, *map(objects.gpu_slice, gpus, gpus.values())])
    wanted = [(raw["spec"]["nodeName"], f"dra/{raw['spec']['driver']}") for raw in slices]
    stage.wait_until(lambda: all(name in stage.devices()[host] for host, name in wanted), "Gangway has the slices")


def allocated(stage):
    claims = stage.api.list("resourceclaims")
    return sorted(f"{each['pool']}/{each['device']}" for raw in claims for each in results_of(raw))


def test_two_rival_gangs_start_one_after_the_other(stage):
    publish(stage, n1=4, n2=4)
    released = stage.gangway.metric("gangway_gangs_released_total")
    stage.api.create_all(pod_group(name, 3) for name in "ab")
    names = [f"{group}{number}" for number in range(3) for group in "ab"]
    for name in names:
        stage.api.create(pod(name, "gpus-2", group=name[0]))

    first = stage.wait_until(lambda: len(placed := stage.placements()) >= 3 and placed, "a gang starts")
    (second,) = {name[0] for name in names if name not in first}
    stage.wait_reason(second, "NoRoom", GPUS)
    assert len(allocated(stage)) == 6

    stage.kubelet.succeed(*first)
    stage.wait_bound(*names)
    assert stage.gangway.metric("gangway_gangs_released_total") == released


def test_a_gang_that_cannot_fit_allocates_nothing(stage):
    publish(stage, n1=8, n2=8)

    members = stage.submit("a", 3, 0, **asking("gpus-8"))

    stage.wait_reason("a", "NeverFits", GPUS)
    stage.wait_unschedulable(*members)
    # The scheduler puts its finalizer on a claim before it allocates it, and that would still be there.
    assert [raw["metadata"].get("finalizers") for raw in stage.api.list("resourceclaims")] == [None] * 3


def test_eight_claims_of_one_gpu_share_a_node_and_one_of_eight_binds(stage):
    publish(stage, n1=8, n2=8, n3=8, n4=8)
    small = [f"small{number}" for number in range(8)]

    stage.api.create_all(pod(name, "gpus-1") for name in small)
    assert len(set(stage.wait_bound(*small).values())) == 1

    stage.api.create(pod("large", "gpus-8"))
    stage.wait_bound("large")


def test_a_gang_with_device_plugin_gpus_and_a_channel_a_member_lands_in_one_clique(stage):
    """Each clique has the GPUs, and the first has the fewest to spare. Only the second has three channels."""
    cliques = {"a1": "a", "a2": "a", "b1": "b", "b2": "b", "b3": "b", "b4": "b"}
    stage.add_nodes(*(node(name, 4, labels={CLIQUE: clique}) for name, clique in cliques.items()))
    publish(stage, *map(objects.channel_slice, ("a1", "a2", "b1", "b3", "b4")))
    stage.api.create(template("channel", request(1, CHANNELS)))
    group = {"annotations": {"gangway.dev/required-topology": CLIQUE}}

    members = stage.submit("g", 3, 2, group=group, **asking("channel"))

    assert sorted(stage.wait_bound(*members).values()) == ["b1", "b3", "b4"]
    assert allocated(stage) == ["b1/channel-0", "b3/channel-0", "b4/channel-0"]


@pytest.mark.parametrize("scheduler_too", [False, True], ids=["Gangway", "Gangway and the scheduler"])
def test_a_kill_between_allocation_and_commit_strands_no_device(stage, scheduler_too):
    """There is one node, so the scheduler has no cause to free a claim by itself."""
    publish(stage, n1=8)
    rule = stage.inject(faults.stall, "PATCH", "/pods/a2$", times=None)
    stage.submit("a", 3, pods=0)
    stage.add_members("a", [2], 0, **asking("gpus-2"), **GATED)
    stage.add_members("a", [0, 1], 0, **asking("gpus-2"))
    stage.wait_gang("a", state="Reserved", held=2)
    assert len(allocated(stage)) == 4

    if scheduler_too:
        stage.scheduler.kill()
    stage.gangway.kill()
    stage.delete("a2")
    rule.lift()
    if scheduler_too:
        assert sum(bool(reserved_for(raw)) for raw in stage.api.list("resourceclaims")) == 2
        stage.scheduler.start(wait=False)
    stage.gangway.start()

    stage.wait_until(lambda: not allocated(stage), "every device is free")
    stage.api.create(pod("whole", "gpus-8"))
    assert stage.wait_bound("whole") == stage.placements()


def test_a_gang_preempts_for_claims(stage):
    publish(stage, n1=2, n2=2, n3=2)
    stage.api.create(urgent_class())
    stage.api.create_all(pod(f"on-{host}", "gpus-2", nodeSelector={HOSTNAME: host}) for host in ("n1", "n2"))
    stage.api.create(pod("on-n3", "gpus-2", nodeSelector={HOSTNAME: "n3"}, **URGENT))
    stage.kubelet.run(*stage.wait_bound("on-n1", "on-n2", "on-n3"))

    members = stage.submit("a", 2, 0, **asking("gpus-2"), **URGENT)

    stage.wait_until(lambda: stage.terminating() == ["on-n1", "on-n2"], "the victims are evicted")
    stage.wait_gang("a", state="Preempting")
    stage.kubelet.finish_deletions()
    assert sorted(stage.wait_bound(*members).values()) == ["n1", "n2"]
    assert set(stage.evictions()) == {"on-n1", "on-n2"}


@pytest.fixture
def newest(control_plane):
    if control_plane.minor < 36:
        pytest.skip("shared counters and binding conditions are on by default from Kubernetes 1.36")


def test_a_gang_preempts_for_a_partition_and_evicts_on_one_card_only(newest, stage):
    sizes = [template(f"q{size}", objects.partition(size)) for size in (1, 2)]
    stage.api.create_all([objects.device_class(PARTS), urgent_class(), *sizes])
    stage.add_nodes(node("n1"))
    publish(stage, *objects.partition_slices("n1", 2))
    for number in range(8):
        stage.api.create(pod(f"low{number}", "q1", **URGENT if number == 7 else {}))
        stage.kubelet.run(*stage.wait_bound(f"low{number}"))

    members = stage.submit("a", 1, 0, **asking("q2"), **URGENT)

    stage.wait_gang("a", state="Preempting")
    stage.wait_until(lambda: len(stage.terminating()) >= 2, "the victims are evicted")
    assert stage.terminating() in (["low0", "low1"], ["low2", "low3"], ["low4", "low5"])
    stage.kubelet.finish_deletions()
    stage.wait_bound(*members)
    assert len(allocated(stage)) == 7


def test_the_first_alternative_is_taken_although_the_second_would_pack_better(stage):
    stage.api.create(template("either", objects.first_available(request(2), request(1))))
    publish(stage, small=1, large=8)

    stage.api.create(pod("p", "either"))

    assert stage.wait_bound("p") == {"p": "large"}


def test_a_gang_keeps_its_room_while_its_devices_are_attached(newest, stage):
    conditions = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
    stage.add_nodes(node("n1"))
    publish(stage, objects.resource_slice("n1", [objects.gpu("n1", 0), objects.gpu("n1", 1, **conditions)]))
    released = stage.gangway.metric("gangway_gangs_released_total")
    stage.api.create_all([pod_group("a", 2, scheduleTimeoutSeconds=2), *(pod(it, "gpus-1", group="a") for it in "xy")])

    stage.wait_reason("a", "Starting", "to report Attached")
    time.sleep(4)  # twice the gang's timeout
    (late,) = (raw for raw in stage.api.list("resourceclaims") if results_of(raw)[0]["device"] == "gpu-1")
    attached = {"type": "Attached", "status": "True", "reason": "Done", "message": ""}
    attached["lastTransitionTime"] = late["metadata"]["creationTimestamp"]
    devices = [{"driver": GPUS, "pool": "n1", "device": "gpu-1", "conditions": [attached]}]
    stage.api.patch_status("resourceclaims", late["metadata"]["name"], {"devices": devices})

    stage.wait_bound("x", "y")
    assert stage.gangway.metric("gangway_gangs_released_total") == released
