"""Files as other projects' users write them: what bears on the answer is read, refused by name, or noted."""

import functools
import json

import pytest
import yaml

from extender.memory.objects import GPU, node, pod, pod_group
from tests.explain import fitting, rig
from tests.explain.fitting import named, workload
from tests.explain.rig import gang, running
from tests.explain.test_fit_operators import runtime, sizes, step, train_job
from tests.kit.builders.operators import custom, mpi_job, task, template, volcano_job

CHANNELS = "compute-domain-default-channel.nvidia.com"
QUEUE_KEY = "scheduling.volcano.sh/queue-name"


@pytest.fixture
def fit_with(saved, tmp_path):
    def configured(**config):
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        return functools.partial(fitting.fit, saved, flags=("-o", "json", "--config", tmp_path / "config.yaml"))

    return configured


@pytest.fixture
def fit(fit_with):
    return fit_with(schedulerNames=["gangway", "volcano", "scheduler-plugins-scheduler"], quotas={"mode": "enforce"})


@pytest.fixture
def fit_text(saved):
    return lambda text: rig.gangway("fit", "-f-", saved(rig.snapshot_of(node("n1", 4))), stdin=text)


def notes(result):
    return "\n".join(result.answer["notes"])


def queue(gpus):
    return named("scheduling.volcano.sh/v1beta1", "Queue", "q", spec={"capability": {GPU: gpus}})


PLAIN = template(1, None, scheduler="")
CLUSTER = {
    "headGroupSpec": {"template": PLAIN},
    "workerGroupSpecs": [{"groupName": "g", "replicas": 2, "template": PLAIN}],
}
IN_Q = {"schedulingPolicy": {"queue": "q"}}


def ray(kind, spec, **labels):
    made = custom("ray.io/v1", kind, "r", spec)
    made["metadata"]["labels"] = labels
    return made


def pytorch(**spec):
    replicas = {"pytorchReplicaSpecs": {"Worker": {"replicas": 3, "template": PLAIN}}}
    return custom("kubeflow.org/v1", "PyTorchJob", "k", replicas | spec)


RAY_Q = {"volcano.sh/queue-name": "q"}
THREE_TASKS = volcano_job(task("a", 3, PLAIN), queue="q")
THREE_WORKERS = {"Worker": {"replicas": 3, "template": PLAIN}}
THREE_GPUS_IN_A_QUEUE = {
    "Volcano's Job": [THREE_TASKS],
    "Volcano's CronJob": [custom("batch.volcano.sh/v1alpha1", "CronJob", "c", {"jobTemplate": THREE_TASKS})],
    "PyTorchJob": [pytorch(runPolicy=IN_Q)],
    "MPIJob": [mpi_job(3, mpiReplicaSpecs=THREE_WORKERS, runPolicy=IN_Q)],
    "MPIJob's annotation": [
        custom("kubeflow.org/v2beta1", "MPIJob", "m", {"mpiReplicaSpecs": THREE_WORKERS}, annotations={QUEUE_KEY: "q"})
    ],
    "TrainJob": [
        runtime(step(annotations=None), podGroupPolicy={"volcano": {}}),
        train_job(3, 1, annotations={QUEUE_KEY: "q"}),
    ],
    "RayCluster": [ray("RayCluster", CLUSTER, **RAY_Q)],
    "RayJob": [ray("RayJob", {"rayClusterSpec": CLUSTER}, **RAY_Q)],
    "RayService": [ray("RayService", {"rayClusterConfig": CLUSTER}, **RAY_Q)],
}


@pytest.mark.parametrize("manifests", THREE_GPUS_IN_A_QUEUE.values(), ids=THREE_GPUS_IN_A_QUEUE)
def test_a_workload_is_held_to_the_queue_that_it_names(fit, manifests):
    assert "NeverFitsQuota" in fit([queue(2), *manifests]).codes
    starts = fit([queue(3), *manifests])
    assert (starts.exit_code, "not read" in notes(starts)) == (0, False)


