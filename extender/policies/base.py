"""The interface of a policy: what it watches, and a filter, a score, or both.

A policy does no I/O. It is asked about many nodes at once, as rows of the node table, and answers with arrays.
"""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.config import Config
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.quantity import Requests, class_of, is_device
from extender.objects.reasons import Reason


@dataclass(frozen=True, slots=True)
class Handle:
    config: Config
    cluster: Cluster
    clock: Callable[[], float]


class ScoreRequest(NamedTuple):
    pod: Pod
    requests: Requests  # the pod's own, or those of several members that go to one node together
    rows: Ints
    room: Room  # the scenario's, less what the same plan has taken so far
    scenario: Scenario


class Refusal(NamedTuple):
    refused: Mask  # by row of the node table
    reason: Reason


class Policy:
    name: ClassVar[str]
    kinds: tuple[Kind, ...] = ()
    weight: float = 1

    def __init__(self, handle: Handle) -> None:
        self.config = handle.config
        self.cluster = handle.cluster
        self.clock = handle.clock

    def put(self, kind: Kind, raw: Raw) -> None:
        """An object of one of `kinds` was listed or changed."""

    def remove(self, kind: Kind, key: Key) -> None:
        """An object of one of `kinds` is gone."""

    def read_pod(self, raw: Raw) -> Hashable | None:
        """What this policy needs from a pod beyond its record. Members that differ in it are planned apart."""
        return None

    def fact(self, pod: Pod) -> Any:
        """What `read_pod` gave for this pod."""
        return next((fact for name, fact in pod.facts if name == self.name), None)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        """A pod appeared, changed or left. It is also called, with `old` as `new`, when we bind one."""

    def refuse(self, pod: Pod, scenario: Scenario, *, in_gang: bool) -> Iterable[Refusal]:
        """The filter. Whoever is refused is asked about again about once a second."""
        return ()

    def most_per_node(self, pod: Pod, scenario: Scenario) -> Ints | None:
        """For the gang planner: how many such pods each row can take, if the filter limits that."""
        return None

    def score(self, question: ScoreRequest) -> Floats | None:
        """From 0 to 100 for each of the question's rows, or None for no opinion."""
        return None

    def least_loss(self, question: ScoreRequest) -> float:
        """What the best of the rows costs future pods, in the room of a typical one, if a strategy can tell.

        Scores only rank the rows of one question. This compares two questions.
        """
        return 0.0

    def notes(self, pod: Pod | None = None) -> Iterable[Reason]:
        """What data is missing, stale or unreadable: in the whole cluster, or of what this pod's placement needs."""
        return ()

    def weighted_devices(self, requests: Requests) -> list[tuple[str, int, float]]:
        """Resource, amount and weight of each device asked for. A weight of 0 makes a resource no device."""
        weights = self.config.scoring.weights
        return [
            (resource, amount, weight)
            for resource, amount in requests
            if is_device(resource) and (weight := weights.get(resource, weights.get(class_of(resource), 1)))
        ]
