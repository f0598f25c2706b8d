"""`why` for whatever the user submitted, whether or not it has pods."""

import orjson
import pytest
import yaml

from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects.pods import format_time
from tests.explain.rig import NOW, aged, event, gangway, owned, owner, running

FOUR = {"gangway.dev/min-member": "4"}
QUOTA = f"requests.{GPU}"


@pytest.fixture
def why(tmp_path):
    """Asks about what kubectl saved, and checks that Gangway's snapshot of it gives the same answer."""

    def ask(target, *objects, flags=()):
        given, saved = tmp_path / "kubectl.yaml", tmp_path / "saved.json"
        given.write_text(yaml.safe_dump_all([aged(node("n1", 32), 0), *objects]))
        assert gangway("snapshot", saved, f"--snapshot={given}").exit_code == 0
        first, second = (gangway("why", *target.split(), *flags, f"--snapshot={path}") for path in (given, saved))
        assert first.output == second.output
        assert first.exit_code == (2 if first.stderr else 0)
        return first.output

    return ask


def chain(*links):
    """Owners from the top down, and a pod of the last that is too big."""
    made = []
    for link in links:
        made.append(owned(owner(*link), *made[-1:]))
    return [*made, owned(pod("p", 64), made[-1])]


DEPLOYMENT = chain(("Deployment", "web"), ("ReplicaSet", "web-5d"))
TRAIN_JOB = chain(("TrainJob", "t", "trainer.kubeflow.org/v1"), ("JobSet", "s", "jobset.x-k8s.io/v1"), ("Job", "s-0"))
CUSTOM = chain(("Sweep", "top", "example.com/v1"), ("Trial", "mid", "example.com/v1"))


@pytest.mark.parametrize(
    ("objects", "targets"),
    [
        (DEPLOYMENT, ["deploy/web", "Deployment web", "deployments.v1.apps/web", "rs/web-5d", "web"]),
        (chain(("CronJob", "nightly"), ("Job", "nightly-1")), ["cj/nightly", "job.batch/nightly-1", "nightly"]),
        (chain(("StatefulSet", "db")), ["sts/db", "statefulsets/db"]),
        (TRAIN_JOB, ["trainjob/t", "jobset.jobset.x-k8s.io/s", "t"]),
        (CUSTOM, ["sweep/top", "trials.example.com/mid", "top"]),
        (CUSTOM[-1:], ["trial/mid", "mid"]),
        (chain(("Job", "v", "batch.volcano.sh/v1alpha1")), ["vcjob/v", "job/v"]),
    ],
)
def test_any_owner_is_answered_for_through_its_pods(why, objects, targets):
    for target in targets:
        assert why(target, *objects).startswith("NeverFits: pod default/p")


def test_a_deployment_that_was_not_saved_is_known_by_its_pods(why):
    replica = owned(pod("web-5d-abcde", 64, labels={"pod-template-hash": "5d"}), owner("ReplicaSet", "web-5d"))
    answer = orjson.loads(why("deploy/web", replica, flags=["-ojson"]))
    assert (answer["kind"], answer["pods"], answer["waiting"]) == ("Deployment", ["web-5d-abcde"], True)


def test_a_ring_of_owners_is_followed_once(why):
    one, other = owner("Job", "one"), owner("Job", "other")
    assert why("job/one", owned(one, other), owned(other, one), owned(pod("p", 64), other)).startswith("NeverFits")


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("deploy/wbe", "no Deployment named wbe in namespace default; did you mean web?"),
        ("deplyo/web", "did you mean deploy?"),
        ("job/web", "no Job named web"),
        ("wbe", "did you mean web?"),
        ("-n team deploy/web", "there is one in default (use -n)"),
        ("a/b/c", "is not NAME or KIND/NAME"),
        ("job/", "is not NAME or KIND/NAME"),
    ],
)
def test_what_is_not_there_gets_a_hint(why, target, words):
    assert words in why(target, *DEPLOYMENT)


