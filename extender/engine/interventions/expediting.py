"""Expedited work goes before all other work of its tier, for as long as it is no larger than the order says."""

from collections.abc import Iterator
from dataclasses import dataclass

from extender.engine.env import Part
from extender.engine.hooks import Blocked
from extender.gangs.gang import Gang
from extender.gangs.verdict import Verdict, Wait
from extender.gangs.waiter import Waiter
from extender.ledger.holds import Rank
from extender.objects.interventions import Action, Intervention, Size
from extender.objects.pods import Pod
from extender.planning.work import Work


@dataclass(eq=False)
class Expediting(Part):
    def __post_init__(self) -> None:
        self._sizes: dict[Intervention, Size] = {}  # of the live pods that each order with a limit is about

    def rank(self, waiter: Waiter, rank: Rank) -> Rank:
        is_expedited = any(map(self._counts, self._orders_for(waiter)))
        return rank._replace(expedited=True) if is_expedited else rank

    def note(self, blocked: Blocked, verdict: Wait) -> Work[Verdict]:
        yield 0
        orders = self._orders_for(blocked.waiter)
        if order := next(filter(self._counts, orders), None):
            return verdict.noting(expedited=order.reason or "by an administrator")
        return verdict.noting(notExpedited=f"{orders[0].target} has grown since it was") if orders else verdict

    def forget(self, namespaces: set[str]) -> None:
        self._sizes = {each: size for each, size in self._sizes.items() if each.namespace not in namespaces}

    def count(self, pod: Pod | None, gang: Gang | None, sign: int = 1) -> None:
        if pod and not (pod.finished or pod.terminating):
            for order in (each for each in self._over(pod, gang) if each.up_to is not None):
                self._sizes[order] = Size.total((self._sizes.get(order, Size()), Size.of(pod).times(sign)))

    def counting(self, namespace: str) -> set[Intervention]:
        return {each for each in self._sizes if each.namespace == namespace and self._counts(each)}

    def _counts(self, order: Intervention) -> bool:
        return order.up_to is None or self._sizes.get(order, Size()).is_within(order.up_to)

    def _orders_for(self, waiter: Waiter) -> list[Intervention]:
        """Those that are about all of its waiting pods, so that none rides along with others."""
        pod = waiter.example if self.cluster.interventions.in_force else None
        orders = list(self._over(pod, gang := self.gangs.of(pod.uid))) if pod else []
        for member in waiter.members.waiting.values() if orders and isinstance(waiter, Gang) else ():
            its = set(self._over(member, gang))
            orders = [each for each in orders if each in its]
        return orders

    def _over(self, pod: Pod, gang: Gang | None) -> Iterator[Intervention]:
        over = self.cluster.interventions.over(pod, gang.key.name if gang else "")
        return (each for each in over if each.action is Action.EXPEDITE)
