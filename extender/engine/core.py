"""The parts that every feature builds on: writes, holds, and the one path from the queue to a verdict's effects."""

from dataclasses import dataclass

from extender.engine.admit import checks
from extender.engine.admit.act import Actor
from extender.engine.admit.admission import Admission
from extender.engine.admit.ahead import BookingAhead
from extender.engine.admit.counting import Capacities
from extender.engine.admit.decide import Decider
from extender.engine.admit.lone import LoneWaiters
from extender.engine.admit.turns import Turns
from extender.engine.env import Part
from extender.engine.holds.booker import Booker
from extender.engine.holds.planner import Planner
from extender.engine.holds.revoke import Revoker
from extender.engine.holds.speculation import Speculation
from extender.engine.informer import Informer
from extender.engine.pods.placement import Placer
from extender.engine.writes.binder import Binder
from extender.engine.writes.nominator import Nominator


@dataclass(eq=False)
class Core(Part):
    max_open_binds: int

    def __post_init__(self) -> None:
        env = self.env
        self.informer = Informer(env)
        self.nominator = Nominator(env)
        self.binder = Binder(env, self.informer.store)
        self.placer = Placer(env, self.binder)
        self.booker = Booker(env, self.binder, self.nominator, Planner(env), Speculation(env))
        self.revoker = Revoker(env, self.placer, self.booker)

        checks.register(env, self.max_open_binds)
        capacities = Capacities(self.cluster)
        self.waiters = LoneWaiters(env, self.nominator, self.placer)
        self.turns = Turns(env, self.nominator, self.placer, self.waiters, capacities)
        self.decider = Decider(env, self.booker.planner)
        actor, ahead = Actor(env, self.booker, self.turns), BookingAhead(env, self.booker)
        self.admission = Admission(env, self.decider, actor, ahead, capacities)
