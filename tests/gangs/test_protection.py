import pytest

from extender.memory.objects import pod, pod_group
from tests.kit.model import Model

KARPENTER, CLUSTER_AUTOSCALER = "karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict"
BOTH = {KARPENTER, CLUSTER_AUTOSCALER}


def marks(owner, protect_gangs=True, **spec):
    model = Model(config={"autoscaling": {"protectGangs": protect_gangs}}, n1=1)
    member = pod("a1", 1, group="a", **spec)
    if owner:
        member["metadata"]["ownerReferences"] = [{"kind": owner, "name": "a", "uid": "a", "controller": True}]
    model.add(pod_group("a", 1), member)
    assert model.bound() == {"a1": "n1"}
    return BOTH.intersection(model.get("a1")["metadata"].get("annotations", ()))


@pytest.mark.parametrize(
    ("owner", "spec", "ends"),
    [
        ("Job", {"restartPolicy": "Never"}, True),
        ("PyTorchJob", {"restartPolicy": "OnFailure"}, True),
        ("Pod", {"restartPolicy": "Never"}, True),
        (None, {"restartPolicy": "OnFailure"}, True),
        ("RayCluster", {"restartPolicy": "Never", "activeDeadlineSeconds": 3600}, True),
        ("RayCluster", {"restartPolicy": "Never"}, False),
        ("StatefulSet", {"restartPolicy": "Always"}, False),
        ("ReplicaSet", {"annotations": {"gangway.dev/expected-duration": "1h"}}, False),
        (None, {"restartPolicy": "Always"}, False),
    ],
)
def test_only_a_member_that_ends_makes_karpenter_wait(owner, spec, ends):
    assert marks(owner, **spec) == (BOTH if ends else {CLUSTER_AUTOSCALER})


def test_a_members_own_word_comes_before_its_kind_and_the_setting():
    assert marks("StatefulSet", protect_gangs=False, annotations={"gangway.dev/protect": "true"}) == BOTH
    assert marks("Job", annotations={"gangway.dev/protect": "false"}) == set()
    assert marks("Job", protect_gangs=False) == set()
