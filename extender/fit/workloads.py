"""From a user's files to what applying them would create: each workload is expanded, and then all are applied."""

from collections.abc import Sequence
from pathlib import Path

from extender.cluster.state import key_of
from extender.documents import InputError
from extender.fit import new_nodes
from extender.fit.application import Application
from extender.fit.manifests import Manifests, read_manifests
from extender.fit.other_kinds import TAKES
from extender.fit.submission import Submission
from extender.fit.surroundings import AppliedCluster
from extender.fit.unread import unread_of
from extender.objects import annotations, kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.node_features import needed_features
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.workloads import Ceiling
from extender.snapshot.snapshot import Snapshot
from extender.workloads.expansion import Expansion
from extender.workloads.kind import WorkloadKind
from extender.workloads.makers import Maker, Origin
from extender.workloads.registry import EXPANDED, late_members
from extender.workloads.templates import at, pod_sets

_OF_ADMISSION = (kinds.NAMESPACES, kinds.LIMIT_RANGES, kinds.RESOURCE_QUOTAS)


def read_submission(paths: Sequence[Path], namespace: str, snapshot: Snapshot) -> Submission:
    """`namespace` is for objects that name none."""
    manifests, source = read_manifests(paths, namespace), ", ".join(map(str, paths))
    others = [
        (kind, _completed(kind, raw, manifests, snapshot)) for kind, raw in manifests.objects if kind not in EXPANDED
    ]
    nodes = [raw for kind, raw in others if kind == kinds.NODES]
    whole = Expansion(
        objects=list(others), notes=[*manifests.notes, *new_nodes.notes_on(nodes, snapshot.of(kinds.NODES))]
    )
    around, ceilings, doubts = AppliedCluster(snapshot, others), dict[Origin, Ceiling](), dict[str, Reason]()
    for kind, raw in (each for each in manifests.objects if each[0] in EXPANDED):
        workload, origin = EXPANDED[kind], Origin(kind, *key_of(kind, raw))
        with manifests.blaming(kind, raw):
            made = workload.expansion(origin, raw, around)
        made.notes += _notes_on(workload, origin, raw, made.workloads)
        made.add(unread_of(workload, origin, raw, made))
        made.workloads = [each for each in made.workloads if each.size]
        whole.add(made)
        for text, remedy in made.doubts[:1]:
            doubts[str(origin)] = Reason(Code.UNDETERMINED, f"{origin}: {text}", NODES_WOULD_NOT_HELP, remedy)
        if ceiling := late_members(workload, raw):
            ceilings[origin] = ceiling._replace(cause=f"{origin} {ceiling.cause}")
    has_groups = any(kind in kinds.GROUP_KINDS for kind, _ in others)
    only_nodes = bool(nodes) and not (whole.workloads or has_groups)
    if not (whole.workloads or only_nodes):
        if not has_groups:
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
        Application(snapshot, whole, ceilings, stage).run()
        for stage in sorted({0, *(each.stages[0] for each in whole.workloads if each.stages)})
    )
    submission.later, submission.doubts, submission.only_nodes = later, doubts, only_nodes
    for stage in later:
        stage.doubts = doubts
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


def _completed(kind: Kind, raw: Raw, manifests: Manifests, snapshot: Snapshot) -> Raw:
    if kind != kinds.NODES:
        return raw
    name = raw["metadata"]["name"]
    with manifests.blaming(kind, raw):
        return new_nodes.joined(raw, next((old for old in snapshot.of(kind) if old["metadata"]["name"] == name), None))


def _notes_on(workload: WorkloadKind, origin: Origin, raw: Raw, workloads: list[Maker]) -> list[str]:
    about = f"{origin.kind.name} {origin.name}"
    notes = []
    if any(place.counts and place.required for place in workload.places) and not any(each.size for each in workloads):
        notes.append(f"{about} is scaled to 0")
    for field, word in (("suspend", "suspended"), ("runPolicy.suspend", "suspended"), ("paused", "paused")):
        if at(raw["spec"], field):
            notes.append(f"{about} is {word}; this is for when it is resumed")
    # The cluster's runtimes are read without their images.
    if (workload.places or origin.kind == kinds.PODS) and any(each.is_sketch for each in workloads):
        notes.append(f"{about} names no image, so it is taken as a sketch; the API server needs one")
    if any(each.stages and each.stages[0] for each in workloads):
        notes.append(f"{about} runs in stages; each is tried on the room that is free now")
    on_pods = {key for each in workloads for key in at(each.spec["template"], "metadata.annotations")}
    of_jobs = (at(each.entry, "template.metadata.annotations") for each in pod_sets(raw, *workload.places))
    elsewhere = set().union(*of_jobs, at(raw, "spec.jobTemplate.metadata.annotations"), at(raw, "metadata.annotations"))
    misplaced = set() if workload.annotates_its_group or not workloads else (annotations.READ & elsewhere) - on_pods
    return notes + [f"{key} has no effect on {about} itself; put it on the pod template" for key in sorted(misplaced)]
