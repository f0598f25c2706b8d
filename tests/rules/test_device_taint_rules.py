import pytest

from extender.cluster.scenario import Scenario
from extender.objects import kinds
from extender.rules.registry import doubts
from tests.kit.builders.software import taint_rule
from tests.kit.differential.gangway_side import allowed_nodes, shape_in
from tests.kit.differential.in_memory import as_stored
from tests.kit.dra import objects as dra
from tests.rules.cases import allowed, cluster, doubt, node, pod

DEVICES = [dra.device_class(), dra.gpu_slice("a1", 2), dra.gpu_slice("a2", 2), dra.gpu_slice("b1", 3)]
ASKING = pod(**dra.asking(claims=["c"]))
TWO = dra.claim("c", dra.request(2))
EVERY = "a1 a2 b1"

CASES = {
    "an empty selector takes all": ([taint_rule()], ""),
    "a driver": ([taint_rule(driver=dra.GPUS)], ""),
    "another driver": ([taint_rule(driver=dra.CARDS)], EVERY),
    "a pool": ([taint_rule(pool="a1")], "a2 b1"),
    "a device's name, in every pool": ([taint_rule(device="gpu-0")], "b1"),
    "one device": ([taint_rule(driver=dra.GPUS, pool="a2", device="gpu-1")], "a1 b1"),
    "all parts must match": ([taint_rule(driver=dra.CARDS, pool="a2", device="gpu-1")], EVERY),
    "two rules add up": ([taint_rule(device="gpu-0"), taint_rule("more", pool="b1", device="gpu-2")], ""),
    "NoExecute": ([taint_rule(taint=dra.BROKEN | {"effect": "NoExecute"}, pool="a1")], "a2 b1"),
    "the effect None only informs": ([taint_rule(taint=dra.BROKEN | {"effect": "None"})], EVERY),
}


@pytest.mark.parametrize("rules_first", [False, True])
@pytest.mark.parametrize(("rules", "nodes"), CASES.values(), ids=CASES)
def test_nodes(rules, nodes, rules_first):
    assert allowed(ASKING, [TWO, *rules, *DEVICES] if rules_first else [TWO, *DEVICES, *rules]) == nodes


def test_a_request_must_tolerate_every_taint():
    tolerant = dra.claim("c", dra.request(2, tolerations=dra.TOLERATES_BROKEN))
    other = taint_rule("other", {"key": "other", "effect": "NoSchedule"}, pool="a1")
    assert allowed(ASKING, [tolerant, *DEVICES, taint_rule(), other]) == "a2 b1"


def test_a_rule_comes_changes_and_goes():
    own = dra.resource_slice("b1", [dra.gpu("b1", 0), dra.gpu("b1", 1, taints=[dra.BROKEN])])
    made, (asking,) = cluster([TWO, *DEVICES, own]), as_stored([ASKING])
    seen = [allowed_nodes(made, asking)]
    for selector in ({"pool": "a1"}, {"pool": "a2"}, {}):
        made.put(kinds.DEVICE_TAINT_RULES, taint_rule(**selector))
        seen.append(allowed_nodes(made, asking))
    made.remove(kinds.DEVICE_TAINT_RULES, ("", "repair"))
    assert [*seen, allowed_nodes(made, asking)] == [{"a1", "a2"}, {"a2"}, {"a1"}, set(), {"a1", "a2"}]


def test_a_rule_over_many_nodes_is_applied_in_steps_with_a_doubt_meanwhile():
    names = [f"n{number}" for number in range(100)]
    made = cluster([TWO, dra.device_class(), *map(node, names), *(dra.gpu_slice(name, 8) for name in names)])
    shape = shape_in(made, *as_stored([ASKING]))

    made.put(kinds.DEVICE_TAINT_RULES, taint_rule())

    assert doubts(shape, Scenario(made)) == ["devices that Gangway is still counting"]
    assert allowed_nodes(made, *as_stored([ASKING])) == set()
    assert doubts(shape, Scenario(made)) == []


def test_a_rule_with_no_selector_taints_nothing_but_is_a_doubt():
    others = [TWO, *DEVICES, taint_rule() | {"spec": {"taint": dra.BROKEN}}]
    assert allowed(ASKING, others) == EVERY
    assert "DeviceTaintRule repair, which has no selector" in doubt(ASKING, others)


def test_rules_that_cannot_be_read_are_a_doubt_only_for_devices_that_dra_serves():
    others, unread = [TWO, *DEVICES], [kinds.DEVICE_TAINT_RULES]
    assert allowed(ASKING, others, unread=unread) == EVERY
    assert "DeviceTaintRules cannot be read" in doubt(ASKING, others, unread=unread)
    assert doubt(ASKING, others, unread=unread, minor=35) == ""
    assert doubt(pod(gpus=1), others, unread=unread) == ""
