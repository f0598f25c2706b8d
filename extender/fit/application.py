"""Applies a user's manifests in thought: controllers ask for pods and claims, and the API server admits them."""

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby, repeat

from extender.fit import provisioning
from extender.fit.apiserver.server import ApiServer
from extender.fit.apiserver.stored import Refused, Stored
from extender.fit.apiserver.validation import refuse_any
from extender.fit.predecessors import predecessors
from extender.fit.submission import Controller, Rejection, Submission
from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import format_time
from extender.objects.words import counted
from extender.objects.workloads import Ceiling
from extender.snapshot.snapshot import Snapshot
from extender.workloads.editing import on_node
from extender.workloads.expansion import Expansion
from extender.workloads.makers import Maker, Origin, new_uid


class Application:
    """Of the files, as they stand in one of their stages."""

    def __init__(self, snapshot: Snapshot, whole: Expansion, ceilings: Mapping[Origin, Ceiling], stage: int) -> None:
        submission, others = Submission(notes=list(whole.notes)), whole.objects
        self._submission, self._ceilings = submission, ceilings
        self._workloads = [each for each in whole.workloads if not each.stages or stage in each.stages]
        self._now = format_time(snapshot.survey.taken_at + 1)  # last in the queue
        self._claims = [raw for kind, raw in others if kind == kinds.VOLUME_CLAIMS]
        existing = Stored(snapshot, (), submission.notes)
        self._given = [
            (kind, self._applied(kind, raw, existing)) for kind, raw in others if kind != kinds.VOLUME_CLAIMS
        ]
        self._stored = Stored(snapshot, self._given, submission.notes)
        claims = (raw for kind, raw in others if kind == kinds.RESOURCE_CLAIMS)
        self._resource_claims = [
            raw
            for raw in claims
            if raw["metadata"]["name"] not in existing.within(kinds.RESOURCE_CLAIMS, raw["metadata"]["namespace"])
        ]

        # A workload that exists is tried as if it had been deleted first, or its pods would be counted twice.
        old_pods = predecessors(snapshot, {each.origin for each in whole.workloads})
        self._existing, deleted = set(old_pods), [*{id(raw): raw for its in old_pods.values() for raw in its}.values()]
        submission.notes += sorted(
            f"{kind.name} {namespace}/{name} exists; it is counted as deleted first"
            for kind, namespace, name in old_pods
        )
        submission.replaced = {raw["metadata"]["uid"] for raw in deleted}
        for metadata in (raw["metadata"] for raw in deleted):
            self._stored.within(kinds.PODS, metadata["namespace"]).pop(metadata["name"], None)
        self._server = ApiServer(self._stored, deleted)

    def run(self) -> Submission:
        submission = self._submission
        submission.objects += self._given
        claims = [
            *zip(repeat(kinds.VOLUME_CLAIMS), self._claims),
            *zip(repeat(kinds.RESOURCE_CLAIMS), self._resource_claims),
        ]
        for kind, claim in claims:
            subject = "{} {namespace}/{name}".format(kind.name, **claim["metadata"])
            try:
                self._server.check(claim["metadata"])
                if kind == kinds.VOLUME_CLAIMS:
                    self._create_claim(self._stamped(kind, claim), subject)
                else:
                    self._server.create_resource_claim(claim["metadata"]["namespace"], claim.get("spec", {}), subject)
            except Refused as refused:
                reason = replace(refused.reason, text=f"{subject} would be refused: {refused}")
                submission.refusals.append(Rejection(subject, reason))
        # A name that stands in for a random one must not be one that a later workload needs.
        spoken_for: defaultdict[str, dict[str, Raw]] = defaultdict(dict)
        for workload in self._workloads:
            if workload.has_fixed_names:
                spoken_for[workload.namespace] |= {pod["metadata"]["name"]: pod for pod in workload.pods(())}
        for origin, workloads in groupby(self._workloads, lambda each: each.origin):
            self._create_all(origin, list(workloads), spoken_for[origin.namespace])
        return submission

    def _applied(self, kind: Kind, raw: Raw, existing: Stored) -> Raw:
        """An object that is applied again keeps what only the cluster knows of it."""
        metadata = raw["metadata"]
        old = existing.within(kind, metadata.get("namespace", "")).get(metadata["name"])
        if kind == kinds.NAMESPACES:
            known = old["metadata"] if old else {}
            labels = (
                known.get("labels", {}) | metadata.get("labels", {}) | {"kubernetes.io/metadata.name": metadata["name"]}
            )
            return raw | {"metadata": known | metadata | {"labels": labels}}
        if kind == kinds.NODES and old:
            return raw
        if kind == kinds.VOLUMES:
            return old or self._stamped(kind, raw) | {"status": {"phase": "Available"}}
        if kind == kinds.RESOURCE_CLAIMS and old:  # its spec cannot change
            return old
        if kind in kinds.QUOTA_KINDS and old:  # its age decides between two for one namespace
            return old | raw | {"metadata": old["metadata"] | metadata}
        if kind == kinds.RESOURCE_QUOTAS and old:
            return raw | {"status": {"used": old.get("status", {}).get("used", {})}}
        return self._stamped(kind, raw)

    def _stamped(self, kind: Kind, raw: Raw) -> Raw:
        metadata = raw["metadata"]
        uid = metadata.get("uid") or new_uid(kind, metadata.get("namespace", ""), metadata["name"])
        return raw | {"metadata": metadata | {"uid": uid, "creationTimestamp": self._now}}

    def _create_all(self, origin: Origin, workloads: list[Maker], spoken_for: dict[str, Raw]) -> None:
        taken = ChainMap(self._stored.within(kinds.PODS, origin.namespace), spoken_for)
        refusals = [found for each in workloads if (found := self._create(each, list(each.pods(taken))))]
        wanted = sum(each.size for each in workloads)
        made = wanted - sum(each.pods for each in refusals)
        outcome = f"would get only {made} of its {counted(wanted, 'pod')}" if made else "would be refused"
        for each in refusals:
            reason = replace(each.reason, text=f"{origin} {outcome}: {each.reason.text}")
            self._submission.refusals.append(each._replace(reason=reason))

    def _create(self, workload: Maker, pods: list[Raw]) -> Rejection | None:
        submission, server, subject, made = self._submission, self._server, str(workload.origin), 0
        try:
            self._create_controller(workload)
            spec, charge = server.admit(pods[0])
            spec = _left_to_the_kubelet(spec) if spec.get("nodeName") else spec
            for pod in pods:
                name, in_namespace = pod["metadata"]["name"], self._stored.within(kinds.PODS, workload.namespace)
                if name in in_namespace:
                    raise Refused(f"another pod is named {name}", "Delete that pod, or choose another name.")
                created = server.create_pod(
                    pod | {"spec": spec | {"volumes": pod["spec"].get("volumes", [])}}, charge, subject
                )
                for claim in workload.claims_of(pod):
                    self._create_claim(self._stamped(kinds.VOLUME_CLAIMS, claim), subject)
                in_namespace[name] = created
                submission.objects.append((kinds.PODS, self._stamped(kinds.PODS, created)))
                made += 1
        except Refused as refused:
            return Rejection(subject, refused.reason, len(pods) - made, pods[made])
        return None

    def _create_controller(self, workload: Maker) -> None:
        submission, origin = self._submission, workload.origin
        self._server.check(workload.raw["metadata"])
        refuse_any(workload.problems())
        if workload.kind == kinds.PODS or workload.uid in submission.controllers:
            return
        if origin not in self._existing:
            for kind in workload.counted_as:
                self._server.count(workload.namespace, kind.resource, str(origin))
        ceiling = self._ceilings.get(origin)
        submission.controllers[workload.uid] = Controller(str(origin), workload.size_field, workload.ordered, ceiling)
        if workload.kind in kinds.WORKLOAD_KINDS:
            anew: Raw = workload.raw | {"metadata": workload.raw["metadata"] | {"uid": workload.uid}, "status": {}}
            submission.objects.append((workload.kind, self._stamped(workload.kind, anew)))

    def _create_claim(self, claim: Raw, user: str) -> None:
        """A claim that exists is kept, with its volume, unless it goes with a pod that is deleted."""
        metadata, submission = claim["metadata"], self._submission
        in_namespace = self._stored.within(kinds.VOLUME_CLAIMS, metadata["namespace"])
        if old := in_namespace.get(metadata["name"]):
            owners = {each.get("uid") for each in old["metadata"].get("ownerReferences", ())}
            if owners.isdisjoint(submission.replaced):
                return
        in_namespace[metadata["name"]] = claim = self._server.create_claim(claim, user)
        submission.objects.append((kinds.VOLUME_CLAIMS, claim))
        if volume := provisioning.bind(claim, self._stored):
            submission.objects.append((kinds.VOLUMES, volume))


def _left_to_the_kubelet(spec: Raw) -> Raw:
    """A pod that names its node meets no scheduler. This one asks of a scheduler what the kubelet would check."""
    return spec | {
        "nodeName": "",
        "preemptionPolicy": "Never",
        "affinity": on_node(spec, spec["nodeName"]),
        "topologySpreadConstraints": [],
        "tolerations": [*spec["tolerations"], {"operator": "Exists", "effect": "NoSchedule"}],
    }
