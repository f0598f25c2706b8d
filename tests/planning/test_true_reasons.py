"""What a reason claims is tried out on random clusters, and judged by the reference scheduler."""

import copy
import random
import re
from collections import Counter

import pytest

from extender.cluster.scenario import Scenario
from extender.gangs.verdict import Start
from extender.memory.objects import GPU, node, pod
from extender.snapshot.replay import Replay
from extender.snapshot.survey import Survey
from extender.why.room import with_pods_in_the_way
from tests.explain.rig import NOW, running, snapshot_of
from tests.kit import reference
from tests.kit.builders.constraints import pod_term, spread
from tests.kit.generator import PLACEMENT_TRAITS, RandomCluster
from tests.kit.reference.node_rules import affinity_allows, taints_allow
from tests.kit.reference.objects import HOSTNAME, name_of, namespace_of

UNREACHABLE, CONTROL_PLANE = "node.kubernetes.io/unreachable", "node-role.kubernetes.io/control-plane"
DOWN = (UNREACHABLE, "ToBeDeletedByClusterAutoscaler", "node.kubernetes.io/unschedulable")
REMEDIES = (
    "tolerate",
    "correct its node",
    "uncordon|repair|replace",
    "ask for less|smaller pods",
    "preferred",
    "honor",
    "lower mindomains",
)


