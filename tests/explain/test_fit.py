import functools
import random
from pathlib import Path

import pytest
import yaml

from extender.engine.admit.admission import Admission
from extender.engine.engine import Engine
from extender.fit import backlog
from extender.memory.objects import GPU, node, pod, pod_group
from tests.explain import fitting
from tests.explain.fitting import named, workload
from tests.explain.rig import claim, gang, namespaced_survey, priority_class, running
from tests.kit.builders.constraints import mounting, pod_term

WHOLE = {"gangway.dev/min-member": "4"}
EXAMPLES = Path(__file__).parents[2] / "manifests" / "examples" / "jobs"
SPARK = yaml.safe_load((EXAMPLES / "sparkapplication.yaml").read_text())


@pytest.fixture
def fit(saved):
    return functools.partial(fitting.fit, saved)


def terminating(raw):
    return raw | {"metadata": raw["metadata"] | {"deletionTimestamp": "2023-11-14T22:13:50Z"}}


@pytest.mark.parametrize("kind", ["Job", "Deployment", "StatefulSet"])
def test_a_controllers_pods_start_while_there_is_room_for_all(fit, kind):
    starts = fit([workload(kind, "w", 2, size=4)])
    assert sorted(starts.first["placements"].values()) == ["n1", "n1", "n2", "n2"]
    waits = fit([workload(kind, "w", 2, size=5)])
    assert (starts.exit_code, waits.exit_code, len(waits.first["placements"])) == (0, 1, 4)
    assert waits.first["reason"]["evidence"]["short"] == "2"


def test_a_gang_starts_whole_or_not_at_all(fit):
    assert len(fit([workload("Job", "j", 2, size=4, annotations=WHOLE)]).first["placements"]) == 4
    short = fit([workload("Job", "j", 3, size=4, annotations=WHOLE)]).first
    assert (short["placements"], short["reason"]["code"]) == ({}, "NeverFits")


def test_a_gang_starts_without_its_spares(fit):
    result = fit(gang("a", [3, 3, 1, 3], 2))
    assert (result.exit_code, len(result.first["placements"]), result.first["pods"]) == (0, 3, 4)


def test_a_job_runs_no_more_pods_than_it_has_completions(fit):
    assert fit([workload("Job", "j", 4, size=9, spec={"completions": 2})]).first["pods"] == 2


@pytest.mark.parametrize("kind", ["deployment", "Deployments", "Deployment."])
def test_a_kind_is_read_as_snapshots_read_it(fit, kind):
    assert fit([workload("Deployment", "w", 1, size=3, serviceAccount="old") | {"kind": kind}]).first["pods"] == 3


