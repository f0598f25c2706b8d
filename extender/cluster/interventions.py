"""Which of the administrators' orders are about a pod."""

from collections.abc import Iterator

from extender.objects.interventions import Intervention, Name
from extender.objects.kinds import Key
from extender.objects.pods import Pod
from extender.workloads import registry

_NAMED_ON_PODS = [(each.kind.name, each.name_on_pods) for each in registry.ALL if each.name_on_pods]


class Interventions:
    def __init__(self) -> None:
        self.recorded: dict[Key, Intervention] = {}
        self.in_force: frozenset[Intervention] = frozenset()
        self.renamed: dict[str, list[Intervention]] = {}  # by UID: the holds that a waiting pod was edited out of
        self._about: dict[str, dict[Name | None, list[Intervention]]] = {}  # by namespace; None is all of it

    def unexpired(self, now: float) -> list[Intervention]:
        return [each for _, each in sorted(self.recorded.items()) if now < each.until]

    def enforce(self, now: float) -> frozenset[Intervention]:
        """Follow the records and the time. Gives those that have begun or ended by that."""
        before, current = self.in_force, self.unexpired(now)
        self.in_force, self._about = frozenset(current), {}
        for each in current:
            for name in each.workloads or (None,):
                self._about.setdefault(each.namespace, {}).setdefault(name, []).append(each)
        return before ^ self.in_force

    def concern(self, namespace: str) -> bool:
        return namespace in self._about

    def over(self, pod: Pod, gang: str = "") -> tuple[Intervention, ...]:
        """Those about its own workload come before those about its team."""
        if (about := self._about.get(pod.namespace)) is None:
            return ()
        earlier = (each for each in self.renamed.get(pod.uid, ()) if each in self.in_force)
        named = (each for name in (*names_of(pod, gang), None) for each in about.get(name, ()))
        return tuple(dict.fromkeys((*earlier, *named)))


def names_of(pod: Pod, gang: str = "") -> Iterator[Name]:
    """Of all that it is a part of, as far as the pod itself tells."""
    yield Name("Pod", pod.name)
    if gang:
        yield Name("PodGroup", gang)
    if pod.owner:
        yield Name(pod.owner.kind, pod.owner.name)
    for kind, name_on_pods in _NAMED_ON_PODS:
        if name := name_on_pods(pod.owner.name if pod.owner else "", pod.labels):
            yield Name(kind, name)
