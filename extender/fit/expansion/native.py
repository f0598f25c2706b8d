"""The PodGroup that Kubernetes' Job controller makes for a Job, where its feature gate is on."""

from dataclasses import replace

from extender.fit.controllers import Maker
from extender.fit.expansion.base import Expansion, marked
from extender.fit.templates import at
from extender.objects import kinds
from extender.objects.kinds import Raw
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import release_of

_BY_ITS_SHAPE_IN = 36  # later, a Job says so itself


def with_its_group(job: Maker, snapshot: Snapshot) -> Expansion:
    spec, groups = job.spec, kinds.NATIVE_POD_GROUPS
    if at(spec, "template.spec.schedulingGroup"):
        return Expansion([job])
    is_served = groups.resource not in snapshot.survey.absent
    wanted, notes = spec.get("scheduling"), []
    if wanted and not is_served:
        return Expansion(
            [job], notes=[f"{job.origin}: spec.scheduling has no effect, since the cluster has no {groups.resource}"]
        )
    minor, _ = release_of(snapshot.survey.server_version) or (0, 0)
    if (
        not wanted
        and is_served
        and snapshot.sees(groups, job.namespace)
        and minor == _BY_ITS_SHAPE_IN
        and _is_parallel(spec)
    ):
        wanted = {"schedulingPolicy": {"gang": {}}}
        notes.append(f"{job.origin} is taken as a gang, which it is with the feature gate WorkloadWithJob")
    if not wanted:
        return Expansion([job])
    if (gang := at(wanted, "schedulingPolicy").get("gang")) is not None:
        wanted = wanted | {"schedulingPolicy": {"gang": {"minCount": spec.get("parallelism", 1)} | gang}}
    group = {"apiVersion": groups.api_version, "kind": groups.name, "spec": wanted}
    group["metadata"] = {
        "name": job.name,
        "namespace": job.namespace,
        "ownerReferences": [{"kind": "Job", "name": job.name}],
    }
    template = marked(spec["template"], schedulingGroup={"podGroupName": job.name})
    return Expansion([replace(job, raw=job.raw | {"spec": spec | {"template": template}})], [(groups, group)], notes)


def _is_parallel(spec: Raw) -> bool:
    size = spec.get("parallelism", 1)
    return spec.get("completionMode") == "Indexed" and size > 1 and spec.get("completions") == size