def test_a_queue_that_cannot_be_applied_is_named(fit, fit_with):
    assert "not held to the quota Queue/q that it names" in notes(fit([THREE_TASKS]))
    off = fit_with(schedulerNames=["volcano"], quotas={"mode": "off"})
    assert "quotas.mode is off" in notes(off([queue(2), THREE_TASKS]))
    without_volcano = fit_with(schedulerNames=["gangway"])
    assert "queue: q is not read" in notes(without_volcano([queue(2), pytorch(runPolicy=IN_Q)]))
    assert "volcano.sh/queue-name: q is not read" in notes(without_volcano([ray("RayCluster", CLUSTER, **RAY_Q)]))


def with_marks(raw, **marks):
    return raw | {"metadata": raw["metadata"] | marks}


JOB = workload("Job", "j", 1)


@pytest.mark.parametrize(
    ("manifests", "told"),
    [
        ([with_marks(JOB, labels={"kueue.x-k8s.io/queue-name": "lq"})], "is in Kueue's queue lq"),
        (
            [
                custom(
                    "batch/v1",
                    "CronJob",
                    "c",
                    {"jobTemplate": with_marks(JOB, labels={"kueue.x-k8s.io/queue-name": "lq"})},
                )
            ],
            "is in Kueue's queue lq",
        ),
        ([workload("Job", "j", 1, spec={"nodeSelector": {"a": "b"}})], "Job j: spec.nodeSelector has no effect"),
        ([pod("p", containers=[{"limits": {GPU: 9}}])], "spec.containers[0].limits has no effect"),
        ([pod("p", labels={"kai.scheduler/queue": "a"})], "kai.scheduler/queue: a is not read"),
        ([pod("p", annotations={"yunikorn.apache.org/task-groups": "[]"})], "task-groups: [] is not read"),
        ([with_marks(JOB, annotations={QUEUE_KEY: "q"})], "q is not read; put it on the pod template"),
        ([workload("Job", "j", 1, spec={"managedBy": "example.com/elsewhere"})], "spec.managedBy is not read"),
        ([pytorch(runPolicy={"schedulingPolicy": {"priorityClass": "high"}})], "priorityClass: high is not read"),
        ([volcano_job(task("a", 1, topologyPolicy="restricted"))], "spec.tasks[0].topologyPolicy is not read"),
        ([pod_group("a", 1, priorityClassName="high"), pod("p", group="a")], "its priorityClassName is not read"),
        ([named("scheduling.run.ai/v2", "Queue", "a"), pod("p")], "passed over Queue a of scheduling.run.ai"),
    ],
)
def test_what_is_asked_of_others_is_noted(fit, manifests, told):
    assert told in notes(fit(manifests))


def test_so_is_another_scheduler(fit):
    result = fit([pod("p", scheduler="other")], node("n1"), running("r", 0, "n1", scheduler="other"))
    assert "names scheduler other, whose own queues" in notes(result)


@pytest.mark.parametrize("key", ["gpu-fraction", "gpu-memory", "nvidia.com/mig-1g.5gb"])
@pytest.mark.parametrize("gang_marks", [{}, {"gangway.dev/min-member": "2"}])
def test_a_gpu_that_is_asked_for_by_an_annotation_is_not_promised(fit, key, gang_marks):
    result = fit([workload("Job", "j", 0, size=2, annotations={key: "1", **gang_marks})], node("n1"))
    assert (result.codes, key in result.first["reason"]["text"]) == (["Undetermined"], True)


def devices(driver, device_class, count, *nodes):
    selectors = [{"cel": {"expression": f"device.driver == '{driver}'"}}]
    yield named("resource.k8s.io/v1", "DeviceClass", device_class, spec={"selectors": selectors})
    for name in nodes:
        pool, its = {"name": name, "generation": 1, "resourceSliceCount": 1}, [{"name": f"d{n}"} for n in range(count)]
        spec = {"driver": driver, "nodeName": name, "pool": pool, "devices": its}
        yield from (node(name), named("resource.k8s.io/v1", "ResourceSlice", name, spec=spec))


