"""Finds what a name means, and answers for an owner through its pods or, where it has none, through its status."""

import difflib
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from extender.documents import InputError
from extender.objects import kinds
from extender.objects.pods import parse_pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, Trait
from extender.objects.remedies import any_of, by_owner
from extender.objects.words import counted
from extender.snapshot.owner_kinds import WELL_KNOWN, is_built_in
from extender.snapshot.survey import OwnerKind, OwnerName, Survey
from extender.why.explanation import Explanation
from extender.why.failures import all_have_failed
from extender.why.inquiry import Inquiry, not_found
from extender.why.keys import idle_keys
from extender.why.owners import Owners, Subject, is_live

_OWN_KINDS = dict.fromkeys(("pod", "pods", "po"), "Pod") | dict.fromkeys(
    ("podgroup", "podgroups", "pg", "gang", "gangs"), "PodGroup"
)


class Target(NamedTuple):
    kind: str  # as it was typed, in lower case; empty for a bare name
    name: str

    @classmethod
    def parse(cls, typed: Sequence[str]) -> "Target":
        """`job/a`, `job a`, `jobset.jobset.x-k8s.io/a` as kubectl prints it, or a bare name."""
        words = "/".join(typed).split("/")
        if len(words) > 2 or (typed and not all(words)):
            raise InputError(f"{' '.join(typed)!r} is not NAME or KIND/NAME; a namespace goes after -n")
        return cls(words[0].lower() if words[1:] else "", words[-1])

    @property
    def own_kind(self) -> str:
        return _OWN_KINDS.get(self.kind.partition(".")[0], "")

    @property
    def is_team(self) -> bool:
        return self.kind in ("team", "teams", "namespace", "namespaces", "ns")


def explain(inquiry: Inquiry, namespace: str, target: Target) -> Explanation:
    name, owners = target.name, inquiry.owners
    if target.own_kind:
        return (inquiry.pod if target.own_kind == "Pod" else inquiry.gang)(namespace, name)
    if target.kind:
        return _of_owner(inquiry, _find_owner(inquiry, namespace, target))
    if inquiry.replay.cluster.pod_named(namespace, name):
        return inquiry.pod(namespace, name)
    namesakes = [each for each in owners.all if (each.namespace, each.name) == (namespace, name)]
    # Of an owner and what it made under the same name, the owner is meant. Of strangers, the one that waits.
    namesakes.sort(key=lambda each: len(owners.above(each)))
    answers = [inquiry.of_gang(gang)] if (gang := inquiry.replay.gangs.named(namespace, name)) else []
    if not (answers and answers[0].reasons):
        answers += [_of_owner(inquiry, each) for each in namesakes]
    if answers:
        return next((each for each in answers if each.reasons), answers[0])
    if ended := inquiry.ended_pod(namespace, name):
        return ended
    job = Subject(namespace, "batch", "Job", name)
    if not owners.was_read(job) and inquiry.preemptions.adopt(job):
        return _of_owner(inquiry, job)
    known = [(each.namespace, each.name) for each in (*owners.all, *owners.pods)]
    known += [(each.key.namespace, each.key.name) for each in inquiry.replay.gangs]
    raise InputError(not_found("pod, gang or owner of pods", namespace, name, known))


def everything(inquiry: Inquiry, namespace: str | None) -> list[Explanation]:
    """All that waits, and the owners that cannot even make their pods."""
    found = inquiry.everything(namespace)
    told = {str(reason.evidence.get("owner")) for each in found for reason in each.reasons}
    for maker in sorted(inquiry.creation.refusals):
        if namespace in (None, maker.namespace) and str(maker) not in told and (why := inquiry.creation.of([maker])):
            found.append(Explanation(maker.kind, maker.namespace, maker.name, [why]))
    return found


def kinds_meant(owners: Owners, survey: Survey, target: Target) -> list[OwnerKind]:
    seen = [OwnerKind(group=group, kind=kind) for group, kind in sorted({each[1:3] for each in owners.all})]
    candidates = [*WELL_KNOWN, *survey.owner_kinds, *seen]
    meant = [kind for kind in candidates if kind.answers_to(target.kind)]
    if not meant:
        spellings = {name for kind in candidates for name in (kind.kind.lower(), *kind.names)} | set(_OWN_KINDS)
        close = difflib.get_close_matches(target.kind, sorted(spellings), n=1)
        hint = f"did you mean {close[0]}?" if close else "a namespace goes after -n"
        raise InputError(f"{target.kind!r} is no kind of pod, gang or owner of pods that is known here; {hint}")
    return meant


def _find_owner(inquiry: Inquiry, namespace: str, target: Target) -> Subject:
    owners = inquiry.owners
    meant = kinds_meant(owners, inquiry.replay.snapshot.survey, target)
    subjects = [Subject(namespace, kind.group, kind.kind, target.name) for kind in meant]
    if found := next((each for each in subjects if each in owners.all), None):
        return found
    first = subjects[0]
    if not owners.was_read(first) and inquiry.preemptions.adopt(first):
        return first
    known = [(each.namespace, each.name) for each in owners.all if each.kind == first.kind]
    text = not_found(first.kind, namespace, target.name, known)
    if not owners.was_read(first):
        text += " (going by the pods and events alone, since that kind was not read)"
    raise InputError(text)


