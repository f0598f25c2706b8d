"""DynamicResources. The planner counts devices as room; this rule adds what counts alone cannot say."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.devices import Leaving
from extender.ledger.first_fit import Served
from extender.ledger.nodes import Ints
from extender.ledger.room import Room
from extender.objects import kinds
from extender.objects.pods import Pod
from extender.objects.quantity import DRA_PREFIX
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_owner, waiting
from extender.objects.shapes import Demand, Shape
from extender.policies.base import Refusal
from extender.rules.base import Blockers, Relation, Rule
from extender.rules.device_allocation import (
    FirstFit,
    alike_for,
    allocated,
    allocated_all,
    is_counted_exactly,
    promised_claims,
    taken_on,
)
from extender.rules.node_affinity import selected_nodes
from extender.rules.versions import SHARES_SPREAD_FROM, TAINT_RULES_FROM, minor

_ELSEWHERE = Reason(
    Code.DEVICES_ELSEWHERE,
    "its resource claim has its devices on another node",
    remedy=any_of(waiting("wait for room on that node"), by_owner("give the pod a claim of its own")),
)
_NOT_TOGETHER = Reason(
    Code.INSUFFICIENT_RESOURCE,
    "node's free devices do not serve all of the pod's requests together",
    remedy="Ask for fewer devices.",
)
_TOO_HARD = "a resource claim with more ways to be served than Gangway tries"


class DynamicResources(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        for reach in shape.constraints.devices.reach:
            yield Refusal(~cluster.nodes.selecting_any(reach), _ELSEWHERE)
        if error := selector_error(shape, cluster):
            yield Refusal(cluster.nodes.live, error)

    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterator[Refusal]:
        if not shape.constraints.devices.claims:
            return
        nodes, promised = scenario.nodes, promised_claims(shape, scenario)
        for node in promised.values():
            yield Refusal(np.arange(nodes.size) != nodes.row(node), _ELSEWHERE)
        if refused := [row for rows, served in _played_through(shape, scenario) if served is None for row in rows]:
            yield Refusal(np.isin(np.arange(nodes.size), refused), _NOT_TOGETHER)

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        cluster = scenario.cluster
        for matches in cluster.dra.matches_of(shape.requests):
            if matches.unmatched:
                return "devices that Gangway is still counting"
            if matches.shares and cluster.minor and cluster.minor < SHARES_SPREAD_FROM:
                return "a share of a device, which this version of the scheduler may fail to find"
            if cluster.ledger.devices.gave_up(matches.column):
                return _TOO_HARD
        if any(served and served.gave_up for _, served in _played_through(shape, scenario)):
            return _TOO_HARD
        # To evict its users would seem to free devices that the pod itself needs.
        grants = map(cluster.ledger.devices.grants.get, cluster.dra.keys_of(shape.pod.uid))
        if any(grant and grant.priority < shape.pod.priority for grant in grants):
            return "a resource claim that pods of lower priority run on"
        return uncounted(shape, scenario.room) or _unknown_taints(shape, cluster)

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        shapes = [
            shape
            for shape in demand
            if shape.constraints.devices.claims or scenario.cluster.dra.matches_of(shape.requests)
        ]
        shared = any(shape.constraints.devices.shared for shape in shapes)
        exact = is_counted_exactly(shapes, scenario.cluster)
        return FirstFit(shapes, scenario, ordered=not exact) if shared or not exact else None

    def blockers(self, placed: Mapping[Shape, Ints], scenario: Scenario) -> Iterator[Blockers]:
        """Victims are chosen by the devices that each would free. Where that fell short, these must go as well."""
        table = scenario.cluster.ledger.devices
        left = {
            node
            for uid in scenario.gone
            if isinstance(uid, str)
            for grant in table.grants_of(uid)
            for node in table.nodes_of(grant)
        }
        for node in sorted(left):
            row = scenario.nodes.row(node)
            members = [shape for shape, counts in placed.items() for _ in range(counts[row])]
            if pods := _also_to_go(members, scenario, node):
                yield Blockers(pods, len(pods))


def _played_through(shape: Shape, scenario: Scenario) -> Iterator[tuple[list[int], Served | None]]:
    """For each group of like rows where the counts allow the pod, unless the counts say all."""
    needs = shape.constraints.devices
    if needs.claims and (needs.shared or not is_counted_exactly([shape], scenario.cluster)):
        room, promised = scenario.room, promised_claims(shape, scenario)
        for rows in alike_for([shape], room, room.fits(shape.requests)):
            yield rows, allocated(shape, room, rows[0], taken_on(room, rows[0]), promised)


def uncounted(shape: Shape, room: Room) -> str | None:
    """What the pod has that only the scheduler can count."""
    if any(room.is_uncounted(name) for name, _ in shape.requests):
        return "devices that DRA serves"
    return shape.constraints.devices.not_modelled or None


def beyond_preemption(shape: Shape, scenario: Scenario) -> Iterator[Refusal]:
    """The scheduler's own preemption frees no device that DRA serves, so it helps only where those are free."""
    room = scenario.room
    for name, amount in shape.requests:
        if scenario.cluster.dra.matches_of(((name, amount),)):
            served = name.startswith(DRA_PREFIX) | (scenario.nodes.allocatable[name] == 0)
            yield Refusal(served & (room.free(name) < amount), _NOT_TOGETHER)


