"""Where no topology is asked for, like members still go on one device model, and then close together.

A job's ranks wait for the slowest of them, so mixed models waste the faster ones.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

import numpy as np

from extender.ledger.device_models import models
from extender.ledger.network import Levels, nearest_domains
from extender.ledger.nodes import Domains, Mask, NodeTable
from extender.objects.quantity import is_device
from extender.objects.shapes import Shape
from extender.planning.greedy import most_preferred
from extender.planning.problem import Problem
from extender.planning.topology import UNASKED, TopologyGroup

_MOST_SORTS = 4


def alike_groups(problem: Problem) -> Iterator[TopologyGroup]:
    view, nodes = problem.view, problem.nodes
    if not view.for_gang or view.clearing:  # which pods have to go matters more
        return
    sorts: defaultdict[Hashable, list[Shape]] = defaultdict(list)
    for shape in problem.order:
        if not any(each.level for each in shape.topology):
            sorts[_devices(shape), shape.constraints.selector, shape.constraints.node_affinity].append(shape)
    has_siblings = UNASKED in view.placed_domains
    for shapes in islice(sorts.values(), _MOST_SORTS):
        first, model = shapes[0], _model(nodes, shapes[0])
        if not (model or view.levels) or not (has_siblings or sum(problem.demand[it] for it in shapes) > 1):
            continue
        # What the members themselves prefer comes before closeness.
        among = most_preferred(nodes, view.policies, first.pod, problem.usable(shapes, problem.allowed))
        apart = view.policies.strategy_of(first.pod).name == "spread" or any(it.constraints.spread for it in shapes)
        if not (has_siblings or apart) and _fit_one_node(problem, shapes, among):
            continue
        if model and _differ(model, among):
            yield TopologyGroup(tuple(shapes), "", False, domains=model, among=among)
        # Policies that are switched on say where pods should be, as spreading does.
        levels = () if apart or view.policies.optional else view.levels
        if levels and _differ(nearest := nearest_domains(nodes, levels), among):
            yield TopologyGroup(tuple(shapes), levels[0], False, domains=nearest, among=among)


def vicinity(nodes: NodeTable, levels: Levels, shape: Shape, node: str) -> Mask:
    """The nodes to which a member can move from this one, and be as close to its like as it was."""
    mask, row = nodes.live, nodes.index.get(node)
    for domains in (_model(nodes, shape), levels and nearest_domains(nodes, levels)):
        if domains and row is not None:
            mask = mask & (domains.ids == domains.ids[row])
    return mask


def _devices(shape: Shape) -> tuple[str, ...]:
    return tuple(resource for resource, _ in shape.requests if is_device(resource))


def _model(nodes: NodeTable, shape: Shape) -> Domains | None:
    return next((its for resource in _devices(shape) if (its := models(nodes, resource)).numbers), None)


def _differ(domains: Domains, among: Mask) -> bool:
    ids = domains.ids[among]
    return bool(len(ids)) and bool((ids != ids[0]).any())


def _fit_one_node(problem: Problem, shapes: Sequence[Shape], among: Mask) -> bool:
    by_count = [problem.times[shape] >= problem.demand[shape] for shape in shapes]
    by_amount = [problem.view.room.free(resource) >= amount for resource, amount in problem.needs(shapes).items()]
    return bool(np.logical_and.reduce([among, *by_count, *by_amount]).any())
