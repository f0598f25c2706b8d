"""DRA devices in the commands, each through a saved snapshot."""

import orjson
import pytest

from extender.memory.objects import node
from extender.snapshot.survey import Denial
from tests.explain.fitting import fit, workload
from tests.explain.rig import Installation, event, gang, gangway, refused, running, snapshot_of
from tests.kit.dra import objects as dra

GPUS = f"dra/{dra.GPUS}"
CLUSTER = [
    *(node(name, 0) for name in ("n1", "n2", "plain")),
    dra.device_class(),
    dra.gpu_slice("n1", 4),
    dra.gpu_slice("n2", 4),
]


def in_use(name, node_name, *indices, **spec):
    """A running pod and its claim."""
    user = {"resource": "pods", "name": name, "uid": f"default/{name}"}
    status = {"allocation": dra.allocation(node_name, *indices), "reservedFor": [user]}
    held = dra.claim(name, dra.request(len(indices))) | {"status": status}
    held["metadata"]["finalizers"] = [dra.FINALIZER]
    return [held, running(name, 0, node_name, **dra.asking(claims=[name]), **spec)]


def stranded(name, node_name, *indices):
    held = dra.claim(name, dra.request(len(indices))) | {"status": {"allocation": dra.allocation(node_name, *indices)}}
    held["metadata"]["finalizers"] = [dra.FINALIZER]
    return held


def asking(*requests):
    return [dra.template("t", *requests), refused(dra.pod("p", "t"), "cannot allocate all claims")]


@pytest.fixture
def ask(saved):
    def run(command, *objects, **options):
        return gangway(*command.split(), saved(snapshot_of(*CLUSTER, *objects, **options))).stdout

    return run


def test_the_funnel_goes_from_the_class_to_one_node(ask):
    tainted = dra.resource_slice("n2", [dra.gpu("n2", index, taints=[dra.BROKEN] * (index == 0)) for index in range(4)])
    said = ask("why -v p", tainted, *in_use("a", "n1", 0), *asking(dra.request(3, selector=dra.index_is("< 3"))))
    steps = "8 in class gpu.example.com, 6 pass its selector, 5 are not tainted, 4 are free, 2 at most on one node"
    assert f"Devices: {steps}" in said
    assert "node n2 has tainted" in said


def test_a_claim_that_no_one_node_can_serve_is_fragmented(ask):
    said = ask("why -v p", *in_use("a", "n1", 0), *in_use("b", "n2", 3), *asking(dra.request(4)))
    assert "Fragmented:" in said
    assert "6 are free, 3 at most on one node" in said
    assert "In the way" in said


CAUSES = {
    "ResourceClaimMissing: pod default/p: resource claim c does not exist": [dra.pod("p", claims=["c"])],
    "ResourceClaimMissing: pod default/p: resource claim template t does not exist": [dra.pod("p", "t")],
    "DeviceClassMissing: pod default/p: device class gpu.exmaple.com does not exist": asking(
        dra.request(1, "gpu.exmaple.com")
    ),
    f"no node has a device of class {dra.CARDS}": [dra.device_class(dra.CARDS), *asking(dra.request(1, dra.CARDS))],
    f"no device of class {dra.GPUS} passes its selector": asking(dra.request(selector=dra.index_is("> 9"))),
    f"no device of class {dra.GPUS} has 90Gi memory": asking(dra.request(capacity={"memory": "90Gi"})),
    f"no node has 5 {GPUS}; the most is 4": asking(dra.request(5)),
    'a device selector fails with the error "no such key: profile"': asking(
        dra.request(selector=f'device.attributes["{dra.GPUS}"].profile == "1g"')
    ),
}


@pytest.mark.parametrize(("text", "objects"), CAUSES.items(), ids=CAUSES)
def test_the_first_reason_names_what_is_missing(ask, text, objects):
    reason = orjson.loads(ask("why p -o json", *objects))["reason"]
    assert text in f"{reason['code']}: {reason['text']}"


def test_a_member_whose_claim_is_missing_leaves_its_gang_incomplete(ask):
    assert "member a1 is blocked: resource claim c does not exist" in ask(
        "why a", *gang("a", [0, 0], **dra.asking(claims=["c"]))
    )


@pytest.mark.parametrize("in_a_gang", [False, True])
def test_a_resource_quota_that_stops_a_templates_claim_is_named(ask, in_a_gang):
    waiting = gang("p", [0, 0], **dra.asking("t")) if in_a_gang else [dra.pod("p", "t")]
    limited = f"{dra.GPUS}.deviceclass.resource.k8s.io/devices"
    message = f"exceeded quota: rq, requested: {limited}=4, used: {limited}=0, limited: {limited}=3"
    refusal = event(waiting[-1], "FailedResourceClaimCreation", f'resourceclaims "p-t-x" is forbidden: {message}')

    said = " ".join(ask("why -v p", dra.template("t", dra.request(4)), *waiting, refusal).split())

    assert "CreateRefused" in said and f"ResourceQuota rq has no room for 4 more {limited}, with 0 in use" in said


