"""A CronJob, which is tried as one of its Jobs."""

from extender.objects.fields import METADATA
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import job
from extender.workloads.templates import Place, at


def _expand(given: Given) -> Expansion:
    template = at(given.raw, "spec.jobTemplate")
    run = given.child(f"{given.name}-next", at(template, "spec"), labels=at(template, "metadata.labels"))
    return Expansion(notes=[f"{given.origin}: this is one of its Jobs, run now"]).add(job.KIND.made_by(given, run))


KIND = WorkloadKind(
    kind_of("CronJob", "batch", "v1"),
    short_names=("cj",),
    many_gangs=True,
    runs="Job",
    expand=_expand,
    places=(Place("spec.jobTemplate.spec", counts=job.COUNTS),),
    fields={"suspend": bool, "jobTemplate": {"metadata": METADATA, "spec": job.FIELDS}},
)
