"""`fit` answers for the pods that the controllers and the API server would really make."""

import functools

import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from tests.explain import fitting
from tests.explain.admissions import GPUS, ROWS, VM, cpu
from tests.explain.fitting import (
    WAITS,
    container,
    healthy,
    limit_range,
    named,
    namespace,
    quota,
    runtime_class,
    storage_class,
    workload,
)
from tests.explain.rig import REQUIRED, aged, claim, priority_class, running
from tests.kit.builders.constraints import mounting, pod_term

ROOMY = node("n1", 8, labels={"zone": "a"})
HOSTNAME = "kubernetes.io/hostname"


@pytest.fixture
def fit(saved):
    return functools.partial(fitting.fit, saved)


def whole(size):
    return {"gangway.dev/min-member": str(size)}


def on_version(version):
    return {"survey": healthy().model_copy(update={"server_version": version})}


def without_class(name):
    made = claim(name)
    del made["spec"]["storageClassName"]
    return made


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_what_the_api_server_refuses(fit, row):
    beside = [pod_group("unrelated", 1)] * (row.manifest["kind"] == "PersistentVolumeClaim")
    result = fit([row.manifest, *beside], ROOMY, *row.cluster, **on_version("v1.34.0"))
    reason = result.answer["items"][-1]["reason"]
    if row.words:
        assert (result.exit_code, reason["code"]) == (1, "CreateRefused")
        assert row.words in reason["text"]
    else:
        assert (result.exit_code, reason) == (0, None)


@pytest.mark.parametrize("in_file", [True, False], ids=["from the file", "from the cluster"])
@pytest.mark.parametrize(
    ("policy", "spec", "placed"),
    [
        (limit_range(defaultRequest=cpu(3)), {}, 2),
        (limit_range(default=cpu(4)), {}, 2),
        (limit_range(max=cpu(8)), {}, 1),
        (limit_range(default={GPU: 1}), {}, 0),
        (limit_range(default=cpu(8)), {"containers": [container(limits=cpu(1))]}, 4),
        (limit_range(defaultRequest=cpu(3)), {"containers": [container(), container("second")]}, 1),
        (runtime_class(cpu(3)), VM, 2),
        (runtime_class(nodeSelector={"vm": "yes"}), VM, 0),
    ],
)
def test_what_is_added_to_a_pod_decides_its_room(fit, in_file, policy, spec, placed):
    job, cluster = workload("Job", "j", 0, size=4, **{"containers": [container()]} | spec), node("n1", cpu=8)
    result = fit([job, policy], cluster) if in_file else fit([job], cluster, policy)
    assert (len(result.first["placements"]), result.exit_code) == (placed, int(placed < 4))


def test_a_limit_range_holds_in_its_own_namespace_only(fit):
    assert fit([pod("p", namespace="team")], ROOMY, limit_range(default=cpu(99))).exit_code == 0


def test_tolerations_come_from_the_runtime_class_and_by_default(fit):
    def tainted(key, effect):
        return node("n1", taints=[{"key": key, "effect": effect}])

    tolerant = runtime_class(tolerations=[{"key": "vm", "operator": "Exists"}])
    assert [fit([pod("p", **spec)], tainted("vm", "NoSchedule"), tolerant).exit_code for spec in (VM, {})] == [0, 1]
    unready = [tainted("node.kubernetes.io/not-ready", effect) for effect in ("NoExecute", "NoSchedule")]
    assert [fit([pod("p")], each).exit_code for each in unready] == [0, 1]


def test_the_default_priority_class_applies(fit):
    cluster = node("n1", 1), running("old", 1, "n1", priority=0), priority_class("usual", 5) | {"globalDefault": True}
    assert fit([pod("p", 1)], *cluster).first["victims"] == ["default/old"]


@pytest.mark.parametrize(("version", "exit_code"), [("v1.31.0", 0), ("", 0), ("v1.30.9", 1)])
def test_mismatch_label_keys_let_siblings_share_a_node(fit, version, exit_code):
    selector = {"matchExpressions": [{"key": "job", "operator": "Exists"}]}
    term = {"topologyKey": HOSTNAME, "mismatchLabelKeys": ["job"], "labelSelector": selector}
    apart = {"labels": {"job": "a"}, "affinity": {"podAntiAffinity": {REQUIRED: [term]}}}
    job = workload("Job", "a", 1, size=2, annotations=whole(2), **apart)
    assert fit([job], ROOMY, **on_version(version)).exit_code == exit_code
    assert fit([job], ROOMY, running("other", 0, "n1", labels={"job": "b"}), **on_version(version)).exit_code == 1


