"""Devices that DRA serves: why none suits a request, and how many are left after each thing that narrows them."""

from typing import Any

import numpy as np

from extender.dra.claims import Wish
from extender.ledger.nodes import Mask
from extender.ledger.room import Room
from extender.objects.reasons import some_of
from extender.planning.diagnosis.cause import Cause
from extender.planning.diagnosis.intended import Intended
from extender.rules.dynamic_resources import selector_error


def no_such_devices(intended: Intended) -> Cause | None:
    if error := selector_error(intended.shape, intended.cluster):
        return Cause.of(error)
    live, capacity = intended.nodes.live, intended.nodes.capacity
    for name in intended.devices:
        matches = intended.cluster.dra.matcher.columns.get(name)
        if matches is None or capacity[name][live].any():
            continue
        wish = matches.wish
        if not capacity[Wish(wish.device_class).column][live].any():
            remedies = ["correct the class", "install its driver", "add nodes that have such devices"]
            return Cause(f"no node has a device of class {wish.device_class}", remedies, resource=name)
        text = f"no device of class {wish.device_class} {_narrowing(wish, 'passes', 'has')}"
        evidence = {"deviceSelector": " && ".join(wish.selectors)}
        return Cause(text, ["correct the request in its resource claim"], evidence=evidence, resource=name)
    return None


def rules_that_taint(intended: Intended, resource: str, among: Mask) -> list[str]:
    """The DeviceTaintRules that keep the pod from devices of this kind on these nodes."""
    dra = intended.cluster.dra
    return sorted(
        {
            name
            for matches in (dra.matches_of(((resource, 1),)) if dra.taint_rules.by_name else ())
            for row in np.flatnonzero(among).tolist()
            for device in dra.matcher.selected(matches, intended.nodes.names[row])
            for name, taint in dra.taint_rules.on(device)
            if not any(each.tolerates(taint) for each in matches.wish.tolerations)
        }
    )


def device_evidence(intended: Intended, room: Room, scarcest: str) -> dict[str, Any]:
    """Of the scarcest resource if DRA serves it, or else of the first that it does."""
    dra, nodes = intended.cluster.dra, intended.nodes
    found = dra.matches_of(tuple(sorted(intended.shape.requests, key=lambda request: request[0] != scarcest)))
    if not found or not nodes.capacity[of_class := Wish(found[0].wish.device_class).column][nodes.live].any():
        return {}
    wish, suited = found[0].wish, intended.selected & intended.tolerated
    free = np.maximum(room.free(wish.column), 0)[suited]
    # Shares are counted as they are asked for, so there can be more of them than devices.
    unit = "shares " * found[0].shares
    steps = [(f"in class {wish.device_class}", nodes.capacity[of_class][nodes.live].sum())]
    if wish.selectors or wish.capacity:
        steps.append((unit + _narrowing(wish, "pass", "have"), nodes.capacity[wish.column][nodes.live].sum()))
    for text, amounts in (("are on nodes that suit the pod", nodes.capacity), ("are not tainted", nodes.allocatable)):
        if (left := amounts[wish.column][suited].sum()) != steps[-1][1]:
            steps.append((text, left))
    steps += [("are free", free.sum()), ("at most on one node", free.max(initial=0))]
    table = intended.cluster.ledger.devices
    stranded = [
        f"{key[0]}/{key[1]}"
        for key in dra.idle
        if any(
            suited[nodes.row(node)] and table.offer(wish.column, node).options
            for node in table.nodes_of(table.grants[key])
        )
    ]
    return {
        "devices": [{"count": int(count), "which": text} for text, count in steps],
        **({"strandedClaims": some_of(stranded, 8)} if stranded else {}),
    }


def _narrowing(wish: Wish, passing: str, having: str) -> str:
    amounts = ", ".join(f"{amount} {name}" for name, amount in wish.capacity)
    return " and ".join([f"{passing} its selector"] * bool(wish.selectors) + [f"{having} {amounts}"] * bool(amounts))
