"""A RayCronJob, which is tried as one of its RayJobs. Those get none of its labels."""

from extender.objects.schema import FieldError
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.kinds import ray_job
from extender.workloads.templates import at

_JOB = "spec.jobTemplate"


def _expand(given: Given) -> Expansion:
    try:
        run = ray_job.KIND.made_by(given, given.child(f"{given.name}-next", at(given.raw, _JOB)))
    except FieldError as error:
        raise FieldError(error.problem, _JOB + error.path.removeprefix("spec")) from None
    return Expansion(notes=[f"{given.origin}: this is one of its RayJobs, run now"]).add(run)


KIND = WorkloadKind(
    kind_of("RayCronJob", "ray.io", "v1"),
    many_gangs=True,
    late_members=lambda spec: ray_job.late_members(at(spec, "jobTemplate")),
    runs="RayJob",
    expand=_expand,
    places=tuple(place.under(_JOB) for place in ray_job.KIND.places),
    fields={"suspend": bool, "jobTemplate": ray_job.KIND.fields},
)
