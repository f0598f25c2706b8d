"""What filter and bind both ask about a pod: which gang it is in, and which node that gang has for it."""

import logging
from dataclasses import dataclass

from extender.engine.env import Part
from extender.engine.events import PodEvents
from extender.engine.hooks import Applicant, first_objection
from extender.engine.permit.steering import Steering
from extender.engine.pods.candidate_nodes import CandidateNodes
from extender.engine.preemption.evict import Evictor
from extender.engine.reconcile.reconciler import Reconciler
from extender.engine.runner import Runner
from extender.gangs.gang import Gang
from extender.gangs.phases import Preempting
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of

log = logging.getLogger(__name__)


@dataclass(eq=False)
class MemberCalls(Part):
    steering: Steering
    evictor: Evictor
    reconciler: Reconciler
    pod_events: PodEvents
    runner: Runner

    def settled_gang(self, pod: Pod) -> Gang | None:
        """The pod's gang, once all that has happened so far has been acted on."""
        if not self.gangs.is_ours(pod):
            self._adopt(pod.scheduler)
        gang = self.gangs.of(pod.uid)
        if gang and gang.note_offer(pod.uid):
            self.work.reconcile(gang)
        self.runner.catch_up()
        if gang and gang in self.work.to_reconcile:
            self.reconciler.reconcile(gang)
        return gang

    def _adopt(self, scheduler: str) -> None:
        """The scheduler beside us answers to this name, whatever our configuration says."""
        log.warning("Also serving the scheduler name %r, which the configuration does not list", scheduler)
        self.gangs.adopt([scheduler])
        for gang in self.gangs:
            self.work.reconcile(gang)
        for pod in self.cluster.pods.values():
            if pod.pending and pod.scheduler == scheduler:
                self.pod_events.take_over(pod)

    def route(
        self, gang: Gang | None, pod: Pod, offer: CandidateNodes, *, binding: bool = False
    ) -> str | Reason | None:
        """A member's node, or why the pod gets none. None if it goes as a lone pod does."""
        if failure := self.containment.reason_of(gang or pod):
            return failure
        outcome = self._steer(gang, pod, offer, binding=binding) if gang else None
        if outcome:
            return outcome
        applicant = Applicant([pod], 1)
        for listener in self.hooks.applied:
            listener(applicant)
        return objection.reason if (objection := first_objection(self.hooks.checks, applicant)) else None

    def _steer(self, gang: Gang, pod: Pod, offer: CandidateNodes, *, binding: bool = False) -> str | Reason | None:
        waiting = gang.reason or Reason(Code.QUEUED, f"{gang} is waiting for its turn to be planned")
        if gang.spec is None:
            return waiting
        if gang.started and self.evictor.is_ending(gang):
            self.work.reconcile_by(gang, self.timers.now() + 1)
            return Reason(Code.DISPLACED, f"{gang} is being evicted whole, so no member joins it alone")
        if gang.started and pod.uid not in gang.assigned:
            return waiting if gang.goes_by_a_plan(pod) else None
        if pod.uid in gang.members.gated:
            return Reason(Code.SCHEDULING_GATED, f"pod {pod} is behind the scheduling gate {some_of(pod.gates)}")
        if gang.booking is None or isinstance(gang.phase, Preempting):
            return waiting
        return self.steering.steer(gang, pod, offer, binding=binding)
