"""Kubernetes' own PodGroups, behind a scheduler that places a group in one cycle, and behind one that knows none."""

import contextlib
from collections import Counter

import pytest

from extender.memory.objects import node, pod
from tests.e2e.scenarios.stage import GATED, URGENT, Stage, pod_term, urgent_class
from tests.kit.builders.native import in_group, native_group
from tests.kit.builders.quotas import quota
from tests.kit.harness import chart, launch, programs
from tests.needs import skip_without_programs

# 1.37 has the gang and its preemption under the first gate.
_GATES = {
    36: ("GenericWorkload", "GangScheduling", "WorkloadAwarePreemption"),
    37: ("GenericWorkload",),
}
_VERSIONS = {36: "v1alpha2", 37: "v1beta1"}
GROUPS = "podgroups.scheduling.k8s.io"


class GroupStage(Stage):
    scheduler_has_gates = True

    def start_scheduler(self, *arguments, **options):
        return super().start_scheduler(*arguments, gated=self.scheduler_has_gates, **options)

    def submit_native(self, name, pods, gpus=1, *, minimum=None, group=None, **spec):
        """A gang of all its pods, or with a minimum of 0 a basic group."""
        given = {key: spec[key] for key in ("namespace", "priorityClassName") if key in spec} | (group or {})
        minimum = pods if minimum is None else minimum
        self.api.create(native_group(name, minimum, version=_VERSIONS[self.plane.minor], **given))
        names = [f"{name}{number}" for number in range(pods)]
        self.api.create_all(pod(each, gpus, **in_group(name), **spec) for each in names)
        return names


@pytest.fixture(scope="module")
def plane():
    with skip_without_programs():
        if (minor := programs.kubernetes_minor()) not in _GATES:
            pytest.skip("these tests know the PodGroups of Kubernetes 1.36 and 1.37")
        gates = (*_GATES[minor], "WorkloadWithJob", "TopologyAwareWorkloadScheduling")
        flags = [f"--runtime-config=scheduling.k8s.io/{_VERSIONS[minor]}=true"]
        with launch(gates=gates, api_server_flags=flags) as first:
            first.api.create(chart.elastic_quota_crd())
            first.api.create(urgent_class())
            first.api.created.clear()
            yield first.plane


@pytest.fixture(scope="module", params=[True, False], ids=["in the group's cycle", "one by one"])
def shared_stage(plane, request):
    with contextlib.closing(GroupStage(plane)) as stage:
        stage.scheduler_has_gates = request.param
        yield stage
    stage.strike()


@pytest.fixture
def stage(shared_stage):
    shared_stage.serve()
    yield shared_stage
    shared_stage.clear()


def racks(count, size, gpus=8):
    return [
        node(f"r{rack}n{number}", gpus, labels={"rack": f"r{rack}"}) for rack in range(count) for number in range(size)
    ]


def test_a_gang_is_packed_and_one_that_lacks_room_binds_nothing_and_says_why(stage):
    stage.add_nodes(n1=8, n2=8, n3=8, n4=8)
    first = stage.submit_native("a", 8)
    assert len(set(stage.wait_bound(*first).values())) == 1

    second = stage.submit_native("b", 4, 8)
    stage.wait_reason("b", "NoRoom")
    stage.wait_event("b", "NoRoom", resource=GROUPS)
    stage.stays_unbound(*second)
    assert "NoRoom" in stage.cli("why", "podgroup/b").stdout
    assert "NoRoom" in stage.cli("gangs").stdout

    stage.delete(*first)
    stage.wait_bound(*second)
    assert not stage.proxy.seen("PATCH", "scheduling.k8s.io/.*/status$")


@pytest.mark.parametrize("minimum", [2, 0], ids=["gang", "basic"])
def test_a_group_preempts_and_only_as_much_as_it_needs(stage, minimum):
    stage.add_nodes(n1=2, n2=2, n3=2)
    for name in ("n1", "n2", "n3"):
        stage.occupy(name, 2)
    members = stage.submit_native("a", 2, 2, minimum=minimum, **URGENT)
    stage.play_until(lambda: stage.placements().keys() >= set(members), "the group is bound")
    assert len(stage.evictions()) == 4
    assert len(stage.placements()) == 4 and not stage.terminating()


def test_the_schedulers_own_trial_breaks_no_gang_of_ours(stage):
    stage.add_nodes(n1=2, n2=2)
    low = stage.run("low", 2, 2)
    stage.api.create(
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "low"},
            "spec": {"maxUnavailable": 0, "selector": {}},
        }
    )
    stage.submit_native("a", 1, 2, minimum=0, **URGENT)
    stage.wait_refused("a0")
    stage.stays(lambda: not stage.terminating() and stage.placements().keys() == set(low), "the gang runs on", 2)


