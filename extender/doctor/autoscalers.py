"""Whether the cluster's node autoscaler can see the gangs that wait, and answers Gangway's requests."""

from collections.abc import Iterator

from extender.cluster.autoscaler_signs import has_left_marks, may_run
from extender.objects import annotations, kinds
from extender.objects.provisioning import IGNORED, RequestState
from extender.objects.reasons import Code, Reason, some_of
from extender.snapshot.replay import Replay
from extender.why.published import published

_NEEDED_FLAGS = {"enable-provisioning-requests": "true", "kube-api-content-type": "application/json"}
_FLAGS_REMEDY = (
    "Run Cluster Autoscaler with --enable-provisioning-requests and --kube-api-content-type=application/json, "
    "and let it read ProvisioningRequests and PodTemplates; or set autoscaling.mode to pods."
)


def autoscaler_warnings(replay: Replay) -> Iterator[Reason]:
    survey, mode = replay.snapshot.survey, replay.config.autoscaling.mode
    for autoscaler in survey.autoscalers:
        allowed = autoscaler.flags.get("allowed-scheduler-names")
        if allowed and (hidden := set(replay.gangs.scheduler_names) - set(allowed.split(","))):
            text = f"{autoscaler.source} ignores the pods of scheduler {some_of(hidden)}, running ones included"
            yield Reason(Code.AUTOSCALER_BLIND, text, {}, "Add that name to its --allowed-scheduler-names.")
        if (
            autoscaler.karpenter
            and autoscaler.flags.get("ignore-dra-requests") != "false"
            and replay.cluster.dra.waiting
        ):
            text = f"{autoscaler.source} by default adds no node for pods with resource claims, and some of those wait"
            remedy = (
                "Add such nodes yourself, or run a Karpenter that knows your driver with --ignore-dra-requests=false."
            )
            yield Reason(Code.AUTOSCALER_BLIND, text, {}, remedy)
    if mode == "off" or (mode == "auto" and not may_run(replay.cluster.nodes)):
        yield from _gated_gangs(replay)
    elif mode == "request":
        yield from _unanswered_requests(replay)


def _gated_gangs(replay: Replay) -> Iterator[Reason]:
    gated = [
        str(gang).removeprefix("gang ")
        for gang in replay.gangs
        if any(annotations.GATE in pod.gates for pod in gang.members.waiting.values())
    ]
    if not gated:
        return
    sources = [each.source for each in replay.snapshot.survey.autoscalers]
    if sources or has_left_marks(replay.cluster.nodes):
        yield Reason(
            Code.AUTOSCALER_BLIND,
            f"{some_of(sources) or 'the autoscaler'} adds no node for gated gangs, such as {some_of(gated)}",
            {},
            "Set autoscaling.mode to pods or, with Cluster Autoscaler, to request.",
        )


def _unanswered_requests(replay: Replay) -> Iterator[Reason]:
    survey = replay.snapshot.survey
    if kinds.PROVISIONING_REQUESTS.resource in survey.absent:
        text = f"the cluster has no {kinds.PROVISIONING_REQUESTS.resource}, so Gangway can make no request for nodes"
        yield Reason(Code.CRD_MISSING, text, {}, "Install Cluster Autoscaler's CRD, or set autoscaling.mode to pods.")
        return
    overdue = replay.now - replay.config.autoscaling.accept_seconds
    requests = replay.cluster.made[kinds.PROVISIONING_REQUESTS].values()
    ignored = [
        str(each.ref) for each in requests if each.ours and each.verdict is RequestState.NONE and each.created < overdue
    ]
    for gang in (gang for gang in replay.gangs if gang.members.waiting):
        if (
            (said := published(replay, gang))
            and said.reason
            and IGNORED in f"{said.reason.text} {said.reason.evidence}"
        ):
            ignored.append(str(gang))
    if ignored:
        yield Reason(Code.REQUEST_IGNORED, f"{IGNORED} of {some_of(ignored)}", {}, _FLAGS_REMEDY)
    for autoscaler in survey.autoscalers:
        lacking = [f"--{name}={value}" for name, value in _NEEDED_FLAGS.items() if autoscaler.flags.get(name) != value]
        if autoscaler.karpenter:
            text = f"{autoscaler.source} is Karpenter, which reads no ProvisioningRequest"
            yield Reason(Code.REQUEST_IGNORED, text, {}, "Set autoscaling.mode to pods.")
        elif lacking:
            text = f"{autoscaler.source} runs without {' and '.join(lacking)}, so it may accept no ProvisioningRequest"
            yield Reason(Code.REQUEST_IGNORED, text, {}, _FLAGS_REMEDY)
