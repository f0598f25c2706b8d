"""Which strategies and policies there are."""

from collections.abc import Callable
from typing import Any

from extender.policies.allocatable import Allocatable
from extender.policies.base import Handle, Policy
from extender.policies.best_fit import BestFit
from extender.policies.fgd import Fgd
from extender.policies.least_allocated import LeastAllocated
from extender.policies.pack import Pack
from extender.policies.plugins.load_variation import LoadVariationRiskBalancing
from extender.policies.plugins.network_overhead import NetworkOverhead
from extender.policies.plugins.numa_match import NodeResourceTopologyMatch
from extender.policies.plugins.sysched import SySched
from extender.policies.plugins.target_load import TargetLoadPacking
from extender.policies.plugins.topological_sort import TopologicalSort
from extender.policies.spread import Spread

# A pod is scored by exactly one of these, and by every optional policy that is on.
STRATEGIES: tuple[type[Policy], ...] = (Pack, BestFit, Fgd, Spread, LeastAllocated, Allocatable)


def optional_policies(handle: Handle) -> list[Policy]:
    """Those that the configuration switches on. The others are never built, so they cost nothing."""
    on = handle.config.policies
    known: tuple[tuple[Callable[[Handle, Any], Policy], object], ...] = (
        (TopologicalSort, on.topological_sort),
        (NodeResourceTopologyMatch, on.node_resource_topology_match),
        (NetworkOverhead, on.network_overhead),
        (TargetLoadPacking, on.target_load_packing),
        (LoadVariationRiskBalancing, on.load_variation_risk_balancing),
        (SySched, on.sy_sched),
    )
    return [policy(handle, settings) for policy, settings in known if settings is not None]
