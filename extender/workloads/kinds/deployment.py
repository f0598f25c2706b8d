"""A Deployment, which names each ReplicaSet after itself and the hash of its template."""

from collections.abc import Mapping

from extender.objects.fields import LABEL_SELECTOR
from extender.objects.kinds import Kind
from extender.workloads.expansion import Expansion
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import replica_set
from extender.workloads.makers import StockMaker
from extender.workloads.templates import Place

_HASH = "pod-template-hash"


def _name_on_pods(owner: str, labels: Mapping[str, str]) -> str:
    suffix = f"-{labels.get(_HASH)}"
    return owner.removesuffix(suffix) if owner.endswith(suffix) else ""


class DeploymentMaker(StockMaker):
    @property
    def counted_as(self) -> tuple[Kind, ...]:
        return self.kind, replica_set.KIND.kind

    def _own_labels(self, index: int, pod_name: str) -> dict[str, str]:
        return {_HASH: self._template_hash}


KIND = WorkloadKind(
    kind_of("Deployment", "apps", "v1"),
    short_names=("deploy",),
    wanted=replica_set.wanted,
    warns_of_annotations=True,
    through="ReplicaSet",
    name_on_pods=_name_on_pods,
    expand=lambda given: Expansion([DeploymentMaker(given.origin, given.kind, given.raw)]),
    places=(Place("spec"),),
    fields={"selector": LABEL_SELECTOR, "paused": bool},
)
