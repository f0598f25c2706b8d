"""Volcano's CronJob, which is tried as one of its Jobs."""

from extender.objects.fields import METADATA
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import volcano_job
from extender.workloads.templates import at


def _expand(given: Given) -> Expansion:
    template = at(given.raw, "spec.jobTemplate")
    run = given.child(f"{given.name}-next", at(template, "spec"), annotations=at(template, "metadata.annotations"))
    note = f"{given.origin}: this is one of its Jobs, run now"
    return Expansion(notes=[note]).add(volcano_job.KIND.made_by(given, run))


KIND = WorkloadKind(
    kind_of("CronJob", "batch.volcano.sh", "v1alpha1"),
    many_gangs=True,
    late_members=lambda spec: volcano_job.late_members(at(spec, "jobTemplate.spec")),
    runs="Job",
    expand=_expand,
    places=tuple(place.under("spec.jobTemplate.spec") for place in volcano_job.KIND.places),
    fields={"suspend": bool, "jobTemplate": {"metadata": METADATA, "spec": volcano_job.KIND.fields}},
    annotates_its_group=True,
)
