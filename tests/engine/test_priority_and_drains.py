"""Priority, then age; and no starving of large gangs."""

from extender.memory.objects import pod
from tests.engine.test_faults import holding
from tests.kit.model import Model

CLAIMS = {"claims": {"afterSeconds": 30, "renewSeconds": 20}}


def churn(model, rounds):
    """Every ten seconds the oldest small pod ends and a new one arrives."""
    for _ in range(rounds):
        model.advance(10)
        model.remove(*list(model.bound("small"))[:1])
        model.add(pod(f"small-{model.clock.now:.0f}", 1))


def full_of_small_pods(config, **nodes):
    model = Model(config, **nodes)
    model.add(*(pod(f"small{number}", 1) for number in range(sum(nodes.values()))))
    return model


def test_room_goes_to_the_highest_priority_and_then_the_oldest():
    model = Model({"preemption": {"mode": False}}, n1=2)
    model.run("busy", 2, "n1")
    for name, priority in [("old", 0), ("young", 0), ("urgent", 1)]:
        model.gang(name, [1, 1], priority=priority)
        model.advance(5)
    order = []
    for _ in range(3):
        model.remove(*model.bound())
        model.advance(1)
        order.append({name[:-1] for name in model.bound()})
    assert order == [{"urgent"}, {"old"}, {"young"}]


def test_a_higher_priority_displaces_a_reserved_gang_and_an_equal_one_waits_behind_it():
    model = holding(n1=6)
    model.gang("equal", [2])
    assert model.reason("equal")["text"].startswith("gang default/equal is behind gang default/a")
    model.gang("urgent", [3, 3], priority=1)
    model.advance(3)
    assert (sorted(model.bound()), model.counts["Evict"]) == (["urgent1", "urgent2"], 0)


def test_a_gang_that_has_waited_long_keeps_the_freed_room_and_starts():
    model = full_of_small_pods(CLAIMS, n1=4)
    model.gang("a", [1] * 4)
    churn(model, 2)
    assert (len(model.bound("small")), model.holds) == (4, [])
    churn(model, 5)
    assert len(model.bound("a")) == 4


def test_without_claims_small_work_keeps_passing():
    model = full_of_small_pods({"claims": {"enabled": False, "afterSeconds": 30}}, n1=4)
    model.gang("a", [1] * 4)
    churn(model, 12)
    assert (model.bound("a"), len(model.bound("small"))) == ({}, 4)


def test_a_gang_that_can_never_fit_claims_nothing_and_says_so():
    model = full_of_small_pods(CLAIMS, n1=4)
    model.gang("b", [1] * 5)
    churn(model, 8)
    assert (model.holds, len(model.bound("small")), model.reason("b")["code"]) == ([], 4, "NeverFits")


def test_one_claim_takes_the_nearest_node_keeps_it_when_renewed_and_leaves_the_rest_open():
    model = Model(CLAIMS, n1=4, n2=4)
    model.run("three", 3, "n1")
    model.run("one", 1, "n2")
    model.gang("a", [4])
    model.gang("b", [4])
    model.advance(100)
    assert [(str(hold.owner), slot.node) for hold in model.holds for slot in hold.slots] == [("gang default/a", "n2")]
    model.add(pod("p1", 1), pod("p2", 1))
    assert (model.bound("p"), model.nominations()) == ({"p1": "n1"}, {})
