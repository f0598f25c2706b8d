"""The gangs and lone pods that want room, and the order in which they get to ask for it."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, repeat
from operator import attrgetter
from typing import NamedTuple, Protocol

from extender.gangs.gang import Gang
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Rank, Standing, Tier
from extender.objects.pods import Pod
from extender.objects.quantity import Requests, as_requests, total
from extender.objects.reasons import Trait
from extender.teams.shares import Load

_SHORT = 32
_SPARE_REVISITS = 64  # a job that ends opens room pod by pod, and a short queue can start again each time
_NUMBERED_AT_ONCE = 1000  # gangs; a longer queue of several teams is not numbered anew for each that joins


class QueueOrder(Protocol):
    """Within a tier, the team with the smallest load is next. It gives no right to room that others hold."""

    @property
    def version(self) -> Hashable:
        """Changes when pods may be in other teams than before."""

    def team_of(self, pod: Pod) -> str: ...

    def note_demand(self, team: str) -> None: ...

    def parent_of(self, team: str) -> str: ...

    def load(self, team: str) -> Load: ...

    def amounts(self, requests: Requests) -> Requests: ...

    def loads_after(self, team: str, starts: Iterable[Requests]) -> Iterator[float]: ...


class ByAge:
    """Everybody is in one team."""

    version = 0

    def team_of(self, pod: Pod) -> str:
        return ""

    def note_demand(self, team: str) -> None:
        pass

    def parent_of(self, team: str) -> str:
        return ""

    def load(self, team: str) -> Load:
        return ()

    def amounts(self, requests: Requests) -> Requests:
        return ()

    def loads_after(self, team: str, starts: Iterable[Requests]) -> Iterator[float]:
        return repeat(0)


@dataclass(slots=True, eq=False)
class _Entry:
    waiter: Waiter
    lane: "_Lane"
    key: tuple[Tier, tuple[float, int], int]  # its rank when it joined, made unique
    due: bool = False
    asks: Requests | None = None


class _Head(NamedTuple):
    """A lane's place among the others. Greater goes first."""

    tier: Tier
    lightness: Load
    seniority: tuple[float, int]
    serial: int
    lane: "_Lane"


@dataclass(slots=True, eq=False)
class _Lane:
    """One team's part of the queue, lowest rank first."""

    team: str
    entries: list[_Entry] = field(default_factory=list)
    due: list[_Entry] = field(default_factory=list)  # those still to be visited in this pass
    head: _Head | None = None


_KEY = attrgetter("key")


