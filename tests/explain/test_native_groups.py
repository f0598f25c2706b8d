"""What the commands say of Kubernetes' own groups, and of versions and causes that are newer than Gangway."""

import pytest

from extender.memory.objects import node, pod
from extender.objects import kinds
from tests.explain.fitting import fit, workload
from tests.explain.rig import Installation, gang, gangway, refused, running, snapshot_of
from tests.kit.builders.native import in_group, native_group

INDEXED = {"completionMode": "Indexed", "parallelism": 3, "completions": 3}


def survey(version, *, served=True):
    installation = Installation()
    installation.version = version
    found = installation.survey()
    found.absent = [kinds.NATIVE_WORKLOADS.resource, *[kinds.NATIVE_POD_GROUPS.resource] * (not served)]
    return found


@pytest.mark.parametrize(
    ("version", "served", "spec", "is_a_gang"),
    [
        ("v1.36.2", True, INDEXED, True),
        ("v1.36.2", False, INDEXED, False),
        ("v1.36.2", True, INDEXED | {"completions": 6}, False),
        ("v1.37.4", True, INDEXED, False),
        ("v1.37.4", True, INDEXED | {"scheduling": {"schedulingPolicy": {"gang": {}}}}, True),
        ("v1.37.4", True, INDEXED | {"scheduling": {"schedulingPolicy": {"basic": {}}}}, False),
        ("v1.37.4", False, INDEXED | {"scheduling": {"schedulingPolicy": {"gang": {}}}}, False),
    ],
)
def test_a_job_is_tried_with_the_group_that_it_would_get(saved, version, served, spec, is_a_gang):
    result = fit(saved, [workload("Job", "train", 4, spec=spec)], survey=survey(version, served=served))
    assert (result.exit_code, len(result.answer["items"])) == (1, 1)
    assert result.first["subject"].startswith("gang" if is_a_gang else "Job")


@pytest.mark.parametrize("version", ["v1alpha2", "v1beta1"])
@pytest.mark.parametrize(("topology", "exit_code"), [("", 0), ("kubernetes.io/hostname", 1)])
def test_fit_reads_the_kind_in_each_version(saved, version, topology, exit_code):
    group = native_group("a", 2, version=version, topology=topology, whole=True)
    pods = [pod(name, 4, **in_group("a")) for name in ("a0", "a1")]
    assert fit(saved, [group, *pods], survey=survey("v1.36.2")).exit_code == exit_code


def test_fit_names_the_gate_where_the_kind_is_not_served(saved):
    result = fit(saved, [native_group("a", 1), pod("a0", 1, **in_group("a"))], survey=survey("v1.36.2", served=False))
    assert result.exit_code == 2 and "GenericWorkload" in result.output


def test_why_explains_a_gang_from_a_snapshot_and_points_from_a_basic_group_to_its_pods(saved):
    pods = [pod(f"{name}{number}", 4, **in_group(name)) for name in "ab" for number in (0, 1)]
    objects = (
        node("n1", 4),
        node("n2", 4),
        running("busy", 4, "n1"),
        native_group("a", 2),
        native_group("b", 0),
        *pods,
    )
    flag = saved(snapshot_of(*objects, survey=survey("v1.36.2")))
    assert "gang default/a" in gangway("why", "-v", "podgroup/a", flag).stdout
    assert "basic group" in gangway("why", "-v", "podgroup/b", flag).output


def test_why_quotes_a_cause_that_no_rule_knows(saved):
    group, member = gang("a", [4], priority=9)
    member = refused(member, "0/1 nodes are available: 1 node(s) lacked a flux capacitor.")
    flag = saved(snapshot_of(node("n1", 4), running("low", 4, "n1"), group, member))
    for target in ("podgroup/a", "pod/a1"):
        answer = " ".join(gangway("why", "-v", target, flag).stdout.split())
        assert "node(s) lacked a flux capacitor" in answer and "Preempting" not in answer


@pytest.mark.parametrize(("version", "warns"), [("v1.36.2", False), ("v1.38.0-eks-1", True)])
def test_doctor_warns_of_a_cluster_that_is_newer_than_any_that_was_tested(saved, version, warns):
    flag = saved(snapshot_of(node("n1", 4), survey=survey(version)))
    assert ("UntestedVersion" in gangway("doctor", flag).stdout) == warns
