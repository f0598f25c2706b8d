"""Says why a gang has no room. A long queue has few kinds of gang, so each kind is worked out once."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from extender.cluster.state import Cluster
from extender.engine.admit.min_resources import lacking_sum
from extender.engine.holds.request import PlanRequest
from extender.gangs.gang import Gang
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.shapes import Demand, Shape
from extender.planning.diagnosis import diagnose, intended_nodes
from extender.planning.diagnosis.more_nodes import more_nodes_would_help
from extender.planning.planner import STEPS, plan
from extender.planning.view import GaveUp, NoFit, Plan, View
from extender.planning.work import Work


class _Known(NamedTuple):
    gang: str
    cause: Reason
    culprit: Shape | None  # of the member that the cause names


@dataclass(eq=False)
class Causes:
    cluster: Cluster

    def __post_init__(self) -> None:
        self._known: dict[Hashable, _Known] = {}
        self._known_at: Hashable = None

    def of_its_kind(self, gang: Gang, members: Sequence[Pod], demand: Demand, view: View) -> Reason | None:
        """The cause that a like gang was given, if the cluster has not changed since."""
        known = self._known.get(self._kind(gang, demand, view)) if self._known_at == self._state() else None
        if known is None:
            return None
        cause = known.cause
        text, evidence = cause.text.replace(known.gang, str(gang), 1), cause.evidence
        if known.culprit:
            name = next(pod.name for pod in members if gang.shape(pod) == known.culprit)
            text = text.replace(f"(member {evidence['member']})", f"(member {name})")
            evidence = {**evidence, "member": name}
        return Reason(cause.code, text, evidence, cause.remedy)

    def work_out(
        self, gang: Gang, request: PlanRequest, view: View, failure: NoFit | GaveUp, members: Sequence[Pod]
    ) -> Work[Reason]:
        """`request` is for those of the `members` that are easiest to place."""
        state, alone = self._state(), Counter(request.members.values())
        cause = lacking_sum(gang, request, view.scenario) if request.rest else None
        # Where the members lack room as well as the sum, theirs is the more telling cause.
        if cause is None or (
            cause.code is not Code.NEVER_FITS and not isinstance((yield from plan(alone, view)), Plan)
        ):
            cause = yield from diagnose(str(gang), alone, view, failure)
        if cause.code is not Code.NEVER_FITS:
            cause = (yield from self._behind(gang, request, view)) or cause
        if state == self._state() and (kind := self._kind(gang, demand := gang.demand(members), view)):
            self._known = self._known if self._known_at == state else {}
            named = cause.evidence.get("member")
            culprit = next((shape for shape in demand if shape.pod.name == named), None)
            self._known[kind], self._known_at = _Known(str(gang), cause, culprit), state
        return cause

    def _state(self) -> Hashable:
        return (self.cluster.ledger.changes, self.cluster.nodes.version, self.cluster.shapes_version)

    def _kind(self, gang: Gang, demand: Demand, view: View) -> Hashable:
        """All that its cause depends on. None if it has anything of its own: holds, volumes, terms or a history."""
        scenario, history = view.scenario, gang.members.bound or gang.members.succeeded or gang.booking
        if history or scenario.gone or view.barred or view.policies.optional or gang.shaper.terms or not gang.spec:
            return None
        shapes, pods = tuple(demand.items()), [shape.pod for shape in demand]
        if any(pod.pvcs for pod in pods):
            return None
        against = tuple(frozenset(scenario.terms_against(pod)) for pod in pods)
        namespace = gang.key.namespace if any(against) else None
        quotas = self.cluster.quotas
        charged = [(quotas.tenancy(pod), quotas.asked_by(pod)) for pod in pods if quotas.enforced]
        return (shapes, gang.quorum, gang.spec.min_resources, gang.rank.tier, against, namespace, *charged)

    def _behind(self, gang: Gang, request: PlanRequest, view: View) -> Work[Reason | None]:
        """The reason, if the gang would fit but for what others hold."""
        ledger = self.cluster.ledger
        unheld = view.of(view.scenario.without_holds())
        found = (yield from plan(request.demand, unheld, STEPS // 10)) if ledger.holds else None
        if not isinstance(found, Plan):
            return None
        holds = {slot.hold for node in found.nodes for slot in view.scenario.slots(ledger.slots_on(node))}
        ahead = some_of({str(hold.owner) for hold in holds if isinstance(hold.owner, Gang) and hold.owner is not gang})
        helps = yield from more_nodes_would_help(
            request.demand, view, (yield from intended_nodes(request.demand, view))
        )
        return Reason(
            Code.QUEUED,
            f"{gang} is behind {ahead or 'other pods'}, for which the free room is held",
            {"behind": ahead, "moreNodesWouldHelp": helps},
            f"Wait, {'add nodes, ' * helps}or raise the gang's priority.",
        )
