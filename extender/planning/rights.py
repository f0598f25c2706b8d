"""Who may be stopped for whom. docs/preemption.md has the same table."""

import math
from typing import NamedTuple


class Right(NamedTuple):
    """One ground on which work may stop other work."""

    key: str  # of the evidence that tells of it
    event: str  # of the victims
    useless: str  # is said where it would not help
    reach: int = 0  # victims have a priority below the work's own plus this
    by_consent: bool = False  # they have said that they may be stopped, so neither youth nor a mark protects them
    budgets_hold_for: float = math.inf  # seconds, after which disruption budgets no longer protect
    # Of the pods that take the victims' places:
    free_repeats: int = 1  # so many times may they be stopped at once
    rests: tuple[float, float] = (60, 600)  # then they are left alone this long, at first and at most
    rest_from_all: bool = False  # and not only by the namespace that stopped them


PREEMPT = Right("preemption", "Preempted", "evicting pods of lower priority would not let it start")
RECLAIM = Right(
    "reclaim",
    "Preempted",
    "it is within its min, but what may be taken back is too little, or on other nodes than it needs",
    budgets_hold_for=60,  # a budget is the borrower's to write
)
CONSOLIDATE = Right(
    "consolidation",
    "Moved",
    "no pods can be moved out of its way",
    reach=1,
    free_repeats=0,
    rests=(3600, 3600),
    rest_from_all=True,
)
ROTATE = Right(
    "rotation",
    "Rotated",
    "stopping the work that has had its turn would not let it start",
    reach=1,
    by_consent=True,
    budgets_hold_for=60,
    rests=(0, 0),
)
RECALL = Right(  # of room that was lent
    "recall",
    "Recalled",
    "stopping the interruptible work in its own room would not let it start",
    reach=1 << 40,
    by_consent=True,
    budgets_hold_for=0,
    rests=(0, 0),
)
RESTART = Right("restart", "Evicted", "the whole gang has no room either")  # a gang's own members, so that it is whole
TAKEN_BACK = ", as borrowed room is taken back"  # ends the event of a reclaim's victim
RIGHTS = (RECLAIM, PREEMPT, CONSOLIDATE, RECALL, ROTATE, RESTART)
