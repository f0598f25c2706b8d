"""The gangs and lone pods that want room, and the order in which they get to ask for it."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count, repeat
from operator import attrgetter
from typing import NamedTuple, Protocol

from extender.gangs.gang import Gang
from extender.gangs.lanes import Entry, Kind, Lane, Need, first_that_fit
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Lead, Rank, Standing
from extender.objects.pods import Pod
from extender.objects.quantity import Bill, as_requests, total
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

    def amounts(self, requests: Bill) -> Bill: ...

    def loads_after(self, team: str, starts: Iterable[Bill]) -> Iterator[float]: ...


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

    def amounts(self, requests: Bill) -> Bill:
        return ()

    def loads_after(self, team: str, starts: Iterable[Bill]) -> Iterator[float]:
        return repeat(0)


class _Head(NamedTuple):
    """A lane's place among the others. Greater goes first."""

    lead: Lead
    lightness: Load
    seniority: tuple[float, int]
    serial: int
    lane: Lane


_KEY = attrgetter("key")


class WaitingQueue:
    """Waiters are visited in passes: by tier, the expedited first, then by their team's load just then, then by age.

    A pass leaves out the lanes whose need cannot be met. Room that opens during a pass sends it back to the top, so
    that nobody is overtaken. A pass may repeat only so many visits, or under constant churn the last would never be
    reached. Lone pods take their turns among the gangs, but only gangs are counted and numbered.
    """

    def __init__(self, order: QueueOrder | None = None) -> None:
        self.order = order or ByAge()
        # Of gangs that are each within their quota's min, those that are not once the ones before them have started.
        self.beyond_the_min: Callable[[Iterable[Gang]], Collection[Waiter]] = lambda gangs: ()
        self.needs: dict[Need | None, dict[tuple[str, Kind | None], Lane]] = {}
        self._version = self.order.version
        self._entries: dict[Waiter, Entry] = {}
        self._gangs = self._visits = self._revisits = self._unnumbered = 0
        self._teams: dict[str, dict[Lane, None]] = {}
        self._in_pass: dict[Lane, _Head | None] = {}
        self._heads: list[_Head] = []  # sorted; one that is not its lane's in `_in_pass` is out of date
        self._headless: dict[Lane, None] = {}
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

    def key(self, rank: Rank, pod: Pod) -> tuple[Lead, Load, tuple[float, int]]:
        """The present place of a lone pod, or of the gang that it is in. Greater goes first."""
        return (rank.lead, self._lightness(self.order.team_of(pod)), rank.seniority)

    @property
    def has_several_teams(self) -> bool:
        return len(self._teams) > 1

    def in_order(self) -> list[Gang]:
        """As they would start if each got room in its turn, and nothing ended meanwhile."""
        self._follow_teams()
        own = {
            team: sorted(
                (entry for lane in lanes for entry in lane.entries if isinstance(entry.waiter, Gang)),
                key=_KEY,
                reverse=True,
            )
            for team, lanes in self._teams.items()
        }
        entitled = [each for its in own.values() for each in its if each.key[0].tier.standing is Standing.ENTITLED]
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
            if len(self._teams) == 1 or self._unnumbered > len(self) // _NUMBERED_AT_ONCE:
                self.number()
        return self._positions.get(gang)

    def add(self, waiter: Waiter) -> None:
        """Have it visited in this pass, whether or not it was queued before."""
        self.discard(waiter)
        if not self._in_pass:
            self._visits = self._revisits = 0
        lane = self._lane(self._team_of(waiter), None)
        entry = self._entries[waiter] = Entry(waiter, lane, _key(waiter.rank, next(self._serials)))
        self._enter(entry, due=True)
        self._gangs += isinstance(waiter, Gang)
        if self.has_several_teams and isinstance(waiter, Gang):  # now, so that numbering stays a short step
            self._asks(entry)

    def discard(self, waiter: Waiter) -> None:
        if entry := self._entries.pop(waiter, None):
            self._gangs -= isinstance(waiter, Gang)
            self._leave(entry)

    def file(self, waiter: Waiter, kind: Kind | None) -> None:
        """Move it to its team's lane of this kind. Its place in the queue stays the same."""
        if (entry := self._entries.get(waiter)) and entry.lane.kind != kind:
            is_due = self._leave(entry)
            entry.lane = self._lane(entry.lane.team, kind)
            self._enter(entry, due=is_due)

    def lane_of(self, waiter: Waiter) -> Lane:
        return self._entries[waiter].lane

    def lanes_beside(self, waiter: Waiter) -> Iterable[Lane]:
        """All of its team's."""
        return self._teams[self.lane_of(waiter).team]

    def lanes(self, wanted: Callable[[Need], bool]) -> list[Lane]:
        """Those with such a need, or with none."""
        return [lane for need, lanes in self.needs.items() if need is None or wanted(need) for lane in lanes.values()]

    def fronts(self, wanted: Callable[[Need], bool] = bool, fits: Callable[[Waiter], bool] = bool) -> Iterator[Waiter]:
        """The first few that fit, of those with the same need and traits. The queue may change between two."""
        for need, lanes in list(self.needs.items()):
            alike: defaultdict[Hashable, list[Lane]] = defaultdict(list)
            for lane in lanes.values() if need is None or wanted(need) else ():
                alike[lane.kind and lane.kind.traits].append(lane)
            for some in alike.values():
                yield from first_that_fit(some, fits)

    def room_opened(self) -> None:
        self._room_opened = bool(self._entries)

    @property
    def busy(self) -> bool:
        return bool(self._in_pass) or self._room_opened

    def next(self, may_be_met: Callable[[Need], bool] = bool) -> Waiter | None:
        self._follow_teams()
        if self._room_opened:
            revisits = self._revisits + self._visits if self._in_pass else 0
            if revisits <= len(self._entries) + _SPARE_REVISITS:
                self._room_opened, self._visits, self._revisits = False, 0, revisits
                self._heads.clear()
                self._headless = dict.fromkeys(self._in_pass)
                self._visit(self.lanes(may_be_met))
        if not self._in_pass:
            return None
        lane = next(iter(self._in_pass)) if len(self._in_pass) == 1 else self._first_lane()
        entry = lane.due.pop()
        self._visits += 1
        self._head_changed(lane)
        return entry.waiter

    def pass_over(self, lanes: Iterable[Lane]) -> None:
        """Leave out the rest of these lanes, until room opens again."""
        for lane in lanes:
            lane.due.clear()
            lane.is_retried = False
            self._head_changed(lane)

    def retry(self, team: str, kind: Kind) -> None:
        if lane := self.needs.get(kind.need, {}).get((team, kind)):
            lane.is_retried = True
            self._visit([lane])

    def _team_of(self, waiter: Waiter) -> str:
        return self.order.team_of(pod) if (pod := waiter.example) else ""

    def _lane(self, team: str, kind: Kind | None) -> Lane:
        lanes = self.needs.setdefault(kind and kind.need, {})
        if (lane := lanes.get((team, kind))) is None:
            lane = lanes[team, kind] = Lane(team, kind)
            self._teams.setdefault(team, {})[lane] = None
            self.order.note_demand(team)
        return lane

    def _enter(self, entry: Entry, *, due: bool) -> None:
        insort(entry.lane.entries, entry, key=_KEY)
        if due:
            insort(entry.lane.due, entry, key=_KEY)
            self._head_changed(entry.lane)

    def _leave(self, entry: Entry) -> bool:
        """Whether it was still to be visited."""
        lane, need = entry.lane, entry.lane.kind and entry.lane.kind.need
        del lane.entries[bisect_left(lane.entries, entry.key, key=_KEY)]
        if not lane.entries:
            del self.needs[need][lane.team, lane.kind], self._teams[lane.team][lane]
            if not self.needs[need]:
                del self.needs[need]
            if not self._teams[lane.team]:
                del self._teams[lane.team]
        place = bisect_left(lane.due, entry.key, key=_KEY)
        if is_due := lane.due[place : place + 1] == [entry]:
            del lane.due[place]
            self._head_changed(lane)
        return is_due

    def _visit(self, lanes: Iterable[Lane]) -> None:
        for lane in lanes:
            lane.due = lane.entries.copy()
            self._in_pass[lane] = self._headless[lane] = None

    def _head_changed(self, lane: Lane) -> None:
        if lane.due:
            self._in_pass[lane] = self._headless[lane] = None
            return
        self._in_pass.pop(lane, None)
        self._headless.pop(lane, None)
        if not self._in_pass:
            self._heads.clear()

    def _first_lane(self) -> Lane:
        """Within a pass loads rise, as room is given out. So only the lane that seems first has to be checked."""
        lightness = cache(self._lightness)
        while True:
            while self._headless:
                lane = self._headless.popitem()[0]
                lead, seniority, _ = lane.due[-1].key
                self._in_pass[lane] = head = _Head(lead, lightness(lane.team), seniority, -next(self._serials), lane)
                insort(self._heads, head)
            head = self._heads.pop()
            if head is self._in_pass.get(head.lane):
                if head.lightness == lightness(head.lane.team):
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

    def _interleaved(self, own: dict[str, list[Entry]]) -> list[Entry]:
        """Merges the teams' orders into their parents', from the leaves up to the root, which is the empty name."""
        depths = {"": 0}
        for team in own:
            path = []
            while team not in depths:
                path.append(team)
                team = self.order.parent_of(team)
            depths.update((each, depth) for depth, each in enumerate(reversed(path), depths[team] + 1))
        keyed: defaultdict[str, list[tuple[Lead, float, tuple[object, ...], Entry]]] = defaultdict(list)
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

    def _likely_asks(self, entry: Entry) -> Bill:
        cause = entry.waiter.cause
        return () if cause and cause.has(Trait.LASTING | Trait.HELD) else self._asks(entry)

    def _asks(self, entry: Entry) -> Bill:
        if entry.asks is None:
            members = entry.waiter.members.waiting.values() if isinstance(entry.waiter, Gang) else ()
            alike = Counter(pod.bill(with_parts=True) for pod in members)
            entry.asks = as_requests(total([(self.order.amounts(each), times) for each, times in alike.items()]))
        return entry.asks


def _key(rank: Rank, serial: int) -> tuple[Lead, tuple[float, int], int]:
    return (rank.lead, rank.seniority, -serial)


def _as_ordinary(entry: Entry) -> Entry:
    (tier, expedited), seniority, serial = entry.key
    return replace(entry, key=(Lead(tier._replace(standing=Standing.ORDINARY), expedited), seniority, serial))
