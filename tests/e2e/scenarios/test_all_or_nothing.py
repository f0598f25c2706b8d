"""A gang binds whole or not at all, and one that cannot start keeps nothing from others."""

import pytest

from extender.memory.objects import pod, pod_group


def test_of_two_interleaved_gangs_one_starts_and_the_other_follows_it(stage):
    stage.add_nodes(n1=4, n2=4)
    stage.api.create_all([pod_group("a", 3), pod_group("b", 3)])
    for number in range(3):
        stage.add_members("a", [number], 2)
        stage.add_members("b", [number], 2)

    placed = stage.wait_until(lambda: len(now := stage.placements()) >= 3 and now, "a gang is bound")
    (first,) = {name[0] for name in placed}
    (second,) = {"a", "b"} - {first}
    waiting = [f"{second}{number}" for number in range(3)]
    stage.wait_reason(second, "NoRoom", "1 of 3 members fit")
    stage.wait_idle()
    stage.stays_unbound(*waiting)

    stage.kubelet.succeed(*placed)
    stage.wait_bound(*waiting)


def test_room_for_one_member_lets_none_through_however_often_they_are_offered(stage):
    stage.add_nodes(n1=1, n2=1)
    blockers = stage.occupy("n2")
    members = stage.submit("a", 2)
    raws = [stage.api.get("pods", name) for name in members]

    def offer(raw):
        passed = stage.gangway.call("filter", {"Pod": raw, "NodeNames": ["n1"]})["NodeNames"]
        meta = raw["metadata"]
        binding = {"PodName": meta["name"], "PodNamespace": "default", "PodUID": meta["uid"], "Node": "n1"}
        return not passed and stage.gangway.call("bind", binding)["Error"]

    assert all(stage.api.in_parallel(offer, raws * 50))
    stage.wait_gang("a", members=2, held=0, bound=0)
    assert not stage.proxy.seen("POST", "/binding$")

    stage.delete(*blockers)
    assert sorted(stage.wait_bound(*members).values()) == ["n1", "n2"]


def test_a_gang_that_cannot_finish_leaves_the_room_to_others(stage):
    stage.add_nodes(n1=3)
    members = stage.submit("a", 4)
    stage.wait_reason("a", "NeverFits", "3 of 4 members fit")

    stage.api.create(pod("plain", 1))

    stage.wait_bound("plain")
    stage.wait_idle()
    stage.stays_unbound(*members)


def test_members_that_were_refused_early_come_back_with_the_last(stage):
    stage.add_nodes(n1=8)
    members = stage.submit("a", 8, pods=3)
    for name in members:
        stage.wait_refused(name, "3 of 8 members exist" if name == members[-1] else "of 8 members exist")
    stage.wait_idle()
    for number in range(3, 8):
        assert not stage.placements()
        members += stage.add_members("a", [number])
        if number < 7:
            stage.wait_refused(members[-1], "of 8 members exist")

    stage.wait_bound(*members)


def test_a_launcher_without_a_device_counts_and_waits_like_any_member(stage):
    stage.add_nodes(small=2)
    members = stage.submit("mpi", 3, 2, pods=2)
    stage.wait_reason("mpi", "TooFewMembers", "2 of 3 members exist")
    stage.wait_idle()

    members += stage.add_members("mpi", [2], 0)
    stage.wait_refused("mpi2", "nvidia.com/gpu")
    stage.stays_unbound(*members)

    stage.add_nodes(large=4)
    stage.wait_bound(*members)


def test_pods_beyond_the_minimum_take_what_room_there_is(stage):
    stage.add_nodes(n1=3)
    members = stage.submit("a", 2, pods=5)
    stage.wait_until(lambda: len(stage.placements()) == 3, "three are bound")
    stage.wait_idle()

    stage.add_nodes(n2=2)
    stage.wait_bound(*members)


@pytest.mark.one_version
def test_a_member_that_never_comes_times_the_gang_out_and_is_named(stage):
    def hold(seconds):
        stage.add_nodes(n1=3)
        members, rule = stage.hold("a", 3, scheduleTimeoutSeconds=seconds)
        stage.api.create(pod("plain", 3))
        stage.wait_refused("plain")
        return members, rule, seconds

    members, rule, seconds = stage.ahead_of_timer(hold)

    stage.wait_bound("plain")
    stage.wait_reason("a", "MemberBlocked", "a2")
    stage.wait_event("a0", "FailedScheduling", f"timed out after {seconds} s", "pods")
    assert stage.placements().keys() == {"plain"}

    stage.api.patch("podgroups", "a", {"spec": {"scheduleTimeoutSeconds": None}})
    stage.delete("plain")
    rule.lift()
    stage.wait_bound(*members)


def test_a_gang_that_timed_out_in_the_schedulers_backlog_starts_when_its_turn_comes(stage):
    """A refused pod goes to the back of the scheduler's queue, where the gang would only time out again."""
    stage.add_nodes(n1=4)
    stage.scheduler.pause()
    try:
        members = stage.submit("a", 4, group={"scheduleTimeoutSeconds": 2})
        stage.wait_reason("a", "MemberBlocked")
        stage.api.patch("podgroups", "a", {"spec": {"scheduleTimeoutSeconds": None}})
        stage.api.create_all(pod(f"later{number}", 1) for number in range(4))
        refusals = stage.gangway.metric("gangway_pods_refused_total", code="MemberBlocked")
    finally:
        stage.scheduler.resume()

    assert stage.wait_bound(*members) == stage.placements()
    assert stage.gangway.metric("gangway_pods_refused_total", code="MemberBlocked") == refusals
