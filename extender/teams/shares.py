"""How much of the cluster each team has now and has had of late, which is what the fair order goes by."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from heapq import nlargest
from math import exp2, inf
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.ledger.holds import HoldKind, Slot
from extender.objects.pods import Pod
from extender.objects.quantity import Bill, Requests, is_device
from extender.teams.team import Teams, Terms, lineage

Load = tuple[float, ...]
"""Of a team's ancestors, from the root down, and then of the team. The smallest goes first."""

_RECOUNTS_PER_STEP = 2000
_MOST_REMEMBERED = 4096  # pairs of a team and a resource that it no longer uses
_MOST_CACHED = 8192
_LOADS_A_SECOND = 32


@dataclass(slots=True)
class Use:
    """Of one resource by one team, with the teams below it."""

    running: float = 0
    held: float = 0
    recent: float = 0  # the average of `running` up to `at`, in which older times count less
    at: float = 0


class _Charge(NamedTuple):
    teams: tuple[str, ...]
    amounts: Bill


_NO_USE = Use()


class Shares:
    """An account of the ledger. A standby keeps it too, so recent use outlasts a change of leader."""

    def __init__(self, cluster: Cluster, teams: Teams, clock: Callable[[], float], half_life: float) -> None:
        self.teams, self._cluster, self._now, self._half_life = teams, cluster, clock, half_life
        self.contested = False  # whether two teams have wanted devices
        self._only_team = ""
        self._uses: dict[tuple[str, str], Use] = {}
        self._prune_at = 2 * _MOST_REMEMBERED
        self._charges: dict[str | Slot, _Charge] = {}  # pods by UID
        self._amounts: dict[Bill, Bill] = {}
        self._made: dict[tuple[str, Bill], _Charge] = {}
        self._loads: dict[str, float] = {}
        self._loads_as_of: Hashable = None
        self._loads_until = -inf
        self._version = teams.version
        self._to_recount: list[str | Slot] = []
        self._recount_from = -inf

    @property
    def version(self) -> Hashable:
        return self._version

    def team_of(self, pod: Pod) -> str:
        return self.teams.team_of(pod)

    def parent_of(self, team: str) -> str:
        return self.teams.terms_of(team).parent

    def amounts(self, requests: Bill) -> Bill:
        """The part of the requests that counts towards a share."""
        if (found := self._amounts.get(requests)) is None:
            if len(self._amounts) >= _MOST_CACHED:
                self._amounts.clear()
            found = self._amounts[requests] = _devices_and(requests, self.teams.resources)
        return found

    def note_demand(self, team: str) -> None:
        if team == self._only_team or self.contested:
            return
        self.contested, self._only_team = bool(self._only_team), team
        for hold in self._cluster.ledger.holds if self.contested else ():
            for slot in hold.slots:
                self.count_slot(slot, 1)

    def capacities(self) -> Mapping[str, int]:
        """What the nodes have of each resource that counts."""
        nodes = self._cluster.nodes

        def compute() -> dict[str, int]:
            room = self._cluster.ledger.unused_room()
            names = dict.fromkeys((*nodes.devices, *room.devices.aliases, *self.teams.resources))
            sums = {name: int(room.allocatable_as_billed(name)[nodes.live].sum()) for name in names}
            return {name: amount for name, amount in sums.items() if amount}

        return nodes.derived(("shared", self._version, len(self._cluster.ledger.devices.aliases)), compute)

    def known_teams(self) -> set[str]:
        return {team for team, _ in self._uses}

    def use(self, team: str, resource: str) -> Use:
        """As of now. Do not alter it."""
        use = self._uses.get((team, resource))
        return self._settled(use) if use else _NO_USE

    def dominant(self, team: str) -> tuple[float, float]:
        """Its largest part of any one resource: now, with the room that is held for it, and of late."""
        uses = [(self.use(team, resource), capacity) for resource, capacity in self.capacities().items()]
        return (
            max(((use.running + use.held) / capacity for use, capacity in uses), default=0),
            max((use.recent / capacity for use, capacity in uses), default=0),
        )

    def load(self, team: str) -> Load:
        # For a moment, only a team's own pods and slots change its load. With very many teams a moment is longer.
        as_of, now = (self._cluster.nodes.version, self._version), self._now()
        if self._loads_as_of != as_of or now >= self._loads_until:
            self._loads_until = int(now) + 1 + len(self._loads) // _LOADS_A_SECOND
            self._loads, self._loads_as_of = {}, as_of
        if not self.parent_of(team) and (known := self._loads.get(team)) is not None:
            return (known,)
        loads = []
        for each in lineage(self.teams, team):
            if each not in self._loads:
                self._loads[each] = next(self.loads_after(each, [()]))
            loads.append(self._loads[each])
        return tuple(reversed(loads))

    def loads_after(self, team: str, starts: Iterable[Bill]) -> Iterator[float]:
        """The team's own load before each of these starts, if those before it have started."""
        terms, capacities = self.teams.terms_of(team), self.capacities()
        uses = {resource: self.use(team, resource) for resource in capacities}
        present = {resource: use.running + use.held for resource, use in uses.items()}
        for amounts in starts:
            yield _load(terms, capacities, present, uses)
            for resource, amount in amounts:
                present[resource] = present.get(resource, 0) + amount

    def count_pod(self, pod: Pod, node: str, sign: int) -> None:
        self._count(pod.uid, self._charge(pod, pod.requests) if sign > 0 else None, held=False)

    def count_slot(self, slot: Slot, sign: int) -> None:
        if not self.contested:  # slots come and go with every pod, and matter only between teams
            if (
                sign > 0
                and slot.hold.kind is not HoldKind.RESERVATION
                and self.amounts(slot.shape.pod.bill(slot.shape.requests))
            ):
                self.note_demand(self.teams.team_of(slot.shape.pod))
            return
        counts = sign > 0 and slot.hold.kind.is_charged
        self._count(slot, self._charge(slot.shape.pod, slot.shape.requests) if counts else None, held=True)

    def clear(self) -> None:
        for occupant in list(self._charges):
            self._count(occupant, None, held=isinstance(occupant, Slot))

    def note_running(self, pod: Pod) -> None:
        """It had its node when we first saw it, so its team's recent use lacks the time that it has run."""
        self._credit(self._charges.get(pod.uid), pod, 1)

    def remember(self, team: str, resource: str, recent: float) -> None:
        """Its recent use by the history, which also has the pods that ended before we looked."""
        use = self._settled(self._uses.setdefault((team, resource), Use(at=self._now())))
        use.recent = max(use.recent, recent)
        self._loads.pop(team, None)

    @property
    def outdated(self) -> bool:
        return bool(self._to_recount) or (self._version != self.teams.version and self._now() >= self._recount_from)

    def recount_some(self) -> None:
        """The teams have changed, so pods and slots may have to be charged to others."""
        ledger = self._cluster.ledger
        if not self._to_recount:
            self._version = self.teams.version
            self._amounts.clear()
            self._made.clear()
            self._to_recount = [*self._cluster.pods, *(slot for hold in ledger.holds for slot in hold.slots)]
        if len(self._to_recount) > _RECOUNTS_PER_STEP:  # teams that keep changing must leave time for the queue
            self._recount_from = self._now() + 1
        for _ in range(min(len(self._to_recount), _RECOUNTS_PER_STEP)):
            occupant = self._to_recount.pop()
            if isinstance(occupant, Slot):
                self.count_slot(occupant, 1 if occupant in occupant.hold.slots else -1)
            elif ledger.node_of(occupant):
                pod, old = self._cluster.pods[occupant], self._charges.get(occupant)
                if old != (new := self._charge(pod, pod.requests)):
                    self._credit(old, pod, -1)
                    self._count(occupant, new, held=False)
                    self._credit(new, pod, 1)

    def _charge(self, pod: Pod, requests: Requests) -> _Charge | None:
        if not (amounts := self.amounts(pod.bill(requests, with_parts=True))):
            return None
        key = (self.teams.team_of(pod), amounts)
        if (charge := self._made.get(key)) is None:
            if len(self._made) >= _MOST_CACHED:
                self._made.clear()
            charge = self._made[key] = _Charge(tuple(lineage(self.teams, key[0])), amounts)
        return charge

    def _count(self, occupant: str | Slot, charge: _Charge | None, *, held: bool) -> None:
        if old := self._charges.pop(occupant, None):
            self._add(old, -1, held=held)
        if charge:
            self._charges[occupant] = charge
            self._add(charge, 1, held=held)
            if not held:
                self.note_demand(charge.teams[0])

    def _add(self, charge: _Charge, sign: int, *, held: bool) -> None:
        for team in charge.teams:
            self._loads.pop(team, None)
            for resource, amount in charge.amounts:
                use = self._uses.get((team, resource)) or self._uses.setdefault((team, resource), Use(at=self._now()))
                if held:
                    use.held += sign * amount
                else:
                    self._settled(use).running += sign * amount
        if len(self._uses) > self._prune_at:
            self._prune()

    def _credit(self, charge: _Charge | None, pod: Pod, sign: int) -> None:
        if charge is None or not pod.started:
            return
        part = 1 - self._fading(self._now() - pod.started)
        for team in charge.teams:
            self._loads.pop(team, None)
            for resource, amount in charge.amounts:
                use = self._settled(self._uses[team, resource])
                use.recent = max(0, use.recent + sign * amount * part)

    def _settled(self, use: Use) -> Use:
        if (now := self._now()) > use.at:
            use.recent += (use.running - use.recent) * (1 - self._fading(now - use.at))
            use.at = now
        return use

    def _fading(self, seconds: float) -> float:
        """The weight that is left to what was so long ago."""
        return exp2(-max(seconds, 0) / self._half_life)

    def _prune(self) -> None:
        """Namespaces can come and go without end. Those that used least are forgotten."""
        idle = {key: self._settled(use).recent for key, use in self._uses.items() if not (use.running or use.held)}
        for key in idle.keys() - nlargest(_MOST_REMEMBERED, idle, key=idle.__getitem__):
            del self._uses[key]
        self._prune_at = len(self._uses) + _MOST_REMEMBERED


def _devices_and(requests: Bill, further: Container[str] = ()) -> Bill:
    """The devices, and these further resources."""
    return tuple(each for each in requests if is_device(each[0]) or each[0] in further)


@lru_cache(maxsize=_MOST_CACHED)
def devices_of(requests: Bill) -> Bill:
    return _devices_and(requests)


def _load(terms: Terms, capacities: Mapping[str, int], present: Mapping[str, float], uses: Mapping[str, Use]) -> float:
    """Negative below its min, whatever the team used before. Else its dominant share above min, by weight."""
    if terms.min:
        parts = [present[name] / amount for name, amount in terms.min.items() if amount and name in capacities]
        if parts and max(parts) < 1:
            return max(parts) - 1
    load = 0.0
    for resource, capacity in capacities.items():
        assured, weight = terms.min.get(resource, 0), terms.weight_for(resource)
        above = max(present[resource] - assured, 0) + max(uses[resource].recent - assured, 0)
        load = max(load, above / capacity / weight if weight else inf if above or not terms.weight else 0)
    return load
