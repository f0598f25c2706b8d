"""What the engine's parts share: the facts, the clock, and the way out for effects."""

from collections.abc import Callable

from extender.cluster.pods import Pod
from extender.cluster.state import Cluster
from extender.config import Config
from extender.engine.effects import Effect, Outcome, Write
from extender.engine.timers import Timers
from extender.gangs.gang import Gang
from extender.gangs.queue import PendingGangs
from extender.gangs.registry import GangRegistry
from extender.policies.base import Handle
from extender.policies.policy_set import PolicySet


class World:
    def __init__(self, config: Config, clock: Callable[[], float]) -> None:
        self.config = config
        self.clock = clock
        self.active = False
        self.scheduler_names = set(config.scheduler_names)
        self.cluster = Cluster()
        self.ledger = self.cluster.ledger
        self.nodes = self.cluster.nodes
        self.policies = PolicySet(Handle(config, self.cluster, clock))
        self.gangs = GangRegistry(self.cluster, self.scheduler_names, config.gangs.timeout_seconds)
        self.queue = PendingGangs()
        self.timers = Timers()
        self.unreviewed: dict[Gang, None] = {}
        self.unpublished: dict[Gang, None] = {}
        self.effects: list[Effect] = []
        self._awaited: dict[Write, Callable[[Outcome], object]] = {}

    def is_ours(self, pod: Pod) -> bool:
        return pod.scheduler in self.scheduler_names

    def emit(self, effect: Effect) -> None:
        self.effects.append(effect)

    def write(self, write: Write, then: Callable[[Outcome], object]) -> None:
        self._awaited[write] = then
        self.effects.append(write)

    def abandon(self, write: Write) -> None:
        """Take back a write that the runtime has not been given yet."""
        self.effects.remove(write)
        self._awaited.pop(write, None)

    def finished(self, write: Write, outcome: Outcome) -> None:
        if then := self._awaited.pop(write, None):
            then(outcome)

    def review(self, gang: Gang) -> None:
        """Have the gang looked at soon. A review acts on how things stand, so one too many does no harm."""
        if self.active:
            self.unreviewed[gang] = None

    def publish(self, gang: Gang) -> None:
        """Have the gang's status, annotations and events brought up to date soon."""
        if self.active:
            self.unpublished[gang] = None

    def review_by(self, gang: Gang, when: float) -> None:
        self.timers.by(("review", gang), when, lambda: self.review(gang))
