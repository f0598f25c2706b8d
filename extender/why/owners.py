"""Who owns whom. An owner that was not read is still known by the references to it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from extender.gangs.gang import Gang
from extender.gangs.grouping.dialects import CONTROLLER
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.objects.pods import parse_time
from extender.snapshot.owner_kinds import named_by
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import Owner
from extender.workloads import registry
from extender.workloads.kind import WorkloadKind


class Subject(NamedTuple):
    """A pod, a PodGroup or an owner."""

    namespace: str
    group: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{'pod' if self.kind == 'Pod' else self.kind} {self.namespace}/{self.name}"

    @property
    def workload(self) -> WorkloadKind:
        return registry.named(self.group, self.kind)


def pod_subject(namespace: str, name: str) -> Subject:
    return Subject(namespace, "", "Pod", name)


def subject_of(event: Raw) -> Subject:
    return Subject(event["metadata"].get("namespace", "default"), *named_by(event.get("involvedObject", {})))


def time_of(event: Raw) -> float:
    times = (event.get("lastTimestamp"), event.get("eventTime"), event["metadata"].get("creationTimestamp"))
    return parse_time(next(filter(None, times), None))


def is_live(pod: Raw) -> bool:
    ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not ended and "deletionTimestamp" not in pod["metadata"]


class Owners:
    def __init__(self, snapshot: Snapshot) -> None:
        self._kinds_read = {(kind.group, kind.kind): kind.read_in for kind in snapshot.survey.owner_kinds}
        self.records: dict[Subject, Owner] = {}
        self.pods: dict[Subject, Raw] = {}
        self._above: defaultdict[Subject, list[Subject]] = defaultdict(list)
        self._below: defaultdict[Subject, list[Subject]] = defaultdict(list)
        self._naming: defaultdict[tuple[str, str], list[Subject]] = defaultdict(list)
        for record in snapshot.survey.owners:
            self.records[subject := Subject(record.namespace, *record.name)] = record
            for name in record.owners:
                self._link(Subject(record.namespace, *name), subject)
            if record.pod_group:
                self._naming[record.namespace, record.pod_group].append(subject)
        for kind in (kinds.PODS, *kinds.GROUP_KINDS):
            for raw in snapshot.of(kind):
                metadata = raw["metadata"]
                subject = Subject(metadata["namespace"], kind.group, kind.name, metadata["name"])
                if kind is kinds.PODS:
                    self.pods[subject] = raw
                for reference in metadata.get("ownerReferences", ()):
                    self._link(owner := Subject(subject.namespace, *named_by(reference)), subject)
                    if owner not in self.records and owner not in self._above:
                        self._infer_owner(owner, metadata.get("labels", {}))
        involved = (each for each in map(subject_of, snapshot.of(kinds.EVENTS)) if not self.is_gone(each))
        known = dict.fromkeys((*self.records, *self._below, *involved))
        self.all = [each for each in known if each.kind not in ("Pod", "PodGroup", "Node")]

    def was_read(self, subject: Subject) -> bool:
        """Whether its kind was listed in its namespace."""
        return self._kinds_read.get((subject.group, subject.kind)) in ("", subject.namespace)

    def is_gone(self, subject: Subject) -> bool:
        return self.was_read(subject) and subject not in self.records

    def above(self, *subjects: Subject) -> list[Subject]:
        """Them and their owners, nearest first."""
        return _reach(subjects, lambda each: self._above.get(each, ()))

    def below(self, *subjects: Subject) -> list[Subject]:
        """Them and all that they own, nearest first."""
        return _reach(subjects, lambda each: self._below.get(each, ()))

    def pods_of(self, subject: Subject) -> list[Raw]:
        return [self.pods[each] for each in self.below(subject) if each in self.pods]

    def own_pods(self, subject: Subject) -> list[Raw]:
        """Those that it made itself."""
        return [self.pods[each] for each in self._below.get(subject, ()) if each in self.pods]

    def makers_of(self, gang: Gang) -> list[Subject]:
        """The owners that make the gang's members, or should."""
        namespace, name = gang.key.namespace, gang.key.name
        parts = [pod_subject(namespace, pod.name) for pod in gang.members.all.values()]
        if gang.key.dialect is CONTROLLER:
            return list(dict.fromkeys(owner for part in parts for owner in self._above.get(part, ())))
        parts += [Subject(namespace, kind.group, kind.name, name) for kind in gang.key.dialect.group_kinds]
        tops = [each for each in self.above(*parts) if not each.workload.many_gangs]
        family = self.below(*tops, *self._naming.get((namespace, name), ()))
        named = ((each, self.records[each].pod_group if each in self.records else "") for each in family)
        return [each for each, group in named if each.kind not in ("Pod", "PodGroup") and group in ("", name)]

    def _link(self, owner: Subject, owned: Subject) -> None:
        self._above[owned].append(owner)
        self._below[owner].append(owned)

    def _infer_owner(self, owner: Subject, labels: dict[str, str]) -> None:
        """Some controllers leave their name on the pods of what they own."""
        for each in registry.ALL:
            if each.through == owner.kind and each.name_on_pods and (name := each.name_on_pods(owner.name, labels)):
                self._link(Subject(owner.namespace, each.kind.group, each.kind.name, name), owner)


def _reach(start: Iterable[Subject], step: Callable[[Subject], Iterable[Subject]]) -> list[Subject]:
    """Nothing keeps owner references from forming a ring."""
    found = list(dict.fromkeys(start))
    seen = set(found)
    for each in found:
        for other in step(each):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