def _of_owner(inquiry: Inquiry, owner: Subject) -> Explanation:
    owners, replay = inquiry.owners, inquiry.replay
    family, raws = owners.below(owner), owners.pods_of(owner)
    pods = [pod for raw in raws if (pod := replay.cluster.pod_named(owner.namespace, raw["metadata"]["name"]))]
    gangs = [gang for gang in dict.fromkeys(replay.gangs.of(pod.uid) for pod in pods if pod.node) if gang]
    parts = sorted(inquiry.of_pods(pods, gangs), key=lambda part: -len(part.pods))
    reasons = [reason for part in parts for reason in part.reasons[:1]]
    reasons += [reason for part in parts for reason in part.reasons[1:]]
    lost = inquiry.preemptions.of([owner])
    preempted, refused = inquiry.preemptions.told(str(owner), lost), inquiry.creation.of(family)
    live, record = sum(map(is_live, raws)), owners.records.get(owner)
    held = next((each for each in family if each in owners.records and owners.records[each].suspended), None)
    found = Explanation(owner.kind, owner.namespace, owner.name, pods=sorted(pod.name for pod in pods if pod.pending))

    if record and record.ended and not live:
        found.status = f"has {record.ended}"
    elif held and not live:
        text = f"{held} is suspended, so it makes no pods"
        reasons.append(Reason(Code.SUSPENDED, text, NODES_WOULD_NOT_HELP, _resuming(held)))
    elif reasons or live:
        reasons += filter(None, [refused])
        found.status = "waits" if reasons else f"has {counted(live, 'pod')} on nodes and none that waits"
    elif preempted and not _refused_since(inquiry, family, max(each.at for each in lost)):
        text = f"{preempted.text}, and has made no new pod yet"
        remedy = "Wait for its controller, which pauses longer after each failure."
        if any(pod.terminating for pod in pods):
            remedy = "Wait for the old pods to leave, and for its controller to replace them."
        reasons.append(Reason(Code.PREEMPTED, text, preempted.evidence, remedy))
    elif refused:
        reasons.append(refused)
    elif status := _at_rest(inquiry, owner):
        found.status = status
    else:
        reasons.append(_no_pods(inquiry, owner))

    found.reasons = _without_repeats(reasons)
    groups = [gang.group.ref for pod in pods if (gang := replay.gangs.of(pod.uid)) and gang.group]
    carriers = [*filter(is_live, raws), *map(inquiry.groups.__getitem__, dict.fromkeys(groups))]
    found.warnings = idle_keys(carriers, (owners.records[each] for each in family if each in owners.records))
    found.warnings += replay.why_not_interruptible([pod for pod in pods if not pod.finished])
    if replay.snapshot.sees_room:
        found.warnings += filter(None, (gang.spares.warning() for gang in gangs if gang.spares))
    if preempted and not any(reason.has(Trait.OF_THE_PAST) for reason in found.reasons):
        found.warnings.append(preempted)
    return found


def _resuming(held: Subject) -> str:
    where = f"-n {shlex.quote(held.namespace)} patch job {shlex.quote(held.name)}"
    is_a_job = (held.group, held.kind) == (kinds.JOBS.group, kinds.JOBS.name)
    command = f"""kubectl {where} -p '{{"spec":{{"suspend":false}}}}'""" if is_a_job else ""
    return any_of(by_owner("resume it, unless a queue such as Kueue has yet to admit it", command))


def _refused_since(inquiry: Inquiry, family: list[Subject], time: float) -> bool:
    refusals = (inquiry.creation.refusals[each] for each in family if each in inquiry.creation.refusals)
    return any(not refusal.at or refusal.at >= time for refusal in refusals)


def _at_rest(inquiry: Inquiry, owner: Subject) -> str:
    """How an owner stands that has no live pod and is not after one."""
    record = inquiry.owners.records.get(owner)
    phases = Counter(raw.get("status", {}).get("phase") for raw in inquiry.owners.pods_of(owner))
    if record and record.wanted == 0:
        return "wants no pods"
    if runs := owner.workload.runs:
        return f"has no {runs} that runs"
    if set(phases) == {"Succeeded"} and not (record and record.wanted):
        return f"has {counted(phases.total(), 'pod')}, and all have succeeded"
    return ""


def _no_pods(inquiry: Inquiry, owner: Subject) -> Reason:
    record, raws = inquiry.owners.records.get(owner), inquiry.owners.pods_of(owner)
    failed = [parse_pod(raw) for raw in raws if raw.get("status", {}).get("phase") == "Failed"]
    if failed or (record and record.failed):
        return all_have_failed(str(owner), failed, record.failed if record else 0)
    whose = "kube-controller-manager" if is_built_in(OwnerName(*owner[1:])) else "its operator"
    remedy = f"If that lasts, describe it with kubectl and check that {whose} runs."
    return Reason(Code.NO_PODS, f"{owner} has no live pod, and no cause was found", NODES_WOULD_NOT_HELP, remedy)


def _without_repeats(reasons: list[Reason]) -> list[Reason]:
    by_code: dict[Code, Reason] = {}
    for reason in reasons:
        by_code.setdefault(reason.code, reason)
    return sorted(by_code.values(), key=lambda reason: reason.has(Trait.VAGUE))