def test_a_limit_alone_is_a_request(fit):
    job = workload("Job", "j", 8)
    del job["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
    assert fit([job]).exit_code == 1


def test_workloads_of_one_file_do_not_share_room(fit):
    result = fit([workload("Job", "one", 4, size=2), pod("two", 1)])
    assert [item["starts"] for item in result.answer["items"]] == [True, False]


@pytest.mark.parametrize("other", [{"priority": 5}, {"scheduler": "default-scheduler"}])
def test_nor_do_a_gang_and_a_pod_that_its_hold_would_not_stop(fit, other):
    assert fit([*gang("a", [4, 4]), pod("p", 1, **other)]).exit_code == 1


def test_replicas_that_repel_each_other_need_a_node_each(fit):
    apart = {"labels": {"app": "w"}, "affinity": {"podAntiAffinity": pod_term(app="w")}}
    assert [fit([workload("Deployment", "w", 0, size=size, **apart)]).exit_code for size in (2, 3)] == [0, 1]


def test_pods_that_the_scheduler_may_strand_are_not_promised_a_start(fit):
    together = {"labels": {"app": "w"}, "affinity": {"podAffinity": pod_term(app="w")}}
    uneven = node("n1", 1), node("n2", 4)
    assert fit([workload("Job", "w", 1, size=4, **together)], *uneven).codes == ["Undetermined"]
    assert fit([workload("Job", "w", 1, size=4, **together)]).codes == [None]
    assert fit([workload("Job", "w", 1, size=4, annotations=WHOLE, **together)], *uneven).codes == [None]


@pytest.mark.parametrize("annotations", [{}, {"gangway.dev/min-member": "2"}], ids=["alone", "as a gang"])
def test_a_priority_class_buys_room_at_the_expense_of_named_pods(fit, annotations):
    cluster = node("n1", 4), running("low", 2, "n1"), running("top", 2, "n1", priority=99), priority_class("high", 10)
    urgent = workload("Job", "j", 1, size=2, priorityClassName="high", annotations=annotations)
    assert fit([urgent], *cluster).first["victims"] == ["default/low"]
    assert "Evicts: default/low" in fit([urgent], *cluster, flags=()).stdout
    assert fit([workload("Job", "j", 1, size=2, annotations=annotations)], *cluster).exit_code == 1


def test_a_new_gang_goes_behind_the_queue_unless_it_outranks_it(fit):
    cluster = node("n1", 4), *gang("old", [2, 2])
    assert fit(gang("new", [2, 2]), *cluster).first["reason"]["code"] == "Queued"
    urgent = [priority_class("high", 10), *gang("new", [2, 2], priorityClassName="high")]
    assert fit(urgent, *cluster).answer["overtakes"] == ["gang default/old"]


def test_only_the_gangs_that_would_have_had_the_room_are_overtaken(fit):
    cluster = node("n1", 4), *gang("first", [2, 2]), *gang("second", [2, 2]), *gang("huge", [9])
    urgent = [priority_class("high", 10), *gang("new", [2, 2], priorityClassName="high")]
    assert fit(urgent, *cluster).answer["overtakes"] == ["gang default/first"]


@pytest.mark.parametrize("seed", range(6))
def test_shortening_a_long_queue_changes_no_verdict(fit, monkeypatch, seed):
    rng = random.Random(seed)
    cluster = [node(f"n{number}", 8, labels={"pool": str(number % 2)}) for number in range(6)]
    cluster += [running(f"r{number}", rng.randint(0, 7), f"n{number}", priority=1) for number in range(6)]
    for number in range(60):
        asks = {"nodeSelector": {"pool": rng.choice("01")}, "priority": rng.choice([0, 0, 0, 2])}
        cluster += gang(f"g{number}x", [rng.choice([3, 5, 9])] * 2, **asks)
    new = [*gang("new", [rng.randint(1, 3)] * 2, priority=rng.choice([0, 3])), pod("lone", 1)]
    planned, consider = [], Admission._consider
    monkeypatch.setattr(Admission, "_consider", lambda self, gang: (planned.append(gang), consider(self, gang))[1])

    quick, gangs_planned = fit(new, *cluster), len(set(planned))
    monkeypatch.setattr(backlog, "_SHORT", 1000)

    thorough = fit(new, *cluster)
    assert (quick.codes, quick.answer["overtakes"]) == (thorough.codes, thorough.answer["overtakes"])
    assert gangs_planned < 50


def test_the_engine_runs_once(fit, monkeypatch):
    runs, activate = [], Engine.activate
    monkeypatch.setattr(Engine, "activate", lambda engine: (runs.append(engine), activate(engine)))
    assert fit(gang("new", [2, 2], priority=5), node("n1", 4), *gang("old", [2, 2])).answer["overtakes"]
    assert len(runs) == 1


@pytest.mark.parametrize(
    "new", [[pod("p", 4)], [pod("p", 4, priority=5)], gang("a", [2, 2]), gang("a", [4], priority=5)]
)
def test_room_that_a_terminating_pod_still_has_is_waited_for(fit, new):
    result = fit(new, node("n1", 4), terminating(running("old", 4, "n1")))
    assert (result.exit_code, result.first["placements"], result.first["victims"]) == (1, {}, [])
    assert "default/old" in result.first["reason"]["text"]


def test_new_members_of_a_started_gang_get_the_room_that_is_kept_for_them(fit):
    cluster = node("n1", 5), pod_group("a", 1, minResources={GPU: 5}), running("driver", 1, "n1", group="a")
    executors = [pod(name, 2, group="a") for name in ("x", "y")]
    assert fit(executors, *cluster).codes == [None, None]
    assert fit([workload("Job", "j", 2, size=2, group="a")], *cluster).codes == [None]
    assert fit([workload("Job", "j", 2, size=3, group="a")], *cluster).exit_code == 1


def test_a_key_beside_the_template_is_pointed_out(fit):
    job = workload("Job", "j", 1)
    job["metadata"]["annotations"] = WHOLE
    assert "put it on the pod template" in fit([job]).answer["notes"][0]


def test_kinds_that_make_no_pods_are_passed_over(fit):
    monitor = named("monitoring.coreos.com/v1", "PodMonitor", "m", spec={"selector": {}})
    assert fit([monitor, pod("p")]).answer["notes"] == ["passed over PodMonitor m"]


def test_a_workload_that_exists_is_not_counted_twice(fit):
    old = running("w-abc-1", 4, "n1", labels={"pod-template-hash": "abc"})
    old["metadata"]["ownerReferences"] = [{"kind": "ReplicaSet", "name": "w-abc"}]
    result = fit([workload("Deployment", "w", 4)], node("n1", 4), old)
    assert (result.exit_code, result.answer["notes"]) == (
        0,
        ["Deployment default/w exists; it is counted as deleted first"],
    )


def test_claim_templates_need_a_storage_class(fit):
    template = {"volumeClaimTemplates": [claim("data", storageClassName="fast")]}
    stateful = workload("StatefulSet", "db", 0, spec=template)
    fast = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}}
    assert fit([stateful], node("n1"), fast).exit_code == 0
    assert "claim data-db-0 is not bound" in fit([stateful], node("n1")).first["reason"]["text"]


