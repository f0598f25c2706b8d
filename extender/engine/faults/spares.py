"""Keeps as many spare nodes for each running gang as it asks for, and as its quota and its team's bound allow."""

from collections.abc import Hashable
from dataclasses import dataclass

from extender.cluster.scenario import Scenario
from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.faults.remakes import Remakes
from extender.engine.faults.spare_records import SpareRecords
from extender.engine.faults.spare_search import Load, SpareSearch
from extender.gangs.gang import Gang
from extender.gangs.phases import Started
from extender.gangs.quota_needs import rank_of_kept_room
from extender.gangs.spares import Spares, recorded_spares, spares_asked
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Slot, Standing
from extender.objects.pods import Pod
from extender.objects.quantity import as_requests, total
from extender.objects.words import counted
from extender.rules.quota_limits import excesses

_SECONDS_FOR_EACH = 0.01  # between two rounds of the gangs that lack spares, so that those take little of the time


@dataclass(eq=False)
class SpareKeeper(Part):
    search: SpareSearch
    records: SpareRecords
    remakes: Remakes

    def __post_init__(self) -> None:
        self._kept: dict[Hashable, Spares] = {}  # by the gangs' lineage, so that they outlast a restart
        self._due: dict[Hashable, None] = {}
        self._lacking: dict[Hashable, None] = {}
        self._quiet_until = 0.0
        self._is_taking_over = False
        self._quotas_version = 0

    def reset(self) -> None:
        for lineage in list(self._kept):
            self._give_up(lineage)

    def open_to(self, pod: Pod, waiter: Waiter | None) -> list[Hold]:
        """For a replacement that goes as a lone pod does, a higher priority in the same quota, and expedited work."""
        if not self._kept:
            return []
        gang = None if isinstance(waiter, Gang) else self.gangs.of(pod.uid)
        quota_of, priority = self.cluster.quotas.of, waiter.rank.tier.priority if waiter else pod.priority
        lower = (hold for hold in self._entitled() if hold.rank.tier.priority < priority)
        found = [hold for hold in lower if quota_of(next(iter(hold.slots)).shape.pod) is quota_of(pod)]
        if (its := waiter or self.lone.of(pod.uid)) and its.rank.expedited:
            tier = its.rank.tier._replace(below_minimum=True)  # as spares rank
            found = [hold for hold in self.cluster.ledger.spares if hold.rank.tier <= tier or hold in found]
        return [*found, gang.open_spares] if gang and gang.open_spares else found

    def open_to_some(self) -> list[Hold]:
        return list(self.cluster.ledger.spares) if self.cluster.interventions.in_force else self._entitled()

    def _entitled(self) -> list[Hold]:
        """A min ranks them above other teams' work. Were it to keep the team's own out, that would evict instead."""
        return [hold for hold in self.cluster.ledger.spares if hold.rank.tier.standing is Standing.ENTITLED]

    def follow(self, gang: Gang) -> None:
        wanted = _wanted_by(gang) if gang.started else 0
        if gang.inherited and not wanted:
            self.records.publish(gang)
        if not (wanted or self._kept):
            return
        spares = self._kept.get(gang.lineage)
        if spares is None and wanted:
            spares = self._kept[gang.lineage] = Spares(Hold(gang, HoldKind.SPARE, gang.rank, float("inf")))
        if spares is None:
            return
        if (owner := _gang_of(spares)) is not gang:
            if owner.started or not gang.members.live:
                return
            owner.spares, spares.hold.owner = None, gang
        gang.spares, spares.wanted = spares, wanted if gang.started else spares.wanted
        if not spares.wanted or not (gang.started or gang in self.remakes):
            self._give_up(gang.lineage)
        elif gang.inherited:  # before any other work is given their room
            self._take_over(gang, spares)
        else:
            self._due[gang.lineage] = None

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if was_in and new and new.node and not new.finished and self.gangs.of(new.uid) is not was_in:
            self._note_deserter(was_in)
        if self._kept and new and new.node and not (old and old.node):
            self.node_changed(new.node)

    def node_changed(self, name: str) -> None:
        for slot in self.cluster.ledger.slots_on(name) if self._kept else ():
            if slot.hold.kind is HoldKind.SPARE and isinstance(slot.hold.owner, Gang):
                self._due[slot.hold.owner.lineage] = None

    def look_at_all(self) -> None:
        self._due |= dict.fromkeys(self._kept)

    def room_opened(self) -> None:
        if self._kept and self._quotas_version != self.cluster.quotas.version:
            self._quotas_version = self.cluster.quotas.version
            self.look_at_all()
        if not self._lacking:
            return
        if self.timers.now() < self._quiet_until:
            self.timers.by("spares", self._quiet_until, self.room_opened)
        else:
            self._quiet_until = self.timers.now() + _SECONDS_FOR_EACH * len(self._lacking)
            self._due |= self._lacking

    def step(self) -> bool:
        if not self._due:
            return False
        del self._due[lineage := next(iter(self._due))]
        if spares := self._kept.get(lineage):
            with self.containment.guard(gang := _gang_of(spares)):
                self._tend(gang, spares)
        return True

    def finish_takeover(self) -> bool:
        """A new leader takes up the recorded spares first, and seeks others only once the drains stand again."""
        was_taking_over, self._is_taking_over = self._is_taking_over, False
        if was_taking_over:
            self.look_at_all()
        return was_taking_over

    def _take_over(self, gang: Gang, spares: Spares) -> None:
        """Also if it is a member short, for then it needs them most."""
        self._is_taking_over = True
        recorded = recorded_spares(gang.key.name, gang.members.bound.values())
        if isinstance(gang.run, Started) and (nodes := [*recorded.ready, *recorded.emptying]):
            gang.run.most_bound = max(gang.run.most_bound, recorded.members)
            index, scenario = self.cluster.nodes.index, self.search.scenario(gang)
            for load in self.search.loads(gang):
                suited = self.search.suited(gang, load, scenario)
                for node in nodes:
                    if node in index and suited[index[node]] and node not in spares.nodes:
                        self._take(gang, spares, load, node, set())
            spares.ready = self._ready(gang, spares)
            self._rank(spares)
        self._tend(gang, spares)

    def _note_deserter(self, gang: Gang) -> None:
        """Its room is still in use, so whoever takes its place is no replacement."""
        if isinstance(gang.run, Started):
            gang.run.deserters += 1
        if gang.lineage in self._kept:
            self._give_up(gang.lineage)

    def _tend(self, gang: Gang, spares: Spares) -> None:
        if not (spares.hold.slots or gang.started):
            return
        own = {pod.node for pod in gang.members.bound.values()} | {slot.node for slot in gang.assigned.values()}
        self._release(spares, own)
        # While members wait for room, that comes first.
        if not gang.started or not gang.members.bound or gang.booking or gang.quorum.missing() > 0:
            spares.ready = [node for node in spares.ready if node in spares.nodes]
            self.records.publish(gang)
            return
        loads, lacked = self.search.loads(gang), spares.lack
        most, spares.lack = self._allowed(gang, spares, loads[0], len(own))
        self._drop_the_unfit(gang, spares, most)
        spares.ready = self._ready(gang, spares)
        if self._is_taking_over:
            return
        for load in loads[len(spares.ready) % len(loads) :] + loads:  # segments take turns
            if len(spares.ready) < most:
                self._seek(gang, spares, load, most, own)
        self._rank(spares)
        self.records.publish(gang)
        if len(spares.nodes) < most and not spares.lack:
            spares.lack = "no further node suits its members and will be free"
        if spares.lack != lacked and (warning := spares.warning()) and (target := gang.status_target()):
            self.outbox.emit(RecordEvent(target, warning.code, f"{warning.text}. {warning.remedy}", warning=True))
        self._lacking.pop(gang.lineage, None)
        if len(spares.ready) < min(spares.wanted, len(own)):
            self._lacking[gang.lineage] = None

    def _rank(self, spares: Spares) -> None:
        if slots := list(spares.hold.slots):
            rank = rank_of_kept_room([slot.shape.pod for slot in slots], self.cluster.quotas, slots)
            self.cluster.ledger.regrade(spares.hold, HoldKind.SPARE, rank)

    def _allowed(self, gang: Gang, spares: Spares, load: Load, own_nodes: int) -> tuple[int, str]:
        """How many, and why that is fewer than it wants."""
        percent, team_of = self.config.faults.max_spare_percent, self.shares.team_of
        team = team_of(next(iter(load.shapes)).pod)
        bound = max(1, int(self.search.pool(load).sum() * percent / 100)) if percent else 0
        slots = (slot for hold in self.cluster.ledger.spares if hold is not spares.hold for slot in hold.slots)
        left = max(0, bound - len({(it.hold, it.node) for it in slots if team_of(it.shape.pod) == team}))
        if left < min(spares.wanted, own_nodes):
            return left, f"a team may keep {counted(bound, 'such node')} as spares (faults.maxSparePercent)"
        if own_nodes < spares.wanted:
            return own_nodes, "a gang has no more spares than nodes of its own"
        return spares.wanted, ""

    def _drop_the_unfit(self, gang: Gang, spares: Spares, most: int) -> None:
        """Those that are too many, that another team has reserved, or that its quota no longer allows."""
        scenario, ledger = self.search.scenario(gang), self.cluster.ledger
        closed = ledger.booked.keys() - scenario.lifted
        self._release(spares, {it for it in spares.nodes if any(slot.hold in closed for slot in ledger.slots_on(it))})
        ordered = sorted(spares.nodes, key=lambda node: node not in spares.ready)
        self._release(spares, set(ordered[most:]))
        for node in reversed(ordered[:most]):
            if excesses([slot.placement for slot in spares.hold.slots], self.search.scenario(gang)):
                self._release(spares, {node})

    def _ready(self, gang: Gang, spares: Spares) -> list[str]:
        scenario = self.search.scenario(gang).opening(self.cluster.ledger.drains).for_tier(spares.hold.rank.tier)
        index, ready = self.cluster.nodes.index, []
        for node in spares.nodes:
            requests = as_requests(total([(slot.shape.requests, 1) for slot in spares.hold.slots if slot.node == node]))
            if node in index and scenario.room.fits(requests)[index[node]]:
                ready.append(node)
        return ready

    def _seek(self, gang: Gang, spares: Spares, load: Load, most: int, own: set[str]) -> None:
        """A free node takes the place of one that is still being emptied."""
        scenario, nodes = self.search.scenario(gang), self.cluster.nodes
        free = scenario.room.fits(load.requests)
        rows = nodes.rows([*own, *spares.nodes])
        free[rows[rows >= 0]] = False
        if len(spares.nodes) >= most and not free.any():
            return
        suited = self.search.suited(gang, load, scenario)
        suited[rows[rows >= 0]] = False
        for node in self.search.best_first(load, suited & free, own):
            busy = [each for each in spares.nodes if each not in spares.ready] if len(spares.nodes) >= most else []
            if len(spares.ready) >= most or not self._take(gang, spares, load, node, set(busy[:1])):
                break
            spares.ready = [*spares.ready, node]
        suited &= ~free
        while len(spares.nodes) < most and (busy_node := self.search.soonest_free(load, suited)):
            if not self._take(gang, spares, load, busy_node, set()):
                break
        if len(spares.nodes) < most and self._is_over_quota(gang, spares, load, next(iter(own)), set()):
            spares.lack = "its quota has no room for another"

    def _take(self, gang: Gang, spares: Spares, load: Load, node: str, in_place_of: set[str]) -> bool:
        if self._is_over_quota(gang, spares, load, node, in_place_of):
            return False
        self._release(spares, in_place_of)
        for placement in load.on(node):
            self.cluster.ledger.book(Slot(spares.hold, placement))
        self.cluster.ledger.openings += 1  # interruptible work may be lent it
        return True

    def _is_over_quota(self, gang: Gang, spares: Spares, load: Load, node: str, in_place_of: set[str]) -> bool:
        kept = [slot.placement for slot in spares.hold.slots if slot.node not in in_place_of]
        scenario: Scenario = self.search.scenario(gang)
        return bool(excesses([*kept, *load.on(node)], scenario))

    def _release(self, spares: Spares, nodes: set[str]) -> None:
        for slot in [slot for slot in spares.hold.slots if slot.node in nodes]:
            self.cluster.ledger.cancel(slot)

    def _give_up(self, lineage: Hashable) -> None:
        spares = self._kept.pop(lineage)
        _gang_of(spares).spares = None
        self.records.publish(_gang_of(spares))
        self._lacking.pop(lineage, None)
        if spares.hold in self.cluster.ledger.holds:
            self.cluster.ledger.drop(spares.hold)


def _gang_of(spares: Spares) -> Gang:
    assert isinstance(spares.hold.owner, Gang)
    return spares.hold.owner


def _wanted_by(gang: Gang) -> int:
    """The group's word comes first."""
    asking = next(reversed(gang.members.asking_for_spares.values()), None)
    return (gang.group and spares_asked(gang.group.annotations)) or (spares_asked(asking.annotations) if asking else 0)
