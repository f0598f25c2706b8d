"""Creates pods and claims as the API server would: it defaults, mutates, validates, and last charges the quotas."""

import copy
import math
from collections.abc import Iterable

from extender.fit.apiserver import affinity, classes, limit_ranges, pod_security, validation
from extender.fit.apiserver.amounts import of_containers
from extender.fit.apiserver.quotas import Charge, Quotas, claim_charge, count_charge, pod_charge, resource_claim_charge
from extender.fit.apiserver.stored import Refused, Stored
from extender.memory.defaults import with_defaults
from extender.objects import kinds
from extender.objects.kinds import Raw

# The first minor versions that keep these fields. Older ones drop them without a word.
_LABEL_KEYS_IN_AFFINITY, _POD_LEVEL_RESOURCES = 31, 34


class ApiServer:
    """Every method raises Refused. `user` names the workload that an object belongs to."""

    def __init__(self, stored: Stored, deleted: Iterable[Raw]) -> None:
        self._stored, self._quotas = stored, Quotas(stored, deleted)

    def check(self, metadata: Raw) -> None:
        """What holds for an object of any kind."""
        name = metadata["namespace"]
        namespace = self._stored.within(kinds.NAMESPACES).get(name)
        if namespace is None and self._stored.is_complete(kinds.NAMESPACES):
            raise Refused(f"namespace {name} does not exist", "Create the namespace, or correct its name.")
        if namespace and namespace["metadata"].get("deletionTimestamp"):
            raise Refused(f"namespace {name} is being deleted", "Use another namespace.")
        validation.refuse_any(validation.of_metadata(metadata))

    def count(self, namespace: str, resource: str, user: str) -> None:
        self._quotas.charge(namespace, count_charge(resource), user)

    def admit(self, pod: Raw) -> tuple[Raw, Charge]:
        """The spec that a pod comes to have, and what it costs. Both hold for all pods of one template."""
        stored, pod = self._stored, copy.deepcopy(pod)
        self._drop_unknown_fields(pod["spec"])
        pod = with_defaults(kinds.PODS, pod)
        spec, namespace = pod["spec"], pod["metadata"]["namespace"]
        _fix_pod_level_requests(spec)
        ranges = stored.within(kinds.LIMIT_RANGES, namespace)
        limit_ranges.add_defaults(spec, ranges)
        classes.add_priority(spec, stored)
        affinity.add_tolerations(spec)
        classes.add_runtime(spec, stored)
        for problem in validation.of_pod(pod):
            hint = f" LimitRange {min(ranges)} fills in what a container leaves out." if ranges else ""
            raise Refused(problem, "Correct the manifest." + hint * ("limit" in problem))
        limit_ranges.check_pod(spec, ranges)
        if labelled := stored.within(kinds.NAMESPACES).get(namespace):
            pod_security.check(pod, labelled)
        if (account := spec.get("serviceAccountName", "default")) not in ("", "default"):
            stored.notes.append(f"the service account {namespace}/{account} is taken to exist")
        return spec, pod_charge(spec)

    def create_pod(self, pod: Raw, charge: Charge, user: str) -> Raw:
        """For a pod whose spec has been through `admit`."""
        self._quotas.charge(pod["metadata"]["namespace"], charge, user)
        templates = self._stored.within(kinds.CLAIM_TEMPLATES, pod["metadata"]["namespace"])
        for entry in pod["spec"].get("resourceClaims", ()):
            if template := templates.get(entry.get("resourceClaimTemplateName", "")):
                try:
                    self.create_resource_claim(pod["metadata"]["namespace"], template["spec"].get("spec", {}), user)
                except Refused as refused:
                    text = f"a pod would never get its resource claim: {refused}"
                    raise Refused(text, refused.reason.remedy, **refused.reason.evidence) from None
        spec = affinity.with_label_keys_applied(pod["spec"], pod["metadata"].get("labels", {}))
        return pod | {"spec": spec, "status": {"phase": "Pending"}}

    def create_claim(self, claim: Raw, user: str) -> Raw:
        claim = with_defaults(kinds.VOLUME_CLAIMS, claim | {"spec": dict(claim.get("spec", {}))})
        namespace = claim["metadata"]["namespace"]
        classes.add_storage_class(claim, self._stored)
        validation.refuse_any(validation.of_claim(claim["spec"]))
        limit_ranges.check_claim(claim["spec"], self._stored.within(kinds.LIMIT_RANGES, namespace))
        self._quotas.charge(namespace, claim_charge(claim), user)
        return claim

    def create_resource_claim(self, namespace: str, spec: Raw, user: str) -> None:
        self._quotas.charge(namespace, resource_claim_charge(spec, self._stored), user)

    def _drop_unknown_fields(self, spec: Raw) -> None:
        stored, dropped = self._stored, []
        if not stored.is_at_least(_POD_LEVEL_RESOURCES) and spec.pop("resources", None):
            dropped.append("spec.resources")
        if not stored.is_at_least(_LABEL_KEYS_IN_AFFINITY):
            terms = affinity.pod_terms(spec)
            dropped += [
                f"{key} of pod affinity" for term in terms for key in affinity.LABEL_KEYS if term.pop(key, None)
            ]
        stored.notes += (f"Kubernetes {stored.snapshot.survey.server_version} ignores {field}" for field in dropped)


def _fix_pod_level_requests(spec: Raw) -> None:
    """Beside a pod-level limit they default to what the containers ask, before a LimitRange adds to that."""
    if spec.get("resources", {}).get("limits"):
        asked = of_containers(spec, "requests")
        summed = {name: f"{math.ceil(asked[name] * 1000)}m" for name in ("cpu", "memory") if name in asked}
        spec["resources"]["requests"] = summed | spec["resources"]["requests"]