def test_a_stranded_claim_is_named_by_why_and_doctor(ask):
    objects = [stranded("left", "n1", 0, 1, 2, 3), *in_use("a", "n2", 0), *asking(dra.request(4))]
    assert "Stranded claims: default/left" in ask("why -v p", *objects)
    assert "DevicesStranded: no pod uses the devices of 1 resource claim: default/left" in ask("doctor", *objects)


def test_doctor_reports_a_device_that_two_claims_have(ask):
    assert "Device" not in ask("doctor", *in_use("a", "n1", 0), *in_use("b", "n1", 1))
    assert f"the same device: {dra.GPUS}/n1/gpu-0" in ask("doctor", *in_use("a", "n1", 0), *in_use("b", "n1", 0))


def test_doctor_names_the_right_to_free_claims(ask):
    survey = Installation().survey()
    right = "patch resourceclaims.resource.k8s.io/binding"
    survey.schedulers[0].denials.append(Denial(permission=right, stops_scheduling=False, advisory=True))
    assert f"may not {right}, so a released gang may keep its devices" in ask("doctor", survey=survey)


@pytest.mark.parametrize(("version", "has_the_bug"), [("v1.34.3", True), ("v1.35.0", False)])
def test_shares_that_never_reach_a_second_device_are_blamed_on_the_scheduler(ask, version, has_the_bug):
    survey = Installation().survey()
    survey.server_version = survey.schedulers[0].version = version
    cards = [dra.device_class(dra.CARDS), dra.resource_slice("n1", [dra.card(0), dra.card(1)], dra.CARDS)]
    objects = [*cards, *asking(dra.request(1, dra.CARDS, capacity={"memory": "40Gi"}))]
    said = ask("why -v p", *objects, survey=survey)
    assert "SchedulerRefused" in said
    assert ("this version of the scheduler may fail to find" in said) == has_the_bug
    assert ("DeviceSharingBug" in ask("doctor", *objects, survey=survey)) == has_the_bug


def test_nodes_counts_a_shared_claim_once_and_gives_the_model(ask):
    second = running("b", 0, "n1", **dra.asking(claims=["a"]))
    rows = orjson.loads(ask("nodes -o json", *in_use("a", "n1", 0), second, stranded("left", "n2", 0, 1)))["items"]
    assert [(row["devices"][GPUS]["used"], row["devices"][GPUS]["free"]) for row in rows[:2]] == [(1, 3), (2, 2)]
    assert (rows[0]["models"], rows[2]["devices"]) == ({GPUS: "H100"}, {})


def test_a_file_from_kubectl_counts_devices_if_it_has_slices(tmp_path):
    def said(objects):
        (path := tmp_path / "saved.json").write_bytes(orjson.dumps(objects))
        return gangway("why", "-v", "p", f"--snapshot={path}").stdout

    objects = [*CLUSTER, *asking(dra.request(5))]
    assert f"no node has 5 {GPUS}" in said(objects)
    without = said([raw for raw in objects if raw["kind"] != "ResourceSlice"])
    assert "Not modelled: a resource claim" in without
    assert "resourceslices.resource.k8s.io" in without


def job(size, count, **options):
    return [dra.template("t", dra.request(count)), workload("Job", "train", 0, size=size, **dra.asking("t"), **options)]


def test_fit_takes_the_template_from_the_manifest(saved):
    assert set(fit(saved, job(2, 4), *CLUSTER).first["placements"].values()) == {"n1", "n2"}
    assert fit(saved, job(2, 4), *CLUSTER, *in_use("a", "n1", 0)).codes == ["NoRoom"]


def test_fit_frees_the_devices_of_a_pod_that_is_replaced(saved):
    again = [dra.template("t", dra.request(4)), dra.pod("a", "t")]
    assert fit(saved, again, *CLUSTER, *in_use("a", "n1", 0), *in_use("b", "n2", 0)).first["placements"] == {"a": "n1"}


def test_a_lone_pod_preempts_for_devices_as_a_gang_does(saved):
    full = [*CLUSTER, *in_use("a", "n1", 0, 1, 2, 3, priority=-1), *in_use("b", "n2", 0, 1, 2, 3)]
    alone = fit(saved, job(1, 2), *full)
    assert (alone.codes, alone.first["victims"]) == ([None], ["default/a"])
    as_gang = fit(saved, job(2, 2, annotations={"gangway.dev/min-member": "2"}), *full)
    assert (as_gang.codes, as_gang.first["victims"]) == ([None], ["default/a"])


