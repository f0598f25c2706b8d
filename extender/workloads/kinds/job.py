"""A Job, and the PodGroup that its controller makes where that feature gate is on."""

from collections.abc import Iterator
from dataclasses import replace

from extender.objects import kinds
from extender.objects.fields import JOB_ENDS, LABEL_SELECTOR, NATIVE_SCHEDULING
from extender.objects.kinds import Raw
from extender.objects.lifetimes import usable
from extender.objects.pods import parse_time
from extender.objects.workloads import Workload, lifetime_in_labels, marks_of_kai
from extender.workloads.editing import marked
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, labelled
from extender.workloads.makers import StockMaker, digest
from extender.workloads.templates import UNREAD, Place, at, count_of

COUNTS = ("parallelism|completions",)
FIELDS = {
    "completionMode": str,
    **JOB_ENDS,
    "suspend": bool,
    "selector": LABEL_SELECTOR,
    "manualSelector": bool,
    "managedBy": UNREAD,
    "scheduling": NATIVE_SCHEDULING,
}
_USUAL_BACKOFF_LIMIT = 6
_EXITS_BY_SIGNAL = (137, 143)
_BY_ITS_SHAPE_IN = 36  # later, a Job says itself that it is a gang


def size(spec: Raw) -> tuple[int, str]:
    """How many pods a Job has at first, and the field that limits them."""
    parallelism, completions = count_of(spec, "parallelism"), spec.get("completions")
    if completions is not None and completions < parallelism:
        return int(completions), "completions"
    return parallelism, "parallelism"


def parse(raw: Raw) -> Workload:
    spec, status = raw.get("spec") or {}, raw.get("status") or {}
    deadline = usable(spec.get("activeDeadlineSeconds"))
    return Workload(
        raw["metadata"].get("uid", ""),
        *size(spec),
        deadline=deadline,
        started=parse_time(status.get("startTime")) if deadline else 0,
        lifetime=lifetime_in_labels(raw),
        survives_eviction=_survives_eviction(spec, status.get("failed") or 0),
        awaits_exits=bool(spec.get("podFailurePolicy")) or spec.get("podReplacementPolicy") == "Failed",
        indexes=spec.get("completions") or 0,
        marks=marks_of_kai(raw),
        is_over=bool(spec.get("suspend")) or any(map(_ends_it, status.get("conditions") or ())),
    )


def _ends_it(condition: Raw) -> bool:
    return condition.get("status") == "True" and condition.get("type") in ("FailureTarget", "Failed", "Complete")


def _survives_eviction(spec: Raw, failed: int) -> bool:
    """Whether a Job goes on if all its pods are evicted once more. The first rule that matches a pod counts."""
    for rule in (spec.get("podFailurePolicy") or {}).get("rules") or ():
        action, codes = rule.get("action"), rule.get("onExitCodes")
        patterns = ((each.get("type"), each.get("status") or "True") for each in rule.get("onPodConditions") or ())
        if ("DisruptionTarget", "True") in patterns:
            if action != "Count":
                return bool(action == "Ignore")
            break
        listed = {code in (codes.get("values") or ()) for code in _EXITS_BY_SIGNAL} if codes else ()
        if codes and action in ("FailJob", "FailIndex") and (codes.get("operator") == "In") in listed:
            return False
    if (of_each := spec.get("backoffLimitPerIndex")) is not None:  # all failures so far may be of one index
        return bool(failed < of_each)
    limit = _USUAL_BACKOFF_LIMIT if spec.get("backoffLimit") is None else spec["backoffLimit"]
    return bool(failed + size(spec)[0] <= limit)


def _wanted(spec: Raw, status: Raw) -> int:
    at_once, done = spec.get("parallelism", 1), status.get("succeeded", 0)
    left = spec["completions"] - done if "completions" in spec else 0 if done else at_once
    return int(max(0, min(at_once, left)))


class JobMaker(StockMaker):
    restart_policies = ("Never", "OnFailure")

    @property
    def size_field(self) -> str:
        return size(self.spec)[1]

    def problems(self) -> Iterator[str]:
        spec = self.spec
        yield from self._restart_problems()
        yield from self._selector_problems() if spec.get("manualSelector") else ()
        yield from self._choice_problems("completionMode", "NonIndexed", "Indexed")
        if spec.get("completionMode") == "Indexed" and "parallelism" in spec and "completions" not in spec:
            yield "an Indexed Job needs spec.completions"

    def _own_labels(self, index: int, pod_name: str) -> dict[str, str]:
        labels: dict[str, str] = {}
        if not self.spec.get("manualSelector"):
            for key, value in (("job-name", self.name), ("controller-uid", digest(self.uid))):
                labels |= {key: value, f"batch.kubernetes.io/{key}": value}
        if self.spec.get("completionMode") == "Indexed":
            labels["batch.kubernetes.io/job-completion-index"] = str(index)
        return labels


def _expand(given: Given) -> Expansion:
    job = JobMaker(given.origin, given.kind, given.raw)
    spec, around, groups = job.spec, given.around, kinds.NATIVE_POD_GROUPS
    if at(spec, "template.spec.schedulingGroup") or not job.size:
        return Expansion([job])
    is_served = around.serves(groups)
    wanted, notes = spec.get("scheduling"), []
    if wanted and not is_served:
        return Expansion(
            [job], notes=[f"{job.origin}: spec.scheduling has no effect, since the cluster has no {groups.resource}"]
        )
    if (
        not wanted
        and is_served
        and around.sees(groups, job.namespace)
        and around.minor_version == _BY_ITS_SHAPE_IN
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


KIND = WorkloadKind(
    kinds.JOBS,
    parse=parse,
    name_on_pods=labelled("batch.kubernetes.io/job-name"),
    wanted=_wanted,
    warns_of_annotations=True,
    expand=_expand,
    places=(Place("spec", counts=COUNTS),),
    fields=FIELDS,
)
