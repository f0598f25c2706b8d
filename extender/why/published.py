"""What the running service says of a gang or a lone pod, set against what the snapshot shows.

Only the service knows of timeouts, holds and the scheduler's refusals. But its annotation stays behind when it
stops, so wherever the snapshot can decide a matter, the snapshot does.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from extender.gangs.gang import Gang
from extender.gangs.lone import likeness
from extender.gangs.phases import State
from extender.gangs.progress import read_record, read_time
from extender.objects import annotations, kinds
from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.reasons import NOT_PREEMPTING, Code, Reason, Trait, quotes_a_reason
from extender.objects.words import counted
from extender.planning.rights import RIGHTS
from extender.snapshot.replay import Replay
from extender.why.owners import time_of
from extender.why.words import ago

# The replay found room, if not at once. Whether the gang then gets it is known only to the service.
_HOPEFUL = Trait.HAS_ROOM | Trait.BEHIND | Trait.CLEARING
_CODES = frozenset(Code)
_CLOCK_SKEW_SECONDS = 3600
_EVENT_LIFE_SECONDS = 3000  # the API server keeps them for an hour
_DEEPEST_EVIDENCE = 6
_QUOTED = re.compile(r"\b([A-Z]\w+): (.+?)(?=\. |\.?$|, \d+ [A-Zn])")
_INSUFFICIENT = re.compile(r"(\d{1,9}) Insufficient ([\w./-]*\w)")
_UNTIL = re.compile(r", until about ([\dT:Z-]+)$")
_POSITION = re.compile(r" Queue position: (\d{1,9})\.$")


class Published(NamedTuple):
    state: str
    reason: Reason | None
    at: float = 0  # when the service wrote it; 0 if it was worked out here


def latest_record(replay: Replay, gang: Gang, key: str) -> tuple[float, dict[str, Any]]:
    """The newest annotation of this key on the gang, and its time. One from the far future counts as undated."""
    carriers = [gang.group] if gang.group else gang.members.all.values()
    records = [read_record(each.annotations[key]) for each in carriers if key in each.annotations]
    times = (read_time(record.get("at")) for record in records)
    credible = (at if 0 < at < replay.now + _CLOCK_SKEW_SECONDS else 0 for at in times)
    return max(zip(credible, records, strict=True), key=lambda dated: dated[0], default=(0, {}))


def published(replay: Replay, gang: Gang) -> Published | None:
    if report := replay.live_report(gang):
        reason = _reason_in(report.get("reason") or {})
        if reason and report.get("position"):
            reason = reason.noting(queuePosition=report["position"])
        return Published(report.get("state", ""), reason, replay.now) if reason else None
    at, record = latest_record(replay, gang, annotations.REASON)
    if (reason := _reason_in(record)) is None:
        return None
    return Published(str(record.get("state", "")), reason.noting(reportedByGangway=ago(replay.now, at)), at)


def degraded(replay: Replay, gang: Gang) -> Reason | None:
    """One who may not read the nodes learns of a dead one only from the service."""
    if gang.degraded or not gang.members.bound or replay.snapshot.sees(kinds.NODES):
        return gang.reason if gang.degraded else None
    said = published(replay, gang)
    if said and said.reason and said.reason.has(Trait.DEGRADED):
        return said.reason
    events = replay.group_events.get((gang.key.namespace, gang.key.name), ()) if not gang.group else ()
    newest = max(events, key=time_of, default=None)
    reason = _reason_of_event(replay, newest) if newest else None
    # An event stays when its cause has gone. But the node controller makes the pods of a dead node unready.
    is_so = any(pod.phase == "Running" and not pod.ready for pod in gang.members.bound.values())
    return reason if reason and reason.has(Trait.DEGRADED) and is_so else None


def standing(replay: Replay, gang: Gang) -> Published:
    members, snapshot = gang.members, replay.snapshot
    own = Published(gang.state.value, gang.reason)
    if members.live == len(members.bound) and gang.state is not State.PARTLY_BOUND:
        return Published(own.state, degraded(replay, gang))
    said = published(replay, gang)
    cause = gang.cause or Reason(Code.STARTING, "")
    if not gang.spec and not all(snapshot.sees(kind, gang.key.namespace) for kind in gang.key.dialect.group_kinds):
        return _without_the_group(replay, gang, said)
    if cause.has(Trait.LACKS_SIZE) and not all(
        snapshot.sees(kind, gang.key.namespace) for kind in kinds.WORKLOAD_KINDS
    ):
        return said or _from_the_scheduler(gang, "its workload")
    if (
        said
        and said.reason
        and cause.has(Trait.MAY_GROW)
        and read_time(said.reason.evidence.get("heldUntil")) > replay.now
    ):
        return said  # only the service knows that it keeps room for a restart
    if cause.has(Trait.NOT_WHOLE | Trait.MEMBER_BLOCKED) or own.reason is None:
        return own
    if said and said.reason and said.reason.has(Trait.NOT_WHOLE):
        said = None  # the members are all there now
    if not snapshot.sees_room:
        return said or _from_the_scheduler(gang, "the nodes")
    if said and said.reason and "autoscaler" in said.reason.evidence and cause.has(Trait.NO_PLAN | Trait.AWAITS_NODES):
        return said  # only the service knows how its attempts to get nodes have gone
    if said and said.reason and said.reason.has(Trait.MEMBER_BLOCKED) and "schedulerSays" in said.reason.evidence:
        return said  # whatever the room, the gang now waits until the scheduler offers that member a node
    if said and said.reason and "quota" in said.reason.evidence and not snapshot.sees(kinds.ELASTIC_QUOTAS):
        return said
    if cause.has(_HOPEFUL) and said and said.reason:
        # Only the service knows of denied evictions and of rests, and its evidence then says why it evicts nobody.
        declines = cause.has(Trait.CLEARING) and any(right.key in said.reason.evidence for right in RIGHTS)
        if not said.reason.has(Trait.NO_PLAN) or snapshot.service or declines:
            return said
        outdated = ", ".join(filter(None, (said.reason.code, ago(replay.now, said.at))))
        return Published(own.state, own.reason.noting(gangwayLastSaid=f"{outdated}; if that stays, it is not running"))
    if victims := replay.victims_of(gang):
        return Published(own.state, own.reason.noting(victims=list(map(str, victims))))
    return own


def scheduler_reason(subject: str, pods: Iterable[Pod], *, besides: Trait = Trait.OF_THE_PAST) -> Reason | None:
    """The cause in the scheduler's last message, for one who may not read the nodes."""
    messages = [pod.last_failure.partition(" preemption: ")[0] for pod in pods if pod.last_failure]
    for word, text in (each for message in messages for each in _QUOTED.findall(message)):
        if word in _CODES and not (quoted := Reason(Code(word), f"{subject}: {text}")).has(besides):
            return replace(quoted, text=text) if text.startswith(subject) else quoted
    # The scheduler counts resources only on the nodes that the selector and the tolerations admit.
    short = [(resource, int(nodes)) for message in messages for nodes, resource in _INSUFFICIENT.findall(message)]
    if not short:
        return None
    resource, nodes = max(short, key=lambda each: (each[1], "/" in each[0]))
    text = f"{subject}: the scheduler finds too little {resource} free on {counted(nodes, 'node')} that it may use"
    return Reason(Code.NO_ROOM, text, {}, "Wait for room, or ask for less.")


