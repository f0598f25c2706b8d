"""Each write against the real API server, with only the shipped roles: what it does, and what it must not touch."""

import asyncio

import pytest

from extender.engine.effects import (
    Annotate,
    Bind,
    Evict,
    Fence,
    Outcome,
    RecordEvent,
    Result,
    SetCondition,
    Ungate,
    Wake,
    WriteStatus,
)
from extender.kube import writes
from extender.kube.client import Client
from extender.memory.objects import pod, pod_group
from extender.objects.kinds import KUBE_BATCH_POD_GROUPS, POD_GROUPS, PODS, Ref
from extender.objects.lifetimes import Consent, Terms
from tests.kit.harness import faults

DONE, GONE, REFUSED = Result.DONE, Result.GONE, Result.REFUSED
CONSENT = Consent(3600, ("maintenance rack-7",))
TERMS = {"deadline": Terms(600), "consent": Terms(consent=CONSENT), "both": Terms(600, CONSENT)}


@pytest.fixture
async def client(cluster):
    async with await Client.connect(cluster.plane.write_kubeconfig({"token": cluster.grant({})})) as client:
        yield client


@pytest.fixture
def send(client):
    async def send(write):
        return (await writes.send(client, write)).result

    return send


def create(cluster, kind, raw):
    """Refs to the new object, and to an older one of the same name."""
    metadata = cluster.api.create(raw)["metadata"]
    return [Ref(kind, "default", metadata["name"], uid) for uid in (metadata["uid"], "an-older-uid")]


async def test_writes_to_a_pod(cluster, send):
    gates = [{"name": "gangway.dev/gang"}, {"name": "example.com/other"}]
    now, older = create(cluster, PODS, pod("a", 1, schedulingGates=gates, labels={"app": "a"}))
    absent = Ref(PODS, "default", "absent", "uid")
    before = cluster.api.get("pods", "a")
    for ref in (older, absent):
        tried = [Bind(ref, "n1"), Wake(ref, {"k": "v"}), Ungate(ref, gates[0]["name"]), Annotate(ref, {"k": "v"})]
        assert [await send(write) for write in (*tried, Evict(ref))] == [GONE] * 5
    assert cluster.api.get("pods", "a") == before

    assert await send(Ungate(now, "gangway.dev/gang")) is DONE
    assert cluster.api.get("pods", "a")["spec"]["schedulingGates"] == gates[1:]
    assert await send(Bind(now, "n1")) is REFUSED
    assert [await send(Ungate(now, "example.com/other")) for _ in range(2)] == [DONE, DONE]

    assert await send(Wake(now, {"woken": "1", "kept": "1"}, "n1")) is DONE
    assert await send(Wake(now, {"woken": None})) is DONE
    assert cluster.api.get("pods", "a")["status"]["nominatedNodeName"] == "n1"
    assert await send(Wake(now, {}, "")) is DONE
    assert "nominatedNodeName" not in cluster.api.get("pods", "a")["status"]

    binds = [Bind(now, "n1", {"bound": "1"}), Bind(now, "n1"), Bind(now, "n2")]
    assert [await send(bind) for bind in binds] == [DONE, DONE, REFUSED]
    assert cluster.api.get("pods", "a")["metadata"]["annotations"] == {"kept": "1", "bound": "1"}

    cluster.kubelet.run("a")
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "a"}}}
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "b"}, "spec": spec}
    cluster.api.create(budget)
    cluster.api.patch_status("poddisruptionbudgets", "b", {"observedGeneration": 1, "desiredHealthy": 1})
    assert await send(Evict(now)) is REFUSED
    cluster.api.delete("poddisruptionbudgets", "b")
    assert await send(Evict(now)) is DONE
    assert "deletionTimestamp" in cluster.api.get("pods", "a")["metadata"]


@pytest.mark.parametrize("padding", [0, 256 * 1024 - 1], ids=["plain", "no room for an annotation"])
async def test_a_fence_voids_the_bindings_from_before_it(cluster, client, padding):
    ref, older = create(cluster, PODS, pod("a", 1, annotations={"k": "x" * padding}))
    assert (await writes.send(client, Fence(older))).result is GONE
    for _ in range(2):
        version = cluster.api.get("pods", "a")["metadata"]["resourceVersion"]
        assert await writes.send(client, Fence(ref)) == Outcome(DONE)
        void = await writes.send(client, Bind(ref, "n1", version=version))
        assert void.result is Result.FAILED and not cluster.placements()

    assert (await writes.send(client, Bind(ref, "n1", version=void.version))).result is DONE
    assert await writes.send(client, Fence(ref)) == Outcome(DONE, node="n1")


def conditions_of(raw):
    return {each["type"]: each.get("message") for each in raw["status"].get("conditions", ())}


def version_of(cluster, name):
    return cluster.api.get("pods", name)["metadata"]["resourceVersion"]


