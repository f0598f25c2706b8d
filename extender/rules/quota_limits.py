"""Quotas' limits as a rule, so that every plan keeps to them, whoever makes it and whatever it thinks away."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from extender.cluster.scenario import Scenario
from extender.cluster.state import Cluster
from extender.ledger.holds import KEPT_ROOM, Slot
from extender.ledger.nodes import Ints, Mask
from extender.objects.pods import Pod
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.objects.remedies import any_of, by_administrator, by_owner, waiting
from extender.objects.selectors import CORDON
from extender.objects.shapes import Demand, Placement, Shape
from extender.policies.base import Refusal
from extender.quotas.accounts import QuotaAccounts, summed
from extender.quotas.charges import nodes_of, resource_of
from extender.quotas.entitlement import SYSTEM_PRIORITY
from extender.quotas.limits import Limit, exceeded, limits
from extender.quotas.reasons import cannot_borrow, figures, in_the_cluster, over_limit
from extender.quotas.tree import Path
from extender.quotas.use import Charge, Use
from extender.rules.base import Relation, Rule

_PODS_AT_A_TIME = 500


class Excess(NamedTuple):
    limit: Limit
    amount: float

    def relief(self, pod: Pod, scenario: Scenario) -> float:
        """By how much it would shrink if the pod left."""
        quotas, (level, resource, *_) = scenario.cluster.quotas, self.limit
        entry = quotas.entry(pod.uid)
        if level and not (entry and any(each is level for each in entry.account.path)):
            return 0
        return dict(entry.charge if entry else quotas.charge(pod, quotas.models_on(pod.node))).get(resource, 0)

    def charged(self, scenario: Scenario) -> Iterator[list[Pod]]:
        """The pods of its quota, a few at a time. The cluster may change between two lots."""
        cluster = scenario.cluster
        for account in list(cluster.quotas.accounts_in(self.limit.level)) if self.limit.level else ():
            uids = list(account.pods)
            for start in range(0, len(uids), _PODS_AT_A_TIME):
                lot = uids[start : start + _PODS_AT_A_TIME]
                yield [cluster.pods[uid] for uid in lot if uid in cluster.pods and uid not in scenario.gone]


def use_in(scenario: Scenario, path: Path) -> Use:
    """As the limits along this path see it. Pods that may leave count as gone."""
    quotas, below = scenario.cluster.quotas, scenario.may_leave_below
    if scenario.is_emptied:
        use = quotas.unused.what_if()
    else:
        gone = scenario.gone | scenario.may_leave
        if below > -math.inf:
            entries = ((each, quotas.entry(each)) for each in gone)
            gone = frozenset(
                it for it, entry in entries if isinstance(it, Slot) or (entry and entry.account.priority >= below)
            )
        use = quotas.without(quotas.used, gone)
        for account in quotas.accounts_in(path[-1]) if path and below > -math.inf else ():
            if account.priority < below:
                use.add(account.path, account.bound.items(), -1)
    for shape, node in scenario.added:
        use.add(quotas.assign(shape.pod).path, quotas.charge(shape.pod, quotas.models_on(node), shape.requests))
    return use


def free_in(scenario: Scenario, name: str) -> float:
    """Of which quotas keep a part. What has been lent of that part comes back at once, so it counts as free."""
    if KEPT_ROOM in scenario.lifted:
        return sys.maxsize
    nodes, cluster = scenario.nodes, scenario.cluster
    cordoned = nodes.untolerated(()).get(CORDON)
    usable = nodes_of(nodes, name) if cordoned is None else nodes_of(nodes, name) & ~cordoned
    lent = (
        dict(cluster.quotas.charge(pod, cluster.quotas.models_on(pod.node))).get(name, 0)
        for uid, pod in cluster.in_kept_room.items()
        if uid not in scenario.gone and uid not in scenario.may_leave and pod.priority >= scenario.may_leave_below
    )
    return float(np.maximum(scenario.room.free_as_billed(resource_of(name))[usable], 0).sum(dtype=float)) + sum(lent)


def use_with_drains(scenario: Scenario, path: Path) -> Use:
    """A drain keeps room under a max as it does on nodes, or its own team's small work could starve it."""
    use, quotas, tier = use_in(scenario, path), scenario.cluster.quotas, scenario.holds_from
    for hold in scenario.cluster.ledger.drains if tier and any(level.max for level in path) else ():
        for (shape, node), count in Counter(slot.placement for slot in scenario.slots(hold.slots)).items():
            if tier and hold.rank.tier >= tier and (its := quotas.assign(shape.pod).path) and its[-1] is path[-1]:
                use.add(its, quotas.charge(shape.pod, quotas.models_on(node), shape.requests), count)
    return use


