"""Devices that DRA serves: why none suits a request, and how many are left after each thing that narrows them."""

from typing import Any

import numpy as np

from extender.cluster.state import Cluster
from extender.dra.matching import Matches
from extender.dra.wishes import Wish
from extender.ledger.nodes import Ints, Mask, Node
from extender.ledger.offers import tainted_cards
from extender.ledger.room import Room
from extender.objects.quantity import for_people
from extender.objects.reasons import some_of
from extender.objects.remedies import by_administrator, by_owner
from extender.planning.diagnosis.cause import Cause
from extender.planning.diagnosis.intended import Intended, named
from extender.rules.dynamic_resources import selector_error

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"


def no_such_devices(intended: Intended) -> Cause | None:
    if error := selector_error(intended.shape, intended.cluster):
        return Cause.of(error)
    live, capacity = intended.nodes.live, intended.nodes.capacity
    for name in intended.devices:
        matches = intended.cluster.dra.matcher.columns.get(name)
        if matches is None or capacity[name][live].any():
            continue
        absent = {each for each in matches.classes if not capacity[Wish(each).column][live].any()}
        for request in matches.spec.requests:
            if absent.issuperset(each.wish.device_class for each in request):
                remedies = [by_owner("correct the class"), by_administrator("install its driver")]
                text = f"no node has a device of class {request[0].wish.device_class}"
                return Cause(text, remedies, resource=name, other_nodes="nodes that have such devices")
        text = f"no device of class {matches.wish.device_class} {matches.wish.narrowing('passes', 'has')}"
        if not matches.spec.is_one_device:
            text = f"no node has the devices that its resource claim asks for: {matches.spec.in_words()}"
        selectors = " && ".join(dict.fromkeys(each for wish in matches.spec.wishes for each in wish.selectors))
        evidence = {"deviceSelector": selectors} if selectors or matches.spec.is_one_device else {}
        return Cause(text, [by_owner("correct the request in its resource claim")], evidence=evidence, resource=name)
    return None


def claim_in_words(cluster: Cluster, resource: str) -> str:
    """What it asks for, if the resource stands for a whole claim."""
    matches = cluster.dra.matcher.columns.get(resource)
    return matches.spec.in_words() if matches and not matches.spec.is_one_device else ""


def with_silent_nodes(cause: Cause, intended: Intended, room: Room, members: int) -> Cause:
    """Names the nodes that have no slice and yet are built like those that do, if with them the members would fit."""
    nodes, requests = intended.nodes, intended.shape.requests
    if not (found := intended.cluster.dra.matches_of(requests)):
        return cause
    empty, wanted = intended.empty.replicas_that_fit(requests), Wish(found[0].wish.device_class)
    by_build = {_build(it): empty[row] for row in np.flatnonzero(intended.up * empty) if (it := nodes.records[row])}
    drivers = intended.cluster.dra.matcher.columns[wanted.column].drivers
    could: Ints = np.zeros(nodes.size, np.int64)
    for row in np.flatnonzero(intended.selected & intended.tolerated & ~intended.equipped & ~intended.out).tolist():
        node, published = nodes.records[row], intended.cluster.dra.matcher.published.get(nodes.names[row], ())
        if node and not any(device.id[0] in drivers for device in published):
            could[row] = by_build.get(_build(node), 0)
    now = int(room.replicas_that_fit(requests)[intended.up].sum())
    if not now < members <= now + could.sum():
        return cause
    text = f"{named(nodes, could > 0, 'publishes', 'publish')} no device of class {wanted.device_class}"
    remedy = by_administrator(f"see whether the driver {some_of(drivers)} runs there")
    text = f"{cause.text}, and {text}, unlike others of the same build"
    return cause._replace(text=text, remedies=[remedy, *cause.remedies], of_room=False, may_pass=True)


def _build(node: Node) -> object:
    return (node.labels.get(_INSTANCE_TYPE), dict(node.capacity).get("cpu"), frozenset(node.labels))


def rules_that_taint(intended: Intended, resource: str, among: Mask) -> list[str]:
    """The DeviceTaintRules that keep the pod from devices of this kind on these nodes."""
    dra = intended.cluster.dra
    return sorted(
        {
            name
            for matches in (dra.matches_of(((resource, 1),)) if dra.taint_rules.by_name else ())
            for row in np.flatnonzero(among).tolist()
            for wish, device in dra.matcher.selected(matches, intended.nodes.names[row])
            for name, taint in dra.taint_rules.on(device)
            if not any(each.tolerates(taint) for each in wish.tolerations)
        }
    )


def device_evidence(intended: Intended, room: Room, scarcest: str) -> dict[str, Any]:
    """Of the scarcest resource if DRA serves it, or else of the first that it does."""
    dra, nodes = intended.cluster.dra, intended.nodes
    found = dra.matches_of(tuple(sorted(intended.shape.requests, key=lambda request: request[0] != scarcest)))
    if not found or not any(nodes.capacity[Wish(each).column][nodes.live].any() for each in found[0].classes):
        return {}
    matches, suited = found[0], intended.selected & intended.tolerated
    free = np.maximum(room.free(matches.column), 0)[suited]
    steps = _before_the_nodes(matches, room)
    for text, amounts in (("are on nodes that suit the pod", nodes.capacity), ("are not tainted", nodes.allocatable)):
        if (left := amounts[matches.column][suited].sum()) != steps[-1][1]:
            steps.append((text, left))
    steps += [("are free", free.sum()), ("at most on one node", free.max(initial=0))]
    table = intended.cluster.ledger.devices
    stranded = [
        f"{key[0]}/{key[1]}"
        for key in dra.idle
        if any(
            suited[nodes.row(node)] and table.offer(matches.column, node).options
            for node in table.nodes_of(table.grants[key])
        )
    ]
    return {
        "devices": [{"count": for_people(float(count)), "which": text} for text, count in steps],
        **({"strandedClaims": some_of(stranded, 8)} if stranded else {}),
    }


def _before_the_nodes(matches: Matches, room: Room) -> list[tuple[str, float]]:
    """Shares, partitions and sets are counted as they are asked for, so there can be more of them than cards."""
    nodes, wish, steps = room.nodes, matches.wish, []
    for name in matches.classes:
        column = Wish(name).column
        cards = room.allocatable_as_billed(column) + room.per_offer(column, tainted_cards)
        steps.append((f"in class {name}", float(cards[nodes.live].sum())))
    copies = float(nodes.capacity[matches.column][nodes.live].sum())
    unit = "shares " if matches.shares else "partitions " * room.devices.is_divided(matches.column)
    if not matches.spec.is_one_device:
        steps.append(("in sets that serve its claim", copies))
    elif wish.selectors or wish.capacity or copies != steps[0][1]:
        steps.append((unit + (wish.narrowing("pass", "have") or "are on those"), copies))
    return steps