def device_cluster(seed):
    rng, objects = random.Random(seed), []
    for number in range(rng.randint(2, 5)):
        name, gpus = f"n{number}", rng.choice([0, 4, 8, 8])
        keys = rng.choice([[]] * 6 + [["team"], [CONTROL_PLANE], [UNREACHABLE], [DOWN[1]], ["team", UNREACHABLE]])
        labels = {"model": rng.choice("ab"), "zone": rng.choice("xy")}
        taints = [{"key": key, "effect": "NoSchedule"} for key in keys]
        objects.append(node(name, gpus, cpu=16, labels=labels, taints=taints, unschedulable=rng.random() < 0.1))
        if gpus and rng.random() < 0.15:
            objects[-1]["status"]["allocatable"][GPU] = str(gpus - 1)
        objects += [
            running(f"old-{name}-{each}", gpus // 4, name, cpu=rng.choice([1, 4]), labels={"app": rng.choice("pqq")})
            for each in range(rng.randint(0, 4))
        ]
    key = rng.choice(["zone", HOSTNAME])
    rules = [
        {"affinity": {"podAntiAffinity": pod_term(key, app="p")}},
        {"affinity": {"podAffinity": pod_term(key, app="p")}},
    ]
    spec = rng.choice([{}] * 4 + [*rules, {"topologySpreadConstraints": spread(key, app="p")}])
    spec |= rng.choice([{}, {}, {"nodeSelector": {"model": rng.choice("aabbc")}}])
    gpus, cpu = rng.choice([0, 2, 4, 4, 8, 16]), rng.choice([1, 1, 8])
    return objects, [pod(f"p{each}", gpus, cpu=cpu, labels={"app": "p"}, **spec) for each in range(rng.randint(1, 3))]


def crowded_cluster(seed):
    draw = RandomCluster(seed, PLACEMENT_TRAITS)
    waiting = draw.pod("p")
    waiting["spec"]["containers"][0]["resources"]["requests"]["cpu"] = draw.dice.one("1", "2", "3")
    return draw.objects, [waiting]


def starts(pods, objects):
    """Whether the reference takes the pods one after the other, on some choice of nodes."""
    return not pods or any(
        starts(pods[1:], [*objects, {**pods[0], "spec": {**pods[0]["spec"], "nodeName": name}}])
        for name in sorted(reference.feasible(pods[0], objects), reverse=True)
    )


def reason_for(pods, objects):
    replay = Replay(
        snapshot_of(
            *copy.deepcopy([*objects, *pods]),
            survey=Survey(live=True, taken_at=NOW),
            config={"autoscaling": {"mode": "off"}},
        )
    )
    ours = [replay.cluster.pod_named(namespace_of(each), name_of(each)) for each in pods]
    waiter, scenario = replay.lone_pods(ours, "it"), Scenario(replay.cluster)
    verdict = replay.verdict(waiter, scenario)
    return None if isinstance(verdict, Start) else with_pods_in_the_way(replay, verdict.reason, waiter, scenario)


def nodes_of(objects):
    return [each for each in objects if each["kind"] == "Node"]


def restore(each):
    each["spec"] = {"taints": [taint for taint in each["spec"].get("taints", ()) if taint["key"] not in DOWN]}
    each["status"]["allocatable"] = each["status"]["capacity"]


def new_nodes(pods, objects):
    """For each pod, a healthy copy of every node that it is meant for."""
    for number in range(len(pods)):
        for each in copy.deepcopy(nodes_of(objects)):
            restore(each)
            if affinity_allows(pods[0], each, None) and taints_allow(pods[0], each, None):
                each["metadata"]["name"] = each["metadata"]["labels"][HOSTNAME] = f"z{number}-{name_of(each)}"
                yield each


def remedied(reason, pods, objects):
    """The pods and the cluster after each remedy that the reason offers."""
    remedy = reason.remedy.lower()
    for words in REMEDIES:
        if not re.search(words, remedy):
            continue
        changed, cluster = copy.deepcopy((pods, objects))
        for spec in (each["spec"] for each in changed):
            if words == "tolerate":
                keys = re.findall(r"([\w./-]+)(?:=\w+)?:No(?:Schedule|Execute)", reason.remedy)
                assert not {*DOWN, CONTROL_PLANE} & set(keys)
                spec["tolerations"] = [
                    *spec.get("tolerations", ()),
                    *({"key": key, "operator": "Exists"} for key in keys),
                ]
            elif words == "correct its node":
                spec.pop("nodeSelector", None)
                spec.get("affinity", {}).pop("nodeAffinity", None)
            elif words == "preferred":
                spec["affinity"] = {
                    key: rule for key, rule in spec.get("affinity", {}).items() if key == "nodeAffinity"
                }
            elif words in ("honor", "lower mindomains"):
                change = dict.fromkeys(re.findall(r"(\w+): Honor", reason.remedy), "Honor") or {"minDomains": 1}
                spec["topologySpreadConstraints"] = [each | change for each in spec["topologySpreadConstraints"]]
            elif words.startswith("ask"):
                spec.update(containers=[{**each, "resources": {}} for each in spec["containers"]])
                spec.update(initContainers=[], overhead={}, resources={})
        if words == "preferred":  # the anti-affinity may be a running pod's
            for each in cluster:
                each.get("spec", {}).get("affinity", {}).pop("podAntiAffinity", None)
        if words.startswith("uncordon"):
            for each in nodes_of(cluster):
                restore(each)
        yield words, changed, cluster


def check(seed, objects, pods, seen):
    if (reason := reason_for(pods, objects)) is None:
        return
    told = (seed, reason)
    assert not starts(pods, objects), told
    helps = reason.evidence["moreNodesWouldHelp"]
    assert helps == starts(pods, [*objects, *new_nodes(pods, objects)]), told
    assert helps == ("add nodes that suit it" in reason.remedy.lower()), told
    seen[f"more nodes: {helps}"] += 1
    if named := {row["pod"] for row in reason.evidence.get("inTheWay", ())}:
        rest = [
            each for each in objects if each["kind"] != "Pod" or f"{namespace_of(each)}/{name_of(each)}" not in named
        ]
        assert starts(pods, rest), told
        seen["in the way"] += 1
    elif reason.code != "NeverFits":
        assert pods[0]["spec"].get("affinity", {}).get("podAffinity") or pods[0]["spec"].get(
            "topologySpreadConstraints"
        ), told
    for words, changed, cluster in remedied(reason, pods, objects):
        after = reason_for(changed, cluster)
        assert starts(changed, cluster) if after is None else after.text != reason.text, (words, *told)
        seen[words] += 1


@pytest.mark.parametrize(("draw", "claims"), [(device_cluster, 8), (crowded_cluster, 6)])
def test_remedies_work_and_more_nodes_help_exactly_when_it_says_so(draw, claims):
    seen = Counter()
    for seed in range(100):
        check(seed, *draw(seed), seen)
    assert len(seen) >= claims, seen  # so many kinds of claim came up, and were tried
