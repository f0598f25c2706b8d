"""An API server that fails or loses its replies, denies some Bindings, and guards disruption budgets."""

from extender.engine.effects import Bind, Evict, Outcome, Result
from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.calendar import grace_of
from tests.kit.reference.objects import labels_of, name_of, namespace_of, selects
from tests.kit.reference.world import is_live, phase_of

DENIED = "denied"  # a label: admission refuses the pod's Binding


def draws_on(budget, raw):
    """The model's pods are ready as soon as they run."""
    covered = namespace_of(budget) == namespace_of(raw) and selects(budget["spec"]["selector"], labels_of(raw))
    return covered and phase_of(raw) == "Running" and is_live(raw)


class ApiFaults(Part):
    failure_rate = writes = 0

    def __init__(self, model, dice):
        super().__init__(model)
        self._dice, model.apply = dice, self._apply

    def _apply(self, write):
        self.writes += 1
        if self.failure_rate and self._dice.random() < self.failure_rate:
            if self._dice.random() < 0.5 or isinstance(write, Evict):
                return Outcome(Result.FAILED, "500 or 429")
            return self._refusal(write) or (self._carry_out(write) and Outcome(Result.UNKNOWN, "the reply was lost"))
        return self._refusal(write) or self._carry_out(write)

    def _carry_out(self, write):
        """An evicted pod leaves no later than its own grace period says."""
        is_first = is_real_eviction(write) and (raw := self.raw(write.target)) and is_live(raw)
        outcome = self.api.apply(write)
        if is_first and outcome.result is Result.DONE and grace_of(raw) < self.api.eviction_grace:
            self.api.terminate(namespace_of(raw), name_of(raw), grace_of(raw))
        return outcome

    def _refusal(self, write):
        if not isinstance(write, Bind | Evict) or not (raw := self.raw(write.target)):
            return None
        if isinstance(write, Bind):
            return Outcome(Result.REFUSED, "a webhook denies it") if DENIED in labels_of(raw) else None
        for budget in (each for each in self.api.objects(kinds.BUDGETS) if draws_on(each, raw)):
            if not (allowed := budget["status"]["disruptionsAllowed"]):
                refusal = Outcome(Result.REFUSED, "it would violate the pod's disruption budget", retry_after=1)
                return None if write.past_budgets else refusal
            if write.dry_run:
                continue
            left = {"status": {"disruptionsAllowed": allowed - 1}}
            self.api.update(kinds.BUDGETS, namespace_of(budget), name_of(budget), left)
        return None


def is_real_eviction(write):
    return isinstance(write, Evict) and not write.dry_run
