"""Reservations, time limits and rotation, behind the real scheduler.

A reservation is booked for an hour from now, and brought forward once all is in place, so no step races its start.
"""

import time
from datetime import datetime
from itertools import groupby

import orjson
import pytest

from extender.memory.objects import GPU, node, pod, pod_group
from tests.explain.rig import gangway, workload
from tests.kit.builders.quotas import quota
from tests.kit.harness import ApiError

pytestmark = pytest.mark.usefixtures("quota_crd")

LIMIT = "gangway.dev/time-limit"
INTERRUPTIBLE = {"gangway.dev/interruptible": "true"}
EVICTION_IS_NO_FAILURE = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
GRACE = 30  # a pod's default. The stand-in kubelet takes none of it, which leaves that long for a slow machine.


def job(name, size, gpus, annotations, spec=None, **options):
    """A gang that fails for good at its first failure."""
    spec = {"completions": size, "backoffLimit": 0, **(spec or {})}
    annotations = {"gangway.dev/min-member": str(size), **annotations}
    return workload("Job", name, gpus, size=size, spec=spec, annotations=annotations, restartPolicy="Never", **options)


def reserve(stage, name, *flags):
    """Returns the answer, once Gangway goes by the new times."""
    result = gangway("reserve", name, *flags, f"--kubeconfig={stage.plane.kubeconfig}")
    assert result.exit_code == 0, result.output
    spec = stage.api.get("reservations", name)["spec"]
    stage.wait_until(lambda: on_calendar(stage, name).get("end") == spec["end"], f"Gangway has {name}")
    return result.stdout


def on_calendar(stage, name):
    return next((each for each in stage.gangway.get("/api/v1/calendar")["items"] if each["name"] == name), {})


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def booked(stage, name, edge):
    return moment(stage.api.get("reservations", name)["spec"][edge])


def condition(raw, kind):
    return next((each for each in raw["status"].get("conditions", ()) if each["type"] == kind), {})


def bound_at(stage, name, namespace="default"):
    return moment(condition(stage.api.get("pods", name, namespace), "PodScheduled")["lastTransitionTime"])


def running(stage, labels=""):
    """Pod name to node name, in all namespaces."""
    pods = stage.api.list("pods", labels=labels, fields="status.phase=Running")
    return {raw["metadata"]["name"]: raw["spec"]["nodeName"] for raw in pods}


def wait_running(stage, *names):
    """Returns their nodes."""
    __tracebackhide__ = True
    stage.play_until(lambda: running(stage).keys() >= set(names), f"{names} run")
    return [running(stage)[name] for name in names]


def deadline_of(stage, name, namespace="default"):
    return stage.api.get("pods", name, namespace)["spec"].get("activeDeadlineSeconds")


@pytest.mark.one_version
def test_a_rack_drains_itself_for_maintenance_while_short_work_uses_it(stage):
    api, rack = stage.api, ("-l", "rack=a", "--maintenance")
    stage.add_nodes(*(node(name, 4, labels={"rack": name[0]}) for name in ("a1", "a2", "b1")))
    assert "a1, a2" in reserve(stage, "pdus", "--from=+1h", "--for=4h", *rack)

    api.create(pod("elsewhere", 4))
    assert wait_running(stage, "elsewhere") == ["b1"]
    api.create_all([pod("endless", 2), pod("too-long", 2, annotations={LIMIT: "2h"})])
    waiting = ["endless", "too-long", *stage.submit("train", 2, 2)]
    for name in waiting:
        assert "maintenance pdus" in stage.wait_refused(name, "RoomReserved")

    api.create(pod("guest", 4, annotations=INTERRUPTIBLE))
    short = stage.submit("short", 2, 2, group={"annotations": {LIMIT: "30m"}})
    assert set(wait_running(stage, "guest", *short)) == {"a1", "a2"}
    assert [deadline_of(stage, name) for name in ("guest", *short)] == [None, 1800, 1800]

    # Only its limit ends this one.
    api.create(pod("brief", 4, annotations={LIMIT: "2s"}))
    stage.kubelet.succeed(*short)
    stage.play_until(lambda: api.get("pods", "brief")["status"].get("reason") == "DeadlineExceeded", "it is stopped")
    stage.wait_status("pdus", "reservations", phase="Planned", kept="yes")
    assert not stage.evictions()

    reserve(stage, "pdus", f"--from=+{GRACE + 8}s", "--for=4h", *rack)
    stage.wait_event("guest", "Recalled", "maintenance pdus", "pods")
    stage.play_until(lambda: running(stage) == {"elsewhere": "b1"}, "the rack is empty")
    assert time.time() < booked(stage, "pdus", "start")
    api.create(pod("guest-again", 4, annotations=INTERRUPTIBLE))
    stage.wait_refused("guest-again", "RoomReserved")

    reserve(stage, "pdus", "--from=now", "--for=3h", *rack)
    stage.wait_status("pdus", "reservations", phase="Active", kept="yes")
    api.create(pod("late", 1, annotations={LIMIT: "1s"}))
    stage.wait_refused("late", "RoomReserved")
    stage.delete("late", "guest-again")

    reserve(stage, "pdus", "--from=now", "--for=2s", *rack)
    assert set(wait_running(stage, *waiting)) == {"a1", "a2"}
    assert min(bound_at(stage, name) for name in waiting) >= booked(stage, "pdus", "end")
    stage.wait_status("pdus", "reservations", phase="Ended")
    assert stage.evictions() == ["guest"]


