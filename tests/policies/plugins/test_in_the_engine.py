"""The policies where the engine calls them: at filter, at bind, in the planner, and as time passes."""

import random

import pytest

from extender.config import parse_config
from extender.engine.effects import DONE, Bind, Outcome, Result
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from extender.objects.kinds import DECLARED
from extender.simulate.scheduler import ModelScheduler
from tests.kit.builders import policy_resources as resources
from tests.kit.builders.policy_resources import app_group, gpus, numa_report, of_workload, sited

KINDS = {(kind.api_version, kind.name): kind for kind in DECLARED}


class Model(ModelScheduler):
    def __init__(self, policies, *objects, **config):
        super().__init__(parse_config({"policies": policies, **config}))
        self.add(*objects)

    def add(self, *objects):
        for raw in objects:
            self.api.create(KINDS[raw["apiVersion"], raw["kind"]], raw)
        self.settle()

    def nodes_of(self, *names):
        return [self.api.get(kinds.PODS, "default", name)["spec"].get("nodeName") for name in names]


def test_a_kind_is_watched_only_while_a_policy_reads_it():
    always = {
        *kinds.OPTIONAL_KINDS,
        *kinds.QUOTA_KINDS,
        kinds.RESERVATIONS,
        kinds.NODE_INCIDENTS,
        kinds.INTERVENTIONS,
        kinds.TENANT_VIEWS,
        *kinds.NATIVE_KINDS,
    }
    assert {kind for kind in Model({}).engine.kinds if kind.advisory} == always
    watched = Model({"networkOverhead": {}, "topologicalSort": {}}).engine.kinds
    assert [kind for kind in watched if kind not in Model({}).engine.kinds] == [
        kinds.APP_GROUPS,
        kinds.NETWORK_TOPOLOGIES,
    ]


def test_a_workload_goes_ahead_when_its_wait_is_over():
    stuck, later = of_workload("stuck", "first", gpus=9), of_workload("later", "second")
    model = Model({"topologicalSort": {}}, node("n", 8), app_group({"first": ["second"]}), stuck, later)
    model.advance(28)
    assert model.nodes_of("later") == [None]
    model.advance(5)
    assert model.nodes_of("stuck", "later") == [None, "n"]


def test_network_costs_bind_the_planner_and_a_change_frees_the_gang():
    members = [of_workload(name, "web", gpus=2, group="g") for name in "ab"]
    model = Model(
        {"networkOverhead": {}},
        *(sited("near", "r", "z1", gpus=2), sited("far", "r", "z2", gpus=4)),
        *(resources.network_topology(zones=[("z1", "z2", 5)]), app_group({"web": ["db"]})),
        *(of_workload("db", "db", nodeName="near"), pod_group("g", 2), *members),
    )
    model.advance(10)
    assert model.nodes_of("a", "b") == [None, None]
    model.add(app_group({"web": ["db"]}, max_cost=5))
    model.advance(10)
    assert model.nodes_of("a", "b") == ["far", "far"]


def test_a_binding_that_failed_takes_no_zone():
    model = Model({"nodeResourceTopologyMatch": {}}, node("n", 4), numa_report("n", *gpus(2, 2)))
    model.apply = lambda write: Outcome(Result.REFUSED, "a webhook said no") if isinstance(write, Bind) else DONE
    model.add(pod("a", 2), pod("b", 2))
    model.apply = model.api.apply
    model.advance(5)
    assert model.nodes_of("a", "b") == ["n", "n"]


@pytest.mark.parametrize("pick_node", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_a_burst_fills_the_zones_and_overbooks_none(seed, pick_node):
    rng = random.Random(seed)
    zones = {f"n{number}": [rng.randrange(6) for _ in range(rng.choice((2, 4)))] for number in range(5)}
    nodes = [raw for name, each in zones.items() for raw in (node(name, sum(each)), numa_report(name, *gpus(*each)))]
    model = Model({"nodeResourceTopologyMatch": {}}, *nodes, scoring={"pickNode": pick_node})
    pods = [pod(f"lone{number}", 2) for number in range(25)]
    pods += [pod(f"{gang}{number}", 2, group=gang) for gang in "xyz" for number in range(3)]
    rng.shuffle(pods)
    model.add(*(pod_group(gang, 3) for gang in "xyz"), *pods)
    model.advance(20)
    placed = model.nodes_of(*(raw["metadata"]["name"] for raw in pods))
    assert {name: placed.count(name) for name in zones} == {
        name: sum(available // 2 for available in each) for name, each in zones.items()
    }


def test_members_of_different_sizes_do_not_overfill_a_nodes_zones():
    members = pod_group("g", 2), pod("a", 3, group="g"), pod("b", 2, group="g")
    model = Model({"nodeResourceTopologyMatch": {}}, node("n", 5), numa_report("n", *gpus(4, 1)), *members)
    model.advance(30)
    assert model.nodes_of("a", "b") == [None, None]
    model.add(node("m", 2), numa_report("m", *gpus(2)))
    model.advance(60)
    assert model.nodes_of("a", "b") == ["n", "m"]
