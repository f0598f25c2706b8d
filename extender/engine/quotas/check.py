"""Refuses work that its quota does not allow, and keeps each queued gang's standing true."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from extender.cluster.state import Cluster
from extender.engine.admit.checks import Applicant
from extender.engine.effects import RecordEvent
from extender.engine.holds.booker import Booker
from extender.engine.outbox import Outbox
from extender.engine.pods.placement import LonePods
from extender.engine.timers import Timers
from extender.engine.workqueue import WorkQueue
from extender.gangs.gang import Gang
from extender.gangs.queue import PendingGangs
from extender.gangs.quota_needs import gang_objection, least_needed, needed_to_run, standing_of
from extender.ledger.holds import Standing
from extender.objects.kinds import Ref
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.quotas.directory import Tenancy
from extender.quotas.entitlement import entitled_copies
from extender.quotas.limits import copies_allowed
from extender.quotas.use import Charge
from extender.rules.quota_limits import quota_objection


@dataclass(eq=False)
class QuotaCheck:
    """It comes last among the checks, because evictions may lift its objection and no other."""

    cluster: Cluster
    queue: PendingGangs
    timers: Timers
    outbox: Outbox
    work: WorkQueue
    lone: LonePods
    booker: Booker

    def __post_init__(self) -> None:
        self.refused: set[str] = set()  # lone pods, until they are woken
        self._quotas = self.cluster.quotas
        self._reported: set[Gang | str] = set()
        # Gangs that would be entitled if their quota used less: by that quota, and by what they need.
        self._hopeful: defaultdict[str, dict[Charge, dict[Gang, None]]] = defaultdict(dict)
        self._listed_as: dict[Gang, tuple[str, Charge]] = {}
        self._full: tuple[int, dict[Hashable, bool]] = (-1, {})

    def objection(self, applicant: Applicant) -> Reason | None:
        gang, pods, needed = applicant
        if not (self._quotas.active and pods):
            return None
        objection = self._of_gang(gang, pods, needed) if gang else self.of_lone_pod(pods[0])
        if self._quotas.enforced:
            if gang is None and objection:
                self.refused.add(pods[0].uid)
            return objection
        if objection and (target := gang.status_target() if gang else pods[0].ref):
            self._report(gang or pods[0].uid, target, objection)
        return None

    def of_lone_pod(self, pod: Pod) -> Reason | None:
        """A pod that holds room has been charged. Were it judged by others' holds, two could wait for each other."""
        scenario = self.lone.scenario_for(pod)
        use = self._quotas.bound if self.lone.slot_of(pod.uid) else None
        return quota_objection(f"pod {pod}", pod, self._quotas.asked_by(pod), scenario, use)

    def pod_changed(self, old: Pod | None, new: Pod | None, was_in: Gang | None) -> None:
        if old and not (new and new.pending) and (self.refused or self._reported or self._listed_as):
            self.refused.discard(old.uid)
            self._reported.discard(old.uid)
            if was_in and not was_in.members.waiting:
                self._reported.discard(was_in)
                self._unlist(was_in)

    def reset(self) -> None:
        for table in (self.refused, self._reported, self._hopeful, self._listed_as):
            table.clear()

    def room_opened(self) -> None:
        """Timers that are due run before the queue, so a borrower does not get room only to have it reclaimed."""
        for name in self._hopeful.keys() & self._quotas.loosened if self._hopeful else ():
            self.timers.by(("entitle", name, None), self.timers.now(), partial(self._promote, name))
        self._quotas.loosened.clear()

    def _of_gang(self, gang: Gang, pods: Sequence[Pod], needed: int) -> Reason | None:
        quotas = self._quotas
        gang.attempt.still_refused = None
        if standing_of(gang, quotas) is not gang.standing:
            self.work.reconcile(gang)
            return Reason(Code.QUEUED, f"{gang} is waiting for its turn to be planned")
        self._list(gang, pods)
        objection = gang_objection(gang, pods, needed, self.cluster)
        if objection and quotas.enforced:
            self.booker.drop_drain(gang)  # no room that drains would let it start
            tenancy, charge = quotas.tenancy(pods[0]), least_needed(gang, pods, needed, quotas)
            basis = (gang.revision, quotas.version)
            lasting = objection.code not in (Code.OVER_QUOTA, Code.CANNOT_BORROW)
            gang.attempt.still_refused = lambda: (
                basis == (gang.revision, quotas.version) and (lasting or self._is_full(tenancy, charge))
            )
        return objection

    def _is_full(self, tenancy: Tenancy, charge: Charge) -> bool:
        quotas = self._quotas
        if self._full[0] != quotas.changes:
            self._full = (quotas.changes, {})
        known = self._full[1]
        if (tenancy, charge) not in known:
            known[tenancy, charge] = not copies_allowed(quotas.used, quotas.directory.assign(tenancy).path, charge)
        return known[tenancy, charge]

    def _list(self, gang: Gang, pods: Sequence[Pod]) -> None:
        self._unlist(gang)
        quotas = self._quotas
        if quotas.enforced and gang.standing is Standing.ORDINARY and (quota := quotas.of(pods[0])):
            charge = needed_to_run(gang, pods, quotas)
            self._hopeful[quota.name].setdefault(charge, {})[gang] = None
            self._listed_as[gang] = (quota.name, charge)

    def _unlist(self, gang: Gang) -> None:
        if listed := self._listed_as.pop(gang, None):
            name, charge = listed
            del self._hopeful[name][charge][gang]
            if not self._hopeful[name][charge]:
                del self._hopeful[name][charge]
            if not self._hopeful[name]:
                del self._hopeful[name]

    def _promote(self, name: str) -> None:
        """Only as many as the min has room for. A long backlog would otherwise be ranked anew at each job's end."""
        quotas = self._quotas
        for charge, gangs in self._hopeful.get(name, {}).items():
            if copies := entitled_copies(quotas.used, quotas.tree.path(name), charge):
                queued = (gang for gang in gangs if gang in self.queue)
                for gang in heapq.nlargest(copies, queued, key=attrgetter("rank")):
                    self.work.reconcile(gang)

    def _report(self, whom: Gang | str, target: Ref, objection: Reason) -> None:
        if whom not in self._reported:
            self._reported.add(whom)
            text = f"With quotas.mode enforce, this would wait: {objection.message}"
            self.outbox.emit(RecordEvent(target, Code.QUOTA_NOT_ENFORCED, text))
