"""Long work that can be put down and taken up again, so that no verb waits for all of it.

A piece of work is a generator that yields what it has just spent, in units of about a microsecond. Counting, not
timing, keeps every outcome repeatable.
"""

from collections.abc import Generator
from typing import TypeVar

from extender.ledger.nodes import NodeTable

_Result = TypeVar("_Result")

Work = Generator[int, None, _Result]


class Steps:
    """A budget for one search."""

    def __init__(self, left: int) -> None:
        self.left = left

    def spend(self, steps: int) -> bool:
        self.left -= steps
        return self.left > 0


def finish(work: Work[_Result]) -> _Result:
    """Do it all now."""
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: _Result = end.value
        return result


def finish_within(work: Work[_Result], steps: int) -> _Result | None:
    """None if it is not done after so many steps. It can then be taken up again."""
    try:
        while steps > 0:
            steps -= next(work)
    except StopIteration as end:
        result: _Result = end.value
        return result
    return None


def cost_of_pass(nodes: NodeTable) -> int:
    """Of a handful of vector operations over all nodes."""
    return 20 + nodes.size // 100
