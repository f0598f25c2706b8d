"""Turns stints into records. All that a tenant can write is cut to a fixed size here."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from extender.cluster.state import Cluster
from extender.engine.history.stints import Stint
from extender.gangs.gang import Gang
from extender.gangs.ids import gang_id, short_id
from extender.history.records import Asks, PodRun, Record
from extender.objects import annotations
from extender.objects.pods import Pod

_LONGEST_NAME = 253
_MOST_REQUESTS = 16
_MOST_CONSTRAINT_CHARACTERS = 2000
_MOST_REASONS = 4
_MARKS = (
    annotations.REQUIRED_TOPOLOGY,
    annotations.PREFERRED_TOPOLOGY,
    annotations.SEGMENT_SIZE,
    annotations.SEGMENT_TOPOLOGY,
    annotations.PROTECT,
    annotations.EXPECTED_DURATION,
    annotations.TIME_LIMIT,
    annotations.INTERRUPTIBLE,
)
# The labels by which the owners of a pod's controller name themselves.
_FURTHER_OWNERS = {
    "JobSet": f"{annotations.JOB_SET}jobset-name",
    "LeaderWorkerSet": f"{annotations.LEADER_WORKER_SET}name",
}


def records_of(stints: Iterable[Stint], cluster: Cluster, now: float) -> list[Record]:
    alike: defaultdict[Hashable, list[Stint]] = defaultdict(list)
    for stint in stints:
        pod = stint.pod
        job = stint.gang or (None if pod.owner else pod.uid)
        alike[job, pod.owner, stint.team, pod.requests, pod.priority, pod.constraints, pod.lifetime].append(stint)
    return [_record(each, cluster, now) for each in alike.values()]


def _record(stints: list[Stint], cluster: Cluster, now: float) -> Record:
    pod, gang = stints[0].pod, stints[0].gang
    return Record(
        at=now,
        job=gang_id(gang.key) if gang else short_id(repr(pod.owner[:3]) if pod.owner else pod.uid),
        team=stints[0].team,
        scheduler=pod.scheduler[:_LONGEST_NAME],
        gang=gang.key.name[:_LONGEST_NAME] if gang else "",
        minimum=_minimum(gang) if gang else 0,
        owners=tuple(f"{kind[:63]}/{name[:_LONGEST_NAME]}" for kind, name in _owners(pod)),
        asks=_asks(pod, gang, cluster),
        pods=[_pod_run(stint, now) for stint in stints],
    )


def _minimum(gang: Gang) -> int:
    return gang.spec.minimum if gang.spec else gang.group.min_member if gang.group else 0


def _owners(pod: Pod) -> list[tuple[str, str]]:
    owners = [(pod.owner.kind, pod.owner.name)] if pod.owner else []
    if pod.owner and pod.owner.kind == "ReplicaSet" and (suffix := pod.labels.get("pod-template-hash")):
        owners.append(("Deployment", pod.owner.name.removesuffix(f"-{suffix}")))
    return owners + [(kind, pod.labels[label]) for kind, label in _FURTHER_OWNERS.items() if label in pod.labels]


def _asks(pod: Pod, gang: Gang | None, cluster: Cluster) -> Asks:
    own, said = pod.constraints, {**pod.annotations, **(gang.group.annotations if gang and gang.group else {})}
    terms = (
        tuple((*own.selector, *term) for term in own.node_affinity or [()]) if own.selector or own.node_affinity else ()
    )
    # Every pod gets the two tolerations of a dead node.
    tolerations = tuple(each for each in own.tolerations if not each.key.endswith(("/not-ready", "/unreachable")))
    if (terms or tolerations) and len(repr((terms, tolerations))) > _MOST_CONSTRAINT_CHARACTERS:
        terms, tolerations = (), ()
    return Asks(
        requests={name[:_LONGEST_NAME]: amount for name, amount in pod.requests[:_MOST_REQUESTS]},
        priority=pod.priority,
        may_preempt=pod.may_preempt,
        deadline=pod.lifetime.deadline or 0,
        grace=pod.lifetime.grace,
        quota=cluster.quotas.tenancy(pod).named[:_LONGEST_NAME],
        marks={key: said[key][:_LONGEST_NAME] for key in _MARKS if key in said},
        nodes=terms,
        tolerations=tolerations,
    )


def _pod_run(stint: Stint, now: float) -> PodRun:
    waited = sorted(stint.waited.seconds(now).items(), key=lambda item: -item[1]) if stint.waited else []
    return PodRun(
        id=short_id(stint.pod.uid),
        name=stint.pod.name,
        came=round(stint.came, 1),
        started=round(stint.started, 1),
        ended=round(stint.ended, 1),
        node=stint.pod.node,
        devices=tuple((item.resource, item.model, amount) for item, amount in stint.devices),
        waited={str(code): round(seconds, 1) for code, seconds in waited[:_MOST_REASONS] if seconds >= 0.05},
        outcome=stint.outcome if stint.ended else None,
        eviction=stint.eviction if stint.ended or stint.pod.terminating else None,
        dead_node=stint.dead_node,
    )