def selector_error(shape: Shape, cluster: Cluster) -> Reason | None:
    """An error about one device fails the scheduler's whole attempt."""
    for matches in cluster.dra.matches_of(shape.requests) if shape.constraints.devices.claims else ():
        nodes = [node for node in matches.errors if node in cluster.nodes.index]
        if nodes and (hit := selected_nodes(cluster.nodes, shape.constraints)[cluster.nodes.rows(nodes)]).any():
            node = nodes[int(hit.argmax())]
            text = f'a device selector fails with the error "{matches.errors[node]}"'
            remedy = "Correct the selector, or guard it with has()."
            return Reason(
                Code.DEVICE_SELECTOR_ERROR, text, {"node": node, "deviceClass": matches.wish.device_class}, remedy
            )
    return None


def _unknown_taints(shape: Shape, cluster: Cluster) -> str | None:
    dra = cluster.dra
    if not any(cluster.nodes.capacity[each.column].any() for each in dra.matches_of(shape.requests)):
        return None
    if kinds.DEVICE_TAINT_RULES in cluster.unread and minor(cluster) >= TAINT_RULES_FROM:
        return "devices that DRA serves, and DeviceTaintRules cannot be read"
    if names := dra.taint_rules.without_selector:
        return f"devices that the DeviceTaintRule {names[0]}, which has no selector, may taint"
    return None


def _also_to_go(members: Sequence[Shape], scenario: Scenario, node: str) -> list[Pod]:
    """The users of further claims, those that have lost a user first, until the members can have their devices."""
    cluster, row = scenario.cluster, scenario.nodes.row(node)
    room, leaving = scenario.perhaps_without().room, set(scenario.gone)

    def may_go(uid: str) -> bool:
        pod = cluster.pods.get(uid)
        return uid in leaving or uid in scenario.may_leave or bool(pod and pod.priority < scenario.may_leave_below)

    def fit() -> bool:
        return allocated_all(members, room, row, taken_on(room.plus(leaving=Leaving(leaving)), row)) == len(members)

    grants = [grant for grant in cluster.ledger.devices.grants_on(node) if all(map(may_go, grant.users))]
    for grant in sorted(grants, key=lambda it: (leaving.isdisjoint(it.users), len(it.users), it.priority)):
        if fit():
            break
        leaving.update(grant.users)
    return [cluster.pods[uid] for uid in sorted(map(str, leaving - scenario.gone)) if uid not in cluster.dra.departed]
