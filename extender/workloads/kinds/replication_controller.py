"""A ReplicationController."""

from extender.objects.fields import STRINGS
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import replica_set
from extender.workloads.makers import StockMaker
from extender.workloads.templates import Place, at


def _expand(given: Given) -> Expansion:
    spec = given.raw["spec"]
    selector = {"matchLabels": spec.get("selector") or at(spec, "template.metadata.labels")}
    return Expansion([StockMaker(given.origin, given.kind, given.raw | {"spec": spec | {"selector": selector}})])


KIND = WorkloadKind(
    kind_of("ReplicationController", "", "v1"),
    short_names=("rc",),
    wanted=replica_set.wanted,
    warns_of_annotations=True,
    expand=_expand,
    places=(Place("spec"),),
    fields={"selector": STRINGS},
)
