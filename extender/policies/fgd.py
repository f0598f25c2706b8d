"""Fragmentation gradient descent (Weng et al., USENIX ATC 2023), for whole devices and with a learned mix.

To a shape that does not fit on a node, all its idle devices are fragments. A pod takes the same number of
devices wherever it goes, so the node where fragments rise least is the one where usable devices fall least.
"""

import numpy as np

from extender.ledger.nodes import Floats, Ints
from extender.policies.demand import TypicalPods
from extender.policies.descent import Descent
from extender.policies.parts import PART


class Fgd(Descent):
    name = "fgd"

    def worth(self, demand: TypicalPods, free: Ints) -> Floats:
        fits = np.minimum(*demand.copies(free)) >= 1
        cards = np.array([[1000 if name.endswith(PART) else 1] for name in demand.devices])
        idle = np.average(free[: len(demand.devices)].clip(0) / cards, axis=0, weights=demand.device_weights)
        return np.where(fits, idle, 0)
