"""What an eviction would do to the gangs that are running."""

from collections.abc import Callable, Container

from extender.cluster.pods import Pod
from extender.cluster.state import Cluster
from extender.gangs.gang import Gang
from extender.gangs.registry import GangRegistry
from extender.planning.victim_set import VictimGang, VictimPolicy


def victim_policy(
    cluster: Cluster, gangs: GangRegistry, priority: int, doomed: Container[str], immune: Callable[[Pod], bool]
) -> VictimPolicy:
    """`doomed` pods are about to be evicted for another gang, and count as gone."""
    known: dict[Gang, VictimGang] = {}

    def gang_of(pod: Pod) -> VictimGang | None:
        gang = gangs.of(pod.uid)
        if gang is None:
            return None
        if gang not in known:
            members = [member for uid, member in gang.members.bound.items() if uid not in doomed]
            # With its group gone, a gang's minimum is unknown: none of its members can be called spare.
            spec = gangs.spec_of(gang)
            known[gang] = VictimGang(members, gang.quorum_of(spec).spare(members) if spec else 0)
        return known[gang]

    return VictimPolicy(priority, cluster.budgets, gang_of, immune)
