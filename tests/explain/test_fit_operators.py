"""`fit` on the kinds that make their pods through an operator or through another controller."""

import functools
from collections import Counter
from pathlib import Path

import pytest
import yaml

from extender.memory.objects import GPU, node
from extender.objects import kinds
from extender.workloads.registry import EXPANDED
from tests.explain import fitting, rig
from tests.explain.fitting import quota, workload
from tests.explain.rig import running
from tests.kit.builders.operators import (
    ALL,
    custom,
    job_set,
    leader_worker_set,
    mpi_job,
    replicated,
    task,
    template,
    volcano_job,
)

EXAMPLES = Path(__file__).parents[2] / "manifests" / "examples" / "jobs"
EVERY_NAME = {"schedulerNames": ["gangway", "volcano", "scheduler-plugins-scheduler"]}
RACKS = [node(f"{rack}{number}", 2, labels={"rack": rack}) for rack in "xy" for number in range(2)]
TRAINER = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}


@pytest.fixture
def fit(saved, tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(EVERY_NAME))
    return functools.partial(fitting.fit, saved, flags=("-o", "json", "--config", tmp_path / "config.yaml"))


def sizes(result):
    return {item["subject"].removeprefix("gang default/"): item["pods"] for item in result.answer["items"]}


def racks_of(result, prefix=""):
    placements = (each for item in result.answer["items"] for each in item["placements"].items())
    return {at[0] for name, at in placements if name.startswith(prefix)}


GANGS = {
    "cronjob": {"nightly-next": 4},
    "group-with-roles": {"rl": 6},
    "indexed-job": {"train": 4},
    "jobset": {"pretrain": 5},
    "kubeflow-pytorchjob": {"all-reduce": 4},
    "leaderworkerset": {"serve-0": 2, "serve-1": 2},
    "mpijob": {"pi": 5},
    "pod-group": {"sweep": 3},
    "raycluster": {"tune": 3},
    "statefulset": {"shards": 4},
    "trainjob": {"finetune": 4},
    "volcano-job": {"ps": 5},
}


@pytest.mark.parametrize("name", sorted({path.stem for path in EXAMPLES.iterdir()} - {"sparkapplication"}))
def test_an_example_starts_on_four_gpus_and_waits_whole_on_three(fit, name):
    manifests = list(yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text()))
    starts, waits = fit(manifests, node("n1", 4)), fit(manifests, node("n1", 3))
    assert (starts.exit_code, sizes(starts)) == (0, GANGS[name])
    assert (waits.exit_code, waits.answer["items"][-1]["placements"]) == (1, {})


def test_help_names_every_kind():
    words = rig.gangway("fit", "--help").stdout.replace(",", " ").replace(".", " ").split()
    assert {kind.name for kind in EXPANDED} <= set(words)


def test_a_job_set_is_one_gang_for_each_stage(fit):
    jobs = replicated("a", 2), replicated("b", pods=2), replicated("c", pods=3, after={"a": "Ready"})
    assert sizes(fit([job_set(*jobs)])) == {"js": 4, "js-c": 3}
    in_order = job_set(*jobs[:2], spec={"startupPolicy": {"startupPolicyOrder": "InOrder"}})
    assert sizes(fit([in_order])) == {"js": 2, "js-b": 2}


@pytest.mark.parametrize(
    ("status", "gpus", "codes"),
    [("Complete", 4, [None, None]), ("Complete", 5, [None, "NeverFits"]), ("Ready", 4, [None, "Queued"])],
)
def test_a_stage_has_the_room_of_those_that_are_complete(fit, status, gpus, codes):
    stages = job_set(replicated("a", gpus=4), replicated("b", pods=2, gpus=gpus, after={"a": status}))
    assert fit([stages]).codes == codes


def test_a_later_stage_of_pods_that_are_no_gang_is_tried_too(fit):
    stages = replicated("a", annotations=None), replicated("b", gpus=9, annotations=None, after={"a": "Complete"})
    assert fit([job_set(*stages)]).codes == [None, "NeverFits"]


