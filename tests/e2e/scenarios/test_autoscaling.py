"""The model autoscaler beside the real API server and scheduler, with Gangway under the chart's rights."""

import contextlib
import time

import pytest

from extender.memory.objects import node
from tests.e2e.scenarios.stage import GATED, pod_term
from tests.kit.harness import ApiError, Cluster
from tests.kit.model.autoscaler import CONSUMES, ZONE, Autoscaler, Pool

_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_IMMUTABLE = {"x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
_POD_SET = {
    "type": "object",
    "required": ["count", "podTemplateRef"],
    "properties": {"count": {"type": "integer", "minimum": 1}, "podTemplateRef": _OPEN},
}
_SPEC = {
    "provisioningClassName": {"type": "string", "maxLength": 253, **_IMMUTABLE},
    "podSets": {"type": "array", "minItems": 1, "maxItems": 32, "items": _POD_SET, **_IMMUTABLE},
    "parameters": {"type": "object", "additionalProperties": {"type": "string"}},
}
_SCHEMA = {"type": "object", "properties": {"spec": {"type": "object", "properties": _SPEC}, "status": _OPEN}}
CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "provisioningrequests.autoscaling.x-k8s.io"},
    "spec": {
        "group": "autoscaling.x-k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "ProvisioningRequest", "plural": "provisioningrequests"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": _SCHEMA},
            }
        ],
    },
}


def serving(mode):
    return pytest.mark.serving({"autoscaling": {"mode": mode, "afterSeconds": 0}})


pytestmark = [pytest.mark.one_version, serving("request")]


@pytest.fixture(scope="module", autouse=True)
def crd(control_plane):
    with contextlib.closing(Cluster(control_plane)) as cluster:
        cluster.api.create(CRD)
        cluster.wait_until(lambda: _is_served(cluster), "the CRD is served")
        made = cluster.api.created.pop()  # or it would go with the first test's objects
        yield
        cluster.api.created.append(made)
    cluster.empty()


def _is_served(cluster):
    with contextlib.suppress(ApiError):
        return cluster.api.request("GET", "/apis/autoscaling.x-k8s.io/v1/provisioningrequests")


class World:
    def __init__(self, stage, *pools, **manner):
        self._stage, self.autoscaler = stage, Autoscaler(*pools, **manner)
        self.skipped_seconds = 0
        self.list, self.create, self.delete = stage.api.list, stage.api.create, stage.api.delete

    def set_status(self, *arguments):
        with contextlib.suppress(ApiError):  # Gangway may have deleted the request
            self._stage.api.patch_status(*arguments)

    def step(self):
        self.autoscaler.step(self, time.time() + self.skipped_seconds)

    def run_until(self, condition, what):
        self._stage.wait_until(lambda: self.step() or condition(), what)

    def start(self, members):
        self.run_until(lambda: all(map(self._stage.placements().get, members)), "the gang starts")

    def leftovers(self):
        consumers = [raw for raw in self.list("pods") if CONSUMES in raw["metadata"].get("annotations", {})]
        return [*self.list("provisioningrequests"), *self.list("podtemplates"), *consumers]


@pytest.mark.parametrize("members", [GATED, {}], ids=["gated", "ungated"])
def test_a_request_buys_the_shortfall_and_then_nothing_is_left_of_it(stage, members):
    world = World(stage, Pool(20, gpus_late=0.3))
    stage.add_nodes(n1=8, n2=8)
    apart = {"labels": {"job": "a"}, "affinity": pod_term("podAntiAffinity", {"job": "a"}), "restartPolicy": "Never"}
    names = stage.submit("a", 8, 8, tolerations=[{"key": "gpu", "operator": "Exists"}], **apart, **members)
    stage.wait_reason("a", "AwaitingNodes")
    # Or the autoscaler could read the pods as they were before the request, and then the request.
    stage.wait_until(lambda: world.list("provisioningrequests"), "the gang asks")
    world.start(names)
    assert len(world.autoscaler.bought) == 6
    stage.wait_until(lambda: not world.leftovers(), "the request, its template and the annotations are gone")
    notes = stage.api.get("pods", "a0")["metadata"]["annotations"]
    assert (notes["karpenter.sh/do-not-disrupt"], notes["cluster-autoscaler.kubernetes.io/safe-to-evict"]) == (
        "true",
        "false",
    )


def test_of_two_gangs_one_gets_its_nodes_across_a_kill_and_the_other_quotes_the_refusal(stage):
    world = World(stage, Pool(6, delay=0.2))
    first = stage.submit("a", 4, 8, **GATED)
    stage.wait_until(lambda: world.list("provisioningrequests"), "the first gang asks")
    stage.restart_gangway()
    world.step()
    stage.submit("b", 4, 8, **GATED)
    world.start(first)
    world.run_until(lambda: "CapacityIsNotFound" in str(stage.gang("b")), "the second gang is refused")
    assert len(world.autoscaler.bought) == 4
    stage.wait_until(lambda: "Autoscaler: CapacityIsNotFound" in stage.cli("why", "-v", "b").stdout, "why quotes it")
    stage.delete("b0")
    stage.wait_until(lambda: not world.leftovers(), "an incomplete gang asks for nothing")


def test_a_zone_that_cannot_grow_is_given_up_for_the_next(stage):
    world = World(stage, Pool(2, "x", "x"), Pool(4, "y", "y"))
    stage.add_nodes(*(node(name, 8, labels={"pool": name[0], ZONE: name[0]}) for name in ("x1", "x2", "y1")))
    world.start(stage.submit("a", 3, 8, group={"annotations": {"gangway.dev/required-topology": ZONE}}, **GATED))
    assert ({name[0] for name in stage.placements().values()}, len(world.autoscaler.bought)) == ({"y"}, 2)


@serving("pods")
def test_a_gated_gang_is_shown_to_karpenter_and_keeps_each_node_that_comes(stage):
    world = World(stage, Pool(3, delay=600), karpenter=True)
    stage.add_nodes(system=0)
    members = stage.submit("a", 3, 8, **GATED)
    stage.wait_unschedulable(*members)
    world.run_until(lambda: world.autoscaler.bought, "the nodes are ordered")
    world.skipped_seconds += 600
    world.run_until(lambda: "only a part has come" in str(stage.gang("a")), "the first node is held")
    stage.wait_unschedulable(*stage.submit("small", 1, 1))
    world.skipped_seconds += 1200
    world.start(members)
    assert not stage.placements().get("small0")