@pytest.mark.one_version
def test_a_teams_reservation_starts_on_time_on_a_busy_cluster_across_a_restart(stage):
    api, amount = stage.api, ("--team=vision", f"--amount={GPU}=8")
    stage.add_nodes(n1=4, n2=4, n3=4)
    stage.occupy("n1", gpus=4)
    ending = [name for each in ("n2", "n3") for name in stage.occupy(each, gpus=4, activeDeadlineSeconds=1200)]
    backlog = [*stage.submit("other", 2, 2), "lone"]
    api.create_all([pod("lone", 1), pod("theirs", 1, namespace="speech")])
    stage.wait_reason("other", "NoRoom")

    def backlog_waits():
        for name in backlog:
            assert "reservation deadline" in stage.wait_refused(name, "RoomReserved")
        stage.wait_refused("theirs", "RoomReserved", "speech")

    assert "n2, n3" in reserve(stage, "deadline", "--from=+1h", "--for=4h", *amount)
    stage.wait_status("deadline", "reservations", kept="yes", nodes=["n2", "n3"])
    stage.kubelet.succeed(*ending)
    backlog_waits()
    api.create(pod("guest", 4, annotations=INTERRUPTIBLE))
    wait_running(stage, "guest")
    consent = condition(api.get("pods", "guest"), "gangway.dev/Interruptible")
    assert orjson.loads(consent["message"])["lentBy"] == ["reservation deadline"]

    # What it agreed to holds for a new process, although the mark is gone.
    api.patch("pods", "guest", {"metadata": {"annotations": dict.fromkeys(INTERRUPTIBLE)}})
    team = [f"paper{number}" for number in range(2)]
    api.create(pod_group("paper", 2, namespace="vision"))
    api.create_all(pod(name, 4, group="paper", namespace="vision") for name in team)
    stage.restart_gangway()
    stage.wait_until(lambda: stage.gangway.get("/api/v1/gangs/vision/paper").get("reason"), "the team's gang waits")
    stage.stays_unbound(*backlog)
    assert on_calendar(stage, "deadline")["nodes"] == ["n2", "n3"] and not stage.evictions()

    reserve(stage, "deadline", f"--from=+{GRACE + 3}s", "--for=4h", *amount)
    start = booked(stage, "deadline", "start")
    stage.wait_until(stage.terminating, "the guest is told to go")
    assert moment(api.get("pods", "guest")["metadata"]["deletionTimestamp"]) >= start - 1, "it had time left"
    assert sorted(wait_running(stage, *team)) == ["n2", "n3"]
    assert max(bound_at(stage, name, "vision") for name in team) <= start
    assert running(stage).keys() == {"on-n1-0", *team} and stage.evictions() == ["guest"]

    stage.kubelet.succeed(*team, namespace="vision")
    backlog_waits()
    api.delete("reservations", "deadline")
    wait_running(stage, *backlog)


def test_two_interruptible_jobs_take_turns_and_one_that_would_fail_is_not_stopped(stage):
    stage.start_controllers(["job"], wait=False)
    stage.add_nodes(*(node(name, 2, labels={"pool": name[0]}) for name in ("x1", "x2", "y1", "y2")))
    marks, policy = INTERRUPTIBLE | {LIMIT: "2s"}, {"podFailurePolicy": EVICTION_IS_NO_FAILURE}
    in_x, in_y = ({"nodeSelector": {"pool": pool}} for pool in "xy")
    stage.api.create_all([job("a", 2, 2, marks, policy, **in_x), job("frail", 2, 2, marks, **in_y)])
    stage.play_until(lambda: len(running(stage)) == 4, "both pools are full")
    frail = running(stage, "job-name=frail")
    stage.wait_event("frail", "NotInterruptible", "podFailurePolicy", "jobs")

    stage.api.create_all([job("b", 2, 2, marks, policy, **in_x), job("hopeful", 2, 2, marks, policy, **in_y)])

    def turns():
        names = (each.path.split("/")[-2] for each in stage.proxy.seen("POST", "/pods/[ab]-.*/binding$"))
        return [(name, len(set(pods))) for name, pods in groupby(names, lambda name: name[0])]

    stage.play_until(lambda: len(turns()) > 3, "each has had two turns")
    assert turns()[:3] == [("a", 2), ("b", 2), ("a", 2)]
    for name in "ab":
        stage.wait_event(name, "Rotated", resource="jobs")
        status = stage.api.get("jobs", name)["status"]
        assert not (status.get("failed") or status.get("conditions") or status["uncountedTerminatedPods"]), status
    assert running(stage, "job-name=frail") == frail and not frail.keys() & set(stage.evictions())
    assert not any(raw["spec"].get("activeDeadlineSeconds") for raw in stage.api.list("pods"))
    stage.wait_reason("hopeful", "NoRoom")