def test_each_job_of_a_job_set_can_have_a_rack(fit):
    apart = ALL | {"gangway.dev/required-topology": "rack", "gangway.dev/topology-per": "jobset.sigs.k8s.io/job-key"}
    result = fit([job_set(replicated("w", 2, 3, annotations=apart))], *RACKS)
    assert sorted(map(tuple, (racks_of(result, "js-w-0"), racks_of(result, "js-w-1")))) == [("x",), ("y",)]
    assert fit([job_set(replicated("w", 3, 3, annotations=apart))], *RACKS, node("z0", 2)).codes == ["NeverFits"]


def test_exclusive_topology_gives_each_group_a_domain_to_itself(fit):
    exclusive = {"annotations": {"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"}}
    alone = template(0, None)
    assert [fit([leader_worker_set(groups, 2, alone, **exclusive)], *RACKS).exit_code for groups in (2, 3)] == [0, 1]


def test_subgroups_of_a_leader_worker_set_can_each_have_a_rack(fit):
    per = {"gangway.dev/topology-per": "leaderworkerset.sigs.k8s.io/subgroup-index"}
    workers = template(2, ALL | per | {"gangway.dev/required-topology": "rack"})
    halves = fit([leader_worker_set(1, 4, workers, common={"subGroupPolicy": {"subGroupSize": 2}})], *RACKS)
    at = {name: its[0] for name, its in halves.first["placements"].items()}
    assert at["lws-0"] == at["lws-0-1"] != at["lws-0-2"] == at["lws-0-3"]
    assert fit([leader_worker_set(1, 4, workers)], *RACKS).exit_code == 1


def test_a_leader_has_its_own_template(fit):
    assert fit([leader_worker_set(1, 3, template(4), common={"leaderTemplate": template(0)})]).exit_code == 0
    assert fit([leader_worker_set(1, 3, template(4))]).exit_code == 1


def runtime(*jobs, kind="ClusterTrainingRuntime", **spec):
    spec = {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [*jobs]}}, **spec}
    return custom("trainer.kubeflow.org/v1alpha1", kind, "rt", spec)


