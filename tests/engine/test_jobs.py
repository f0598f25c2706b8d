"""Gangs as real operators make them, through their whole life."""

import json

import pytest

from extender.engine.effects import Outcome, Result, WriteStatus
from extender.engine.reports.gangs import totals
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from tests.kit.model import Model

SIGS = "pod-group.scheduling.sigs.k8s.io"
KOORDINATOR = "gang.scheduling.koordinator.sh/"


def status(model, name="a"):
    model.advance(3)
    written = model.group(name)["status"]
    return (written["phase"], written["running"], written["succeeded"], written["failed"])


def running(gpus, minimum=None, config=None, **nodes):
    model = Model(config, **nodes)
    model.gang("a", gpus, minimum)
    model.advance(1)
    model.phase("Running", *model.bound())
    return model


def test_status_settles_although_its_first_write_is_refused():
    model = Model(n1=4)
    refusals = [Outcome(Result.REFUSED, "409")]
    model.apply = lambda write: (
        refusals.pop() if refusals and isinstance(write, WriteStatus) else model.api.apply(write)
    )
    model.gang("a", [1] * 4)
    model.phase("Running", *model.bound())
    assert (status(model), refusals) == (("Running", 4, 0, 0), [])


def test_counts_go_down_as_well_as_up():
    model = running([1] * 4, 3, n1=4)
    model.remove("a1", "a2")
    assert status(model) == ("Pending", 2, 0, 0)
    model.add(pod("a5", 1, group="a"), pod("a6", 1, group="a"))
    model.phase("Running", "a5", "a6")
    assert status(model) == ("Running", 4, 0, 0)


def test_a_failed_spare_fails_nothing_and_frees_its_device():
    model = running([1] * 3, 2, n1=3)
    model.phase("Failed", "a3")
    model.add(pod("next", 1))
    assert (status(model), model.bound("next")) == (("Running", 2, 0, 1), {"next": "n1"})


def test_a_finished_group_stays_finished_and_is_a_whole_gang_when_run_again():
    model = running([1, 1], n1=2)
    model.phase("Succeeded", "a1", "a2")
    assert status(model) == ("Finished", 0, 2, 0)
    model.restart_extender()
    model.add(pod("a3", 1, group="a"))
    model.advance(5)
    assert "a3" not in model.bound()
    model.add(pod("a4", 1, group="a"))
    model.advance(2)
    assert {"a3", "a4"} <= set(model.bound())


@pytest.mark.parametrize("restart", [False, True])
def test_members_that_succeeded_and_were_deleted_lower_the_minimum(restart):
    model = running([1] * 3, n1=4)
    model.phase("Succeeded", "a1", "a2")
    model.remove("a1", "a2")
    model.phase("Failed", "a3")
    model.advance(2)
    if restart:
        model.restart_extender()
    model.add(pod("a4", 1, group="a"))
    assert "a4" in model.bound()


def test_a_replacement_goes_ahead_of_new_work_of_equal_priority():
    model = running([1] * 4, n1=4)
    model.add(pod("lone", 1))
    model.gang("b", [1])
    model.remove("a1")
    model.advance(1)
    model.add(pod("a5", 1, group="a"))
    model.advance(3)
    assert sorted(model.bound()) == ["a2", "a3", "a4", "a5"]


def test_a_lost_members_room_is_not_kept_for_long():
    model = running([1] * 4, n1=4)
    model.add(pod("lone", 1))
    model.remove("a1")
    model.advance(4)
    assert "lone" in model.bound()


def test_a_suspended_job_is_a_gang_again_when_it_resumes():
    model = running([1, 1], n1=3)
    for name in ("a1", "a2"):
        model.api.terminate("default", name)
    model.add(pod("a3", 1, group="a"), pod("a4", 1, group="a"))
    model.advance(5)
    assert sorted(model.bound()) == ["a1", "a2"]
    model.remove("a1", "a2")
    model.advance(1)
    assert sorted(model.bound()) == ["a3", "a4"]


@pytest.mark.parametrize(("deleted", "bound"), [(["a1", "a2"], []), (["a1"], ["a2", "a3"])])
def test_a_lagging_watch_does_not_pass_a_restarted_job_off_as_a_replacement(deleted, bound):
    model = running([1, 1], n1=4)
    model.watch_stalled = True
    model.remove(*deleted)
    model.add(pod("a3", 1, group="a"))
    model.advance(5)
    assert "a3" not in model.bound()
    model.watch_stalled = False
    model.advance(5)
    assert sorted(model.bound()) == bound


def test_deletions_during_downtime_are_noticed():
    model = running([1, 1], n1=2)
    model.advance(2)
    model.watch_stalled = True
    model.remove("a1", "a2")
    model.gang("b", [1, 1])
    model.restart_extender()
    model.watch_stalled = False
    assert (status(model), len(model.bound("b"))) == (("Pending", 0, 0, 0), 2)


