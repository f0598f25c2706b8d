"""What each namespace may know: its own teams, quota and waiting work, and the kinds of node."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from extender.cluster.discretion import reason_told_in, told_in
from extender.engine.engine import Engine
from extender.engine.reports.gangs import places_of_lone_pods
from extender.engine.reports.rollouts import Replicas, replicas_among, with_rollout
from extender.engine.reports.starts import foresee, with_start
from extender.engine.reports.teams import team_reports
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods
from extender.objects.pods import Pod
from extender.objects.quantity import exact_quantity
from extender.objects.reasons import OF_THE_START, Reason
from extender.objects.remedies import one_of
from extender.objects.tenant_views import Limit, Team, TenantView, Waiting
from extender.quotas.directory import Tenancy
from extender.quotas.tree import MODEL_MARK, Amounts

MOST_WAITING = 100  # of one namespace; the gangs after those still carry their own reasons
_MOST_LATER = 20
_PODS_BETWEEN_PAUSES = 500
_LONGEST_TEXT = 600
# Figures of free room move with every pod in the cluster, and each change would be a write.
_STEADY_EVIDENCE = frozenset(
    (
        *OF_THE_START,
        "heldUntil",
        "reservedUntil",
        "oldReplicas",
        "expedited",
        "cause",
        "quota",
        "level",
        "moreNodesWouldHelp",
    )
)


def tenant_views(engine: Engine, also_for: Iterable[str]) -> Generator[None, None, dict[str, TenantView]]:
    """For each namespace that has a quota, or a pod of ours that waits or has devices. It yields to pause."""
    parts, quotas = engine.parts, engine.parts.cluster.quotas
    teams: defaultdict[str, set[str]] = defaultdict(set, {namespace: set() for namespace in also_for})
    waiting_in = {waiter.example.namespace for waiter in parts.lone if waiter.example}
    neighbours: list[Pod] = []
    for number, pod in enumerate(list(parts.cluster.pods.values())):
        if not number % _PODS_BETWEEN_PAUSES:
            yield None
        if parts.gangs.is_ours(pod) and not pod.finished and (pod.pending or pod.wants_devices):
            teams[pod.namespace].add(parts.shares.team_of(pod))
        if pod.namespace in waiting_in:
            neighbours.append(pod)
    for quota in list(quotas.directory.objects.values()) if quotas.active else ():
        for namespace in filter(None, (*quota.namespaces, quota.home)):
            teams.setdefault(namespace, set())

    rows = {}
    for row in team_reports(engine) if teams else ():
        yield None
        if row:
            rows[row["name"]] = _team(row, parts.timers.now())
    waiting = yield from _waiting(engine, replicas_among(neighbours))
    views, names = {}, sorted(parts.gangs.scheduler_names)
    for namespace, its in teams.items():
        yield None
        path = quotas.directory.assign(Tenancy(namespace)).path if quotas.active else ()
        own = path[0].name if path else namespace
        used = {name: quotas.bound.of(path[0], name) for level in path for name in (*level.min, *level.max)}
        limits = [
            Limit(quota=level.name, min=_exact(level.min), max=_exact(level.max), used=_exact(used)) for level in path
        ]
        views[namespace] = TenantView(
            scheduler_names=names,
            teams=[rows[team] for team in (own, *sorted(its - {own})) if team in rows],
            limits=limits if quotas.enforced else [],
            waiting=waiting.get(namespace, []),
        )
    return views


def _team(row: dict[str, Any], now: float) -> Team:
    since = None if row["waitingSeconds"] is None else round(now - row["waitingSeconds"])
    return Team.model_validate(row | {"waitingSince": since})


def _exact(amounts: Amounts) -> dict[str, str]:
    return {name: exact_quantity(name, amount) for name, amount in amounts.items() if MODEL_MARK not in name}


def _waiting(engine: Engine, replicas: Replicas) -> Generator[None, None, dict[str, list[Waiting]]]:
    parts, found = engine.parts, defaultdict[str, list[Waiting]](list)
    if parts.queue.waiters:
        yield from foresee(engine)
    gangs = parts.queue.in_order()
    yield None
    places: dict[Gang | AlikePods, int] = {gang: place for place, gang in enumerate(gangs, 1)}
    for alike, place in places_of_lone_pods(engine).items():
        places[alike] = place
    others: list[Gang | AlikePods] = [gang for gang in parts.gangs if gang.members.ours and gang not in places]
    others += [alike for alike in parts.lone if alike not in places]
    for waiter in (*sorted(places, key=places.__getitem__), *others):
        reason, pod = (waiter.reason if isinstance(waiter, Gang) else waiter.cause), waiter.example
        if not (reason and pod) or len(found[pod.namespace]) >= MOST_WAITING:
            continue
        entry = (
            _of_gang(engine, waiter, reason) if isinstance(waiter, Gang) else _of_pods(engine, waiter, reason, replicas)
        )
        entry.position = places.get(waiter)
        found[pod.namespace].append(entry)
        yield None
    return found


def _of_gang(engine: Engine, gang: Gang, reason: Reason) -> Waiting:
    told = _told(engine, gang.key.namespace, with_start(engine, gang, reason))
    return Waiting(subject=str(gang), pod=min(gang.members.all, default=""), state=gang.state.value, reason=told)


def _of_pods(engine: Engine, alike: AlikePods, reason: Reason, replicas: Replicas) -> Waiting:
    head, cluster, starts = alike.head, engine.parts.cluster, engine.parts.calendar.starts
    reason = with_start(engine, alike, reason.about(str(alike), f"pod {head}", head.name), head)
    later = {
        pod.name: {key: told_in(cluster, pod.namespace, value) for key, value in start.evidence().items()}
        for pod in islice(alike, 1, _MOST_LATER)
        if (start := starts.of(alike, pod))
    }
    told = _told(engine, head.namespace, with_rollout(engine, head, reason, replicas))
    return Waiting(subject=f"pod {head}", pod=head.uid, reason=told, later=later)


def _told(engine: Engine, namespace: str, reason: Reason) -> dict[str, Any]:
    evidence = {key: value for key, value in reason.evidence.items() if key in _STEADY_EVIDENCE}
    endless = evidence.get("neverEnds", "")
    are_her_own = bool(endless) and told_in(engine.parts.cluster, namespace, endless) == endless
    own = replace(reason, evidence=evidence, remedy=one_of(reason.remedy, is_administrator=are_her_own))
    told = reason_told_in(engine.parts.cluster, namespace, own)
    return replace(told, text=told.text[:_LONGEST_TEXT]).as_json()