def step(name="node", labels=TRAINER, **its):
    job = replicated(name, **its)
    job["template"]["metadata"] = {"labels": labels}
    job["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = "node"
    return job


def train_job(nodes=2, gpus=2, **spec):
    asked = {"requests": {GPU: gpus}, "limits": {GPU: gpus}}
    spec = {"runtimeRef": {"name": "rt"}, "trainer": {"numNodes": nodes, "resourcesPerNode": asked}, **spec}
    return custom("trainer.kubeflow.org/v1alpha1", "TrainJob", "tj", spec)


def test_a_train_job_sizes_its_runtime_from_the_files_or_the_cluster(fit):
    assert sizes(fit([runtime(step()), train_job(4)])) == {"tj": 4}
    assert fit([runtime(step()), train_job(5)]).codes == ["NeverFits"]
    assert sizes(fit([train_job()], node("n1", 4), runtime(step()))) == {"tj": 2}
    assert fit([train_job(), runtime(step(cpu=99))], node("n1", 4), runtime(step())).exit_code == 1


def test_under_mpi_the_launcher_is_one_of_the_nodes(fit):
    jobs = step(labels={}), step("launcher", after={"node": "Ready"})
    mpi = runtime(*jobs, mlPolicy={"numNodes": 1, "mpi": {"runLauncherAsNode": True}})
    assert sizes(fit([mpi, train_job(4)])) == {"tj": 3, "tj-launcher": 1}
    assert fit([mpi, train_job(4)], node("n1", 7)).codes[0] is None
    assert fit([mpi, train_job(4)], node("n1", 7)).exit_code == 1


IN_Y = {"nodeSelector": {"rack": "y"}}
IN_Y_PATCH = {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": IN_Y}}}}]}}


@pytest.mark.parametrize(
    "patch",
    [
        {"podSpecOverrides": [{"targetJobs": [{"name": "node"}], **IN_Y}]},
        {"podTemplateOverrides": [{"targetJobs": [{"name": "node"}], "spec": IN_Y}]},
        {"runtimePatches": [{"manager": "me", "trainingRuntimeSpec": {"template": IN_Y_PATCH}}]},
    ],
)
def test_a_train_jobs_patches_reach_its_pods(fit, patch):
    assert racks_of(fit([runtime(step()), train_job(**patch)], *RACKS)) == {"y"}


STAGED = step("init", {}, annotations=None), step(annotations=None, after={"init": "Complete"})
BY_THREE = {"annotations": {"gangway.dev/min-member": "3"}}
JOB_SET_EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}


@pytest.mark.parametrize(
    ("manifests", "mend"),
    [
        ([job_set(replicated("a", **BY_THREE), replicated("b", pods=2, **BY_THREE))], "min-member: all"),
        ([job_set(replicated("a", pods=2), annotations=JOB_SET_EXCLUSIVE)], "gangway.dev/topology-per"),
        ([runtime(*STAGED, podGroupPolicy={"coscheduling": {}}), train_job()], "Make each stage a gang"),
        ([leader_worker_set(1, 2, spec={"startupPolicy": "LeaderReady"})], "LeaderCreated"),
        (
            [leader_worker_set(1, 2, annotations={"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"})],
            "gangway.dev/required-topology",
        ),
        ([mpi_job(2, launcherCreationPolicy="WaitForWorkersReady")], "minAvailable: 2"),
        ([volcano_job(task("a", 2), task("b", 1, dependsOn={"name": ["a"]}))], "minAvailable: 2"),
    ],
)
def test_a_gang_that_its_operator_never_completes_names_the_mend(fit, manifests, mend):
    result = fit(manifests, *RACKS)
    assert set(result.codes) == {"NeverComplete"}
    assert mend in result.first["reason"]["remedy"]


def test_a_launcher_that_comes_late_need_not_be_counted(fit):
    policy = {"schedulingPolicy": {"minAvailable": 2}}
    assert fit([mpi_job(2, launcherCreationPolicy="WaitForWorkersReady", runPolicy=policy)]).codes == [None]


@pytest.mark.parametrize(
    ("kind", "field"), [("TFJob", "tf"), ("XGBoostJob", "xgb"), ("PaddleJob", "paddle"), ("JAXJob", "jax")]
)
def test_a_kubeflow_job_is_a_gang_with_the_topology_of_its_annotations(fit, kind, field):
    replicas = {f"{field}ReplicaSpecs": {"Worker": {"replicas": 3, "template": template(2, None, scheduler="")}}}
    job = functools.partial(custom, "kubeflow.org/v1", kind, "k", replicas)
    loose = fit([job()], *RACKS)
    assert (loose.exit_code, sizes(loose)) == (0, {"k": 3})
    assert "--gang-scheduler-name=gangway" in loose.answer["notes"][0]
    assert fit([job(annotations={"gangway.dev/required-topology": "rack"})], *RACKS).exit_code == 1


def test_a_volcano_jobs_workers_do_not_start_without_their_master(fit):
    master = task("master", 1, template(0, None, nodeSelector={"pool": "none"}))
    result = fit([volcano_job(master, task("worker", 3, minAvailable=2))])
    assert (result.exit_code, result.first["placements"]) == (1, {})
    assert "vc-master-0" in result.first["reason"]["text"]


def test_a_volcano_jobs_volumes_are_mounted(fit):
    assert "lost" in fit([volcano_job(task("a", 1), volumes=[{"volumeClaimName": "lost"}])]).first["reason"]["text"]


@pytest.mark.parametrize(
    ("group", "workers"),
    [
        ({"replicas": 2, "numOfHosts": 2}, 4),
        ({"minReplicas": 3}, 3),
        ({"replicas": 9, "maxReplicas": 1}, 1),
        ({"replicas": 2, "suspend": True}, 0),
    ],
)
def test_a_ray_cluster_has_a_head_and_the_workers_that_its_bounds_allow(fit, group, workers):
    pods = {"template": template(1, None)}
    spec = {"headGroupSpec": pods, "workerGroupSpecs": [{"groupName": "g", **pods, **group}]}
    assert sizes(fit([custom("ray.io/v1", "RayCluster", "r", spec)])) == {"RayCluster default/r": 1 + workers}


def test_a_daemon_set_needs_room_on_each_node_that_it_selects(fit):
    cluster = [
        node("a", 1, labels={"gpu": "y"}),
        node("cordoned", 1, labels={"gpu": "y"}, unschedulable=True),
        node("tainted", 1, labels={"gpu": "y"}, taints=[{"key": "t", "effect": "NoSchedule"}]),
        node("plain", 8),
    ]
    daemons = workload("DaemonSet", "d", 1, nodeSelector={"gpu": "y"})
    assert Counter(fit([daemons], *cluster).first["placements"].values()) == {"a": 1, "cordoned": 1}
    full = fit([daemons], *cluster, running("r", 1, "a"))
    assert (full.exit_code, [*full.first["placements"].values()]) == (1, ["cordoned"])
    assert "no node matches" in fit([daemons], node("plain")).stderr


def test_a_job_set_that_exists_is_counted_as_deleted_first(fit):
    old = running("js-a-0-x", 4, "n1", labels={"jobset.sigs.k8s.io/jobset-name": "js"})
    assert fit([job_set(replicated("a", gpus=4))], node("n1", 4), old).exit_code == 0


def test_a_quota_is_charged_for_all_of_an_operators_pods(fit):
    result = fit([quota({"pods": "3"}), job_set(replicated("a", 2, 2))])
    assert "JobSet default/js would get only 3 of its 4 pods" in result.first["reason"]["text"]


def test_a_key_on_the_job_set_is_pointed_out(fit):
    notes = fit([job_set(replicated("a", annotations=None), annotations=ALL)]).answer["notes"]
    assert "put it on the pod template" in notes[0]


def test_a_kind_whose_crd_is_missing_is_refused(fit):
    survey = fitting.healthy().model_copy(update={"absent": [kinds.JOB_SETS.resource]})
    assert "the cluster has no jobsets" in fit([job_set(replicated("a"))], survey=survey).stderr


@pytest.mark.parametrize(
    ("manifests", "words"),
    [
        ([job_set()], "JobSet js: spec.replicatedJobs: is required"),
        ([job_set(replicated("a", jobs=-1))], "spec.replicatedJobs[0].replicas: must be from 0 to"),
        ([job_set(replicated("a", 10_000, 10_000))], "makes more than 20000 pods"),
        ([job_set(replicated("a"), replicated("a"))], "has 2 parts named 'a'"),
        ([job_set(replicated("a") | {"replica": 2})], "did you mean replicas"),
        ([job_set({"name": "a"})], "spec.replicatedJobs[0].template.spec.template.spec.containers: is required"),
        ([leader_worker_set(1, "two")], "spec.leaderWorkerTemplate.size: expected an integer"),
        ([leader_worker_set(1, 2, template(1, {"gangway.dev/minmember": "all"}))], "key is gangway.dev/min-member"),
        ([mpi_job(2, mpiReplicaSpecs={"Worker": {"replica": 2}})], "mpiReplicaSpecs.Worker.replica: unknown field"),
        ([train_job()], "ClusterTrainingRuntime rt is not in the files, nor in the cluster"),
        ([runtime(step()), train_job(10**6)], "TrainJob tj: in the JobSet that it makes"),
        ([runtime(step()), train_job(podSpecOverrides=[{"targetJobs": [{"name": "x"}]}])], "patches the job 'x'"),
        (
            [custom("ray.io/v1", "RayJob", "r", {"rayClusterSpec": template()})],
            "needs a rayClusterSpec with a headGroupSpec",
        ),
    ],
)
def test_a_bad_file_gets_one_line(fit, manifests, words):
    result = fit(manifests)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr.splitlines()[-1]