@pytest.mark.parametrize(
    ("manifests", "code"),
    [
        ([pod("p", scheduler="gangwy")], "NoSuchScheduler"),
        ([pod("p", volumes=mounting("lost"))], "ClaimMissing"),
        ([pod("p", nodeName="gone")], "NodeMissing"),
        ([pod("p", group="a")], "PodGroupMissing"),
        ([pod_group("a", 2)], "TooFewMembers"),
        (gang("a", [1], 2), "TooFewMembers"),
    ],
)
def test_what_is_missing(fit, manifests, code):
    assert fit(manifests).first["reason"]["code"] == code


def test_a_gang_that_does_not_name_gangway_is_pointed_out(fit):
    assert "counted one by one" in fit(gang("a", [1, 1], scheduler="default-scheduler")).answer["notes"][0]


def test_the_namespace_flag_serves_objects_that_name_none(fit):
    assert fit([workload("Job", "j", 1)], flags=("-o", "json", "-n", "team")).first["subject"] == "Job team/j"


@pytest.mark.parametrize(
    ("manifests", "words"),
    [
        ([], "would make no pod"),
        ([{"kind": "Service", "metadata": {"name": "s"}}], "passed over Service s"),
        ([workload("Job", "j", 1) | {"apiVersion": "batch.volcano.sh/v1alpha1"}], "spec.tasks: is required"),
        ([workload("Job", "j", 1, size="many")], "Job j: spec.parallelism: expected an integer"),
        ([workload("Job", "j", 1, size=10**9)], "spec.parallelism: must be from 0 to"),
        ([workload("Job", "j", 1, memory="1GB")], "'1GB' is not a quantity"),
        ([{"kind": "Job", "metadata": {"name": "j"}}], "spec.template.spec.containers: is required"),
        ([workload("Job", "j", 1, spec={"paralelism": 9})], "spec.paralelism: unknown field; did you mean parallelism"),
        ([pod("p", containers=[{"resources": {"limit": {}}}])], "resources.limit: unknown field; did you mean limits"),
        ([{"kind": "Pod", "spec": {}}], "metadata.name: is required"),
        ([workload("Job", "j", 1, annotations={"gangway.dev/minmember": "1"})], "key is gangway.dev/min-member"),
        ([pod_group("g", 1, annotations={"gangway.dev/topology": "rack"})], "does not know gangway.dev/topology"),
        ([pod("p", labels={"gangway.dev/required-topology": "rack"})], "has no effect as a label"),
        ([pod_group("g", 3), SPARK], "SparkApplication spark-pi: cannot expand SparkApplication.sparkoperator.k8s.io"),
        ([pod("p"), named("trainer.kubeflow.org/v1alpha1", "TrainJob", "t", spec={"runtimeRef": {}})], "has to name"),
        ([pod_group("g", 3), named("example.com/v1", "Run", "r", spec={"size": 3})], "cannot expand Run.example.com"),
    ],
)
def test_a_bad_file_gets_one_line(fit, manifests, words):
    result = fit(manifests, node("n1"), priority_class("high", 1))
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr.splitlines()[-1]


def test_it_does_not_guess_at_room_that_it_cannot_see(fit):
    result = fit([pod("p")], pod("other"), survey=namespaced_survey())
    assert result.exit_code == 2
    assert "without all nodes: forbidden" in result.stderr
