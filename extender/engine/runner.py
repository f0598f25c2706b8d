"""Does the engine's work between the verbs: one bounded piece at a time, the most urgent first."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from extender.engine.core import Core
from extender.engine.hooks import Urgency
from extender.engine.reconcile.reconciler import Reconciler
from extender.engine.writes.lone_notices import LoneNotices
from extender.engine.writes.status import StatusWriter
from extender.gangs.gang import Gang
from extender.gangs.lone import AlikePods

_SMALL_TASKS_PER_STEP = 32
_STEPS_BEFORE_A_VERB = 8


class Runner:
    def __init__(self, core: Core, reconciler: Reconciler, statuses: StatusWriter, notices: LoneNotices) -> None:
        """It is made when every part has registered its tasks."""
        self._core, self._reconciler, self._statuses, self._notices = core, reconciler, statuses, notices
        self._openings = 0
        own = (
            (Urgency.BOOKS, self._follow_claims),
            (Urgency.GANGS, self._do_small_tasks),
            (Urgency.OPENINGS, self._announce_room),
            (Urgency.STATUS, self._publish),
            (Urgency.TIDYING, self._match_devices),
        )
        tasks = sorted((*core.hooks.tasks, *own), key=itemgetter(0))
        self._all = [task for _, task in tasks]
        self._urgent = [task for urgency, task in tasks if urgency <= Urgency.QUEUE]

    def step(self) -> bool:
        """False if there was nothing to do."""
        return _first_that_works(self._all)

    def catch_up(self) -> None:
        """Room that has just opened goes to the queue before it goes to the pod that happens to ask."""
        for _ in range(_STEPS_BEFORE_A_VERB):
            if self._core.admission.paused or not _first_that_works(self._urgent):
                return

    def _follow_claims(self) -> bool:
        if is_outdated := bool(self._core.cluster.dra.outdated):
            self._core.informer.follow_claims()
        return is_outdated

    def _do_small_tasks(self) -> bool:
        core = self._core
        disturbed, to_reconcile = core.cluster.ledger.disturbed, core.work.to_reconcile
        for done in range(_SMALL_TASKS_PER_STEP):
            if disturbed:
                core.revoker.check(next(iter(disturbed)))
            elif to_reconcile:
                with core.containment.guard(waiter := next(iter(to_reconcile))):
                    self._reconciler.reconcile(waiter)
            elif timer := core.timers.take_due():
                with core.containment.guard(timer[0]):
                    timer[1]()
            else:
                return done > 0
        return True

    def _announce_room(self) -> bool:
        if self._openings == (openings := self._core.cluster.ledger.openings):
            return False
        self._openings = openings
        for listener in self._core.hooks.room_opened:
            listener()
        return True

    def _publish(self) -> bool:
        due = self._core.work.to_publish
        waiters = [due.popitem()[0] for _ in range(min(_SMALL_TASKS_PER_STEP, len(due)))]
        for waiter in waiters:
            with self._core.containment.guard(waiter):
                if isinstance(waiter, Gang):
                    self._statuses.publish(waiter)
                elif isinstance(waiter, AlikePods):
                    self._notices.publish(waiter)
        return bool(waiters)

    def _match_devices(self) -> bool:
        if is_busy := self._core.cluster.dra.matcher.busy:
            self._core.cluster.dra.match_some()
        return is_busy


def _first_that_works(tasks: Sequence[Callable[[], bool]]) -> bool:
    for task in tasks:  # noqa: SIM110 (every verb comes through here, and a generator costs twice as much)
        if task():
            return True
    return False
