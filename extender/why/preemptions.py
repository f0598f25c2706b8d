"""Who was preempted lately and by whom, and the victims that a preemptor still waits for.

A victim is mostly gone by the time that someone asks. What is left is its name, in an event or on the preemptor.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from extender.cluster.discretion import OTHERS
from extender.gangs.gang import Gang
from extender.gangs.progress import read_record, read_time
from extender.objects import annotations, kinds
from extender.objects.kinds import Raw
from extender.objects.pods import Pod, parse_time
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.remedies import any_of, by_administrator
from extender.objects.words import counted
from extender.planning.rights import RECLAIM, TAKEN_BACK
from extender.snapshot.replay import Replay
from extender.snapshot.snapshot import PREEMPTED
from extender.why.owners import Owners, Subject, pod_subject, subject_of, time_of
from extender.why.published import latest_record
from extender.why.words import ago, span

_RECENT_SECONDS = 3600  # as long as the API server keeps events
_OVERDUE_SECONDS = 10  # a kubelet needs a moment after the grace period
_SOMEONE = "a pod of higher priority"
_BY_GANGWAY = re.compile(rf"make room for ((?:gang|pod) [^\s,]+|{OTHERS})")
_BY_SCHEDULER = re.compile(r"Preempted by (?:pod )?(\S+) on node")
# What follows an owner's name in the names of its pods. Operators have ways of their own.
_RANDOM = "[a-z0-9]{5}"
_SUFFIXES = {
    "Job": rf"(\d+-)?{_RANDOM}",
    "CronJob": rf"\d+-(\d+-)?{_RANDOM}",
    "Deployment": rf"[a-z0-9]+-{_RANDOM}",
    "StatefulSet": r"\d+",
    **dict.fromkeys(("ReplicaSet", "DaemonSet", "ReplicationController"), _RANDOM),
}
_LONGEST_NAME = 63


class Preemption(NamedTuple):
    victim: Subject
    at: float
    by: str
    uid: str  # the victim's, if it is known
    reclaimed: bool = False  # it had borrowed the room, so its priority played no part


class Preemptions:
    def __init__(self, replay: Replay, owners: Owners) -> None:
        self._replay, self._owners = replay, owners
        # A later source knows the preemptor better.
        found = [*self._from_conditions(), *self._from_events()]
        found += self._from_records({each.uid: each.victim for each in found})
        recent = [each for each in found if replay.now - each.at < _RECENT_SECONDS]
        self._by_victim: dict[Subject, Preemption] = {}
        for each in recent:
            known = self._by_victim.get(each.victim)
            if not known or abs(each.at - known.at) < 60 or each.at > known.at:
                self._by_victim[each.victim] = each
        self._named: defaultdict[tuple[str, str], list[Subject]] = defaultdict(list)
        for owner in owners.all if recent else ():
            self._named[owner.namespace, owner.name].append(owner)
        self._by_subject: defaultdict[Subject, list[Preemption]] = defaultdict(list)
        for each in self._by_victim.values():
            for subject in self._losers(each):
                self._by_subject[subject].append(each)

    def __bool__(self) -> bool:
        return bool(self._by_victim)

    def of(self, subjects: Iterable[Subject]) -> list[Preemption]:
        return list(dict.fromkeys(each for subject in subjects for each in self._by_subject.get(subject, ())))

    def adopt(self, owner: Subject) -> bool:
        """For an owner that left no other trace: take the victims that are named after it for its own."""
        unowned = (each for each in self._by_victim.values() if not self._owners.above(each.victim)[1:])
        self._by_subject[owner] = [each for each in unowned if _is_named_after(each.victim, owner)]
        return bool(self._by_subject[owner])

    def told(self, whose: str, found: Sequence[Preemption]) -> Reason | None:
        if not found:
            return None
        last = max(found, key=lambda each: each.at)
        victims = sorted(each.victim.name for each in found if each.by == last.by)
        what = f"{whose} was preempted"
        if [str(each.victim) for each in found] != [whose]:
            what = f"{whose} lost {counted(len(victims), 'pod')} to preemption"
        when = ago(self._replay.now, last.at) or "lately"
        evidence = {"preemptedBy": last.by, "victims": victims, "when": when}
        remedy = "Submit it again with a higher priorityClassName, if it must not be preempted."
        if last.reclaimed:
            remedy = "Keep its team within its quota's min: borrowed room is taken back at any priority."
        return Reason(Code.PREEMPTED, f"{what} by {last.by}, {when}", evidence, remedy)

    def _losers(self, preemption: Preemption) -> list[Subject]:
        """The victim and its owners. A later pod of the same name lost nothing, but an owner that made both did."""
        owners, victim = self._owners, preemption.victim
        if victim not in owners.pods:
            return owners.above(victim, *self._makers(preemption))
        metadata = owners.pods[victim]["metadata"]
        is_later = parse_time(metadata.get("creationTimestamp")) > preemption.at
        if metadata.get("uid") == preemption.uid or not (preemption.uid or is_later):
            return owners.above(victim)
        makers = (each for each in owners.above(victim) if each.kind != "Pod")
        return [each for each in makers if self._may_have_existed(each, preemption.at)]

    def _may_have_existed(self, owner: Subject, at: float) -> bool:
        return owner not in self._owners.records or self._owners.records[owner].created <= at

    def _makers(self, preemption: Preemption) -> list[Subject]:
        """Of the owners that a deleted pod may be named after, those with the longest name."""
        victim = preemption.victim
        starts = [victim.name[: dash.start()] for dash in re.finditer("-", victim.name)]
        if len(victim.name) == _LONGEST_NAME:
            starts += [name for namespace, name in self._named if namespace == victim.namespace and len(name) > 50]
        for start in reversed(starts):
            if makers := [
                owner
                for owner in self._named.get((victim.namespace, start), ())
                if _is_named_after(victim, owner) and self._may_have_existed(owner, preemption.at)
            ]:
                return makers
        return []

    def _from_conditions(self) -> Iterator[Preemption]:
        nominees = {pod.nominated: pod for pod in self._replay.cluster.pods.values() if pod.nominated and pod.pending}
        for subject, raw in self._owners.pods.items():
            for condition in raw.get("status", {}).get("conditions", ()):
                if condition.get("reason") == "PreemptionByScheduler" and condition.get("status") == "True":
                    nominee = nominees.get(raw["spec"].get("nodeName", ""))
                    by = self._name(nominee) if nominee else _SOMEONE
                    at = parse_time(condition.get("lastTransitionTime")) or self._replay.now
                    yield Preemption(subject, at, by, raw["metadata"].get("uid", ""))

    def _from_events(self) -> Iterator[Preemption]:
        for event in self._replay.snapshot.of(kinds.EVENTS):
            if event.get("reason") == PREEMPTED and (victim := subject_of(event)).kind == "Pod":
                uid = event["involvedObject"].get("uid") or ""
                reclaimed = event.get("message", "").endswith(TAKEN_BACK)
                yield Preemption(victim, time_of(event), self._preemptor_in(event), uid, reclaimed)

    def _preemptor_in(self, event: Raw) -> str:
        message, related = event.get("message", ""), event.get("related", {})
        if ours := _BY_GANGWAY.search(message):
            return ours[1]
        uid = found[1] if (found := _BY_SCHEDULER.search(message)) else related.get("uid", "")
        if pod := self._replay.cluster.pods.get(uid):
            return self._name(pod)
        return f"pod {related.get('namespace')}/{related['name']}" if related.get("name") else _SOMEONE

    def _from_records(self, known: Mapping[str, Subject]) -> Iterator[Preemption]:
        """Another team's pod is recorded only by its UID."""
        replay = self._replay
        marked = (pod for pod in replay.cluster.pods.values() if annotations.VICTIMS in pod.annotations)
        records = [(f"pod {pod}", *_record_on(pod)) for pod in marked if not replay.gangs.of(pod.uid)]
        records += ((str(gang), *_victims_record(replay, gang)) for gang in replay.gangs)
        for by, at, victims, reclaimed in records:
            for uid, text in victims.items():
                pod = self._replay.cluster.pods.get(uid)
                namespace, _, name = str(pod or text).partition("/")
                victim = pod_subject(namespace, name) if name else known.get(uid)
                # The record is written first, and the eviction may then be refused.
                if victim and (pod is None or pod.terminating or pod.finished):
                    yield Preemption(victim, min(at, replay.now), by, uid, reclaimed)

    def _name(self, pod: Pod) -> str:
        return str(self._replay.gangs.of(pod.uid) or f"pod {pod}")


