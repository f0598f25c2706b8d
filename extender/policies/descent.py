"""What `pack` and `fgd` share: free room has a worth, and a pod goes where the least worth is lost.

Worth is judged against the learned mix, at prices that are renewed every few dozen pods. Best fit breaks
ties, and until the mix can be trusted it decides among the nodes that keep cpu and memory for their free devices.
A call judges a bounded number of node states, those that fit best, against a bounded number of shapes.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from extender.cluster.scenario import Scenario
from extender.ledger.nodes import Floats, Ints, Mask
from extender.ledger.room import Room
from extender.objects.pods import Pod
from extender.objects.quantity import Requests
from extender.policies.base import Handle, ScoreRequest
from extender.policies.best_fit import BestFit
from extender.policies.demand import States, TypicalPods
from extender.policies.mix import Mix, MixEntry
from extender.policies.parts import PART, as_packed, taking
from extender.policies.usage import compute_of, share_left

LEAST_HISTORY = 32
MOST_SHAPES = 48
MOST_STATES = 96
_SHORTLIST = 4 * MOST_STATES  # nodes
_SAMPLE = 256  # nodes; over more, looking each up costs more than judging their states
_MOST_PODS_PER_PRICING = 64
# The whole range of best fit's scores counts for a thousandth of a typical pod's room.
_TIE_BREAK = 1e-5
_STARVED_BELOW = 1 / 3


class _Prices(NamedTuple):
    demand: TypicalPods
    by_shape: Floats
    losses: dict[Requests, dict[int, float]]  # by a node's print: like pods follow each other, and meet like nodes


class Descent(BestFit, ABC):
    # Where cards are shared, each for a card's worth and in the room of a typical pod:
    cost_of_waste = 0.0  # of gaps that no share will fill
    cost_of_stranding = 0.0  # of room on cards whose node has no cpu or memory left for a share

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self.mix = Mix()
        self._prices: _Prices | None = None
        self._priced_version = -1
        self._pods_until_pricing = 0.0

    @abstractmethod
    def worth(self, demand: TypicalPods, free: Ints) -> Floats:
        """What the room of each state is worth to each shape."""

    def prices(self, demand: TypicalPods, states: States) -> Floats:
        """What a unit of worth counts for, by shape, with the cluster's nodes in these states."""
        return demand.importance

    def surcharge(self, question: ScoreRequest) -> Floats | float:
        """Any further loss on each row asked about. The unit is the room of one typical pod."""
        return 0.0

    def shapes(self, devices: dict[str, float]) -> list[MixEntry]:
        return self.mix.shapes(MOST_SHAPES)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new and old.device_costs is new.device_costs:
            return
        # What a pod's resource claims ask for can become known later than the pod.
        had, has = (bool(pod and self.weighted_devices(as_packed(pod.bill()))) for pod in (old, new))
        if (pod := new if has else old) is None or had == has or pod.tied_to_node:
            return
        self._pods_until_pricing -= 0.25  # arrivals and departures move prices less than placements do
        if pod is new:
            self.mix.observe(pod.bill(), pod.constraints)

    def score(self, question: ScoreRequest) -> Floats:
        fit = super().score(question)
        if self.mix.seen < LEAST_HISTORY:
            starved = self._starves_devices(question)
            return (fit + np.where(starved, 0, 100)) / 2 if 0 < starved.sum() < len(fit) else fit
        loss = self._whole_loss(question, fit, self.cost_of_waste) if len(fit) > 1 else None
        if loss is None or np.ptp(loss) < _TIE_BREAK:
            return fit
        loss -= _TIE_BREAK * fit
        scores: Floats = 100 * ((loss.max() - loss) / (np.ptp(loss) or 1))
        return scores

    def _starves_devices(self, question: ScoreRequest) -> Mask:
        """Where the devices that stay free would keep far less than their part of the node's cpu or memory."""
        asked = tuple((name, dict(question.requests).get(name, 0)) for name in self.cluster.nodes.devices)
        if not (devices := self.weighted_devices(asked)):
            return np.zeros(len(question.rows), np.bool_)
        compute_left = np.minimum(*(share_left(question, [each]) for each in compute_of(question)))
        devices_left = np.max([share_left(question, [each]) for each in devices], axis=0)
        starved: Mask = compute_left < _STARVED_BELOW * devices_left
        return starved

    def least_loss(self, question: ScoreRequest) -> float:
        # To reach another node takes time, so here a gap counts for no more than it is.
        loss = self._whole_loss(question, super().score(question), min(self.cost_of_waste, 1))
        return 0.0 if loss is None else float(loss.min())

    def _whole_loss(self, question: ScoreRequest, fit: Floats, cost_of_waste: float) -> Floats | None:
        prices = self._current_prices(question.scenario) if self.mix.seen >= LEAST_HISTORY else None
        if prices is None:
            return None
        taken = taking(question.pod, question.requests, question.room, question.rows, self.mix.parts)
        waste = cost_of_waste * taken.waste
        return self._loss(question, prices, fit - waste / _TIE_BREAK, taken.amounts) + self.surcharge(question) + waste

    def _loss(self, question: ScoreRequest, prices: _Prices, fit: Floats, taken: Mapping[str, Ints | int]) -> Floats:
        if len(fit) <= _SAMPLE and not question.room.devices.columns:
            return self._remembered_loss(question, prices, fit, taken)
        if len(fit) > 4 * _SHORTLIST:
            # Where nodes are varied, the states that will be judged are all among those that fit best.
            best = np.flatnonzero(fit >= np.partition(fit, -_SHORTLIST)[-_SHORTLIST])
            there = {name: each if isinstance(each, int) else each[best] for name, each in taken.items()}
            states = prices.demand.states(question.room, question.rows[best], there)
            if len(states.rows) >= MOST_STATES or len(best) == len(fit):
                shortlisted = self._judge(prices, fit[best], states)
                loss = np.full(len(fit), shortlisted.max())
                loss[best] = shortlisted
                return loss
        return self._judge(prices, fit, prices.demand.states(question.room, question.rows, taken))

    def _remembered_loss(
        self, question: ScoreRequest, prices: _Prices, fit: Floats, taken: Mapping[str, Ints | int]
    ) -> Floats:
        known = prices.losses.setdefault(question.requests, {})
        prints = prices.demand.prints(question.room, question.rows).tolist()
        if known.keys() >= set(prints):
            return np.fromiter(map(known.__getitem__, prints), np.float64, len(prints))
        states = prices.demand.states(question.room, question.rows, taken)
        loss = self._judge(prices, fit, states)
        if len(states.rows) <= MOST_STATES:  # or else not all were judged
            known.update(zip(prints, loss.tolist(), strict=True))
        return loss

    def _judge(self, prices: _Prices, fit: Floats, states: States) -> Floats:
        demand = prices.demand
        rows, free, of_row, taken = states
        judged = np.arange(len(rows))
        if len(rows) > MOST_STATES:
            fit_of_state = np.empty(len(rows))
            fit_of_state[of_row] = fit
            judged = np.argpartition(-fit_of_state, MOST_STATES)[:MOST_STATES]
        before = free[:, judged]
        both = np.hstack((before, before - taken[:, judged]))
        worth = self.worth(demand, both)
        lost = (worth[:, : len(judged)] - worth[:, len(judged) :]) * demand.admits[:, rows[judged]]
        priced = np.einsum("s,sn->n", prices.by_shape, lost, dtype=np.float64)
        if demand.parts:
            stranded = self.cost_of_stranding * demand.stranded(both)
            priced += stranded[len(judged) :] - stranded[: len(judged)]
        loss = np.full(len(rows), priced.max())
        loss[judged] = priced
        return loss[of_row]

    def _current_prices(self, scenario: Scenario) -> _Prices | None:
        self._pods_until_pricing -= 1
        if self._pods_until_pricing < 0 or self._priced_version != self.cluster.nodes.version:
            self._renew_prices(scenario.present().room)
        return self._prices

    def _renew_prices(self, room: Room) -> None:
        nodes = self.cluster.nodes
        self._prices, self._priced_version = None, nodes.version
        self._pods_until_pricing = min(_MOST_PODS_PER_PRICING, self.mix.seen / 8)
        counted = {name: 0 for name in nodes.devices if not room.is_uncounted(name)}
        devices = {name: weight for name, _, weight in self.weighted_devices(tuple(counted.items()))}
        devices |= {name + PART: weight for name, weight in devices.items() if room.devices.is_divided(name)}
        shapes = [
            shape._replace(requests=tuple(item for item in shape.requests if not room.is_uncounted(item[0])))
            for shape in self.shapes(devices)
            if any(name in devices for name, _ in shape.requests)
        ]
        if not shapes:
            return
        demand = TypicalPods(shapes, devices, nodes)
        states = demand.states(room, np.flatnonzero(nodes.live), {})
        prices = self.prices(demand, states)
        self._prices = _Prices(demand, prices / (prices.sum() or 1), {})
        # The fuller the cluster, the more each pod changes what is scarce.
        free_devices = sum(int(room.free(name).clip(0).sum()) for name in demand.devices if not name.endswith(PART))
        self._pods_until_pricing = min(self._pods_until_pricing, max(4, free_devices / 16))
