"""Applies a user's manifests in thought: controllers ask for pods and claims, and the API server admits them."""

from collections import ChainMap, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from extender.cluster import annotations, kinds
from extender.cluster.kinds import Kind, Raw
from extender.cluster.pods import format_time
from extender.documents import InputError
from extender.explain.snapshot import Snapshot
from extender.explain.submission import Controller, Refusal, Submission
from extender.explain.words import counted
from extender.offline import provisioning
from extender.offline.admission.affinity import REQUIRED
from extender.offline.admission.server import ApiServer
from extender.offline.admission.stored import Refused, Stored
from extender.offline.admission.validation import refuse_any
from extender.offline.controllers import Workload, new_uid
from extender.offline.manifests import CONTROLLERS, DEPLOYMENTS, REPLICA_SETS, STATEFUL_SETS, TAKES, read_manifests

_OF_ADMISSION = (kinds.NAMESPACES, kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS)
_Identity = tuple[str, str, str]
"""A workload's kind, namespace and name."""


def read_submission(paths: Sequence[Path], namespace: str, snapshot: Snapshot) -> Submission:
    """`namespace` is for objects that name none."""
    manifests, source = read_manifests(paths, namespace), ", ".join(map(str, paths))
    submission = Submission(notes=[f"passed over {each}" for each in manifests.passed_over])
    workloads = [Workload(kind, raw) for kind, raw in manifests.objects if kind in (kinds.PODS, *CONTROLLERS)]
    others = [(kind, raw) for kind, raw in manifests.objects if kind not in (kinds.PODS, *CONTROLLERS)]
    submission.notes += (note for workload in workloads for note in _notes_on(workload))
    if not any(workload.size for workload in workloads):
        if not any(kind in kinds.GROUP_KINDS for kind, _ in others):
            raise InputError("; ".join([f"{source}: would make no pod", *submission.notes, TAKES]))
        if manifests.custom:
            raise InputError(f"{manifests.custom[0]}: only its operator knows which pods it makes; {TAKES}")
    for kind, raw in others:
        if kind.resource in snapshot.survey.absent:
            where = f"{source}: {kind.name} {raw['metadata']['name']}"
            raise InputError(f"{where}: the cluster has no {kind.resource}; install the CRD")
    _Application(snapshot, submission, workloads, others).run()
    for each in {workload.namespace for workload in workloads} or {namespace}:
        submission.unchecked |= snapshot.not_checked(*_OF_ADMISSION, namespace=each)
    return submission


def _notes_on(workload: Workload) -> list[str]:
    notes, about = [], f"{workload.kind.name} {workload.name}"
    if not workload.size:
        notes.append(f"{about} is scaled to 0")
    for field, word in (("suspend", "suspended"), ("paused", "paused")):
        if workload.spec.get(field):
            notes.append(f"{about} is {word}; this is for when it is resumed")
    if workload.is_sketch:
        notes.append(f"{about} names no image, so it is taken as a sketch; the API server needs one")
    on_pods = workload.spec["template"].get("metadata", {}).get("annotations", {})
    misplaced = annotations.READ.intersection(workload.raw["metadata"].get("annotations", ())).difference(on_pods)
    return notes + [f"{key} has no effect on {about} itself; put it on the pod template" for key in sorted(misplaced)]