def awaited_victims(replay: Replay, gang: Gang) -> list[Pod]:
    """Those that the gang evicted for its present members, and that still take room."""
    at, victims, _ = _victims_record(replay, gang)
    if all(pod.created > at for pod in gang.members.waiting.values()):
        return []
    return [replay.cluster.leaving[uid] for uid in victims if uid in replay.cluster.leaving]


def own_victims(replay: Replay, pod: Pod) -> list[Pod]:
    """The same for a lone pod that Gangway preempted for."""
    return [replay.cluster.leaving[uid] for uid in _record_on(pod).names if uid in replay.cluster.leaving]


def waiting_for(replay: Replay, subject: str, leaving: Sequence[Pod], place: str) -> Reason:
    text = f"{subject} is waiting for pods to leave {place}"
    evidence = {"leaving": some_of(map(str, leaving), 10), **NODES_WOULD_NOT_HELP}
    return _with_overdue(
        replay, Reason(Code.PREEMPTING, text, evidence, "Wait for their grace periods to end."), leaving
    )


def any_is_stuck(replay: Replay) -> bool:
    return any(replay.now - (pod.deleted_at or 0) > _OVERDUE_SECONDS for pod in replay.cluster.leaving.values())


def with_stuck_pods_in_the_way(replay: Replay, reason: Reason) -> Reason:
    rows = reason.evidence.get("inTheWay")  # of any shape, if it is from an annotation
    named = {str(row.get("pod")) for row in rows if isinstance(row, dict)} if isinstance(rows, list) else set()
    leaving = [pod for pod in replay.cluster.leaving.values() if str(pod) in named] if named else []
    return _with_overdue(replay, reason, leaving)