@pytest.mark.parametrize(
    ("raw", "begins"),
    [
        (owner("Job", "a", spec={"suspend": True}), "Suspended: Job default/a is suspended"),
        (owner("PyTorchJob", "a", "kubeflow.org/v1", spec={"runPolicy": {"suspend": True}}), "Suspended: "),
        (owner("RayJob", "a", "ray.io/v1", spec={"suspend": "x"}, status={"failed": []}), "NoPods: "),
        (owner("Job", "a"), "NoPods: Job default/a has no live pod"),
        (owner("Job", "a", status={"failed": 2}), "NoPods: Job default/a has no live pod, after 2 failures"),
        (owner("Job", "a", status={"conditions": [{"type": "Complete", "status": "True"}]}), "Not waiting: "),
        (owner("Deployment", "a", spec={"replicas": 0}), "Not waiting: Deployment default/a wants no pods"),
        (owner("CronJob", "a"), "Not waiting: CronJob default/a has no Job that runs"),
    ],
)
def test_an_owner_with_no_pod(why, raw, begins):
    assert why("a", raw).startswith(begins)


def half_made(name):
    job = owner("Job", name, spec={"parallelism": 4})
    message = (
        f'Error creating: pods "{name}-2-x" is forbidden: exceeded quota: gpus, '
        f"requested: {QUOTA}=8, used: {QUOTA}=32, limited: {QUOTA}=32"
    )
    members = [owned(pod(f"{name}-{number}-abcde", 8, annotations=FOUR), job) for number in range(2)]
    return [job, event(job, "FailedCreate", message), *members]


def quota(hard):
    fields = {"spec": {"hard": {QUOTA: hard}}, "status": {"used": {QUOTA: 32}}}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}, **fields}


@pytest.mark.parametrize("target", ["job/a", "a", "podgroup/a", "pod/a-0-abcde"])
def test_two_gangs_that_share_a_quota_name_it_and_each_other(why, target):
    printed = why(target, *half_made("a"), *half_made("b"), quota(32), running("cpu-only", 0, "n1"))
    first = printed.splitlines()[0]
    assert first.startswith("CreateRefused: gang default/a has 2 of 4 members: ResourceQuota gpus")
    assert first.endswith("shared with gang default/b")
    assert "Remedy: Delete or suspend gang default/b" in printed
    assert "Create the missing pods" not in printed


def test_a_refusal_that_is_past_is_not_blamed(why):
    job, refusal, *members = half_made("a")
    assert "no longer in the way" in why("a", job, refusal, *members, quota(64))
    complete = [*members, *(owned(pod(f"more{number}", 8, annotations=FOUR), job) for number in range(2))]
    assert why("job/a", job, refusal, *complete).startswith("Starting")
    made_again = {**job, "metadata": {"name": "a", "uid": "another"}}
    assert why("job/a", made_again, refusal).startswith("NoPods")
    assert why("", owner("Job", "other", spec={"parallelism": 0}), refusal).startswith("Nothing waits")


def test_pods_that_were_never_made_are_explained_at_every_level(why):
    deployment, replica_set, _ = DEPLOYMENT
    message = 'pods "web-5d-x" is forbidden: maximum cpu usage per Container is 2, but limit is 4'
    failure = {"conditions": [{"type": "ReplicaFailure", "status": "True", "message": message}]}
    told = "ReplicaSet default/web-5d cannot create its pods: the API server answers: maximum cpu usage"
    for trace in ([replica_set, event(replica_set, "FailedCreate", message)], [{**replica_set, "status": failure}]):
        assert why("deploy/web", deployment, *trace).startswith(f"CreateRefused: {told}")
        assert told in why("-A", deployment, *trace)


@pytest.mark.parametrize(
    ("maker", "begins"),
    [
        (owner("Job", "a", spec={"parallelism": 8, "completions": 1}), "NeverComplete: "),
        (owner("StatefulSet", "a", spec={"replicas": 4}), "NeverComplete: "),
        (owner("StatefulSet", "a", spec={"replicas": 4, "podManagementPolicy": "Parallel"}), "TooFewMembers: "),
    ],
)
def test_an_owner_that_never_makes_enough_pods_is_blamed(why, maker, begins):
    assert why("a", maker, owned(pod("a-0", 1, annotations=FOUR), maker)).startswith(begins)


