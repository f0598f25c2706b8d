"""Applies a user's manifests in thought: controllers ask for pods and claims, and the API server admits them."""

from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, repeat
from pathlib import Path

from extender.cluster.state import key_of
from extender.documents import InputError
from extender.fit import provisioning
from extender.fit.apiserver.server import ApiServer
from extender.fit.apiserver.stored import Refused, Stored
from extender.fit.apiserver.validation import refuse_any
from extender.fit.controllers import DAEMON_SETS, DEPLOYMENTS, JOBS, REPLICA_SETS, STATEFUL_SETS, Maker, Origin, new_uid
from extender.fit.expansion import kubeflow
from extender.fit.expansion.base import Expansion, Given, on_node
from extender.fit.expansion.native import with_its_group
from extender.fit.expansion.table import TABLE
from extender.fit.manifests import TAKES, read_manifests
from extender.fit.submission import Controller, Rejection, Submission
from extender.fit.templates import at, pod_sets
from extender.gangs.grouping import Ceiling
from extender.objects import annotations, kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.node_features import needed_features
from extender.objects.pods import format_time
from extender.objects.schema import FieldError
from extender.objects.words import counted
from extender.snapshot.late_members import ceiling_of
from extender.snapshot.snapshot import Snapshot

_OF_ADMISSION = (kinds.NAMESPACES, kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS)
# These leave their names on pods that they do not own directly.
_NAMED_BY_LABEL = {
    "JobSet": annotations.JOB_SET + "jobset-name",
    "TrainJob": annotations.JOB_SET + "jobset-name",
    "LeaderWorkerSet": annotations.LEADER_WORKER_SET + "name",
    "MPIJob": kubeflow.LABELS + "job-name",
}
_Identity = tuple[str, str, str]
"""A workload's kind, namespace and name."""


def read_submission(paths: Sequence[Path], namespace: str, snapshot: Snapshot) -> Submission:
    """`namespace` is for objects that name none."""
    manifests, source = read_manifests(paths, namespace), ", ".join(map(str, paths))
    others = [(kind, raw) for kind, raw in manifests.objects if kind not in TABLE]
    whole = Expansion(objects=list(others), notes=[f"passed over {each}" for each in manifests.passed_over])
    ceilings: dict[Origin, Ceiling] = {}
    for kind, raw in (each for each in manifests.objects if each[0] in TABLE):
        given = Given(kind, raw, list(pod_sets(raw, *TABLE[kind].places)), snapshot, others)
        try:
            made = TABLE[kind].expand(given)
        except FieldError as error:
            raise InputError(f"{manifests.sources[kind, *key_of(kind, raw)]}: {error}") from None
        for maker in (each for each in made.workloads if each.size):
            grouped = with_its_group(maker, snapshot) if maker.kind == JOBS else Expansion([maker])
            whole.workloads += grouped.workloads
            made.objects += grouped.objects
            made.notes += grouped.notes
        whole.objects += made.objects
        whole.notes += (*made.notes, *_notes_on(given, made.workloads))
        if ceiling := ceiling_of(kind.group, kind.name, raw):
            ceilings[given.origin] = ceiling._replace(cause=f"{given.origin} {ceiling.cause}")
    if not whole.workloads:
        if not any(kind in kinds.GROUP_KINDS for kind, _ in others):
            raise InputError("; ".join([f"{source}: would make no pod", *whole.notes, TAKES]))
        if manifests.custom:
            raise InputError(manifests.custom[0])
    absent = snapshot.survey.absent
    if kinds.NATIVE_POD_GROUPS.resource not in absent and kinds.NATIVE_WORKLOADS.resource in absent:
        # From 1.36 a Workload is only a template for controllers.
        whole.objects = [(kind, raw) for kind, raw in whole.objects if kind != kinds.NATIVE_WORKLOADS]
    for kind, raw in whole.objects:
        if kind.resource in absent:
            where = f"{source}: {kind.name} {raw['metadata']['name']}"
            remedy = (
                "it needs the feature gate GenericWorkload"
                if kind.group == kinds.NATIVE_POD_GROUPS.group
                else "install the CRD"
            )
            raise InputError(f"{where}: the cluster has no {kind.resource}; {remedy}")

    submission, *later = (
        _Application(snapshot, whole, ceilings, stage).run()
        for stage in sorted({0, *(each.stages[0] for each in whole.workloads if each.stages)})
    )
    submission.later = later
    for each in {workload.namespace for workload in whole.workloads} or {namespace}:
        submission.unchecked |= snapshot.not_checked(*_OF_ADMISSION, namespace=each)
    specs = [raw["spec"] for kind, raw in submission.objects if kind == kinds.PODS]
    if any(spec.get("resourceClaims") for spec in specs):
        submission.unchecked |= snapshot.not_checked(*kinds.DRA_KINDS)
    if any(map(needed_features, specs)):
        submission.unchecked |= snapshot.not_checked(kinds.NODE_FEATURES)
    if snapshot.of(kinds.CSI_DRIVERS) and any(spec.get("volumes") for spec in specs):
        submission.unchecked |= snapshot.not_checked(kinds.DRIVER_REQUIREMENTS)
    return submission


