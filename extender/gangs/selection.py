"""Which members to plan for, where a gang has more than it needs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from extender.gangs.seating import Wholes
from extender.gangs.waiter import Waiter
from extender.objects.pods import Pod
from extender.objects.quantity import is_device
from extender.objects.shapes import Shape
from extender.planning.planner import STEPS, plan
from extender.planning.problem import pose
from extender.planning.view import Plan, View
from extender.planning.work import Work

_MOST_MIXES = 24
_MOST_MIXES_COUNTED = 500
_STEPS_OF_A_TRY = STEPS // 30


def first_members(waiter: Waiter, members: Sequence[Pod], needed: int) -> list[Pod]:
    """The first that make up what the gang lacks."""
    return waiter.quorum.first(members, needed, _other_slots(waiter, members))


def easiest_members(waiter: Waiter, members: Sequence[Pod], needed: int, view: View) -> Work[list[Pod]]:
    if waiter.quorum.wholes:
        return (yield from _easiest_wholes(waiter, waiter.quorum.wholes, members, needed, view))
    demand = waiter.demand(members)
    if len(demand) == 1 or len(members) <= needed:
        return list(members[:needed])
    shapes = {pod.uid: waiter.shape(pod) for pod in members}
    problem = yield from pose(demand, view)
    capacity = {shape: problem.capacity(shape, problem.allowed[shape]) for shape in demand}
    seen: Counter[Shape] = Counter()

    def difficulty(pod: Pod) -> tuple[bool, int, int]:
        shape = shapes[pod.uid]
        seen[shape] += 1
        devices = sum(amount for resource, amount in shape.requests if is_device(resource))
        return (seen[shape] > capacity[shape], devices, -capacity[shape])

    ranked = sorted(members, key=difficulty)
    easiest = first_members(waiter, ranked, needed)
    if isinstance((yield from plan(waiter.demand(easiest), view, _STEPS_OF_A_TRY)), Plan):
        return easiest
    # Shapes that are each easy can exclude one another, so other mixes of them are tried too.
    by_shape: dict[Shape, list[Pod]] = {}
    for pod in ranked:
        by_shape.setdefault(shapes[pod.uid], []).append(pod)
    sizes = [min(len(pods), capacity[shape]) for shape, pods in by_shape.items()]
    short_roles = waiter.quorum.missing_by_role(_other_slots(waiter, members))
    due = Counter(shapes[pod.uid].role for pod in easiest) & Counter(short_roles)
    mixes = islice(_mixes(sizes, needed), _MOST_MIXES_COUNTED if len(sizes) <= _MOST_MIXES else 0)

    def gives_roles_their_due(counts: tuple[int, ...]) -> bool:
        given: Counter[str] = Counter()
        for shape, count in zip(by_shape, counts, strict=True):
            given[shape.role] += count
        return due <= given

    for counts in islice(filter(gives_roles_their_due, mixes), _MOST_MIXES):
        chosen = [pod for pods, count in zip(by_shape.values(), counts, strict=True) for pod in pods[:count]]
        yield len(chosen)
        if isinstance((yield from plan(waiter.demand(chosen), view, _STEPS_OF_A_TRY)), Plan):
            return chosen
    return easiest


def _easiest_wholes(waiter: Waiter, wholes: Wholes, members: Sequence[Pod], needed: int, view: View) -> Work[list[Pod]]:
    """A replica that fits nowhere by itself is passed over. A segment is not, since ranks must leave no gap."""
    first, others = first_members(waiter, members, needed), _other_slots(waiter, members)
    unfit: set[Pod] = set()
    for batch in islice(wholes.batches(members, others), _MOST_MIXES if len(first) < len(members) else 0):
        whole = wholes.seating.whole_of.get(batch[0].uid)
        is_needed = whole and whole.is_segment and whole not in wholes.placed
        if not is_needed and not isinstance((yield from plan(waiter.demand(batch), view, _STEPS_OF_A_TRY)), Plan):
            unfit.update(batch)
    rest = waiter.quorum.first((pod for pod in members if pod not in unfit), needed, others)
    is_enough = waiter.quorum.placed or waiter.quorum.met_by([*others, *(pod.uid for pod in rest)])
    return rest if len(rest) >= needed and is_enough else first


def _other_slots(waiter: Waiter, members: Sequence[Pod]) -> set[str]:
    """The UIDs of the other members that have a slot. Those of `members` that have one are to give it up."""
    return waiter.assigned.keys() - {pod.uid for pod in members}


def _mixes(sizes: Sequence[int], needed: int) -> Iterator[tuple[int, ...]]:
    """The ways to take `needed` from heaps of these sizes, beginning with the most from the first."""
    if not sizes:
        yield ()
        return
    for count in range(min(sizes[0], needed), max(0, needed - sum(sizes[1:])) - 1, -1):
        yield from ((count, *rest) for rest in _mixes(sizes[1:], needed - count))
