"""The totals and the gangs as plain data, for the status API, the metrics and the commands."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from extender.engine.engine import Engine
from extender.engine.reports.devices import device_columns, devices_in
from extender.engine.reports.faults import spares_report
from extender.engine.reports.starts import start_report, with_start
from extender.engine.reports.subgroups import subgroup_reports
from extender.engine.reports.teams import why_overtaken
from extender.gangs.booking import MemberSlot
from extender.gangs.gang import Gang
from extender.gangs.gating import switch_of
from extender.gangs.ids import gang_id
from extender.gangs.lone import AlikePods
from extender.gangs.phases import State
from extender.ledger.holds import HoldKind, Slot
from extender.objects.pods import Pod
from extender.objects.quantity import for_people, format_requests, total

_in_words = lru_cache(maxsize=1024)(format_requests)  # thousands of members ask for the same


@dataclass(frozen=True, slots=True)
class Totals:
    gangs: dict[str, int]
    partly_bound_overdue: int
    degraded: int
    idle_devices: dict[str, float]  # of degraded gangs
    longest_wait_seconds: float
    holds: dict[str, int]
    namespaces_paused: int
    open_binds: int
    waiting_pods: int
    nodes: int
    pods: int
    devices: dict[str, dict[str, float]]
    gated_namespaces: list[str] | None  # None without the gate's policy or its switch


def totals(engine: Engine) -> Totals:
    now = engine.parts.timers.now()
    gangs = _our_gangs(engine)
    states = Counter(gang.state for gang in gangs)
    holds = Counter(hold.kind for hold in engine.parts.cluster.ledger.holds)
    live = engine.parts.cluster.nodes.live
    idle = total([(gang.degraded.idle.items(), 1) for gang in gangs if gang.degraded])
    switch = switch_of(engine.config, engine.parts.cluster)
    return Totals(
        gangs={state.value: states[state] for state in State},
        partly_bound_overdue=sum(gang.overdue(now) for gang in gangs),
        degraded=sum(gang.degraded is not None for gang in gangs),
        idle_devices=dict.fromkeys(engine.parts.cluster.nodes.devices, 0) | idle,
        longest_wait_seconds=max((_waited(gang, now) or 0 for gang in gangs), default=0),
        holds={kind.value: holds[kind] for kind in HoldKind},
        namespaces_paused=engine.parts.booker.speculation.namespaces_paused(),
        open_binds=len(engine.parts.binder),
        waiting_pods=sum(engine.parts.lone.of(uid) is not None for uid in engine.parts.nominator.refused_at),
        nodes=len(engine.parts.cluster.nodes),
        pods=len(engine.parts.cluster.pods),
        devices={
            resource: {
                name: for_people(column[live].sum().item()) for name, column in columns.items() if name != "free"
            }
            for resource, columns in device_columns(engine.parts.cluster).items()
        },
        gated_namespaces=sorted(switch.since) if switch else None,
    )


def gang_reports(engine: Engine, places: Mapping[Gang, int] | None = None) -> Iterator[dict[str, Any]]:
    """The gangs of our scheduler names: those that wait first, in the order in which they get room.

    The engine may work between two rows, and after `places_of_gangs`.
    """
    places = places or places_of_gangs(engine)
    gangs = sorted(_our_gangs(engine), key=lambda gang: (gang.reason is not None, gang.rank), reverse=True)
    queued = iter(sorted(filter(places.__contains__, gangs), key=places.__getitem__))
    gangs = [next(queued) if gang in places else gang for gang in gangs]
    return (_summary(engine, gang, places.get(gang)) for gang in gangs)


def gang_report(engine: Engine, namespace: str, name: str) -> dict[str, Any] | None:
    gang = engine.parts.gangs.named(namespace, name)
    return _in_full(engine, gang) if gang else None


def gang_report_by_id(engine: Engine, wanted: str) -> dict[str, Any] | None:
    return next((_in_full(engine, gang) for gang in _our_gangs(engine) if gang_id(gang.key) == wanted), None)


@lru_cache(maxsize=16384)
def owner_of(pod: Pod) -> str | None:
    return f"{pod.owner.kind}/{pod.owner.name}" if pod.owner else None


def occupant_of(slot: Slot) -> tuple[Pod | None, str]:
    """The pod that the room is kept for, if it is for a certain one, and how far that has come."""
    owner, stage = slot.hold.owner, slot.hold.kind.value
    if isinstance(owner, Gang) and isinstance(slot, MemberSlot):
        held = owner.booking and slot.member in owner.booking.waiting_on_permit
        return owner.members.all.get(slot.member), "held" if held else stage
    return owner if isinstance(owner, Pod) else None, stage


def places_of_lone_pods(engine: Engine) -> dict[AlikePods, int]:
    """Among all that wait. A gang's own place counts only gangs."""
    queue = engine.parts.queue
    keys = {waiter: queue.key(waiter.rank, pod) for waiter in queue if (pod := waiter.example)}
    in_order = enumerate(sorted(keys, key=keys.__getitem__, reverse=True), 1)
    return {waiter: place for place, waiter in in_order if isinstance(waiter, AlikePods)}


