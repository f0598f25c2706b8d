"""The one list of rules. The planner, the search for victims, filter, `why` and `fit` all read it."""

from collections.abc import Iterable, Iterator, Sequence

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Mask, NodeTable
from extender.objects.shapes import Demand, Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule
from extender.rules.dynamic_resources import DynamicResources
from extender.rules.inter_pod_affinity import PodAffinity, PodAntiAffinity
from extender.rules.node_affinity import NodeAffinity
from extender.rules.node_declared_features import NodeDeclaredFeatures
from extender.rules.node_ports import NodePorts
from extender.rules.node_unschedulable import NodeUnschedulable
from extender.rules.node_volume_limits import NodeVolumeLimits
from extender.rules.pod_topology_spread import PodTopologySpread
from extender.rules.quota_limits import QUOTA_LIMITS
from extender.rules.required_drivers import RequiredDrivers
from extender.rules.shared_devices import SharedDevices
from extender.rules.taint_toleration import TaintToleration
from extender.rules.volume_binding import VolumeBinding
from extender.rules.volume_restrictions import VolumeRestrictions
from extender.rules.volume_zone import VolumeZone

_CORDON, _SHARED_DEVICES = NodeUnschedulable(), SharedDevices()
OF_SOFTWARE = (NodeDeclaredFeatures(), RequiredDrivers())  # what is installed on a node

# A node that several refuse is reported under the first.
STOCK_RULES: tuple[Rule, ...] = (
    NodeAffinity(),
    VolumeBinding(),
    VolumeZone(),
    _CORDON,
    TaintToleration(),
    *OF_SOFTWARE,
    PodAffinity(),
    NodePorts(),
    PodAntiAffinity(),
    PodTopologySpread(),
    VolumeRestrictions(),
    NodeVolumeLimits(),
    DynamicResources(),
)
BESIDES_QUOTAS = (*STOCK_RULES, _SHARED_DEVICES)
RULES = (*BESIDES_QUOTAS, QUOTA_LIMITS)

# Those whose refusal of a node can end if pods leave it, and of them, those whose refusal no further pod can end.
REPELLING = tuple(
    it for it in STOCK_RULES if isinstance(it, NodePorts | PodAntiAffinity | VolumeRestrictions | NodeVolumeLimits)
)
LIFTED_BY_EVICTION = (*REPELLING, *(it for it in STOCK_RULES if isinstance(it, PodTopologySpread)))

# A node that the scheduler offers has passed its filters, and our copy of one must not overrule it. But a cordon
# may have come since, and the scheduler knows nothing of shared devices.
AFTER_THE_SCHEDULER = (_CORDON, _SHARED_DEVICES)


def node_refusals(shape: Shape, cluster: Cluster, rules: Iterable[Rule] = RULES) -> Iterator[Refusal]:
    for rule in rules:
        yield from rule.node_refusals(shape, cluster)


def refusals(shape: Shape, scenario: Scenario, demand: Demand, rules: Sequence[Rule] = RULES) -> Iterator[Refusal]:
    yield from node_refusals(shape, scenario.cluster, rules)
    for rule in rules:
        yield from rule.refusals(shape, scenario, demand)


def doubts(shape: Shape, scenario: Scenario) -> list[str]:
    return [doubt for rule in RULES if (doubt := rule.doubt(shape, scenario))]


def passing(nodes: NodeTable, refusals: Iterable[Refusal]) -> Mask:
    mask = nodes.live.copy()
    for refusal in refusals:
        mask &= ~refusal.refused
    return mask