def quota_objection(
    subject: str, pod: Pod, charge: Charge, scenario: Scenario, use: Use | None = None
) -> Reason | None:
    """Why work like this pod may not have so much, on any node. What others keep counts as a lack of room."""
    quotas = scenario.cluster.quotas
    path, refusal = quotas.assign(pod)
    if refusal or not _binds(pod, path, quotas):
        return refusal and replace(refusal, text=f"{subject} {refusal.text}")
    there = (
        partial(free_in, scenario)
        if KEPT_ROOM in scenario.lifted
        else partial(in_the_cluster, scenario.cluster.ledger.unused_room())
    )
    lasting, is_booked = exceeded(quotas.unused, path, charge, there), use is not None
    use = use or use_in(scenario, path)
    if not (limit := lasting or exceeded(use, path, charge)):
        if (
            scenario.cluster.ledger.drains
            and not is_booked
            and (limit := exceeded(use_with_drains(scenario, path), path, charge))
        ):
            return _behind_a_drain(subject, path, limit, scenario)
        return _unevictable_borrower(subject, pod, charge, path, use, scenario.cluster)
    return over_limit(subject, path, limit, by_itself=bool(lasting)).noting(**figures(quotas, use, limit, charge))


def _behind_a_drain(subject: str, path: Path, limit: Limit, scenario: Scenario) -> Reason:
    quotas, level = scenario.cluster.quotas, limit.level or path[0]
    slots = (slot for hold in scenario.cluster.ledger.drains for slot in scenario.slots(hold.slots)[:1])
    owners = [slot.hold.owner for slot in slots if level in quotas.assign(slot.shape.pod).path]
    behind = some_of(f"pod {owner}" if isinstance(owner, Pod) else str(owner) for owner in owners)
    text = f"{subject} is behind {behind or 'older work'}, for which the room that is left in quota {level} is held"
    evidence = {"quota": path[0].name, "resource": limit.resource, "behind": behind, **NODES_WOULD_NOT_HELP}
    return Reason(
        Code.OVER_QUOTA,
        text,
        evidence,
        any_of(
            waiting("wait for its turn"),
            by_owner("give it a short time limit"),
            by_administrator("raise the quota's max"),
        ),
    )


def _binds(pod: Pod, path: Path, quotas: QuotaAccounts) -> bool:
    """What quotas keep is kept also from pods that have none, but not from the system's."""
    return bool(path) or (bool(quotas.tree.kept) and pod.priority < SYSTEM_PRIORITY)


def _limits_along(pod: Pod, quotas: QuotaAccounts) -> Path | None:
    """None if no quota limits the pod."""
    if not quotas.enforced:
        return None
    path = quotas.assign(pod).path
    return path if _binds(pod, path, quotas) else None


def _unevictable_borrower(
    subject: str, pod: Pod, charge: Charge, path: Path, use: Use, cluster: Cluster
) -> Reason | None:
    """Work that could not be evicted cannot borrow. Marks against preemption are counted with the limits."""
    name = next((name for name, amount in charge if path and use.borrows(path[0], name, amount)), None)
    if name is None or not path[0].reclaimable:
        return None
    budgets = (its_name for its_name, budget in cluster.budgets_over(pod) if budget.forbids_all)
    if pod.priority >= SYSTEM_PRIORITY:
        why = "has a system priority"
    elif budget := next(budgets, None):
        why = f"is under the disruption budget {budget}, which allows no eviction"
    else:
        return None
    return cannot_borrow(f"{subject} {why}", path[0], name)


def pods_objection(subject: str, pods: Sequence[Pod], scenario: Scenario, use: Use | None = None) -> Reason | None:
    """For pods that go one by one. What rules out one by itself comes before what rules out their sum."""
    charges = Counter(map(scenario.cluster.quotas.asked_by, pods))
    amounts = [next(iter(charges)), *([summed(charges.items())] if len(pods) > 1 else ())]
    return next(filter(None, (quota_objection(subject, pods[0], each, scenario, use) for each in amounts)), None)


