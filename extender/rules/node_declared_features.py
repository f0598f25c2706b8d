"""NodeDeclaredFeatures: the node's kubelet must declare each feature that the pod needs."""

from collections.abc import Iterator

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.nodes import Mask, NodeTable
from extender.objects import kinds
from extender.objects.node_features import ASKED_FOR_BY
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import any_of, by_administrator, by_owner
from extender.objects.shapes import Shape
from extender.policies.base import Refusal
from extender.rules.base import Rule
from extender.rules.versions import FEATURES_COUNT_FROM, FEATURES_MAY_COUNT_FROM, minor

_SCHEDULERS_WORDS = "didn't match Pod's required features"


class NodeDeclaredFeatures(Rule):
    def node_refusals(self, shape: Shape, cluster: Cluster) -> Iterator[Refusal]:
        for feature in shape.constraints.features:
            if minor(cluster) >= FEATURES_COUNT_FROM and kinds.NODE_FEATURES not in cluster.unread:
                text = f"node does not declare the feature {feature}"
                remedy = any_of(
                    by_administrator("upgrade the kubelet and turn the feature on"),
                    by_owner(f"do without {ASKED_FOR_BY[feature]}"),
                )
                reason = Reason(Code.FEATURE_MISSING, text, {"feature": feature}, remedy)
                yield Refusal(_lacking(cluster.nodes, feature), reason)

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        cluster, needed = scenario.cluster, shape.constraints.features
        if minor(cluster) < FEATURES_MAY_COUNT_FROM:
            return None
        # What lacks the nodes' features lacks its pods' needs too, and only the scheduler's message tells of them.
        if kinds.NODE_FEATURES in cluster.unread and (needed or _SCHEDULERS_WORDS in (shape.pod.last_failure or "")):
            return "a need of a kubelet's feature, and the nodes' features were not read"
        if minor(cluster) < FEATURES_COUNT_FROM and any(_lacking(cluster.nodes, each).any() for each in needed):
            return "a need of a kubelet's feature, which this scheduler checks only with a feature gate"
        return None


def _lacking(nodes: NodeTable, feature: str) -> Mask:
    return nodes.where(("lacks feature", feature), lambda node: feature not in node.features)
