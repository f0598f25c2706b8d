"""What `why` and `doctor` say of pods that got a node and do not run there."""

import orjson
import pytest

from extender.doctor.checkup import examine
from extender.memory.objects import node, pod, pod_group
from extender.objects.pods import format_time
from tests.explain.rig import NOW, event, gangway, namespaced_survey, owned, owner, running, said, snapshot_of
from tests.kit.builders.troubles import REJECTED, REJECTION, condition, waiting

STARTED = {"annotations": {"gangway.dev/started": orjson.dumps({"at": format_time(NOW - 60), "minimum": 2}).decode()}}
DEAD = "gang default/g is degraded: 1 of 2 members run; member g2 is on the dead node n2"


def on_n2(name, status, **options):
    return pod(name, 4, nodeName="n2", **options) | {"status": status}


def why(saved, target, *objects, **options):
    return " ".join(gangway("why", "-v", target, saved(snapshot_of(*objects, **options))).stdout.split())


@pytest.mark.parametrize(
    ("target", "objects"),
    [
        ("pod/p", [on_n2("p", REJECTED)]),
        ("job/k", [JOB := owner("Job", "k", spec={}), owned(on_n2("p", REJECTED), JOB)]),
        ("podgroup/g", [pod_group("g", 2), on_n2("g1", REJECTED, group="g"), on_n2("g2", REJECTED, group="g")]),
        (
            "podgroup/g",
            [pod_group("g", 2, **STARTED), running("g1", 4, "n1", group="g"), on_n2("g2", REJECTED, group="g")],
        ),
    ],
)
def test_a_rejection_is_told_in_the_kubelets_words_with_the_node(saved, target, objects):
    printed = why(saved, target, node("n1", 8), node("n2", 8), *objects)
    assert "rejected by its kubelet on node n2" in printed and REJECTION in printed
    assert "Read the failed pods' logs" not in printed


def test_a_member_that_cannot_pull_is_named_by_why_gangs_and_doctor(saved):
    stuck = on_n2("g2", waiting("ImagePullBackOff", "no such image"), group="g")
    objects = [node("n1", 4), node("n2", 4), pod_group("g", 2, **STARTED), running("g1", 4, "n1", group="g"), stuck]
    printed = why(saved, "podgroup/g", *objects)
    assert printed.startswith("Degraded") and "no such image" in printed and "8 nvidia.com/gpu" in printed
    assert "Degraded" in gangway("gangs", saved(snapshot_of(*objects))).stdout
    assert "member g2 cannot pull its image" in examine(snapshot_of(*objects)).warnings[0].text


def test_who_may_not_read_the_nodes_learns_of_a_dead_one_from_the_service(saved):
    marks = STARTED["annotations"] | said("Started", "Degraded", DEAD)["annotations"]
    members = [running(f"g{n}", 4, f"n{n}", group="g") for n in (1, 2)]
    printed = why(saved, "podgroup/g", pod_group("g", 2, annotations=marks), *members, survey=namespaced_survey())
    assert printed.startswith(f"Degraded: {DEAD}")


def test_an_event_alone_is_believed_only_while_a_member_is_unready(saved):
    members = [running(f"g{n}", 4, f"n{n}", group="g") for n in (1, 2)]
    told = event(pod_group("g", 2), "Degraded", f"{DEAD}. Mend the node.")
    assert why(saved, "podgroup/g", told, *members, survey=namespaced_survey()).startswith("Degraded")
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    members = [raw | {"status": ready} for raw in members]
    assert why(saved, "podgroup/g", told, *members, survey=namespaced_survey()).startswith("Not waiting")


def test_a_restart_that_waits_for_its_controller_says_so_and_until_when(saved):
    text, until = "gang default/g is restarting, and its room is kept", format_time(NOW + 500)
    group = pod_group("g", 2, **said("Incomplete", "TooFewMembers", text, heldUntil=until))
    printed = why(saved, "podgroup/g", node("n1", 8), group, pod("g1", 4, group="g"))
    assert text in printed and "Held until" in printed and "Create the missing pods" not in printed


def test_doctor_names_a_suspect_node_its_evidence_and_how_to_forgive_it(saved):
    sick = node("n1", 8)
    sick["status"] |= condition("KernelDeadlock")["status"]
    spec = {"node": "n1", "cause": "Dead", "time": format_time(NOW - 600)}
    incident = {"apiVersion": "gangway.dev/v1alpha1", "kind": "NodeIncident", "metadata": {"name": "i"}, "spec": spec}
    printed = " ".join(gangway("doctor", saved(snapshot_of(sick, node("n2", 8), incident))).stdout.split())
    assert "node n1 is suspect, and is used last: ProblemCondition: KernelDeadlock=True" in printed
    assert "kubectl delete nodeincident i`" in printed and "n2" not in printed


def test_work_that_runs_or_is_gone_is_pointed_to_its_history(saved):
    objects = [node("n1", 8), running("p", 1, "n1")]
    assert "`gangway history pod/p -n default`" in why(saved, "pod/p", *objects)
    assert "gangway history zzz" in " ".join(gangway("why", "pod/zzz", saved(snapshot_of(*objects))).output.split())


def test_a_job_is_told_that_its_gang_lacks_spares(saved):
    job, marks = owner("Job", "k", spec={}), {"annotations": {**STARTED["annotations"], "gangway.dev/spares": "1"}}
    members = [owned(running(f"g{number}", 4, f"n{number}", group="g"), job) for number in (1, 2)]
    assert "SparesLacking" in why(saved, "job/k", node("n1", 4), node("n2", 4), pod_group("g", 2, **marks), *members)
