"""Which pending pods an earlier leader's Binding could still land for. `runtime/fencing.py` has the proof."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from extender.engine.env import Part
from extender.engine.informer import Informer
from extender.objects.kinds import Ref
from extender.objects.quantity import DRA_PREFIX, Requests, class_of, is_device
from extender.planning.work import Work

_FORMER_SIZE_SECONDS = 300  # a node that shrank or went within this time counts at its former size
_RETURN_SECONDS = 60  # after a takeover, a node that appears or grows may be one that a Binding names
_PODS_AT_A_TIME = 2000


@dataclass(eq=False)
class LateBindings(Part):
    informer: Informer

    def __post_init__(self) -> None:
        self.is_outdated = False  # a node has come that a pod which was not fenced may have a Binding to
        self._sizes: dict[str, Requests] = {}  # the devices of each node
        self._former_sizes: deque[tuple[float, str, int]] = deque()  # until when, of which device, and how many
        self._least_exempt: dict[str, int] = {}  # by device, the smallest request that was found to have no room
        self._judged_at = -math.inf
        self.hooks.node_changed.append(self._node_changed)

    def forget(self) -> None:
        self.is_outdated, self._least_exempt = False, {}

    def pods_to_fence(self) -> Work[list[Ref]]:
        """The view must have been caught up since the Lease was won."""
        self.forget()
        dra = self.cluster.dra
        while dra.outdated or dra.matcher.busy:
            self.informer.follow_claims() if dra.outdated else dra.match_some()
            yield _PODS_AT_A_TIME
        names, waiting = set(self.config.scheduler_names), []
        kept: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by device and node
        for number, pod in enumerate(list(self.cluster.pods.values()), 1):
            if pod.scheduler in names and pod.pending and not pod.gates:  # a gated pod must change to be bound
                waiting.append(pod)
            elif pod.scheduler in names and pod.node and not pod.finished:
                for device, amount in _devices(pod.requests):
                    kept[device][pod.node] += amount
            if number % _PODS_AT_A_TIME == 0:
                yield _PODS_AT_A_TIME

        self._judged_at = self.timers.now()
        most_spare, unproven = cache(partial(self._most_spare, kept)), []
        for number, pod in enumerate(waiting, 1):
            # A nomination is a sign that the pod has lately had room.
            asked = () if pod.nominated else _devices(self._of_whole_cards(pod.requests))
            for device, amount in asked:
                if amount > most_spare(device):
                    self._least_exempt[device] = min(amount, self._least_exempt.get(device, amount))
                    break
            else:
                unproven.append(pod.ref)
            if number % _PODS_AT_A_TIME == 0:
                yield _PODS_AT_A_TIME
        return unproven

    def _of_whole_cards(self, requests: Requests) -> Requests:
        """Shares, partitions and claims that count as a whole do not add up, so nothing is proved by them."""
        dra = self.cluster.dra

        def adds_up(name: str) -> bool:
            found = dra.matches_of(((name, 1),))
            return all(it.spec.is_one_device and not dra.ledger.devices.is_divided(class_of(it.column)) for it in found)

        return tuple(each for each in requests if adds_up(each[0])) if dra.matcher.columns else requests

    def _most_spare(self, kept: Mapping[str, Counter[str]], device: str) -> float:
        """The most that any node can have had left beside the pods that we bound there."""
        nodes, room, now = self.cluster.nodes, self.cluster.ledger.unused_room(), self.timers.now()
        spare = room.capacity(device).copy()
        for node, amount in kept.get(device, {}).items():
            if node not in nodes.index:
                return math.inf  # it has gone, and its size is not known
            spare[nodes.index[node]] -= amount
        former = (amount for until, name, amount in self._former_sizes if name == device and now < until)
        # What DRA shows as free counts too, since pods can share a device.
        return max(int(spare.max(initial=0)), int(room.free(device).max(initial=0)), *former)

    def _node_changed(self, name: str) -> None:
        node, now = self.cluster.nodes.get(name), self.timers.now()
        old, size = dict(self._sizes.pop(name, ())), _devices(node.capacity) if node else ()
        if size:
            self._sizes[name] = size
        while self._former_sizes and self._former_sizes[0][0] <= now:
            self._former_sizes.popleft()
        new = dict(size)
        self._former_sizes += (
            (now + _FORMER_SIZE_SECONDS, *each) for each in old.items() if each[1] > new.get(each[0], 0)
        )
        if now < self._judged_at + _RETURN_SECONDS:
            grown = ((device, amount) for device, amount in size if amount > old.get(device, 0))
            self.is_outdated |= any(amount >= self._least_exempt.get(device, math.inf) for device, amount in grown)


@lru_cache(maxsize=1024)
def _devices(requests: Requests) -> Requests:
    """A selection counts as its whole class. A pending pod's requests have only claims that are not allocated."""
    return tuple(
        (class_of(name), amount) for name, amount in requests if is_device(name) or name.startswith(DRA_PREFIX)
    )
