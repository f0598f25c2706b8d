"""A list in text leaves out the work for what it will not print."""

from extender.cli import why
from extender.cli.answers import Answers
from extender.memory.objects import node, pod
from extender.why.inquiry import Inquiry
from tests.explain.rig import NOW, gang, running, snapshot_of


def test_a_brief_list_prints_the_same_as_a_full_one(capsys):
    nodes = [node("n1", 4), node("n2", 4), running("r1", 3, "n1"), running("r2", 3, "n2")]
    snapshot = snapshot_of(*nodes, *gang("a", [4, 4]), *gang("b", [4, 4]), pod("alone-with-its-code", 2))
    printed, in_the_way = [], []
    for brief in (False, True):
        found = Inquiry(snapshot, brief=brief).everything(None)
        why._print_by_cause(found, Answers(NOW, is_administrator=True, verbose=True))
        printed.append(capsys.readouterr().out)
        in_the_way.append(["inTheWay" in each.reasons[0].evidence for each in found])
    assert in_the_way == [[True, True, True], [False, False, True]]
    assert printed[0] == printed[1]
    assert "default/r" in printed[1]


def test_a_pod_that_is_stuck_in_the_way_gives_a_brief_list_the_same_remedy():
    stuck = running("stuck", 4, "n1")
    stuck["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z"
    snapshot = snapshot_of(node("n1", 4), stuck, *gang("a", [2, 2]), *gang("b", [2, 2]))
    full, brief = (
        [each.reasons for each in Inquiry(snapshot, brief=brief).everything(None)] for brief in (False, True)
    )
    assert full == brief and "overdue" in brief[0][0].evidence
