"""What a gang's lost members had. Their successors go ahead of other work, but only for as much, and for a time."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from extender.objects.pods import Pod
from extender.objects.quantity import Bill

SECONDS = 900  # outlasts the Job controller's longest pause


class _Loss(NamedTuple):
    until: float
    requests: Bill  # so devices count by their class, whether or not they have been allocated


class LostMembers:
    def __init__(self) -> None:
        self._losses: dict[str, _Loss] = {}  # by the lost member's UID
        self.are_guessed = False  # they were lost before this process followed the gang

    def __bool__(self) -> bool:
        return bool(self._losses)

    @property
    def until(self) -> float:
        """When the next right lapses."""
        return min(loss.until for loss in self._losses.values())

    def add(self, pod: Pod, now: float, name: str = "") -> None:
        self._losses.setdefault(name or pod.uid, _Loss(now + SECONDS, pod.bill()))

    def fill(self, pod: Pod) -> None:
        """A member is being bound. It takes the place of its like, or else of the longest lost."""
        requests = pod.bill()
        like = (uid for uid, loss in self._losses.items() if loss.requests == requests)
        self._losses.pop(pod.uid if pod.uid in self._losses else next(like, next(iter(self._losses), "")), None)

    def successors(self, pods: Iterable[Pod], now: float) -> set[str]:
        """The UIDs of those that each ask for no more than one lost member had."""
        self._losses = {uid: loss for uid, loss in self._losses.items() if loss.until > now}
        left, found = Counter(loss.requests for loss in self._losses.values()), set()
        for pod in pods if left else ():
            asked = pod.bill()
            had = asked if left[asked] else next((each for each in +left if _is_within(asked, each)), None)
            if had is not None:
                left[had] -= 1
                found.add(pod.uid)
        return found


def _is_within(asked: Bill, had: Bill) -> bool:
    amounts = dict(had)
    return all(amount <= amounts.get(name, 0) for name, amount in asked)
