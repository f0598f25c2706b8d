"""Scheduling gates, Gangway's own and Kueue's, and members that need a sibling to be placed first."""

from extender.memory.objects import node, pod, pod_group
from tests.e2e.scenarios.stage import GATED, pod_term

KUEUE_GATE = {"name": "kueue.x-k8s.io/admission"}


def gates(stage, name):
    return [gate["name"] for gate in stage.api.get("pods", name)["spec"].get("schedulingGates", ())]


def test_gated_members_cost_the_scheduler_nothing_until_their_gang_has_room(stage):
    stage.add_nodes(n1=4)
    blockers = stage.occupy("n1")
    members = stage.submit("a", 4, **GATED)

    stage.wait_event("a", "NoRoom", "3 of 4 members fit")
    for name in members:
        assert gates(stage, name) == ["gangway.dev/gang"]
        assert not stage.events_of(name, "pods")

    stage.delete(*blockers)
    stage.wait_bound(*members)


def test_members_that_kueue_ungates_one_by_one_bind_only_after_the_last(stage):
    stage.add_nodes(n1=4)
    members = stage.submit("a", 3, pods=2, schedulingGates=[KUEUE_GATE])
    members += stage.add_members("a", [2], schedulingGates=[KUEUE_GATE, *GATED["schedulingGates"]])

    for name, following in (("a0", "a1, a2"), ("a1", "member a2")):
        stage.api.patch("pods", name, {"spec": {"schedulingGates": None}})
        assert KUEUE_GATE["name"] in stage.wait_refused(name, following)
    stage.wait_idle()
    stage.stays_unbound(*members)
    assert KUEUE_GATE["name"] in gates(stage, "a2")

    stage.api.patch("pods", "a2", {"spec": GATED})
    stage.wait_bound(*members)


def leader_and_followers(stage, **options):
    """Only n2 has room for all three. The followers come first, so the scheduler refuses them by itself."""
    stage.add_nodes(n1=2, n2=3)
    stage.api.create(pod_group("a", 3))
    followers = stage.add_members("a", [1, 2], affinity=pod_term("podAffinity", {"role": "leader"}), **options)
    if not options:
        stage.wait_unschedulable(*followers)
    return [*stage.add_members("a", [0], labels={"role": "leader"}, **options), *followers]


def test_with_the_gate_followers_start_beside_their_leader(stage):
    members = leader_and_followers(stage, **GATED)

    assert set(stage.wait_bound(*members).values()) == {"n2"}


def test_without_the_gate_followers_start_or_are_told_why_not_long_before_the_timeout(stage):
    members = leader_and_followers(stage)

    if stage.plane.minor < 32:
        assert set(stage.wait_bound(*members).values()) == {"n2"}
        return
    stage.wait_until(lambda: stage.placements() or "SiblingAffinity" in str(stage.events_of("a")), "a verdict")
    if stage.placements():
        assert set(stage.wait_bound(*members).values()) == {"n2"}
    else:
        assert "gangway.dev/gang" in stage.wait_event("a", "SiblingAffinity", "a1, a2")
        stage.wait_idle()


def test_members_with_affinity_to_each_other_go_to_the_zone_that_takes_them_all(stage):
    zone = "topology.kubernetes.io/zone"
    zones = {"n1": "small", "n2": "small", "n3": "large", "n4": "large", "n5": "large"}
    stage.add_nodes(*(node(name, 1, labels={zone: value}) for name, value in zones.items()))

    members = stage.submit("a", 3, labels={"app": "a"}, affinity=pod_term("podAffinity", {"app": "a"}, zone))

    assert set(stage.wait_bound(*members).values()) == {"n3", "n4", "n5"}


def test_a_gated_pod_outside_any_gang_is_not_stranded(stage):
    stage.add_nodes(n1=1)
    stage.api.create(pod("single", 1, **GATED))

    assert stage.wait_bound("single") == {"single": "n1"}
