"""A StatefulSet."""

from collections.abc import Iterator

from extender.objects import kinds
from extender.objects.fields import LABEL_SELECTOR
from extender.objects.kinds import Raw
from extender.objects.workloads import Workload, marks_of_kai
from extender.workloads.expansion import Expansion
from extender.workloads.kind import WorkloadKind
from extender.workloads.kinds import replica_set
from extender.workloads.makers import StockMaker
from extender.workloads.templates import Place, at, count_of

CLAIMS = {"volumeClaimTemplates": [kinds.VOLUME_CLAIMS.shape]}


def _is_ordered(spec: Raw) -> bool:
    return spec.get("podManagementPolicy") != "Parallel"


def _parse(raw: Raw) -> Workload:
    spec = raw.get("spec") or {}
    uid, first = raw["metadata"].get("uid", ""), (spec.get("ordinals") or {}).get("start") or 0
    replicas = count_of(spec, "replicas")
    return Workload(uid, replicas, "replicas", _is_ordered(spec), first_index=first, marks=marks_of_kai(raw))


class StatefulSetMaker(StockMaker):
    has_fixed_names = True

    @property
    def ordered(self) -> bool:
        return _is_ordered(self.spec)

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        yield from self._choice_problems("podManagementPolicy", "OrderedReady", "Parallel")

    def _own_labels(self, index: int, pod_name: str) -> dict[str, str]:
        return {
            "controller-revision-hash": f"{self.name}-{self._template_hash}",
            "statefulset.kubernetes.io/pod-name": pod_name,
            "apps.kubernetes.io/pod-index": str(index),
        }

    def _claim_templates(self) -> dict[str, Raw]:
        return {at(each, "metadata.name", ""): each for each in self.spec.get("volumeClaimTemplates", ())}


KIND = WorkloadKind(
    kinds.STATEFUL_SETS,
    parse=_parse,
    short_names=("sts",),
    wanted=replica_set.wanted,
    one_by_one=_is_ordered,
    warns_of_annotations=True,
    expand=lambda given: Expansion([StatefulSetMaker(given.origin, given.kind, given.raw)]),
    places=(Place("spec"),),
    fields={"selector": LABEL_SELECTOR, **CLAIMS, "podManagementPolicy": str, "ordinals": {"start": int}},
)