def test_a_time_limit_becomes_a_deadline_that_nobody_can_raise(stage):
    api = stage.api
    stage.start_controllers(["job"], wait=False)
    api.create(quota("vision", 8, **{"default-time-limit": "4h", "max-time-limit": "2d"}))
    stage.add_nodes(n1=8)
    stage.wait_until(lambda: api.get("elasticquotas", "q", "vision").get("status"), "Gangway has the quota")
    queued = job("queued", 2, 1, {})
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/max-exec-time-seconds": "600"}
    api.create_all(
        [
            queued,
            pod("marked", 1, annotations={LIMIT: "1h30m"}),
            pod("sooner", 1, annotations={LIMIT: "1h30m"}, activeDeadlineSeconds=900),
            pod("unlimited", 1),
            pod("silent", 1, namespace="vision"),
            pod("no-devices", namespace="vision"),
            pod("greedy", 1, namespace="vision", annotations={LIMIT: "3d"}),
        ]
    )

    def deadlines():
        pods = api.list("pods", fields="spec.nodeName!=")
        names = (raw["metadata"].get("labels", {}).get("job-name", raw["metadata"]["name"]) for raw in pods)
        return sorted(zip(names, (raw["spec"].get("activeDeadlineSeconds", 0) for raw in pods), strict=True))

    assert stage.wait_until(lambda: len(found := deadlines()) == 7 and found, "all but one are bound") == [
        ("marked", 5400),
        ("no-devices", 0),
        ("queued", 600),
        ("queued", 600),
        ("silent", 4 * 3600),
        ("sooner", 900),
        ("unlimited", 0),
    ]
    for longer in (5401, None):
        with pytest.raises(ApiError, match=r"422.*activeDeadlineSeconds"):
            api.patch("pods", "marked", {"spec": {"activeDeadlineSeconds": longer}})

    assert "3d, and quota vision/q allows 2d" in stage.wait_refused("greedy", "OverTimeLimit", "vision")
    assert deadline_of(stage, "greedy", "vision") is None
    api.patch("pods", "greedy", {"metadata": {"annotations": {LIMIT: "2d"}}}, "vision")
    stage.wait_bound("greedy", namespace="vision")
    assert deadline_of(stage, "greedy", "vision") == 2 * 86400


@pytest.mark.serving({"claims": {"afterSeconds": 0}})
def test_a_claim_is_recorded_once_and_survives_a_restart(stage):
    stage.add_nodes(n1=4)
    last = stage.occupy("n1", activeDeadlineSeconds=3600)
    members = stage.submit("big", 4)  # each fits by itself, so every retry reaches filter

    def records():
        found = (condition(raw, "gangway.dev/Claim") for raw in stage.api.list("pods"))
        return [each["message"] for each in found if each]

    def tries():
        return stage.gangway.metric("gangway_verb_duration_seconds_count", verb="filter")

    def written():
        return stage.api.list("pods"), len(stage.proxy.writes())

    def is_quiet():
        # An older scheduler retries whatever an extender refused after each backoff, with or without a claim.
        before, most = written(), tries() + (0 if stage.plane.minor >= 34 else 2 * len(members))
        stage.stays(lambda: written() == before and tries() <= most, "no pod is written or woken", 3)
        return True

    (record,) = stage.wait_until(records, "the claim is recorded")
    assert orjson.loads(record)["nodes"] == ["n1"]
    stage.wait_refused(members[0], "NoRoom")
    stage.wait_until(is_quiet, "the scheduler rests for longer than its backoff")

    stage.gangway.kill()
    stage.api.create(pod("small", 1))
    stage.gangway.start()
    stage.wait_refused("small", "RoomHeld")
    stage.wait_until(is_quiet, "the scheduler rests again")
    assert records() == [record]
    assert sum(b"gangway.dev/Claim" in each.body for each in stage.proxy.writes()) == 1

    stage.delete(*last)
    assert stage.wait_bound(*members) == stage.placements()
