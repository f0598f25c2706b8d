"""What `why`, `fit` and `doctor` say of reservations, time limits and claims. It is Wednesday 07:13 in Tokyo."""

import orjson
import pytest

from extender.memory.objects import node, pod
from extender.objects.pods import format_time
from extender.objects.reservations import GKE_MAINTENANCE
from tests.explain import fitting
from tests.explain.fitting import workload
from tests.explain.rig import NOW, aged, gang, gangway, refused, running, snapshot_of
from tests.kit.builders.bookings import reservation, with_condition
from tests.kit.builders.operators import ALL, custom, job_set, replicated
from tests.kit.builders.quotas import quota

pytestmark = pytest.mark.usefixtures("in_tokyo")

HOUR = 3600
LIMIT, KUEUES_LIMIT = "gangway.dev/time-limit", "kueue.x-k8s.io/max-exec-time-seconds"
INTERRUPTIBLE = {"gangway.dev/interruptible": "true"}
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FAIL_ON_ERROR = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}


def nodes():
    return [node("n1", 8), node("n2", 8)]


def limited():
    return [*nodes(), quota("default", 8, **{"default-time-limit": "4h", "max-time-limit": "2d"})]


def controlled(raw, kind, name):
    version = "batch/v1" if kind == "Job" else "apps/v1"
    reference = {"apiVersion": version, "kind": kind, "name": name, "uid": f"default/{name}", "controller": True}
    return raw | {"metadata": raw["metadata"] | {"ownerReferences": [reference]}}


@pytest.fixture
def ask(saved):
    """The printed text of a command."""
    return lambda cluster, *arguments: gangway(*arguments, saved(snapshot_of(*cluster))).stdout


@pytest.fixture
def fit(saved):
    return lambda cluster, *new, flags=(): fitting.fit(saved, new, *cluster, flags=flags).stdout


@pytest.fixture(params=["why", "fit"])
def told(request, ask, fit):
    """Of the work `w`, while it waits or before it is submitted."""
    return lambda cluster, *work: (
        fit(cluster, *work) if request.param == "fit" else ask([*cluster, *work], "why", "-v", "w")
    )


@pytest.mark.parametrize("is_gang", [False, True], ids=["pod", "gang"])
@pytest.mark.parametrize(("teams", "named"), [([], "maintenance thursday"), (["vision"], "reservation thursday")])
def test_the_reservation_in_the_way_is_named_with_its_times_in_the_readers_zone(told, is_gang, teams, named):
    cluster = [*nodes(), reservation("thursday", NOW + HOUR, 4 * HOUR, teams=teams)]
    text = told(cluster, *(gang("w", [8, 8]) if is_gang else [pod("w", 1, annotations={LIMIT: "2h"})]))
    assert f"RoomReserved: {'gang' if is_gang else 'pod'} default/w would run into {named}\n" in text
    assert "Reserved from: Wed 2023-11-15 08:13 JST\n" in text and "Reserved until: Wed 2023-11-15 12:13 JST\n" in text
    assert "Starts about 2023-11-15 12:14 JST" in text
    assert f"{LIMIT} that ends before" in text and "gangway.dev/interruptible" in text


def test_json_has_the_reservations_times_in_utc(saved):
    result = fitting.fit(saved, [pod("w", 1)], *nodes(), reservation("thursday", NOW + HOUR, 4 * HOUR))
    times = {"reservedFrom": "2023-11-14T23:13:20Z", "reservedUntil": "2023-11-15T03:13:20Z"}
    assert result.codes == ["RoomReserved"]
    assert result.first["reason"]["evidence"].items() >= {"reservation": "thursday", **times}.items()


@pytest.mark.parametrize("marks", [{LIMIT: "45m"}, INTERRUPTIBLE], ids=["limit", "interruptible"])
def test_following_the_remedy_lets_work_into_reserved_room(fit, marks):
    cluster = [*nodes(), reservation("thursday", NOW + HOUR, 4 * HOUR)]
    assert fit(cluster, pod("w", 1, annotations=marks)).startswith("Would start:")


def test_a_reservation_is_not_blamed_for_work_that_would_not_fit_anyway(told):
    text = told([*nodes(), reservation("thursday", NOW + HOUR, 4 * HOUR)], pod("w", 16))
    assert "NeverFits" in text and "thursday" not in text


def test_once_maintenance_has_begun_neither_a_limit_nor_the_mark_is_advised(told):
    text = told([*nodes(), reservation("thursday", NOW - HOUR, 4 * HOUR)], pod("w", 1))
    assert "RoomReserved" in text and LIMIT not in text and "interruptible" not in text