def test_a_driver_waits_until_its_min_resources_fit_and_the_rest_is_kept_for_its_executors():
    model = Model(n1=4, n2=4)
    model.run("busy", 4, "n2")
    model.gang("a", [0], group={"minResources": {GPU: "6", "cpu": "7"}})
    assert (model.bound("a"), "minResources" in model.reason("a")["text"]) == ({}, True)
    model.remove("busy")
    model.advance(1)
    model.restart_extender()
    model.add(pod("rival", 4))
    model.add(*(pod(f"a-exec{number}", 2, group="a", cpu=2) for number in range(3)))
    model.advance(2)
    assert (len(model.bound("a")), model.bound("rival"), model.holds) == (4, {}, [])


def test_room_for_members_that_never_come_is_kept_only_until_the_timeout():
    model = Model(n1=4, n2=4)
    model.gang("a", [4], group={"minResources": {GPU: "8"}, "scheduleTimeoutSeconds": 20})
    model.add(pod("rival", 1))
    model.advance(19)
    assert model.failure("rival").startswith("RoomHeld")
    model.advance(3)
    assert "rival" in model.bound()


def test_a_namespace_that_kept_half_the_cluster_in_vain_is_paused_for_twice_as_long():
    model = Model(n1=4, n2=4)
    model.gang("a", [4], group={"minResources": {GPU: "8"}, "scheduleTimeoutSeconds": 20})
    paused = []
    for seconds in (19, 3, 35, 4):
        model.advance(seconds)
        paused.append(totals(model.engine).namespaces_paused)
    assert json.dumps(paused) == "[0, 1, 1, 0]"  # as the status API has to