def _notes_on(given: Given, workloads: list[Maker]) -> list[str]:
    raw, row, about = given.raw, TABLE[given.kind], f"{given.kind.name} {given.origin.name}"
    notes = []
    if given.kind != DAEMON_SETS and not any(each.size for each in workloads):
        notes.append(f"{about} is scaled to 0")
    for field, word in (("suspend", "suspended"), ("runPolicy.suspend", "suspended"), ("paused", "paused")):
        if at(raw["spec"], field):
            notes.append(f"{about} is {word}; this is for when it is resumed")
    # The cluster's runtimes are read without their images.
    if (row.places or given.kind == kinds.PODS) and any(each.is_sketch for each in workloads):
        notes.append(f"{about} names no image, so it is taken as a sketch; the API server needs one")
    if any(each.stages and each.stages[0] for each in workloads):
        notes.append(f"{about} runs in stages; each is tried on the room that is free now")
    on_pods = {key for each in workloads for key in at(each.spec["template"], "metadata.annotations")}
    of_jobs = (at(each.entry, "template.metadata.annotations") for each in given.pod_sets)
    elsewhere = set().union(*of_jobs, at(raw, "spec.jobTemplate.metadata.annotations"), given.annotations)
    misplaced = set() if row.annotates_its_group or not workloads else (annotations.READ & elsewhere) - on_pods
    return notes + [f"{key} has no effect on {about} itself; put it on the pod template" for key in sorted(misplaced)]


class _Application:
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
        new = {(kind.name, namespace, name) for kind, namespace, name in (each.origin for each in whole.workloads)}
        deleted = [raw for raw in snapshot.of(kinds.PODS) if not new.isdisjoint(_identities(raw))]
        self._existing = new.intersection(identity for raw in deleted for identity in _identities(raw))
        submission.notes += (
            "{} {}/{} exists; it is counted as deleted first".format(*each) for each in sorted(self._existing)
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
            if workload.kind in (kinds.PODS, STATEFUL_SETS):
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
        if (origin.kind.name, origin.namespace, origin.name) not in self._existing:
            for kind in (workload.kind, REPLICA_SETS) if workload.kind == DEPLOYMENTS else (workload.kind,):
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


def _identities(pod: Raw) -> Iterator[_Identity]:
    """The pod itself, and each object that it may have come from."""
    metadata = pod["metadata"]
    namespace, labels = metadata["namespace"], metadata.get("labels", {})
    owner: Raw = next(iter(metadata.get("ownerReferences", ())), {})
    kind, name = owner.get("kind", ""), owner.get("name", "")
    if kind == "ReplicaSet" and (template_hash := labels.get("pod-template-hash")):
        kind, name = "Deployment", name.removesuffix(f"-{template_hash}")
    yield from (("Pod", namespace, metadata["name"]), (kind, namespace, name))
    yield from ((kind, namespace, labels[label]) for kind, label in _NAMED_BY_LABEL.items() if label in labels)
