"""The pods that workloads of the user's files already have in the cluster."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.snapshot.snapshot import Snapshot
from extender.workloads.kind import WorkloadKind
from extender.workloads.makers import Origin
from extender.workloads.registry import EXPANDED

_Identity = tuple[str, str, str]
"""A workload's kind, namespace and name."""


def predecessors(snapshot: Snapshot, origins: Collection[Origin]) -> dict[Origin, list[Raw]]:
    """The next run of a kind that runs at set times replaces nothing."""
    wanted = {(each.kind.name, *each[1:]): each for each in origins if not EXPANDED[each.kind].runs}
    workloads = [EXPANDED[kind] for kind in {each.kind for each in origins}]
    above = {
        (owner.name.kind, owner.namespace, owner.name.name): (first.kind, owner.namespace, first.name)
        for owner in snapshot.survey.owners
        for first in owner.owners[:1]
    }
    found = defaultdict(list)
    for pod in snapshot.of(kinds.PODS):
        for identity in wanted.keys() & _identities(pod, workloads, above):
            found[wanted[identity]].append(pod)
    return found


def _identities(
    pod: Raw, workloads: Sequence[WorkloadKind], above: Mapping[_Identity, _Identity]
) -> Iterator[_Identity]:
    """The pod itself, its owner, that one's owner, and each workload whose name it carries."""
    metadata = pod["metadata"]
    namespace, labels = metadata["namespace"], metadata.get("labels", {})
    reference: Raw = next(iter(metadata.get("ownerReferences", ())), {})
    owner = (reference.get("kind", ""), namespace, reference.get("name", ""))
    yield from (("Pod", namespace, metadata["name"]), owner, above.get(owner, owner))
    for each in workloads:
        if each.name_on_pods:
            yield each.kind.name, namespace, each.name_on_pods(owner[2], labels)
