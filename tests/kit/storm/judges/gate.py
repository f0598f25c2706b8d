"""At rest, the policy's switch follows the queue, and no gate is left on a pod that Gangway will not serve."""

from extender.objects import kinds
from tests.kit.model.gate_policy import INSTALLATION, MARK
from tests.kit.reference.objects import annotations_of, name_of, namespace_of
from tests.kit.reference.world import GATE, gates_of, group_of, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.waiting import is_pending


def judge_gate(stage):
    """Whether a member waits depends on the rest of its gang, so the list is judged from both sides."""
    before = _pending(stage)
    stage.model.advance(stage.config["gate"]["lingerSeconds"] + 1)
    after, listed = _pending(stage), stage.gate_policy.listed
    pending = list((before | after).values())
    lone = [raw for uid, raw in after.items() if uid in before and not group_of(raw) and gates_of(raw) <= {GATE}]
    lone = [raw for raw in lone if gates_of(raw) or uid_of(raw) in stage.model.failures]  # the rest have not waited
    least, most = (
        set(map(namespace_of, pods)) if len(pods) >= stage.config["gate"]["minWaitingPods"] else set()
        for pods in (lone, pending)
    )
    detail = f"it lists {sorted(listed)}, and not from {sorted(least)} to {sorted(most)}"
    stage.require(least <= listed <= most, Check.GATE_FOLLOWS, detail)
    for raw in stage.all(
        kinds.PODS, lambda raw: raw["spec"]["schedulerName"] != "gangway" and MARK in annotations_of(raw)
    ):
        is_ours = annotations_of(raw)[MARK] == INSTALLATION
        stage.require((GATE in gates_of(raw)) != is_ours, Check.GATE_STRANDS_NONE, name_of(raw))


def _pending(stage):
    return {uid_of(raw): raw for raw in stage.all(kinds.PODS, is_pending)}
