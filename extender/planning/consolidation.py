"""For work that is only fragmented: the fewest pods whose move would start it, and where each could go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np

from extender.cluster.shaper import Shaper
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.shapes import Demand, Shape, shape_of
from extender.planning.planner import plan_some
from extender.planning.problem import pose
from extender.planning.victim_set import VictimPolicy
from extender.planning.victims import Eviction, choose_victims
from extender.planning.view import View
from extender.planning.work import Work
from extender.rules.registry import doubts, node_refusals, passing

_MOST_TRIES = 4


def choose_moves(
    demand: Demand, view: View, policy_without: Callable[[Callable[[Pod], bool]], VictimPolicy]
) -> Work[Eviction | None]:
    """`policy_without` gives the policy under which the pods that pass a test stay."""
    problem = yield from pose(demand, view)
    allowed = np.logical_or.reduce(list(problem.allowed.values()))
    needs = problem.needs(demand).items()
    if any(np.maximum(view.room.free(name)[allowed], 0).sum(dtype=float) < amount for name, amount in needs):
        return None
    # The successors have their own rules, and take no room that anybody holds.
    elsewhere = View(replace(view.scenario.present(), added=view.scenario.added), view.policies)
    stuck: set[str] = set()
    has_other_room = _room_test(elsewhere)
    for _ in range(_MOST_TRIES):
        policy = policy_without(lambda pod: pod.uid in stuck or not _may_move(pod) or not has_other_room(pod))
        policy.weighs_work = False
        eviction = yield from choose_victims(demand, view, policy, ())
        if not isinstance(eviction, Eviction) or not eviction.victims:
            return None
        shaper = Shaper(view.scenario.cluster, eviction.victims)
        pods: defaultdict[Shape, list[Pod]] = defaultdict(list)
        for pod in eviction.victims:
            pods[shaper.shape(pod)].append(pod)
        after = elsewhere.scenario.without(eviction.victims).with_(eviction.plan.placements)
        judged = Counter({shape: len(its) for shape, its in pods.items() if not doubts(shape, after)})
        moves = {
            pods[shape].pop(): node for shape, node in (yield from plan_some(judged, elsewhere.of(after))).placements
        }
        if len(moves) == len(eviction.victims):
            return replace(eviction, moves=moves)
        stuck.update(pod.uid for pod in eviction.victims if pod not in moves)
    return None


def _may_move(pod: Pod) -> bool:
    """A controller must make it again. What its resource claims select is not known once it runs."""
    protected = any(pod.annotations.get(key) == value for key, value in annotations.DO_NOT_DISRUPT.items())
    return pod.owner is not None and not pod.resource_claims and not protected


def _room_test(view: View) -> Callable[[Pod], bool]:
    """Whether counting shows another node with room for a pod. Like pods are counted once."""
    cluster, known = view.scenario.cluster, dict[Hashable, list[int]]()

    def has_other_room(pod: Pod) -> bool:
        if (key := (pod.requests, pod.constraints, pod.pvcs)) not in known:
            allowed = passing(cluster.nodes, node_refusals(shape_of(pod, cluster.volumes.needs(pod)), cluster))
            known[key] = np.flatnonzero(allowed & view.room.fits(pod.requests))[:2].tolist()
        return any(cluster.nodes.names[row] != pod.node for row in known[key])

    return has_other_room
