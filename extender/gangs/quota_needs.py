"""What a gang asks of its quota."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from extender.cluster.scenario import Scenario
from extender.gangs.gang import Gang
from extender.gangs.phases import PartlyBound
from extender.gangs.placeholders import remainder
from extender.ledger.holds import Rank, Slot, Standing, Tier
from extender.ledger.neighbours import Occupant
from extender.objects.pods import Pod
from extender.objects.quantity import as_requests
from extender.objects.reasons import NODES_WOULD_NOT_HELP, Code, Reason, some_of
from extender.quotas.accounts import QuotaAccounts, summed
from extender.quotas.use import Charge
from extender.rules.quota_limits import quota_objection


def is_finishing(gang: Gang) -> bool:
    """A commit that we saw cut short is finished whatever the quota has come to say, with as much as it was for."""
    return isinstance(gang.run, PartlyBound) and bool(gang.successors) and not gang.lost.are_guessed


def own_slots(gang: Gang) -> list[Slot]:
    """Those that a new plan replaces."""
    vacant = gang.booking.unassigned() if gang.booking else ()
    return [*vacant, *(slot for hold in (gang.drain, gang.expected, gang.open_spares) if hold for slot in hold.slots)]


def gang_objection(
    gang: Gang, members: Sequence[Pod], needed: int, scenario: Scenario, *, booked: bool = False
) -> Reason | None:
    """Why its quota does not allow so many of these members. With `booked`, they may have slots already."""
    quotas = scenario.cluster.quotas
    if is_finishing(gang):
        return None
    assigned = [quotas.directory.assign(each) for each in set(map(quotas.tenancy, members))]
    names = {why.evidence["quota"] if why else path[0].name if path else "none" for path, why in assigned}
    if len(names) > 1:
        text = f"the members of {gang} are in different quotas: {some_of(names)}"
        return Reason(Code.INVALID_GANG, text, NODES_WOULD_NOT_HELP, "Name the same quota on every member.")
    own = [*own_slots(gang), *(gang.assigned.values() if booked else ())]
    charge = least_needed(gang, members, needed, quotas)
    return quota_objection(str(gang), members[0], charge, scenario.for_tier(gang.rank.tier).without(own))


def least_needed(gang: Gang, members: Sequence[Pod], needed: int, quotas: QuotaAccounts) -> Charge:
    """Whichever of the members are chosen. Those that do not exist yet are taken to be like the latest."""
    if len(members) <= needed:
        return _with_the_rest(gang, _sum(members, needed, quotas), members[0], quotas)
    kinds = [(dict(charge), count) for charge, count in Counter(map(quotas.asked_by, members)).items()]
    least: defaultdict[str, float] = defaultdict(int)
    for name in {name for charge, _ in kinds for name in charge}:
        left = needed
        for amount, count in sorted((charge.get(name, 0), count) for charge, count in kinds):
            least[name] += amount * min(count, left)
            left -= min(count, left)
    return _with_the_rest(gang, as_requests(least), members[0], quotas)


def needed_to_run(gang: Gang, members: Sequence[Pod], quotas: QuotaAccounts) -> Charge:
    missing = max(gang.quorum.missing(gang.assigned), 1)
    if gang.quorum.wholes:  # a minimum of one must not earn a whole segment the standing of one pod
        missing = max(missing, len(gang.quorum.first(members, missing, gang.assigned)))
    return _with_the_rest(gang, _sum(members[:missing], missing, quotas), members[0], quotas)


def standing_of(gang: Gang, quotas: QuotaAccounts) -> Standing:
    """It is kept for as long as the gang has the room that it was given for it."""
    if not quotas.enforced:
        return Standing.ORDINARY
    if gang.booking:
        return gang.standing
    if not (members := gang.wanting_slots()[0]):
        return Standing.ORDINARY
    lowest = min(members, key=lambda pod: pod.priority)
    return quotas.standing(lowest, needed_to_run(gang, members, quotas), own_slots(gang))


def rank_of_kept_room(pods: Sequence[Pod], quotas: QuotaAccounts, charged: Iterable[Occupant]) -> Rank:
    """Of room for so many pods that is kept against a failure. What is `charged` for them already is left out."""
    lowest, standing = min(pods, key=lambda pod: pod.priority), Standing.ORDINARY
    if quotas.enforced:
        standing = min(quotas.standing(lowest, _sum(pods, len(pods), quotas), list(charged)), Standing.ENTITLED)
    return Rank(Tier(False, standing, lowest.priority, below_minimum=True))


def _sum(members: Sequence[Pod], count: int, quotas: QuotaAccounts) -> Charge:
    to_come = (quotas.asked_by(members[-1]), count - len(members))
    return summed((*Counter(map(quotas.asked_by, members)).items(), to_come))


def _with_the_rest(gang: Gang, charge: Charge, member: Pod, quotas: QuotaAccounts) -> Charge:
    if not (gang.spec and gang.spec.min_resources) or gang.members.bound:
        return charge
    others = gang.assigned.values() if member.uid not in gang.assigned else ()
    covering = (*gang.members.succeeded.values(), *(slot.shape.pod for slot in others))
    rest = as_requests(remainder(gang.spec.min_resources, (charge, *(pod.requests for pod in covering))))
    return summed(((charge, 1), (quotas.asked_by(member, rest), 1))) if rest else charge
