"""What stops no pod today and breaks no guarantee, but should be known."""

import re
from collections.abc import Iterator, Sequence

from extender.doctor.autoscalers import autoscaler_warnings
from extender.doctor.calendar import calendar_warnings
from extender.doctor.devices import device_warnings
from extender.doctor.exposure import open_verbs
from extender.doctor.gate import gate_warnings
from extender.doctor.history import history_warnings
from extender.doctor.interventions import intervention_warnings
from extender.doctor.levels import level_warnings
from extender.doctor.nodes import software_warnings
from extender.doctor.quotas import quota_warnings
from extender.doctor.suspects import suspect_warnings
from extender.doctor.tenant_views import tenant_view_warnings
from extender.doctor.versions import version_warnings
from extender.objects import annotations, kinds
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.words import counted
from extender.snapshot.discovery import workload_of
from extender.snapshot.replay import Replay
from extender.snapshot.snapshot import EXTRA_KINDS, HAMI_REGISTER, Snapshot
from extender.snapshot.survey import Scheduler
from extender.why.keys import idle_keys
from extender.why.owners import is_live
from extender.why.replicas import leader_of

_WORKLOADS = {kind.resource for kind in kinds.WORKLOAD_KINDS}
_LOSSES = {
    r"(podgroups|workloads)\.scheduling\.k8s\.io": "pods that name one of Kubernetes' own groups cannot start",
    "devicetaintrules": "nobody is evicted for devices that DRA serves",
    "patch resourceclaims": "a released gang may keep its devices",
    "delete pods$": "a disruption budget keeps borrowed room, or room that was lent, from being taken back",
    "(list|watch) reservations": "no reservation is kept",
    "reservations": "Reservations do not show whether they are kept",
    "interventions": "nothing is held or expedited",
    "tenantviews": "users of one namespace are not told their quota, place and start time",
    "nodeincidents": "a new leader forgets which nodes are suspect",
    "histories": "history and usage are not kept",
    "serviceaccounts": "the gate's policy cannot be switched, and no long queue is gated",
    "patch elasticquotas": "ElasticQuotas do not show what they use",
    "elasticquotas|queues": "those quotas are neither reported nor enforced",
    "provisioningrequests|podtemplates": "gangs ask for nodes only by their pending pods",
}
_HIGHEST_USER_PRIORITY = 1_000_000_000


def warnings(replay: Replay, ours: Sequence[Scheduler]) -> Iterator[Reason]:
    snapshot = replay.snapshot
    for scheduler in ours:
        yield from _missing_rights(scheduler)
        yield from _preemptible(snapshot, scheduler)
        yield from _unready_standbys(snapshot, scheduler)
        yield from open_verbs(scheduler)
    yield from version_warnings(replay)
    yield from _shared_devices(snapshot)
    yield from device_warnings(replay)
    yield from software_warnings(replay)
    yield from suspect_warnings(replay)
    yield from intervention_warnings(replay)
    yield from tenant_view_warnings(replay)
    yield from level_warnings(replay)
    yield from autoscaler_warnings(replay)
    groups = (raw for kind in kinds.GROUP_KINDS for raw in snapshot.of(kind))
    yield from idle_keys((*filter(is_live, snapshot.of(kinds.PODS)), *groups), snapshot.survey.owners)
    if snapshot.service:  # it reaches data, such as Prometheus's, that this machine may not
        for note in snapshot.service.status.get("policyNotes", ()):
            if note.get("code") in Code.__members__.values():
                yield Reason(Code(note["code"]), note.get("text", ""), {}, note.get("remedy", ""))
    elif all(snapshot.sees(kind) for kind in replay.engine.kinds if kind not in (*EXTRA_KINDS, kinds.GATE_SWITCHES)):
        yield from replay.policies.notes()
    yield from filter(None, (gang.reason for gang in replay.degraded_gangs()))
    yield from quota_warnings(replay)
    yield from calendar_warnings(replay)
    yield from gate_warnings(replay)
    yield from history_warnings(snapshot)