def claiming(version, request):
    spec = {"spec": {"devices": {"requests": [{"name": "r", **request}]}}}
    claims = [{"name": "c", "resourceClaimTemplateName": "t"}]
    return [
        named(f"resource.k8s.io/{version}", "ResourceClaimTemplate", "t", spec=spec),
        pod("p", resourceClaims=claims),
    ]


@pytest.mark.parametrize(("count", "code"), [(2, None), (3, "NeverFits")])
def test_a_claim_counts_in_each_version_that_is_read(fit, count, code):
    asked, cluster = {"deviceClassName": "cards", "count": count}, list(devices("a.example.com", "cards", 2, "n1"))
    for version, request in (("v1beta1", asked), ("v1beta2", {"exactly": asked}), ("v1", {"exactly": asked})):
        assert fit(claiming(version, request), *cluster).codes == [code]


def test_a_compute_domain_gives_each_node_one_pod(fit):
    domain = custom(
        "resource.nvidia.com/v1beta1", "ComputeDomain", "d", {"channel": {"resourceClaimTemplate": {"name": "t"}}}
    )
    cluster = list(devices("compute-domain.nvidia.com", CHANNELS, 1, "n1", "n2"))
    job = functools.partial(workload, "Job", "j", 0, resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}])
    assert sorted(fit([job(size=2), domain], *cluster).first["placements"].values()) == ["n1", "n2"]
    assert fit([job(size=3), domain], *cluster).exit_code == 1


@pytest.mark.parametrize(
    ("kind", "spec", "pods"),
    [
        ("RayJob", {"rayClusterSpec": CLUSTER}, 4),
        ("RayJob", {"rayClusterSpec": CLUSTER, "submissionMode": "HTTPMode"}, 3),
        ("RayJob", {"rayClusterSpec": CLUSTER, "submissionMode": "SidecarMode"}, 3),
        ("RayJob", {"clusterSelector": {"ray.io/cluster": "old"}}, 1),
        ("RayService", {"rayClusterConfig": CLUSTER}, 3),
        ("RayCronJob", {"schedule": "@daily", "jobTemplate": {"rayClusterSpec": CLUSTER}}, 4),
    ],
)
def test_rays_kinds_have_their_cluster_and_a_submitter(fit, kind, spec, pods):
    result = fit([ray(kind, spec)])
    assert (result.exit_code, sizes(result)) == (0, {f"{kind} default/r": pods})


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({}, 1500),
        ({"submissionMode": "SidecarMode"}, 1500),
        ({"submitterPodTemplate": template(0, None, cpu=2, restartPolicy="Never")}, 3000),
    ],
)
def test_a_ray_jobs_submitter_needs_room_beside_the_cluster(fit, spec, millicores):
    job = ray("RayJob", {"rayClusterSpec": {"headGroupSpec": {"template": template(0, None, cpu=1)}}, **spec})
    assert [fit([job], node("n1", cpu=f"{cpu}m")).exit_code for cpu in (millicores, millicores - 1)] == [0, 1]


def test_each_scheduler_that_a_workload_names_has_to_exist(fit):
    workers = [{"groupName": "g", "replicas": 1, "template": template(1, None, scheduler="gone")}]
    assert fit([ray("RayCluster", CLUSTER | {"workerGroupSpecs": workers})]).codes == [None, "NoSuchScheduler"]


def test_a_small_pod_that_may_take_a_large_ones_only_node_is_pointed_out(fit):
    workers = [{"groupName": "g", "replicas": 1, "template": template(4, None, scheduler="")}]
    cluster = [ray("RayCluster", CLUSTER | {"workerGroupSpecs": workers})]
    assert [fit(cluster, node("n1", gpus), node("n2", 1)).codes for gpus in (4, 5)] == [["Undetermined"], [None]]


def test_a_ray_job_is_not_promised_a_start_under_scheduler_plugins(fit):
    gang_label = {"ray.io/gang-scheduling-enabled": "true"}
    assert set(fit([ray("RayJob", {"rayClusterSpec": CLUSTER}, **gang_label)]).codes) == {"Undetermined"}
    assert sizes(fit([ray("RayService", {"rayClusterConfig": CLUSTER}, **gang_label)])) == {"r": 3}


