"""Takes the gate off pods that this installation's policy gated, and that name a scheduler which it does not serve."""

from dataclasses import dataclass

from extender.engine.effects import Outcome, Result, Ungate
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.objects.annotations import GATE, GATED_BY
from extender.objects.pods import Pod

_MOST_AT_ONCE = 8  # thousands would keep the wakes of our own pods waiting
_RETRY_SECONDS = 5


@dataclass(eq=False)
class Strays(Part):
    def __post_init__(self) -> None:
        self._due: dict[str, None] = {}
        self._under_way: set[str] = set()

    def find_all(self) -> None:
        self._due = {uid: None for uid, pod in self.cluster.pods.items() if pod.gates and self._is_stray(pod)}

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if new and new.gates and self.work.active:
            self._consider(new.uid)

    def ungate_one(self) -> bool:
        if not self._due or len(self._under_way) >= _MOST_AT_ONCE:
            return False
        uid = self._due.popitem()[0]
        if (pod := self.cluster.pods.get(uid)) and self._is_stray(pod):
            self._under_way.add(uid)
            self.outbox.write(Ungate(pod.ref, GATE), lambda outcome: self._written(uid, outcome))
        return True

    def reset(self) -> None:
        self._due.clear()
        self._under_way.clear()

    def _is_stray(self, pod: Pod) -> bool:
        """To forge the mark only lifts a gate from the forger's own pod, which its owner may do anyway."""
        is_marked = pod.annotations.get(GATED_BY) == self.config.gate.installation
        return is_marked and GATE in pod.gates and not self.gangs.is_ours(pod)

    def _consider(self, uid: str) -> None:
        if (pod := self.cluster.pods.get(uid)) and self._is_stray(pod) and uid not in self._under_way:
            self._due[uid] = None

    def _written(self, uid: str, outcome: Outcome) -> None:
        self._under_way.discard(uid)
        if self.work.active and outcome.result not in (Result.DONE, Result.GONE):
            self.timers.at(("stray", uid), self.timers.now() + _RETRY_SECONDS, lambda: self._consider(uid), uid)
