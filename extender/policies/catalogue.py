"""Which strategies and policies there are."""

from extender.policies.allocatable import Allocatable
from extender.policies.base import Context, Policy
from extender.policies.best_fit import BestFit
from extender.policies.fgd import Fgd
from extender.policies.least_allocated import LeastAllocated
from extender.policies.pack import Pack
from extender.policies.spread import Spread

# A pod is scored by exactly one of these, and by every optional policy that is on.
STRATEGIES: tuple[type[Policy], ...] = (Pack, BestFit, Fgd, Spread, LeastAllocated, Allocatable)


def optional_policies(context: Context) -> list[Policy]:
    return []
