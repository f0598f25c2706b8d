"""What the running service says of a gang, set against what the snapshot shows.

Only the service knows of timeouts, holds and the scheduler's refusals. But its annotation stays behind when it
stops, so wherever the snapshot can decide a matter, the snapshot does.
"""

from typing import Any, NamedTuple

from extender.cluster import annotations
from extender.cluster.reasons import Code, Reason
from extender.explain.replay import Replay
from extender.explain.words import span
from extender.gangs.gang import Gang
from extender.gangs.phases import State
from extender.gangs.progress import read_record, read_time

# The replay found room, if not at once. Whether the gang then gets it is known only to the service.
_HOPEFUL = (Code.STARTING, Code.QUEUED, Code.PREEMPTING)
_OF_MEMBERS = (
    Code.GROUP_MISSING,
    Code.INVALID_GANG,
    Code.TOO_FEW_MEMBERS,
    Code.SCHEDULING_GATED,
    Code.MIXED_SCHEDULERS,
)
_OF_ROOM = (Code.NO_ROOM, Code.FRAGMENTED, Code.NEVER_FITS, Code.NO_DOMAIN_FITS, Code.SEARCH_GAVE_UP)


class Standing(NamedTuple):
    state: str
    reason: Reason | None
    at: float = 0  # when the service wrote it; 0 if it was worked out here


def published(replay: Replay, gang: Gang) -> Standing | None:
    if service := replay.snapshot.service:
        for report in service.gangs:
            if (report.get("namespace"), report.get("name")) == (gang.key.namespace, gang.key.name):
                reason = _reason_in(report.get("reason") or {})
                return Standing(report.get("state", ""), reason, replay.now) if reason else None
    status_targets = [gang.group] if gang.group else gang.members.all.values()
    records = (read_record(status_target.annotations.get(annotations.REASON)) for status_target in status_targets)
    record = max(records, key=lambda record: read_time(record.get("at")), default={})
    if (reason := _reason_in(record)) is None:
        return None
    at = read_time(record.get("at"))
    return Standing(str(record.get("state", "")), reason.noting(reportedByGangway=f"{span(replay.now - at)} ago"), at)


def standing(replay: Replay, gang: Gang) -> Standing:
    members, snapshot = gang.members, replay.snapshot
    own = Standing(gang.state.value, gang.reason)
    if members.live == len(members.bound) and gang.state is not State.PARTLY_BOUND:
        return Standing(own.state, None)
    said = published(replay, gang)
    cause = gang.cause.code if gang.cause else Code.STARTING
    if not all(snapshot.sees(kind, gang.key.namespace) for kind in gang.key.dialect.group_kinds) and not gang.spec:
        return said or _undetermined(gang, "its PodGroup")
    if cause in (*_OF_MEMBERS, Code.MEMBER_BLOCKED) or own.reason is None:
        return own
    if said and said.reason and said.reason.code in _OF_MEMBERS:
        said = None  # the members are all there now
    if not snapshot.sees_room:
        return said or _undetermined(gang, "the nodes or the other namespaces' pods")
    if cause in _HOPEFUL and said and said.reason:
        if said.reason.code not in _OF_ROOM or snapshot.service:
            return said
        outdated = f"{said.reason.code}, {span(replay.now - said.at)} ago; if that stays, Gangway is not running"
        return Standing(own.state, own.reason.noting(gangwayLastSaid=outdated))
    if victims := replay.victims_of(gang):
        return Standing(own.state, own.reason.noting(victims=list(map(str, victims))))
    return own


def _undetermined(gang: Gang, unread: str) -> Standing:
    text = f"{gang}: no cause was found, but {unread} could not be read, and Gangway has left no reason"
    return Standing("Unknown", Reason(Code.UNDETERMINED, text, {}, "Ask someone who may read the whole cluster."))


def _reason_in(record: dict[str, Any]) -> Reason | None:
    """Anyone can edit an annotation, and a newer service may have codes that are not known here."""
    code, text, evidence, remedy = (record.get(key) for key in ("code", "text", "evidence", "remedy"))
    if not isinstance(code, str) or not isinstance(text, str):
        return None
    if code not in Code.__members__.values():
        code, text = Code.UNDETERMINED, f"{code}: {text}"
    return Reason(Code(code), text, evidence if isinstance(evidence, dict) else {}, str(remedy or ""))
