"""A Deployment's new pod that waits for the room of its own old replicas, which leave only once it runs."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import orjson

from extender.cluster.scenario import Scenario
from extender.engine.engine import Engine
from extender.engine.preemption.rollouts import rolling_workload
from extender.gangs.lone import LonePods
from extender.objects.pods import Pod
from extender.objects.reasons import OF_THE_START, Reason, Trait, some_of
from extender.objects.remedies import any_of, by_owner
from extender.planning.planner import STEPS, plan
from extender.planning.view import Plan
from extender.planning.work import finish

Replicas = Mapping[str, Sequence[Pod]]
"""The pods that have a node, by their Deployment."""

_ONE_AT_A_TIME = {"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}}
_ALL_AT_ONCE = {"type": "Recreate", "rollingUpdate": None}


def replicas_among(pods: Iterable[Pod]) -> Replicas:
    found = defaultdict(list)
    for pod in pods:
        if pod.node and not pod.finished and (deployment := _deployment_of(pod)):
            found[deployment].append(pod)
    return found


def with_rollout(engine: Engine, pod: Pod, reason: Reason, replicas: Replicas) -> Reason:
    deployment = _deployment_of(pod)
    siblings = replicas.get(deployment, ()) if reason.has(Trait.PODS_IN_THE_WAY | Trait.EASES_WITH_USE) else ()
    old = [each for each in siblings if each.owner != pod.owner and each.created <= pod.created]
    is_moving = any(each.terminating or (each.owner == pod.owner and not each.ready) for each in siblings)
    if not old or is_moving or not _fits_without(engine, pod, old):
        return reason
    name = deployment.rpartition("/")[2]

    def patch(strategy: object) -> str:
        change = orjson.dumps({"spec": {"strategy": strategy}}).decode()
        return f"kubectl -n {shlex.quote(pod.namespace)} patch deployment {shlex.quote(name)} -p {shlex.quote(change)}"

    steps = [by_owner("set the Deployment's strategy to Recreate", patch(_ALL_AT_ONCE))]
    if _fits_without(engine, pod, old[:1]):
        steps.insert(0, by_owner("let an old replica go first, with maxUnavailable: 1", patch(_ONE_AT_A_TIME)))
    text = f"{reason.text}; the rollout of {deployment} needs the room of its own old replicas"
    evidence = {key: value for key, value in reason.evidence.items() if key not in OF_THE_START}
    return Reason(reason.code, text, evidence | {"oldReplicas": some_of(map(str, old))}, any_of(*steps))


def _deployment_of(pod: Pod) -> str:
    return rolling_workload(pod) if pod.owner and pod.owner.kind == "ReplicaSet" else ""


def _fits_without(engine: Engine, pod: Pod, gone: Sequence[Pod]) -> bool:
    cluster = engine.parts.cluster
    waiter, running = LonePods(cluster, [pod]), [each for each in gone if cluster.pods.get(each.uid) is each]
    demand = waiter.demand([pod])
    view = engine.parts.booker.planner.view(waiter, Scenario(cluster).without(running).without_holds(), demand)
    return isinstance(finish(plan(demand, view, STEPS // 30)), Plan)
