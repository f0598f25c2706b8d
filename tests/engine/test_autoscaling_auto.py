"""At the defaults, the policy's gate hides no demand from an autoscaler, and a cluster without one notices nothing."""

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from extender.objects.fields import NODE
from extender.objects.schema import conform
from tests.kit.builders.quotas import quota
from tests.kit.model.autoscaler import Pool
from tests.kit.model.gate_policy import CONFIG, GatePolicy
from tests.kit.reference.objects import name_of
from tests.kit.reference.world import gates_of
from tests.kit.rigs.cloud import Cloud

IN_A_CLOUD = {"providerID": "aws:///eu-west-1a/i-0123"}


def gating(*pools, mode="auto", **first_node):
    """A full cluster, in which the policy gates every new pod of the namespace."""
    cloud = Cloud(mode, *pools, nodes=[node("n1", 8, **first_node)], config={"gate": CONFIG | {"minWaitingPods": 1}})
    cloud.plug(GatePolicy(cloud))
    cloud.run("old", 8, "n1")
    cloud.add(pod("hopeless", 16))
    cloud.advance(2)
    return cloud


def shown(cloud, prefix):
    return sum(name_of(raw).startswith(prefix) and not gates_of(raw) for raw in cloud.api.objects(kinds.PODS))


def jobs(count, gpus=8):
    for number in range(count):
        raw = pod(f"job{number}", gpus)
        raw["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "job", "uid": f"{number}", "controller": True}]
        yield raw


def sweep(count):
    return (pod(f"job{number}", 8) for number in range(count))


def gangs(count):
    for number in range(count // 4):
        yield pod_group(f"gang{number}", 4)
        yield from (pod(f"job{number}-{member}", 8, group=f"gang{number}") for member in range(4))


WORK = pytest.mark.parametrize("work", [jobs, sweep, gangs])


@WORK
def test_nothing_is_shown_where_no_autoscaler_can_run(work):
    cloud = gating()
    cloud.add(*work(20))
    cloud.advance(60)
    assert shown(cloud, "job") == 0


@WORK
def test_a_pool_at_its_limit_leaves_most_of_the_queue_gated(work):
    cloud = gating(Pool(0), **IN_A_CLOUD)
    cloud.advance(900)  # until its one node is no longer new
    cloud.add(*work(160))
    cloud.advance(60)
    assert shown(cloud, "job") == 100


@WORK
def test_an_autoscaler_buys_for_all_of_a_gated_queue_in_a_few_rounds(work):
    cloud = gating(Pool(500), **IN_A_CLOUD)
    cloud.add(*work(160))
    assert shown(cloud, "job") == 0
    cloud.advance(90)
    assert len(cloud.bound("job")) == len(cloud.autoscaler.bought) == 160


@WORK
@pytest.mark.parametrize("mode", ["auto", "pods"])
def test_nothing_is_bought_beyond_a_quota(work, mode):
    cloud = gating(Pool(500), mode=mode, **IN_A_CLOUD)
    cloud.add(quota("default", 0, 8 + 8 * 8), *work(40))
    cloud.remove("hopeless")
    cloud.advance(120)
    assert len(cloud.bound("job")) == len(cloud.autoscaler.bought) == 8


def test_work_that_no_pool_suits_hides_no_other():
    cloud = gating(Pool(5), **IN_A_CLOUD)
    cloud.add(*(pod(f"odd{number}", 8, nodeSelector={"pool": "none"}) for number in range(120)), *sweep(2))
    cloud.advance(60)
    assert len(cloud.bound("job")) == 2


def test_work_that_no_pool_suits_uses_up_its_quota_only_for_a_while():
    cloud = gating(Pool(5), **IN_A_CLOUD)
    cloud.remove("hopeless")
    cloud.add(quota("default", 0, 24), *(pod(f"odd{number}", 8, nodeSelector={"pool": "none"}) for number in range(4)))
    cloud.advance(20)
    cloud.add(*sweep(4))
    cloud.advance(1000)
    assert (shown(cloud, "odd"), len(cloud.bound("job")), len(cloud.autoscaler.bought)) == (2, 2, 2)


def test_pods_that_differ_a_little_are_one_kind():
    cloud = gating(Pool(0), **IN_A_CLOUD)
    cloud.advance(900)
    cloud.add(*(pod(f"job{number}", 8, memory=f"{5000 + number}Mi") for number in range(130)))
    cloud.advance(20)
    assert shown(cloud, "job") == 100


def test_further_members_are_shown_only_within_the_quota():
    cloud = gating(Pool(50), **IN_A_CLOUD)
    cloud.remove("hopeless")
    cloud.add(quota("default", 0, 8 + 4 * 8))
    cloud.gang("job", [8] * 30, minimum=2)
    cloud.advance(200)
    assert shown(cloud, "job") == len(cloud.bound("job")) == len(cloud.autoscaler.bought) == 4


def test_a_new_node_that_does_not_suit_a_gang_earns_it_no_room():
    cloud = Cloud("auto", nodes=[node("n1", 8, **IN_A_CLOUD)])
    cloud.gang("a", [8, 8, 8])
    cloud.advance(20)
    cloud.add(node("web", 0, **IN_A_CLOUD))
    cloud.advance(20)
    assert (cloud.reason("a")["code"], cloud.holds) == ("NeverFits", [])


def test_gangs_beyond_the_few_that_ask_are_still_seen_if_the_policy_gated_them():
    cloud = gating(Pool(0), mode="pods")
    cloud.add(*gangs(40))
    cloud.advance(20)
    assert shown(cloud, "job") == 40


@pytest.mark.parametrize(("labels", "asks"), [({}, False), ({"karpenter.sh/nodepool": "gpus"}, True)])
def test_no_room_is_held_for_an_autoscaler_that_has_given_no_sign(labels, asks):
    cloud = Cloud("auto", nodes=[node("n1", 8, labels=labels, **IN_A_CLOUD)])
    cloud.gang("a", [8, 8])
    cloud.advance(20)
    assert (cloud.reason("a")["code"] == "AwaitingNodes", bool(cloud.holds)) == (asks, asks)


def test_a_gang_asks_and_holds_from_when_a_node_has_come():
    cloud = Cloud("auto", nodes=[node("n1", 8, **IN_A_CLOUD)])
    cloud.gang("a", [8, 8, 8])
    cloud.advance(20)
    cloud.add(node("n2", 8, **IN_A_CLOUD))
    cloud.add(pod("small", 1))
    assert (cloud.reason("a")["code"], cloud.bound()) == ("AwaitingNodes", {})


def test_nobody_is_told_to_wait_for_nodes_long_after_the_last_has_come():
    cloud = Cloud("auto", nodes=[node("n1", 8, **IN_A_CLOUD)])
    cloud.run("old", 8, "n1")
    cloud.add(pod("large", 8))
    cloud.advance(20)
    cloud.run("another", 8, "n2")
    cloud.add(node("n2", 8, **IN_A_CLOUD))
    (waiter,) = cloud.engine.parts.lone
    assert waiter.cause.code == "AwaitingNodes"
    cloud.advance(910)
    assert waiter.cause.code == "NoRoom"


def test_a_snapshot_names_the_provider_and_not_the_machine():
    assert conform(node("n1", **IN_A_CLOUD), NODE, "")["spec"] == {"providerID": "aws"}