def _with_overdue(replay: Replay, reason: Reason, leaving: Sequence[Pod]) -> Reason:
    """Waiting is no remedy for a pod that has outstayed its grace period."""
    late = {str(pod): replay.now - (pod.deleted_at or 0) for pod in leaving}
    overdue = {name: seconds for name, seconds in late.items() if seconds > _OVERDUE_SECONDS}
    if not overdue:
        return reason
    return Reason(
        reason.code,
        f"{reason.text}, and {some_of(overdue)} should have left {span(max(overdue.values()))} ago",
        {"overdue": sorted(overdue), **reason.evidence},
        any_of(by_administrator("check the overdue pods for finalizers and their nodes for a dead kubelet")),
    )


class _Victims(NamedTuple):
    at: float
    names: Raw  # by UID
    reclaimed: bool


def _victims_record(replay: Replay, gang: Gang) -> _Victims:
    return _victims_in(*latest_record(replay, gang, annotations.VICTIMS))


def _record_on(pod: Pod) -> _Victims:
    record = read_record(pod.annotations.get(annotations.VICTIMS))
    return _victims_in(read_time(record.get("at")), record)


def _victims_in(at: float, record: Raw) -> _Victims:
    names = record["victims"] if isinstance(record.get("victims"), dict) else {}
    return _Victims(at, names, record.get("right") == RECLAIM.key)


def _is_named_after(pod: Subject, owner: Subject) -> bool:
    if pod.namespace != owner.namespace:
        return False
    if pod.name.startswith(f"{owner.name}-"):
        return bool(re.fullmatch(_SUFFIXES.get(owner.kind, ".+"), pod.name[len(owner.name) + 1 :]))
    # A long name is cut to make room for the random end.
    return len(pod.name) == _LONGEST_NAME and owner.name.startswith(re.sub(r"(-\d+-)?.{5}$", "", pod.name))
