"""Finds the work that `hold`, `expedite` and `resume` are asked about."""

from dataclasses import dataclass, field

from extender.cluster.interventions import names_of
from extender.documents import InputError
from extender.gangs.ids import short_id
from extender.objects import kinds
from extender.objects.interventions import Intervention, Name, Size
from extender.objects.pods import Pod
from extender.snapshot.replay import Replay
from extender.why.inquiry import not_found
from extender.why.owners import Owners, Subject
from extender.why.targets import Target, kinds_meant

_LONGEST_NAME = 253
_MOST_WORKLOADS = 64


@dataclass
class Addressee:
    """A workload, or with no `workloads` a team."""

    namespace: str
    workloads: list[Name] = field(default_factory=list)
    pods: list[Pod] = field(default_factory=list)  # its live ones
    wanted: int = 0  # how many pods it should have, if it says

    def __str__(self) -> str:
        return f"{self.workloads[0]} in {self.namespace}" if self.workloads else f"team {self.namespace}"

    @property
    def object_name(self) -> str:
        name = ".".join(self.workloads[0]).lower() if self.workloads else "team"
        return name if len(name) <= _LONGEST_NAME else f"{name[:200].rstrip('.-')}-{short_id(name)}"

    @property
    def size(self) -> Size:
        """With the pods that its controller has yet to make."""
        return Size.total(map(Size.of, self.pods)).times(max(1, self.wanted / (len(self.pods) or 1)))


def addressee_of(replay: Replay, namespace: str, target: Target) -> Addressee:
    if _names_a_team(target):
        return _team(replay, target.name)
    if target.own_kind:
        name = Name(target.own_kind, target.name)
        live = _live_pods(replay, namespace)
        pods = [pod for pod in live if name in _names_of(replay, pod)]
        if not (pods or (name.kind == "PodGroup" and replay.gangs.named(namespace, name.name))):
            known = [
                (namespace, each.name) for pod in live for each in _names_of(replay, pod) if each.kind == name.kind
            ]
            raise InputError(not_found("pod" if name.kind == "Pod" else "gang", namespace, name.name, known))
        return Addressee(namespace, [name], pods)
    return _owner(replay, namespace, target)


def orders_about(replay: Replay, namespace: str, target: Target) -> list[Intervention]:
    """The workload itself may be gone."""
    recorded = replay.cluster.interventions.recorded.values()
    if _names_a_team(target):
        return [each for each in recorded if each.namespace == target.name and not each.workloads]
    there = [each for each in recorded if each.namespace == namespace and each.workloads]
    meant = {target.own_kind, *(it.workloads[0].kind for it in there if it.workloads[0].kind.lower() == target.kind)}
    if not any(meant):
        meant = {kind.kind for kind in kinds_meant(Owners(replay.snapshot), replay.snapshot.survey, target)}
    return [each for each in there if each.workloads[0].kind in meant and each.workloads[0].name == target.name]


def _names_a_team(target: Target) -> bool:
    if not target.kind:
        raise InputError(f"say what {target.name!r} is, as in job/{target.name} or team/{target.name}")
    return target.is_team


def _team(replay: Replay, namespace: str) -> Addressee:
    known = [raw["metadata"]["name"] for raw in replay.snapshot.of(kinds.NAMESPACES)]
    if known and namespace not in known:
        raise InputError(f"there is no namespace {namespace}; a team is named by its namespace")
    return Addressee(namespace, [], _live_pods(replay, namespace))


def _owner(replay: Replay, namespace: str, target: Target) -> Addressee:
    owners = Owners(replay.snapshot)
    meant = kinds_meant(owners, replay.snapshot.survey, target)
    subjects = [Subject(namespace, kind.group, kind.kind, target.name) for kind in meant]
    if (owner := next((each for each in subjects if each in owners.all), None)) is None:
        known = [(each.namespace, each.name) for each in owners.all if each.kind == subjects[0].kind]
        raise InputError(not_found(subjects[0].kind, namespace, target.name, known))
    if runs := owner.workload.runs:
        raise InputError(f"{owner} makes a new {runs} each time; name one of those, or set its spec.suspend")
    own = {raw["metadata"]["name"] for raw in owners.pods_of(owner)}
    pods = [pod for pod in _live_pods(replay, namespace) if pod.name in own]
    name = Name(owner.kind, owner.name)
    # Where its pods do not tell of it, what is between it and them has to be named too.
    between = {Name(pod.owner.kind, pod.owner.name): None for pod in pods if pod.owner and name not in names_of(pod)}
    if len(between) >= _MOST_WORKLOADS:
        raise InputError(f"{owner} has its pods made by {len(between)} others; name those, or team/{namespace}")
    record = owners.records.get(owner)
    return Addressee(namespace, [name, *between], pods, (record and record.wanted) or 0)


def _live_pods(replay: Replay, namespace: str) -> list[Pod]:
    pods = replay.cluster.pods.values()
    return [pod for pod in pods if pod.namespace == namespace and not (pod.finished or pod.terminating)]


def _names_of(replay: Replay, pod: Pod) -> list[Name]:
    gang = replay.gangs.of(pod.uid)
    return list(names_of(pod, gang.key.name if gang else ""))