@pytest.mark.parametrize(
    ("kind", "key", "placed"),
    [
        ("Deployment", "pod-template-hash", 1),
        ("StatefulSet", "controller-revision-hash", 1),
        ("StatefulSet", "statefulset.kubernetes.io/pod-name", 2),
        ("StatefulSet", "apps.kubernetes.io/pod-index", 2),
        ("Job", "batch.kubernetes.io/controller-uid", 1),
        ("Job", "job-name", 1),
        ("Job", "batch.kubernetes.io/job-completion-index", 2),
        ("Job", "pod-template-hash", 0),
    ],
)
def test_match_label_keys_see_the_labels_that_controllers_add(fit, kind, key, placed):
    term = {"topologyKey": HOSTNAME, "matchLabelKeys": [key], "labelSelector": {"matchLabels": {"app": "x"}}}
    apart = {"labels": {"app": "x"}, "affinity": {"podAntiAffinity": {REQUIRED: [term]}}}
    spec = {"completionMode": "Indexed", "completions": 2} if kind == "Job" else {}
    stranger = running("old", 0, "n1", labels={"app": "x"})
    result = fit([workload(kind, "w", 0, size=2, spec=spec, **apart)], ROOMY, stranger, **on_version("v1.31.0"))
    assert len(result.first["placements"]) == placed


def test_a_running_pod_repels_by_a_label_that_the_controller_adds(fit):
    wary = running("old", 0, "n1", affinity={"podAntiAffinity": pod_term(**{"apps.kubernetes.io/pod-index": "4"})})
    shifted = workload("StatefulSet", "w", 0, size=2, spec={"ordinals": {"start": 3}})
    assert fit([shifted], ROOMY, wary).first["placements"] == {"w-3": "n1"}


def test_a_quota_lets_only_some_pods_be_made(fit):
    limit = quota({GPUS: "5"}, {GPUS: "1"})
    alone = fit([workload("Job", "j", 2, size=3)], ROOMY, limit)
    assert (alone.codes, alone.first["pods"], len(alone.first["placements"])) == (["CreateRefused"], 3, 2)
    assert "would get only 2 of its 3 pods: ResourceQuota quota allows 5" in alone.first["reason"]["text"]
    together = fit([workload("Job", "j", 2, size=3, annotations=whole(3))], ROOMY, limit)
    assert (together.codes, together.first["placements"]) == (["CreateRefused"], {})
    with_a_spare = fit([workload("Job", "j", 2, size=3, annotations=whole(2))], ROOMY, limit)
    assert (with_a_spare.exit_code, "only 2 of its 3" in with_a_spare.answer["notes"][0]) == (0, True)


def test_the_workloads_of_a_file_share_a_quota(fit):
    jobs = [workload("Job", name, 2, size=2, annotations=whole(2)) for name in "ab"]
    result = fit(jobs, ROOMY, quota({GPUS: "4"}, {}))
    assert result.codes == [None, "CreateRefused"]
    assert "together with Job default/a" in result.answer["items"][1]["reason"]["remedy"]


def test_a_new_quota_counts_the_pods_that_exist_and_have_not_ended(fit):
    ended = running("ended", 4, "n1") | {"status": {"phase": "Succeeded"}}
    cluster = ROOMY, running("old", 2, "n1"), ended
    assert [fit([quota({GPUS: "4"}), pod("p", gpus)], *cluster).exit_code for gpus in (2, 3)] == [0, 1]


def test_a_workload_that_is_replaced_gives_its_quota_back(fit):
    assert fit([pod("p", 4)], ROOMY, running("p", 4, "n1"), quota({GPUS: "4"}, {GPUS: "4"})).exit_code == 0


def test_a_namespace_has_to_exist_and_to_stay(fit):
    new = pod("p", namespace="team")
    assert "namespace team does not exist" in fit([new], ROOMY, namespace()).first["reason"]["text"]
    assert fit([namespace("team"), new], ROOMY, namespace()).exit_code == 0
    ending = namespace("team", deletionTimestamp="2020-01-01T00:00:00Z")
    assert "is being deleted" in fit([new], ROOMY, ending).first["reason"]["text"]


def test_what_could_not_be_read_is_said_and_not_blamed(fit):
    survey = healthy().model_copy()
    survey.unread_extras = dict.fromkeys(("limitranges", "runtimeclasses.node.k8s.io"), "forbidden")
    result = fit([pod("p", **VM)], ROOMY, survey=survey)
    assert (result.exit_code, result.answer["notChecked"]) == (0, {"limitranges": "forbidden"})
    assert "RuntimeClass vm is not in what was read" in result.answer["notes"][0]


def test_a_sketch_needs_no_image_selector_or_restart_policy(fit):
    sketch = named("batch/v1", "Job", "j", spec={"template": {"spec": {"containers": [{"name": "a"}]}}})
    result = fit([sketch])
    assert (result.exit_code, "taken as a sketch" in result.answer["notes"][0]) == (0, True)


def stateful(*templates, size=1, **spec):
    return workload("StatefulSet", "db", 0, size=size, spec={"volumeClaimTemplates": list(templates)}, **spec)


