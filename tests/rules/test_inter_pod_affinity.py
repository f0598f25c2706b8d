import pytest

from tests.kit.generator.dice import expression, raw
from tests.kit.reference.objects import HOSTNAME
from tests.rules.cases import (
    ALL,
    allowed,
    doubt,
    on,
    pod,
    pod_term,
    required,
)

WEB = {"app": "web"}
TEAMS = [raw("v1", "Namespace", name, {"labels": {"team": team}}) for name, team in (("default", "a"), ("far", "b"))]
FAR_WEB = [*TEAMS, on("b1", namespace="far", labels=WEB)]


def near(*terms, **fields):
    return pod(affinity=required("podAffinity", *terms), **fields)


def apart(*terms):
    return pod(affinity=required("podAntiAffinity", *terms))


def repelling(term):
    return on("b1", namespace="far", affinity=required("podAntiAffinity", term))


def of_team(team, operator="In"):
    return pod_term(namespaceSelector={"matchExpressions": [expression("team", operator, [team])]})


TWO_TERMS = near(pod_term(), pod_term(HOSTNAME, {"tier": "front"}))
CASES = {
    "near": (near(pod_term()), [on("a1", labels=WEB)], "a1 a2"),
    "near nobody": (near(pod_term()), [], ""),
    "the first of its kind": (near(pod_term(), labels=WEB), [], "a1 a2 b1"),
    "the second of its kind": (near(pod_term(), labels=WEB), [on("b1", labels=WEB)], "b1"),
    "two terms that one pod matches": (TWO_TERMS, [on("a1", labels=WEB | {"tier": "front"})], "a1"),
    "two terms and a pod for each": (TWO_TERMS, [on("a1", labels=WEB), on("a2", labels={"tier": "front"})], ""),
    "only its own namespace": (near(pod_term()), FAR_WEB, ""),
    "a listed namespace": (near(pod_term(namespaces=["far"])), FAR_WEB, "b1"),
    "a selected namespace": (near(of_team("b")), FAR_WEB, "b1"),
    "apart": (apart(pod_term()), [on("a1", labels=WEB)], "b1 x"),
    "apart in every namespace": (apart(pod_term(namespaceSelector={})), FAR_WEB, "a1 a2 x"),
    "apart in another namespace": (apart(of_team("a")), FAR_WEB, ALL),
    "repelled by a namespace selector": (pod(labels=WEB), [*TEAMS, repelling(of_team("a"))], "a1 a2 x"),
    "spared by one": (pod(labels=WEB), [*TEAMS, repelling(of_team("b"))], ALL),
    "a running pod's NotIn is read rightly": (pod(labels=WEB), [*TEAMS, repelling(of_team("a", "NotIn"))], ALL),
}


@pytest.mark.parametrize(("pending", "others", "nodes"), CASES.values(), ids=CASES)
def test_nodes(pending, others, nodes):
    assert allowed(pending, others) == nodes


@pytest.mark.parametrize(("make", "rightly", "misread"), [(near, "", "b1"), (apart, ALL, "a1 a2 x")])
def test_a_pending_pods_not_in_takes_in_every_namespace_from_1_34(make, rightly, misread):
    case = (make(of_team("b", "NotIn")), FAR_WEB)
    assert (allowed(*case, minor=33), doubt(*case, minor=33)) == (rightly, "")
    assert allowed(*case, minor=34) == misread
    assert "a negative namespace selector" in doubt(*case, minor=34)


@pytest.mark.parametrize(
    ("pending", "others"),
    [(near(of_team("b")), []), (apart(of_team("b")), []), (pod(labels=WEB), [repelling(of_team("a"))])],
)
def test_a_namespace_selector_is_not_judged_without_the_namespaces(pending, others):
    assert allowed(pending, others) == ALL
    assert "namespaces cannot be read" in doubt(pending, others)
    assert not doubt(pending, [*TEAMS, *others])
