"""What a pod's resource claims mean for its placement."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.quantity import Bill, Requests, as_requests, class_of, total
from extender.objects.reasons import Reason
from extender.objects.selectors import NodeSelector


class PodClaim(NamedTuple):
    """An entry of a pod's `resourceClaims`."""

    entry: str
    claim: str  # empty until the claim of a template has been made
    template: str


def pod_claims(entries: Iterable[Raw], statuses: Iterable[Raw]) -> tuple[PodClaim, ...]:
    """A status without a claim's name means that the entry needs none."""
    made = {each.get("name", ""): each.get("resourceClaimName") for each in statuses}
    return tuple(
        PodClaim(name, each.get("resourceClaimName") or made.get(name) or "", each.get("resourceClaimTemplateName", ""))
        for each in entries
        if made.get(name := each.get("name", ""), True)
    )


class ClaimNeed(NamedTuple):
    """A claim that has yet to be allocated."""

    requests: Requests  # one for each of its requests, in order
    name: str = ""  # if other pods name it too


@dataclass(frozen=True, slots=True)
class DeviceNeeds:
    claims: tuple[ClaimNeed, ...] = ()
    reach: tuple[NodeSelector, ...] = ()  # of the claims that are allocated
    not_modelled: str = ""
    problem: Reason | None = field(default=None, hash=False)

    @property
    def shared(self) -> list[str]:
        return [claim.name for claim in self.claims if claim.name]


NO_DEVICES = DeviceNeeds()


OF_CARDS = "cards of "
"""Before the name of a class, its own devices together with the parts of them that other classes give out."""


class DeviceCosts(NamedTuple):
    """What a pod's claims count for in quotas, in the fair order and in device time."""

    fixed: Bill = ()  # what they hold, and the most that those could get which no plan counts
    prices: tuple[tuple[str, Bill], ...] = ()  # the most that one could cost, of each kind that it requests


NO_COSTS = DeviceCosts()


@lru_cache(maxsize=4096)
def billed(requests: Requests, granted: Requests, costs: DeviceCosts, with_parts: bool) -> Bill:
    prices, asked = dict(costs.prices), as_requests(total([(requests, 1), (granted, -1)]))
    parts: Iterable[tuple[Bill, int]] = ((prices.get(name, ((class_of(name), 1),)), amount) for name, amount in asked)
    amounts = total([(costs.fixed, 1), *parts])
    for name in [name for name in amounts if name.startswith(OF_CARDS)]:
        amount, of_class = amounts.pop(name), name.removeprefix(OF_CARDS)
        if with_parts:
            amounts[of_class] = max(amount, amounts.get(of_class, 0))
    return as_requests(amounts)
