"""Whether users of one namespace can be told how they stand."""

from collections.abc import Iterator

from extender.objects import kinds
from extender.objects.reasons import Code, Reason
from extender.snapshot.replay import Replay


def tenant_view_warnings(replay: Replay) -> Iterator[Reason]:
    if (resource := kinds.TENANT_VIEWS.resource) in replay.snapshot.survey.absent:
        text = f"the cluster has no {resource}, so users of one namespace are not told their quota and start times"
        remedy = "Upgrade the chart, or run `kubectl apply -f manifests/chart/files/tenantviews.yaml`."
        yield Reason(Code.CRD_MISSING, text, {}, remedy)
