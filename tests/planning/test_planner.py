"""The planner against brute force: a plan is valid, and "no fit" is true."""

import random
from collections import Counter
from itertools import product

import pytest

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.config import Config
from extender.memory.objects import node, pod
from extender.objects import kinds
from extender.objects.pods import parse_pod
from extender.objects.shapes import Subgroup
from extender.planning.diagnosis import diagnose
from extender.planning.planner import plan
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import finish
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet
from tests.kit.builders.constraints import pod_term

HOST = "kubernetes.io/hostname"


def view_of(*nodes):
    cluster = Cluster()
    for raw in nodes:
        cluster.put(kinds.NODES, raw)
    return View(Scenario(cluster), PolicySet(Handle(Config(), cluster, lambda: 0)))


def shapes_of(raws, topology=()):
    pods = [parse_pod(raw) for raw in raws]
    topology = topology or [()] * len(pods)
    for number, each in enumerate(pods):
        each.uid = f"member-{number}"
    shaper = Shaper(Cluster(), pods)
    return [shaper.shape(each, close) for each, close in zip(pods, topology, strict=True)]


class Puzzle:
    def __init__(self, seed):
        dice = random.Random(seed)
        self.nodes = {
            f"n{number}": {
                "gpus": dice.randint(2, 8),
                "cpu": dice.randint(4, 9),
                "rack": dice.choice("ab"),
                HOST: number,
            }
            for number in range(dice.randint(2, 4))
        }
        self.members = []
        for role in range(dice.randint(1, 3)):
            rule = dice.choice([None, None, None, "apart", "near", "port", "required"])
            kind = {"role": str(role), "gpus": dice.randint(0, 4), "cpu": dice.randint(1, 3), "rule": rule}
            kind |= {"key": dice.choice([HOST, "rack"]), "other": str(dice.randint(0, role))}
            self.members += [kind] * dice.randint(1, 2)

    def raw(self, member):
        term = pod_term(member["key"], role=member["other"])
        affinity = {"apart": {"podAntiAffinity": term}, "near": {"podAffinity": term}}.get(member["rule"], {})
        raw = pod("p", member["gpus"], cpu=member["cpu"], labels={"role": member["role"]}, affinity=affinity)
        raw["spec"]["containers"][0]["ports"] = [{"hostPort": 80}] * (member["rule"] == "port")
        return raw

    def valid(self, placed):
        pairs = [(member, self.nodes[name]) for member, name in zip(self.members, placed, strict=True)]
        for host in self.nodes.values():
            here = [member for member, where in pairs if where is host]
            if any(sum(member[resource] for member in here) > host[resource] for resource in ("gpus", "cpu")):
                return False
            if sum(member["rule"] == "port" for member in here) > 1:
                return False
        for number, (member, host) in enumerate(pairs):
            others = [at for n, (other, at) in enumerate(pairs) if n != number and other["role"] == member["other"]]
            close = [at[member["key"]] == host[member["key"]] for at in others]
            if member["rule"] == "apart" and any(close):
                return False
            if member["rule"] == "near" and not (all(close) if member["other"] == member["role"] else any(close)):
                return False
        return len({host["rack"] for member, host in pairs if member["rule"] == "required"}) <= 1


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in range(0, 400, 100)], ids=str)
def test_the_planner_agrees_with_brute_force(seeds):
    outcomes = Counter()
    for seed in seeds:
        puzzle = Puzzle(seed)
        view = view_of(
            *(node(name, n["gpus"], cpu=n["cpu"], labels={"rack": n["rack"]}) for name, n in puzzle.nodes.items())
        )
        topology = [(Subgroup("", "rack", True),) * (member["rule"] == "required") for member in puzzle.members]
        shapes = shapes_of(map(puzzle.raw, puzzle.members), topology)
        found = finish(plan(Counter(shapes), view))
        outcomes[type(found)] += 1
        if isinstance(found, Plan):
            nodes = {shape: [name for its, name in found.placements if its == shape] for shape in shapes}
            assert puzzle.valid([nodes[shape].pop() for shape in shapes]), seed
        else:
            assert not any(map(puzzle.valid, product(puzzle.nodes, repeat=len(shapes)))), seed
            assert finish(diagnose("gang", Counter(shapes), view, found)).code == "NeverFits", seed
    assert set(outcomes) == {Plan, NoFit}


def test_a_search_that_gives_up_says_so_and_blames_no_resource():
    view = view_of(node("n1", 8), node("n2", 8))
    demand = Counter(shapes_of(pod("p", gpus) for gpus in (4, 3, 3, 2, 2, 2)))
    assert isinstance(finish(plan(demand, view)), Plan)
    found = finish(plan(demand, view, steps=10))
    assert isinstance(found, GaveUp)
    reason = finish(diagnose("gang", demand, view, found))
    assert (reason.code, "gpu" in reason.text) == ("SearchGaveUp", False)


def test_a_thousand_members_fill_as_few_nodes_as_they_can():
    view = view_of(*(node(f"n{number}", 4 + 4 * (number % 2)) for number in range(1000)))
    (shape,) = shapes_of([pod("p", 1)])
    assert sorted(Counter(Counter(finish(plan({shape: 1003}, view)).placements).values()).items()) == [(3, 1), (8, 125)]
