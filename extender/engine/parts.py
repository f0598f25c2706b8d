"""Wires the engine's parts together. Each knows only those above it in this list."""

from collections.abc import Callable

from extender.cluster.pods import Pod
from extender.engine.admission import Admission
from extender.engine.arriving import Arrivals
from extender.engine.binding import Binder
from extender.engine.claiming import Claimer
from extender.engine.committing import Committer
from extender.engine.deadlines import Deadlines
from extender.engine.lone import LonePods
from extender.engine.overbooking import Overbooking
from extender.engine.preempt_verb import PreemptVerb
from extender.engine.preempting import Preempter
from extender.engine.publishing import Publisher
from extender.engine.rescue import Rescuer
from extender.engine.review import Reviewer
from extender.engine.seating import Seating
from extender.engine.starting import Starter
from extender.engine.steering import Steering
from extender.engine.waits import Waits
from extender.engine.waking import Waker
from extender.engine.world import World


class Parts:
    def __init__(self, world: World, store: Callable[[Pod], None], max_open_binds: int) -> None:
        self.waker = Waker(world)
        self.binder = Binder(world, store)
        self.lone = LonePods(world, self.binder)
        self.waits = Waits(world, self.lone, self.waker)
        self.rescuer = Rescuer(world, self.lone, self.waker)
        self.seating = Seating(world, self.binder, self.waker)
        self.steering = Steering(world, self.seating, self.waker)
        self.starter = Starter(world, self.seating)
        self.overbooking = Overbooking(world, self.seating, self.lone)
        self.preempt_verb = PreemptVerb(world, self.seating, self.lone)
        self.preempter = Preempter(world, self.seating, self.overbooking)
        self.admission = Admission(world, self.seating, Claimer(world, self.seating), self.preempter, max_open_binds)
        self.reviewer = Reviewer(
            world,
            self.seating,
            self.steering,
            self.admission,
            Arrivals(world, self.seating, self.steering, self.admission),
            Committer(world, self.binder, self.overbooking),
            Deadlines(world, self.seating),
            self.preempter,
            self.starter,
            self.waits,
            self.waker,
        )
        self.publisher = Publisher(world, self.waker)
