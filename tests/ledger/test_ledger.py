import pytest

from extender.ledger.holds import Hold, HoldKind, Rank, Slot, Standing, Tier
from extender.ledger.ledger import Ledger
from extender.ledger.nodes import parse_node
from extender.memory.objects import GPU, node, pod
from extender.objects.pods import parse_pod
from extender.objects.selectors import Requirement, Taint, Toleration, node_term
from extender.objects.shapes import Placement, shape_of


def member(name, gpus):
    record = parse_pod(pod(name, gpus))
    record.uid = name
    return record


def free(ledger, name, tier=None):
    return ledger.room(tier).free(GPU)[ledger.nodes.index[name]]


def test_use_outlives_a_node_that_goes_and_comes_back():
    ledger = Ledger()
    ledger.place(member("early", 3), "n1")
    for gpus in (4, 0, 4):
        ledger.put_node(parse_node(node("n1", gpus)))
    ledger.remove_node("n1")
    ledger.put_node(parse_node(node("n2", 4)))
    ledger.put_node(parse_node(node("n1", 4)))
    assert (free(ledger, "n1"), free(ledger, "n2")) == (1, 4)


def test_rows_are_reused_so_node_churn_does_not_grow_the_table():
    ledger = Ledger()
    for number in range(200):
        ledger.put_node(parse_node(node(f"n{number}", 4)))
        ledger.place(member("p", 1), f"n{number}")
        ledger.remove_node(f"n{number}")
    assert ledger.nodes.size == 8


def test_a_hold_yields_only_to_a_higher_tier():
    ledger = Ledger()
    ledger.put_node(parse_node(node("n1", 4)))
    ledger.book(
        Slot(
            Hold("gang", HoldKind.STARTING, Rank(Tier(False, Standing.ORDINARY, 5)), 0),
            Placement(shape_of(member("p", 3)), "n1"),
        )
    )
    tiers = [
        *(Tier(False, Standing.ORDINARY, *rest) for rest in ([4], [5], [5, True], [6])),
        Tier(True, Standing.ORDINARY, 0),
    ]
    assert [free(ledger, "n1", tier) for tier in tiers] == [1, 1, 4, 4, 4]


@pytest.mark.parametrize(
    ("requirement", "selected"),
    [
        (Requirement("size", "In", ("1", "1", "9")), "a"),
        (Requirement("size", "NotIn", ("1",)), "bc"),
        (Requirement("size", "Exists"), "ab"),
        (Requirement("size", "DoesNotExist"), "c"),
        (Requirement("size", "Gt", ("1",)), "b"),
        (node_term({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["c"]}]})[0], "c"),
        (node_term({})[0], ""),
    ],
)
def test_selectors(requirement, selected):
    ledger = Ledger()
    for name, labels in [("a", {"size": "1"}), ("b", {"size": "2"}), ("c", {})]:
        ledger.put_node(parse_node(node(name, labels=labels)))
    mask = ledger.nodes.selecting((requirement,))
    assert "".join(name for name, row in ledger.nodes.index.items() if mask[row]) == selected


@pytest.mark.parametrize(
    ("toleration", "tolerates"),
    [
        (Toleration(), True),
        (Toleration("k", "Equal", "5"), True),
        (Toleration("k", "Equal", "6"), False),
        (Toleration("k", "Exists", effect="NoExecute"), False),
        (Toleration("k", "Gt", "4"), True),
        (Toleration("other"), False),
    ],
)
def test_tolerations(toleration, tolerates):
    assert toleration.tolerates(Taint("k", "5", "NoSchedule")) is tolerates


def test_the_rows_of_a_repeated_offer_follow_the_nodes_and_the_list():
    ledger, names = Ledger(), [f"n{number}" for number in range(150)]
    for name in names:
        ledger.put_node(parse_node(node(name)))
    nodes = ledger.nodes
    for change in (lambda: None, lambda: None, names.reverse, lambda: ledger.remove_node("n7")):
        change()
        assert nodes.offered_rows(names).tolist() == [nodes.index.get(name, -1) for name in names]
