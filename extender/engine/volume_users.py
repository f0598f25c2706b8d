"""Has the waiters that mount volumes decided again when a volume, a claim or a class changes."""

from dataclasses import dataclass

from extender.engine.env import Part
from extender.gangs.waiter import Waiter
from extender.objects import kinds
from extender.objects.kinds import Key, Kind
from extender.objects.pods import Pod

_GATHER_SECONDS = 0.05  # volumes come in bursts
_SECONDS_PER_WAITER, _SECONDS_PER_DECISION = 2e-5, 0.005  # these bound the share of time that goes into it


@dataclass(eq=False)
class VolumeUsers(Part):
    def __post_init__(self) -> None:
        self._claims: set[Key] = set()
        self._all_rest_until = 0.0

    def changed(self, kind: Kind, key: Key) -> None:
        """A claim concerns those that name it. A volume or a class may concern any."""
        when = self.timers.now() + _GATHER_SECONDS + _SECONDS_PER_WAITER * self.queue.waiters
        if kind == kinds.VOLUME_CLAIMS:
            self._claims.add(key)
            self.timers.by("volume claims", when, self._review_some)
        else:
            self.timers.by("volumes", max(when, self._all_rest_until), self._review_all)

    def _review_some(self) -> None:
        claims, self._claims = self._claims, set()
        for waiter, pods in self._users():
            if any((pod.namespace, name) in claims for pod in pods for name in pod.pvcs):
                self.work.reconcile(waiter)

    def _review_all(self) -> None:
        users = self._users()
        self._all_rest_until = self.timers.now() + _SECONDS_PER_DECISION * len(users)
        for waiter, _ in users:
            self.work.reconcile(waiter)

    def _users(self) -> list[tuple[Waiter, list[Pod]]]:
        users: list[tuple[Waiter, list[Pod]]] = [
            (gang, pods) for gang in self.gangs if (pods := [pod for pod in gang.members.waiting.values() if pod.pvcs])
        ]
        return users + [(alike, [alike.head]) for alike in self.lone if alike.head.pvcs]