@pytest.mark.parametrize("terms", TERMS.values(), ids=TERMS)
async def test_terms_land_with_their_binding_and_what_voids_it_voids_them(cluster, client, send, terms):
    ref, older = create(cluster, PODS, pod("a", 1))
    outdated = version_of(cluster, "a")
    assert await send(SetCondition(ref, "gangway.dev/Claim", "{}")) is DONE
    fenced = version_of(cluster, "a")
    assert await send(Fence(ref)) is DONE
    before = cluster.api.get("pods", "a")
    current = before["metadata"]["resourceVersion"]

    for version in (outdated, fenced):
        void = await writes.send(client, Bind(ref, "n1", version=version, terms=terms))
        assert (void.result, void.version) == (Result.FAILED, current)
    assert await send(Bind(older, "n1", version=current, terms=terms)) is GONE
    assert await send(Bind(older, "n1", dry_run=True, terms=terms)) is GONE
    assert await send(Bind(ref, "n1", dry_run=True, terms=terms)) is DONE
    assert cluster.api.get("pods", "a") == before

    assert await send(Bind(ref, "n1", version=current, terms=terms)) is DONE
    bound = cluster.api.get("pods", "a")
    assert (bound["spec"]["nodeName"], bound["spec"].get("activeDeadlineSeconds")) == ("n1", terms.deadline)
    consent = {"gangway.dev/Interruptible": CONSENT.message} if terms.consent else {}
    assert conditions_of(bound) == {"gangway.dev/Claim": "{}", "PodScheduled": None, **consent}

    # A reply may be lost, and the write sent again.
    assert await send(Bind(ref, "n1", version=current, terms=terms)) is DONE
    assert cluster.api.get("pods", "a") == bound


@pytest.mark.parametrize("step", ["status", "binding"])
async def test_a_fence_between_the_terms_and_the_binding_stops_the_rest(cluster, send, step):
    ref, _ = create(cluster, PODS, pod("a", 1))
    rule = cluster.proxy.inject(faults.stall, path=f"/pods/a/{step}$")
    kubeconfig = cluster.plane.write_kubeconfig({"token": cluster.grant({})}, cluster.proxy.url)
    bind = Bind(ref, "n1", version=version_of(cluster, "a"), terms=TERMS["both"])

    async with await Client.connect(kubeconfig) as old_leader:
        sending = asyncio.create_task(writes.send(old_leader, bind))
        await asyncio.to_thread(cluster.wait_until, lambda: rule.hits, "the request is under way")
        assert await send(Fence(ref)) is DONE
        rule.lift()
        void = await sending

    assert void.result is Result.FAILED and not cluster.placements()
    assert ("gangway.dev/Interruptible" in conditions_of(cluster.api.get("pods", "a"))) == (step == "binding")
    assert await send(Bind(ref, "n2", version=void.version, terms=TERMS["both"])) is DONE
    assert cluster.placements() == {"a": "n2"}


async def test_a_dry_run_passes_through_admission_and_binds_nothing(cluster, client):
    version = "admissionregistration.k8s.io/v1"
    if cluster.plane.minor < 30:
        pytest.skip("admission policies are off by default before 1.30")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    check = {"expression": "object.target.name != 'barred'", "message": "not on that node"}
    for kind, spec in {
        "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        "ValidatingAdmissionPolicyBinding": {"policyName": "bar", "validationActions": ["Deny"]},
    }.items():
        cluster.api.create({"apiVersion": version, "kind": kind, "metadata": {"name": "bar"}, "spec": spec})
    pending, older = create(cluster, PODS, pod("pending", 1))
    gated, _ = create(cluster, PODS, pod("gated", 1, schedulingGates=[{"name": "gangway.dev/gang"}]))
    before = cluster.api.list("pods")

    def ask(ref, node):
        return writes.send(client, Bind(ref, node, {"k": "v"}, dry_run=True))

    async with asyncio.timeout(60):
        while (await ask(pending, "barred")).result is DONE:  # a new policy takes a moment to apply
            await asyncio.sleep(0.1)
    for ref in (pending, gated):
        denial = await ask(ref, "barred")
        assert denial.result is REFUSED and "not on that node" in denial.message
        assert (await ask(ref, "n1")).result is DONE
    assert (await ask(older, "n1")).result is GONE
    assert cluster.api.list("pods") == before


@pytest.mark.parametrize(
    ("kind", "first"),
    [(POD_GROUPS, False), (POD_GROUPS, True), (KUBE_BATCH_POD_GROUPS, True)],
    ids=["subresource", "subresource, taken for the first status", "no subresource"],
)
async def test_writes_to_a_group(cluster, send, kind, first):
    if kind is not POD_GROUPS:
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        version = {"name": kind.versions[0], "served": True, "storage": True, "schema": schema}
        names = {"kind": kind.name, "plural": kind.plural}
        cluster.api.create(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": kind.resource, "annotations": {"api-approved.kubernetes.io": "unapproved"}},
                "spec": {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]},
            }
        )
    now, older = create(cluster, kind, pod_group("g", 2, kind=kind))

    assert await send(WriteStatus(older, {"phase": "Failed"}, first)) is GONE
    assert await send(WriteStatus(now, {"phase": "Pending", "running": 1, "failed": 1}, first)) is DONE
    assert await send(WriteStatus(now, {"running": 2, "failed": None}, first)) is DONE
    assert await send(WriteStatus(older, {"phase": "Failed"}, first)) is GONE
    assert await send(WriteStatus(Ref(kind, "default", "absent", "uid"), {"phase": "Failed"})) is GONE
    if kind is POD_GROUPS:
        assert await send(WriteStatus(now, {"running": "many"}, first)) is REFUSED
    assert [await send(Annotate(ref, {"uid": ref.uid})) for ref in (now, older)] == [DONE, GONE]
    assert await send(RecordEvent(now, "Queued", "100% <waiting>", warning=True)) is DONE

    group = cluster.api.get(kind.resource, "g")
    assert group["status"] == {"phase": "Pending", "running": 2}
    assert group["metadata"]["annotations"] == {"uid": now.uid}
    (event,) = cluster.events("g")
    assert (event["type"], event["message"], event["involvedObject"]["uid"]) == ("Warning", "100% <waiting>", now.uid)
