"""Judges who is evicted, and for whom."""

import json
from itertools import combinations

from extender.engine.effects import Annotate, Evict
from extender.objects import kinds
from tests.kit.model.api_faults import draws_on
from tests.kit.model.kubelet import seconds_of
from tests.kit.reference.calendar import deadline_of, running_since
from tests.kit.reference.objects import dig, name_of, namespace_of
from tests.kit.reference.world import is_live, priority_of, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.gangs import can_place, has_segments, is_quorum, role_of
from tests.kit.storm.judges.knowledge import ODD, gang_of

_RECORD = "gangway.dev/victims"
_BUDGETS_HOLD_SECONDS = 60
_MOST_IN_DOUBT = 6  # each doubles the futures to try


class Victims:
    def __init__(self, model, known, gangs, recalls, reserved, require):
        self._model, self._known, self._gangs, self._require = model, known, gangs, require
        self._recalls, self._reserved, self._doomed = recalls, reserved, set()
        self.rotated = set()  # UIDs of those that were chosen because they had had their turn
        self.evicted = set()  # UIDs, the scheduler's victims included

    def judge(self, effect):
        if isinstance(effect, Annotate) and (record := effect.annotations.get(_RECORD)):
            uids = set(json.loads(record)["victims"])
            if effect.target.namespace != ODD:
                self._judge_choice(effect.target, list(filter(None, map(self._known.pod, sorted(uids)))))
            self._doomed |= uids
        elif isinstance(effect, Evict) and effect.target.namespace != ODD:
            self._judge_eviction(effect, self._known.pod(effect.target.uid))

    def _judge_eviction(self, effect, raw):
        if effect.dry_run:
            if raw:
                self._recalls.note_trial(raw)
            return
        self.evicted.add(uid := effect.target.uid)
        gangs = self._model.config.gangs
        if raw and self._outstays_its_limit(raw):
            return
        if effect.past_budgets and uid not in self._doomed:
            self._require(not raw or self._recalls.allows(raw), Check.RECALLED_BY_RIGHT, effect.target.name)
        else:
            for_its_gang = (not raw or gang_of(raw)) and (gangs.evict_partly_bound or gangs.on_degraded == "restart")
            self._require(uid in self._doomed or for_its_gang, Check.RECORDED, effect.target.name)

    def _outstays_its_limit(self, raw):
        """A pod that is being deleted has its grace period cut once its time is up."""
        return not is_live(raw) and (running_since(raw) or 0) + deadline_of(raw) <= self._model.clock.now

    def judge_the_scheduler(self, preemptor, victims):
        """Gangway has allowed it to delete these."""
        self.evicted |= set(map(uid_of, victims))
        world = self._known.world()
        staying = {uid_of(raw): raw for raw in world.all("Pod") if is_live(raw) and raw["spec"]["nodeName"]}
        victims = [staying[uid_of(raw)] for raw in victims if uid_of(raw) in staying]
        self._judge_gangs(victims, world, Check.SCHEDULERS_VICTIM_GANG)
        check = Check.SCHEDULERS_VICTIMS_MIN
        self._judge_rights([[preemptor]], priority_of(preemptor), victims, world, check, check)

    def _judge_choice(self, target, victims):
        world = self._known.world()
        group = self._known.group(target.name) if target.kind != kinds.PODS else None
        if group:
            bound, waiting = world.members(group)
            units = list(self._gangs.next_units(group, world))
        else:
            bound, waiting = [], list(filter(None, [self._known.pod(target.uid)]))
            units = [waiting]
        if not waiting:
            self._require(False, Check.FOR_SOMETHING, f"{target.name} evicts, although it is gone")
            return
        who = f"{target.name} evicts {', '.join(map(name_of, victims))}"
        priority = max(map(priority_of, [*bound, *waiting]))
        if not all(self._recalls.is_guest_of(raw, target.namespace) for raw in victims):
            due = [raw for raw in victims if self._recalls.has_had_its_turn(raw, priority)]
            self.rotated |= {uid_of(raw) for raw in due if priority_of(raw) == priority}
            due += (raw for raw in victims if self._recalls.was_lent_by(raw, waiting))
            due += (raw for raw in victims if self._recalls.is_guest_of(raw, target.namespace))
            if not self._are_only_moved(victims, priority):
                self._judge_rights(units, priority, victims, world, Check.RECLAIMS_WITHIN_MIN, Check.VICTIMS_MIN, due)
            self._judge_budgets(victims, due, waiting, world, who)
        self._judge_gangs(victims, world, Check.VICTIM_GANG)
        if self._model.devices:
            self._require(not all(map(world.lacks_model, waiting)), Check.NO_DOUBT, who)
        futures = (self._reserved.closed_to(waiting, each) for each in self._futures(world, victims, waiting))
        starts = (self._can_start(group, unit, each) for each in futures for unit in units)
        self._require(any(starts), Check.FOR_SOMETHING, who)

    def _judge_budgets(self, victims, due, waiting, world, who):
        """A budget holds up rotation, and the taking back of borrowed room, for a minute and no longer."""
        since = min(seconds_of(raw["metadata"]["creationTimestamp"]) for raw in waiting)
        if self._model.clock.now - since >= _BUDGETS_HOLD_SECONDS:
            victims = [raw for raw in victims if raw not in due and not self._has_borrowed(raw, waiting[0], world)]
        for budget in self._known.all(kinds.BUDGETS):
            drawn = sum(draws_on(budget, raw) for raw in victims)
            self._require(drawn <= budget["status"]["disruptionsAllowed"], Check.VICTIM_BUDGET, who)

    def _has_borrowed(self, victim, evictor, world):
        quotas = self._known.quotas(world)
        apart = set(quotas.levels(namespace_of(victim))) - set(quotas.levels(namespace_of(evictor)))
        return quotas.levels(namespace_of(evictor)) and apart

    def _are_only_moved(self, victims, priority):
        return self._model.config.preemption.consolidate and all(
            dig(raw, "metadata", "ownerReferences") and not gang_of(raw) and priority_of(raw) <= priority
            for raw in victims
        )

    def _judge_rights(self, units, priority, victims, world, within_min, victims_min, due=()):
        """Those that are `due` have had their turn or were lent the room, which counts as a lower priority does."""
        if not units:
            return
        quotas, evictor = self._known.quotas(world), units[0][0]
        ours = quotas.levels(namespace_of(evictor))
        # Other rounds' victims may count as gone already, or not yet.
        views = [quotas, self._known.quotas(world.without(self._doomed - set(map(uid_of, victims))))]
        for team in sorted(set(map(namespace_of, victims))):
            lost = [raw for raw in victims if namespace_of(raw) == team]
            who = f"{name_of(evictor)} of {namespace_of(evictor)} takes {', '.join(map(name_of, lost))} from {team}"
            outranks, theirs = all(priority_of(raw) < priority or raw in due for raw in lost), quotas.levels(team)
            if not (levels := [level for level in theirs if level not in ours]):
                is_early = all(self._known.limits().turn_ends(raw) and priority_of(raw) <= priority for raw in lost)
                self._require(outranks, Check.ASSURED_RUN if is_early else Check.VICTIM_PRIORITY, who)
            elif quotas.are_exact and not (outranks and all(quotas.stays_at_min(level, lost) for level in levels)):
                own = [level for level in ours if level not in theirs]
                entitled = (all(it.is_within_min(level, unit) for level in own) for it in views for unit in units)
                self._require(ours and any(entitled), within_min, who)
                self._require(all(quotas.borrowed_until_the_last(level, lost) for level in levels), victims_min, who)

    def _judge_gangs(self, victims, world, check):
        uids = set(map(uid_of, victims))
        for name in sorted(set(map(gang_of, victims)) - {None}):
            if group := self._known.group(name):
                before, done = world.members(group)[0], self._gangs.succeeded(name)
                left = [raw for raw in before if uid_of(raw) not in uids]
                # Other rounds' victims may be about to leave, or those rounds may have been given up.
                whole = all(uid_of(raw) in self._doomed for raw in left) or is_quorum(group, [*left, *done])
                was_broken = not is_quorum(group, [*before, *done])
                self._require(whole or was_broken, check, f"{name} is left with {', '.join(map(name_of, left))}")
                lost = [role_of(raw) for raw in before if uid_of(raw) in uids]
                if has_segments(group) and lost and not done:
                    above = [
                        name_of(raw) for raw in left if role_of(raw) >= min(lost) and uid_of(raw) not in self._doomed
                    ]
                    self._require(not above, Check.VICTIM_SEGMENTS, f"{name} loses {min(lost)}, and keeps {above}")

    def _futures(self, world, victims, waiting):
        """Without the victims, and with or without those of other rounds, which may have been given up."""
        worlds = [world]
        if self._model.devices:
            # Idle devices soon may be free. The preemptor may also keep its own, even one no longer published.
            uids = set(map(uid_of, waiting))
            own = [raw for raw in world.stranded_claims() if uids & set(map(uid_of, world.users_of(raw)))]
            worlds = [world.tidied(), world.tidied().with_objects(own)]
        gone = {*map(uid_of, victims), *(uid_of(raw) for raw in world.all("Pod") if not is_live(raw))}
        others = sorted(self._doomed & set(map(uid_of, world.all("Pod"))) - gone)
        sizes = range(len(others), -1, -1) if len(others) <= _MOST_IN_DOUBT else (len(others), 0)
        return (
            each.without({*gone, *more}) for size in sizes for more in combinations(others, size) for each in worlds
        )

    def _can_start(self, group, unit, world):
        if not group:
            return world.fits_somewhere(unit[0])
        has_run = world.members(group)[0] or self._gangs.succeeded(name_of(group))
        return (has_run or world.has_min_resources(group, world.all("Node"))) and can_place(group, world, unit)
