"""Which quota a pod is charged to.

Only an administrator writes quotas, so what a quota says of namespaces outranks what a tenant's pod says of quotas.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from extender.objects import annotations, kinds
from extender.objects.groups import Group
from extender.objects.kinds import Key
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.remedies import any_of, by_administrator, by_owner
from extender.quotas.objects import BUILT_IN, QUEUE, QuotaObject
from extender.quotas.tree import Path, Tree

_DEFAULT_QUEUE = f"{QUEUE}default"


class Tenancy(NamedTuple):
    """All that a pod says of its quota."""

    namespace: str
    named: str = ""


class Assignment(NamedTuple):
    path: Path
    objection: Reason | None = None  # why nothing new may start there; its text follows the subject


def tenancy_of(pod: Pod, volcano_groups: Mapping[Key, Group]) -> Tenancy:
    if named := pod.labels.get(annotations.KOORDINATOR_QUOTA_NAME):
        return Tenancy(pod.namespace, named)
    name = pod.marked((annotations.VOLCANO_GROUP,)) if volcano_groups else ""
    group = volcano_groups.get((pod.namespace, name)) if name else None
    queue = group.queue if group else pod.annotations.get(annotations.VOLCANO_QUEUE)
    if group or queue or pod.scheduler == "volcano":
        return Tenancy(pod.namespace, QUEUE + (queue or "default"))
    return Tenancy(pod.namespace)


class Directory:
    def __init__(self, objects: Iterable[QuotaObject] = (), default_queues: Mapping[str, str] | None = None) -> None:
        """Wherever several quotas would do, the oldest is taken."""
        in_order = sorted(objects, key=lambda each: (each.created, each.quota.name))
        self.objects: dict[str, QuotaObject] = {}
        self._by_bare_name: dict[str, QuotaObject] = {}
        self._default_queues = default_queues or {}
        self._assignments: dict[Tenancy, Assignment] = {}
        for each in in_order:
            if each.ref.name not in BUILT_IN and each.quota.name not in BUILT_IN:
                self.objects.setdefault(each.quota.name, each)
                self._by_bare_name.setdefault(each.ref.name if each.ref.namespace else each.quota.name, each)
        self.has_queues = any(each.ref.kind == kinds.QUEUES for each in in_order)
        self._has_koordinator = any(each.ref.kind == kinds.SIGS_ELASTIC_QUOTAS for each in in_order)
        self.tree = tree = Tree(
            each.quota if (parent := self._parent(each)) == each.quota.parent else replace(each.quota, parent=parent)
            for each in self.objects.values()
        )
        # Parents lie in some namespace too, often several in one, without being meant for its pods.
        self.parents = {tree.parent(name) for name in self.objects}
        self.claimants: dict[str, list[str]] = {}  # the quotas that name each namespace; the first has its pods
        for name, each in sorted(self.objects.items(), key=lambda item: item[0] in self.parents):
            for namespace in each.namespaces:
                self.claimants.setdefault(namespace, []).append(name)
        self._homes = {each.home: name for name, each in self.objects.items() if each.home}

    def assign(self, tenancy: Tenancy) -> Assignment:
        if (found := self._assignments.get(tenancy)) is None:
            if len(self._assignments) > 100_000:  # tenants can make up names without end
                self._assignments.clear()
            found = self._assignments[tenancy] = self._assign(*tenancy)
        return found

    def _parent(self, child: QuotaObject) -> str:
        given = child.quota.parent
        found = self.objects.get(given) or self.objects.get(f"{child.ref.namespace or QUEUE[:-1]}/{given}")
        if found is child:  # a team's quota may well have the name of its department's
            found = None
        found = found or self._by_bare_name.get(given)
        return "" if given in BUILT_IN else found.quota.name if found else given

    def _assign(self, namespace: str, named: str) -> Assignment:
        claimants = self.claimants.get(namespace)
        own = claimants[0] if claimants else self._homes.get(namespace, "")
        if named == _DEFAULT_QUEUE and not claimants:
            named = QUEUE + self._default_queues.get(namespace, "default")
        wanted = self._by_bare_name.get(named)
        if named in (_DEFAULT_QUEUE, *BUILT_IN) and (own or not wanted):
            return self._open(own)
        if wanted is None:
            # With no quota of that dialect at all, the name is a relic of another scheduler.
            in_use = self.has_queues if named.startswith(QUEUE) else self._has_koordinator
            if not (named and in_use):
                return self._open(own)
            text, remedy = (
                f"names quota {named}, which does not exist",
                any_of(by_owner("correct the name"), by_administrator("create that quota")),
            )
            return self._refused(own, Code.QUOTA_MISSING, text, named, remedy)
        name = wanted.quota.name
        if namespace in wanted.namespaces or namespace == wanted.home:
            return self._open(name)
        if wanted.namespaces:
            text = f"names quota {name}, which is only for the namespaces {some_of(wanted.namespaces)}"
            remedy = any_of(
                by_owner("name your own quota"), by_administrator(f"add {namespace} to that one's namespaces")
            )
            return self._refused(own, Code.QUOTA_FORBIDDEN, text, name, remedy)
        return self._open(own if claimants else name)

    def _open(self, name: str) -> Assignment:
        path = self.tree.path(name)
        if closed := next((level for level in path if not level.open), None):
            remedy = any_of(by_administrator("open it"), by_owner("name another quota"))
            return self._refused(name, Code.QUOTA_CLOSED, f"is in quota {closed}, which is closed", closed.name, remedy)
        return Assignment(path)

    def _refused(self, charged_to: str, code: Code, text: str, about: str, remedy: str) -> Assignment:
        return Assignment(
            self.tree.path(charged_to), Reason(code, text, {"quota": about, **NODES_WOULD_NOT_HELP}, remedy)
        )