def test_a_groups_priority_evicts_nobody_who_repels_its_pod(stage):
    stage.add_nodes(n1=2, n2=2)
    low = stage.run("low", 2, 2, labels={"app": "low"})
    apart = {"affinity": pod_term("podAntiAffinity", {"app": "low"})}
    stage.submit_native("a", 1, 0, minimum=0, group=URGENT, **apart)
    stage.wait_refused("a0")
    stage.stays(lambda: not stage.terminating() and stage.placements().keys() == set(low), "the gang runs on", 2)


def test_a_quota_never_splits_a_gang(stage):
    stage.add_nodes(n1=8, n2=8)
    stage.api.create(quota("default", 0, 4))
    stage.wait_until(lambda: stage.api.get("elasticquotas", "q").get("status"), "Gangway has the quota")
    members = stage.submit_native("a", 4, 2)
    stage.wait_reason("a", "NeverFitsQuota")
    stage.stays_unbound(*members)

    stage.api.patch("elasticquotas", "q", {"spec": {"max": {"nvidia.com/gpu": 8}}})
    stage.wait_bound(*members)


@pytest.mark.parametrize("minimum", [2, 0], ids=["gang", "basic"])
def test_room_that_a_group_has_borrowed_is_taken_back(stage, minimum):
    stage.add_nodes(n1=4)
    stage.api.create_all([quota("default", 0, 4), quota("owner", 4, 4)])
    borrowers = stage.submit_native("a", 2, 2, minimum=minimum)
    stage.wait_bound(*borrowers)
    stage.kubelet.run(*borrowers)

    stage.api.create(pod("entitled", 2, namespace="owner"))
    stage.play_until(lambda: stage.placements("owner"), "the owner has its room")
    assert len(stage.evictions()) == (2 if minimum else 1)


@pytest.mark.parametrize("spec", [{}, GATED, URGENT], ids=["plain", "gated", "above running pods"])
def test_a_hundred_members_made_at_once_start_packed_with_no_timeout(stage, spec):
    stage.add_nodes(*racks(10, 30))
    low = stage.occupy("r0n0", 8)
    members = stage.submit_native("a", 100, **spec)
    assert len(set(stage.wait_bound(*members).values())) <= 15
    assert stage.placements().keys() >= set(low) and not stage.terminating()
    assert not stage.gangway.metric("gangway_gangs_released_total", code="TimedOut")


@pytest.mark.parametrize("minimum", [6, 0], ids=["gang", "basic"])
def test_a_groups_topology_is_required(stage, minimum):
    stage.add_nodes(*racks(4, 3))
    for rack in (0, 1, 3):
        stage.occupy(f"r{rack}n0")
    members = stage.submit_native("a", 6, 4, minimum=minimum, group={"topology": "rack"})
    used = Counter(name[:2] for name in stage.wait_bound(*members[: minimum or 1]).values())
    if minimum:
        assert used == {"r2": 6}
    stage.wait_until(lambda: len(stage.placements().keys() & set(members)) >= 5, "the rack is full")
    assert len({place[:2] for name, place in stage.placements().items() if name in members}) == 1


def test_a_gang_that_waited_gets_its_one_rack_beyond_the_schedulers_sample(stage):
    stage.add_nodes(*racks(30, 10))
    blockers = [name for rack in range(30) for name in stage.occupy(f"r{rack}n0")]
    annotations = {"gangway.dev/required-topology": "rack"}
    members = stage.submit_native("a", 10, 8, group={"annotations": annotations})
    stage.wait_until(lambda: stage.gang("a").get("reason"), "the gang waits")
    stage.wait_refused(members[0])
    stage.delete(blockers[17])
    assert {name.partition("n")[0] for name in stage.wait_bound(*members).values()} == {"r17"}


def test_a_job_that_gets_a_group_starts_whole(stage):
    stage.add_nodes(n1=4)
    stage.start_controllers()
    blocker = stage.occupy("n1")
    template = {"spec": pod("any", 1, restartPolicy="Never")["spec"]}
    spec = {"completionMode": "Indexed", "parallelism": 4, "completions": 4, "template": template}
    spec |= {"scheduling": {"schedulingPolicy": {"gang": {}}}} if stage.plane.minor > 36 else {}
    stage.api.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train"}, "spec": spec})
    stage.wait_until(lambda: "NoRoom" in stage.cli("why", "job/train").stdout, "`why` tells of the gang")
    assert list(stage.placements()) == blocker

    stage.delete(*blocker)
    stage.wait_until(lambda: len(stage.placements()) == 4, "the Job's pods are bound")
    stage.api.delete("jobs", "train")
    stage.wait_until(lambda: stage.sweep(stage.api.resource(GROUPS)), "its group is gone")
