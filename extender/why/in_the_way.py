"""The few pods whose end would let others start, whatever their priority. Nobody is evicted: they are only named."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from extender.objects.pods import Pod
from extender.objects.quantity import format_requests
from extender.objects.shapes import Demand
from extender.planning.victim_set import VictimClass, VictimPolicy
from extender.planning.victims import Eviction, choose_victims
from extender.planning.view import View
from extender.planning.work import Steps, Work
from extender.snapshot.replay import Replay
from extender.why.words import span

_ABOVE_ALL = 1 << 40
# The first answer is always worked out. Those after it share this, so that a list of all that waits stays quick.
_STEPS_FOR_ALL = 150_000


class _Anybody(VictimPolicy):
    def __init__(self, spared: frozenset[str]) -> None:
        super().__init__(_ABOVE_ALL, {}, lambda pod: None, lambda pod: False)
        self._spared, self.weighs_work = spared, False

    def evictable(self, pod: Pod) -> bool:
        return bool(pod.node) and not pod.tied_to_node and pod.uid not in self._spared

    def class_of(self, pod: Pod) -> VictimClass:
        """Those that are ending anyway come first."""
        return VictimClass(pod.requests, -_ABOVE_ALL if pod.terminating else pod.priority, None, None)


class _Answers:
    def __init__(self) -> None:
        self.steps = Steps(_STEPS_FOR_ALL)
        self.known: dict[Hashable, dict[str, list[dict[str, Any]]]] = {}

    def finish(self, work: Work[Any]) -> Any:
        try:
            while True:
                self.steps.spend(next(work))
        except StopIteration as end:
            return end.value


_ANSWERS: WeakKeyDictionary[Replay, _Answers] = WeakKeyDictionary()


def in_the_way(replay: Replay, demand: Demand, view: View, *, fragmented: bool = False) -> dict[str, Any]:
    """Evidence to add, which is empty if no pods' end would do. If room is only `fragmented`, a move may do."""
    answers, scenario = _ANSWERS.setdefault(replay, _Answers()), view.scenario
    pod = next(iter(demand)).pod
    gang = replay.gangs.of(pod.uid)
    siblings = frozenset(gang.members.bound if gang else ())
    # Other pods' anti-affinity and the policies read labels, which a shape leaves out.
    labels = tuple(
        (its.namespace, frozenset(its.labels.items()))
        for its in (shape.pod for shape in demand)
        if replay.policies.optional or scenario.terms_against(its)
    )
    key = (
        frozenset(demand.items()),
        labels,
        siblings,
        scenario.holds_from,
        scenario.gone,
        scenario.added,
        *view.rules,
        *scenario.lifted,
    )
    if key not in answers.known and answers.steps.left > 0:
        found = answers.finish(choose_victims(demand, view, _Anybody(siblings), ()))
        pods = sorted(found.victims, key=lambda each: (each.node, str(each))) if isinstance(found, Eviction) else []
        moves = answers.finish(replay.choose_moves(demand, view, pod.priority)) if fragmented else None
        answers.known[key] = {
            "inTheWay": [_row(each, replay.now) for each in pods],
            "couldMove": [_row(each, replay.now) | {"toNode": node} for each, node in moves.moves.items()]
            if moves
            else [],
        }
    return {name: rows for name, rows in answers.known.get(key, {}).items() if rows}


def _row(pod: Pod, now: float) -> dict[str, Any]:
    return {
        "pod": str(pod),
        "owner": _owner(pod),
        "age": span(now - pod.created) if pod.created else "",
        "node": pod.node,
        "requests": format_requests(pod.requests),
    }


def _owner(pod: Pod) -> str:
    if pod.owner is None:
        return ""
    suffix = f"-{pod.labels.get('pod-template-hash')}"
    if pod.owner.kind == "ReplicaSet" and pod.owner.name.endswith(suffix):
        return f"Deployment {pod.owner.name.removesuffix(suffix)}"
    return f"{pod.owner.kind} {pod.owner.name}"