def test_a_ray_jobs_submitter_does_not_complete_its_gang(fit):
    def job(minimum):
        member = template(0, {"gangway.dev/group": "r", "gangway.dev/min-member": minimum}, restartPolicy="Never")
        return ray(
            "RayJob", {"rayClusterSpec": {"headGroupSpec": {"template": member}}, "submitterPodTemplate": member}
        )

    assert (fit([job("1")]).codes, fit([job("2")]).codes) == ([None], ["NeverComplete"])


def test_a_ray_job_that_exists_is_counted_as_deleted_first(saved, tmp_path):
    cluster, old = ray("RayCluster", CLUSTER), running("head", 4, "n1")
    cluster["metadata"] |= {
        "name": "r-x7k2p",
        "ownerReferences": [{"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "r"}],
    }
    old["metadata"]["ownerReferences"] = [{"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": "r-x7k2p"}]
    (tmp_path / "cluster.yaml").write_text(yaml.safe_dump_all([node("n1", 4), cluster, old]))
    job = yaml.safe_dump(ray("RayJob", {"rayClusterSpec": CLUSTER}))
    result = rig.gangway("fit", "-f-", "--snapshot", tmp_path / "cluster.yaml", stdin=job)
    assert (result.exit_code, "RayJob default/r exists" in result.stdout) == (0, True)


def test_a_replication_controller_makes_its_replicas(fit):
    controller = workload("Deployment", "w", 1, size=3) | {"apiVersion": "v1", "kind": "ReplicationController"}
    controller["spec"]["selector"] = {"of": "w"}
    assert len(fit([controller]).first["placements"]) == 3


POD = "kind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: a\n"


def asks(gpus):
    return f"    resources: {{limits: {{{GPU}: {gpus}}}}}\n"


def test_of_a_repeated_key_the_later_counts(fit_text):
    starts, waits = fit_text(POD + asks(9) + asks(4)), fit_text(POD + asks(4) + asks(9))
    assert (starts.exit_code, waits.exit_code) == (0, 1)
    assert "line 7: key 'resources' appears twice" in starts.stdout
    in_json = json.dumps(yaml.safe_load(POD + asks(4))).replace('"limits"', '"limits": {}, "limits"')
    assert "key 'limits' appears twice" in fit_text(in_json).stdout


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("{{- if .Values.enabled }}\n# a pod\n" + POD, "it is a template; render it first"),
        (POD + "    image: {{ .Values.image }}\n", "line 6: not valid YAML or JSON: it is a template"),
        (
            POD + asks(9).replace("    r", "\xa0\xa0\xa0\xa0r"),
            "line 6: not valid YAML or JSON: it has a no-break space",
        ),
        ("kind: Kustomization\nresources: [job.yaml]\n", "pipe `kubectl kustomize` into"),
        ("replicaCount: 2\n", "has no kind; if it is a chart's values"),
    ],
)
def test_a_file_that_is_no_manifest_yet_is_told_so(fit_text, text, told):
    result = fit_text(text)
    assert (result.exit_code, told in result.stderr) == (2, True)


STEPS = {"templates": [{"name": "a", "resource": {"manifest": "kind: Job"}}]}