def excesses(placements: Sequence[Placement], scenario: Scenario) -> list[Excess]:
    """By how much these placements, which are of one quota, would overstep each limit."""
    quotas = scenario.cluster.quotas
    if not placements or (path := _limits_along(placements[0].shape.pod, quotas)) is None:
        return []
    charges = (quotas.charge(shape.pod, quotas.models_on(node), shape.requests) for shape, node in placements)
    return list(_overstepped(summed((charge, 1) for charge in charges), path, scenario))


def is_at_a_limit(demand: Demand, scenario: Scenario) -> bool:
    """Whether a limit could stop some of these members now."""
    if (path := _limits_along(next(iter(demand)).pod, scenario.cluster.quotas)) is None:
        return False
    return any(
        _overstepped(summed((_at_most(shape, scenario), count) for shape, count in demand.items()), path, scenario)
    )


def _overstepped(charge: Charge, path: Path, scenario: Scenario) -> Iterator[Excess]:
    asked = dict(charge)
    if not _is_limited(path, asked, scenario.cluster.quotas.used):
        return
    for limit in limits(use_with_drains(scenario, path), path, asked, partial(free_in, scenario)):
        if asked[limit.resource] > limit.left:
            yield Excess(limit, asked[limit.resource] - limit.left)


def _is_limited(path: Path, resources: Iterable[str], use: Use) -> bool:
    """Spares the what-if, which takes a pass over the pods that are thought away."""
    return next(limits(use, path, resources, lambda _: 0), None) is not None or bool(use.tree.kept)


def _at_most(shape: Shape, scenario: Scenario) -> Charge:
    """As if its node were of every model."""
    quotas = scenario.cluster.quotas
    return quotas.charge(shape.pod, quotas.tree.models, shape.requests)


class QuotaLimits(Rule):
    def refusals(self, shape: Shape, scenario: Scenario, demand: Demand) -> Iterable[Refusal]:
        if (path := _limits_along(shape.pod, scenario.cluster.quotas)) is None:
            return ()
        return [
            Refusal(nodes_of(scenario.nodes, limit.resource), over_limit("the pod", path, limit))
            for limit, _ in _overstepped(_at_most(shape, scenario), path, scenario)
        ]

    def relation(self, demand: Demand, scenario: Scenario) -> Relation | None:
        """Members are placed one at a time only where a limit can stop some of them."""
        quotas = scenario.cluster.quotas
        if (path := _limits_along(next(iter(demand)).pod, quotas)) is None:
            return None
        charges = {shape: _at_most(shape, scenario) for shape in demand if quotas.assign(shape.pod).path == path}
        tight = list(_overstepped(summed((charge, demand[shape]) for shape, charge in charges.items()), path, scenario))
        return _SharedLimits(path, [each.limit for each in tight], charges, scenario) if tight else None


class _SharedLimits(Relation):
    def __init__(self, path: Path, tight: list[Limit], charges: dict[Shape, Charge], scenario: Scenario) -> None:
        self._path, self._limits, self._nodes = path, tight, scenario.nodes
        self._left = [limit.left for limit in tight]
        self._masks = [nodes_of(scenario.nodes, limit.resource) for limit in tight]
        self._asks = {
            shape: [dict(charge).get(limit.resource, 0) for limit in tight] for shape, charge in charges.items()
        }
        self.shapes = list(charges)

    def open_to(self, shape: Shape) -> Mask:
        mask = self._nodes.live
        for asked, left, where in zip(self._asks[shape], self._left, self._masks, strict=True):
            if asked > max(left, 0):
                mask = mask & ~where
        return mask

    def add(self, shape: Shape, row: int, sign: int) -> None:
        for number, asked in enumerate(self._asks[shape]):
            self._left[number] -= asked * sign * bool(self._masks[number][row])

    def capacity(self, shape: Shape, times: Ints) -> float:
        bounds = zip(self._asks[shape], self._limits, self._masks, strict=True)
        return min(
            (max(limit.left, 0) // asked + int(times[~where].sum()) for asked, limit, where in bounds if asked),
            default=math.inf,
        )

    def traits(self) -> Iterable[Ints | Mask]:
        return self._masks

    def reason(self, shape: Shape) -> Reason:
        return over_limit("the members together", self._path, self._limits[0])


QUOTA_LIMITS = QuotaLimits()
