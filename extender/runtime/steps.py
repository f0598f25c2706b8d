"""Long work beside the verbs."""

import asyncio
from typing import TypeVar

from extender.planning.work import Work

_Result = TypeVar("_Result")


async def in_steps(work: Work[_Result]) -> _Result:
    """Other tasks run wherever it yields."""
    try:
        while True:
            next(work)
            await asyncio.sleep(0)
    except StopIteration as end:
        result: _Result = end.value
        return result
