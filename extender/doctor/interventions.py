"""Holds and expedites that may have been forgotten."""

from collections.abc import Iterator

from extender.objects import kinds
from extender.objects.interventions import Action
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.words import counted
from extender.snapshot.replay import Replay

INSTALL_INTERVENTIONS = "Upgrade the chart, or run `kubectl apply -f manifests/chart/files/interventions.yaml`."


def intervention_warnings(replay: Replay) -> Iterator[Reason]:
    if kinds.INTERVENTIONS.resource in replay.snapshot.survey.absent:
        text = f"the cluster has no {kinds.INTERVENTIONS.resource}, so nothing can be held or expedited"
        yield Reason(Code.CRD_MISSING, text, {}, INSTALL_INTERVENTIONS)
    if holds := [each for each in replay.cluster.interventions.unexpired(replay.now) if each.action is Action.HOLD]:
        named = some_of(f"{each.target} in {each.namespace}" if each.workloads else each.target for each in holds)
        remedy = f"`kubectl get interventions -A` lists them, and `{holds[0].how_to_end_it}` ends one."
        yield Reason(Code.HELD, f"administrators have put {counted(len(holds), 'hold')} on work: {named}", {}, remedy)
