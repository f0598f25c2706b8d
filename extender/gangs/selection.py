"""Which members to plan for, where a gang has more than it needs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from extender.cluster.pods import Pod
from extender.cluster.quantity import is_device
from extender.cluster.shapes import Shape
from extender.gangs.gang import Gang
from extender.planning.problem import Problem
from extender.planning.view import View


def selections(gang: Gang, members: Sequence[Pod], needed: int, view: View) -> Iterator[Sequence[Pod]]:
    """The oldest first, since operators create the launcher or head first; then the easiest to place."""
    oldest = members[:needed]
    yield oldest
    if len(members) > needed and (easiest := easiest_members(gang, members, needed, view)) != list(oldest):
        yield easiest


def easiest_members(gang: Gang, members: Sequence[Pod], needed: int, view: View) -> list[Pod]:
    demand = gang.demand(members)
    if len(demand) == 1 or len(members) <= needed:
        return list(members[:needed])
    problem = Problem(demand, view)
    capacity = {shape: problem.capacity(shape, problem.allowed[shape]) for shape in demand}
    seen: Counter[Shape] = Counter()

    def difficulty(pod: Pod) -> tuple[bool, int, int]:
        shape = gang.shape(pod)
        seen[shape] += 1
        devices = sum(amount for resource, amount in shape.requests if is_device(resource))
        return (seen[shape] > capacity[shape], devices, -capacity[shape])

    return sorted(members, key=difficulty)[:needed]
