"""The engine's state as plain data, for the status API, the metrics and the commands."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from extender.cluster.holds import HoldKind
from extender.cluster.nodes import Ints
from extender.cluster.quantity import format_requests
from extender.engine.engine import Engine
from extender.gangs.gang import Gang
from extender.gangs.phases import State
from extender.gangs.reservation import MemberSlot


@dataclass(frozen=True, slots=True)
class Totals:
    gangs: dict[str, int]
    partly_bound_overdue: int
    longest_wait_seconds: float
    holds: dict[str, int]
    open_binds: int
    waiting_pods: int
    nodes: int
    pods: int
    devices: dict[str, dict[str, int]]


def totals(engine: Engine) -> Totals:
    now = engine.parts.timers.now()
    gangs = _our_gangs(engine)
    states = Counter(gang.state for gang in gangs)
    holds = Counter(hold.kind for hold in engine.parts.cluster.ledger.holds)
    live = engine.parts.cluster.nodes.live
    return Totals(
        gangs={state.value: states[state] for state in State},
        partly_bound_overdue=sum(gang.overdue(now) for gang in gangs),
        longest_wait_seconds=max((_waited(gang, now) or 0 for gang in gangs), default=0),
        holds={kind.value: holds[kind] for kind in HoldKind},
        open_binds=len(engine.parts.binder),
        waiting_pods=len(engine.parts.unschedulable),
        nodes=len(engine.parts.cluster.nodes),
        pods=len(engine.parts.cluster.pods),
        devices={
            resource: {name: int(column[live].sum()) for name, column in columns.items() if name != "free"}
            for resource, columns in _device_columns(engine).items()
        },
    )


def gang_reports(engine: Engine) -> list[dict[str, Any]]:
    """The gangs of our scheduler names: those that wait first, in the order in which they get room."""
    gangs = sorted(_our_gangs(engine), key=lambda gang: (gang.reason is not None, gang.rank), reverse=True)
    places = _places(engine)
    return [_summary(gang, places.get(gang), engine.parts.timers.now()) for gang in gangs]


def gang_report(engine: Engine, namespace: str, name: str) -> dict[str, Any] | None:
    gang = engine.parts.gangs.named(namespace, name)
    if gang is None:
        return None
    return {**_summary(gang, _places(engine).get(gang), engine.parts.timers.now()), "plan": _plan(engine, gang)}


def node_reports(engine: Engine) -> list[dict[str, Any]]:
    devices = {
        resource: {name: column.tolist() for name, column in columns.items()}
        for resource, columns in _device_columns(engine).items()
    }
    levels = engine.config.topology.levels
    return [
        {
            "name": name,
            "topology": {key: node.labels[key] for key in levels if key in node.labels},
            "taints": [str(taint) for taint in node.taints],
            "pods": len(engine.parts.cluster.ledger.residents(name)),
            "devices": {
                resource: {state: values[row] for state, values in columns.items()}
                for resource, columns in devices.items()
                if columns["allocatable"][row] or columns["unhealthy"][row]
            },
        }
        for name, row in sorted(engine.parts.cluster.nodes.index.items())
        if (node := engine.parts.cluster.nodes.records[row])
    ]


def _our_gangs(engine: Engine) -> list[Gang]:
    """A standby reviews no gang, so it knows no states."""
    return [gang for gang in engine.parts.gangs if gang.members.ours and gang.members.live] if engine.active else []


def _places(engine: Engine) -> dict[Gang, int]:
    return {gang: place for place, gang in enumerate(engine.parts.queue.in_order(), 1)}


def _waited(gang: Gang, now: float) -> float | None:
    if gang.reason is None:
        return None
    pending = (*gang.members.waiting.values(), *gang.members.gated.values())
    since = gang.attempt.waiting_since or min((pod.created for pod in pending), default=0)
    return round(max(0, now - since), 1) if since else 0


def _summary(gang: Gang, place: int | None, now: float) -> dict[str, Any]:
    members, reason = gang.members, gang.reason
    holds = (gang.reservation and gang.reservation.hold, gang.drain, gang.expected)
    return {
        "namespace": gang.key.namespace,
        "name": gang.key.name,
        "dialect": gang.key.dialect.name,
        "state": gang.state.value,
        "minimum": gang.quorum.minimum if gang.spec else None,
        "members": members.live,
        "bound": len(members.bound),
        "held": len(gang.reservation.waiting_on_permit) if gang.reservation else 0,
        "slots": sum(len(hold.slots) for hold in holds if hold),
        "priority": gang.rank.tier.priority,
        "position": place,
        "waitingSeconds": _waited(gang, now),
        "reason": reason.as_json() if reason else None,
    }


def _plan(engine: Engine, gang: Gang) -> list[dict[str, Any]]:
    """Where each member is or is meant to go, and the room that is kept for no member yet."""
    members, reservation = gang.members.all, gang.reservation
    rows = [(pod.name, pod.node, "bound", pod.requests) for pod in gang.members.bound.values()]
    for uid in sorted(gang.writing - gang.members.bound.keys()):
        if uid in members and (node := engine.parts.cluster.ledger.node_of(uid)):
            rows.append((members[uid].name, node, "binding", members[uid].requests))
    for hold in (reservation and reservation.hold, gang.drain, gang.expected):
        for slot in hold.slots if hold else ():
            uid = slot.member if isinstance(slot, MemberSlot) else ""
            stage = "held" if reservation and uid in reservation.waiting_on_permit else slot.hold.kind.value
            rows.append((members[uid].name if uid else "", slot.node, stage, slot.shape.requests))
    return [
        {"pod": pod or None, "node": node, "stage": stage, "requests": format_requests(requests)}
        for pod, node, stage, requests in sorted(rows, key=lambda row: (row[1], row[0]))
    ]


def _device_columns(engine: Engine) -> dict[str, dict[str, Ints]]:
    nodes, ledger = engine.parts.cluster.nodes, engine.parts.cluster.ledger
    room, unused_room = ledger.room(), ledger.unused_room()
    devices = {}
    for resource in nodes.devices:
        allocatable, used = nodes.allocatable[resource], ledger.used[resource]
        unused = np.maximum(allocatable - used, 0)
        reserved = np.minimum(unused_room.free(resource) - room.free(resource), unused)
        devices[resource] = {
            "allocatable": allocatable,
            "used": used,
            "reserved": reserved,
            "free": unused - reserved,
            "unhealthy": np.maximum(nodes.capacity[resource] - allocatable, 0),
        }
    return devices
