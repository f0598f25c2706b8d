"""The seat of each member of a gang, kept as they come and go, and the arithmetic of its whole subgroups."""

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter

from extender.gangs.layout import Layout, Seat, Whole
from extender.gangs.members import Members
from extender.objects.pods import Pod

_SEATED_BY = attrgetter("labels", "annotations", "owner", "constraints")


class Seating:
    def __init__(self, layout: Layout, members: Members, earlier: "Seating | None" = None) -> None:
        self.layout, self.members = layout, members
        self.whole_of: dict[str, Whole] = {}  # by UID, for the live members
        self.bound: Counter[Whole] = Counter()
        self.waiting: dict[Whole, dict[str, None]] = {}
        self.succeeded: Counter[Whole] = Counter()
        self.fullest: dict[Whole, int] = {}  # the most members that each has had on nodes, while it has had any
        self._succeeded_in: dict[str, Whole] = {}
        self._seats: dict[str, tuple[Pod, Seat]] = {}
        for pod in members.all.values():
            self.put(pod)
        # With no memory, as after a change of leader, those that have begun are taken to have been whole.
        before = earlier.fullest if earlier else self._least_sizes()
        for whole, count in self.fullest.items():
            self.fullest[whole] = max(count, before.get(whole, 0))

    def _least_sizes(self) -> dict[Whole, int]:
        """Ranks leave no gap, so a segment that may be short still reaches to the highest rank that there is."""
        ranks = Counter[str]()
        for _, seat in self._seats.values():
            if seat.whole and seat.rank is not None:
                ranks[seat.whole.family] = max(ranks[seat.whole.family], seat.rank + 1)
        return {
            it: it.size if it.is_sure else min(it.size, ranks[it.family] - it.order[0] * it.size) for it in self.fullest
        }

    def seat(self, pod: Pod) -> Seat:
        known = self._seats.get(pod.uid)
        return known[1] if known and _is_seated_alike(known[0], pod) else self.layout.seat(pod)

    def put(self, pod: Pod) -> None:
        seat, uid = self.seat(pod), pod.uid
        fullest = self.fullest.get(seat.whole, 0) if seat.whole else 0
        self.remove(uid)
        self._seats[uid] = (pod, seat)
        if seat.whole and uid in self.members.bound:
            self.whole_of[uid] = seat.whole
            self.bound[seat.whole] += 1
            self.fullest[seat.whole] = max(fullest, self.bound[seat.whole])
        elif seat.whole and uid in self.members.succeeded:
            self._succeeded_in[uid] = seat.whole
            self.succeeded[seat.whole] += 1
        elif seat.whole and uid in self.members.waiting:
            self.whole_of[uid] = seat.whole
            self.waiting.setdefault(seat.whole, {})[uid] = None

    def remove(self, uid: str) -> None:
        self._seats.pop(uid, None)
        if done := self._succeeded_in.pop(uid, None):
            self.succeeded -= Counter([done])
        if (whole := self.whole_of.pop(uid, None)) is None:
            return
        if uid in self.waiting.get(whole, ()):
            del self.waiting[whole][uid]
            if not self.waiting[whole]:
                del self.waiting[whole]
        elif self.bound[whole] > 1:
            self.bound[whole] -= 1
        else:
            del self.bound[whole], self.fullest[whole]

    def count(self, uids: Iterable[str]) -> Counter[Whole]:
        return Counter(filter(None, map(self.whole_of.get, uids)))


def _is_seated_alike(old: Pod, new: Pod) -> bool:
    return old is new or _SEATED_BY(old) == _SEATED_BY(new)