def told_to(replay: Replay, pod: Pod) -> Reason | None:
    """What only the service knows of a lone pod, as it has told the pods like it.

    Whoever sees the room needs that only for whom it is held.
    """
    quoted, sees_room = scheduler_reason(f"pod {pod}", [pod]), replay.snapshot.sees_room
    is_held = quoted is not None and quoted.has(Trait.BEHIND)
    if sees_room and not is_held:
        return None
    told: list[tuple[float, int, Raw, Pod]] = []
    for event in replay.pod_events.get(pod.namespace, ()):
        other = replay.cluster.pod_named(pod.namespace, event["involvedObject"].get("name", ""))
        if other and other.pending and time_of(event) >= other.created and _is_told_alike(replay, event, other, pod):
            told.append((time_of(event), len(told), event, other))
    if told:
        *_, event, other = max(told)
        reason = _reason_of_event(replay, event).about(f"pod {other}", f"pod {pod}")
        # A refusal that the scheduler passes on is newer than any event.
        if not (quoted and quotes_a_reason(pod.last_failure or "")) or reason.code is quoted.code:
            return reason
    if quoted and is_held:
        return replace(quoted, remedy="Wait. If the room stays held, Gangway says for whom within a minute.")
    return quoted


def _is_told_alike(replay: Replay, event: Raw, other: Pod, pod: Pod) -> bool:
    is_its_own_story = Reason(Code(event["reason"]), "").has(Trait.CLEARING)
    return other is pod or (not is_its_own_story and likeness(other, replay.cluster) == likeness(pod, replay.cluster))