def with_ephemeral(template):
    return pod("p", volumes=[{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": template["spec"]}}}])


def test_a_claim_template_takes_the_place_of_a_volume_of_its_name(fit):
    shadowed = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    manifest = stateful(claim("data", storageClassName="fast"), volumes=shadowed)
    assert fit([manifest], ROOMY, storage_class("fast")).exit_code == 0


@pytest.mark.parametrize("mode", ["Immediate", WAITS])
@pytest.mark.parametrize(
    "manifests",
    [
        [stateful(without_class("data"))],
        [with_ephemeral(without_class("data"))],
        [without_class("data"), pod("p", volumes=mounting("data"))],
    ],
    ids=["a template", "ephemeral", "in the file"],
)
def test_a_claim_gets_the_newest_default_class_and_keeps_to_its_zones(fit, manifests, mode):
    def default_in(zone):
        zones = [{"matchLabelExpressions": [{"key": "zone", "values": [zone]}]}]
        return storage_class(zone, default=True, volumeBindingMode=mode, allowedTopologies=zones)

    cluster = ROOMY, node("n2", labels={"zone": "b"})
    assert fit(manifests, *cluster, storage_class("plain")).codes == ["ClaimUnbound"]
    for older, newer, where in (("a", "b", "n2"), ("b", "a", "n1")):
        result = fit(manifests, *cluster, aged(default_in(older), 99), default_in(newer))
        assert list(result.first["placements"].values()) == [where]


def test_each_new_claim_takes_one_of_the_volumes_that_exist(fit):
    near = {"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]}}
    spec = {"capacity": {"storage": "2Gi"}, "accessModes": ["ReadWriteOnce"], "nodeAffinity": near}
    cluster = node("n0"), ROOMY, named("v1", "PersistentVolume", "only", spec=spec)
    assert fit([stateful(claim("data"))], *cluster).first["placements"] == {"db-0": "n1"}
    assert fit([stateful(claim("data"), size=2)], *cluster).codes == ["ClaimUnbound"]
    assert fit([stateful(claim("data", resources={"requests": {"storage": "3Gi"}}))], *cluster).exit_code == 1


@pytest.mark.parametrize("annotations", [{}, whole(2)], ids=["alone", "as a gang"])
@pytest.mark.parametrize(("mode", "code"), [("ReadWriteOnce", "Undetermined"), ("ReadWriteMany", None)])
def test_pods_on_several_nodes_cannot_count_on_one_new_disk(fit, annotations, mode, code):
    job = workload("Job", "j", 4, size=2, annotations=annotations, volumes=mounting("data"))
    storage = storage_class("disk", volumeBindingMode=WAITS), claim("data", storageClassName="disk", accessModes=[mode])
    assert fit([*storage, job]).codes == [code]


def test_a_storage_quota_stops_a_stateful_set_but_not_for_claims_that_exist(fit):
    manifest = stateful(claim("data", storageClassName="fast"), size=2)
    cluster = ROOMY, storage_class("fast", volumeBindingMode=WAITS), quota({"requests.storage": "1Gi"}, {})
    assert "only 1 of its 2 pods" in fit([manifest], *cluster).first["reason"]["text"]
    assert fit([manifest], *cluster, claim("data-db-0", storageClassName="fast")).exit_code == 0


@pytest.mark.parametrize(
    ("manifests", "words"),
    [
        (
            [workload("StatefulSet", "w", 1, size=3, annotations=whole(3), spec={"podManagementPolicy": None})],
            "Parallel",
        ),
        (
            [
                pod_group("g", 2),
                workload("StatefulSet", "w", 1, size=2, group="g", spec={"podManagementPolicy": "OrderedReady"}),
            ],
            "Parallel",
        ),
        ([workload("Job", "j", 1, size=2, annotations=whole(3), spec={"completions": 9})], "spec.parallelism"),
        ([workload("Job", "j", 1, size=3, annotations=whole(3), spec={"completions": 2})], "spec.completions"),
        ([pod_group("g", 3), workload("Deployment", "w", 1, size=2, group="g")], "spec.replicas"),
    ],
)
def test_a_gang_that_its_controller_never_completes(fit, manifests, words):
    result = fit(manifests)
    assert (result.exit_code, result.codes, result.first["placements"]) == (1, ["NeverComplete"], {})
    assert words in result.first["reason"]["remedy"]


def test_an_ordered_stateful_set_can_be_one_member_of_a_gang(fit):
    ordered = workload("StatefulSet", "w", 1, size=3, group="g", spec={"podManagementPolicy": None})
    assert fit([pod_group("g", 2), ordered, pod("leader", group="g")]).exit_code == 0


def test_pods_of_like_names_are_all_counted(fit):
    alike = [workload("Job", "w", 4), workload("Deployment", "w", 4), pod("w-0", 4)]
    assert fit(alike).codes == [None, None, "NoRoom"]
    assert fit([workload("Job", "w", 4)], node("n1", 4), running("w-0", 4, "n1")).exit_code == 1
    assert fit([workload("StatefulSet", "w", 0)], ROOMY, running("w-0", 0, "n1")).codes == ["CreateRefused"]


def test_a_pod_that_names_its_node_is_judged_as_the_kubelet_would(fit):
    cordoned = node("n1", 1, unschedulable=True, taints=[{"key": "a", "effect": "NoSchedule"}])
    assert [fit([pod("p", gpus, nodeName="n1")], cordoned, node("n2", 8)).exit_code for gpus in (1, 2)] == [0, 1]
