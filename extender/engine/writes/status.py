"""Keeps a gang's status, annotations and events true, with few writes.

Each is compared with what the watch shows, so a failed write, or one that a rival undid, is simply made again.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary, WeakSet

import orjson

from extender.cluster.discretion import reason_told_in
from extender.engine.effects import Annotate, Outcome, RecordEvent, Write, WriteStatus
from extender.engine.env import Part
from extender.engine.writes.nominator import Nominator
from extender.gangs.attempt import backoff
from extender.gangs.gang import Gang
from extender.gangs.phases import State
from extender.gangs.progress import read_record, read_time
from extender.gangs.status import differs, wanted_status
from extender.objects import annotations, kinds
from extender.objects.annotations import unknown_keys
from extender.objects.kinds import Ref
from extender.objects.pods import format_time
from extender.objects.reasons import OF_THE_START, Reason, Trait
from extender.objects.remedies import steps_as_json

_SETTLE_SECONDS = 0.5  # most gangs start sooner, and then their passing states are never written
_STARTING_SECONDS = 5  # in a burst, gangs with room wait their turn at the scheduler, and writes would slow it
_DEGRADED_SECONDS = 2  # a gang that is being deleted, or has a pod replaced, is short of members for a moment
_EVIDENCE_SECONDS = 60
_POSITION_SECONDS = 2
_CREATION_SECONDS = 10  # a controller that has made a pod within this time is likely to make the next
_LONGEST_PAUSE_SECONDS = 60
_LONGEST_EVENT_PAUSE_SECONDS = 600


@dataclass(slots=True)
class _Channel:
    """One thing that is written again and again."""

    busy: bool = False
    wanted_since: float | None = None
    sent: object = None
    sent_at: float = float("-inf")
    repeats: int = 0


@dataclass(slots=True)
class _Published:
    started: _Channel = field(default_factory=_Channel)
    status: _Channel = field(default_factory=_Channel)
    reason: _Channel = field(default_factory=_Channel)
    event: _Channel = field(default_factory=_Channel)
    retelling: _Channel = field(default_factory=_Channel)
    ours: bool = False
    member_with_record: str = ""
    member_with_reason: str = ""
    warned: tuple[str, ...] = ()
    warned_of_keys: list[Reason] = field(default_factory=list)
    told_overdue: bool = False


@dataclass(eq=False)
class StatusWriter(Part):
    nominator: Nominator
    promised_start: Callable[[Gang], Mapping[str, object]]

    def __post_init__(self) -> None:
        self._published: WeakKeyDictionary[Gang, _Published] = WeakKeyDictionary()
        self._inherited: WeakSet[Gang] = WeakSet()  # from an earlier leader, and not published since
        self.hooks.reset += (self._published.clear, self._inherited.clear)
        self.hooks.activated.append(lambda: self._inherited.update(self.gangs))

    def publish(self, gang: Gang) -> None:
        if self.work.status_throttle.is_on and gang in self.queue and not gang.members.bound:
            self.work.publish_by(gang, self.work.status_throttle.until)
            return
        published = self._published.setdefault(gang, _Published())
        self._retell(gang, published.retelling)
        if not self._is_ours(gang, published):
            return
        if gang in self._inherited:
            self._inherited.remove(gang)
            self._take_over(gang, published)
        self._record_start(gang, published)
        self._write_reason(gang, published)
        self._record_events(gang, published)
        if (group := gang.group) and not group.native:
            status = wanted_status(gang, group, self.timers.now())
            write = WriteStatus(group.ref, status, first=not group.status) if differs(group, status) else None
            self._send(gang, published.status, write, status, settle=_SETTLE_SECONDS / 2)

    def _take_over(self, gang: Gang, published: _Published) -> None:
        """A gang that shows its present reason has been told it, so a new leader keeps its predecessor's pace."""
        holders = [gang.group] if gang.group else gang.members.all.values()
        shown = read_record(next(filter(None, (each.annotations.get(annotations.REASON) for each in holders)), None))
        reason, now = gang.reason, self.timers.now()
        if reason is None or (shown.get("code"), shown.get("text")) != (reason.code, self._told(gang, reason).text):
            return
        published.reason.sent_at = read_time(shown.get("at"), now)
        if not reason.has(Trait.MAY_GROW):  # that event comes long after the annotation, and may not have been sent
            doublings = int(now - (gang.attempt.waiting_since or now)).bit_length()
            published.event = _Channel(sent=(reason.text, self.queue.position(gang)), sent_at=now, repeats=doublings)

    def _retell(self, gang: Gang, channel: _Channel) -> None:
        """Wake the members that show an old reason, so that they are refused with the current one."""
        reason, now = gang.reason, self.timers.now()
        if reason is None or gang.booking or gang.started:
            return
        outdated = [pod for pod in gang.members.waiting.values() if self.nominator.shows_another(pod, reason)]
        if not outdated:
            channel.wanted_since = None
            return
        # Each costs the scheduler a cycle. A reason that keeps changing is passed on ever more rarely.
        if now > channel.sent_at + _LONGEST_EVENT_PAUSE_SECONDS:
            channel.repeats = 0
        least = max(len(self.queue), len(outdated), 10) / 20
        if self._is_due(gang, channel, _SETTLE_SECONDS, backoff(channel.repeats, least, 128 * least)):
            channel.sent_at, channel.repeats = now, channel.repeats + 1
            for pod in outdated:
                self.nominator.wake(pod)

    def _is_ours(self, gang: Gang, published: _Published) -> bool:
        """A group without pods may be any scheduler's, unless it has our marks or waits for us to let pods in."""
        if gang.members.all:
            published.ours = not gang.members.foreign
        elif group := gang.group:
            marked = annotations.STARTED in group.annotations or annotations.REASON in group.annotations
            volcano = group.ref.kind == kinds.VOLCANO_POD_GROUPS and "volcano" in self.gangs.scheduler_names
            published.ours |= marked or volcano
        return published.ours

    def _record_start(self, gang: Gang, published: _Published) -> None:
        if gang.progress is None:
            return
        wanted, members = gang.progress.annotation(gang.members), gang.members
        status_target = gang.group or members.bound.get(published.member_with_record)
        if status_target is None:
            pods = (members.bound or members.succeeded or members.waiting).values()
            if (status_target := next((pod for pod in pods if annotations.STARTED in pod.annotations), None)) is None:
                status_target = next(iter(pods), None)
            published.member_with_record = status_target.uid if status_target else ""
        write = None
        if status_target and status_target.annotations.get(annotations.STARTED) != wanted:
            outdated = {annotations.REASON: None} if gang.reason is None else {}  # this saves a write of its own
            write = Annotate(status_target.ref, {annotations.STARTED: wanted, **outdated})
        self._send(gang, published.started, write, (status_target and status_target.ref, wanted))

    def _write_reason(self, gang: Gang, published: _Published) -> None:
        reason, target = gang.reason, gang.status_target()
        if not gang.group:
            target = self._member_for_reason(gang, published, target)
        if target is None:
            return
        status_target = gang.group or gang.members.all[target.uid]
        shown = read_record(status_target.annotations.get(annotations.REASON))
        if reason is None:
            removal = (
                Annotate(target, {annotations.REASON: None})
                if annotations.REASON in status_target.annotations
                else None
            )
            self._send(gang, published.reason, removal, None, settle=_SETTLE_SECONDS)
            return
        settle = _STARTING_SECONDS if reason.has(Trait.HAS_ROOM) and not shown else _SETTLE_SECONDS
        settle = _DEGRADED_SECONDS if gang.degraded and not shown else settle
        if not shown and not self._has_settled(gang, published.reason, settle):  # spares the wording of most
            return
        reason = self._told(gang, reason)
        if position := self.queue.position(gang):
            reason = reason.noting(queuePosition=position)
        wanted = orjson.loads(
            orjson.dumps({"state": gang.state, **reason.as_json(), "steps": steps_as_json(reason.remedy)})
        )
        shown.pop("at", None)
        if isinstance(shown.get("evidence"), dict):
            shown["evidence"] = {key: value for key, value in shown["evidence"].items() if key not in OF_THE_START}
        write = None
        if shown != wanted:
            # The start goes with a write that is made anyway, and causes none.
            start = self._told(gang, replace(reason, evidence=self.promised_start(gang))).evidence
            evidence = {**wanted["evidence"], **start}
            record = orjson.dumps({**wanted, "evidence": evidence, "at": format_time(self.timers.now())}).decode()
            write = Annotate(target, {annotations.REASON: record})
        # Numbers move with every pod in the cluster. The longer the queue, the less often they are written.
        same_cause = (shown.get("code"), shown.get("text")) == (reason.code, reason.text)
        gap = max(_EVIDENCE_SECONDS, len(self.queue) / 2) if same_cause else max(1, len(self.queue) / 20)
        if same_cause and isinstance(said := shown.get("evidence"), dict) and said.get("queuePosition") != position:
            gap = max(_POSITION_SECONDS, len(self.queue) / 2)
        self._send(gang, published.reason, write, wanted, settle=settle, gap=gap)

    def _told(self, gang: Gang, reason: Reason) -> Reason:
        return reason_told_in(self.cluster, gang.key.namespace, reason)

    def _member_for_reason(self, gang: Gang, published: _Published, first: Ref | None) -> Ref | None:
        """Stay with the member that has the annotation, so that it can be taken off again."""
        member = gang.members.all.get(published.member_with_reason)
        if member and (annotations.REASON in member.annotations or published.reason.busy or member.pending):
            return member.ref
        marked = (pod.ref for pod in gang.members.all.values() if annotations.REASON in pod.annotations)
        target = first if published.member_with_reason else next(marked, first)
        published.member_with_reason = target.uid if target else ""
        return target

    def _record_events(self, gang: Gang, published: _Published) -> None:
        reason, target, channel = gang.reason, gang.status_target(), published.event
        if target is None:
            return
        if gang.spec and gang.spec.ignored and gang.spec.ignored != published.warned:
            published.warned = gang.spec.ignored
            text = f"Gangway does not act on these fields: {', '.join(gang.spec.ignored)}"
            self.outbox.emit(RecordEvent(target, "FieldsIgnored", text, warning=True))
        if gang.group and (unknown := unknown_keys(gang.group.annotations)) != published.warned_of_keys:
            published.warned_of_keys = unknown
            for warning in unknown:
                self.outbox.emit(RecordEvent(target, warning.code, f"{warning.text}. {warning.remedy}", warning=True))
        if reason is None:
            published.event = _Channel()
            return
        overdue = gang.overdue(self.timers.now())
        passing = reason.has(Trait.HAS_ROOM | Trait.CLEARING) or (gang.state is State.PARTLY_BOUND and not overdue)
        passing |= gang.degraded is not None and reason.underlying.has(Trait.HAS_ROOM)
        told = (reason.text, self.queue.position(gang))
        if passing or reason.has(Trait.SET_ASIDE) or channel.sent == told:
            channel.wanted_since = None
            return
        # Each further event waits twice as long, so that an hour's wait adds only a handful.
        pause = backoff(channel.repeats, 1, _LONGEST_EVENT_PAUSE_SECONDS + 1) - 1
        if overdue and not published.told_overdue:
            pause = 0
        settle = 0 if reason.has(Trait.SETBACK) else _SETTLE_SECONDS
        if gang.degraded:
            settle = _DEGRADED_SECONDS
        if reason.has(Trait.MAY_GROW) and channel.wanted_since is not None:
            settle = max(settle, gang.last_arrival + _CREATION_SECONDS - channel.wanted_since)
        if self._is_due(gang, channel, settle, pause):
            published.told_overdue = overdue
            channel.sent, channel.sent_at, channel.repeats = told, self.timers.now(), channel.repeats + 1
            self.outbox.emit(
                RecordEvent(target, reason.code, event_text(reason, self.queue.position(gang)), warning=True)
            )

    def _send(
        self, gang: Gang, channel: _Channel, write: Write | None, value: object, *, settle: float = 0, gap: float = 0.2
    ) -> None:
        if write is None:
            channel.wanted_since = None
            return
        # The same value again means a lagging watch, a failing server or a rival writer: back off.
        repeats = channel.repeats + 1 if value == channel.sent else 0
        pause = backoff(repeats - 1, 1, _LONGEST_PAUSE_SECONDS) if repeats else gap
        if channel.busy or not self._is_due(gang, channel, settle, pause):
            return

        def finished(_: Outcome) -> None:
            channel.busy = False
            self.work.publish(gang)

        channel.busy, channel.sent, channel.sent_at, channel.repeats = True, value, self.timers.now(), repeats
        self.outbox.write(write, finished)

    def _is_due(self, gang: Gang, channel: _Channel, settle: float, pause: float) -> bool:
        if not (self._has_settled(gang, channel, settle) and self._has_come(gang, channel.sent_at + pause)):
            return False
        channel.wanted_since = None
        return True

    def _has_settled(self, gang: Gang, channel: _Channel, settle: float) -> bool:
        if channel.wanted_since is None:
            channel.wanted_since = self.timers.now()
        return self._has_come(gang, channel.wanted_since + settle)

    def _has_come(self, gang: Gang, when: float) -> bool:
        """If not, the gang is published again then."""
        if self.timers.now() < when:
            self.work.publish_by(gang, when)
            return False
        return True


def event_text(reason: Reason, position: int | None = None) -> str:
    evidence, numbers = reason.evidence, ""
    if "resource" in evidence and "needed" in evidence:
        numbers = (
            f" ({evidence['needed']} {evidence['resource']} needed, {evidence['free']} free, "
            f"at most {evidence['mostOnOneNode']} on one node)"
        )
    if "heldUntil" in evidence:
        numbers = f", until about {evidence['heldUntil']}"
    return f"{reason.text}{numbers}. {reason.remedy}".strip() + (f" Queue position: {position}." if position else "")