class _Application:
    def __init__(
        self, snapshot: Snapshot, submission: Submission, workloads: list[Workload], others: list[tuple[Kind, Raw]]
    ) -> None:
        self._submission, self._workloads = submission, [each for each in workloads if each.size]
        self._now = format_time(snapshot.survey.taken_at + 1)  # last in the queue
        self._claims = [raw for kind, raw in others if kind == kinds.VOLUME_CLAIMS]
        existing = Stored(snapshot, (), submission.notes)
        self._given = [
            (kind, self._applied(kind, raw, existing)) for kind, raw in others if kind != kinds.VOLUME_CLAIMS
        ]
        self._stored = Stored(snapshot, self._given, submission.notes)

        # A workload that exists is tried as if it had been deleted first, or its pods would be counted twice.
        new = {(each.kind.name, each.namespace, each.name) for each in workloads}
        deleted = [raw for raw in snapshot.of(kinds.PODS) if new & {_identity(raw), _as_bare_pod(raw)}]
        self._existing = {identity for raw in deleted for identity in new & {_identity(raw), _as_bare_pod(raw)}}
        submission.notes += (
            "{} {}/{} exists; it is counted as deleted first".format(*each) for each in sorted(self._existing)
        )
        submission.replaced = {raw["metadata"]["uid"] for raw in deleted}
        for metadata in (raw["metadata"] for raw in deleted):
            self._stored.within(kinds.PODS, metadata["namespace"]).pop(metadata["name"], None)
        self._server = ApiServer(self._stored, deleted)

    def run(self) -> None:
        submission = self._submission
        submission.objects += self._given
        for claim in self._claims:
            subject = "PersistentVolumeClaim {namespace}/{name}".format(**claim["metadata"])
            try:
                self._server.check(claim["metadata"])
                self._create_claim(self._stamped(kinds.VOLUME_CLAIMS, claim), subject)
            except Refused as refused:
                reason = replace(refused.reason, text=f"{subject} would be refused: {refused}")
                submission.refusals.append(Refusal(subject, reason))
        # A name that stands in for a random one must not be one that a later workload needs.
        spoken_for: defaultdict[str, dict[str, Raw]] = defaultdict(dict)
        for workload in self._workloads:
            if workload.kind in (kinds.PODS, STATEFUL_SETS):
                spoken_for[workload.namespace] |= {pod["metadata"]["name"]: pod for pod in workload.pods(())}
        for workload in self._workloads:
            taken = ChainMap(self._stored.within(kinds.PODS, workload.namespace), spoken_for[workload.namespace])
            self._create(workload, list(workload.pods(taken)))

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
        if kind == kinds.VOLUMES:
            return old or self._stamped(kind, raw) | {"status": {"phase": "Available"}}
        if kind == kinds.RESOURCE_QUOTAS and old:
            return raw | {"status": {"used": old.get("status", {}).get("used", {})}}
        return self._stamped(kind, raw)

    def _stamped(self, kind: Kind, raw: Raw) -> Raw:
        metadata = raw["metadata"]
        uid = new_uid(kind, metadata.get("namespace", ""), metadata["name"])
        return raw | {"metadata": metadata | {"uid": uid, "creationTimestamp": self._now}}

    def _create(self, workload: Workload, pods: list[Raw]) -> None:
        submission, server, subject, made = self._submission, self._server, str(workload), 0
        if workload.kind != kinds.PODS:
            submission.controllers[workload.uid] = Controller(subject, workload.size_field, workload.ordered)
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
            outcome = f"would get only {made} of its {counted(len(pods), 'pod')}" if made else "would be refused"
            reason = replace(refused.reason, text=f"{subject} {outcome}: {refused}")
            submission.refusals.append(Refusal(subject, reason, len(pods) - made, pods[made]))

    def _create_controller(self, workload: Workload) -> None:
        self._server.check(workload.raw["metadata"])
        refuse_any(workload.problems())
        if (
            workload.kind != kinds.PODS
            and (workload.kind.name, workload.namespace, workload.name) not in self._existing
        ):
            for kind in (workload.kind, REPLICA_SETS) if workload.kind == DEPLOYMENTS else (workload.kind,):
                self._server.count(workload.namespace, kind.resource, str(workload))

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
    name = {"key": "metadata.name", "operator": "In", "values": [spec["nodeName"]]}
    terms = spec.get("affinity", {}).get("nodeAffinity", {}).get(REQUIRED, {}).get("nodeSelectorTerms", [{}])
    pinned = [term | {"matchFields": [*term.get("matchFields", ()), name]} for term in terms]
    return spec | {
        "nodeName": "",
        "preemptionPolicy": "Never",
        "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": pinned}}},
        "topologySpreadConstraints": [],
        "tolerations": [*spec["tolerations"], {"operator": "Exists", "effect": "NoSchedule"}],
    }


def _as_bare_pod(pod: Raw) -> _Identity:
    return "Pod", pod["metadata"]["namespace"], pod["metadata"]["name"]


def _identity(pod: Raw) -> _Identity:
    metadata = pod["metadata"]
    owner: Raw = next(iter(metadata.get("ownerReferences", ())), {})
    kind, name = owner.get("kind", ""), owner.get("name", "")
    if kind == "ReplicaSet" and (template_hash := metadata.get("labels", {}).get("pod-template-hash")):
        kind, name = "Deployment", name.removesuffix(f"-{template_hash}")
    return kind, metadata["namespace"], name
