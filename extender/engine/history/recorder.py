"""Follows every gang's members and every pod with devices, of any scheduler.

A standby does so too, and so it has what a leader that is killed had not yet written.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakKeyDictionary

from extender.engine.env import Part
from extender.engine.history.endings import evictor_of, finished_at, outcome_of
from extender.engine.history.stints import Journal, Stint
from extender.engine.history.waits import ReasonClock, Waited
from extender.gangs.degraded import is_dead
from extender.gangs.gang import Gang
from extender.gangs.ids import short_id
from extender.gangs.lone import AlikePods
from extender.gangs.round import Round
from extender.gangs.verdict import Wait
from extender.gangs.waiter import Waiter
from extender.history.meter import Charge
from extender.history.records import Eviction, Outcome
from extender.history.totals import Item
from extender.objects.kinds import Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code
from extender.planning.work import Work
from extender.teams.shares import devices_of
from extender.teams.usage import billed_model

UNWRITTEN_SECONDS = 6 * 3600  # for so long is kept what could not be written
OTHER_SCHEDULER = "OtherScheduler"  # in place of a reason code
_PROMPT_SECONDS = 3  # an object's times are whole seconds, so what is seen this soon after them goes by our clock
_EVICTION_SECONDS = 60  # a pod that stays for longer after we asked was not evicted by us
_LOOK_SECONDS = 30  # between two looks at all pods, however often quotas change
_RETELL_SECONDS = 10
_PODS_PER_STEP = 100


@dataclass(eq=False)
class Recorder(Part):
    def __post_init__(self) -> None:
        self.journals: defaultdict[str, Journal] = defaultdict(Journal)
        self.has_begun = False
        self._found_finished: dict[str, tuple[Pod, Outcome, float]] = {}
        self._clocks: WeakKeyDictionary[Waiter, ReasonClock] = WeakKeyDictionary()
        self._of_other_schedulers = ReasonClock(OTHER_SCHEDULER, self.timers.now())
        self._of_gates = ReasonClock(Code.SCHEDULING_GATED, self.timers.now())
        self._teams_version, self._look_again_at = self.shares.teams.version, 0.0

    def begin(self) -> Work[None]:
        """Once all kinds are listed, since a pod's team, gang and devices depend on the others."""
        self.has_begun = True
        for number, (pod, outcome, ended) in enumerate(self._found_finished.values()):
            self._record_whole(pod, outcome, ended)
            if number % _PODS_PER_STEP == 0:
                yield _PODS_PER_STEP
        self._found_finished = {}
        yield from self._look_at_all()

    def keep_up(self) -> Work[None]:
        """With what no event tells: new quotas, and the reasons of gangs that never come before the queue."""
        if self._teams_version != self.shares.teams.version and self.timers.now() >= self._look_again_at:
            yield from self._look_at_all()
        for number, gang in enumerate(list(self.gangs) if self.work.active else (), 1):
            if gang.members.waiting and gang.cause:
                self._clock_of(gang).turn_to(gang.cause.code, self.timers.now())
            if number % (10 * _PODS_PER_STEP) == 0:
                yield _PODS_PER_STEP
        for number, waiter in enumerate(list(self._clocks) if self.work.active else (), 1):
            self._tell_again(waiter)
            if number % (10 * _PODS_PER_STEP) == 0:
                yield _PODS_PER_STEP

    def _tell_again(self, waiter: Waiter) -> None:
        """Each time that its wait has grown by half, so a long one takes few records. Its oldest pod stands for it."""
        now, pod = self.timers.now(), waiter.example
        if pod and pod.pending and (stint := self._stint_of(pod)) and now >= stint.due_again:
            stint.due_again = now + max((now - stint.came) / 2, _RETELL_SECONDS)
            self.journals[pod.namespace].changed[stint] = None

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        pod = new or old
        if not (self.has_begun and pod):
            return
        stint = self._stint_of(pod)
        if stint is None:
            last_live = new if new and not new.finished else old
            if last_live is None or last_live.finished or not (was_in or self._is_recorded(last_live)):
                return
            stint = self._open(last_live, was_in)
        if new is None or not (new.finished and stint.started):
            self._follow(stint, pod, seen_live=old is not None and not old.node)
        if new is None or new.finished:
            self._end(stint, stint.ended or self.timers.now())

    def pod_leaving(self, pod: Pod, status: Raw) -> None:
        """It has finished or is being deleted, and the cache has yet to be told."""
        now = self.timers.now()
        if not self.has_begun:
            ended = min(finished_at(status), now) if pod.finished and pod.node and pod.started else 0
            if ended > now - UNWRITTEN_SECONDS and ended >= pod.started:
                self._found_finished[pod.uid] = (pod, outcome_of(status), ended)
            return
        if (stint := self._stint_of(pod)) is None:
            return
        if not stint.pod.terminating:
            if not _has_just_been_evicted(stint, now):
                stint.eviction = None
            stint.outcome = outcome_of(status) if pod.finished else None
            self.journals[pod.namespace].changed[stint] = None
        if stint.eviction is None and (evictor := evictor_of(status)):
            stint.eviction = Eviction(at=round(now, 1), ground=evictor)
        if pod.finished and stint.started and stint.started <= (ended := finished_at(status)) < now - _PROMPT_SECONDS:
            stint.ended = ended

    def pod_missed(self, pod: Pod, status: Raw) -> None:
        if self.has_begun and pod.node:
            self._record_whole(pod, outcome_of(status), min(finished_at(status) or pod.created, self.timers.now()))

    def _record_whole(self, pod: Pod, outcome: Outcome, ended: float) -> None:
        if self._stint_of(pod) is None and self._is_recorded(pod):
            stint = self._open(pod)
            self._follow(stint, pod, seen_live=False)
            stint.outcome = outcome
            self._end(stint, ended)

    def evicting(self, victim: Pod, current: Round) -> None:
        if (stint := self._stint_of(victim)) and not stint.pod.terminating:
            owner = current.owner.example if isinstance(current.owner, Gang) else current.owner
            is_its_own = current.owner is stint.gang or current.owner is victim  # as in a restart or a recall
            for_pod = short_id(owner.uid) if isinstance(owner, Pod) and not is_its_own else ""
            ground = "reclaim" if current.reclaims else current.right.key
            stint.eviction = Eviction(at=round(self.timers.now(), 1), ground=ground, for_pod=for_pod)

    def waits(self, waiter: Waiter, verdict: Wait) -> None:
        now, is_new = self.timers.now(), waiter not in self._clocks
        clock = self._clock_of(waiter)
        clock.turn_to(verdict.reason.code, now)
        # Later pods join the clock as they come.
        for pod in waiter if is_new and isinstance(waiter, AlikePods) else filter(None, [waiter.example]):
            if (stint := self._stint_of(pod)) and stint.waited and pod.pending:
                stint.waited.follow(self._clock_for(pod, stint.gang), now)

    def node_changed(self, name: str) -> None:
        """It may have died, or been labelled with its model."""
        for pod in self.cluster.ledger.residents(name).values():
            if (stint := self._stint_of(pod)) and stint.started:
                self._follow(stint, stint.pod, seen_live=False)

    def _look_at_all(self) -> Work[None]:
        self._teams_version, self._look_again_at = self.shares.teams.version, self.timers.now() + _LOOK_SECONDS
        for number, uid in enumerate(list(self.cluster.pods), 1):
            if pod := self.cluster.pods.get(uid):
                self.pod_changed(pod, pod, None)
            if number % _PODS_PER_STEP == 0:
                yield _PODS_PER_STEP

    def _is_recorded(self, pod: Pod) -> bool:
        return self.gangs.of(pod.uid) is not None or pod.wants_devices

    def _stint_of(self, pod: Pod) -> Stint | None:
        return journal.open.get(pod.uid) if (journal := self.journals.get(pod.namespace)) else None

    def _open(self, pod: Pod, gang: Gang | None = None) -> Stint:
        journal = self.journals[pod.namespace]
        journal.open[pod.uid] = stint = Stint(pod, gang, self._exactly(pod.created))
        journal.changed[stint] = None
        return stint

    def _exactly(self, moment: float) -> float:
        now = self.timers.now()
        return moment if 0 < moment < now - _PROMPT_SECONDS else now

    def _follow(self, stint: Stint, pod: Pod, *, seen_live: bool) -> None:
        now, journal = self.timers.now(), self.journals[pod.namespace]
        stint.pod, stint.gang = pod, self.gangs.of(pod.uid) or stint.gang
        stint.team = self.shares.team_of(pod) if pod.uid in self.cluster.pods or not stint.team else stint.team
        if not pod.node:
            stint.waited = stint.waited or Waited()
            stint.waited.follow(self._clock_for(pod, stint.gang) or stint.waited.clock, now)
            return
        since = now
        if not stint.started:
            since = stint.started = self._exactly(pod.started or (0 if seen_live else pod.created))
            stint.came = min(stint.came, since)
            journal.changed[stint] = None
            if stint.waited:
                stint.waited.follow(None, now)
        if not stint.dead_node and is_dead(self.cluster.nodes, pod.node) and not pod.finished:
            stint.dead_node, journal.changed[stint] = True, None
        if (charge := self._charge(pod, stint.team)) != stint.charge:
            journal.meter.turn(since, stint.charge, -1)
            journal.meter.turn(since, charge, 1)
            stint.charge, stint.devices, journal.changed[stint] = charge, charge or stint.devices, None

    def _end(self, stint: Stint, at: float) -> None:
        journal = self.journals[stint.pod.namespace]
        stint.ended = at = max(at, stint.started)
        if stint.outcome is Outcome.SUCCEEDED or not (stint.pod.terminating or _has_just_been_evicted(stint, at)):
            stint.eviction = None
        is_on_dead_node = stint.dead_node and is_dead(self.cluster.nodes, stint.pod.node)
        if stint.outcome not in (Outcome.SUCCEEDED, Outcome.TIME_LIMIT):
            cut_short = Outcome.EVICTED if stint.eviction else stint.outcome or Outcome.DELETED
            stint.outcome = Outcome.NODE_LOST if is_on_dead_node else cut_short
        if stint.waited:
            stint.waited.follow(None, at)
        journal.meter.turn(at, stint.charge, -1)
        journal.close(stint)

    def _charge(self, pod: Pod, team: str) -> Charge:
        models = ((name, billed_model(self.cluster, pod.node, name), n) for name, n in devices_of(pod.bill()))
        return _shared_charge(team, tuple((name, model, n) for name, model, n in models if model is not None))

    def _clock_of(self, waiter: Waiter) -> ReasonClock:
        if (clock := self._clocks.get(waiter)) is None:
            clock = self._clocks[waiter] = ReasonClock()
        return clock

    def _clock_for(self, pod: Pod, gang: Gang | None) -> ReasonClock | None:
        if alike := self.lone.of(pod.uid):
            return self._clocks.get(alike)
        if gang and pod.uid in gang.members.waiting:
            return self._clock_of(gang)
        if pod.gates:
            return self._of_gates
        return None if self.gangs.is_ours(pod) else self._of_other_schedulers


def _has_just_been_evicted(stint: Stint, now: float) -> bool:
    return stint.eviction is not None and now <= stint.eviction.at + _EVICTION_SECONDS


@lru_cache(maxsize=4096)
def _shared_charge(team: str, devices: tuple[tuple[str, str, float], ...]) -> Charge:
    return tuple((Item(team, resource, model), amount) for resource, model, amount in devices)
