"""Asks an autoscaler for the nodes that a gang lacks, and holds each as it arrives. Only the ledger starts the gang."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from weakref import WeakKeyDictionary, WeakSet

from extender.engine.admit.admission import Admission
from extender.engine.autoscaling.ask import ASKS_AGAIN_AT, Ask, AskAsAWhole, Asked
from extender.engine.autoscaling.orders import goes_by_request
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.autoscaling.showing import Showing
from extender.engine.effects import RecordEvent
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.gangs.phases import Committing, Queued, Reserved
from extender.gangs.progress import read_time
from extender.gangs.verdict import AskForNodes, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Hold, HoldKind, Slot
from extender.objects import annotations, kinds
from extender.objects.pods import Pod
from extender.objects.provisioning import IGNORED, RequestState
from extender.objects.reasons import Code, some_of
from extender.objects.shapes import Placement

_POLL_SECONDS = 1
_FOUND_SECONDS = 10  # for our view of the room to catch up with the autoscaler's
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 60, 1800


@dataclass(eq=False)
class Asks(Part):
    booker: Booker
    admission: Admission
    nominator: Nominator
    provisioner: Provisioner
    showing: Showing

    def __post_init__(self) -> None:
        self._settings = self.config.autoscaling
        self._asks: dict[Gang, Ask] = {}
        self._asked: WeakKeyDictionary[Waiter, Asked] = WeakKeyDictionary()
        self._in_line: WeakSet[Gang] = WeakSet()

    def reset(self) -> None:
        for table in (self._asks, self._asked, self._in_line):
            table.clear()
        self.provisioner.reset()

    def of(self, waiter: Waiter) -> Ask | None:
        return self._asks.get(waiter) if isinstance(waiter, Gang) else None

    def past(self, waiter: Waiter) -> Asked:
        if waiter not in self._asked and isinstance(waiter, Gang) and (until := self._predecessors_pause(waiter)):
            self._asked[waiter] = Asked(1, until, "an earlier attempt brought too few nodes")
        return self._asked.get(waiter) or Asked()

    def _predecessors_pause(self, gang: Gang) -> float:
        """When it ends, or 0."""
        now, said = self.timers.now(), gang.recorded_evidence()
        until = max((read_time(each.get(ASKS_AGAIN_AT), now + _LONGEST_PAUSE_SECONDS) for each in said), default=0)
        return until if until > now else 0

    def has_place_for(self, gang: Gang) -> bool:
        others = [each.rank.of_a_drain.tier for each in self._asks]
        return len(others) < self._settings.max_gangs or min(others) < gang.rank.of_a_drain.tier

    def act(self, waiter: Waiter, verdict: Wait) -> None:
        if isinstance(verdict, AskForNodes) and self._is_to_be_shown(verdict):
            self.showing.add(waiter, verdict)
        else:
            self.showing.remove(waiter)
        if not isinstance(gang := waiter, Gang) or gang.booking or verdict.objection:
            return
        ask = verdict.ask if isinstance(verdict, AskAsAWhole) else None
        if gang in self._asks and self._asks[gang] is not ask:
            self._end(gang)
        if isinstance(verdict, AskAsAWhole):
            if ask is None:
                self._in_line.add(gang)
            elif verdict.is_new:
                self._begin(gang, ask)
            if ask and self._asks.get(gang) is ask:
                self._go_on(gang, ask, verdict)

    def pod_changed(self, old: Pod | None, new: Pod | None, _: Gang | None) -> None:
        pod = new or old
        if pod and (pod.annotations or self.provisioner.consumers) and self.provisioner.note_pod(pod.uid, new):
            self.review_soon()

    def nodes_changed(self) -> None:
        """A node that comes for a gang is held for it before the queue hands it to whoever is first."""
        for gang in sorted(self._asks, key=attrgetter("rank"), reverse=True):
            self.admission.take_first(gang)

    def review_soon(self) -> None:
        if self.work.active and (self._asks or self.provisioner.consumers or any(self.cluster.made.values())):
            self.timers.by("nodes", self.timers.now(), self._review)

    def _is_to_be_shown(self, verdict: AskForNodes) -> bool:
        if not isinstance(verdict, AskAsAWhole):
            return True
        if verdict.ask:
            return not verdict.ask.orders
        # It is in line. A gate that its owner did not ask for must not cost it nodes that it would have got without.
        is_ours = any(annotations.GATED_BY in pod.annotations or not pod.gates for pod in verdict.request.members)
        return is_ours and not goes_by_request(verdict.request.demand, self._settings)

    def _begin(self, gang: Gang, ask: Ask) -> None:
        if len(self._asks) >= self._settings.max_gangs:
            self._end(min(self._asks, key=lambda each: each.rank))
        self._asks[gang] = ask
        self._in_line.discard(gang)
        self.review_soon()

    def _go_on(self, gang: Gang, ask: Ask, verdict: AskAsAWhole) -> None:
        request, ask.fitting = verdict.request, verdict.fitting
        self._hold(gang, ask, () if ask.refused or not self.booker.speculation.allows(gang, 0) else ask.fitting)
        if gang.awaiting and gang.awaiting.slots:
            gang.cause = verdict.reason.noting(heldNodes=some_of({slot.node for slot in gang.awaiting.slots}, 8))
        consuming = {uid for order in ask.orders for uid in order.members}
        placed = Counter(shape for shape, _ in ask.fitting)
        for pod, shape in request.members.items():
            if ask.orders and pod.uid not in consuming and placed[shape] < request.demand[shape]:
                self.nominator.ungate(pod)

    def yielding(self, gang: Gang, ask: Ask) -> list[Slot]:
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
            for slot in (slot for slot in self.yielding(gang, ask) if slot.node in nodes):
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
        deleted = self.read_answers(ask)
        verdicts = {each.verdict for each in ask.answers}
        if any(each.members != ask.digest for each in ask.answers) or self.admission.decider.objection(gang):
            asked.resting_until = now + _POLL_SECONDS  # the outdated request takes a moment to go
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

    def read_answers(self, ask: Ask) -> bool:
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
            if not all(order.seen or order.adds_up(self.cluster.pods) for order in ask.orders):
                return "the scheduler has not tried every member, so no request could be counted"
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
