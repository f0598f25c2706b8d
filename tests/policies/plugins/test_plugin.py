"""What holds for every optional policy."""

import copy
import random

import pytest

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import parse_config
from extender.documents import InputError
from extender.memory.objects import GPU, node, pod
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet
from tests.kit.builders import policy_resources as resources
from tests.kit.builders.policy_resources import guaranteed, node_metrics
from tests.policies.plugins.rig import Rig

NAMES = ("targetLoadPacking", "loadVariationRiskBalancing", "networkOverhead", "topologicalSort", "sySched")
ODD = (None, "", "x", "node-99", "-1", "1e99", -1, 0, 2**62, 2**70, 0.5, float("nan"), True, [], [None], [{}], {})


def names_on(policies):
    ranking = PolicySet(Handle(parse_config({"policies": policies}), Cluster(), lambda: 0))
    return [policy.name for policy in ranking.optional]


@pytest.mark.parametrize(("value", "on"), [({}, True), (None, True), (True, True), (False, False)])
def test_a_key_switches_its_policy_on_unless_it_is_false(value, on):
    assert names_on({"sySched": value}) == ["SySched"] * on
    assert names_on({"load": {"intervalSeconds": 5}}) == []


@pytest.mark.parametrize("url", ["http://user:secret@host", "http://host?token=secret", "host:9090", "http://h:secret"])
def test_a_url_with_a_secret_is_refused_without_quoting_it(url):
    with pytest.raises(InputError, match=r"prometheus\.url") as raised:
        parse_config({"policies": {"load": {"prometheus": {"url": url}}}})
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(("weight", "chosen"), [(None, "calm"), (1, "packed"), (0, "packed")])
def test_by_default_a_policy_outweighs_the_strategy(weight, chosen):
    rig = Rig(
        {"loadVariationRiskBalancing": {"weight": weight}},
        node("packed", 8),
        node("calm", 8),
        pod("resident", 7, nodeName="packed"),
        node_metrics("packed", cpu="48"),
        node_metrics("calm", cpu="8"),
    )
    assert rig.best(pod("p", 1)) == chosen


def test_a_policy_that_ties_all_nodes_leaves_the_strategys_scores_alone():
    rig = Rig({"targetLoadPacking": {}}, node("a", 8), node("b", 2))
    alone = rig.scores(pod("p", 1), by=rig.ranking)
    rig.put(node_metrics("a", cpu="1"), node_metrics("b", cpu="1"))
    assert rig.scores(pod("p", 1), by=rig.ranking) == alone


def test_an_unreadable_object_counts_as_absent_until_it_is_mended():
    rig = Rig({"targetLoadPacking": {}}, node("n"), node_metrics("n", cpu="1"))
    rig.put(node_metrics("n", cpu="lots"))
    assert rig.scores(pod("p")) is None
    assert "NodeMetrics n is ignored: usage.cpu: 'lots' is not a quantity" in rig.notes()[0]
    rig.put(node_metrics("n", cpu="1"))
    assert rig.notes() == []


def places_in(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in ("kind", "metadata"):
            yield value, key
            if isinstance(item, dict | list):
                yield from places_in(item)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("strategy", "load"),
    [
        ("LeastAllocated", {}),
        ("BalancedAllocation", {"prometheus": {"url": "http://127.0.0.1:9090"}}),
        ("LeastNUMANodes", {}),
    ],
)
def test_odd_objects_crash_nothing(strategy, load):
    sound = [
        node_metrics("a", cpu="1", memory="1Gi"),
        resources.node_load("a", cpu=(10, 1), memory=(10, 1)),
        resources.numa_report("a", *resources.gpus(2, 2), distance=max, topologyManagerMaxNUMANodes="8"),
        resources.app_group({"p1": ["p2"]}, max_cost=5),
        resources.network_topology(zones=[("z1", "z2", 5)]),
        resources.seccomp_profile("all-syscalls", ["read"]),
    ]
    policies = dict.fromkeys(NAMES) | {"nodeResourceTopologyMatch": {"strategy": strategy}, "load": load}
    rig = Rig(policies, resources.sited("a", "r", "z1"), resources.sited("b", "r", "z2"), node("c", cpu=0), *sound)
    rig.bind(resources.of_workload("peer", "p2", gpus=1), "a")
    placed = guaranteed(
        "p", {"cpu": 1, "memory": "1Gi", GPU: 1}, labels=resources.of_workload("", "p1")["metadata"]["labels"]
    )
    rng = random.Random(strategy)
    for _ in range(400):
        odd = copy.deepcopy(rng.choice(sound))
        holder, key = rng.choice(list(places_in(odd)))
        holder[key] = rng.choice(ODD)
        rig.put(odd)
        assert len(rig.scores(placed, by=rig.ranking)) == 3
        rig.refused(placed), rig.notes(), rig.notes(placed)
        for policy in rig.ranking.optional:
            policy.most_per_node(rig.parse(placed), Scenario(rig.cluster))
