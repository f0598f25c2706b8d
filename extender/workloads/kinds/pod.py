"""A bare pod."""

from collections.abc import Container, Iterator
from functools import cached_property

from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.workloads.expansion import Expansion
from extender.workloads.kind import WorkloadKind
from extender.workloads.makers import Maker
from extender.workloads.templates import TEMPLATE_SPEC


class BarePod(Maker):
    has_fixed_names = True

    @cached_property
    def spec(self) -> Raw:
        return {"template": self.raw}

    def pods(self, taken: Container[str]) -> Iterator[Raw]:
        yield self._pod(self.name, self.raw["metadata"])


KIND = WorkloadKind(
    kinds.PODS,
    owns_pods=False,
    expand=lambda given: Expansion([BarePod(given.origin, given.kind, given.raw)]),
    fields=TEMPLATE_SPEC,
)
