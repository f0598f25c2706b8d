import orjson
import pytest

from extender.memory.objects import node, pod
from extender.objects import kinds
from tests.explain.rig import gang, gangway, running, snapshot_of
from tests.kit.model import Model

ON = {"preemption": {"consolidate": True}}


def replica(name, gpus, node_name="", of="", **spec):
    raw = running(name, gpus, node_name, **spec) if node_name else pod(name, gpus, **spec)
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": of or name, "uid": of or name, "controller": True}
    raw["metadata"]["ownerReferences"] = [owner]
    return raw


def fragmented(config=ON, small=None):
    """Eight GPUs are free. To move `small` would free a node, and `large` does not fit beside anything else."""
    model = Model(config, n1=8, n2=8, n3=8)
    model.add(small or replica("small", 2, "n1"), replica("large", 6, "n2", priority=1), running("rest", 8, "n3"))
    return model


def is_there(model, name):
    return model.get(name) is not None


def test_a_pod_moves_for_a_gang_and_finds_its_room_kept():
    model = fragmented()
    model.gang("a", [8])
    model.advance(0.5)
    assert model.bound("a") == {"a1": "n1"}
    model.add(pod("stranger", 2))
    model.add(replica("successor", 2, of="small"))
    assert (model.bound("s"), model.holds) == ({"successor": "n2"}, [])


def test_a_pod_moves_for_a_lone_pod():
    model = fragmented()
    model.add(pod("whole", 8))
    model.advance(2)
    model.add(replica("successor", 2, of="small"))
    assert (model.bound("whole"), model.bound("s")) == ({"whole": "n1"}, {"successor": "n2"})


def test_room_for_a_successor_that_never_comes_is_let_go():
    model = fragmented()
    model.gang("a", [8])
    model.add(pod("stranger", 2))
    model.advance(45)
    assert model.bound("stranger") == {"stranger": "n2"}


STAYERS = {
    "it has no controller": running("small", 2, "n1"),
    "it outranks the gang": replica("small", 2, "n1", priority=1),
    "it fits nowhere else": replica("small", 2, "n1", nodeSelector={"kubernetes.io/hostname": "n1"}),
    "it is another scheduler's": replica("small", 2, "n1", schedulerName="other"),
    "it is in a gang": replica("small", 2, "n1", annotations={"gangway.dev/min-member": "1"}),
    "it asks to be left alone": replica("small", 2, "n1", annotations={"karpenter.sh/do-not-disrupt": "true"}),
}


@pytest.mark.parametrize("small", STAYERS.values(), ids=STAYERS)
def test_a_pod_stays_if(small):
    model = fragmented(small=small)
    model.gang("a", [8])
    model.advance(20)
    assert (is_there(model, "small"), model.reason("a")["code"]) == (True, "Fragmented")


@pytest.mark.parametrize("config", [{}, {"preemption": {"consolidate": True, "mode": "report"}}])
def test_nobody_moves_unless_that_is_turned_on(config):
    model = fragmented(config)
    model.gang("a", [8])
    model.add(pod("whole", 8))
    model.advance(20)
    assert is_there(model, "small")


def test_a_budget_holds_a_move_back_until_it_allows_one():
    model = fragmented(small=replica("small", 2, "n1", labels={"app": "web"}))
    budget = {"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": {"app": "web"}}}}
    model.patch("small", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    model.add(budget | {"status": {"disruptionsAllowed": 0}}, kind=kinds.BUDGETS)
    model.gang("a", [8])
    assert is_there(model, "small")
    model.patch("web", {"status": {"disruptionsAllowed": 1}}, kinds.BUDGETS)
    model.advance(6)
    assert model.bound("a") == {"a1": "n1"}


def test_two_pods_do_not_move_to_room_that_holds_one():
    model = Model(ON, n1=8, n2=8, n3=8, n4=8)
    model.add(replica("x", 2, "n1"), replica("y", 2, "n1"), running("b", 6, "n2"))
    model.add(running("c", 7, "n3"), running("d", 7, "n4"))
    model.gang("a", [8])
    assert (is_there(model, "x"), is_there(model, "y"), model.reason("a")["code"]) == (True, True, "Fragmented")


@pytest.mark.parametrize("waiting", [gang("w", [8]), [pod("w", 8)]], ids=["gang", "pod"])
def test_why_names_the_fewest_pods_whose_move_would_do(tmp_path, waiting):
    nodes = [node(name, 8) for name in ("n1", "n2", "n3")]
    pods = [replica("x", 1, "n1"), replica("y", 1, "n1"), replica("z", 3, "n2"), running("rest", 7, "n3")]
    (path := tmp_path / "saved.json").write_bytes(orjson.dumps(snapshot_of(*nodes, *pods, *waiting).as_document()))
    said = gangway("why", "-v", "w", f"--snapshot={path}").stdout.partition("It would start if these moved:\n")[2]
    assert [line.split(",")[0].strip() for line in said.splitlines() if " to n" in line] == ["default/z from n2 to n1"]
