"""Room that is set aside. There is one kind of it, always with a rank and a deadline, so nothing can deadlock."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import NamedTuple

from extender.objects.pods import Pod
from extender.objects.shapes import Placement, Shape


class Standing(IntEnum):
    """Under quotas that are enforced. Were it below priority, a victim's replacement would take its room back."""

    ORDINARY = 0
    ENTITLED = 1  # within its quota's min
    RECLAIMING = 2  # and pods have been evicted for it
    SYSTEM = 3  # it has a system priority


class Tier(NamedTuple):
    """The right to room that others hold: only a higher tier may take it."""

    finishing: bool  # committing or partly bound
    standing: Standing
    priority: int
    below_minimum: bool = False  # started, and has lost members since


class Lead(NamedTuple):
    """What orders the queue before any team's load or any age does."""

    tier: Tier
    expedited: bool


class Rank(NamedTuple):
    """Greater goes first. Age orders the queue, but displaces nobody."""

    tier: Tier
    seniority: tuple[float, int] = (0, 0)
    expedited: bool = False  # it is next within its tier, and like age that displaces nobody

    @property
    def lead(self) -> "Lead":
        return Lead(self.tier, self.expedited)

    def standing(self, standing: Standing) -> "Rank":
        return self._replace(tier=self.tier._replace(standing=standing))

    @property
    def reclaiming(self) -> "Rank":
        return self.standing(max(self.tier.standing, Standing.RECLAIMING))

    @property
    def of_a_drain(self) -> "Rank":
        """A drain can last for hours, so it never outranks a higher priority."""
        return self._replace(tier=self.tier._replace(finishing=False)) if self.tier.finishing else self


def lone_rank(pod: Pod, standing: Standing = Standing.ORDINARY) -> Rank:
    return Rank(Tier(False, standing, pod.priority), (-pod.created, 0))


class HoldKind(StrEnum):
    ARRIVING = "arriving"  # for a gang whose pods are still being created
    STARTING = "reserved"  # for members on their way to bind
    EXPECTED = "expected"  # for members of a started gang that do not exist yet
    PREEMPTING = "preempting"  # room that victims are leaving
    DRAIN = "claim"  # nodes that drain for work that has waited long
    RESERVATION = "reservation"  # what an administrator has booked, for teams or for maintenance
    SPARE = "spare"  # nodes that a running gang keeps for the replacement of a member
    AWAITING = "awaiting"  # free room for a gang whose other nodes an autoscaler has yet to bring
    TURN = "turn"  # for a lone pod that has been woken to take this room, on its way to filter
    PICKED = "picked"  # for a lone pod between filter and bind
    NOMINATED = "nominated"  # the scheduler's own nomination

    @property
    def ahead_of_room(self) -> bool:
        """Such a hold is booked on room that is still in use, so it does not overbook a node."""
        return self in (HoldKind.PREEMPTING, HoldKind.NOMINATED) or self.is_on_the_calendar

    @property
    def is_on_the_calendar(self) -> bool:
        """Such a hold keeps resources for later. No pod is on its way to them."""
        return self is HoldKind.DRAIN or self is HoldKind.RESERVATION or self is HoldKind.SPARE

    @property
    def is_charged(self) -> bool:
        """To its owner's quota and share."""
        return self is not HoldKind.DRAIN and self is not HoldKind.RESERVATION

    @property
    def holds_calls(self) -> bool:
        """Each slot of such a hold will have a bind call open."""
        return self in (HoldKind.ARRIVING, HoldKind.STARTING, HoldKind.PREEMPTING)


@dataclass(slots=True, eq=False)
class Slot:
    """Room for one pod on one node."""

    hold: "Hold"
    placement: Placement

    @property
    def shape(self) -> Shape:
        return self.placement.shape

    @property
    def node(self) -> str:
        return self.placement.node


@dataclass(slots=True, eq=False)
class Hold:
    owner: object
    kind: HoldKind
    rank: Rank
    deadline: float
    since: float = 0
    wanted_at: float = math.inf  # on the calendar, when its owner is expected to start
    lenders: Sequence["Hold"] = ()  # the holds on the calendar whose room this one has been lent
    is_raised: bool = False  # it ranks above its owner, only to keep that one's own team out
    has_cleared: bool = False  # the victims of a lone pod have left, so it can lose the room like any other
    slots: dict[Slot, None] = field(default_factory=dict)  # a set with a stable order


KEPT_ROOM = Hold("what quotas keep", HoldKind.RESERVATION, Rank(Tier(False, Standing.ORDINARY, 0)), math.inf)
"""Quotas keep an amount and no place, so this has no slots. It is there to be opened to work, as a reservation is."""
