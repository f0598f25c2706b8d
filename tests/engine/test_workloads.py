"""Gangs that take their size from their workload, that join several controllers, or that have roles."""

import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from tests.kit.builders.operators import ALL, custom, job_set, replicated
from tests.kit.model import Model

JOB_SET, LWS, KOORDINATOR = "jobset.sigs.k8s.io/", "leaderworkerset.sigs.k8s.io/", "gang.scheduling.koordinator.sh/"
NOWHERE = {"nodeSelector": {"pool": "none"}}


def uid_of(model, kind, name):
    return model.get(name, kind)["metadata"]["uid"]


def owned_pods(kind, owner, count, uid="", gpus=1, annotations=ALL, **spec):
    pods = [pod(f"{owner}-{number}", gpus, annotations=annotations, **spec) for number in range(count)]
    for each in pods:
        each["metadata"]["ownerReferences"] = [{"kind": kind, "name": owner, "uid": uid or owner, "controller": True}]
    return pods


def add_job(model, name, size, labels=None, **pods):
    model.add(custom("batch/v1", "Job", name, {"parallelism": size}))
    model.add(*owned_pods("Job", name, size, uid_of(model, kinds.JOBS, name), labels=labels, **pods))


def add_replicated(model, name, size, attempt=0, **pods):
    own = {"jobset-name": "js", "jobset-uid": uid_of(model, kinds.JOB_SETS, "js"), "replicatedjob-name": name}
    labels = {JOB_SET + key: value for key, value in own.items()} | {JOB_SET + "restart-attempt": str(attempt)}
    add_job(model, f"js-{name}-{attempt}", size, labels | pods.pop("labels", {}), **pods)


def settled(model):
    model.advance(5)
    return sorted(model.bound())


@pytest.mark.parametrize(
    ("version", "kind", "spec"),
    [
        ("batch/v1", "Job", {"parallelism": 3}),
        ("batch/v1", "Job", {"parallelism": 9, "completions": 3}),
        ("apps/v1", "StatefulSet", {"replicas": 3, "podManagementPolicy": "Parallel"}),
    ],
)
def test_all_is_as_many_as_the_controller_makes(version, kind, spec):
    model = Model(n1=2)
    model.add(custom(version, kind, "w", spec))
    uid = uid_of(model, kinds.JOBS if kind == "Job" else kinds.STATEFUL_SETS, "w")
    model.add(*owned_pods(kind, "w", 3, uid))
    assert (settled(model), model.report("w")["minimum"]) == ([], 3)
    model.add(node("n2", 1))
    assert len(settled(model)) == 3


def test_pods_wait_for_their_job_to_be_seen_and_follow_its_size():
    model = Model(n1=2)
    model.add(*owned_pods("Job", "w", 2, "u"))
    assert (settled(model), model.reason("w")["code"]) == ([], "SizeUnknown")
    model.engine.put(kinds.JOBS, custom("batch/v1", "Job", "w", {"parallelism": 2}, namespace="default", uid="old"))
    assert settled(model) == []
    for size, bound in ((3, 0), (2, 2)):
        job = custom("batch/v1", "Job", "w", {"parallelism": size}, namespace="default", uid="u")
        model.engine.put(kinds.JOBS, job)
        assert len(settled(model)) == bound


@pytest.mark.parametrize(
    ("pods", "words"),
    [
        (owned_pods("ReplicaSet", "w", 2), "its pods have a ReplicaSet"),
        (owned_pods("Job", "j", 2, annotations=ALL | {"gangway.dev/group": "w"}), "it has to be a number"),
        (owned_pods("Job", "j", 2, annotations={"gangway.dev/group": "w"}), "needs gangway.dev/min-member"),
        (
            owned_pods("Job", "w", 2, annotations={"gangway.dev/min-member": "2", "gangway.dev/role-min-member": "1"}),
            "names no role",
        ),
        (
            owned_pods(
                "Job", "w", 2, annotations={"gangway.dev/min-member": "2", "gangway.dev/role-min-member": "a=x"}
            ),
            "'x' is not a whole number",
        ),
        ([pod("p", annotations={KOORDINATOR + "name": "w", KOORDINATOR + "groups": "w"})], "is not a list"),
    ],
)
def test_what_cannot_be_read_is_named(pods, words):
    model = Model(n1=4)
    model.add(*pods)
    assert (settled(model), model.reason("w")["code"]) == ([], "InvalidGang")
    assert words in model.reason("w")["text"]