def _our_gangs(engine: Engine) -> list[Gang]:
    """A standby reviews no gang, so it knows no states."""
    return [gang for gang in engine.parts.gangs if gang.members.ours and gang.members.live] if engine.active else []


def places_of_gangs(engine: Engine) -> dict[Gang, int]:
    return {gang: place for place, gang in enumerate(engine.parts.queue.in_order(), 1)}


def _waited(gang: Gang, now: float) -> float | None:
    if gang.reason is None or (gang.degraded and gang.members.live == len(gang.members.bound)):
        return None
    pending = chain(gang.members.waiting.values(), gang.members.gated.values())
    since = gang.attempt.waiting_since or min((pod.created for pod in pending), default=0)
    return round(max(0, now - since), 1) if since else 0


def _summary(engine: Engine, gang: Gang, place: int | None) -> dict[str, Any]:
    members, reason, now = gang.members, gang.reason, engine.parts.timers.now()
    evicted = engine.parts.preemption.evicted_gangs.of(gang)
    holds = (gang.booking and gang.booking.hold, *gang.holds_ahead)
    requests = Counter(pod.bill() for pod in chain(members.bound.values(), _pending(gang)))
    roles = [{"name": role, "minimum": least, "bound": placed} for role, least, placed in gang.quorum.roles if role]
    return {
        "id": gang_id(gang.key),
        "namespace": gang.key.namespace,
        "name": gang.key.name,
        "team": engine.parts.shares.team_of(pod) if (pod := next(iter(members.all.values()), None)) else None,
        "dialect": gang.key.dialect.name,
        "state": gang.state.value,
        "minimum": gang.quorum.minimum if gang.spec else None,
        **({"roles": roles} if roles else {}),
        "members": members.live,
        "bound": len(members.bound),
        "pending": members.live - len(members.bound),
        "held": len(gang.booking.waiting_on_permit) if gang.booking else 0,
        "slots": sum(len(hold.slots) for hold in holds if hold),
        **spares_report(gang),
        "devices": devices_in(requests.items()),
        "heldDevices": devices_in(Counter(pod.bill() for pod in members.bound.values()).items()),
        "priority": gang.rank.tier.priority,
        "position": place,
        "waitingSeconds": _waited(gang, now),
        "reason": with_start(engine, gang, reason).as_json() if reason else None,
        "start": start_report(engine, gang),
        "evicted": {"secondsAgo": round(max(0, now - evicted.at)), "why": evicted.purpose} if evicted else None,
    }


def _pending(gang: Gang) -> Iterator[Pod]:
    return chain(gang.members.waiting.values(), gang.members.gated.values(), gang.members.strays.values())


def _in_full(engine: Engine, gang: Gang) -> dict[str, Any]:
    plan = _plan(engine, gang)
    placed = {place["pod"] for place in plan}
    unplaced = [
        {"pod": pod.name, "requests": _in_words(pod.requests), "schedulerSays": pod.last_failure}
        for pod in _pending(gang)
        if pod.name not in placed
    ]
    places = places_of_gangs(engine)
    summary = _summary(engine, gang, places.get(gang))
    if summary["reason"] and gang in places:
        summary["reason"]["evidence"] |= why_overtaken(engine, gang, islice(places, places[gang]))
    subgroups = subgroup_reports(engine.parts.cluster.nodes, gang, {each["pod"]: each["node"] for each in plan})
    return {**summary, "plan": plan, "unplaced": unplaced, **({"subgroups": subgroups} if subgroups else {})}


def _plan(engine: Engine, gang: Gang) -> list[dict[str, Any]]:
    """Where each member is or is meant to go, and the room that is kept for no member yet."""
    members, booking = gang.members.all, gang.booking
    rows = [(pod.name, pod.node, "bound", pod.requests) for pod in gang.members.bound.values()]
    for uid in sorted(gang.writing - gang.members.bound.keys()):
        if uid in members and (node := engine.parts.cluster.ledger.node_of(uid)):
            rows.append((members[uid].name, node, "binding", members[uid].requests))
    for hold in dict.fromkeys((*(each.hold for each in (booking, gang.spares) if each), *gang.holds_ahead)):
        for slot in hold.slots:
            member, stage = occupant_of(slot)
            rows.append((member.name if member else "", slot.node, stage, slot.shape.requests))
    return [
        {"pod": pod or None, "node": node, "stage": stage, "requests": _in_words(requests)}
        for pod, node, stage, requests in sorted(rows, key=lambda row: (row[1], row[0]))
    ]
