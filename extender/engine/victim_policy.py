"""What an eviction would do to the gangs that are running."""

from collections.abc import Callable, Container

from extender.cluster.pods import Pod
from extender.engine.world import World
from extender.gangs.gang import Gang
from extender.planning.victim_set import VictimGang, VictimPolicy


def victim_policy(world: World, priority: int, doomed: Container[str], immune: Callable[[Pod], bool]) -> VictimPolicy:
    """`doomed` pods are about to be evicted for another gang, and count as gone."""
    known: dict[Gang, VictimGang] = {}

    def gang_of(pod: Pod) -> VictimGang | None:
        gang = world.gangs.of(pod.uid)
        if gang is None:
            return None
        if gang not in known:
            members = [member for uid, member in gang.members.bound.items() if uid not in doomed]
            spec = world.gangs.spec_of(gang)
            # With its group gone, a gang's minimum is unknown: none of its members can be called spare.
            minimum = len(members) if spec is None else gang.minimum if gang.spec else spec.minimum
            known[gang] = VictimGang(members, max(0, len(members) - minimum))
        return known[gang]

    return VictimPolicy(priority, world.cluster.budgets, gang_of, immune)
