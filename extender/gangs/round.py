"""Evictions that were decided together, and how far they have come."""

from collections.abc import Callable
from dataclasses import dataclass, field

from extender.objects.pods import Pod
from extender.planning.rights import PREEMPT, Right
from extender.quotas.entitlement import QuotaTerms


@dataclass(slots=True, eq=False)
class Round:
    owner: object  # the gang or pod that they are for
    victims: dict[str, Pod]
    purpose: str  # ends the sentence "Evicted ..."
    is_wanted: Callable[[], bool] = lambda: True  # once it is not, no more are sent
    changed: Callable[[], object] = lambda: None  # called with each outcome
    right: Right = PREEMPT
    past_budgets: bool = False
    grounds: QuotaTerms | None = None  # where quotas had a say in the choice
    awaited: set[str] = field(default_factory=set)  # the victims, and pods that were leaving already
    unconfirmed: set[str] = field(init=False)  # victims whose eviction the API server has not accepted yet
    objection: str = ""  # its latest refusal

    def __post_init__(self) -> None:
        self.unconfirmed = set(self.victims)
        if self.reclaims:
            assert self.grounds
            self.purpose += f" within the min of quota {self.grounds.quota}"

    @property
    def reclaims(self) -> bool:
        return bool(self.grounds and self.grounds.levels)
