"""The files in manifests/examples/jobs.

The Jobs run under the real controller. No operator runs here: the tests read each one's example, and create the
PodGroup and the pods that the operator would make of it.
"""

from collections import Counter

import pytest
import yaml

from extender.memory.objects import node, pod, pod_group
from extender.objects.quantity import parse_quantity
from tests.e2e.scenarios.stage import URGENT, urgent_class
from tests.kit.harness.chart import MANIFESTS

EXAMPLES = MANIFESTS / "examples" / "jobs"
RAY_SCHEDULER = "scheduler-plugins-scheduler"
pytestmark = pytest.mark.serving({"schedulerNames": ["gangway", RAY_SCHEDULER]})


def example(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def live_pods(stage):
    pods = stage.api.list("pods", fields="status.phase!=Succeeded,status.phase!=Failed")
    return sorted(raw["metadata"]["name"] for raw in pods if "deletionTimestamp" not in raw["metadata"])


def test_an_indexed_job_starts_whole_is_suspended_resumes_whole_and_completes(stage):
    stage.start_controllers(["job"], wait=False)
    stage.add_nodes(n1=3)

    def waits_whole(earlier=()):
        members = stage.wait_until(lambda: len(now := set(live_pods(stage)) - {*earlier}) == 4 and now, "4 pods exist")
        for name in members:
            stage.wait_refused(name, "3 of 4 members fit")
        stage.stays_unbound(*members)
        return sorted(members)

    stage.plane.kubectl("apply", "-f", EXAMPLES / "indexed-job.yaml")
    members = waits_whole()
    stage.add_nodes(n2=1)
    stage.wait_bound(*members)
    stage.kubelet.run(*members)

    with stage.kubelet.finishing_deletions():
        stage.api.patch("jobs", "train", {"spec": {"suspend": True}})
        stage.wait_until(lambda: not stage.api.list("pods"), "the suspended Job has no pod")
    stage.wait_idle()
    stage.api.delete("nodes", "n2")
    stage.api.patch("jobs", "train", {"spec": {"suspend": False}})
    members = waits_whole(members)
    stage.add_nodes(n2=1)
    stage.wait_bound(*members)

    stage.kubelet.succeed(*members[:3])
    stage.kubelet.fail(members[3])  # under a podFailurePolicy, a pod is replaced only once it has ended
    (replacement,) = stage.wait_until(lambda: set(live_pods(stage)) - {*members}, "the last pod is replaced")
    stage.wait_bound(replacement)
    stage.kubelet.succeed(replacement)
    stage.wait_status("train", "jobs", succeeded=4)


@pytest.mark.one_version
def test_two_jobs_start_only_with_every_role_and_outlive_a_preemption(stage):
    stage.start_controllers(["job"], wait=False)
    stage.add_nodes(n1=4)
    learner, actors = yaml.safe_load_all((EXAMPLES / "group-with-roles.yaml").read_text())
    actors["spec"]["backoffLimit"] = 0

    stage.api.create(actors)
    stage.wait_reason("rl", "TooFewMembers", "role learner has 0 of 1")
    stage.stays_unbound(*live_pods(stage))
    stage.api.create(learner)
    members = stage.wait_until(lambda: len(now := set(stage.placements())) == 4 and now, "4 are bound")
    assert sorted(name.split("-")[1] for name in members) == ["actors"] * 3 + ["learner"]
    stage.kubelet.run(*members)

    stage.api.create(urgent_class())
    urgent = stage.submit("urgent", 2, 2, **URGENT)
    stage.wait_until(lambda: set(stage.terminating()) == members, "the whole gang is evicted")
    stage.kubelet.fail(*members)
    stage.kubelet.finish_deletions()
    stage.wait_bound(*urgent)
    stage.wait_until(lambda: not any(stage.api.get("pods", name) for name in members), "the Jobs have counted them")
    status = stage.api.get("jobs", "rl-actors")["status"]
    assert not status.get("failed") and not status.get("conditions")


def test_a_plain_pod_group(stage):
    stage.add_nodes(plain=0, n1=2)
    members = ("sweep-launcher", "sweep-worker-0", "sweep-worker-1")

    stage.plane.kubectl("apply", "-f", EXAMPLES / "pod-group.yaml")
    stage.wait_refused("sweep-launcher", "2 of 3 members fit")
    stage.stays_unbound(*members)
    stage.add_nodes(n2=2)

    assert stage.wait_bound(*members)["sweep-launcher"] == "plain"
    stage.kubelet.run(*members)
    stage.wait_status("sweep", phase="Running", running=3)


def kubeflow(job):
    return job["spec"]["pytorchReplicaSpecs"], "gangway", job["spec"]["runPolicy"]["schedulingPolicy"]


def mpi(job):
    return job["spec"]["mpiReplicaSpecs"], "gangway", {"scheduleTimeoutSeconds": 0}


def ray(job):
    assert "ray.io/gang-scheduling-enabled" in job["metadata"]["labels"]
    roles = {group["groupName"]: group for group in job["spec"]["workerGroupSpecs"]}
    return {"head": job["spec"]["headGroupSpec"] | {"replicas": 1}, **roles}, RAY_SCHEDULER, {}


@pytest.mark.one_version
@pytest.mark.parametrize(
    ("file", "operator"), [("kubeflow-pytorchjob.yaml", kubeflow), ("mpijob.yaml", mpi), ("raycluster.yaml", ray)]
)
def test_an_operators_pods_wait_for_the_last_device_and_start_together(stage, file, operator):
    job = example(file)
    name, (roles, scheduler, group_spec) = job["metadata"]["name"], operator(job)
    pods, total = [], Counter()
    for role, replicas in roles.items():
        spec = replicas["template"]["spec"] | {"schedulerName": scheduler}
        for index in range(replicas["replicas"]):
            pods.append(pod(f"{name}-{role.lower()}-{index}", group=name) | {"spec": spec})
            resources = spec["containers"][0]["resources"]
            requests = resources.get("limits", {}) | resources["requests"]
            total.update({key: parse_quantity(amount) for key, amount in requests.items()})
    members = [raw["metadata"]["name"] for raw in pods]
    stage.add_nodes(plain=0, n1=3)

    min_resources = {key: str(amount) for key, amount in total.items()}
    stage.api.create(pod_group(name, len(pods), minResources=min_resources, **group_spec))
    for raw in pods:
        stage.api.create(raw)
    stage.wait_refused(members[0], "nvidia.com/gpu")
    stage.wait_idle()
    stage.stays_unbound(*members)

    stage.add_nodes(n2=2)
    stage.wait_bound(*members)
    stage.kubelet.run(*members)
    stage.wait_status(name, phase="Running", running=len(members))


@pytest.mark.one_version
def test_a_spark_driver_starts_only_when_its_executors_fit_and_their_room_is_kept(stage):
    app = example("sparkapplication.yaml")
    spec, group = app["spec"], f"{app['metadata']['name']}-pg"
    roles = {"driver": spec["driver"]} | {f"exec-{n}": spec["executor"] for n in range(spec["executor"]["instances"])}

    def gigabytes(role):
        return sum(int(role[key].removesuffix("G")) for key in ("memory", "memoryOverhead"))

    # Spark reads G as GiB, and the operator as GB.
    driver, *executors = (
        pod(name, cpu=role["cores"], memory=f"{gigabytes(role)}Gi", group=group, scheduler=spec["batchScheduler"])
        for name, role in roles.items()
    )
    wanted = {"cpu": sum(role["cores"] for role in roles.values()), "memory": f"{sum(map(gigabytes, roles.values()))}G"}
    stage.add_nodes(node("n1", cpu=4))

    stage.api.create(pod_group(group, 1, minResources=wanted))
    stage.api.create(driver)
    stage.wait_refused("driver", "minResources do not fit")

    stage.add_nodes(node("n2", cpu=4))
    stage.wait_bound("driver")
    stage.api.create(pod("rival", cpu=1))
    stage.wait_refused("rival", "RoomHeld")
    stage.api.create_all(executors)
    assert stage.wait_bound(*roles) == stage.placements()
    stage.wait_idle()
