"""What a kind's module may say of it. Only `kind` is required."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Protocol

from extender.objects.fields import METADATA
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import Pod
from extender.objects.workloads import Ceiling, Workload
from extender.workloads.expansion import Expansion, Given, Surroundings
from extender.workloads.makers import Origin
from extender.workloads.templates import Place, merged, pod_sets


class Watched(Protocol):
    """The workloads that the service has seen."""

    def workload(self, kind: Kind, namespace: str, name: str, uid: str) -> Workload | None: ...


@dataclass(frozen=True, eq=False)
class WholeGang:
    """How `min-member: all` makes one gang of pods that have several controllers."""

    key: Callable[[Pod, Watched | None], tuple[str, str]]  # its name, and what tells it from earlier ones of that name
    stated_size: Callable[[Pod], str] | None = None  # if its pods say it
    size: Callable[[Pod, Watched], int | None] | None = None  # if only the workload does


@dataclass(frozen=True, eq=False)
class WorkloadKind:
    kind: Kind

    # For the service.
    parse: Callable[[Raw], Workload] | None = None  # if it is watched
    ceiling: Callable[[Pod, Watched], Ceiling | None] | None = None  # for any pod, of this kind or not

    # For `why`, and the last three for `fit` too.
    owns_pods: bool = True
    short_names: tuple[str, ...] = ()
    wanted: Callable[[Raw, Raw], int] | None = None  # how many pods it should have now, by its spec and status
    one_by_one: Callable[[Raw], bool] | None = None  # by its spec: it makes a pod only once the one before is ready
    warns_of_annotations: bool = False  # ours on it are a mistake, because nothing passes them on
    many_gangs: bool = False  # its gangs have nothing to do with each other
    through: str = ""  # the kind between it and its pods, if `name_on_pods` proves that it owns that
    name_on_pods: Callable[[str, Mapping[str, str]], str] | None = None  # from a pod's owner's name and its labels
    late_members: Callable[[Raw], Ceiling | None] | None = None  # by its spec. The cause follows the object's name.
    runs: str = ""  # the kind of which it makes one at set times

    # For `fit`.
    expand: Callable[[Given], Expansion] | None = None
    places: tuple[Place, ...] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)  # the others of its spec that are read, or `UNREAD`
    annotates_its_group: bool = False  # its annotations are copied to the PodGroup, where they have effect

    @property
    def is_built_in(self) -> bool:
        return "." not in self.kind.group

    @property
    def shape(self) -> Any:
        return reduce(merged, (place.shape for place in self.places), {"metadata": METADATA, "spec": dict(self.fields)})

    def expansion(self, origin: Origin, raw: Raw, around: Surroundings) -> Expansion:
        assert self.expand
        return self.expand(Given(origin, self.kind, raw, list(pod_sets(raw, *self.places)), around))

    def made_by(self, owner: Given, raw: Raw) -> Expansion:
        """For an object of this kind that another would make."""
        return self.expansion(owner.origin, raw, owner.around)


def kind_of(name: str, group: str, *versions: str) -> Kind:
    """For a kind that no snapshot holds. All of the versions have the fields that are read."""
    return Kind(name, group, versions, f"{name.lower()}s")


def labelled(key: str) -> Callable[[str, Mapping[str, str]], str]:
    return lambda _, labels: labels.get(key, "")