@dataclass(frozen=True, slots=True)
class Wholes:
    """A segment or replica that has no member on a node is placed all at once. One that has is needed in full."""

    seating: Seating
    placed: Counter[Whole]
    is_all_there: bool  # the gang has just as many members as its minimum

    def size(self, whole: Whole) -> int:
        """Less the members that have succeeded."""
        seating = self.seating
        done = seating.succeeded[whole] if seating.succeeded else 0
        if whole.is_sure or not (self.is_all_there or done or whole in self.placed):
            return max(whole.size - done, 1) if done else whole.size
        existing = seating.bound[whole] + len(seating.waiting.get(whole, ()))
        return max(min(whole.size - done, max(existing, seating.fullest.get(whole, 0) - done)), 1)

    def missing(self, coming: Collection[str]) -> int:
        """At least so many more members are needed, beside those with these UIDs."""
        begun = self._with(coming)
        missing = sum([max(self.size(whole) - count, 0) for whole, count in begun.items()])
        for family, lacking in self.lacking(begun).items():
            missing += lacking * min((it.size for it in self.seating.waiting if it.family == family), default=1)
        return missing

    def lacking(self, wholes: Iterable[Whole]) -> Counter[str]:
        """How many more than these each family needs."""
        least = self.seating.layout.least_wholes
        if not least:
            return Counter()
        return Counter(dict(least)) - Counter(whole.family for whole in {*wholes, *self.seating.succeeded})

    def ready(self, coming: Collection[str]) -> list[str]:
        """Those of these members that may be bound together."""
        short = {it for it, count in self._with(coming).items() if count < self.size(it) and it not in self.placed}
        return [uid for uid in coming if self.seating.whole_of.get(uid) not in short]

    def broken(self, running: Iterable[str]) -> dict[Whole, int]:
        """Those that have some of these members and lack others, with the number that they have."""
        return {whole: count for whole, count in self.seating.count(running).items() if count < self.size(whole)}

    def has_lost_members(self, whole: Whole, running: int) -> bool:
        """One whose size was raised has not."""
        return running + self.seating.succeeded[whole] < self.seating.fullest.get(whole, 0)

    def incomplete(self, hindered: Collection[str]) -> dict[Whole, int]:
        """Those that cannot be made whole, or must wait for a lower segment, with the members that they could have."""
        waiting, without = self.seating.waiting, self.seating.count(it for it in hindered if self._waits(it))
        have = {it: self.placed[it] + len(uids) - without[it] for it, uids in waiting.items()}
        short = {whole: count for whole, count in have.items() if count < self.size(whole)}
        following = Counter[str]()  # the number of each set's next segment
        begun = self.placed.keys() | self.seating.succeeded.keys()
        for whole in sorted(it for it in have.keys() | begun if it.is_segment):
            if whole.order[0] == following[whole.family] and (whole in begun or whole not in short):
                following[whole.family] += 1
            elif whole not in begun:
                short[whole] = have[whole]
        return short

    def unable_to_begin(self, hindered: Collection[str]) -> dict[Whole, int]:
        return {whole: count for whole, count in self.incomplete(hindered).items() if whole not in self.placed}

    def can_be_met(self, hindered: Collection[str]) -> bool:
        incomplete = self.incomplete(hindered).keys()
        is_beyond_mending = any(it not in self.seating.waiting and n < self.size(it) for it, n in self.placed.items())
        possible = (self.placed.keys() | self.seating.waiting.keys()) - incomplete
        return not is_beyond_mending and incomplete.isdisjoint(self.placed) and not self.lacking(possible)

    def batches(self, pods: Iterable[Pod], coming: Collection[str]) -> Iterator[list[Pod]]:
        """Members as they go together: those of wholes that have begun, those of none, and then whole by whole."""
        begun, by_whole = self._with(coming), dict[Whole | None, list[Pod]]()
        for pod in pods:
            by_whole.setdefault(self.seating.whole_of.get(pod.uid), []).append(pod)
        alone, beyond = by_whole.pop(None, []), []
        due = {whole: max(self.size(whole) - begun[whole], 0) for whole in sorted(filter(None, by_whole))}
        yield from (by_whole[whole][:count] for whole, count in due.items() if count and whole in begun)
        yield from ([pod] for pod in alone)
        yield from (by_whole[whole][:count] for whole, count in due.items() if whole not in begun)
        for whole, count in due.items():
            beyond += by_whole[whole][count:]
        yield from ([pod] for pod in beyond)

    def mending(self, pods: Iterable[Pod], coming: Collection[str]) -> list[Pod]:
        """Those that a whole which has begun still needs."""
        short: Container[Whole | None] = {it for it, count in self._with(coming).items() if count < self.size(it)}
        return [pod for pod in pods if self.seating.whole_of.get(pod.uid) in short]

    def _waits(self, uid: str) -> bool:
        return uid in self.seating.members.waiting

    def _with(self, coming: Collection[str]) -> Counter[Whole]:
        return self.placed + self.seating.count(coming) if coming else self.placed
