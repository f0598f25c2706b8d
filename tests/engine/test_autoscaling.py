"""Gangs beside the model autoscaler. Every node has 8 GPUs."""

import pytest

from extender.engine.effects import Create, Outcome, Result
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.constraints import GATED, mounting, volume
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.kit.model.autoscaler import CONSUMES, ZONE, Pool
from tests.kit.rigs.cloud import Cloud

IN_ONE_ZONE = {"annotations": {"gangway.dev/required-topology": ZONE}}
PROTECTED = {"karpenter.sh/do-not-disrupt": "true", "cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def pooled(*names, zone="x", pool="pool"):
    return [node(name, 8, labels={"pool": pool, ZONE: zone}) for name in names]


def gated(cloud):
    return sorted(
        raw["metadata"]["name"] for raw in cloud.api.objects(kinds.PODS) if raw["spec"].get("schedulingGates")
    )


def by_hand(cloud, count):
    """A request as a user would write it."""
    template = {"metadata": {"name": "mine"}, "template": {"spec": pod("p", 8)["spec"]}}
    sets = [{"podTemplateRef": {"name": "mine"}, "count": count}]
    spec = {"provisioningClassName": cloud.config.autoscaling.provisioning_class, "podSets": sets}
    cloud.add(template, kind=kinds.POD_TEMPLATES)
    cloud.add({"metadata": {"name": "mine"}, "spec": spec}, kind=kinds.PROVISIONING_REQUESTS)


CONSUMING = {"annotations": {CONSUMES: "mine"}}


@pytest.mark.parametrize(
    ("limit", "members", "request_for", "bought", "starts"),
    [
        (20, {}, 0, 6, True),
        (5, {}, 0, 3, False),
        (20, GATED, 0, 0, False),
        (20, GATED, 8, 6, True),
        (20, CONSUMING, 8, 8, True),
        (20, CONSUMING, 6, 6, True),
        (5, GATED, 8, 0, False),
        (5, CONSUMING, 6, 0, False),
    ],
)
def test_the_model_does_what_a_real_cluster_autoscaler_did(limit, members, request_for, bought, starts):
    cloud = Cloud("off", Pool(limit), nodes=pooled("n1", "n2"))
    cloud.gang("a", [8] * 8, **members)
    if request_for:
        by_hand(cloud, request_for)
    cloud.advance(120)
    assert (len(cloud.autoscaler.bought), len(cloud.bound()) == 8) == (bought, starts)


@pytest.mark.parametrize(("members", "count"), [(GATED, 8), ({}, 6)], ids=["gated", "ungated"])
@pytest.mark.parametrize(("limit", "bought"), [(20, 6), (5, 0)])
def test_a_request_buys_the_shortfall_or_nothing(members, count, limit, bought):
    cloud = Cloud("request", Pool(limit), nodes=pooled("n1", "n2"))
    cloud.gang("a", [8] * 8, **members)
    cloud.advance(9)
    assert cloud.counts_asked_for() == [[count]]
    cloud.advance(120)
    assert (len(cloud.autoscaler.bought), len(cloud.bound())) == (bought, 8 * bool(bought))
    if bought:
        assert cloud.leftovers() == []
    else:
        reason = cloud.reason("a")
        assert (reason["code"], reason["evidence"]["autoscaler"], cloud.holds) == (
            "AwaitingNodes",
            "CapacityIsNotFound",
            [],
        )


def test_a_request_for_the_shortfall_waits_until_the_autoscaler_can_see_the_members_that_fit(monkeypatch):
    cloud = Cloud("request", Pool(20), nodes=pooled("n1", "n2"))
    with monkeypatch.context() as backlog:
        backlog.setattr(cloud, "_schedule_one", lambda: False)
        cloud.gang("a", [8] * 8)
        cloud.advance(30)
    cloud.advance(60)
    assert (len(cloud.autoscaler.bought), len(cloud.bound())) == (6, 8)


def test_a_gated_member_that_fits_is_asked_for_beside_ungated_ones():
    cloud = Cloud("request", Pool(20), nodes=pooled("n1", "n2"))
    cloud.add(pod_group("a", 4), pod("a0", 8, group="a"), *(pod(f"a{n}", 8, group="a", **GATED) for n in (1, 2, 3)))
    cloud.advance(60)
    assert (len(cloud.autoscaler.bought), len(cloud.bound())) == (2, 4)


@pytest.mark.parametrize(("mode", "karpenter"), [("request", False), ("pods", False), ("pods", True)])
def test_a_pool_at_zero_is_grown_and_each_node_is_held_as_it_comes(mode, karpenter):
    cloud = Cloud(mode, Pool(3, delay=60), nodes=[node("system")], karpenter=karpenter)
    cloud.gang("a", [8] * 3, **GATED)
    cloud.advance(110)
    cloud.add(pod("lone", 1))
    reason = cloud.reason("a")
    assert ("only a part has come" in reason["text"], reason["evidence"]["idleDevices"]) == (True, "8 nvidia.com/gpu")
    cloud.advance(130)
    assert (sorted(cloud.bound()), len(cloud.autoscaler.bought)) == (["a1", "a2", "a3"], 3)


@pytest.mark.parametrize("mode", ["pods", "request"])
def test_a_gang_over_its_quota_stays_hidden_until_the_quota_is_raised(mode):
    cloud = Cloud(mode, Pool(9), nodes=["n1"], config={"quotas": {"mode": "enforce"}})
    cloud.add(quota("default", 0, 16), kind=kinds.ELASTIC_QUOTAS)
    cloud.run("first", 8, "n1")
    cloud.gang("a", [8] * 2, **GATED)
    cloud.advance(60)
    assert (cloud.reason("a")["code"], gated(cloud), cloud.autoscaler.bought) == ("OverQuota", ["a1", "a2"], [])
    cloud.add(quota("default", 24, 24), kind=kinds.ELASTIC_QUOTAS)
    cloud.advance(60)
    assert (len(cloud.bound("a")), len(cloud.autoscaler.bought)) == (2, 2)


@pytest.mark.parametrize(("spec", "kept"), [(GATED, False), ({}, True)], ids=["gated", "ungated"])
def test_only_an_ungated_pod_that_waits_for_quota_keeps_an_idle_node(spec, kept):
    cloud = Cloud("pods", Pool(9), nodes=pooled("n1"), config={"quotas": {"mode": "enforce"}}, karpenter=True)
    cloud.add(quota("default", 0, 4), kind=kinds.ELASTIC_QUOTAS)
    cloud.add(pod("p", 8, **spec))
    cloud.advance(60)
    assert bool(cloud.get("n1", kinds.NODES)) == kept


def test_required_topology_is_asked_for_in_one_zone_and_then_in_the_next():
    nodes = [*pooled("x1", "x2", "x3", zone="x", pool="x"), *pooled("y1", "y2", zone="y", pool="y")]
    cloud = Cloud("request", Pool(3, "x", "x"), Pool(9, "y", "y"), nodes=nodes)
    cloud.gang("a", [8] * 4, group=IN_ONE_ZONE, **GATED)
    cloud.advance(9)
    assert cloud.reason("a")["evidence"]["askedIn"] == f"{ZONE}=x"
    cloud.advance(60)
    assert sorted(name[0] for name in cloud.bound().values()) == ["y"] * 4
    assert (len(cloud.autoscaler.bought), cloud.leftovers()) == (2, [])


def test_a_rack_that_no_node_is_in_cannot_be_asked_for():
    cloud = Cloud("request", Pool(9), nodes=[node("system")])
    cloud.gang("a", [8] * 2, group={"annotations": {"gangway.dev/required-topology": "rack"}}, **GATED)
    cloud.advance(60)
    assert (cloud.requests, "cannot be asked for one rack" in cloud.reason("a")["evidence"]["autoscaler"]) == ([], True)


def test_of_two_gangs_that_a_pool_cannot_both_hold_one_gets_its_nodes():
    cloud = Cloud("request", Pool(6, delay=10))
    for name in "ab":
        cloud.gang(name, [8] * 4, **GATED)
    cloud.advance(100)
    assert (len(cloud.bound("a")), len(cloud.autoscaler.bought)) == (4, 4)
    assert (cloud.reason("b")["evidence"]["autoscaler"], cloud.counts_asked_for()) == ("CapacityIsNotFound", [[4]])


def test_two_gangs_do_not_each_keep_a_half_of_what_comes():
    cloud = Cloud("pods", Pool(4, delay=10), nodes=["n1"])
    cloud.gang("b", [8] * 4)
    cloud.gang("a", [8] * 4)
    cloud.advance(120)
    assert sorted(cloud.bound()) == ["b1", "b2", "b3", "b4"]


def test_when_only_a_part_comes_the_hold_and_the_request_go_at_the_deadline():
    cloud = Cloud("request", Pool(9, delivers=3), unneeded_seconds=10_000)
    cloud.gang("a", [8] * 4, **GATED)
    cloud.advance(890)
    assert (len(cloud.holds[0].slots), cloud.bound()) == (3, {})
    cloud.advance(30)
    assert (cloud.holds, cloud.leftovers()) == ([], [])
    assert "3 of 4 members have room, with 24 nvidia.com/gpu idle" in cloud.events("NodesDidNotCome")[0].text
    cloud.advance(60)
    assert cloud.counts_asked_for() == [[4]]


def test_a_launcher_is_left_out_and_like_members_are_one_pod_set():
    cloud = Cloud("request", Pool(9), nodes=[node("system")])
    roles = [("launcher", 0), ("master", 8), ("worker", 8), ("worker", 8), ("worker", 8)]
    members = [pod(f"a{n}", gpus, group="a", labels={"role": role}, **GATED) for n, (role, gpus) in enumerate(roles)]
    cloud.add(pod_group("a", 5), *members)
    cloud.advance(9)
    assert cloud.counts_asked_for() == [[4]]
    cloud.advance(30)
    assert len(cloud.bound()) == 5


def test_members_for_different_node_groups_get_a_request_each_and_that_is_said():
    cloud = Cloud("request", Pool(9, "x"), Pool(9, "y"))
    members = [pod(f"a{n}", 8, group="a", nodeSelector={"pool": pool}, **GATED) for n, pool in enumerate("xxy")]
    cloud.add(pod_group("a", 3), *members)
    cloud.advance(9)
    assert (cloud.counts_asked_for(), cloud.reason("a")["evidence"]["atomic"][:2]) == ([[2], [1]], "no")
    cloud.advance(40)
    assert len(cloud.bound()) == 3


@pytest.mark.parametrize("karpenter", [False, True])
@pytest.mark.parametrize("protect", [True, False])
def test_a_running_gang_is_not_consolidated_unless_it_opts_out(karpenter, protect):
    cloud = Cloud("off", Pool(2), nodes=pooled("n1", "n2"), karpenter=karpenter, unneeded_seconds=10)
    spread = {"gangway.dev/strategy": "spread"} | ({} if protect else {"gangway.dev/protect": "false"})
    cloud.gang("a", [2, 2], annotations=spread, restartPolicy="Never")
    assert cloud.per_node() == {"n1": 1, "n2": 1}
    cloud.advance(60)
    assert bool(cloud.autoscaler.evicted) != protect


def test_protection_leaves_the_users_values_and_lone_pods_alone_and_stops_no_preemption():
    cloud = Cloud("off", nodes=["n1"])
    cloud.gang("a", [2, 2], annotations={"karpenter.sh/do-not-disrupt": "1h"})
    cloud.add(pod("lone", 1), pod("a3", 1, group="a", restartPolicy="Never"))
    notes = {name: cloud.get(name)["metadata"].get("annotations", {}) for name in ("a1", "a3", "lone")}
    assert (PROTECTED | {"karpenter.sh/do-not-disrupt": "1h"}).items() <= notes["a1"].items()
    assert (notes["a3"], notes["lone"]) == (PROTECTED, {})
    cloud.gang("b", [8], priority=9)
    cloud.advance(0.5)
    assert list(cloud.bound()) == ["b1"]


def test_a_node_that_is_being_removed_is_not_held_and_is_called_that():
    cloud = Cloud("pods", Pool(0), nodes=["n1", "n2"])
    cloud.gang("a", [8] * 3)
    cloud.advance(10)
    cloud.patch("n1", {"spec": {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}}, kinds.NODES)
    cloud.add(node("n3", 8))
    assert ({slot.node for slot in cloud.holds[0].slots}, cloud.bound()) == ({"n2", "n3"}, {})
    assert "node n1 is being removed" in cloud.reason("a")["text"]


def test_a_gang_that_has_victims_asks_only_when_they_outstay_the_wait():
    cloud = Cloud("request", Pool(9), nodes=["n1"], config={"preemption": {"victimWaitSeconds": 60}})
    cloud.api.eviction_grace = 1
    cloud.run("low", 8, "n1")
    cloud.gang("a", [8], priority=9, **GATED)
    cloud.advance(50)
    assert (cloud.reason("a")["code"], cloud.requests) == ("Preempting", [])
    cloud.advance(120)
    assert cloud.bound("a") == {"a1": "pool-1"}


def test_nodes_whose_gpus_come_late_cause_no_second_request():
    cloud = Cloud("request", Pool(9, gpus_late=90))
    cloud.gang("a", [8] * 2, **GATED)
    cloud.advance(150)
    assert (len(cloud.bound()), len(cloud.autoscaler.bought), cloud.counts["Create"]) == (2, 2, 2)


@pytest.mark.parametrize("writes", range(8))
def test_a_kill_at_any_write_leaves_one_request_and_then_nothing(writes):
    cloud = Cloud("request", Pool(9, delay=10))
    cloud.gang("a", [8] * 2, **GATED)
    cloud.clock.now += 6
    before = cloud.counts.total()
    while cloud.counts.total() < before + writes and cloud.step():
        pass
    cloud.restart_extender()
    cloud.advance(9)
    assert cloud.counts_asked_for() == [[2]]
    cloud.advance(20)
    cloud.restart_extender()
    cloud.advance(40)
    assert (len(cloud.bound()), len(cloud.autoscaler.bought), cloud.leftovers()) == (2, 2, [])


def test_a_request_follows_its_gang_and_goes_with_it():
    cloud = Cloud("request", Pool(0))
    cloud.gang("a", [8] * 3, minimum=2, **GATED)
    cloud.advance(9)
    cloud.patch("a", {"spec": {"minMember": 3}}, kinds.POD_GROUPS)
    cloud.advance(2)
    assert cloud.counts_asked_for() == [[3]]
    cloud.remove("a1")
    cloud.advance(2)
    assert cloud.leftovers() == []


@pytest.mark.parametrize("fault", ["nobody accepts it", "it is forbidden"])
def test_without_a_request_the_pending_pods_do_the_asking(fault):
    cloud = Cloud("request", Pool(9, delay=100), accepts=False)
    if fault == "it is forbidden":
        cloud.apply = lambda it: Outcome(Result.REFUSED, "forbidden") if isinstance(it, Create) else cloud.api.apply(it)
    cloud.gang("a", [8] * 2, **GATED)
    cloud.advance(140)
    words = "no autoscaler accepted" if fault == "nobody accepts it" else "refused the ProvisioningRequest (forbidden)"
    assert (words in cloud.reason("a")["text"], gated(cloud), cloud.leftovers()) == (True, [], [])
    cloud.advance(220)
    assert len(cloud.bound()) == 2


def test_only_a_few_complete_gangs_ask_at_once_and_others_requests_are_left_alone():
    cloud = Cloud("pods", Pool(0), config={"autoscaling": {"mode": "pods", "maxGangs": 2}})
    cloud.gang("few", [8], minimum=2, **GATED)
    cloud.gang("kueue", [8], **GATED, **CONSUMING)
    cloud.gang("pinned", [8], nodeSelector={"kubernetes.io/hostname": "gone"}, **GATED)
    for name in "abc":
        cloud.gang(name, [8], **GATED)
    cloud.advance(9)
    assert gated(cloud) == ["c1", "few1", "kueue1", "pinned1"]
    cloud.remove("a1")
    cloud.advance(2)
    assert "c1" not in gated(cloud)


def test_a_template_holds_only_what_decides_the_node():
    cloud = Cloud("request", Pool(0))
    claim_volume, claim = volume("data", ["any"])
    claim_volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"][0]["key"] = ZONE
    member = pod("a1", 8, group="a", annotations={"note": "hush"}, labels={"team": "hush"}, volumes=mounting("data"))
    member["spec"]["containers"][0] |= {"image": "hush", "command": ["hush"], "env": [{"name": "A", "value": "hush"}]}
    cloud.add(claim_volume, claim, pod_group("a", 1), member)
    cloud.advance(9)
    (template,) = cloud.api.objects(kinds.POD_TEMPLATES)
    assert "hush" not in str(template)
    assert f"'key': '{ZONE}', 'operator': 'In', 'values': ['any']" in str(template["template"]["spec"]["affinity"])


@pytest.mark.parametrize("steps", range(10))
def test_nodes_go_to_the_first_gang_however_soon_one_follows_another(steps):
    cloud = Cloud("pods", nodes=["n1"])
    cloud.gang("a", [8] * 3)
    cloud.advance(8)
    cloud.gang("small", [1])
    cloud.advance(8)
    cloud.api.create(kinds.NODES, node("n2", 8))
    for _ in range(steps):
        cloud.step()
    cloud.add(node("n3", 8))
    cloud.advance(3)
    assert sorted(cloud.bound()) == ["a1", "a2", "a3"]


def test_a_gang_with_claim_templates_is_shown_as_pods_since_a_request_would_be_refused():
    cloud = Cloud("request", Pool(4), nodes=pooled("n1"))
    cloud.add(dra.template("nothing"))

    cloud.gang("a", [8, 8], **dra.asking("nothing"), **GATED)
    cloud.advance(300)

    assert len(cloud.autoscaler.bought) == 1 and not cloud.counts["Create"]