def test_an_ordered_stateful_set_is_never_complete():
    model = Model(n1=4)
    model.add(custom("apps/v1", "StatefulSet", "w", {"replicas": 3}))
    model.add(*owned_pods("StatefulSet", "w", 1, uid_of(model, kinds.STATEFUL_SETS, "w")))
    assert (settled(model), model.reason("w")["code"]) == ([], "NeverComplete")
    assert "podManagementPolicy: Parallel" in model.reason("w")["remedy"]


def test_a_job_set_starts_as_one_and_so_does_each_attempt():
    model = Model(n1=2)
    model.add(job_set(replicated("driver"), replicated("workers", pods=2)))
    add_replicated(model, "driver", 1)
    add_replicated(model, "workers", 2)
    assert settled(model) == []
    model.add(node("n2", 1))
    first = settled(model)
    assert len(first) == 3

    model.phase("Succeeded", "js-driver-0-0")
    model.remove(*first[1:])
    add_replicated(model, "workers", 2, attempt=1)
    assert model.bound("js-workers") == {}
    add_replicated(model, "driver", 1, attempt=1)
    assert len(settled(model)) == 4


def test_each_stage_of_a_job_set_is_a_gang():
    model = Model(n1=2)
    model.add(job_set(replicated("init"), replicated("workers", pods=3, after={"init": "Complete"})))
    add_replicated(model, "init", 1)
    assert settled(model) == ["js-init-0-0"]
    model.phase("Succeeded", "js-init-0-0")
    add_replicated(model, "workers", 3)
    assert (settled(model), model.report("js-workers")["minimum"]) == (["js-init-0-0"], 3)


def test_a_number_on_a_job_sets_templates_counts_one_job_and_says_so():
    model, three = Model(n1=8), {"gangway.dev/min-member": "3"}
    model.add(job_set(replicated("driver", annotations=three), replicated("workers", pods=2, annotations=three)))
    add_replicated(model, "driver", 1, annotations=three)
    add_replicated(model, "workers", 2, annotations=three)
    assert (settled(model), model.reason("js-workers-0")["code"]) == ([], "NeverComplete")
    assert "min-member: all" in model.reason("js-workers-0")["remedy"]


def test_a_pod_group_that_counts_the_pods_behind_an_initializer_is_never_complete():
    model = Model(n1=8)
    model.add(job_set(replicated("init"), replicated("node", pods=2, after={"init": "Complete"})), pod_group("js", 3))
    add_replicated(model, "init", 1, annotations=None, group="js")
    assert (settled(model), model.reason("js")["code"]) == ([], "NeverComplete")
    assert "makes the pods of node only after those of init" in model.reason("js")["text"]


def test_each_group_of_a_leader_worker_set_is_a_gang():
    model = Model(n1=3)
    for worker, group in ((0, 0), (0, 1), (1, 0), (1, 1)):
        labels = {LWS + "name": "s", LWS + "group-index": str(group), LWS + "worker-index": str(worker)}
        model.add(pod(f"s-{group}-{worker}", 1, labels=labels, annotations=ALL | {LWS + "size": "2"}))
    assert (settled(model), model.reason("s-1")["code"]) == (["s-0-0", "s-0-1"], "NoRoom")


def test_a_group_joins_the_pods_of_several_controllers():
    model, marks = Model(n1=3), {"gangway.dev/group": "g", "gangway.dev/min-member": "3"}
    add_job(model, "a", 2, annotations=marks)
    assert (settled(model), model.reason("g")["code"]) == ([], "TooFewMembers")
    model.add(*owned_pods("ReplicaSet", "b", 1, annotations=marks))
    assert len(settled(model)) == 3


def by_volcano(role):
    return {"scheduling.k8s.io/group-name": "g", "volcano.sh/task-spec": role}


def by_list(role):
    return {"gangway.dev/group": "g", "gangway.dev/role": role, "gangway.dev/role-min-member": "master=1,worker=2"}


def by_own_minimum(role):
    own = {"gangway.dev/role-min-member": "1" if role == "master" else "2", "gangway.dev/min-member": "3"}
    return by_list(role) | own