class WaitingQueue:
    """Waiters are visited in passes: by tier, then by their team's load at that moment, then by age.

    Room that opens during a pass sends it back to the top, so that nobody is overtaken. A pass may repeat only
    so many visits, or under constant churn the last would never be reached. Lone pods take their turns among the
    gangs, but only gangs are counted and numbered.
    """

    def __init__(self, order: QueueOrder | None = None) -> None:
        self.order = order or ByAge()
        # Of gangs that are each within their quota's min, those that are not once the ones before them have started.
        self.beyond_the_min: Callable[[Iterable[Gang]], Collection[Waiter]] = lambda gangs: ()
        self._version = self.order.version
        self._entries: dict[Waiter, _Entry] = {}
        self._gangs = self._due = self._revisits = self._unnumbered = 0
        self._lanes: dict[str, _Lane] = {}
        self._in_pass: dict[_Lane, None] = {}
        self._heads: list[_Head] = []  # sorted; one that is not its lane's `head` is out of date
        self._headless: dict[_Lane, None] = {}
        self._room_opened = False
        self._positions: dict[Gang, int] = {}
        self._serials = count()

    def __len__(self) -> int:
        return self._gangs

    def __contains__(self, waiter: Waiter) -> bool:
        return waiter in self._entries

    def __iter__(self) -> Iterator[Waiter]:
        return iter(self._entries)

    @property
    def waiters(self) -> int:
        return len(self._entries)

    def key(self, rank: Rank, pod: Pod) -> tuple[Tier, Load, tuple[float, int]]:
        """The present place of a lone pod, or of the gang that it is in. Greater goes first."""
        return (rank.tier, self._lightness(self.order.team_of(pod)), rank.seniority)

    @property
    def has_several_teams(self) -> bool:
        return len(self._lanes) > 1

    def in_order(self) -> list[Gang]:
        """As they would start if each got room in its turn, and nothing ended meanwhile."""
        self._follow_teams()
        own = {
            team: [entry for entry in reversed(lane.entries) if isinstance(entry.waiter, Gang)]
            for team, lane in self._lanes.items()
        }
        entitled = [each for its in own.values() for each in its if each.key[0].standing is Standing.ENTITLED]
        gangs = (each.waiter for each in sorted(entitled, key=_KEY, reverse=True) if isinstance(each.waiter, Gang))
        if beyond := self.beyond_the_min(gangs):
            for its in own.values():
                its[:] = sorted((_as_ordinary(it) if it.waiter in beyond else it for it in its), key=_KEY, reverse=True)
        entries = self._interleaved(own) if len(own) > 1 else next(iter(own.values()), [])
        return [entry.waiter for entry in entries if isinstance(entry.waiter, Gang)]

    def number(self) -> list[Gang]:
        """Count the gangs' positions anew. That takes a sort, so they are a little behind a queue that moves."""
        gangs = self.in_order()
        self._positions, self._unnumbered = {gang: position for position, gang in enumerate(gangs, 1)}, 0
        return gangs

    def position(self, gang: Gang) -> int | None:
        if gang not in self._entries:
            return None
        if len(self) <= _SHORT:
            return 1 + self.in_order().index(gang)
        if gang not in self._positions:
            self._unnumbered += 1
            if len(self._lanes) == 1 or self._unnumbered > len(self) // _NUMBERED_AT_ONCE:
                self.number()
        return self._positions.get(gang)

    def add(self, waiter: Waiter) -> None:
        """Have it visited in this pass, whether or not it was queued before."""
        self.discard(waiter)
        if not self._due:
            self._revisits = 0
        team, rank = self._team_of(waiter), waiter.rank
        if (lane := self._lanes.get(team)) is None:
            lane = self._lanes[team] = _Lane(team)
            self.order.note_demand(team)
        entry = self._entries[waiter] = _Entry(waiter, lane, _key(rank, next(self._serials)), due=True)
        insort(lane.entries, entry, key=_KEY)
        insort(lane.due, entry, key=_KEY)
        self._gangs += isinstance(waiter, Gang)
        self._due += 1
        self._head_changed(lane)
        if len(self._lanes) > 1:  # now, so that numbering a long queue stays a short step
            self._asks(entry)

    def discard(self, waiter: Waiter) -> None:
        if (entry := self._entries.pop(waiter, None)) is None:
            return
        lane = entry.lane
        self._gangs -= isinstance(waiter, Gang)
        del lane.entries[bisect_left(lane.entries, entry.key, key=_KEY)]
        if not lane.entries:
            del self._lanes[lane.team]
        if entry.due:
            del lane.due[bisect_left(lane.due, entry.key, key=_KEY)]
            self._due -= 1
            self._head_changed(lane)

    def room_opened(self) -> None:
        self._room_opened = bool(self._entries)

    @property
    def busy(self) -> bool:
        return bool(self._due) or self._room_opened

    def next(self) -> Waiter | None:
        self._follow_teams()
        if self._room_opened:
            revisits = self._revisits + len(self._entries) - self._due if self._due else 0
            if revisits <= len(self._entries) + _SPARE_REVISITS:
                self._room_opened, self._revisits = False, revisits
                self._begin_pass()
        if not self._due:
            return None
        lane = next(iter(self._in_pass)) if len(self._in_pass) == 1 else self._first_lane()
        entry = lane.due.pop()
        entry.due = False
        self._due -= 1
        self._head_changed(lane)
        return entry.waiter

    def _team_of(self, waiter: Waiter) -> str:
        return self.order.team_of(pod) if (pod := waiter.example) else ""

    def _begin_pass(self) -> None:
        for entry in self._entries.values():
            entry.due = True
        self._due = len(self._entries)
        self._heads.clear()
        for lane in self._lanes.values():
            lane.due = lane.entries.copy()
            self._head_changed(lane)

    def _head_changed(self, lane: _Lane) -> None:
        lane.head = None
        if lane.due:
            self._in_pass[lane] = self._headless[lane] = None
            return
        self._in_pass.pop(lane, None)
        self._headless.pop(lane, None)
        if not self._in_pass:
            self._heads.clear()

    def _first_lane(self) -> _Lane:
        """Within a pass loads rise, as room is given out. So only the lane that seems first has to be checked."""
        while True:
            while self._headless:
                lane = self._headless.popitem()[0]
                tier, seniority, _ = lane.due[-1].key
                lane.head = _Head(tier, self._lightness(lane.team), seniority, -next(self._serials), lane)
                insort(self._heads, lane.head)
            head = self._heads.pop()
            if head is head.lane.head:
                if head.lightness == self._lightness(head.lane.team):
                    return head.lane
                self._head_changed(head.lane)

    def _lightness(self, team: str) -> Load:
        return tuple([-load for load in self.order.load(team)])

    def _follow_teams(self) -> None:
        if self._version == self.order.version:
            return
        self._version = self.order.version
        for waiter, entry in list(self._entries.items()):
            entry.asks = None
            if self._team_of(waiter) != entry.lane.team:
                self.add(waiter)
        self.room_opened()

    def _interleaved(self, own: dict[str, list[_Entry]]) -> list[_Entry]:
        """Merges the teams' orders into their parents', from the leaves up to the root, which is the empty name."""
        depths = {"": 0}
        for team in own:
            path = []
            while team not in depths:
                path.append(team)
                team = self.order.parent_of(team)
            depths.update((each, depth) for depth, each in enumerate(reversed(path), depths[team] + 1))
        keyed: defaultdict[str, list[tuple[Tier, float, tuple[object, ...], _Entry]]] = defaultdict(list)
        for team in sorted(depths, key=depths.__getitem__, reverse=True):
            entries = own.get(team, [])
            if below := keyed.pop(team, None):
                below += ((entry.key[0], 0, entry.key, entry) for entry in entries)
                entries = [each[-1] for each in sorted(below, reverse=True)]
            if team:
                loads = self.order.loads_after(team, map(self._likely_asks, entries))
                keyed[self.order.parent_of(team)] += (
                    (entry.key[0], -load, entry.key, entry) for entry, load in zip(entries, loads, strict=False)
                )
        return entries

    def _likely_asks(self, entry: _Entry) -> Requests:
        cause = entry.waiter.cause
        return () if cause and cause.has(Trait.LASTING) else self._asks(entry)

    def _asks(self, entry: _Entry) -> Requests:
        if entry.asks is None:
            members = entry.waiter.members.waiting.values() if isinstance(entry.waiter, Gang) else ()
            alike = Counter(pod.requests for pod in members)
            entry.asks = as_requests(total((self.order.amounts(each), times) for each, times in alike.items()))
        return entry.asks


def _key(rank: Rank, serial: int) -> tuple[Tier, tuple[float, int], int]:
    return (rank.tier, rank.seniority, -serial)


def _as_ordinary(entry: _Entry) -> _Entry:
    tier, seniority, serial = entry.key
    return replace(entry, key=(tier._replace(standing=Standing.ORDINARY), seniority, serial))
