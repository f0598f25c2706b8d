"""What a resource claim asks for. Each different thing that claims ask for is a column of the device table."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

from extender.dra.slices import PublishedDevice, qualified, thousandths
from extender.ledger.offers import Layout, Option
from extender.objects.quantity import DRA_PREFIX
from extender.objects.selectors import Toleration

ALL = 0
"""In place of a count."""
MOST_OF_A_CLAIM = 32  # devices, by the API


class Wish(NamedTuple):
    """Which devices a request accepts, and how much of each it wants."""

    device_class: str
    selectors: tuple[str, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    capacity: tuple[tuple[str, str], ...] = ()
    admin_access: bool = False

    @property
    def column(self) -> str:
        """The resource name under which such devices are counted one by one."""
        return _column_of(self)

    @property
    def once(self) -> "ClaimSpec":
        return ClaimSpec(((Alternative(self, 1),),))

    def option(self, device: PublishedDevice, layout: Layout) -> Option | None:
        """None if the device is too small. Of a shareable device, it also takes the capacities not named."""
        asked = {qualified(name, device.id[0]): thousandths(amount) for name, amount in self.capacity}
        if not asked.keys() <= dict(device.capacity).keys():
            return None
        takes = []
        for name, capacity in device.capacity:
            amount = capacity.taken_by(asked.get(name)) if device.shareable else asked.get(name, 0)
            if amount is None or amount > capacity.value:
                return None
            takes += [(name, amount)] * bool(amount)
        return (
            layout.without_taking() if self.admin_access else layout.option(tuple(takes) if device.shareable else None)
        )

    def tolerates(self, device: PublishedDevice) -> bool:
        return all(any(each.tolerates(taint) for each in self.tolerations) for taint in device.taints)

    def narrowing(self, passing: str, having: str) -> str:
        """As in "passes its selector and has 20Gi memory"."""
        amounts = ", ".join(f"{amount} {name}" for name, amount in self.capacity)
        return " and ".join(
            [f"{passing} its selector"] * bool(self.selectors) + [f"{having} {amounts}"] * bool(amounts)
        )


class Constraint(NamedTuple):
    attribute: str
    distinct: bool


class Alternative(NamedTuple):
    wish: Wish
    wanted: int  # or ALL
    constraints: tuple[int, ...] = ()  # those of the claim that bind it


class ClaimSpec(NamedTuple):
    requests: tuple[tuple[Alternative, ...], ...]  # each in order of preference
    constraints: tuple[Constraint, ...] = ()

    @property
    def wishes(self) -> list[Wish]:
        return list(dict.fromkeys(each.wish for request in self.requests for each in request))

    @property
    def has_alternatives(self) -> bool:
        return any(len(request) > 1 for request in self.requests)

    @property
    def counts(self) -> list[tuple[Wish, int]]:
        """Of the requests that have no alternative and name a number."""
        return [request[0][:2] for request in self.requests if len(request) == 1 and request[0].wanted]

    @property
    def is_only_counts(self) -> bool:
        return len(self.counts) == len(self.requests) and not self.constraints

    @property
    def binds_all(self) -> bool:
        """Where such a constraint does not hold, the scheduler fails the pod's whole attempt."""
        return any(each.constraints and not each.wanted for request in self.requests for each in request)

    @property
    def is_one_device(self) -> bool:
        return self.is_only_counts and sum(count for _, count in self.counts) == 1

    @property
    def column(self) -> str:
        """The resource name under which it is counted as a whole."""
        return _column_of_claim(self)

    def plus(self, other: "ClaimSpec") -> "ClaimSpec":
        """The two claims as one."""
        requests = (
            tuple(it._replace(constraints=tuple(len(self.constraints) + n for n in it.constraints)) for it in request)
            for request in other.requests
        )
        return ClaimSpec((*self.requests, *requests), self.constraints + other.constraints)

    def in_words(self) -> str:
        """As in "1 gpu.example.com and 1 nic.example.com with the same pcieRoot"."""
        asked = (" or ".join(f"{it.wanted or 'all'} {it.wish.device_class}" for it in each) for each in self.requests)
        ties = (
            f"{'a different' if distinct else 'the same'} {attribute.rpartition('/')[2]}"
            for attribute, distinct in dict.fromkeys(self.constraints)
        )
        words = " and ".join(asked) + " with " * bool(self.constraints) + " and ".join(ties)
        return words if len(words) <= 200 else f"{words[:200]}..."


@lru_cache(maxsize=1024)
def _column_of(wish: Wish) -> str:
    marks = [f"{name}={amount}" for name, amount in wish.capacity] + ["admin access"] * wish.admin_access
    if wish.selectors or wish.tolerations:
        marks.append(f"{'selector' if wish.selectors else 'tolerations'} {_digest((wish.selectors, wish.tolerations))}")
    return DRA_PREFIX + wish.device_class + (f"[{', '.join(marks)}]" if marks else "")


@lru_cache(maxsize=1024)
def _column_of_claim(spec: ClaimSpec) -> str:
    first = spec.wishes[0]
    return first.column if spec.is_one_device else f"{DRA_PREFIX}{first.device_class}[claim {_digest(spec)}]"


def _digest(value: object) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=5).hexdigest()
