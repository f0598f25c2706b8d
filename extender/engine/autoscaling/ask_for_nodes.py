"""Asks an autoscaler for the nodes that a gang lacks, and holds each as it arrives. Only the ledger starts the gang."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary, WeakSet

from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.admit.checks import AdmissionCheck, Applicant, first_objection
from extender.engine.admit.remedy import Applied, Blocked
from extender.engine.autoscaling.ask import Ask, Asked, awaiting_nodes
from extender.engine.autoscaling.orders import NAME_PREFIX, digest_of, domains_by_room, orders_for, topology_key
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.effects import RecordEvent
from extender.engine.holds.booker import Booker
from extender.engine.holds.speculation import Speculation
from extender.engine.outbox import Outbox
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.gangs.phases import Committing, Queued, Reserved
from extender.ledger.holds import Hold, HoldKind, Slot
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.provisioning import IGNORED, RequestState
from extender.objects.reasons import Code
from extender.objects.selectors import equalities
from extender.objects.shapes import Placement
from extender.planning.diagnosis import intended_nodes
from extender.planning.diagnosis.more_nodes import needs_other_nodes
from extender.planning.planner import plan_some
from extender.planning.problem import pose
from extender.planning.work import Work

_POLL_SECONDS = 1
_FOUND_SECONDS = 10  # for our view of the room to catch up with the autoscaler's
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 1800
_OF_NODE_GROUPS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
_CONSUMES = (annotations.CONSUMES_REQUEST, annotations.CONSUMES_REQUEST_BETA)


@dataclass(eq=False)
class AskForNodes:
    config: Config
    cluster: Cluster
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    booker: Booker
    speculation: Speculation
    nominator: Nominator
    provisioner: Provisioner
    checks: Sequence[AdmissionCheck]

    def __post_init__(self) -> None:
        self._settings = self.config.autoscaling
        self._asks: dict[Gang, Ask] = {}
        self._asked: WeakKeyDictionary[Gang, Asked] = WeakKeyDictionary()
        self._in_line: WeakSet[Gang] = WeakSet()

    def reset(self) -> None:
        for table in (self._asks, self._asked, self._in_line):
            table.clear()
        self.provisioner.reset()

    def apply(self, blocked: Blocked) -> Work[Applied]:
        gang, request, view, cause = blocked
        if self._settings.mode == "off" or gang.booking or any(map(_consumes_another, request.members)):
            return Applied()
        ask = self._asks.get(gang)
        if ask and ask.demand != request.demand and ask.digest != digest_of(request.demand):
            ask = None
            self._end(gang)
        if ask is None:
            if not cause.evidence.get("moreNodesWouldHelp") and not (
                cause.code is Code.NEVER_FITS and needs_other_nodes((yield from intended_nodes(request.demand, view)))
            ):
                return Applied()
            if delay := self._delay(gang):
                return _not_yet(blocked, delay)
            if (ask := (yield from self._begin(blocked))) is None:
                key = topology_key(request.demand)
                return Applied({"autoscaler": f"it cannot be asked for one {key}, which no node has as a label"})
        within = self.cluster.nodes.selecting(equalities(ask.domain)) if ask.domain else None
        view = replace(view, scenario=view.scenario.without(self._yielding(gang, ask)), within=within)
        fitting = (yield from plan_some(request.demand, view)).placements
        if self._asks.get(gang) is not ask:
            return Applied()
        ask.fitting = fitting
        self._hold(gang, ask, () if ask.refused or not self.speculation.allows(gang, 0) else fitting)
        consuming = {uid for order in ask.orders for uid in order.members}
        placed = Counter(shape for shape, _ in fitting)
        for pod, shape in request.members.items():
            if not ask.orders or (pod.uid not in consuming and placed[shape] < request.demand[shape]):
                self.nominator.ungate(pod)
        return Applied(reason=awaiting_nodes(gang, ask, cause))

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        pod = new or old
        if pod and (pod.annotations or self.provisioner.consumers) and self.provisioner.note_pod(pod.uid, new):
            self.review_soon()

    def review_soon(self) -> None:
        if self.work.active and (self._asks or self.provisioner.consumers or any(self.cluster.made.values())):
            self.timers.by("nodes", self.timers.now(), self._review)

    def _delay(self, gang: Gang) -> str:
        """Why it is not the gang's turn to ask."""
        now, asked = self.timers.now(), self._asked.get(gang, Asked())
        due = max((gang.attempt.waiting_since or now) + self._settings.after_seconds, asked.resting_until)
        if now < due:
            self.work.reconcile_by(gang, due)
            return (
                f"{asked.outcome}; Gangway asks again after a pause"
                if asked.outcome
                else "Gangway asks it for nodes after a few seconds"
            )
        if len(self._asks) >= self._settings.max_gangs:
            last = min(self._asks, key=lambda each: each.rank)
            if last.rank.of_a_drain.tier >= gang.rank.of_a_drain.tier:
                self._in_line.add(gang)
                return "other gangs are asking it for nodes first"
            self._end(last)
        return ""

    def _begin(self, blocked: Blocked) -> Work[Ask | None]:
        gang, request, view, _ = blocked
        asked, demand, settings = self._asked.setdefault(gang, Asked()), request.demand, self._settings
        fitting = Counter(shape for shape, _ in (yield from plan_some(demand, view)).placements)
        key, domains = topology_key(demand), []
        if key and settings.mode == "request":
            domains = domains_by_room((yield from pose(demand, view)), key, asked.refused_domains)
        if key and key not in _OF_NODE_GROUPS and not self.cluster.nodes.domains(key).numbers:
            return None
        now = self.timers.now()
        ask = self._asks[gang] = Ask(demand, digest_of(demand), now, now + settings.wait_seconds, fitting.total())
        if settings.mode == "request":
            ask.domain, ask.further_domains = {key: domains[0]} if domains else {}, len(domains) > 1
            ask.orders = orders_for(gang, request.members, demand, fitting, ask.domain, settings, whole=asked.whole)
            self._read_answers(ask)
        self._in_line.discard(gang)
        self.review_soon()
        return ask

    def _yielding(self, gang: Gang, ask: Ask) -> list[Slot]:
        """What later gangs hold is free to it, or two could each keep a half of the nodes that come."""
        later = (
            other
            for other, its in self._asks.items()
            if (ask.ordered, gang.rank.seniority) > (its.ordered, other.rank.seniority)
            and gang.rank.of_a_drain.tier >= other.rank.of_a_drain.tier
        )
        return [slot for other in later if other.awaiting for slot in other.awaiting.slots]

    def _hold(self, gang: Gang, ask: Ask, placements: Sequence[Placement]) -> None:
        """Slots move only if that makes them more, since giving one up sends the whole queue round again."""
        ledger, now = self.cluster.ledger, self.timers.now()
        hold = gang.awaiting = gang.awaiting or Hold(gang, HoldKind.AWAITING, gang.rank.of_a_drain, ask.deadline, now)
        hold.deadline = ask.deadline
        held, drained = (
            Counter(slot.placement for slot in hold.slots),
            {it.node for it in gang.drain.slots} if gang.drain else (),
        )
        wanted = Counter(each for each in placements if each.node not in drained)
        if wanted.total() > held.total() or not wanted:
            for slot in list(hold.slots):
                if held[slot.placement] > wanted[slot.placement]:
                    held[slot.placement] -= 1
                    ledger.cancel(slot)
            nodes = {placement.node for placement in wanted}
            for slot in (slot for slot in self._yielding(gang, ask) if slot.node in nodes):
                ledger.cancel(slot)
            for placement in (wanted - held).elements():
                ledger.book(Slot(hold, placement))
                ledger.disturb(placement.node)

    def _review(self) -> None:
        for gang, ask in list(self._asks.items()):
            if not (gang.quorum.missing() > 0 and isinstance(gang.phase, Queued | Reserved | Committing)):
                self._asked.pop(gang, None)
                self._end(gang)
            elif gang.booking is None:
                self._follow(gang, ask)
        if self.provisioner.sync([order for ask in self._asks.values() for order in ask.orders]) or self._asks:
            self.timers.by("nodes", self.timers.now() + _POLL_SECONDS, self._review)

    def _follow(self, gang: Gang, ask: Ask) -> None:
        now, asked, before = self.timers.now(), self._asked.setdefault(gang, Asked()), ask.answers
        deleted = self._read_answers(ask)
        verdicts = {each.verdict for each in ask.answers}
        if any(each.members != ask.digest for each in ask.answers) or first_objection(
            self.checks, Applicant(gang, *gang.wanting_slots())
        ):
            self._end(gang)
        elif deleted or RequestState.FAILED in verdicts:
            self._give_up(gang, "the request was deleted" if deleted else f"the request failed: {ask.quote}")
        elif ask.refused and ask.further_domains:
            asked.refused_domains.update(ask.domain.values())
            self._end(gang)
        elif verdicts == {RequestState.FOUND} and now >= max(each.answered_at for each in ask.answers) + _FOUND_SECONDS:
            outcome = "the autoscaler finds room on today's nodes, which the gang cannot have"
            self._give_up(gang, outcome) if asked.whole else self._end(gang)
            asked.whole = True
        elif now >= ask.deadline:
            self._give_up(gang, ask.outcome())
        elif fallback := self._why_unanswered(ask):
            ask.orders, ask.answers, ask.domain, ask.fallback = [], (), {}, fallback
            ask.deadline = now + self._settings.wait_seconds
            self._tell(gang, Code.REQUEST_IGNORED, f"{gang}: {fallback}, so its pending pods ask for nodes instead")
            self.work.reconcile(gang)
        elif ask.answers != before:
            self.work.reconcile(gang)

    def _read_answers(self, ask: Ask) -> bool:
        """Whether a request has vanished. Those that an earlier leader made keep their times and their domain."""
        found = [self.provisioner.found(kinds.PROVISIONING_REQUESTS, order.key) for order in ask.orders]
        ask.answers = [each for each in found if each]
        for made in ask.answers:
            ask.began = min(ask.began, made.created or ask.began)
            ask.domain = dict.fromkeys(ask.domain, made.domain) if made.domain else {}
            if made.verdict is RequestState.ORDERED and not ask.ordered:
                ask.ordered, ask.deadline = (
                    True,
                    min(made.answered_at or ask.began, self.timers.now()) + self._settings.wait_seconds,
                )
        vanished = any(order.seen and not made for order, made in zip(ask.orders, found, strict=True))
        for order, made_now in zip(ask.orders, found, strict=True):
            order.seen |= bool(made_now)
        return vanished

    def _why_unanswered(self, ask: Ask) -> str:
        if refusal := next((order.refusal for order in ask.orders if order.refusal), ""):
            return f"the API server refused the ProvisioningRequest ({refusal})"
        silent = ask.orders and all(each.verdict is RequestState.NONE for each in ask.answers)
        if silent and self.timers.now() >= ask.began + self._settings.accept_seconds:
            return IGNORED if self.provisioner.can_read else "Gangway may not read ProvisioningRequests"
        return ""

    def _give_up(self, gang: Gang, outcome: str) -> None:
        asked = self._asked[gang]
        asked.resting_until = self.timers.now() + backoff(asked.failures, _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
        asked.failures, asked.outcome, asked.refused_domains = asked.failures + 1, outcome, set()
        self._tell(gang, "NodesDidNotCome", f"{gang} stops waiting for nodes: {outcome}")
        self._end(gang)

    def _end(self, gang: Gang) -> None:
        del self._asks[gang]
        self.booker.drop_awaiting(gang, in_vain=True)
        self.provisioner.sync([order for ask in self._asks.values() for order in ask.orders])
        self.review_soon()
        waiting = sorted(self._in_line, key=lambda each: each.rank, reverse=True)[: self._settings.max_gangs]
        self._in_line.difference_update(waiting)
        for each in (gang, *waiting):
            self.work.reconcile(each)

    def _tell(self, gang: Gang, reason: str, text: str) -> None:
        if target := gang.status_target():
            self.outbox.emit(RecordEvent(target, reason, text, warning=True))


def _consumes_another(pod: Pod) -> bool:
    """Such as one of Kueue's."""
    return any(not pod.annotations.get(key, NAME_PREFIX).startswith(NAME_PREFIX) for key in _CONSUMES)


def _not_yet(blocked: Blocked, delay: str) -> Applied:
    remedy = (
        "Wait for the autoscaler, or ask for less." if blocked.cause.code is Code.NEVER_FITS else blocked.cause.remedy
    )
    return Applied({"autoscaler": delay}, reason=replace(blocked.cause, remedy=remedy))
