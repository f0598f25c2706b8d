"""Retries go elsewhere, and suspect nodes come last."""

import pytest

from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from extender.objects.incidents import is_a_problem
from extender.objects.pods import format_time
from tests.kit.builders.troubles import REJECTED, condition, crashed, rejected_for, restarted
from tests.kit.rigs.calendar import DAY, HOUR
from tests.kit.rigs.hardware import Hardware, nodes

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def where(model, name, gpus=1, **options):
    """Where new work goes. It is ended again."""
    model.submit(name, gpus, **options)
    placed = sorted(raw["spec"].get("nodeName") for raw in model.pods(name))
    model.end(name)
    return placed


def blink(model, name):
    model.kill(name)
    model.advance(60)
    model.revive(name)


@pytest.mark.parametrize("members", [0, 2])
def test_after_one_rejection_everybodys_work_goes_elsewhere(members):
    model = Hardware(**nodes(2))
    model.kubelet.reports["n1"] = REJECTED
    assert where(model, "first", team="a") == ["n1"]
    assert {host for n in range(17) for host in where(model, f"w{n}", members=members, team="b")} == {"n2"}
    assert model.suspects() == {"n1": "RejectedPods"}


@pytest.mark.parametrize("members", [0, 2])
def test_suspicion_keeps_nobody_off_the_last_free_node(members):
    model = Hardware(**nodes(2))
    blink(model, "n1")
    model.submit("full", 8)
    assert (model.running(), set(where(model, "w", members=members))) == ({"full": ["n2"]}, {"n1"})


def test_it_outweighs_a_pods_own_preference_and_a_gangs_wish_to_be_compact():
    model = Hardware()
    model.add(
        *(node(f"{rack}{n}", 8, labels={"network.topology.nvidia.com/leaf": rack}) for rack in "ab" for n in (1, 2))
    )
    model.advance(700)
    for name in ("a1", "b1"):
        blink(model, name)
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a1"]}]}
    affinity = {"nodeAffinity": {PREFERRED: [{"weight": 100, "preference": term}]}}
    assert where(model, "w", affinity=affinity)[0] in ("a2", "b2")
    assert where(model, "g", 8, members=2) == ["a2", "b2"]
    model.advance(DAY)  # what has faded no longer tears a gang apart
    assert where(model, "h", 8, members=2) in (["a1", "a2"], ["b1", "b2"])


def test_a_lone_pod_is_sent_past_a_sample_of_suspects():
    model = Hardware(**nodes(150))
    for number in range(1, 121):
        model.node(f"n{number}", condition("KernelDeadlock"))
    assert int(where(model, "w")[0][1:]) > 120


def test_work_remembers_for_a_day_for_each_member_and_takes_the_oldest_incident_first():
    model = Hardware(**nodes(6))
    blink(model, "n2")
    model.advance(2 * DAY)
    blink(model, "n1")
    model.advance(DAY + HOUR)
    assert (model.suspects(), where(model, "lone", 8)) == ({}, ["n1"])
    assert where(model, "two", 8, members=2) == ["n2", "n3"]
    assert where(model, "five", 8, members=5) == ["n2", "n3", "n4", "n5", "n6"]


@pytest.mark.parametrize(
    ("trouble", "over", "cause"),
    [
        (condition("KernelDeadlock"), condition("KernelDeadlock", "False"), "ProblemCondition"),
        ({"status": {"allocatable": {GPU: "7"}}}, {"status": {"allocatable": {GPU: "8"}}}, "LostDevice"),
        ({"status": {"allocatable": {GPU: "7"}, "capacity": {GPU: "7"}}}, {}, "LostDevice"),
    ],
)
def test_what_a_node_shows_counts_at_once_and_for_a_day_after_a_change_of_leader(trouble, over, cause):
    model = Hardware(**nodes(2))
    model.node("n1", trouble)
    assert (model.suspects(), where(model, "w")) == ({"n1": cause}, ["n2"])
    model.advance(HOUR)
    model.node("n1", over)
    model.restart_extender()
    assert (model.suspects(), where(model, "v")) == ({"n1": cause}, ["n2"])
    model.advance(DAY)
    assert model.suspects() == {}


@pytest.mark.parametrize(
    ("name", "status", "is_bad"),
    [
        *((name, "True", True) for name in ("ReadonlyFilesystem", "FrequentKubeletRestart", "GpuXidError")),
        *((name, "True", False) for name in ("Ready", "EtcdIsVoter", "SysctlChanged", "DiskPressure", "KernelReady")),
        ("AcceleratedHardwareReady", "False", True),
        ("Ready", "False", False),
        ("KernelDeadlock", "Unknown", False),
    ],
)
def test_which_conditions_are_problems(name, status, is_bad):
    assert is_a_problem(name, status) == is_bad


