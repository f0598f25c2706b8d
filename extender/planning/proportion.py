"""Whether victims are in proportion to the work that they go for.

Requests are the tenant's to write, and so are rules such as anti-affinity. Without a bound, one small pod could
clear a zone.
"""

from collections.abc import Sequence

from extender.objects.pods import Pod
from extender.planning.victim_set import VictimPolicy
from extender.planning.victims import Eviction
from extender.quotas.accounts import QuotaAccounts, summed

_TIMES_THE_ASK = 2  # pods of other sizes, and the cpu that goes with a device, keep victims from matching exactly


def disproportion(eviction: Eviction, policy: VictimPolicy, priority: int, quotas: QuotaAccounts) -> str:
    """Why they are not, if so. A pod or a whole gang cannot be divided, so each pod placed may have one of any size."""
    placements, units = eviction.plan.placements, policy.units(eviction.victims)
    own = quotas.assign(placements[0].shape.pod).path if quotas.enforced else ()
    nodes = eviction.plan.nodes

    def makes_room_under_a_max(pod: Pod) -> bool:
        entry = quotas.entry(pod.uid) if own else None
        return entry is not None and any(level.max and level in entry.account.path for level in own)

    afar = [unit for unit in units if not any(pod.node in nodes for pod in unit)]
    if sum(not makes_room_under_a_max(unit[0]) for unit in afar) > len(placements):
        return "its rules would have more pods evicted from other nodes than it has itself"
    if not (terms := eviction.grounds) or not terms.levels:
        return ""
    # Its priority gives it no right to these, so they are measured by what its min assures it.
    taken_back = [unit for unit in units if terms.priority is None or max(pod.priority for pod in unit) >= priority]
    asks = [dict(quotas.asked_by(shape.pod, shape.requests)) for shape, _ in placements]
    assured = [ask for ask in asks if not terms.contested.isdisjoint(ask)]
    asked = {name: amount for name in terms.contested if (amount := sum(ask.get(name, 0) for ask in assured))}

    def share_of_the_ask(unit: Sequence[Pod]) -> float:
        # Only what is in the way counts, or gangs that are spread thinly over all nodes could never be taken back.
        held = dict(summed((entry.charge, 1) for pod in unit if pod.node in nodes and (entry := quotas.entry(pod.uid))))
        return min((held[name] / amount for name, amount in asked.items() if name in held), default=0)

    if sum(sorted(map(share_of_the_ask, taken_back), reverse=True)[len(assured) :]) > _TIMES_THE_ASK:
        return "it is within its min, but far more would be taken back than it asks for"
    return ""