def owned(raw):
    raw["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "a", "uid": "job-uid", "controller": True}]
    return raw


@pytest.mark.parametrize(
    ("kind", "marks"),
    [
        (kinds.VOLCANO_POD_GROUPS, {"annotations": {"scheduling.k8s.io/group-name": "a"}}),
        (kinds.KUBE_BATCH_POD_GROUPS, {"annotations": {"scheduling.k8s.io/group-name": "a"}}),
        (kinds.KUBE_BATCH_DEV_POD_GROUPS, {"annotations": {"scheduling.k8s.io/group-name": "a"}}),
        (kinds.SIGS_POD_GROUPS, {"labels": {SIGS: "a"}}),
        (None, {"labels": {f"{SIGS}/name": "a", f"{SIGS}/min-available": "2"}}),
        (None, {"annotations": {f"{KOORDINATOR}name": "a", f"{KOORDINATOR}min-available": "2"}}),
        (None, {"annotations": {"gangway.dev/min-member": "2"}}),
    ],
)
def test_every_dialect_makes_a_gang_whose_replacement_binds_alone_after_a_restart(kind, marks):
    model = Model(n1=1)
    if kind:
        model.add(pod_group("a", 2, kind=kind), kind=kind)
    model.add(owned(pod("a1", 1, **marks)), owned(pod("a2", 1, **marks)))
    model.advance(5)
    assert model.bound() == {}
    model.add(node("n2", 1))
    model.advance(2)
    model.remove("a1")
    model.advance(2)
    model.restart_extender()
    model.advance(2)
    assert model.report("a")["state"] == "Started"
    model.add(owned(pod("a3", 1, **marks)))
    assert sorted(model.bound()) == ["a2", "a3"]
    model.advance(2)
    assert "gangway.dev/reason" not in str(model.api.objects(kinds.PODS))


@pytest.mark.parametrize(
    ("annotations", "told"),
    [
        ({f"{KOORDINATOR}name": "a", f"{KOORDINATOR}min-available": "two"}, "'two' is not a whole number"),
        (
            {f"{KOORDINATOR}name": "a", f"{KOORDINATOR}min-available": "1", f"{KOORDINATOR}waiting-time": "soon"},
            "'soon'",
        ),
        ({"gangway.dev/min-member": "2"}, "this pod has none"),
    ],
)
def test_a_gang_that_cannot_be_read_binds_nothing_and_names_the_value(annotations, told):
    model = Model(n1=4)
    model.add(pod("a1", 1, annotations=annotations))
    assert model.bound() == {}
    assert model.failure("a1").startswith("InvalidGang") and told in model.failure("a1")


@pytest.mark.parametrize(("names", "phase"), [(["volcano"], "Inqueue"), (["gangway"], None)])
def test_an_empty_volcano_group_is_let_in_only_when_we_answer_to_volcano(names, phase):
    model = Model({"schedulerNames": names})
    model.add(pod_group("a", 2, kind=kinds.VOLCANO_POD_GROUPS, queue="research"), kind=kinds.VOLCANO_POD_GROUPS)
    model.advance(1)
    assert model.get("a", kinds.VOLCANO_POD_GROUPS).get("status", {}).get("phase") == phase
    assert ["queue" in event.text for event in model.events("FieldsIgnored")] == [True] * bool(phase)


def test_devices_that_dra_serves_are_not_refused_for_being_absent_while_slices_cannot_be_read():
    model = Model(n1=0)
    model.engine.set_readable(kinds.RESOURCE_SLICES, False)
    assert model.engine.filter(pod("before", 1), ["n1"]).passed == []
    model.add({"kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {"extendedResourceName": GPU}})
    model.gang("a", [1, 1])
    assert (len(model.bound()), model.engine.filter(pod("after", 1), ["n1"]).passed) == (2, ["n1"])


def test_our_gate_comes_off_at_admission_and_other_gates_make_a_gang_incomplete():
    model = Model(n1=1)
    ours, kueue = {"name": "gangway.dev/gang"}, {"name": "kueue.x-k8s.io/admission"}
    model.gang("a", [1, 1], schedulingGates=[ours, kueue])
    for name in ("a1", "a2"):
        assert model.reason("a")["code"] == "SchedulingGated"
        model.patch(name, {"spec": {"schedulingGates": [ours]}})
    model.advance(5)
    assert (model.get("a1")["spec"]["schedulingGates"], model.failures) == ([ours], {})
    model.add(node("n2", 1), pod("lone", 0, schedulingGates=[ours]))
    assert len(model.bound()) == 3


@pytest.mark.parametrize(("name", "kind"), [("a", kinds.POD_GROUPS), ("a2", kinds.PODS)])
def test_an_operator_can_release_the_members_singly(name, kind):
    model = Model(n1=2)
    model.gang("a", [1] * 3)
    model.patch(name, {"metadata": {"annotations": {"gangway.dev/release": "true"}}}, kind)
    model.advance(2)
    assert len(model.bound()) == 2


def test_a_scheduler_name_that_arrives_in_a_verb_is_adopted():
    model = Model(n1=2)
    model.gang("a", [1, 1], scheduler="other")
    assert model.holds == []
    assert model.engine.filter(model.get("a1"), ["n1"]).passed == ["n1"]


def of_volcano_job(name, **options):
    raw = pod(name, 1, scheduler="volcano", **options)
    raw["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "job", "uid": "job-uid", "controller": True}]
    return raw


@pytest.mark.parametrize(("controller", "bound"), [("prompt", 0), ("slow", 0), ("stopped", 2)])
def test_a_volcano_jobs_pods_wait_for_the_controller_to_name_their_group(controller, bound):
    model = Model({"schedulerNames": ["volcano"]}, n1=2)
    model.add(*(of_volcano_job(f"p{number}") for number in range(4)))
    model.advance(2)
    assert model.bound() == {}
    if controller != "stopped":
        model.add(pod_group("podgroup-job-uid", 4, kind=kinds.VOLCANO_POD_GROUPS), kind=kinds.VOLCANO_POD_GROUPS)
        model.advance(30 * (controller == "slow"))
        for number in range(4):
            model.patch(
                f"p{number}", {"metadata": {"annotations": {"scheduling.k8s.io/group-name": "podgroup-job-uid"}}}
            )
    model.advance(60)
    assert len(model.bound()) == bound


def test_volcanos_size_annotation_on_the_pods_makes_a_gang_without_its_controller():
    model = Model({"schedulerNames": ["volcano"]}, n1=2)
    model.add(*(of_volcano_job(f"p{n}", annotations={"scheduling.volcano.sh/group-min-member": "4"}) for n in range(4)))
    model.advance(60)
    assert model.bound() == {}


def test_a_job_gets_no_warning_while_its_pods_are_being_made():
    model = Model(n1=8)
    model.add(pod_group("a", 8))
    for number in range(8):
        model.add(pod(f"a{number}", 1, group="a"))
        model.advance(3)
    assert (len(model.bound()), [event.reason for event in model.events() if event.warning]) == (8, [])


def test_an_unknown_key_gets_a_warning_that_names_the_nearest():
    model = Model(n1=8)
    model.add(pod("p", 1, annotations={"gangway.dev/minmember": "4"}))
    model.gang("a", [1], group={"annotations": {"gangway.dev/required-toplogy": "rack"}})
    model.advance(5)
    on_pod, on_group = (event.text for event in model.events("UnknownAnnotation"))
    assert "gangway.dev/min-member" in on_pod and "gangway.dev/required-topology" in on_group


def test_the_published_queue_position_follows_the_queue():
    model = Model(n1=2)
    model.run("filler", 2, "n1")
    for name in "abc":
        model.gang(name, [1, 1])
        model.advance(3)

    def position():
        return json.loads(model.group("c")["metadata"]["annotations"]["gangway.dev/reason"])["evidence"][
            "queuePosition"
        ]

    assert position() == 3
    model.remove("a1", "a2")
    model.advance(5)
    assert position() == 2
