"""Work that waits for room: a gang, or pods that go one by one. All are decided alike, and differ in their `Ways`."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from extender.cluster.shaper import Shaper
from extender.cluster.state import Cluster
from extender.gangs.attempt import Attempt
from extender.gangs.booking import Booking, MemberSlot
from extender.gangs.progress import read_record, read_time
from extender.gangs.quorum import Quorum
from extender.gangs.verdict import PlanRequest
from extender.ledger.holds import Hold, Rank, Standing, Tier
from extender.objects.kinds import Ref
from extender.objects.pods import Pod
from extender.objects.reasons import Reason
from extender.objects.shapes import Demand, Shape
from extender.planning.victim_set import WholeGangs


class Ways(NamedTuple):
    together: bool  # its pods are planned near each other and bound at once; else each gets a turn, with no permit
    preempts: bool  # for its priority. Any work may take back what its quota has lent.
    whole_gangs: WholeGangs  # as its victims
    most_evictions: float  # rounds of them, where others keep taking the room that it cleared
    remedies: bool = True  # besides the scheduler's own preemption


OF_A_GANG = Ways(together=True, preempts=True, whole_gangs=WholeGangs.IF_CHEAPER, most_evictions=math.inf)
OF_A_LONE_POD = Ways(together=False, preempts=True, whole_gangs=WholeGangs.AS_A_LAST_RESORT, most_evictions=3)
OF_A_FURTHER_MEMBER = OF_A_LONE_POD._replace(preempts=False)
LEFT_TO_THE_SCHEDULER = OF_A_LONE_POD._replace(remedies=False)  # of another scheduler's pod


class Waiter(ABC):
    ways: Ways

    def __init__(self, cluster: Cluster) -> None:
        self.rank = Rank(Tier(False, Standing.ORDINARY, 0))
        self.attempt = Attempt()
        self.cause: Reason | None = None  # of its latest verdict, or of what has happened since
        self.drain: Hold | None = None  # nodes that drain for it
        self.awaiting: Hold | None = None  # while it asks an autoscaler for nodes
        self.revision = 0  # rises when it changes in a way that matters to a plan
        self.shaper = Shaper(cluster)
        self._cluster = cluster

    @property
    @abstractmethod
    def owner(self) -> "Waiter | Pod":
        """Whom its holds are for."""

    @property
    @abstractmethod
    def example(self) -> Pod | None:
        """The pod that stands for it in the queue."""

    @property
    @abstractmethod
    def quorum(self) -> Quorum: ...

    @property
    @abstractmethod
    def siblings(self) -> Collection[str]:
        """The UIDs of its gang's members. They are never its victims, and it does not wait for them to end."""

    @property
    @abstractmethod
    def holds_ahead(self) -> list[Hold]:
        """The room that is kept for it apart from a booking, and that its own plans may use."""

    @abstractmethod
    def wanting_slots(self) -> tuple[list[Pod], int]:
        """The pods to plan for, and how many of them make a plan worth having."""

    @abstractmethod
    def status_target(self) -> Ref | None:
        """The object that carries its annotations and events."""

    @abstractmethod
    def recorded_victims(self, now: float) -> tuple[float, set[str]] | None:
        """When an earlier process chose victims for it, and whom."""

    @property
    def booking(self) -> Booking | None:
        return None

    @property
    def assigned(self) -> Mapping[str, MemberSlot]:
        """The members that have a slot, by UID."""
        return self.booking.assigned if self.booking else {}

    @property
    def has_history(self) -> bool:
        """Whether its verdict depends on more than what its waiting pods ask for."""
        return bool(self.attempt.preemption.evicted)

    @property
    def reason(self) -> Reason | None:
        return self.cause

    @property
    def unknown_cause(self) -> str:
        """For which the scheduler refuses its pods. A plan may then not hold, so nobody is evicted for it."""
        return next(filter(None, (pod.unknown_cause for pod in self.wanting_slots()[0])), "")

    def shape(self, pod: Pod) -> Shape:
        return self.shaper.shape(pod)

    def demand(self, pods: Iterable[Pod]) -> Counter[Shape]:
        return Counter(map(self.shape, pods))

    def request(self, members: Sequence[Pod], to_come: Demand | None = None) -> PlanRequest:
        self.shaper.plan_for(members, self.assigned)
        shapes = {pod: self.shape(pod) for pod in members}
        demand = Counter(shapes.values())
        return PlanRequest(shapes, demand + Counter(to_come) if to_come else demand)


def read_victims(records: Iterable[str | None], now: float) -> tuple[float, set[str]] | None:
    """The latest of these annotations."""
    record = max(map(read_record, records), key=lambda record: read_time(record.get("at")), default={})
    victims = record.get("victims")
    return (read_time(record.get("at"), now), set(victims)) if isinstance(victims, dict) else None