@pytest.mark.parametrize(
    "announcing",
    [with_condition(node("n1", 8), "MaintenancePlanned"), node("n1", 8, labels={GKE_MAINTENANCE: str(NOW + HOUR)})],
    ids=["condition", "label"],
)
def test_maintenance_that_a_node_announces_is_no_pod(told, announcing):
    text = told([announcing], pod("w", 1))
    assert "RoomReserved: pod default/w would run into maintenance node/n1\n" in text
    assert "pods that never end" not in text and "scaled down" not in text


@pytest.mark.parametrize(
    "work",
    [
        [pod("w", 1, annotations={LIMIT: "3d"})],
        [pod("w", 1, activeDeadlineSeconds=72 * HOUR)],
        [pod("w", 1, labels={KUEUES_LIMIT: str(72 * HOUR)})],
        gang("w", [1, 1], group={"annotations": {LIMIT: "72h"}}),
    ],
    ids=["annotation", "deadline", "Kueue's label", "PodGroup"],
)
def test_work_over_its_teams_maximum_is_told_both_figures(told, work):
    text = told(limited(), *work)
    assert "OverTimeLimit: " in text and "default/w asks to run for 3d, and quota default/q allows 2d\n" in text
    assert "More nodes would help: no\n" in text and "Ask for 2d or less" in text


def test_fit_reads_kueues_label_on_a_job_and_on_a_job_set(saved):
    labels, job = {KUEUES_LIMIT: str(72 * HOUR)}, workload("Job", "j", 1)
    job["metadata"]["labels"] = labels
    result = fitting.fit(saved, [job, job_set(replicated("a", restartPolicy="Never"), labels=labels)], *limited())
    assert (result.exit_code, result.codes) == (1, ["OverTimeLimit"] * 2)


def test_a_limit_that_cannot_be_read_is_quoted(told):
    text = told(nodes(), pod("w", 1, annotations={LIMIT: "soon"}))
    assert "InvalidTimeLimit" in text and "'soon'" in text and "45m, 1h30m or 2d" in text


@pytest.mark.parametrize(("limits", "given"), [({"default-time-limit": "4h"}, "4h"), ({}, "2d")])
def test_fit_notes_the_limit_that_work_gets_without_asking(fit, limits, given):
    text = fit([*nodes(), quota("default", 8, **limits, **{"max-time-limit": "2d"})], pod("w", 1))
    assert text.startswith("Would start:")
    assert f"Note: pod default/w would be stopped after {given}, the time limit that its quota gives it\n" in text


@pytest.mark.parametrize(
    "work",
    [
        pytest.param(pod("w", 1, annotations={LIMIT: "1d"}), id="own limit"),
        pytest.param(pod("w", 1, annotations=INTERRUPTIBLE), id="interruptible"),
        pytest.param(pod("w"), id="no devices"),
        pytest.param(pod("w", 1, activeDeadlineSeconds=600), id="own deadline"),
        pytest.param(workload("Job", "w", 1, spec={"activeDeadlineSeconds": 600}), id="Job's"),
        pytest.param(pod("w", 1, annotations={LIMIT: "3d"}), id="would not start"),
    ],
)
def test_fit_has_no_such_note_for_work_that_its_quota_would_not_stop(fit, work):
    text = fit(limited(), work)
    assert text.startswith("Would ") and "would be stopped" not in text


def interruptible(kind, **spec):
    job = workload("Job", "w", 1, size=2, annotations=ALL | INTERRUPTIBLE, spec=spec)
    if kind == "CronJob":
        return custom("batch/v1", kind, "w", {"schedule": "0 * * * *", "jobTemplate": {"spec": job["spec"]}})
    return job if kind == "Job" else job_set({"name": "a", "template": {"spec": job["spec"]}})


@pytest.mark.parametrize("kind", ["Job", "CronJob", "JobSet"])
@pytest.mark.parametrize(
    ("spec", "survives"),
    [
        ({"backoffLimit": 0}, False),
        ({"backoffLimit": 1}, False),
        ({"backoffLimit": 2}, True),
        ({"backoffLimit": 0, "podFailurePolicy": {"rules": [IGNORE, FAIL_ON_ERROR]}}, True),
        ({"podFailurePolicy": {"rules": [FAIL_ON_ERROR, IGNORE]}}, False),
    ],
    ids=["no retry", "too few retries", "enough retries", "the rule", "the rule too late"],
)
def test_fit_says_what_a_job_lacks_to_be_interruptible(fit, kind, spec, survives):
    text = fit(nodes(), interruptible(kind, **spec))
    assert text.startswith("Would start:")
    for said in ("has no effect, since its Job could fail for good", "podFailurePolicy", "DisruptionTarget"):
        assert (said in text) != survives
    reserved = fit([*nodes(), reservation("thursday", NOW + HOUR, HOUR)], interruptible(kind, **spec))
    assert ("RoomReserved" in reserved) != survives


