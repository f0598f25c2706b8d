"""Nobody is evicted for a gang that the filters of 1.36 and 1.37 refuse, and it starts once the cause has ended."""

import contextlib

import pytest

from extender.engine.autoscaling.templates import pod_template
from extender.memory.objects import node, pod
from extender.objects.pods import parse_pod
from extender.objects.shapes import shape_of
from tests.e2e.scenarios.stage import GATED, HOSTNAME, URGENT, Stage, urgent_class
from tests.kit.builders.software import (
    RESTART_ALL,
    RESTARTS_IN_PLACE,
    USER_NAMESPACES,
    csi_driver,
    declaring,
    taint_rule,
)
from tests.kit.dra import objects as dra
from tests.kit.generator import gates_for
from tests.kit.harness import chart, launch
from tests.rules.cases import DRIVER, bound, csi_node, mounts

# Only the API server gets this gate: the scheduler of 1.36.2 crashes on a rule.
TAINT_RULES_ON_1_36 = ("--feature-gates=DRADeviceTaintRules=true", "--runtime-config=resource.k8s.io/v1beta2=true")
# Behind the gate the scheduler has said nothing, so the rules alone keep the victims safe.
gated_or_not = pytest.mark.parametrize("gate", [GATED, {}], ids=["gated", "ungated"])


@pytest.fixture(scope="module")
def shared_stage(control_plane):
    if (minor := control_plane.minor) < 36:
        pytest.skip("these filters come with Kubernetes 1.36")
    flags = TAINT_RULES_ON_1_36 if minor == 36 else ()
    with launch(gates=gates_for(minor), api_server_flags=flags) as first, contextlib.closing(Stage(first.plane)) as it:
        first.start_controllers(["resourceclaim-controller", "garbagecollector"])
        yield it


@pytest.fixture
def stage(shared_stage):
    shared_stage.serve()
    shared_stage.api.create(urgent_class())
    yield shared_stage
    shared_stage.clear()


def waits_and_evicts_nobody(stage, members, text):
    __tracebackhide__ = True
    stage.wait_reason("a", "NeverFits", text)
    stage.stays_unbound(*members)
    assert not stage.evictions() and not stage.terminating()


def starts_on_n2_alone(stage, members, victims):
    __tracebackhide__ = True
    with stage.kubelet.finishing_deletions():
        assert set(stage.wait_bound(*members).values()) == {"n2"}
    assert set(stage.evictions()) == set(victims)


@gated_or_not
def test_a_feature_that_no_node_declares(stage, gate):
    stage.add_nodes(declaring(node("n1", 2), USER_NAMESPACES), n2=2)
    _, victims = stage.occupy("n1", 2), stage.occupy("n2", 2)

    members = stage.submit("a", 2, **RESTARTS_IN_PLACE, **URGENT, **gate)
    waits_and_evicts_nobody(stage, members, RESTART_ALL)

    stage.api.patch_status("nodes", "n2", {"declaredFeatures": [RESTART_ALL]})
    starts_on_n2_alone(stage, members, victims)


@gated_or_not
def test_a_required_driver_that_no_node_has(stage, gate):
    stage.api.create_all([csi_driver(DRIVER), csi_node("n1", driver="other.example.com"), *bound("data")])
    stage.add_nodes(n1=2, n2=2)
    _, victims = stage.occupy("n1", 2), stage.occupy("n2", 2)

    members = stage.submit("a", 2, volumes=mounts("data"), **URGENT, **gate)
    waits_and_evicts_nobody(stage, members, DRIVER)

    stage.api.create(csi_node("n2"))
    starts_on_n2_alone(stage, members, victims)


def test_lone_pods_start_on_an_idle_node_once_it_has_what_they_need(stage):
    stage.api.create_all([csi_driver(DRIVER), *bound("data")])
    stage.add_nodes(n1=2)
    stage.api.create_all([pod("restarts", **RESTARTS_IN_PLACE), pod("mounts", volumes=mounts("data"))])
    stage.wait_refused("restarts", "required features")
    stage.wait_refused("mounts", "CSI driver is not installed")

    stage.api.patch_status("nodes", "n1", {"declaredFeatures": [RESTART_ALL]})
    stage.api.create(csi_node("n1"))

    stage.wait_bound("restarts", "mounts")


def fill_two_nodes_with_claims(stage):
    stage.add_nodes(n1=0, n2=0)
    stage.api.create_all([dra.device_class(), dra.template("two", dra.request(2))])
    stage.api.create_all(dra.gpu_slice(name, 2) for name in ("n1", "n2"))
    stage.api.create_all(dra.pod(f"on-{name}", "two", nodeSelector={HOSTNAME: name}) for name in ("n1", "n2"))
    stage.kubelet.run(*stage.wait_bound("on-n1", "on-n2"))


@gated_or_not
def test_devices_that_a_rule_taints(stage, gate):
    fill_two_nodes_with_claims(stage)
    stage.api.create(taint_rule(version=stage.api.resource("devicetaintrules").api_version, driver=dra.GPUS))
    stage.wait_until(lambda: stage.devices()["n2"][f"dra/{dra.GPUS}"]["unhealthy"] == 2, "Gangway has the rule")

    members = stage.submit("a", 1, 0, **dra.asking("two"), **URGENT, **gate)
    waits_and_evicts_nobody(stage, members, "DeviceTaintRule repair")

    stage.api.patch("devicetaintrules", "repair", {"spec": {"deviceSelector": {"pool": "n1"}}})
    starts_on_n2_alone(stage, members, ["on-n2"])


def test_nobody_is_evicted_under_a_role_that_may_not_read_taint_rules(stage, monkeypatch):
    shipped = chart.extender_access({})

    def older(raw):
        rules = [
            rule | {"resources": [each for each in rule["resources"] if each != "devicetaintrules"]}
            for rule in raw.get("rules", ())
        ]
        return raw | {"rules": rules} if rules else raw

    stage.gangway.kill()
    monkeypatch.setattr(chart, "extender_access", lambda config: list(map(older, shipped)))
    stage.serve()
    fill_two_nodes_with_claims(stage)

    stage.submit("a", 1, 0, **dra.asking("two"), **URGENT)
    stage.wait_until(lambda: "DeviceTaintRules cannot be read" in str(stage.gang("a")), "the gang has a doubt")
    assert not stage.evictions()

    made = len(stage.api.created)
    stage.api.in_parallel(stage.api.apply, shipped)
    del stage.api.created[made:]
    stage.wait_until(stage.evictions, "a victim goes once the right is granted")


def test_the_template_for_an_autoscaler_needs_the_same_features(stage):
    member = parse_pod(pod("p", 1, hostNetwork=True, hostUsers=False, **RESTARTS_IN_PLACE))
    template = pod_template(shape_of(member), {})

    made = stage.api.create(
        {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "t"}, "template": template}
    )

    assert parse_pod(pod("q") | {"spec": made["template"]["spec"]}).constraints.features == (
        RESTART_ALL,
        USER_NAMESPACES,
    )