@pytest.mark.parametrize(
    ("manifests", "told"),
    [
        ([pod("p"), named("argoproj.io/v1alpha1", "Workflow", "w", spec=STEPS)], "cannot expand Workflow.argoproj.io"),
        ([pod("p"), named("example.com/v1", "Run", "r", spec={"text": POD})], "cannot expand Run.example.com"),
        (claiming("v1alpha2", {}), "apiVersion resource.k8s.io/v1alpha2 is not read; write it for resource.k8s.io/v1"),
        (claiming("v1", {"deviceClassName": "cards"}), "requests[0]: needs exactly or firstAvailable"),
        (claiming("v1beta1", {"count": 2}), "with a deviceClassName"),
        ([pod("p", resourceClaims=[{"name": "c", "source": {}}])], "resourceClaims[0].source: was removed"),
        ([workload("Deployment", "w", 1) | {"apiVersion": "extensions/v1beta1"}], "write it for apps/v1"),
        ([pytorch() | {"apiVersion": "kubeflow.org/v1beta2"}], "apiVersion kubeflow.org/v1beta2 is not read"),
        ([ray("RayCronJob", {"jobTemplate": {}})], "RayCronJob r: spec.jobTemplate: needs a rayClusterSpec"),
        ([ray("RayJob", {"submissionMode": "Job"})], "spec.submissionMode: must be one of K8sJobMode"),
        ([ray("RayService", {})], "spec.rayClusterConfig.headGroupSpec.template.spec.containers: is required"),
        ([custom("resource.nvidia.com/v1beta1", "ComputeDomain", "d", {})], "resourceClaimTemplate.name: is required"),
        ([named("v1", "Node", "new"), pod("p")], "Node new: status.allocatable: is required"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(fit, manifests, told):
    result = fit(manifests)
    assert (result.exit_code, result.stdout) == (2, "")
    assert told in result.stderr


def test_a_crd_only_speaks_of_pods(fit):
    crd = named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "c", spec={"properties": {"containers": {}}})
    assert fit([crd, pod("p")]).answer["notes"] == ["passed over CustomResourceDefinition c"]


def test_nodes_of_the_files_are_added(fit):
    job = gang("a", [4, 4])
    assert fit(job, node("n1", 4)).exit_code == 1
    added = fit([*job, node("n2", 4)], node("n1", 4))
    assert (sorted(added.first["placements"].values()), "with 1 node added" in notes(added)) == (["n1", "n2"], True)
    assert fit([*job, node("n2", 4, taints=[{"key": "t", "effect": "NoSchedule"}])], node("n1", 4)).exit_code == 1
    assert sizes(fit([workload("DaemonSet", "d", 0), node("n2")], node("n1"))) == {"DaemonSet default/d": 2}


def test_a_new_node_needs_only_a_name_and_its_room(fit):
    sketch = named("v1", "Node", "new", status={"capacity": {"cpu": 8, "memory": "8Gi", GPU: 8}})
    assert fit([sketch, pod("p", 8, nodeSelector={"kubernetes.io/hostname": "new"})]).first["placements"] == {
        "p": "new"
    }


def test_a_new_node_may_bring_its_devices(fit):
    device_class, old, its_slice, *new = devices("a.example.com", "cards", 2, "n1", "n2")
    two = [*claiming("v1", {"exactly": {"deviceClassName": "cards", "count": 2}})]
    two.append(with_marks(two[1], name="other"))
    assert [fit([*two, *more], device_class, old, its_slice).exit_code for more in ([], new)] == [1, 0]


def test_a_node_that_exists_is_changed_and_keeps_its_pods(fit):
    cluster = node("n1", 4, labels={"rack": "x"}), running("r", 4, "n1")
    larger = named("v1", "Node", "n1", status={"allocatable": {GPU: 6}})
    assert [fit([larger, pod("p", gpus, nodeSelector={"rack": "x"})], *cluster).exit_code for gpus in (2, 3)] == [0, 1]


def test_new_nodes_go_first_to_the_work_that_waits(fit):
    cluster = node("n1", 4), *gang("old", [4, 4])
    assert fit([node("n2", 4), *gang("new", [4])], *cluster).codes == ["Queued"]


def test_nodes_alone_are_tried_on_the_work_that_waits(fit):
    refused = pod("lone", 4) | {"status": {"conditions": [{"type": "PodScheduled", "status": "False"}]}}
    cluster = node("n1", 4), running("r", 4, "n1"), *gang("old", [4]), refused, pod("untried", 4)
    for count, exit_code in ((1, 1), (2, 1), (3, 0)):
        result = fit([node(f"new{number}", 4) for number in range(count)], *cluster)
        used = [at for item in result.answer["items"] for at in item["placements"].values()]
        assert (result.exit_code, len(result.codes), len(used), len(set(used))) == (exit_code, 3, count, count)
