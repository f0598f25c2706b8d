"""A node list from the scheduler, made safe: a reply holds only names that were offered, once each."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import compress, repeat
from operator import not_

import numpy as np
from numpy.typing import NDArray

from extender.engine.filter_result import FilterResult
from extender.ledger.nodes import SMALLEST_SAMPLE, Ints, Mask, NodeTable
from extender.objects.reasons import Code, Reason, Trait
from extender.policies.base import Refusal

UNKNOWN_NODE = Reason(Code.UNKNOWN_NODE, "node is unknown: it was deleted, or Gangway has not seen it yet")
_BLANK_NAME = Reason(Code.UNKNOWN_NODE, "node name is blank")


class CandidateNodes:
    def __init__(self, nodes: NodeTable, names: list[str], told: Callable[[str], str] = str) -> None:
        """`told` gives a refusal's words as the pod's owner may read them."""
        self._nodes, self._told = nodes, told
        self.unknown: list[str] = []
        self.last_refusal = UNKNOWN_NODE
        self.names, self.rows = names, nodes.offered_rows(names)
        self.mask: Mask = np.zeros(nodes.size + 1, np.bool_)
        self.mask[self.rows] = True
        self.mask = self.mask[:-1]
        if np.count_nonzero(self.mask) < len(names):
            distinct = dict.fromkeys(names)
            self.unknown = [name for name in distinct if name not in nodes.index]
            self.names = [name for name in distinct if name in nodes.index]
            self.rows = nodes.rows(self.names)

    def __contains__(self, name: str) -> bool:
        return name in self._nodes.index and bool(self.mask[self._nodes.index[name]])

    @property
    def sampled(self) -> bool:
        """Whether there may be other nodes that the scheduler would accept."""
        enough = len(self.names) + len(self.unknown) >= SMALLEST_SAMPLE
        return enough and self._nodes.sampled and len(self.names) < len(self._nodes)

    def result(self, refusals: Iterable[Refusal] = ()) -> tuple[FilterResult, Ints]:
        """Each refused node gets the first reason that applies to it. Also gives the rows that pass."""
        result, rows, places = self._result(), self.rows, np.arange(len(self.rows))
        for refused, reason in refusals:
            hit = refused[rows]
            if hit.any():
                # The scheduler tries preemption on failed nodes only, and for any other cause that is futile.
                curable = reason.has(Trait.EVICTIONS_LIFT) and not reason.has(Trait.OF_A_QUOTA)
                reasons = result.failed if curable else result.unresolvable
                reasons.update(zip(self._name_array[places[hit]].tolist(), repeat(self._told(reason.message))))
                places, self.last_refusal = places[~hit], reason
                rows = self.rows[places]
        result.passed = self.names if rows is self.rows else self._name_array[places].tolist()
        return result, rows

    def refuse_all(self, reason: Reason) -> FilterResult:
        result = self._result()
        result.unresolvable.update(zip(self.names, repeat(self._told(reason.message))))
        return result

    def _result(self) -> FilterResult:
        reasons = {name: (UNKNOWN_NODE if name.strip() else _BLANK_NAME).message for name in self.unknown}
        return FilterResult(unresolvable=reasons)

    @cached_property
    def _name_array(self) -> NDArray[np.object_]:
        """The request's own strings are in the processor's cache; the table's lie scattered over the heap."""
        return np.fromiter(self.names, object, len(self.names))


def narrowed(result: FilterResult, node: str, code: Code = Code.OTHER_NODE_CHOSEN) -> FilterResult:
    """Keep only this one of the nodes that passed. The rest get a bare code: less for the scheduler to parse."""
    others = result.passed.copy()
    others.remove(node)
    return FilterResult([node], result.failed, result.unresolvable, passed_over=others, why_passed_over=code.value)


def narrowed_to(result: FilterResult, is_kept: list[bool]) -> FilterResult:
    """The same for several. There is a flag for each node that passed."""
    kept, others = compress(result.passed, is_kept), compress(result.passed, map(not_, is_kept))
    return replace(result, passed=list(kept), passed_over=list(others), why_passed_over=Code.OTHER_NODE_CHOSEN.value)