def by_koordinator(role):
    marks = {"name": role, "min-available": "1" if role == "master" else "2"}
    marks["groups"] = '["default/master", "default/worker"]'
    return {KOORDINATOR + key: value for key, value in marks.items()}


@pytest.mark.parametrize("marks", [by_volcano, by_list, by_own_minimum, by_koordinator])
def test_workers_never_start_without_their_master(marks):
    model, name = Model(n1=3), "master" if marks is by_koordinator else "g"
    if marks is by_volcano:
        kind = kinds.VOLCANO_POD_GROUPS
        model.add(pod_group("g", 3, kind=kind, minTaskMember={"master": 1, "worker": 2}), kind=kind)
    model.add(*(pod(f"w{number}", 1, annotations=marks("worker")) for number in range(4)))
    assert (settled(model), model.reason(name)["code"]) == ([], "TooFewMembers")
    assert "role" in model.reason(name)["text"]

    model.add(pod("m", 1, annotations=marks("master"), **NOWHERE))
    assert settled(model) == []
    assert "pool=none" in model.reason(name)["text"]
    model.remove("m")
    model.add(pod("m", 1, annotations=marks("master")))
    assert settled(model) == ["m", "w0", "w1"]


def test_a_lost_master_is_replaced_before_a_spare_worker_is_added():
    model = Model(n1=3)
    model.add(pod("m", 1, annotations=by_list("master")))
    model.add(*(pod(f"w{number}", 1, annotations=by_list("worker")) for number in range(3)))
    assert settled(model) == ["m", "w0", "w1"]
    model.remove("m")
    model.add(pod("m2", 1, annotations=by_list("master")))
    assert settled(model) == ["m2", "w0", "w1"]


def test_minimums_of_tasks_that_add_up_to_more_than_the_gangs_are_ignored_as_volcano_does():
    model, kind = Model(n1=2), kinds.VOLCANO_POD_GROUPS
    model.add(pod_group("g", 2, kind=kind, minTaskMember={"master": 1, "worker": 2}), kind=kind)
    model.add(*(pod(f"w{number}", 1, annotations=by_volcano("worker")) for number in range(2)))
    assert len(settled(model)) == 2
    assert "minTaskMember" in model.events("FieldsIgnored")[0].text


def test_koordinators_pod_groups_are_joined_by_their_lists():
    model, kind = Model(n1=3), kinds.SIGS_POD_GROUPS
    listed = {KOORDINATOR + "groups": '["default/a", "default/b"]'}
    model.add(*(pod(f"{name}{n}", 1, labels={"pod-group.scheduling.sigs.k8s.io": name}) for name in "ab" for n in "12"))
    model.add(*(pod_group(name, 2, kind=kind, annotations=listed) for name in "ba"), kind=kind)
    assert (settled(model), model.report("a")["minimum"]) == ([], 4)
    model.add(node("n2", 1))
    assert len(settled(model)) == 4


@pytest.mark.parametrize(
    ("kind", "gpus", "spec"),
    [
        (kinds.VOLCANO_POD_GROUPS, [4, 4], {"minResources": {"cpu": "2", GPU: "8"}}),
        (kinds.POD_GROUPS, [0, 4, 4], {"minResources": {"cpu": "3", GPU: "8"}, "scheduleTimeoutSeconds": 60}),
        (
            kinds.VOLCANO_POD_GROUPS,
            [0, 4, 4],
            {
                "minResources": {"count/pods": "3", "pods": "3", f"requests.{GPU}": "8", GPU: "8"},
                "minTaskMember": {"master": 1, "worker": 2},
                "networkTopology": {"mode": "soft", "highestTierAllowed": 1},
                "queue": "team",
            },
        ),
    ],
    ids=["LeaderWorkerSet", "KubeRay and Trainer", "Volcano Job"],
)
def test_the_pod_group_that_an_operator_emits_starts_whole(kind, gpus, spec):
    model = Model(n1=4)
    model.add(pod_group("g", len(gpus), kind=kind, **spec), kind=kind)
    for number, count in enumerate(gpus):
        marks = {"annotations": by_volcano("worker" if count else "master")}
        model.add(pod(f"p{number}", count, **({"group": "g"} if kind == kinds.POD_GROUPS else marks)))
    assert settled(model) == []
    model.add(node("n2", 4))
    assert len(settled(model)) == len(gpus)