def test_fit_refuses_an_allocation_mode_that_does_not_exist(saved):
    template = dra.template("t", dra.request())
    template["spec"]["spec"]["devices"]["requests"][0]["exactly"]["allocationMode"] = "exactcount"
    result = fit(saved, [template, dra.pod("p", "t")], *CLUSTER)
    assert (result.exit_code, "allocationMode: must be ExactCount or All" in result.output) == (2, True)


def test_a_gpu_and_a_nic_that_are_free_on_different_roots_are_blamed_on_the_claim(ask):
    nics = [dra.device_class(dra.NICS), dra.nic_slice("n1", 0), dra.nic_slice("n2", 1)]
    wired = dra.template("t", dra.request(), dra.request(1, dra.NICS), same="root")
    said = ask("why -v p", *nics, *in_use("a", "n1", 0, 1), *in_use("b", "n2", 2, 3), wired, dra.pod("p", "t"))
    claim = f"(1 {dra.GPUS} and 1 {dra.NICS} with the same root)"
    assert f"NoRoom: pod default/p: no node has free devices for its resource claim {claim}" in " ".join(said.split())
    assert "2 in class nic.example.com, 2 in sets that serve its claim, 0 are free" in " ".join(said.split())
    assert "More nodes would help: yes" in said


def test_a_node_that_has_lost_its_slice_is_named(saved):
    nodes = [node(name, 0) for name in ("n1", "n2", "n3")] + [node("head", 0, cpu=4)]
    cluster = [
        *nodes,
        dra.device_class(),
        dra.gpu_slice("n1", 4),
        dra.gpu_slice("n3", 4),
        dra.template("t", dra.request(4)),
    ]
    said = gangway("why", "podgroup/a", saved(snapshot_of(*cluster, *gang("a", [0] * 3, **dra.asking("t"))))).stdout
    assert f"node n2 publishes no device of class {dra.GPUS}" in " ".join(said.split())
    assert f"ee whether the driver {dra.GPUS} runs there" in " ".join(said.split())


def test_a_pod_whose_devices_are_being_attached_is_told_so(ask):
    held, _ = in_use("p", "n1", 0)
    held["status"]["allocation"]["devices"]["results"][0]["bindingConditions"] = ["Attached"]
    said = " ".join(ask("why -v p", held, dra.pod("p", claims=["p"])).split())
    assert "waits for the devices of resource claim p to report Attached" in said


def test_nodes_shows_each_card_with_its_shares(ask):
    result = {
        "request": "r0",
        "driver": dra.CARDS,
        "pool": "plain",
        "device": "card-1",
        "consumedCapacity": {"memory": "16Gi"},
    }
    status = {"allocation": {"devices": {"results": [result]}}}
    shares = [dra.claim(name, dra.request(1, dra.CARDS)) | {"status": status} for name in "ab"]
    cards = dra.resource_slice("plain", [dra.card(0), dra.card(1)], dra.CARDS)
    (row,) = (
        it.split() for it in ask("nodes", dra.device_class(dra.CARDS), cards, *shares).splitlines() if "plain" in it
    )
    assert (row[2:6], row[-2:]) == (["2", "0.5", "0", "1.5"], ["-", "25+25%"])


def resource_quota(hard):
    return {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "q", "namespace": "default"},
        "spec": {"hard": hard},
    }


@pytest.mark.parametrize(
    ("asked", "most", "starts"),
    [
        (dra.request(2), 5, True),
        (dra.request(2), 4, False),
        (dra.first_available(dra.request(3), dra.request(1)), 6, False),
        (dra.request(None), 64, False),
    ],
)
def test_fit_applies_a_resource_quota_on_a_class(saved, asked, most, starts):
    limit = resource_quota({f"{dra.GPUS}.deviceclass.resource.k8s.io/devices": str(most)})
    manifests = [dra.template("t", asked), workload("Job", "train", 0, size=2, **dra.asking("t"))]
    result = fit(saved, manifests, *CLUSTER, *in_use("a", "n1", 0), limit)
    assert (result.exit_code == 0, "would never get its resource claim" in result.stdout) == (starts, not starts)


def test_fit_charges_a_resource_claim_in_the_manifest(saved):
    manifests = [dra.claim("c", dra.request(2)), dra.pod("p", claims=["c"])]
    result = fit(saved, manifests, *CLUSTER, resource_quota({"count/resourceclaims.resource.k8s.io": "0"}))
    assert result.exit_code == 1 and "ResourceClaim default/c would be refused" in result.stdout