def test_a_pod_group_learns_of_the_job_that_cannot_fill_it(why):
    job = owner("Job", "j", spec={"template": {"metadata": pod("", group="g")["metadata"]}})
    printed = why("podgroup/g", pod_group("g", 2), job, event(job, "FailedCreate", "no service account"))
    assert printed.startswith("CreateRefused: gang default/g has 0 of 2 members")


JOB = owner("Job", "train", status={"failed": 2})
VICTIMS = orjson.dumps({"at": format_time(NOW - 20), "victims": {"gone": "default/train-0-abcde"}}).decode()
URGENT = running("urgent", 8, "n1", namespace="team")
URGENT["metadata"]["uid"] = "u-1"
DISRUPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def preempted(message, name="train-0-abcde", ago=20, **fields):
    return event(pod(name), "Preempted", message, ago=ago) | fields


@pytest.mark.parametrize(
    ("traces", "by"),
    [
        ([preempted("Evicted to make room for gang team/big")], "gang team/big"),
        ([preempted("Preempted by pod u-1 on node n1"), URGENT], "pod team/urgent"),
        ([preempted("Preempted by pod u-2 on node n1", related={"namespace": "team", "name": "x"})], "pod team/x"),
        ([pod_group("big", 1, namespace="team", annotations={"gangway.dev/victims": VICTIMS})], "gang team/big"),
        (
            [owned(pod("any", nodeName="n1"), JOB) | {"status": {"phase": "Failed", "conditions": [DISRUPTED]}}],
            "a pod of higher priority",
        ),
    ],
)
def test_a_job_between_attempts_names_its_preemptor(why, traces, by):
    for target, known in (("job/train", [JOB]), ("train", [JOB]), ("job/train", []), ("train", [])):
        assert why(target, *known, *traces).startswith(f"Preempted: Job default/train lost 1 pod to preemption by {by}")


def test_a_preemption_is_still_told_once_there_are_new_pods(why):
    objects = JOB, preempted("Evicted to make room for gang team/big"), owned(pod("train-0-fghij", 64), JOB)
    for target in ("job/train", "pod/train-0-fghij"):
        printed = why(target, *objects)
        assert printed.startswith("NeverFits")
        assert "Warning Preempted: Job default/train lost 1 pod to preemption by gang team/big, 20s ago" in printed
    assert "pod default/train-0-abcde was preempted by gang team/big" in why("pod/train-0-abcde", *objects)


def test_an_old_preemption_or_anothers_is_not_told(why):
    others = preempted("x", "train-2-abcde"), preempted("x", "train-big-0-abcde"), owner("Job", "train-2")
    assert why("job/train", JOB, preempted("x", ago=7200), *others).startswith("NoPods")


def test_a_long_name_is_recognized_in_the_cut_name_of_its_pod(why):
    name = "x" * 60
    assert why(name, owner("Job", name), preempted("x", f"{name[:55]}-0-abcde")).startswith("Preempted")


def test_a_mistyped_key_is_told_whether_or_not_the_pods_wait(why):
    typo, job = {"gangway.dev/minmember": "4"}, owner("Job", "typo")
    pods = [owned(raw, job) for raw in (running("a", 32, "n1", annotations=typo), pod("b", 8, annotations=typo))]
    for target in ("job/typo", "pod/a", "pod/b", "", "-A"):
        printed = why(target, job, *pods)
        assert printed.count("Warning UnknownAnnotation: ") == 1
        assert "gangway.dev/minmember and ignores it; the nearest known key is gangway.dev/min-member" in printed


def test_an_annotation_on_the_job_in_place_of_its_template_is_told(why):
    job = owner("Job", "a", spec={"template": {}})
    job["metadata"]["annotations"] = FOUR
    assert "gangway.dev/min-member has no effect on the Job itself" in why("a", job, owned(running("p", 1, "n1"), job))
