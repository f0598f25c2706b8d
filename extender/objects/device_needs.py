"""What a pod's resource claims mean for its placement."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.objects.kinds import Raw
from extender.objects.quantity import Requests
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
    name: str = ""  # if other pods may name it too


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
