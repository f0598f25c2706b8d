"""The first line of an answer is the true cause, for a lone pod and for a gang alike."""

import pytest

from extender.cluster.scenario import Scenario
from extender.memory.objects import GPU, node, pod, pod_group
from extender.snapshot.replay import Replay
from extender.why.inquiry import Inquiry
from extender.why.room import with_pods_in_the_way
from tests.explain.rig import REQUIRED, aged, gang, local_volume, owned, owner, running, snapshot_of
from tests.kit.builders.constraints import mounting, pod_term, spread

IN_ONE_RACK = {"annotations": {"gangway.dev/required-topology": "rack"}}
FIXED_SIZE = {"autoscaling": {"mode": "off"}}
H100 = {"model": "h100"}


def taints(*keys, value=""):
    return [{"key": key, "value": value, "effect": "NoSchedule"} for key in keys]


def of_gang(*objects):
    return Inquiry(snapshot_of(*objects, config=FIXED_SIZE)).gang("default", "a").reasons[0]


def of_pod(*objects):
    return Inquiry(snapshot_of(*objects, config=FIXED_SIZE)).pod("default", "a1").reasons[0]


@pytest.fixture(params=["pod", "gang"])
def ask(request):
    def ask(objects, gpus=0, **spec):
        if request.param == "pod":
            return of_pod(*objects, pod("a1", gpus, **spec))
        return of_gang(*objects, *gang("a", [gpus, gpus], **spec))

    return ask


def cause(reason):
    return reason.text.split(": ", 1)[1].removeprefix("0 of 2 members fit: ")


def helps(reason):
    return reason.evidence["moreNodesWouldHelp"]


def test_room_on_another_model_of_device_is_not_the_cause(ask):
    objects = [node(f"h{number}", 8, labels=H100) for number in range(3)]
    objects += [running(f"old{number}", 1, f"h{number}") for number in range(3)]
    reason = ask([*objects, node("a0", 8), node("a1", 8)], 8, nodeSelector=H100)
    assert (reason.code, reason.evidence["free"], reason.evidence["mostOnOneNode"]) == ("Fragmented", "21", "7")
    assert "selector" not in reason.text + reason.remedy


@pytest.mark.parametrize("key", ["node-role.kubernetes.io/control-plane", "CriticalAddonsOnly", "team"])
def test_an_idle_node_that_is_set_aside_is_not_the_cause(ask, key):
    reason = ask([node("w", cpu=4), running("old", 0, "w", cpu=4), node("idle", taints=taints(key))], cpu=2)
    assert (reason.code, cause(reason), reason.evidence["free"]) == ("NoRoom", "too little cpu is free", "0")
    assert "olerate" not in reason.remedy


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("node-role.kubernetes.io/control-plane", "kept for the cluster's own pods"),
        ("node-role.kubernetes.io/master", "kept for the cluster's own pods"),
        ("ToBeDeletedByClusterAutoscaler", "node n is being removed"),
        ("karpenter.sh/disrupted", "node n is being removed"),
        ("node.kubernetes.io/unreachable", "node n is unreachable"),
        ("node.kubernetes.io/not-ready", "node n is not ready"),
        ("node.kubernetes.io/disk-pressure", "node n is under disk pressure"),
        ("node.kubernetes.io/unschedulable", "node n is cordoned"),
        ("node.cloudprovider.kubernetes.io/uninitialized", "node n is still starting"),
    ],
)
def test_some_taints_are_never_to_be_tolerated(ask, key, words):
    reason = ask([node("n", 8, taints=taints(key))], 1)
    assert words in reason.text
    assert "tolerate" not in (reason.text + reason.remedy).lower()
    assert helps(reason) == words.startswith("node n")


def test_a_node_on_its_way_out_is_not_to_be_uncordoned(ask):
    reason = ask([node("n", 8, taints=taints("ToBeDeletedByClusterAutoscaler"), unschedulable=True)], 1)
    assert reason.remedy == "Wait for the node to be replaced, or add nodes that suit it."