def _missing_rights(scheduler: Scheduler) -> Iterator[Reason]:
    denied = [each.permission for each in scheduler.denials if each.advisory]
    account = f"{scheduler.namespace}/{scheduler.account}"
    for sign, loss in _LOSSES.items():
        if forbidden := [each for each in denied if re.search(sign, each)]:
            denied = [each for each in denied if each not in forbidden]
            yield Reason(
                Code.PERMISSION_MISSING,
                f"{scheduler.source} may not {some_of(forbidden)}, so {loss}",
                {"serviceAccount": account, "forbidden": forbidden},
                "Upgrade the chart, or add that to Gangway's roles.",
            )
    if forbidden := denied:
        resources = some_of({each.split()[-1] for each in forbidden}, 5)
        of_workloads = {each.split()[-1] in _WORKLOADS for each in forbidden}
        losses = ["Gangway leaves the rules that need them to the scheduler"] * (False in of_workloads)
        losses += [f"their gangs with {annotations.MIN_MEMBER}: all cannot start"] * (True in of_workloads)
        yield Reason(
            Code.PERMISSION_MISSING,
            f"{scheduler.source} may not read {resources}, so {', and '.join(losses)}",
            {"serviceAccount": account, "forbidden": forbidden},
            "Upgrade the chart, or add list and watch on them to Gangway's ClusterRole.",
        )


def _preemptible(snapshot: Snapshot, scheduler: Scheduler) -> Iterator[Reason]:
    """A static pod is no worry: evicting its mirror stops nothing."""
    if scheduler.source.startswith("static pod"):
        return
    own, others = [], {}
    for raw in filter(is_live, snapshot.of(kinds.PODS)):
        metadata, spec = raw["metadata"], raw["spec"]
        kind, name = workload_of(metadata)
        if f"{kind} {metadata['namespace']}/{name}" == scheduler.source:
            own.append(spec.get("priority", 0))
        elif spec.get("preemptionPolicy") != "Never":
            others[spec.get("priority", 0)] = f"pod {metadata['namespace']}/{metadata['name']}"
    for raw in snapshot.of(kinds.PRIORITY_CLASSES):
        if raw.get("preemptionPolicy") != "Never":
            others[raw.get("value", 0)] = f"PriorityClass {raw['metadata']['name']}"
    highest = max((priority for priority in others if priority <= _HIGHEST_USER_PRIORITY), default=None)
    if own and highest is not None and highest > min(own):
        yield Reason(
            Code.SCHEDULER_PREEMPTIBLE,
            f"{scheduler.source} can be preempted by its own workloads: "
            f"its priority is {min(own)}, and that of {others[highest]} is {highest}",
            {},
            "Leave the chart's priorityClassName empty, or name a class that no workload's is above.",
        )


def _unready_standbys(snapshot: Snapshot, scheduler: Scheduler) -> Iterator[Reason]:
    leader = leader_of(scheduler, snapshot.survey)
    for standby in scheduler.replicas:
        if leader and standby is not leader and not standby.ready:
            yield Reason(
                Code.NOT_READY,
                f"pod {scheduler.namespace}/{standby.name} is not ready, so it could not take over",
                {},
                f"If it is not just starting, look at `kubectl -n {scheduler.namespace} describe pod {standby.name}`.",
            )


def _shared_devices(snapshot: Snapshot) -> Iterator[Reason]:
    described = (raw["metadata"] for raw in snapshot.of(kinds.NODES))
    if names := [each["name"] for each in described if any(map(HAMI_REGISTER.fullmatch, each.get("annotations", ())))]:
        yield Reason(
            Code.SHARED_DEVICES,
            f"HAMi shares the cards of {counted(len(names), 'node')}, so Gangway binds no pod that asks for one there",
            {"sharedNodes": sorted(names)},
            "Give the pods that are meant for those cards HAMi's schedulerName.",
        )