def test_a_new_node_a_planned_reboot_and_a_restarted_plugin_are_no_incidents():
    model = Hardware(**nodes(2))
    model.add(node("new", 8, taints=[{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]))
    model.node("n1", {"spec": {"unschedulable": True}})
    blink(model, "n1")
    model.revive("new")
    model.node("n2", {"status": {"allocatable": {GPU: "0"}}})
    model.advance(20)
    model.node("n2", {"status": {"allocatable": {GPU: "8"}}})
    assert (model.suspects(), model.api.objects(kinds.NODE_INCIDENTS)) == ({}, [])


def test_a_dead_node_that_is_deleted_and_joins_again_is_suspect():
    model = Hardware(**nodes(2))
    model.kill("n1")
    model.remove("n1", kind=kinds.NODES)
    model.advance(3 * DAY)
    model.add(node("n1", 8))
    assert model.suspects() == {"n1": "Dead"}


def test_an_administrator_forgives_by_deleting_an_incident_and_accuses_by_making_one():
    model = Hardware(**nodes(2))
    blink(model, "n1")
    (incident,) = model.api.objects(kinds.NODE_INCIDENTS)
    model.remove(incident["metadata"]["name"], kind=kinds.NODE_INCIDENTS)
    assert model.suspects() == {}
    spec = {"node": "n2", "cause": "SlowLink", "time": format_time(model.clock.now)}
    model.add({"kind": "NodeIncident", "metadata": {"name": "mine"}, "spec": spec})
    assert model.suspects() == {"n2": "SlowLink"}


def test_a_node_that_flaps_leaves_few_objects():
    model = Hardware(**nodes(2))
    for _ in range(100):
        blink(model, "n1")
    assert (len(model.api.objects(kinds.NODE_INCIDENTS)), model.counts["Create"]) == (4, 10)


def test_it_can_be_turned_off():
    model = Hardware({"faults": {"suspectNodes": False}}, **nodes(2))
    blink(model, "n1")
    assert (model.suspects(), where(model, "w"), model.counts["Create"]) == ({}, ["n1"], 0)


@pytest.mark.parametrize("members", [0, 1])
@pytest.mark.parametrize("failure", [crashed(), restarted(3), rejected_for("SysctlForbidden")])
def test_a_retry_goes_elsewhere_and_other_work_does_not(members, failure):
    model = Hardware(**nodes(2))
    model.submit("w", 1, members=members)
    model.report_on("w", "n1", failure)
    model.end("w")
    assert (where(model, "w", members=members), where(model, "other"), model.suspects()) == (["n2"], ["n1"], {})


def test_a_new_leader_learns_that_from_the_failed_pod():
    model = Hardware(**nodes(2))
    model.submit("w", 1)
    model.crash("w", "n1")
    model.restart_extender()
    model.add(pod("again", 1) | {"metadata": model.pods("w")[0]["metadata"] | {"name": "again", "uid": "again"}})
    assert model.bound("again") == {"again": "n2"}


@pytest.mark.parametrize("failure", [crashed("OOMKilled"), {"phase": "Failed", "reason": "DeadlineExceeded"}])
def test_what_would_happen_on_any_node_marks_none(failure):
    model = Hardware(**nodes(2))
    model.submit("w", 1)
    model.report_on("w", "n1", failure)
    model.end("w")
    assert where(model, "w") == ["n1"]


def fail_on(model, team, *hosts, status=None):
    for host in hosts:
        model.kubelet.reports = {host: status or crashed()}
        where(model, f"{team}-on-{host}", team=team, nodeSelector={"kubernetes.io/hostname": host})
    model.kubelet.reports = {}


def run_well(model, *teams):
    for team in teams:
        model.submit(f"{team}-good", 1, team=team, nodeSelector={"kubernetes.io/hostname": "n4"})


def test_a_node_is_suspect_where_two_teams_fail_whose_pods_run_elsewhere():
    model = Hardware(**nodes(4))
    run_well(model, "a", "b")
    fail_on(model, "a", *["n1"] * 20)
    model.advance(120)
    assert model.suspects() == {}
    fail_on(model, "b", "n1")
    model.advance(120)
    assert model.suspects() == {"n1": "PodsFail"}


@pytest.mark.parametrize(("doing_well", "hosts_of_a"), [("b", ["n1"]), ("ab", ["n1", "n2", "n3"])])
def test_a_team_that_runs_nowhere_or_fails_everywhere_is_no_witness(doing_well, hosts_of_a):
    model = Hardware(**nodes(4))
    run_well(model, *doing_well)
    fail_on(model, "a", *hosts_of_a)
    fail_on(model, "b", "n1")
    model.advance(120)
    assert model.suspects() == {}


def test_a_tenant_cannot_fake_a_rejection_by_naming_the_node_or_by_racing_its_own_pod():
    model = Hardware(**nodes(2))
    model.kubelet.reports["n1"] = rejected_for("OutOfnvidia.com/gpu")
    where(model, "named", 99, team="liar", nodeName="n1")
    where(model, "raced", team="liar", nodeSelector={"kubernetes.io/hostname": "n1"})
    assert model.suspects() == {}


def test_a_team_that_every_kubelet_rejects_marks_two_nodes_at_most():
    model = Hardware(**nodes(6))
    fail_on(model, "a", *nodes(6), status=REJECTED)
    assert sorted(model.suspects()) == ["n1", "n2"]
