"""A ReplicaSet."""

from extender.objects.fields import LABEL_SELECTOR
from extender.objects.kinds import Raw
from extender.workloads.expansion import Expansion
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.makers import StockMaker
from extender.workloads.templates import Place, count_of


def wanted(spec: Raw, _: Raw) -> int:
    return count_of(spec, "replicas")


# It has its Deployment's annotations, so a warning about them would come twice.
KIND = WorkloadKind(
    kind_of("ReplicaSet", "apps", "v1"),
    short_names=("rs",),
    wanted=wanted,
    expand=lambda given: Expansion([StockMaker(given.origin, given.kind, given.raw)]),
    places=(Place("spec"),),
    fields={"selector": LABEL_SELECTOR},
)