def _reason_of_event(replay: Replay, event: Raw) -> Reason:
    message, *position = _POSITION.split(event.get("message", ""))
    text, _, remedy = message.partition(". ")
    text, *until = _UNTIL.split(text)
    evidence: dict[str, Any] = {"reportedByGangway": ago(replay.now, time_of(event))}
    evidence |= {"queuePosition": int(position[0])} if position else {}
    return Reason(Code(event["reason"]), text, evidence | ({"heldUntil": until[0]} if until else {}), remedy)


def _without_the_group(replay: Replay, gang: Gang, said: Published | None) -> Published:
    """The service writes on a member only until the PodGroup exists, so what the members carry may be long past."""
    if replay.snapshot.service and said:
        return said
    events = replay.group_events.get((gang.key.namespace, gang.key.name), ())
    newest = max(events, key=time_of, default=None)
    oldest_member = min(pod.created for pod in gang.members.all.values())
    if newest and (at := time_of(newest)) >= (said.at if said else oldest_member):
        return Published("Unknown", _reason_of_event(replay, newest), at)
    if not (said and said.reason and said.reason.has(Trait.LACKS_GROUP)):
        return said or _from_the_scheduler(gang, "its PodGroup")
    messages = [pod.last_failure or "" for pod in gang.members.waiting.values()]
    quoted = {word for message in messages for word, _ in _QUOTED.findall(message)} & _CODES
    # Had the PodGroup come since, there would be an event on it.
    no_news = replay.snapshot.sees(kinds.EVENTS, gang.key.namespace) and replay.now - said.at < _EVENT_LIFE_SECONDS
    if not gang.members.bound and (quoted == {said.reason.code} or (no_news and not quoted)):
        return said
    return _from_the_scheduler(gang, "its PodGroup")


def _from_the_scheduler(gang: Gang, unread: str) -> Published:
    reason = scheduler_reason(str(gang), gang.members.waiting.values(), besides=Trait.NOT_WHOLE)
    text = f"{gang}: no cause was found, but {unread} could not be read, and Gangway has left no current reason"
    return Published("Unknown", reason or Reason(Code.UNDETERMINED, text, {}, "Ask someone who may read more."))


def _reason_in(record: dict[str, Any]) -> Reason | None:
    """Anyone can edit an annotation, and a newer service may have codes that are not known here."""
    code, text, evidence, remedy = (record.get(key) for key in ("code", "text", "evidence", "remedy"))
    if not isinstance(code, str) or not isinstance(text, str):
        return None
    if code not in _CODES:
        code, text = Code.UNDETERMINED, f"{code}: {text}"
    evidence = _shallow(evidence, _DEEPEST_EVIDENCE) if isinstance(evidence, dict) else {}
    cause = Reason(Code(its), "") if isinstance(its := evidence.get("cause"), str) and its in _CODES else None
    return Reason(Code(code), text, evidence, remedy if isinstance(remedy, str) else "", cause)


def _shallow(value: Any, depth: int) -> Any:
    """JSON can be read to a greater depth than it can be written."""
    if isinstance(value, dict):
        return {key: _shallow(item, depth - 1) for key, item in value.items()} if depth else None
    if isinstance(value, list):
        return [_shallow(item, depth - 1) for item in value] if depth else None
    return value


def why_nobody_is_evicted(replay: Replay, pod: Pod) -> str:
    """What the service has told a lone pod, if that is its last word on evictions."""
    ours = (each for each in replay.snapshot.of(kinds.EVENTS) if each.get("reason") == NOT_PREEMPTING)
    its = (each for each in ours if _is_about(each, pod) and time_of(each) >= pod.created)
    newest = None if annotations.VICTIMS in pod.annotations else max(its, key=time_of, default=None)
    return newest.get("message", "") if newest else ""


def _is_about(event: Raw, pod: Pod) -> bool:
    return (event["metadata"].get("namespace"), event.get("involvedObject", {}).get("name")) == (
        pod.namespace,
        pod.name,
    )