def test_a_cordon_is_named_only_if_the_room_behind_it_would_do(ask):
    objects = [node("full", 4), running("old", 4, "full"), node("off", 4, unschedulable=True)]
    assert cause(ask(objects, 2)) == f"node off is cordoned, and too little {GPU} is free"
    assert cause(ask([*objects, running("older", 4, "off")], 2)) == f"too little {GPU} is free"


def test_unhealthy_devices_are_named(ask):
    sick = [node(name, 8) for name in ("n1", "n2")]
    for each in sick:
        each["status"]["allocatable"][GPU] = "7"
    reason = ask(sick, 8)
    assert cause(reason).startswith(f"nodes n1 and n2 have unhealthy {GPU}")
    assert (reason.evidence["unhealthy"], helps(reason)) == (2, True)


def _affinity(key, operator, *values):
    term = {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


@pytest.mark.parametrize(
    ("gpus", "spec", "words"),
    [
        (16, {}, f"no node has 16 {GPU}; the most is 8"),
        (1, {"cpu": 100}, "no node has 100 cpu; the most is 64"),
        (8, {"nodeSelector": {"pool": "small"}}, f"no node that its node selector admits has 8 {GPU}; the most is 2"),
        (
            1,
            {"nodeSelector": {"pool": "none"}},
            "no node has pool=none, which its node selector asks for; the values that exist are big, cpu, small",
        ),
        (1, {"nodeSelector": {"pol": "big"}}, "none has that label at all, but pool exists"),
        (1, {"nodeSelector": {"pool": "cpu"}}, f"no node with {GPU} has pool=cpu"),
        (1, {"nodeSelector": {"pool": "small", **H100}}, "no node with model=h100 has pool=small"),
        (1, {"affinity": _affinity("pool", "In", "x", "y")}, "no node has pool in (x, y), which its node affinity"),
        (1, {"device": "nvidia.com/gpus"}, f"no node has any nvidia.com/gpus; the nodes have {GPU}"),
        (1, {"topologySpreadConstraints": spread("pools", app="a")}, "no node has the label pools"),
    ],
)
def test_what_no_node_has_is_shown_beside_what_exists(ask, gpus, spec, words):
    nodes = [node(f"big{number}", 8, labels={"pool": "big", **H100}) for number in range(4)]
    nodes += [node("small", 2, labels={"pool": "small"}), node("cpu", labels={"pool": "cpu"})]
    reason = ask(nodes, gpus, **spec)
    assert words in reason.text
    assert (reason.code, helps(reason)) == ("NeverFits", False)
    assert reason.evidence.get("free") != "0"


def test_the_taint_of_the_device_nodes_is_the_cause_although_other_nodes_admit_the_pod(ask):
    nodes = [node(f"g{number}", 8, taints=taints(GPU, value="present")) for number in range(3)]
    reason = ask([*nodes, node("cpu"), node("cp", taints=taints("node-role.kubernetes.io/control-plane"))], 8)
    assert reason.remedy == f"Waiting will not help: tolerate the taint {GPU}=present:NoSchedule."
    assert (reason.evidence["free"], helps(reason)) == ("24", False)


def test_a_tainted_node_that_is_down_has_nothing_free(ask):
    nodes = [node(f"g{number}", 8, taints=taints(GPU), unschedulable=bool(number)) for number in range(3)]
    assert ask(nodes, 1).evidence["free"] == "8"


@pytest.mark.parametrize(
    ("second", "remedy"),
    [("not-ready", "Repair or replace the nodes,"), ("unschedulable", "Repair or replace node n1, uncordon node n2,")],
)
def test_each_remedy_for_nodes_that_are_down_is_said_once(ask, second, remedy):
    states = {"n1": "unreachable", "n2": second}
    nodes = [node(name, 8, taints=taints(f"node.kubernetes.io/{state}")) for name, state in states.items()]
    assert ask(nodes, 1).remedy.startswith(remedy)


CACHE = {"labels": {"app": "cache"}}
NEAR_CACHE = {"affinity": {"podAffinity": pod_term(app="cache")}}
OFF_CACHE = {"affinity": {"podAntiAffinity": pod_term("zone", app="cache")}}


@pytest.mark.parametrize(
    ("theirs", "ours", "words", "remedy"),
    [
        ({}, NEAR_CACHE, "a pod with app=cache, and none runs in namespace default", "start such a pod, or"),
        (CACHE | {"namespace": "far"}, NEAR_CACHE, "none runs in namespace default", "start such a pod, or"),
        (CACHE, NEAR_CACHE, "the node is not near a pod with app=cache", "start such a pod where there is room"),
        (CACHE, OFF_CACHE, "keeps it away from pods with app=cache", "Make the anti-affinity preferred"),
        (OFF_CACHE, CACHE, "another pod's required anti-affinity", "that pod's anti-affinity made preferred"),
    ],
)
def test_an_affinity_says_whose_it_is_and_what_it_selects(ask, theirs, ours, words, remedy):
    nodes = [node(name, 8, labels={"zone": "x"}) for name in ("n1", "n2")]
    reason = ask([*nodes, running("old", 8, "n1", **theirs)], 1, **ours)
    assert words in reason.text
    assert remedy.lower() in reason.remedy.lower()


@pytest.mark.parametrize(
    ("other", "fields", "words", "remedy"),
    [
        (
            {"taints": taints("node-role.kubernetes.io/control-plane"), "labels": H100},
            {},
            "counts other, where a taint keeps the pod out",
            "nodeTaintsPolicy: Honor",
        ),
        ({}, {"nodeAffinityPolicy": "Ignore"}, "counts other, where its own selector", "nodeAffinityPolicy: Honor"),
        ({}, {"minDomains": 3}, "minDomains is 3 and it finds 1", "lower minDomains"),
    ],
)
def test_a_spread_that_counts_a_domain_where_the_pod_may_not_go(ask, other, fields, words, remedy):
    objects = [node("n", 8, labels=H100), node("other", 8, **other), running("old", 0, "n", **CACHE)]
    constraints = [each | fields for each in spread(app="cache")]
    reason = ask(objects, 1, nodeSelector=H100, topologySpreadConstraints=constraints, **CACHE)
    assert words in reason.text
    assert remedy.lower() in reason.remedy.lower()
    assert "make room" not in reason.remedy.lower()


def test_a_mistyped_topology_label():
    group = {"annotations": {"gangway.dev/required-topology": "rakc"}}
    reason = of_gang(node("n", 8, labels={"rack": "r0"}), *gang("a", [1, 1], group=group))
    assert cause(reason) == "no node has the label rakc, which the required topology names, but rack exists"
    assert not helps(reason)


def test_a_mistyped_resource_in_min_resources():
    reason = of_gang(node("n", 8), *gang("a", [1], group={"minResources": {"nvidia.com/gpus": "4"}}))
    assert (cause(reason), helps(reason)) == ("its minResources ask for nvidia.com/gpus, which no node has", False)


def test_a_full_node_that_has_the_pods_volume():
    objects = [node("n1", 4), node("n2", 4), running("old", 4, "n1"), *local_volume("data", ["n1"])]
    reason = of_pod(*objects, pod("a1", 1, volumes=mounting("data")))
    assert cause(reason) == f"too little {GPU} is free on the nodes that can reach its volume"
    assert (helps(reason), "add nodes" in reason.remedy) == (False, False)


def _racks(**spec_of_first):
    names = [(f"{rack}-{number}", rack) for rack in ("r0", "r1") for number in range(2)]
    return [node(name, 8, labels={"rack": rack}, **(spec_of_first if name == "r0-0" else {})) for name, rack in names]


@pytest.mark.parametrize("elsewhere", [0, 8])
def test_a_rack_that_has_lost_a_node(elsewhere):
    objects = [*_racks(taints=taints("node.kubernetes.io/unreachable")), pod_group("a", 2, **IN_ONE_RACK)]
    objects += [running(f"old{number}", elsewhere, f"r1-{number}") for number in range(2)]
    reason = of_gang(*objects, running("a0", 8, "r0-1", group="a"), pod("a1", 8, group="a"))
    assert "rack r0, where its other members are, has lost a node: node r0-0 is unreachable" in reason.text
    assert "r1" not in str(reason.as_json())
    assert sum(step["nodes"] for step in reason.evidence["funnel"]) == 4


def test_the_funnel_of_a_gang_that_fits_no_rack_ends_with_the_rack():
    busy = [running(f"old{rack}", 1, f"r{rack}-0") for rack in range(2)]
    reason = of_gang(*_racks(), *busy, *gang("a", [8, 8], group=IN_ONE_RACK))
    assert [(step["code"], step["nodes"]) for step in reason.evidence["funnel"]] == [
        ("InsufficientResource", 2),
        ("NoDomainFits", 2),
    ]


def test_a_funnel_with_many_taints_still_adds_up():
    nodes = [node(f"n{number}", 1, taints=taints(f"team{number}")) for number in range(20)]
    steps = of_pod(*nodes, node("full", 1), running("old", 1, "full"), pod("a1", 1)).evidence["funnel"]
    assert (len(steps), sum(step["nodes"] for step in steps), steps[-1]["code"]) == (12, 21, "InsufficientResource")


def test_a_spread_with_one_zone_full():
    nodes = [node(f"{zone}{number}", 8, labels={"zone": zone}) for zone in "xyz" for number in range(2)]
    busy = [running(f"old{number}", 8, f"z{number}") for number in range(2)]
    members = gang("a", [1] * 9, labels={"app": "a"}, topologySpreadConstraints=spread("zone", app="a"))
    reason = of_gang(*nodes, *busy, *members)
    assert reason.text.endswith("the topology spread constraint allows a skew of only 1 over zone, and z has no room")
    assert (reason.code, helps(reason)) == ("NoRoom", True)


@pytest.mark.parametrize(("key", "expected"), [("zone", False), ("kubernetes.io/hostname", True)])
def test_more_nodes_help_members_that_repel_each_other_only_if_they_bring_new_domains(key, expected):
    members = gang("a", [1] * 3, labels={"app": "a"}, affinity={"podAntiAffinity": pod_term(key, app="a")})
    reason = of_gang(node("n1", 8, labels={"zone": "x"}), node("n2", 8, labels={"zone": "y"}), *members)
    assert "anti-affinity" in reason.text
    assert (helps(reason), "add nodes" in reason.remedy) == (expected, expected)


def test_the_fewest_pods_in_the_way_are_named_with_their_owners_and_ages():
    crowd = [running(f"small{number}", 1, "n1") for number in range(4)]
    one = aged(owned(running("one", 1, "n2", labels={"pod-template-hash": "5d"}), owner("ReplicaSet", "web-5d")), 10800)
    objects = [node("n1", 4), node("n2", 4), *crowd, one]
    row = {"pod": "default/one", "owner": "Deployment web", "age": "3h", "node": "n2"}
    expected = [{**row, "requests": f"1 cpu, 1Gi memory, 1 {GPU}"}]
    assert of_pod(*objects, pod("a1", 4)).evidence["inTheWay"] == expected

    replay = Replay(snapshot_of(*objects, *gang("a", [2, 2, 2], 2)))
    waiting = replay.gangs.named("default", "a")
    assert (
        with_pods_in_the_way(replay, waiting.reason, waiting, Scenario(replay.cluster)).evidence["inTheWay"] == expected
    )
    assert "inTheWay" not in waiting.reason.evidence  # an age would have the service write again and again
