"""Held work gets no room, and gives back what was set aside for it. It stays in the queue, so it keeps its age."""

from collections.abc import Sequence
from dataclasses import dataclass

from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.hooks import Applicant
from extender.gangs.gang import Gang
from extender.gangs.verdict import Objection, Wait, until_it_changes
from extender.gangs.waiter import Waiter
from extender.objects.interventions import Action, Intervention
from extender.objects.pods import Pod
from extender.objects.reasons import Trait


@dataclass(eq=False)
class Holding(Part):
    booker: Booker

    def objection(self, applicant: Applicant) -> Objection | None:
        if not self.cluster.interventions.in_force or (applicant.gang and _is_mending(applicant.gang)):
            return None
        if (hold := self._hold_on(applicant.pods)) is None:
            return None
        subject = str(applicant.waiter or f"pod {applicant.pods[0]}")
        return Objection(hold.refusal(subject), stands=until_it_changes)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        """A pod that drops its owner or its labels stays held. Its controller would adopt it again once it ran."""
        interventions = self.cluster.interventions
        if not (old and (interventions.in_force or interventions.renamed)):
            return
        if not (new and new.pending):
            interventions.renamed.pop(old.uid, None)
        elif (old.owner, old.labels, was_in) != (new.owner, new.labels, self.gangs.of(new.uid)):
            over = interventions.over(old, was_in.key.name if was_in else "")
            if holds := [each for each in over if each.action is Action.HOLD]:
                interventions.renamed[new.uid] = holds

    def take_room_from_gang(self, gang: Gang) -> None:
        """Bindings that are on their way cannot be called back."""
        if not gang.writing and (objection := self.objection(Applicant(list(gang.members.waiting.values()), 1, gang))):
            self.booker.release(gang, objection.reason)

    def is_held(self, pod: Pod) -> bool:
        return self._hold_on([pod]) is not None

    def note_wait(self, waiter: Waiter, verdict: Wait) -> None:
        if isinstance(waiter, Gang) and verdict.reason.has(Trait.HELD):
            self.booker.drop_expected(waiter)
            self.booker.drop_awaiting(waiter)

    def _hold_on(self, pods: Sequence[Pod]) -> Intervention | None:
        if not (pods and self.cluster.interventions.concern(pods[0].namespace)):
            return None
        gang = self.gangs.of(pods[0].uid)
        over = (each for pod in pods for each in self.cluster.interventions.over(pod, gang.key.name if gang else ""))
        return next((each for each in over if each.action is Action.HOLD), None)


def _is_mending(gang: Gang) -> bool:
    """To keep a lost member from a gang that runs would be to stop the gang."""
    return bool(gang.successors) or gang.rank.tier.finishing
