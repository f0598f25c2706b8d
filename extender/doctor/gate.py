"""A long queue of ungated pods, which the scheduler goes through again whenever a pod ends."""

from collections import Counter
from collections.abc import Iterator

from extender.gangs.gating import is_for_the_gate, switch_of
from extender.objects import annotations, kinds
from extender.objects.gate_switch import switch_key
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.snapshot.replay import Replay
from extender.snapshot.survey import release_of

_LONG_QUEUE = 100
_SECONDS_TO_SWITCH = 5  # also covers the difference between Gangway's clock and the API server's
_FIRST_BETA, _FIRST_STABLE = 34, 36
_BETA_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true and --runtime-config=admissionregistration.k8s.io/v1beta1=true"
)
_BY_HAND = f"give the pod templates of large sweeps the scheduling gate {annotations.GATE}"


def gate_warnings(replay: Replay) -> Iterator[Reason]:
    config, survey = replay.config, replay.snapshot.survey
    if any(each.gangway and each.gangway.config is None for each in survey.schedulers) and not config.gate.policy:
        return  # there is no telling whether it has a policy
    ungated = [pod for pod in replay.cluster.pods.values() if _waits_ungated(replay, pod)]
    if not config.gate.policy:
        if any(pod.gates and annotations.GATED_BY in pod.annotations for pod in replay.cluster.pods.values()):
            return  # a policy is at work, and its installation was not found
        yield from _if_long(ungated, "no admission policy gates new ones", _how_to_get_it(replay))
        return
    name = "/".join(switch_key(config.gate.installation))
    if (switch := switch_of(config, replay.cluster)) is None:
        if survey.live and replay.snapshot.sees(kinds.GATE_SWITCHES):
            text = f"the gate's switch, the ServiceAccount {name}, does not exist, so no long queue is gated"
            yield Reason(Code.QUEUE_NOT_GATED, text, {}, "Upgrade the chart, which makes it again.")
        return
    remedy = f"See that a replica of Gangway leads, and whether its log says that it cannot annotate {name}."
    if len(ungated) < config.gate.min_waiting_pods:
        remedy = f"Lower gate.minWaitingPods, which is {config.gate.min_waiting_pods}."
    unlisted = [pod for pod in ungated if pod.namespace not in switch.since]
    yield from _if_long(unlisted, "the gate's policy is off for them", remedy)
    passed = [
        pod
        for pod in ungated
        if pod.created > switch.since.get(pod.namespace, pod.created) + _SECONDS_TO_SWITCH
        and annotations.GATED_BY not in pod.annotations
    ]
    remedy = f"Upgrade the chart, if the MutatingAdmissionPolicy {switch.ref.name} or its binding is gone or changed."
    remedy += f" The API server needs {_BETA_FLAGS}." * (_server_minor(replay) < _FIRST_STABLE)
    yield from _if_long(passed, "the gate's policy had no effect on them although it was on", remedy)


def _waits_ungated(replay: Replay, pod: Pod) -> bool:
    if not (pod.pending and pod.last_failure is not None and is_for_the_gate(pod, replay.config)):
        return False
    gang = replay.gangs.of(pod.uid)
    return gang is None or gang in replay.complete_gangs


def _if_long(pods: list[Pod], cause: str, remedy: str) -> Iterator[Reason]:
    if len(pods) >= _LONG_QUEUE:
        namespaces = Counter(pod.namespace for pod in pods)
        text = (
            f"{len(pods):,} pods wait ungated in {some_of(namespaces)}, and {cause}, so freed devices idle for longer"
        )
        yield Reason(Code.QUEUE_NOT_GATED, text, {"ungatedPods": len(pods)}, remedy)


def _server_minor(replay: Replay) -> int:
    release = release_of(replay.snapshot.survey.server_version)
    return release[0] if release else replay.minor_version() or _FIRST_STABLE


def _how_to_get_it(replay: Replay) -> str:
    if (minor := _server_minor(replay)) >= _FIRST_STABLE:
        return "Upgrade the chart with gate.policy=true."
    if minor >= _FIRST_BETA:
        return f"Start the API server with {_BETA_FLAGS}, and upgrade the chart with gate.policy=true; or {_BY_HAND}."
    return f"Until Kubernetes 1.{_FIRST_STABLE}, where the chart installs such a policy, {_BY_HAND}."
