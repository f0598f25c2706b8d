"""What the commands say of a long queue and of the gate's policy."""

import orjson
import pytest
import yaml

from extender.doctor.checkup import examine
from extender.memory.objects import node, pod, pod_group
from extender.objects.pods import format_time
from extender.why.inquiry import Inquiry
from tests.explain.rig import NOW, Installation, aged, gangway, refused, running, snapshot_of
from tests.kit.builders.constraints import GATED
from tests.kit.model.gate_policy import CONFIG, INSTALLATION, MARK, switch

FULL = [node("n1", 1), running("busy", 1, "n1")]
ON = switch(default=format_time(NOW - 60))


def queue(pods=100, age=1, gpus=1, **spec):
    return [aged(refused(pod(f"p{number}", gpus, **spec), "0/1 nodes are available"), age) for number in range(pods)]


def installed(version="v1.34.3", **gate):
    installation = Installation()
    installation.version = version
    installation.files["gangway.yaml"] = yaml.safe_dump({"gate": gate})
    return installation.survey()


def warnings(*objects, **settings):
    checkup = examine(snapshot_of(*FULL, *objects, survey=installed(**settings)))
    return [f"{each.text}. {each.remedy}" for each in checkup.warnings if each.code == "QueueNotGated"]


@pytest.mark.parametrize(
    ("version", "remedy"),
    [
        ("v1.33.1", "Until Kubernetes 1.36"),
        ("v1.35.0", "--feature-gates=MutatingAdmissionPolicy=true"),
        ("v1.36.2-eks-1", ". Upgrade the chart with gate.policy=true."),
    ],
)
def test_doctor_fits_its_remedy_to_the_version(version, remedy):
    (warning,) = warnings(*queue(), version=version)
    assert warning.startswith("100 pods wait ungated in default, and no admission policy") and remedy in warning


@pytest.mark.parametrize(
    "pods",
    [
        queue(99),
        queue(gpus=0),
        queue(scheduler="other"),
        [pod(f"p{number}", 1, **GATED) for number in range(100)],
        [*queue(group="g"), pod_group("g", 101)],
    ],
    ids=["short", "no devices", "another scheduler's", "gated", "incomplete"],
)
def test_doctor_is_silent_where_the_gate_would_gain_nothing(pods):
    assert warnings(*pods) == []


@pytest.mark.parametrize(
    ("objects", "settings", "words"),
    [
        ([], {}, "gangway-system/gangway-gate, does not exist"),
        ([switch(), *queue()], {}, "is off for them, so freed devices idle for longer. See that a replica"),
        ([switch(), *queue()], {"minWaitingPods": 500}, "Lower gate.minWaitingPods"),
        ([ON, *queue()], {}, "had no effect"),
    ],
)
def test_doctor_tells_how_a_policy_fails(objects, settings, words):
    (warning,) = warnings(*objects, **CONFIG, **settings)
    assert words in warning


def test_doctor_does_not_blame_the_policy_for_pods_that_came_before_it_or_that_it_gated():
    assert warnings(ON, *queue(age=100), **CONFIG) == []
    assert warnings(ON, *queue(annotations={MARK: INSTALLATION}), **CONFIG) == []


def test_why_names_the_command_for_a_gate_that_was_left_behind():
    left = pod("left", 1, scheduler="default-scheduler", annotations={MARK: INSTALLATION}, **GATED)
    reasons = Inquiry(snapshot_of(*FULL, left)).pod("default", "left").reasons
    assert any("`gangway ungate gangway-system/gangway`" in each.remedy for each in reasons)


@pytest.mark.parametrize(("namespace", "is_gated"), [("default", True), ("other", False)])
def test_fit_reads_the_switch_from_a_saved_snapshot(tmp_path, namespace, is_gated):
    saved = tmp_path / "cluster.json"
    saved.write_bytes(orjson.dumps(snapshot_of(node("n1", 1), ON, survey=installed(**CONFIG)).as_document()))
    result = gangway("fit", "-f", "-", "--snapshot", saved, stdin=yaml.safe_dump(pod("a", 1, namespace=namespace)))
    assert (result.exit_code, "SchedulingGated" in result.stdout) == (0, is_gated)


def test_ungate_refuses_what_names_no_installation():
    result = gangway("ungate", "gangway")
    assert result.exit_code == 2 and "NAMESPACE/NAME" in result.stderr
