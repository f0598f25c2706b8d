"""Works out the shapes of pods that are planned together, and keeps them for as long as they are true."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.objects.constraints import Constraints
from extender.objects.pods import Pod
from extender.objects.quantity import as_requests, total
from extender.objects.selectors import PodTerm
from extender.objects.shapes import Shape, Topology, shape_of


class Shaper:
    def __init__(self, cluster: Cluster, pods: Iterable[Pod] = ()) -> None:
        self._cluster = cluster
        self.terms: Counter[PodTerm] = Counter()  # the pods' own
        self._pods: dict[str, Pod] = {}
        self._claims: Counter[str] = Counter()
        self._naming: dict[str, dict[str, None]] = {}  # the pods that wait for each resource claim that has a name
        self._requesting: dict[str, str] = {}  # which of those requests its devices, if not the first
        self._first_labels: Mapping[str, str] | None = None
        self._varying: set[str] = set()  # label keys in which the pods differ
        self._telling: frozenset[PodTerm] = frozenset()  # the terms that can tell them apart
        self._checked: object = None
        self._shapes: dict[str, tuple[Pod, Hashable, Shape]] = {}
        self._distinct: dict[Shape, Shape] = {}
        for pod in pods:
            self.note(pod)

    def note(self, pod: Pod) -> None:
        old, self._pods[pod.uid] = self._pods.get(pod.uid), pod
        if old is None:  # a pod cannot change its terms or volumes, but for a spread constraint's matchLabelKeys
            for claim in set(pod.pvcs):
                self._claims[claim] += 1
        if old.constraints != pod.constraints if old else _has_terms_or_claims(pod.constraints):
            self._count_terms(old, pod)
            self._count_names(old, pod)
        if self._first_labels is None:
            self._first_labels = pod.labels
        elif pod.labels is not self._first_labels and (
            keys := {key for key, _ in self._first_labels.items() ^ pod.labels.items()} - self._varying
        ):
            self._varying |= keys
            self._checked = None

    def forget(self, uid: str) -> None:
        self._shapes.pop(uid, None)
        if pod := self._pods.pop(uid, None):
            self._claims.subtract(set(pod.pvcs))
            self._count_terms(pod, None)
            self._count_names(pod, None)
        if not self._pods:
            self._first_labels, self._varying, self._distinct, self._claims = None, set(), {}, Counter()

    def plan_for(self, pods: Sequence[Pod], with_slots: Container[str]) -> None:
        """One pod requests the devices of a shared resource claim for all, so it must be one that gets a slot."""
        planned, requesting = {pod.uid for pod in pods} if self._naming else set(), {}
        for name, uids in self._naming.items():
            uid = self._requester(name)
            requesting[name] = uid if uid in with_slots else next((each for each in uids if each in planned), "")
        self._requesting = requesting

    def shape(self, pod: Pod, topology: Topology = (), role: str = "") -> Shape:
        cluster = self._cluster
        self._check_terms()
        contested, shared = self._other_users(pod) if pod.pvcs else ((), ())
        sharing = self._sharing(pod) if self._naming else ()
        valid_for = (
            sharing,
            topology,
            role,
            contested,
            shared,
            cluster.shapes_version if pod.pvcs or self._telling else 0,
        )
        known = self._shapes.get(pod.uid)
        if known is None or known[0] is not pod or known[1] != valid_for:
            selected_by = frozenset(term for term in self._telling if cluster.namespaces.selects(term, pod))
            shape = shape_of(pod, cluster.volumes.needs(pod, contested, shared), topology, selected_by)
            shape = replace(shape, role=role) if role else shape
            if sharing:
                shape = _with_shared_claims(shape, sharing)
            # Rules read a shape's pod, so the one that stands for all must still be as it was.
            if (first := self._distinct.get(shape)) is None or self._pods.get(
                first.pod.uid, pod
            ).labels != first.pod.labels:
                first = self._distinct[shape] = shape
            known = self._shapes[pod.uid] = (pod, valid_for, first)
        return known[2]

    def _count_terms(self, old: Pod | None, new: Pod | None) -> None:
        for pod, sign in ((new, 1), (old, -1)):
            for term in pod.constraints.terms if pod else ():
                self.terms[term] += sign
                if self.terms[term] == (sign > 0):
                    self._checked = None
                if not self.terms[term]:
                    del self.terms[term]

    def _count_names(self, old: Pod | None, new: Pod | None) -> None:
        before, after = ({each.name for each in pod.constraints.devices.claims} if pod else set() for pod in (old, new))
        for name in filter(None, before ^ after):
            if new and name in after:
                self._naming.setdefault(name, {})[new.uid] = None
            elif old:
                del self._naming[name][old.uid]
                if not self._naming[name]:
                    del self._naming[name]

    def _sharing(self, pod: Pod) -> tuple[tuple[bool, bool], ...]:
        """For each of its resource claims: whether another pod waits for it too, and whether that one requests it."""
        return tuple(
            (len(self._naming[name]) > 1, self._requester(name) != pod.uid) if name in self._naming else (False, False)
            for _, name in pod.constraints.devices.claims
        )

    def _requester(self, name: str) -> str:
        uids, chosen = self._naming[name], self._requesting.get(name, "")
        return chosen if chosen in uids else next(iter(uids))

    def _check_terms(self) -> None:
        """A stranger's anti-affinity may repel one member and not another."""
        neighbours = self._cluster.ledger.neighbours
        if self._checked != neighbours.repelling_version:
            self._checked = neighbours.repelling_version
            telling = frozenset(self.terms).union(*(neighbours.repelling_by_key.get(key, ()) for key in self._varying))
            if telling != self._telling:
                self._telling, self._shapes, self._distinct = telling, {}, {}

    def _other_users(self, pod: Pod) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The pod's claims that any other pod uses too, and those that one of these pods does."""
        neighbours, disk_of = self._cluster.ledger.neighbours, self._cluster.volumes.disk_of

        def is_in_use(name: str) -> bool:
            inline = neighbours.inline and disk_of(pod.namespace, name) in neighbours.inline
            return bool(inline) or (pod.namespace, name) in neighbours.mounting

        shared = tuple(name for name in pod.pvcs if self._claims[name] > 1)
        return tuple(name for name in pod.pvcs if name in shared or is_in_use(name)), shared


def _with_shared_claims(shape: Shape, sharing: Sequence[tuple[bool, bool]]) -> Shape:
    """Only the first pod requests a shared claim's devices, and the name of any other claim tells no pods apart."""
    needs = shape.constraints.devices
    paired = list(zip(needs.claims, sharing, strict=True))
    requests = total([(shape.requests, 1), *((claim.requests, -1) for claim, (_, later) in paired if later)])
    claims = tuple(claim if shared else claim._replace(name="") for claim, (shared, _) in paired)
    constraints = shape.constraints._replace(devices=replace(needs, claims=claims))
    return replace(shape, requests=as_requests(requests), constraints=constraints)


def _has_terms_or_claims(own: Constraints) -> bool:
    return bool(own.affinity or own.anti_affinity or own.spread or own.devices.claims)
