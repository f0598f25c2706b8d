"""Gangs that change: members are replaced, sizes are edited, and jobs end, restart or are suspended."""

import pytest

from extender.memory.objects import pod, pod_group


def test_a_replacement_binds_alone_and_ahead_of_work_that_waited_longer(stage):
    stage.add_nodes(n1=4)
    stage.run("a", 4)
    stage.api.create(pod("rival", 1))
    stage.submit("b", 1)
    stage.wait_unschedulable("rival", "b0")

    stage.add_members("a", [4])
    stage.wait_gang("a", members=5)
    stage.delete("a0")

    stage.wait_bound("a4")
    stage.stays_unbound("rival", "b0")


@pytest.mark.one_version
def test_members_that_succeeded_still_count_when_they_are_gone_and_after_a_restart(stage):
    stage.add_nodes(n1=4)
    stage.run("a", 3)
    stage.kubelet.succeed("a0", "a1")
    stage.delete("a0", "a1")
    stage.kubelet.fail("a2")
    stage.wait_bound(*stage.add_members("a", [3]))
    stage.wait_until(lambda: stage.annotation("a", "started").get("succeeded") == 2, "the successes are recorded")

    stage.gangway.kill()
    stage.kubelet.fail("a3")
    stage.gangway.start()

    stage.wait_bound(*stage.add_members("a", [4]))


@pytest.mark.one_version
def test_an_edited_minimum_counts_at_once_and_growth_binds_singly(stage):
    stage.add_nodes(n1=4)
    members = stage.submit("a", 4, pods=2)
    assert "gpu" not in stage.wait_refused("a1", "of 4 members exist")
    stage.wait_reason("a", "TooFewMembers", "2 of 4 members exist")

    stage.api.patch("podgroups", "a", {"spec": {"minMember": 2}})

    stage.wait_bound(*members)
    stage.wait_bound(*stage.add_members("a", [2]))


def test_a_job_that_restarts_is_a_gang_again_while_its_old_pods_terminate(stage):
    stage.add_nodes(n1=3)
    for name in stage.run("a", 2):
        stage.api.delete("pods", name, grace=600)

    members = stage.add_members("a", [2, 3])
    stage.wait_reason("a", "NoRoom", "1 of 2 members fit")
    stage.stays_unbound(*members)

    stage.kubelet.finish_deletions()
    stage.wait_bound(*members)


@pytest.mark.one_version
def test_the_first_member_of_a_min_resources_gang_waits_for_all_the_room_and_keeps_it(stage):
    stage.add_nodes(n1=2, n2=2)
    blockers = stage.occupy("n2")
    stage.submit("app", 1, group={"minResources": {"nvidia.com/gpu": "4"}})
    stage.wait_refused("app0", "minResources do not fit")

    stage.delete(*blockers)
    stage.wait_bound("app0")
    stage.api.create(pod("rival", 1))
    stage.wait_refused("rival", "RoomHeld")
    stage.wait_until(lambda: stage.annotation("app", "started"), "the start is recorded")
    stage.restart_gangway()
    stage.wait_gang("app", slots=3)

    stage.wait_bound(*stage.add_members("app", [1, 2, 3]))
    stage.wait_idle()
    assert "rival" not in stage.placements()


@pytest.mark.one_version
def test_room_kept_for_members_that_never_come_is_given_up_at_the_timeout(stage):
    def keep_room(seconds):
        stage.add_nodes(n1=4)
        stage.submit("app", 1, group={"minResources": {"nvidia.com/gpu": "4"}, "scheduleTimeoutSeconds": seconds})
        stage.wait_bound("app0")
        stage.api.create(pod("rival", 1))
        stage.wait_refused("rival", "RoomHeld")

    stage.ahead_of_timer(keep_room)

    stage.wait_bound("rival")


@pytest.mark.one_version
def test_an_operator_can_let_one_gang_go_singly(stage):
    stage.add_nodes(n1=2)
    others = stage.submit("other", 3)
    members = stage.submit("a", 3)
    stage.wait_unschedulable(*members, *others)

    stage.plane.kubectl("annotate", "podgroup", "a", "gangway.dev/release=true")

    stage.wait_until(lambda: stage.spread_of("a") == {"n1": 2}, "the two that fit are bound")
    assert not stage.spread_of("other")


@pytest.mark.one_version
def test_a_gang_whose_group_is_replaced_while_it_is_held_starts_under_the_new_one(stage):
    stage.add_nodes(n1=4)
    members, rule = stage.hold("a", 3)

    stage.api.delete("podgroups", "a")
    stage.wait_event("a0", "FailedScheduling", "PodGroupMissing", "pods")
    stage.wait_idle()
    stage.api.create(pod_group("a", 4))
    rule.lift()
    stage.wait_reason("a", "TooFewMembers", "3 of 4")
    stage.stays_unbound(*members)

    stage.wait_bound(*members, *stage.add_members("a", [3]))
