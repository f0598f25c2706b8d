"""Other schedulers' ways to say "these pods are a gang"."""

import pytest

from extender.memory.objects import pod, pod_group
from extender.objects import kinds

VOLCANO_GROUPS = kinds.VOLCANO_POD_GROUPS.resource
KOORDINATOR = "gang.scheduling.koordinator.sh/"
LIGHTWEIGHT = "pod-group.scheduling.sigs.k8s.io"
pytestmark = pytest.mark.one_version


def crd(kind, phases):
    """As little of a PodGroup CRD as Gangway needs, but with the phases that the real one allows."""
    counts = dict.fromkeys(("running", "succeeded", "failed"), {"type": "integer"})  # noqa: RUF024 (never changed)
    status = {"type": "object", "properties": {"phase": {"type": "string", **phases}, **counts}}
    fields = {"spec": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}, "status": status}
    version = {"name": kind.versions[0], "served": True, "storage": True, "subresources": {"status": {}}}
    version["schema"] = {"openAPIV3Schema": {"type": "object", "properties": fields}}
    names = {"kind": kind.name, "plural": kind.plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.resource, "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        "spec": {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def waits_for_its_third_gpu(stage, **options):
    members = ["a0", "a1", "a2"]
    stage.add_nodes(n1=2)
    stage.api.create_all(pod(name, 1, **options) for name in members)
    stage.wait_refused("a0", "2 of 3 members fit")
    stage.stays_unbound(*members)
    stage.add_nodes(n2=1)
    stage.wait_bound(*members)
    stage.kubelet.run(*members)
    return members


@pytest.mark.parametrize(
    "marks",
    [
        {"labels": {f"{LIGHTWEIGHT}/name": "a", f"{LIGHTWEIGHT}/min-available": "3"}},
        {"annotations": {f"{KOORDINATOR}name": "a", f"{KOORDINATOR}min-available": "3"}},
    ],
    ids=["lightweight", "koordinator"],
)
def test_a_gang_that_only_its_pods_declare_starts_whole_and_is_remembered(stage, marks):
    waits_for_its_third_gpu(stage, **marks)

    def recorded():
        return any("gangway.dev/started" in raw["metadata"].get("annotations", {}) for raw in stage.api.list("pods"))

    stage.wait_until(recorded, "a member carries the record")
    stage.restart_gangway()
    stage.wait_gang("a", state="Started")
    stage.delete("a0")
    stage.api.create(pod("a3", 1, **marks))
    stage.wait_bound("a3")


def test_a_group_whose_pods_are_another_schedulers_is_never_written_to(stage):
    stage.add_nodes(n1=4)
    stage.submit("theirs", 2, scheduler="other")
    stage.occupy("n1", group="theirs", scheduler="other")

    stage.run("ours", 2)
    stage.wait_status("ours", phase="Running")

    assert [each.path for each in stage.proxy.writes() if b"theirs" in each.path.encode() + each.body] == []


def test_the_older_api_group(stage):
    stage.api.create(crd(kinds.SIGS_POD_GROUPS, {}))
    stage.restart_gangway()  # sooner than waiting for it to look for CRDs again
    stage.api.create(pod_group("a", 3, kind=kinds.SIGS_POD_GROUPS))

    waits_for_its_third_gpu(stage, labels={LIGHTWEIGHT: "a"})

    stage.wait_status("a", kinds.SIGS_POD_GROUPS.resource, phase="Running", running=3)


def test_a_volcano_group_is_let_in_before_it_has_pods(stage):
    phases = {"enum": ["Pending", "Inqueue", "Running", "Unknown", "Completed"]}
    stage.api.create(crd(kinds.VOLCANO_POD_GROUPS, phases))
    stage.serve({"schedulerNames": ["volcano"]})

    stage.api.create(pod_group("a", 3, kind=kinds.VOLCANO_POD_GROUPS, queue="research"))
    stage.wait_status("a", VOLCANO_GROUPS, phase="Inqueue")  # Kubeflow waits for this
    members = waits_for_its_third_gpu(stage, scheduler="volcano", annotations={"scheduling.k8s.io/group-name": "a"})

    stage.wait_event("a", "FieldsIgnored", "queue", VOLCANO_GROUPS)
    stage.wait_status("a", VOLCANO_GROUPS, phase="Running", running=3)
    stage.kubelet.succeed(*members)
    stage.wait_status("a", VOLCANO_GROUPS, phase="Completed", succeeded=3)
