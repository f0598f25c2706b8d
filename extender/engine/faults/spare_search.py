"""Where a gang's spare could be: on a node that is free, or else on the one that will be free soonest."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from extender.cluster.scenario import Scenario
from extender.engine.calendar.ends import Ends
from extender.engine.env import Part
from extender.engine.holds.planner import Planner
from extender.gangs.gang import Gang
from extender.ledger.nodes import Ints, Mask
from extender.objects.device_needs import NO_DEVICES
from extender.objects.lifetimes import Basis, End
from extender.objects.pods import Pod
from extender.objects.quantity import Requests, as_requests, is_device, total
from extender.objects.reservations import Reservation
from extender.objects.shapes import Placement, Shape, Topology, shape_of
from extender.planning.drain import usable_nodes
from extender.rules.registry import passing

_MOST_LOADS = 8  # of a gang in segments, each of which may have a domain of its own
_MOST_BUSY_NODES = 32


class Load(NamedTuple):
    """The members that one node of the gang has. A spare is room for as many."""

    shapes: Counter[Shape]
    requests: Requests

    def on(self, node: str) -> list[Placement]:
        return [Placement(shape, node) for shape in self.shapes.elements()]


@dataclass(eq=False)
class SpareSearch(Part):
    planner: Planner
    ends: Ends

    def loads(self, gang: Gang) -> list[Load]:
        """Those of its fullest nodes."""
        by_node: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in gang.members.bound.values():
            by_node[pod.node].append(pod)
        sizes = {node: _size(pods) for node, pods in by_node.items()}
        most, found = max(sizes.values()), dict[Topology, Load]()
        for pods in (by_node[node] for node, size in sizes.items() if size == most):
            if len(found) < _MOST_LOADS and (topology := gang.seat(pods[0]).topology) not in found:
                requests = as_requests(total([(pod.requests, 1) for pod in pods]))
                found[topology] = Load(Counter(self._successor_of(gang, pod) for pod in pods), requests)
        return list(found.values())

    def scenario(self, gang: Gang) -> Scenario:
        """Without its own spares and their guests, and with its team's reservations open."""
        assert gang.spares
        cluster, name = self.cluster, str(gang)
        guests = (pod for pod in cluster.guests.values() if pod.consent and name in pod.consent.lenders)
        reserved = [
            hold
            for hold in cluster.ledger.booked
            if isinstance(hold.owner, Reservation) and gang.key.namespace in hold.owner.teams
        ]
        return Scenario(cluster).opening([gang.spares.hold, *reserved]).without(guests)

    def pool(self, load: Load) -> Mask:
        """The nodes that are large enough, and that its members may use."""
        scenario = Scenario(self.cluster)
        return scenario.emptied().room.fits(load.requests) & usable_nodes(load.shapes, scenario)

    def suited(self, gang: Gang, load: Load, scenario: Scenario) -> Mask:
        """The nodes that its members may use, in the domains that they have to stay in."""
        nodes, view = self.cluster.nodes, self.planner.view(gang, scenario, load.shapes)
        mask = self.pool(load)
        for shape in load.shapes:
            mask &= passing(nodes, view.refusals(shape, {shape: 1}))
            for each in (each for each in shape.topology if each.required):
                mask &= nodes.domains(each.level).spread(view.placed_rows((each.level, each.name)))
        return mask

    def best_first(self, load: Load, among: Mask, near: Collection[str]) -> Iterator[str]:
        nodes, pod = self.cluster.nodes, next(iter(load.shapes)).pod
        rows, own = np.flatnonzero(among), nodes.rows(near)
        keys: list[Ints | Mask] = [
            nodes.allocatable[name][rows] for name, _ in load.requests if is_device(name)
        ]  # the smallest
        keys += [~nodes.domains(level).spread(own[own >= 0])[rows] for level in self.planner.levels]
        if (wariness := self.policies.wariness(pod)) is not None:
            keys.append(wariness[rows])
        return (nodes.names[row] for row in rows[np.lexsort([rows, *keys])].tolist())

    def soonest_free(self, load: Load, among: Mask) -> str | None:
        """Of the emptiest nodes on which nothing is set aside."""
        ledger, nodes, now = self.cluster.ledger, self.cluster.nodes, self.timers.now()
        rows = np.flatnonzero(among)
        busy = sum(ledger.used[name][rows] / np.maximum(nodes.allocatable[name][rows], 1) for name, _ in load.requests)
        names = (nodes.names[row] for row in rows[np.argsort(busy, kind="stable")].tolist())
        ends: dict[str, End] = {}
        for name in (name for name in names if not ledger.slots_on(name)):
            pods = [pod for pod in ledger.residents(name).values() if _is_in_the_way(pod, load)]
            its = [self.ends.of_running(pod, now) for pod in pods]
            if its and (last := max(its)).basis is not Basis.NEVER:
                ends[name] = last
            if len(ends) == _MOST_BUSY_NODES:
                break
        return min(ends, key=ends.__getitem__, default=None)

    def _successor_of(self, gang: Gang, pod: Pod) -> Shape:
        """It will have resource claims and ephemeral volumes of its own, which do not tie it to this node."""
        kept = tuple(name for name in pod.pvcs if name not in pod.ephemeral_pvcs)
        like = replace(pod, constraints=pod.constraints._replace(devices=NO_DEVICES), pvcs=kept, ephemeral_pvcs=())
        return shape_of(like, self.cluster.volumes.needs(like), gang.seat(pod).topology)


def _size(pods: list[Pod]) -> tuple[float, float]:
    amounts = total([(pod.bill(), 1) for pod in pods])
    return sum(amount for name, amount in amounts.items() if is_device(name)), amounts.get("cpu", 0)


def _is_in_the_way(pod: Pod, load: Load) -> bool:
    return not pod.tied_to_node and (pod.wants_devices or not any(is_device(name) for name, _ in load.requests))
