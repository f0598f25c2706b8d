"""Applies a manifest to a real control plane, and waits until nothing more will come of it."""

import contextlib
import time
from typing import NamedTuple

from tests.kit import reference
from tests.kit.applying.manifests import OWNER_LABEL
from tests.kit.differential.provisioner import bind_claims
from tests.kit.harness import ApiError, wait_until
from tests.kit.reference.objects import name_of, namespace_of

CONTROLLERS = ("job", "deployment", "replicaset", "statefulset", "resourcequota", "ephemeral-volume")
_READ_BY_FILTERS = (
    *("namespaces", "nodes", "pods", "persistentvolumeclaims", "persistentvolumes", "storageclasses"),
    *("csinodes", "csidrivers", "csistoragecapacities", "volumeattachments"),
)
_QUIET_SECONDS, _PATIENCE_SECONDS = 0.08, 6


class Outcome(NamedTuple):
    pods: list  # those that exist
    refusal: str  # the API server's, of the workload, a pod or a claim
    settled: bool

    @property
    def bound(self):
        return [name_of(pod) for pod in self.pods if pod["spec"].get("nodeName")]


class Applier:
    def __init__(self, cluster):
        self._cluster, self._api = cluster, cluster.api
        self.made_volumes = []

    def apply(self, manifest):
        try:
            for raw in manifest.objects:
                uid = self._api.create(raw)["metadata"]["uid"]
        except ApiError as error:
            if error.status not in (403, 422):
                raise
            return Outcome([], str(error), True)
        began = changed = time.monotonic()
        seen = None
        while time.monotonic() - began < _PATIENCE_SECONDS:
            pods = self._advance(manifest)
            if (state := [pod["metadata"]["resourceVersion"] for pod in pods]) != seen:
                seen, changed = state, time.monotonic()
            outcome = Outcome(pods, "", True)
            if len(outcome.bound) == manifest.size:
                return outcome
            if time.monotonic() - changed > _QUIET_SECONDS:
                outcome = outcome._replace(refusal=self._refusal(manifest, uid))
                if self._is_final(manifest, outcome):
                    return outcome
                changed = time.monotonic()
            time.sleep(0.05)
        return Outcome(self._advance(manifest), self._refusal(manifest, uid), False)

    def remove(self, manifest):
        """With its pods, since no garbage collector runs."""
        api, namespace = self._api, namespace_of(manifest.workload)
        for raw in manifest.objects:
            api.delete(raw["kind"], name_of(raw), namespace)
        selector = f"?labelSelector={OWNER_LABEL}={name_of(manifest.workload)}"

        def gone():
            for kind in ("replicasets", "pods"):
                api.request("DELETE", api.resource(kind).path(namespace) + selector, {"gracePeriodSeconds": 0})
            pods = self.pods(manifest)
            for pod in pods:
                with contextlib.suppress(ApiError):
                    api.patch("pods", name_of(pod), {"metadata": {"finalizers": None}}, namespace)
            return not pods

        wait_until(gone, "the pods are gone")

    def pods(self, manifest):
        workload = manifest.workload
        return self._api.list("pods", namespace_of(workload), labels=f"{OWNER_LABEL}={name_of(workload)}")

    def _advance(self, manifest):
        """Does the work of the kubelets and of the volume controller, and returns the pods."""
        pods = self.pods(manifest)
        if any(pod["spec"].get("volumes") for pod in pods):
            claims = self._api.list("persistentvolumeclaims", namespace_of(manifest.workload))
            self.made_volumes += bind_claims(self._api, claims)
        if _is_ordered(manifest):
            new = [name_of(pod) for pod in pods if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending"]
            self._cluster.kubelet.run(*new, namespace=namespace_of(manifest.workload))
        return pods

    def _refusal(self, manifest, uid):
        name = name_of(manifest.workload)
        for event in self._api.list("events", namespace_of(manifest.workload), fields="type=Warning"):
            about = event["involvedObject"]
            is_its = about.get("uid") == uid or about["name"].startswith(f"{name}-") or about["name"] == name
            if is_its and event["reason"] in ("FailedCreate", "FailedBinding"):
                return event["message"]
        return ""

    def _is_final(self, manifest, outcome):
        pods = outcome.pods
        waiting = [pod for pod in pods if not pod["spec"].get("nodeName")]
        if len(pods) < manifest.size and not outcome.refusal and not (waiting and _is_ordered(manifest)):
            return False
        if not all(
            any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", ()))
            for pod in waiting
        ):
            return False
        if waiting and manifest.minimum and len(outcome.bound) < manifest.minimum:
            owners = waiting[0]["metadata"]["ownerReferences"]
            name = name_of(manifest.workload) if len(manifest.objects) > 1 else owners[0]["name"]
            gang = self._cluster.gangway.get(f"/api/v1/gangs/{namespace_of(waiting[0])}/{name}") or {}
            if not gang or gang["members"] != len(pods):
                return False
            if len(pods) < manifest.minimum:
                return True
            if gang["state"] not in ("Incomplete", "Queued", "Preempting"):
                return False
            # A claim that Gangway has not seen yet makes a gang incomplete too.
            return gang["state"] != "Incomplete" or not all(self._are_feasible(waiting))
        # The scheduler also refuses a pod whose claim or sibling it has yet to see, and tries again later.
        return not any(self._are_feasible(waiting))

    def _are_feasible(self, pods):
        if not pods:
            return []
        lists = self._api.in_parallel(self._api.list, _READ_BY_FILTERS)
        kinds = (self._api.resource(name).kind for name in _READ_BY_FILTERS)
        objects = [raw | {"kind": kind} for kind, some in zip(kinds, lists, strict=True) for raw in some]
        return (bool(reference.feasible(pod, objects, self._cluster.plane.minor)) for pod in pods)


def _is_ordered(manifest):
    return manifest.workload["kind"] == "StatefulSet" and "podManagementPolicy" not in manifest.workload["spec"]
