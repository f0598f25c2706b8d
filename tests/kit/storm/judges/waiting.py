"""Judges what is left waiting in a cluster at rest."""

from collections import Counter

from extender.engine.reports.gangs import gang_report
from extender.engine.reports.teams import team_reports
from extender.memory.objects import GPU
from extender.objects import kinds
from tests.kit.model.api_faults import draws_on
from tests.kit.model.filters import world_of
from tests.kit.reference.calendar import bookings, deadline_of, grace_of
from tests.kit.reference.objects import dig, labels_of, name_of, namespace_of
from tests.kit.reference.world import GATE, gates_of, gpus_of, group_of, is_live, takes_room, uid_of
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.gangs import can_place, has_segments, next_segments, quorums
from tests.kit.storm.judges.limits import Limits
from tests.kit.storm.judges.quotas import Quotas
from tests.kit.storm.judges.reserved import is_in_time

BY_ANOTHER = "allocated-by-another"  # a label: once its pod is gone, nothing else tells such a claim from one of ours
_MARGIN_SECONDS = 15  # for work to start, and for a gang's last moments, in which no member joins it


def is_pending(raw):
    return is_live(raw) and not raw["spec"].get("nodeName") and raw["spec"]["schedulerName"] == "gangway"


class Waiting:
    def __init__(self, stage):
        self._stage, self._world = stage, world_of(stage.model)
        enforced = stage.model.config.quotas.mode == "enforce"
        self._quotas = Quotas(stage.all(kinds.ELASTIC_QUOTAS) if enforced else [], self._world)
        self._limits = Limits(stage.model, stage.all)
        self._bookings = bookings(stage.all(kinds.RESERVATIONS), stage.all(kinds.NODES), stage.now)
        kept = (hold for hold in stage.model.holds if hold.kind in ("claim", "spare"))
        self._claimed = {slot.node for hold in kept for slot in hold.slots}
        self._lone = stage.all(
            kinds.PODS, lambda raw: is_pending(raw) and not group_of(raw) and gates_of(raw) <= {GATE}
        )

    def stranded(self):
        """A check and what breaks it, or None. It is right to wait for nodes that are claimed, or are spares."""
        world = self._world
        for claim in world.stranded_claims() if self._stage.model.devices else ():
            if BY_ANOTHER not in labels_of(claim) and not world.is_beyond_help(claim):
                return Check.DEVICES_FREED, name_of(claim)
        if self._claimed and self._stage.has("constraints"):  # a claimant may repel pods from further nodes
            return None
        check = Check.STARTS_BESIDE_CLAIMS if self._claimed else Check.STARTS
        for raw in self._lone:
            if self._may_start([raw]) and self._open_to([raw]).fits_somewhere(raw):
                return check, f"{name_of(raw)} would fit"
        for group in self._stage.all(kinds.POD_GROUPS):
            if self._would_start(group):
                return check, f"{name_of(group)} would fit, and is told {self._report(group)['reason']}"
        return None

    def _open_to(self, pods):
        """The cluster, with the nodes cordoned that are claimed, or may be booked against any of these pods."""
        closed = (each for each in self._bookings if not all(self._is_welcome(raw, each) for raw in pods))
        return self._world.cordoning(self._claimed | {name for booking in closed for name in booking.nodes})

    def _is_welcome(self, raw, booking):
        limits, now = self._limits, self._stage.now
        if namespace_of(raw) in booking.teams:
            return True
        soonest = now + _MARGIN_SECONDS + grace_of(raw)
        if all(map(limits.is_interruptible, limits.fellows(raw))):
            return bool(booking.teams) or soonest < booking.start
        limit = deadline_of(raw) if limits.is_interruptible(raw) else min(deadline_of(raw), limits.limit(raw))
        return is_in_time(booking, soonest + limit, now)

    def _is_out_of_time(self, raw):
        return self._limits.is_refused(raw) or self._limits.left_of_gang(raw) < _MARGIN_SECONDS

    def _may_start(self, pods):
        if any(map(self._is_out_of_time, pods)):
            return False
        # A claim keeps room in its quota too.
        return not self._quotas.levels(namespace_of(pods[0])) or (
            self._quotas.are_exact and not self._quotas.exceeded_by(pods) and not self._claimed
        )

    def _would_start(self, group):
        bound, waiting = self._world.members(group)
        world = self._open_to(waiting)
        if any(map(self._is_out_of_time, waiting)):
            return False
        if self._stage.model.devices and any(map(world.lacks_model, waiting)):
            return False
        if "minResources" in group["spec"] and self._quotas.levels(namespace_of(group)):
            return False
        # An ungated member that needs a sibling placed first is refused by the scheduler, and no wake reaches it.
        reachable = [raw for raw in waiting if gates_of(raw) or world.fits_somewhere(raw)]
        if (is_whole := has_segments(group)) and self._stage.judges.gangs.succeeded(name_of(group)):
            return False
        choices = next_segments if is_whole else quorums
        units = list(choices(group, bound, waiting if is_whole else reachable))
        # Gangway charges a quota for the members that it would start first, and tries no cheaper ones.
        return (
            all(map(self._may_start, choices(group, bound, waiting)))
            and all(world.has_min_resources(group, nodes) for nodes in world.domains(group))
            and any(can_place(group, world, unit) for unit in units)
        )

    def _report(self, group):
        return gang_report(self._stage.model.engine, namespace_of(group), name_of(group))

    def judge_reasons(self):
        for group in self._stage.all(kinds.POD_GROUPS):
            if self._world.members(group)[1]:
                report = self._report(group)
                self._stage.require(report["reason"] or report["bound"], Check.HAS_REASON, name_of(group))

    def judge_reclaim(self):
        """No lone pod within its min waits where one borrower's lone pod could make way."""
        stage, world, quotas = self._stage, self._world, self._quotas
        if stage.model.config.preemption.mode != "on" or not quotas.are_exact or stage.model.holds:
            return
        budgets = stage.all(kinds.BUDGETS)
        running = stage.all(kinds.PODS, lambda raw: takes_room(raw) and is_live(raw) and not group_of(raw))
        for raw in self._lone:
            ours = quotas.levels(namespace_of(raw))
            if not (ours and all(quotas.is_within_min(level, [raw]) for level in ours) and self._may_start([raw])):
                continue
            for other in running:
                theirs = quotas.levels(namespace_of(other))
                shared = (quotas.asks([raw]) & quotas.asks([other])).keys() & quotas.least[ours[0]].keys() - {"cpu"}
                borrows = theirs and any(all(quotas.borrows(level, name) for level in theirs) for name in shared)
                protected = any(draws_on(budget, other) for budget in budgets) or is_static(other)
                if borrows and theirs[0] != ours[0] and not protected:
                    makes_way = world.without({uid_of(other)}).fits_somewhere(raw) and not world.fits_somewhere(raw)
                    stage.require(not makes_way, Check.BORROWED_RETURNS, f"{name_of(raw)} waits for {name_of(other)}")

    def judge_books(self):
        stage = self._stage
        raws = stage.all(kinds.ELASTIC_QUOTAS)
        quotas = Quotas(raws, self._world)
        for raw in raws if quotas.are_exact else ():
            wrong = quotas.shown_wrongly(raw)
            stage.require(not wrong, Check.TRUE_USE, f"the quota of {namespace_of(raw)} shows {wrong}")
        if stage.model.devices:
            stage.judges.devices.judge_counts()
            return
        shown = {row["name"].partition("/")[0]: row for row in team_reports(stage.model.engine) if row}
        true, hosts = Counter(), set(map(name_of, self._world.all("Node")))
        for raw in stage.all(kinds.PODS, lambda raw: takes_room(raw) or is_pending(raw)):
            true[namespace_of(raw), "waiting" if is_pending(raw) else "used"] += gpus_of(raw)
        if all(raw["spec"]["nodeName"] in hosts for raw in stage.all(kinds.PODS, takes_room)):
            for team, column in ((team, column) for team in stage.teams for column in ("used", "waiting")):
                told = dig(shown, team, "resources", GPU, column) or 0
                stage.require(told == true[team, column], Check.TRUE_USE, f"{team} shows {told} GPUs as {column}")


def is_static(raw):
    return any(owner["kind"] in ("Node", "DaemonSet") for owner in raw["metadata"].get("ownerReferences", ()))
