"""The two packing experiments: pods from a trace, placed by the real engine behind the model scheduler."""

import random
from collections.abc import Callable, Sequence

from extender.config import Config
from extender.documents import InputError
from extender.engine import effects
from extender.simulate.measures import Measured, Stay, measure_fill, measure_replay
from extender.simulate.scheduler import START, ModelScheduler
from extender.simulate.shares import SharingScheduler
from extender.simulate.trace import LONGEST_TRACE_SECONDS, TraceNode, TracePod

_CLOCK_PRECISION = 1e-3


class _Run:
    """Nodes and pods are named by their position in the trace."""

    def __init__(self, nodes: Sequence[TraceNode], scheduler: ModelScheduler, seed: int) -> None:
        self.scheduler = scheduler
        self.stays: dict[int, Stay] = {}
        scheduler.apply = self._note_binding
        # Ties go to the first node, and the real scheduler offers nodes in no set order.
        for number in random.Random(seed).sample(range(len(nodes)), len(nodes)):
            scheduler.add_node(nodes[number], str(number))
        scheduler.settle()

    def arrive(self, number: int, pod: TracePod) -> None:
        self.scheduler.add_pod(pod, str(number))
        self.scheduler.settle()

    def leave(self, number: int) -> None:
        self.scheduler.remove_pod(str(number))

    def _note_binding(self, write: effects.Write) -> effects.Outcome:
        outcome = self.scheduler.api.apply(write)
        if isinstance(write, effects.Bind) and outcome == effects.DONE:
            self.stays[int(write.target.name)] = Stay(int(write.node), self.scheduler.clock.now - START)
        return outcome


def fill(
    nodes: Sequence[TraceNode],
    pods: Sequence[TracePod],
    config: Config,
    *,
    seed: int,
    sample_nodes: bool = False,
    shares: bool = False,
    on_arrival: Callable[[], None] = lambda: None,
) -> Measured:
    """Pods come one by one, and none leaves."""
    run = _Run(
        nodes, (SharingScheduler if shares else ModelScheduler)(config, sampling=sample_nodes, retries=False), seed
    )
    for number, pod in enumerate(pods):
        run.arrive(number, pod)
        on_arrival()
    stays = map(run.stays.get, range(len(pods)))
    return measure_fill(nodes, pods, [stay.node if stay else None for stay in stays], shares=shares)


def replay(
    nodes: Sequence[TraceNode],
    pods: Sequence[TracePod],
    config: Config,
    *,
    seed: int,
    sample_nodes: bool = False,
    shares: bool = False,
    on_arrival: Callable[[], None] = lambda: None,
) -> Measured:
    """Each pod exists from its arrival to its departure, and waits for as much of that as there is no room."""
    # At one instant, departures come before arrivals.
    events = sorted(
        (time, arriving, number)
        for number, pod in enumerate(pods)
        for time, arriving in ((pod.arrives, True), (pod.leaves, False))
        if time is not None
    )
    start, finish = events[0][0], events[-1][0]
    if finish - start > LONGEST_TRACE_SECONDS:
        raise InputError("the pods' times span over 100 years; they must be in seconds, from one origin")
    run = _Run(
        nodes, (SharingScheduler if shares else ModelScheduler)(config, sampling=sample_nodes, retries=True), seed
    )
    now = start
    for time, arriving, number in events:
        if time > now:
            run.scheduler.advance(START + (time - start) - run.scheduler.clock.now)
            now = time
        if not arriving:
            run.leave(number)
            continue
        if pods[number].leaves != time:
            run.arrive(number, pods[number])
        on_arrival()
    run.scheduler.advance(1)  # for the pods that the last departure woke

    def in_trace_time(pod: TracePod, stay: Stay | None) -> Stay | None:
        if stay is None:
            return None
        since = min(start + stay.since, finish)
        return stay._replace(since=since if since - pod.arrives > _CLOCK_PRECISION else pod.arrives)

    return measure_replay(nodes, pods, [in_trace_time(pod, run.stays.get(n)) for n, pod in enumerate(pods)])
