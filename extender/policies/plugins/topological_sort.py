"""TopologicalSort: the workloads of an AppGroup are placed in the order of their dependencies.

An extender cannot sort the scheduler's queue, so a pod is refused until it is its turn, for a bounded time.
"""

from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence

from extender import config
from extender.cluster.scenario import Scenario
from extender.objects.kinds import APP_GROUPS, Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import (
    any_of,
    waiting,
)
from extender.objects.schema import FieldError
from extender.policies.base import Handle, Refusal
from extender.policies.plugins.app_groups import AppGroup, AppGroupAware, AppWorkload

Graph = Mapping[str, Sequence[str]]


class TopologicalSort(AppGroupAware):
    name = "TopologicalSort"
    kinds = (APP_GROUPS,)
    weight = 0

    def __init__(self, handle: Handle, settings: config.TopologicalSort) -> None:
        super().__init__(handle, settings.namespaces)
        self._max_wait = settings.max_wait_seconds
        self._orders: dict[Key, list[str]] = {}

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        super().store(kind, key, raw)
        self._orders[key] = order_of(self.groups[key])

    def discard(self, kind: Kind, key: Key) -> None:
        super().discard(kind, key)
        self._orders.pop(key, None)

    def refuse(self, pod: Pod, scenario: Scenario, *, in_gang: bool) -> Iterator[Refusal]:
        # A member would wait for siblings whose binds are held for it.
        if in_gang or (workload := self.fact(pod)) is None:
            return
        deadline = self.waiting.get(workload, {}).get(pod.uid, pod.created) + self._max_wait
        if self.clock() < deadline and (ahead := self._first_ahead_of(workload)):
            reason = Reason(
                Code.WORKLOAD_ORDER,
                f"waiting for earlier workloads of AppGroup {workload.group}, for {self._max_wait:g} s at most",
                {"workload": ahead, "secondsLeft": round(deadline - self.clock())},
                any_of(
                    waiting("wait for the earlier workload, and if this happens often, find out why it is not placed")
                ),
            )
            yield Refusal(self.cluster.nodes.live, reason)

    def _first_ahead_of(self, workload: AppWorkload) -> str | None:
        key = self.key_of_group(workload.group)
        if key is None or workload.selector not in self.groups[key].dependencies:
            return None
        order = self._orders[key]
        # While an application starts, an earlier workload's pods may not exist yet. Later, it was scaled to zero.
        starting = workload not in self.bound
        for selector in order[: order.index(workload.selector)]:
            earlier = AppWorkload(workload.group, selector)
            if earlier in self.waiting or (starting and earlier not in self.bound):
                return selector
        return None


def order_of(group: AppGroup) -> list[str]:
    """In the plain orders, a workload comes before those that it depends on. Ties go by the order written."""
    graph = {selector: [each.selector for each in many] for selector, many in group.dependencies.items()}
    order = _breadth_first(graph)
    if len(order) < len(graph):
        raise FieldError("its dependencies form a cycle")
    if group.algorithm.endswith(("Tarjan", "TarjanSort")):
        order = _depth_first(graph)
    match group.algorithm:
        case "" | "KahnSort" | "TarjanSort":
            return order
        case "ReverseKahn" | "ReverseTarjan":
            return order[::-1]
        case "AlternateKahn" | "AlternateTarjan":
            return [selector for pair in zip(order, order[::-1], strict=True) for selector in pair][: len(order)]
    raise FieldError(f"{group.algorithm!r:.60} is not a known topologySortingAlgorithm")


def _breadth_first(graph: Graph) -> list[str]:
    dependants = Counter(selector for many in graph.values() for selector in many)
    ready = deque(selector for selector in graph if not dependants[selector])
    order = []
    while ready:
        order.append(ready.popleft())
        for selector in graph[order[-1]]:
            dependants[selector] -= 1
            if not dependants[selector]:
                ready.append(selector)
    return order


def _depth_first(graph: Graph) -> list[str]:
    """With a stack of its own, since a chain may be longer than Python's."""
    finished: list[str] = []
    seen = set()
    depended_on = {selector for many in graph.values() for selector in many}
    stack = [(selector, False) for selector in graph if selector not in depended_on]
    while stack:
        selector, explored = stack.pop()
        if explored:
            finished.append(selector)
        elif selector not in seen:
            seen.add(selector)
            stack += [(selector, True), *((each, False) for each in graph[selector])]
    return finished[::-1]
