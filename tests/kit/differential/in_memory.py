"""Gangway's rules and planner against the reference, with no API server: thousands of cases a minute."""

import copy
from collections import Counter

from extender.cluster.scenario import Scenario
from extender.cluster.shaper import Shaper
from extender.config import Config
from extender.planning.planner import plan
from extender.planning.view import NoFit, Plan, View
from extender.planning.work import finish
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet
from tests.kit import reference
from tests.kit.differential.gangway_side import cluster_of, gangway_feasible, pending_in
from tests.kit.generator import RandomCluster, traits_for
from tests.kit.reference import sequences
from tests.kit.reference.objects import name_of

PODS_A_CLUSTER = 25


def as_stored(objects):
    """What the API server would add, as far as a filter reads it."""
    objects = copy.deepcopy(objects)
    for raw in objects:
        raw["metadata"] = {"uid": f"uid-{name_of(raw)}", "resourceVersion": "1"} | raw["metadata"]
        spec = raw.get("spec", {})
        for container in (*spec["containers"], *spec.get("initContainers", ())) if spec.get("hostNetwork") else ():
            for port in container.get("ports", ()):
                port["hostPort"] = port["containerPort"]
    return objects


def disputed_pods(seed, minor, traits=()):
    """An account of each pod of this cluster whose feasible nodes the two sides disagree on."""
    draw = RandomCluster(seed, traits or traits_for(minor, in_memory=True))
    pods = as_stored([draw.pod(f"pod-{number}") for number in range(PODS_A_CLUSTER)])
    objects = as_stored(draw.objects)
    return [
        f"seed {seed} {name_of(pod)} on 1.{minor}: {sorted(ours)} against {reference.refusals(pod, objects, minor)}"
        for pod, ours in zip(pods, gangway_feasible(pods, objects, minor), strict=True)
        if ours != reference.feasible(pod, objects, minor)
    ]


def random_gang(seed, traits):
    """The members, and all other objects."""
    draw = RandomCluster(seed, traits)
    return as_stored(draw.gang("job")), as_stored(draw.objects)


def judge_plan(seed, minor, traits=()):
    """The name of the planner's answer for this gang, and what is wrong with it, if anything."""
    members, objects = random_gang(seed, traits or traits_for(minor, in_memory=True))
    cluster = cluster_of(objects, minor)
    pods = [pending_in(cluster, raw) for raw in members]
    shapes = list(map(Shaper(cluster, pods).shape, pods))
    view = View(Scenario(cluster), PolicySet(Handle(Config(), cluster, lambda: 0)))
    answer, fault = finish(plan(Counter(shapes), view)), None
    if isinstance(answer, Plan):
        left = list(zip(shapes, members, strict=True))
        steps = [
            (left.pop([each for each, _ in left].index(shape))[1], node, shape in answer.ordered)
            for shape, node in answer.placements
        ]
        # Members that the plan does not call ordered may reach the scheduler at any time.
        free, fixed = ([step for step in steps if step[2] == ordered] for ordered in (False, True))
        for order in (steps, [*reversed(free), *fixed], [*fixed, *reversed(free)]):
            fault = fault or sequences.first_refusal([step[:2] for step in order], objects, minor)
    elif isinstance(answer, NoFit) and (found := sequences.find(members, objects, minor)):
        fault = f"NoFit, but there is {[(name_of(pod), node) for pod, node in found]}"
    return type(answer).__name__, fault and f"seed {seed} on 1.{minor}: {fault}"
