import pytest

from tests.kit.reference.objects import HOSTNAME
from tests.kit.reference.storage import ZONE
from tests.rules.cases import (
    ALL,
    allowed,
    node,
    on,
    pod,
    pod_term,
    terminating,
)

WEB = {"app": "web"}
IN_A = [on("a1", labels=WEB)]
IN_BOTH = [*IN_A, on("b1", labels=WEB)]
B_TAINTED = [*IN_A, node("b1", {ZONE: "b"}, taints=[{"key": "draining", "effect": "NoSchedule"}])]
ONLY_A = {"nodeSelector": {ZONE: "a"}}


def spread(spec=None, labels=WEB, **fields):
    constraint = pod_term() | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **fields}
    return pod(labels=labels, topologySpreadConstraints=[constraint], **spec or {})


CASES = {
    "a node needs the label": (spread(), [], "a1 a2 b1"),
    "the emptier zone": (spread(), IN_A, "b1"),
    "even zones": (spread(), IN_BOTH, "a1 a2 b1"),
    "maxSkew": (spread(maxSkew=2), IN_A, "a1 a2 b1"),
    "topologyKey": (spread(topologyKey=HOSTNAME), IN_A, "a2 b1 x"),
    "ScheduleAnyway": (spread(whenUnsatisfiable="ScheduleAnyway"), IN_A, ALL),
    "minDomains": (spread(minDomains=3), IN_BOTH, ""),
    "a pod that its selector does not match": (spread(labels={}), IN_A, "a1 a2 b1"),
    "an empty selector counts nobody": (spread(labelSelector={}), IN_A, "a1 a2 b1"),
    "matchLabelKeys": (spread(labels=WEB | {"revision": "2"}, matchLabelKeys=["revision"]), IN_A, "a1 a2 b1"),
    "node affinity is honoured": (spread(ONLY_A), IN_A, "a1 a2"),
    "nodeAffinityPolicy": (spread(ONLY_A, nodeAffinityPolicy="Ignore"), IN_A, ""),
    "taints are ignored": (spread(), B_TAINTED, ""),
    "nodeTaintsPolicy": (spread(nodeTaintsPolicy="Honor"), B_TAINTED, "a1 a2"),
    "a terminating pod": (spread(), [terminating(*IN_A)], "a1 a2 b1"),
    "another namespace": (spread(), [on("a1", namespace="far", labels=WEB)], "a1 a2 b1"),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes
