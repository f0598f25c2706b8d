from extender.gangs.ids import gang_id
from extender.memory.objects import node, pod
from extender.snapshot.replay import Inventory
from extender.snapshot.survey import LiveService
from tests.explain.rig import gang, snapshot_of


def namesakes():
    alone = pod("a", 1, annotations={"gangway.dev/min-member": "2"})
    return snapshot_of(node("n1", 1), *gang("a", [1, 1]), alone)


def test_gangs_of_one_name_each_get_their_own_live_report():
    snapshot = namesakes()
    keys = [each.key for each in Inventory(snapshot).gangs]
    reports = [{"id": gang_id(key), "namespace": "default", "name": "a"} for key in keys]
    snapshot.service = LiveService({}, reports)
    replay = Inventory(snapshot)
    assert [replay.live_report(each) for each in replay.gangs] == reports
    assert len(reports) == 2
