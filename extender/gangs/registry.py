"""All gangs, those of other schedulers included: evicting their members breaks them just the same."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice

from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.gangs.declaration import Declaration
from extender.gangs.gang import Gang
from extender.gangs.grouping import DIALECT_OF_KIND, GangKey, Source, gang_key, native, source_of
from extender.gangs.grouping.dialects import NATIVE
from extender.gangs.members import Members
from extender.gangs.spec import GangSpec
from extender.ledger.network import Levels, levels_in_use, of_the_network
from extender.objects import kinds
from extender.objects.groups import Group
from extender.objects.kinds import Key, Kind
from extender.objects.pods import Pod


class GangRegistry:
    def __init__(
        self, cluster: Cluster, scheduler_names: Iterable[str], default_timeout: float, levels: Levels
    ) -> None:
        self._cluster = cluster
        self.scheduler_names = set(scheduler_names)
        self._default_timeout, self._levels = default_timeout, levels
        self._by_key: dict[GangKey, Gang] = {}
        self._by_member: dict[str, Gang] = {}
        self._sources_of: dict[str, set[Source]] = {}
        self._members_of: dict[Source, dict[str, None]] = {}
        self._numbers = count()

    def __iter__(self) -> Iterator[Gang]:
        return iter(self._by_key.values())

    def of(self, uid: str) -> Gang | None:
        return self._by_member.get(uid)

    def named(self, namespace: str, name: str) -> Gang | None:
        """Dialects can share a name. The gang with the most members to place is the one that is meant."""
        gangs = (gang for key, gang in self._by_key.items() if (key.namespace, key.name) == (namespace, name))
        in_its_group = self._members_of.get(Source(kinds.NATIVE_POD_GROUPS, namespace, name), ())
        known = (*gangs, *map(self._by_member.__getitem__, islice(in_its_group, 1)))
        return max(known, key=lambda gang: (len(gang.members.waiting), len(gang.members.all)), default=None)

    def key_of(self, pod: Pod) -> GangKey | None:
        return gang_key(pod, self._cluster)

    def members_that_depend_on(self, kind: Kind, key: Key) -> list[Pod]:
        """Those whose gang, or whose gang's size, this object can change."""
        return [self._by_member[uid].members.all[uid] for uid in self._members_of.get(Source(kind, *key), ())]

    def put_member(self, pod: Pod, key: GangKey) -> Gang:
        sources = (source_of(pod, key.dialect), native.source(pod), native.composite_of(pod, self._cluster))
        self._note_sources(pod.uid, set(filter(None, sources)))
        gang = self._by_member[pod.uid] = self._obtain(key)
        gang.members.put(pod, self.scheduler_names)
        gang.note_member(pod)
        if pod.native_group and (namesake := self._by_key.get(GangKey(NATIVE, pod.namespace, pod.native_group.name))):
            self.discard_if_empty(namesake)
        return gang

    def remove_member(self, uid: str) -> None:
        gang = self._by_member.pop(uid)
        self._note_sources(uid, set())
        gang.members.remove(uid)
        gang.note_departure(uid)

    def is_ours(self, pod: Pod) -> bool:
        return pod.scheduler in self.scheduler_names

    def adopt(self, scheduler_names: Iterable[str]) -> None:
        self.scheduler_names.update(scheduler_names)
        for uid, gang in self._by_member.items():
            gang.members.put(gang.members.all[uid], self.scheduler_names)

    def rebuild(self, key_of: Callable[[Pod], GangKey | None]) -> None:
        """Sort all pods into their gangs afresh."""
        for table in (self._by_member, self._sources_of, self._members_of):
            table.clear()
        for gang in self._by_key.values():
            gang.members, gang.shaper = Members(gang.key.dialect), Shaper(self._cluster)
            gang.drain = gang.expected = gang.awaiting = None
            gang.reset(inherited=True)
        for pod in self._cluster.pods.values():
            if key := key_of(pod):
                self.put_member(pod, key)

    def group_changed(self, kind: Kind, key: Key) -> Gang:
        gang = self._obtain(GangKey(DIALECT_OF_KIND[kind], *key))
        old, gang.group = gang.group, self._group_of(gang.key)
        gang.revision += (old and old.as_given) != (gang.group and gang.group.as_given)
        # Successes belong to the group that they were counted on. A gang that runs stays started under a new one.
        if gang.progress and old and (gang.group is None or gang.group.ref != old.ref):
            gang.progress.forget_deleted()
        return gang

    def spec_of(self, gang: Gang) -> GangSpec | None:
        network = of_the_network(levels_in_use(self._cluster.nodes, self._levels))
        return Declaration(gang.key, gang.group, gang.members, self._cluster, self._default_timeout, network).spec()

    def discard_if_empty(self, gang: Gang) -> bool:
        is_part_of_another = (
            gang.key.dialect is NATIVE and Source(kinds.NATIVE_POD_GROUPS, *gang.key[1:3]) in self._members_of
        )
        empty = not (gang.members.all or gang.writing or (gang.group and not is_part_of_another))
        if empty and self._by_key.get(gang.key) is gang:
            del self._by_key[gang.key]
        return empty

    def _note_sources(self, uid: str, sources: set[Source]) -> None:
        for old in self._sources_of.pop(uid, set()) - sources:
            del self._members_of[old][uid]
            if not self._members_of[old]:
                del self._members_of[old]
        for source in sources:
            self._members_of.setdefault(source, {})[uid] = None
        if sources:
            self._sources_of[uid] = sources

    def _group_of(self, key: GangKey) -> Group | None:
        groups = (self._cluster.groups[kind].get((key.namespace, key.name)) for kind in key.dialect.group_kinds)
        live = (group for group in groups if group and not group.terminating and not key.owner_uid)
        return next((group for group in live if not group.native or group.native.ties_its_pods), None)

    def _obtain(self, key: GangKey) -> Gang:
        if key not in self._by_key:
            self._by_key[key] = gang = Gang(key, next(self._numbers), self._cluster)
            gang.group = self._group_of(key)
        return self._by_key[key]
