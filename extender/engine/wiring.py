"""Puts the engine together: the core, then each feature, then what calls them from the watch and the verbs."""

from dataclasses import dataclass

from extender.engine.autoscaling import register as autoscaling
from extender.engine.calendar import register as calendar
from extender.engine.core import Core
from extender.engine.degraded import register as degraded
from extender.engine.events import PodEvents
from extender.engine.faults import register as faults
from extender.engine.gate import register as gate
from extender.engine.interventions import register as interventions
from extender.engine.permit.commit import Committer
from extender.engine.permit.steering import Steering
from extender.engine.permit.timeout import PermitTimeout
from extender.engine.pods.accounting import Accounting
from extender.engine.pods.better_node import BetterNodeSearch
from extender.engine.pods.nominations import Nominations
from extender.engine.pods.stranded_claims import StrandedClaims
from extender.engine.pods.volume_workaround import VolumeWorkaround
from extender.engine.preemption import register as preemption
from extender.engine.quotas import register as quotas
from extender.engine.reconcile.arrivals import Arrivals
from extender.engine.reconcile.reconciler import Reconciler
from extender.engine.reconcile.run import RunTracker
from extender.engine.runner import Runner
from extender.engine.verbs.bind import BindVerb
from extender.engine.verbs.filter import FilterVerb
from extender.engine.verbs.group_cycle import GroupCycle
from extender.engine.verbs.members import MemberCalls
from extender.engine.verbs.preempt import PreemptVerb
from extender.engine.writes.lone_notices import LoneNotices
from extender.engine.writes.status import StatusWriter


@dataclass(eq=False)
class Parts(Core):
    def __post_init__(self) -> None:
        super().__post_init__()
        env, nominator, placer, booker = self.env, self.nominator, self.placer, self.booker
        self.hooks.pod_changed.append(Accounting(env).pod_changed)

        # Their remedies are tried in this order, after the taking back of borrowed room.
        self.preemption = evicting = preemption.register(self)
        quotas.register(self, evicting.victims)
        health = degraded.register(self, evicting)
        self.calendar = calendar.register(self, evicting)
        remakes, spares = faults.register(self, evicting, self.calendar.starts.ends)
        self.runs = RunTracker(env, booker, booker.planner, health, evicting.evictions, remakes, spares)
        autoscaling.register(self)
        gate.register(self)
        interventions.register(self)

        steering, stranded = Steering(env, nominator, booker), StrandedClaims(env, placer)
        committer = Committer(env, self.binder, booker, self.revoker)
        reconciler = Reconciler(
            env,
            waiters=self.waiters,
            booker=booker,
            steering=steering,
            committer=committer,
            timeout=PermitTimeout(env, booker),
            runs=self.runs,
            arrivals=Arrivals(env, booker, steering, self.admission.ahead),
            evictor=evicting.evictor,
        )
        workaround = VolumeWorkaround(env, nominator, placer)
        nominations = Nominations(env, nominator, placer, self.binder)
        self.pod_events = PodEvents(
            env, self.binder, nominator, nominations, placer, workaround, stranded, booker, self.runs, self.waiters
        )
        self.runner = Runner(
            self, reconciler, StatusWriter(env, nominator, self.calendar.starts.promised), LoneNotices(env)
        )

        calls = MemberCalls(env, steering, evicting.evictor, reconciler, self.pod_events, self.runner)
        group_cycle = GroupCycle(env, nominator, self.binder)
        better_node = BetterNodeSearch(env, nominator, placer)
        self.filter_verb = FilterVerb(
            env,
            nominator,
            nominations,
            group_cycle,
            placer,
            better_node,
            self.turns,
            stranded,
            self.informer,
            calls,
        )
        self.preempt_verb = PreemptVerb(env, placer, self.turns, booker, self.informer, calls, evicting.victims)
        self.bind_verb = BindVerb(env, self.binder, placer, booker, committer, self.informer, reconciler, calls)
