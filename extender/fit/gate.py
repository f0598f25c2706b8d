"""Does to new pods what the gate's admission policy would do."""

from dataclasses import replace

from extender.cluster.state import key_of
from extender.fit.submission import Submission
from extender.gangs.gating import is_for_the_gate
from extender.objects import kinds
from extender.objects.annotations import GATE
from extender.objects.gate_switch import parse_switch, switch_key
from extender.objects.pods import parse_pod
from extender.snapshot.snapshot import Snapshot


def with_policys_gates(snapshot: Snapshot, submission: Submission) -> Submission:
    config = snapshot.config
    switches = {key_of(kinds.GATE_SWITCHES, raw): raw for raw in snapshot.of(kinds.GATE_SWITCHES)}
    if not (config.gate.policy and (switch := switches.get(switch_key(config.gate.installation)))):
        return submission
    listed, objects, notes = parse_switch(switch).since, [], []
    for kind, raw in submission.objects:
        pod = parse_pod(raw) if kind == kinds.PODS and key_of(kind, raw)[0] in listed else None
        if pod and is_for_the_gate(pod, config):
            objects.append((kind, raw | {"spec": raw["spec"] | {"schedulingGates": [{"name": GATE}]}}))
            notes.append(
                f"namespace {pod.namespace} has a long queue, so new pods are SchedulingGated until their turn"
            )
        else:
            objects.append((kind, raw))
    return replace(submission, objects=objects, notes=[*submission.notes, *dict.fromkeys(notes)])
