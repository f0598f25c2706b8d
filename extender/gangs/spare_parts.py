"""What a gang of segments or replicas can give up: whole ones, and of segments the highest first."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from extender.gangs.layout import Whole
from extender.gangs.quorum import Quorum
from extender.gangs.seating import Wholes
from extender.objects.pods import Pod
from extender.planning.victim_set import VictimGang


class SpareParts:
    def __init__(self, quorum: Quorum, wholes: Wholes, members: Sequence[Pod], alive: Sequence[Pod]) -> None:
        self._quorum, self._whole_of = quorum, dict(wholes.seating.whole_of)
        self._alive = alive
        self._members: defaultdict[Whole | None, list[Pod]] = defaultdict(list)
        for pod in members:
            self._members[self._whole_of.get(pod.uid)].append(pod)
        self._parts: dict[Whole, VictimGang | None] = {}

    def has(self, pod: Pod) -> bool:
        return pod.uid in self._whole_of

    def around(self, pod: Pod) -> VictimGang | None:
        if (whole := self._whole_of.get(pod.uid)) is None:
            return None
        if whole not in self._parts:
            going = self._going_with(whole)
            self._parts[whole] = VictimGang(going, 0) if going and self._runs_without(going) else None
        return self._parts[whole]

    def can_spare(self, pods: Collection[Pod]) -> bool:
        uids = {pod.uid for pod in pods}
        touched = filter(None, {self._whole_of.get(uid) for uid in uids})
        return all(it.uid in uids for whole in touched for it in self._going_with(whole)) and self._runs_without(pods)

    def _going_with(self, whole: Whole) -> list[Pod]:
        above = (it for it in self._members if it and it.is_segment and it.family == whole.family and it > whole)
        return [pod for each in (whole, *(above if whole.is_segment else ())) for pod in self._members.get(each, ())]

    def _runs_without(self, pods: Collection[Pod]) -> bool:
        uids = {pod.uid for pod in pods}
        return self._quorum.kept_by([pod for pod in self._alive if pod.uid not in uids])
