"""Which members to plan for, where a gang has more than it needs."""

from collections import Counter
from collections.abc import Sequence

from extender.cluster.pods import Pod
from extender.cluster.quantity import is_device
from extender.cluster.shapes import Shape
from extender.gangs.gang import Gang
from extender.planning.problem import pose
from extender.planning.view import View
from extender.planning.work import Work


def easiest_members(gang: Gang, members: Sequence[Pod], needed: int, view: View) -> Work[list[Pod]]:
    demand = gang.demand(members)
    if len(demand) == 1 or len(members) <= needed:
        return list(members[:needed])
    shapes = {pod.uid: gang.shape(pod) for pod in members}
    problem = yield from pose(demand, view)
    capacity = {shape: problem.capacity(shape, problem.allowed[shape]) for shape in demand}
    seen: Counter[Shape] = Counter()

    def difficulty(pod: Pod) -> tuple[bool, int, int]:
        shape = shapes[pod.uid]
        seen[shape] += 1
        devices = sum(amount for resource, amount in shape.requests if is_device(resource))
        return (seen[shape] > capacity[shape], devices, -capacity[shape])

    return sorted(members, key=difficulty)[:needed]
