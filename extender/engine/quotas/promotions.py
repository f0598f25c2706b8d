"""Ranks waiting work anew when its quota's min has room for it again."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

from extender.engine.env import Part
from extender.engine.hooks import Applicant
from extender.gangs.gang import Gang
from extender.gangs.quota_needs import needed_to_run
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Standing
from extender.quotas.entitlement import entitled_copies, entitled_levels
from extender.quotas.use import Charge


@dataclass(eq=False)
class Promotions(Part):
    def __post_init__(self) -> None:
        self._quotas = self.cluster.quotas
        # Those that would be entitled if their quota used less: by that quota, and by what they need.
        self._hopeful: defaultdict[str, dict[Charge, dict[Waiter, None]]] = defaultdict(dict)
        self._listed_as: dict[Waiter, tuple[str, Charge]] = {}
        self.queue.beyond_the_min = self._beyond_the_min
        self.hooks.waiter_left.append(self._unlist)
        self.hooks.room_opened.append(self._room_opened)
        self.hooks.reset += (self._hopeful.clear, self._listed_as.clear)

    def note(self, applicant: Applicant) -> None:
        quotas, (pods, _, waiter, _) = self._quotas, applicant
        if not (waiter and quotas.enforced and pods):
            return
        self._unlist(waiter)
        if waiter.rank.tier.standing is Standing.ORDINARY and (quota := quotas.of(pods[0])):
            charge = needed_to_run(applicant.gang, pods, quotas) if applicant.gang else quotas.asked_by(pods[0])
            self._hopeful[quota.name].setdefault(charge, {})[waiter] = None
            self._listed_as[waiter] = (quota.name, charge)

    def _beyond_the_min(self, gangs: Iterable[Gang]) -> set[Gang]:
        quotas, beyond = self._quotas, set[Gang]()
        if not quotas.enforced:
            return beyond
        use = quotas.used.what_if()
        for gang in gangs:
            if members := gang.wanting_slots()[0]:
                path, charge = quotas.assign(members[0]).path, needed_to_run(gang, members, quotas)
                if entitled_levels(use, path[:1], charge):
                    use.add(path, charge)
                else:
                    beyond.add(gang)
        return beyond

    def _room_opened(self) -> None:
        """Timers that are due run before the queue, so a borrower does not get room only to have it reclaimed."""
        for name in self._hopeful.keys() & self._quotas.loosened if self._hopeful else ():
            self.timers.by(("entitle", name), self.timers.now(), partial(self._promote, name))
        self._quotas.loosened.clear()

    def _unlist(self, waiter: Waiter) -> None:
        if listed := self._listed_as.pop(waiter, None):
            name, charge = listed
            del self._hopeful[name][charge][waiter]
            if not self._hopeful[name][charge]:
                del self._hopeful[name][charge]
            if not self._hopeful[name]:
                del self._hopeful[name]

    def _promote(self, name: str) -> None:
        """Only as many as the min has room for. A long backlog would otherwise be ranked anew at each job's end."""
        quotas = self._quotas
        for charge, waiters in self._hopeful.get(name, {}).items():
            if copies := entitled_copies(quotas.used, quotas.tree.path(name), charge):
                queued = (waiter for waiter in waiters if waiter in self.queue)
                for waiter in heapq.nlargest(copies, queued, key=attrgetter("rank")):
                    self.work.reconcile(waiter)
