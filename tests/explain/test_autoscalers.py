import orjson
import pytest

from extender.memory.objects import node, pod
from extender.objects import kinds
from tests.explain.rig import Installation, gang, gangway, said, snapshot_of
from tests.kit.builders.constraints import GATED
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.kit.model.autoscaler import ZONE, Pool
from tests.kit.rigs.cloud import Cloud

NEEDED_FLAGS = ["--enable-provisioning-requests", "--kube-api-content-type=application/json"]


@pytest.fixture
def doctor(saved, tmp_path):
    def run(mode, *objects, image="", flags=(), absent=()):
        installation = Installation()
        if image:
            autoscaler = pod("autoscaler", nodeName="n1")
            autoscaler["spec"]["containers"][0] |= {"image": image, "args": list(flags)}
            installation.others.append(autoscaler)
        installation.files["gangway.yaml"] = orjson.dumps({"autoscaling": {"mode": mode}}).decode()
        survey = installation.survey()
        survey.absent += absent
        return gangway("doctor", saved(snapshot_of(node("n1", 8), *objects, survey=survey))).stdout

    return run


def test_doctor_notices_an_autoscaler_beside_gated_gangs_in_mode_off(doctor):
    waiting, words = gang("a", [8, 8], **GATED), "adds no node for gated gangs, such as default/a"
    assert words in doctor("off", *waiting, image="example.com/cluster-autoscaler:v1")
    assert words in doctor("off", *waiting, node("n2", labels={"karpenter.sh/nodepool": "gpu"}))
    assert words not in doctor("off", *waiting)
    assert words not in doctor("pods", *waiting, image="example.com/cluster-autoscaler:v1")


def test_doctor_names_the_flags_that_requests_need(doctor):
    image = "example.com/cluster-autoscaler:v1"
    assert f"runs without {NEEDED_FLAGS[1]}" in doctor("request", image=image, flags=NEEDED_FLAGS[:1])
    assert "ProvisioningRequest" not in doctor("request", image=image, flags=NEEDED_FLAGS)
    assert "is Karpenter" in doctor("request", image="example.com/karpenter/controller:1")
    assert "ignores the pods of scheduler gangway" in doctor("pods", image=image, flags=["--allowed-scheduler-names=a"])
    assert "CrdMissing" in doctor("request", absent=[kinds.PROVISIONING_REQUESTS.resource])


def test_doctor_names_the_flag_by_which_karpenter_passes_over_resource_claims(doctor):
    waiting, image = dra.pod("p", "t"), "example.com/karpenter/controller:1"
    assert "--ignore-dra-requests=false" in doctor("pods", waiting, image=image)
    assert "resource claims" not in doctor("pods", waiting, image=image, flags=["--ignore-dra-requests=false"])
    assert "resource claims" not in doctor("pods", image=image)


def test_doctor_finds_a_gang_whose_request_was_ignored(doctor):
    cloud = Cloud("request", Pool(0), accepts=False)
    cloud.gang("a", [8, 8])
    cloud.advance(140)
    told = doctor("request", *gang("a", [8, 8], group=said("Queued", "AwaitingNodes", cloud.reason("a")["text"])))
    assert "no autoscaler accepted the ProvisioningRequest of gang default/a" in told
    assert all(flag in told for flag in NEEDED_FLAGS)


def test_why_quotes_the_autoscaler_from_a_snapshot(saved):
    cloud = Cloud("request", Pool(0), nodes=["n1"])
    cloud.gang("a", [8, 8], **GATED)
    cloud.advance(30)
    objects = [raw for kind in cloud.engine.kinds for raw in cloud.api.objects(kind)]
    installation = Installation()
    installation.files["gangway.yaml"] = "autoscaling: {mode: request}"
    answer = gangway("why", "-v", "a", saved(snapshot_of(*objects, survey=installation.survey()))).stdout
    assert "AwaitingNodes: gang default/a is waiting for nodes, which the autoscaler cannot add now" in answer
    assert "Autoscaler: CapacityIsNotFound" in answer


def test_why_names_the_domain_that_nodes_must_be_added_to(saved):
    nodes = [node(name, 8, labels={ZONE: name[0]}) for name in ("x1", "x2", "y1")]
    waiting = gang("a", [8] * 4, group={"annotations": {"gangway.dev/required-topology": ZONE}})
    answer = gangway("why", "-v", "a", saved(snapshot_of(*nodes, *waiting))).stdout
    assert "Largest domain: x" in answer
    assert f"Waiting will not help on today's nodes: add nodes to one {ZONE}" in answer


@pytest.mark.parametrize("spec", [GATED, {}], ids=["gated", "ungated"])
def test_why_says_that_an_ungated_pod_over_its_quota_keeps_a_node(saved, spec):
    installation = Installation()
    installation.files["gangway.yaml"] = "{autoscaling: {mode: pods}, quotas: {mode: enforce}}"
    snapshot = snapshot_of(node("n1", 8), quota("default", 0, 4), pod("p", 8, **spec), survey=installation.survey())
    answer = gangway("why", "-v", "p", saved(snapshot)).stdout
    assert ("Quota" in answer, "keeps or adds nodes for these pods" in answer) == (True, not spec)
