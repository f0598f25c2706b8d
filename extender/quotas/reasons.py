"""What is said of quotas, in the same words by the service and by the commands."""

from collections.abc import Iterable
from typing import Any

from extender.ledger.room import Room
from extender.objects.quantity import format_amount, is_device
from extender.objects.reasons import NODES_WOULD_HELP, NODES_WOULD_NOT_HELP, Code, Reason
from extender.objects.remedies import (
    ADD_NODES,
    ASK_FOR_LESS,
    WAIT_FOR_PODS,
    any_of,
    by_administrator,
    by_owner,
    waiting,
)
from extender.quotas.accounts import QuotaAccounts
from extender.quotas.charges import nodes_of, resource_of
from extender.quotas.limits import PROTECTED, Limit
from extender.quotas.tree import Path, Quota
from extender.quotas.use import Charge, Use

_MOST_NAMED = 5


def amount_of(name: str, amount: float) -> str:
    return f"{format_amount(resource_of(name), amount)} {name.removeprefix(PROTECTED)}"


def over_limit(subject: str, path: Path, limit: Limit, *, by_itself: bool = False) -> Reason:
    """The text has no number that moves with use. With `by_itself`, the work would be over it even if nothing ran."""
    if not path:
        text = f"{subject} lacks {limit.resource}, beside what quotas keep and never lend"
        evidence: dict[str, Any] = {"resource": limit.resource, **NODES_WOULD_HELP}
        code, first = (Code.NEVER_FITS_QUOTA, ASK_FOR_LESS) if by_itself else (Code.NO_ROOM, WAIT_FOR_PODS)
        return Reason(code, text, evidence, any_of(first, ADD_NODES))
    own, level, name = path[0], limit.level, limit.resource.removeprefix(PROTECTED)
    code = Code.NEVER_FITS_QUOTA if by_itself else Code.OVER_QUOTA
    evidence = {"quota": own.name, "resource": name}
    if limit.of_min:
        why = "is marked as not preemptible" if own.reclaimable else "is in a queue that is not reclaimable"
        return cannot_borrow(f"{subject} {why}", own, name)
    if level is None:
        text = f"{subject} of quota {own} lacks {name}, beside what other quotas keep and never lend"
        remedy = any_of(ASK_FOR_LESS if by_itself else WAIT_FOR_PODS, ADD_NODES)
        return Reason(code if by_itself else Code.NO_ROOM, text, evidence | NODES_WOULD_HELP, remedy)
    whose = f"quota {own}" if level is own else f"quota {level}, which its own quota {own} is a part of,"
    text = f"{subject} would take {whose} over its max of {amount_of(name, level.max[name])}"
    text += ", counting what is kept for others in it" * bool(limit.kept) + " even if nothing else ran" * by_itself
    first = ASK_FOR_LESS if by_itself else waiting(f"wait for pods of quota {level} to end")
    # A max of 0 is how a team is paused, and then nothing is little enough.
    remedy = any_of(*[first] * bool(level.max[name]), by_administrator(f"raise the max of quota {level}"))
    return Reason(code, text, evidence | {"level": level.name} | NODES_WOULD_NOT_HELP, remedy)


def cannot_borrow(because: str, own: Quota, name: str) -> Reason:
    text = f"{because}, so it cannot borrow beyond the min of quota {own}, {amount_of(name, own.min.get(name, 0))}"
    evidence = {"quota": own.name, "resource": name, **NODES_WOULD_NOT_HELP}
    return Reason(
        Code.CANNOT_BORROW,
        text,
        evidence,
        any_of(
            *[by_owner("take away what protects it from eviction")] * own.reclaimable,
            by_administrator(f"raise the min of quota {own}"),
        ),
    )


def figures(quotas: QuotaAccounts, use: Use, limit: Limit, charge: Charge) -> dict[str, str]:
    """Evidence for `over_limit`."""
    name, level = limit.resource, limit.level
    amounts = {"asksFor": dict(charge)[name]}
    amounts |= {"quotaUses": use.of(level, name)} if level else {}
    amounts |= {"keptForOthers": limit.kept} if limit.kept else {}
    shown = {key: format_amount(resource_of(name), amount) for key, amount in amounts.items()}
    return shown | who_borrows(quotas, [name])


def who_borrows(quotas: QuotaAccounts, resources: Iterable[str]) -> dict[str, str]:
    """Of the first of these that is borrowed at all, devices first."""
    for name in sorted(quotas.tree.governed.intersection(resources), key=lambda name: (not is_device(name), name)):
        if borrowers := quotas.borrowers(name):
            named = ", ".join(f"{quota} ({amount_of(name, amount)})" for amount, quota in borrowers[:_MOST_NAMED])
            return {"borrowedBy": named + f" and {len(borrowers) - _MOST_NAMED} more" * (len(borrowers) > _MOST_NAMED)}
    return {}


def would_borrow(use: Use, path: Path, charge: Charge) -> str:
    """Why work that is not entitled reclaims nothing."""
    own = path[0]
    over = [name for name, amount in charge if use.borrows(own, name, amount)]
    if not over:
        return "it asks for nothing that its quota has a min of, so it reclaims nothing"
    name = min(over, key=lambda name: not is_device(name))
    used, least = format_amount(resource_of(name), use.of(own, name)), amount_of(name, own.min.get(name, 0))
    more = format_amount(resource_of(name), dict(charge)[name])
    text = f"quota {own} uses {used} of its min of {least}"
    return f"{text}, so {more} more would be borrowing, and borrowers reclaim nothing"


def in_the_cluster(room: Room, name: str) -> float:
    return float(room.allocatable_as_billed(resource_of(name))[nodes_of(room.nodes, name)].sum(dtype=float))


def mins_above_the_cluster(quotas: QuotaAccounts, room: Room, resources: Iterable[str]) -> list[str]:
    found = []
    for name in sorted(quotas.tree.governed.intersection(resources)):
        if (promised := quotas.tree.promised[name]) > (there := in_the_cluster(room, name)):
            has = format_amount(resource_of(name), there)
            found.append(f"the quotas' mins add up to {amount_of(name, promised)}, and the cluster has {has}")
    return found
