"""Wires the engine's parts together. Each knows only those above it in this list."""

from collections.abc import Callable

from extender.cluster.pods import Pod
from extender.engine.admit.admission import Admission
from extender.engine.admit.remedies.drain import Claimer
from extender.engine.admit.remedies.preempt import Preempter
from extender.engine.holds.reserve import Reserver
from extender.engine.holds.revoke import Revoker
from extender.engine.permit.commit import Committer
from extender.engine.permit.steering import Steering
from extender.engine.permit.timeout import PermitTimeout
from extender.engine.pods.placement import LonePods
from extender.engine.pods.unschedulable import UnschedulablePods
from extender.engine.pods.volume_workaround import VolumeWorkaround
from extender.engine.reconcile.arrivals import Arrivals
from extender.engine.reconcile.reconciler import Reconciler
from extender.engine.reconcile.run import RunTracker
from extender.engine.verbs.preempt import PreemptVerb
from extender.engine.world import World
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator
from extender.engine.writes.status import StatusWriter


class Parts:
    def __init__(self, world: World, store: Callable[[Pod], None], max_open_binds: int) -> None:
        self.nominator = Nominator(world)
        self.binder = Binder(world, store)
        self.lone = LonePods(world, self.binder)
        self.unschedulable = UnschedulablePods(world, self.lone, self.nominator)
        self.volume_workaround = VolumeWorkaround(world, self.lone, self.nominator)
        self.reserver = Reserver(world, self.binder, self.nominator)
        self.steering = Steering(world, self.reserver, self.nominator)
        self.runs = RunTracker(world, self.reserver)
        self.revoker = Revoker(world, self.reserver, self.lone)
        self.preempt_verb = PreemptVerb(world, self.reserver, self.lone)
        self.preempter = Preempter(world, self.reserver, self.revoker)
        self.admission = Admission(world, self.reserver, Claimer(world, self.reserver), self.preempter, max_open_binds)
        self.reconciler = Reconciler(
            world,
            self.reserver,
            self.steering,
            self.admission,
            Arrivals(world, self.reserver, self.steering, self.admission),
            Committer(world, self.binder, self.revoker),
            PermitTimeout(world, self.reserver),
            self.preempter,
            self.runs,
            self.unschedulable,
            self.nominator,
        )
        self.status_writer = StatusWriter(world, self.nominator)
