"""What users and autoscalers read: the PodGroup's status and events, and the pods' conditions."""

import pytest

from extender.memory.objects import pod
from tests.kit.harness import faults


@pytest.mark.one_version
def test_the_status_settles_after_a_conflict_and_its_counts_also_go_down(stage):
    stage.add_nodes(n1=4)
    conflict = stage.inject(faults.status(409), "PATCH", "/podgroups/a/status$")
    members = stage.run("a", 3, pods=4)
    stage.wait_status("a", phase="Running", running=4)
    assert conflict.hits == 1

    stage.delete(*members[:2])
    stage.wait_status("a", phase="Pending", running=2)

    replacements = stage.add_members("a", [4, 5])
    stage.wait_bound(*replacements)
    stage.kubelet.run(*replacements)
    stage.wait_status("a", phase="Running", running=4)

    stage.kubelet.fail("a2")
    stage.wait_status("a", phase="Running", running=3, failed=1)
    stage.api.create(pod("plain", 1))
    stage.wait_bound("plain")

    stage.kubelet.succeed("a3", "a4", "a5")
    stage.wait_status("a", phase="Finished", running=0, succeeded=3)


def test_a_reason_reaches_the_pod_and_the_group_and_goes_when_the_gang_starts(stage):
    stage.add_nodes(n1=2)
    blockers = stage.occupy("n1")
    members = stage.submit("a", 2)
    text = "gang default/a: 1 of 2 members fit: too little nvidia.com/gpu is free"

    stage.wait_refused("a1", f"NoRoom: {text}")
    stage.wait_event("a1", "FailedScheduling", text, "pods")
    assert text in stage.plane.kubectl("describe", "pod", "a1").stdout
    assert "2 nvidia.com/gpu needed, 1 free" in stage.wait_event("a", "NoRoom", text)
    stage.wait_until(lambda: (stage.annotation("a", "reason") or {}).get("text") == text, "the group has the reason")

    # A text that changed with each call would make the scheduler retry in a tight loop.
    def filter_calls():
        return stage.gangway.metric("gangway_verb_duration_seconds_count", verb="filter")

    before = filter_calls()
    stage.stays(lambda: filter_calls() - before < 10, "the scheduler is at rest")

    stage.delete(*blockers)
    stage.wait_bound(*members)
    stage.wait_event("a", "Started")
    stage.wait_until(lambda: not stage.annotation("a", "reason"), "the reason is taken off")
    assert stage.gang("a")["reason"] is None


def test_a_gang_without_room_looks_unschedulable_until_the_last_node_it_needs_arrives(stage):
    stage.add_nodes(n1=2)
    members = stage.submit("a", 3, 2)
    stage.wait_unschedulable(*members)

    stage.add_nodes(n2=2)
    for name in members:
        stage.wait_refused(name, "2 of 3 members fit")
    stage.wait_unschedulable(*members)
    assert not stage.placements()

    stage.add_nodes(n3=2)
    stage.wait_bound(*members)


@pytest.mark.one_version
def test_reasons_tell_a_lack_of_members_from_a_lack_of_nodes(stage):
    stage.add_nodes(n1=8)
    stage.submit("a", 4, pods=2)
    stage.submit("b", 3, 8)

    def evidence(name, code):
        def written():
            reason = stage.annotation(name, "reason")
            return reason and reason["code"] == code and reason["evidence"]

        return stage.wait_until(written, f"{name} is annotated with {code}")

    assert evidence("a", "TooFewMembers")["moreNodesWouldHelp"] is False
    stage.wait_idle()

    assert evidence("b", "NeverFits")["moreNodesWouldHelp"] is True

    def lacking():
        (entry,) = evidence("b", "NeverFits")["lacksRoomFor"]
        assert entry["pods"] == 2 and "8 nvidia.com/gpu" in entry["each"], entry
        return True

    stage.wait_until(lacking, "b lacks room for two pods of 8")


def test_a_member_with_a_missing_claim_is_named_to_its_siblings(stage):
    stage.add_nodes(n1=4)
    members = stage.submit("a", 3, pods=2)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "dataset"}}]
    members += stage.add_members("a", [2], volumes=volumes)

    stage.wait_reason("a", "MemberBlocked", "a2")
    assert "a2" in stage.wait_refused("a0", "dataset")
    stage.wait_idle()
    stage.stays_unbound(*members)