@pytest.mark.parametrize("target", ["job/w", "w-0"])
@pytest.mark.parametrize("runs", [False, True], ids=["waiting", "running"])
def test_why_warns_of_a_job_that_is_marked_in_vain(ask, target, runs):
    marks = ALL | INTERRUPTIBLE
    pods = (running(it, 1, "n1", annotations=marks) if runs else pod(it, 9, annotations=marks) for it in ("w-0", "w-1"))
    cluster = [*nodes(), interruptible("Job", backoffLimit=0), *(controlled(raw, "Job", "w") for raw in pods)]
    text = ask(cluster, "why", target)
    assert text.count("Warning NotInterruptible: ") == 1
    assert "Remedy: Begin the Job's podFailurePolicy with a rule that ignores the condition DisruptionTarget." in text


def test_a_member_without_the_mark_is_named(told):
    group, marked, _ = gang("w", [1, 1], annotations=INTERRUPTIBLE)
    text = told(nodes(), group, marked, pod("w2", 1, group="w"))
    assert "since member w2 is not marked" in text and "Mark every member, or the PodGroup." in text


def test_the_mark_has_no_effect_without_preemption(fit, tmp_path):
    (config := tmp_path / "gangway.yaml").write_text("preemption: {mode: off}")
    text = fit(nodes(), pod("w", 1, annotations=INTERRUPTIBLE), flags=[f"--config={config}"])
    assert "since preemption.mode is off" in text and "Ask an administrator" in text


def long_waiting(claim=None):
    """A gang that needs both nodes. `claim` is what the service has recorded on a member."""
    group, *members = (aged(raw, 10 * HOUR) for raw in gang("big", [8, 8]))
    members = [refused(raw, "Insufficient nvidia.com/gpu") for raw in members]
    if claim:
        record = {"type": "gangway.dev/Claim", "status": "True", "message": orjson.dumps(claim).decode()}
        members[0]["status"]["conditions"].append(record)
    return [group, *members]


def test_a_paused_claim_names_the_pod_and_what_would_end_it(ask):
    paused = long_waiting({"pausedUntil": format_time(NOW + 14 * HOUR), "idled": True})
    cluster = [*nodes(), running("notebook", 1, "n1"), *paused]

    why = ask(cluster, "why", "-v", "big")
    assert "Claim paused: " in why and "Claims again at: Wed 2023-11-15 21:13 JST\n" in why
    assert "it waits for pods of unknown end: default/notebook" in why
    assert "Remedy: Have default/notebook ended or given an activeDeadlineSeconds" in why

    doctor = ask(cluster, "doctor")
    assert "Warning EndlessPodInTheWay: gang default/big waits for default/notebook" in doctor
    assert "idled too much" in doctor and "Waiting since: Tue 2023-11-14 21:13 JST\n" in doctor
    assert "activeDeadlineSeconds" in doctor and "gangway.dev/max-time-limit" in doctor


def test_a_claim_that_stands_is_no_cause_for_a_warning(ask):
    cluster = [*nodes(), running("notebook", 1, "n1"), *long_waiting()]
    why = ask(cluster, "why", "-v", "big")
    assert "Claimed nodes: n1, n2\n" in why and "Claim paused" not in why
    assert "EndlessPodInTheWay" not in ask(cluster, "doctor")


@pytest.mark.parametrize("kind", ["ReplicaSet", "StatefulSet"])
def test_a_pod_that_never_ends_is_named_with_what_would_move_it(ask, fit, kind):
    cluster = [*nodes(), controlled(running("web-0", 1, "n1"), kind, "web")]
    for text in (ask([*cluster, *long_waiting()], "why", "-v", "big"), fit(cluster, *gang("big", [8, 8]))):
        assert "it needs the room of pods that never end: default/web-0" in text and "Claimed" not in text
        assert "Remedy: Have default/web-0 moved, scaled down or marked gangway.dev/interruptible" in text

    doctor = ask([*cluster, *long_waiting()], "doctor")
    assert "Warning EndlessPodInTheWay: gang default/big waits for default/web-0" in doctor
    assert "no nodes drain for it" in doctor and "Remedy: Move them" in doctor


def test_work_that_waits_for_a_rotation_is_told_whose_turn_it_is(told):
    text = told([node("n1", 8), running("trainer", 8, "n1", annotations=INTERRUPTIBLE)], pod("w", 8))
    assert "After the turn of: default/trainer\n" in text and "about" in text
