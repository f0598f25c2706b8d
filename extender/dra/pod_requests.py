"""Adds a pod's resource claims to its requests, so that plans, holds and packing count them like any resource."""

from collections import Counter
from dataclasses import replace

from extender.dra.claims import EXTENDED_RESOURCE_CLAIM, Allocation, ClaimSpec, ResourceClaim, Wish
from extender.dra.source import Dra
from extender.objects import limits
from extender.objects.device_needs import NO_DEVICES, ClaimNeed, DeviceNeeds
from extender.objects.kinds import Key
from extender.objects.pods import Pod, shared
from extender.objects.quantity import Requests, as_requests, total
from extender.objects.reasons import Code, Reason

_NOT_READ = DeviceNeeds(not_modelled="a resource claim")
MATCHING = Reason(Code.NOT_READY, "Gangway is finding the devices that its resource claim selects", remedy="Wait.")


def complete(pod: Pod, dra: Dra) -> None:
    """A pending pod requests what its claims still need. One with a node requests all, and has some of it granted."""
    own = pod.own_requests = pod.own_requests or pod.requests
    needs, held, uncounted = DeviceNeeds(), Counter[str](), Counter[str]()
    for key, template in dra.claims_of(pod):
        claim = dra.claims.get(key) if key else None
        if claim and claim.allocation and key:
            needs = _joined(needs, DeviceNeeds(reach=(claim.allocation.reach,) if claim.allocation.reach else ()))
            if claim.terminating and not pod.node:  # those who have it keep it, but nobody joins them
                needs = _joined(needs, _needs(pod, key, template, dra))
            if next(iter(dra.users.get(key, ())), pod.uid) == pod.uid:  # a shared claim is counted once
                held.update(_by_class(claim.spec, claim.allocation))
        elif not pod.node or claim:
            needs = _joined(needs, _needs(pod, key, template, dra))
            if spec := claim.spec if claim else dra.templates.get((pod.namespace, template)):
                uncounted += _most_uncounted(spec, dra)
        elif spec := dra.templates.get((pod.namespace, template)):  # it was bound before the watch showed its claim
            uncounted += _most_uncounted(spec, dra)
            uncounted.update(_by_class(spec))
    granted = dict(held)
    extended = dra.claims.get(dra.made_for.get(pod.uid, {}).get(EXTENDED_RESOURCE_CLAIM, ("", "")))
    if extended and extended.allocation:
        needs = _joined(needs, DeviceNeeds(reach=(extended.allocation.reach,) if extended.allocation.reach else ()))
        granted |= _granted_by(extended, own, dra)
    requests = total([(own, 1), (tuple(held.items()), 1), *((each.requests, 1) for each in needs.claims)])
    pod.requests, pod.granted = shared(as_requests(requests)), shared(as_requests(granted))
    pod.also_charged = () if pod.node else pod.granted
    if uncounted:
        pod.also_charged = as_requests(uncounted + Counter(dict(pod.also_charged)))
    if not pod.node:
        pod.requests, pod.granted = pod.ungranted, ()
    if (needs := NO_DEVICES if pod.node else needs) != pod.constraints.devices:
        pod.constraints = pod.constraints._replace(devices=needs)


def _needs(pod: Pod, key: Key | None, template: str, dra: Dra) -> DeviceNeeds:
    """Of a claim that is not allocated. Until a template's claim is there, the template says what it will ask for."""
    claim = dra.claims.get(key) if key else None
    if not dra.readable or not (key or template) or (template and not claim and not dra.templates_readable):
        return _NOT_READ
    if claim and claim.terminating and key:
        return _missing("resource claim", key[1], "is being deleted")
    spec = claim.spec if claim else dra.templates.get((pod.namespace, template))
    if spec is None:
        return (
            _missing("resource claim template", template) if template or not key else _missing("resource claim", key[1])
        )
    return _counted(spec, "" if template or not key else key[1], dra)


def _counted(spec: ClaimSpec, name: str, dra: Dra) -> DeviceNeeds:
    requests, not_modelled = [], spec.not_modelled
    for wish, count in spec.requests:
        if wish.device_class not in dra.classes:
            text, evidence = f"device class {wish.device_class} does not exist", {"deviceClass": wish.device_class}
            remedy = "Correct the class in the resource claim, or install the driver that brings it."
            return DeviceNeeds(problem=Reason(Code.DEVICE_CLASS_MISSING, text, evidence, remedy))
        if wish.column not in dra.matcher.columns and not _make_way(dra):
            wish, not_modelled = Wish(wish.device_class), "a device selector beyond the number that Gangway follows"
        matches = dra.matcher.matches_of(wish)
        if not matches.ready:
            return DeviceNeeds(problem=MATCHING)
        not_modelled = not_modelled or matches.not_modelled
        requests += [(wish.column, count)] * matches.countable
    return DeviceNeeds((ClaimNeed(tuple(requests), name),), not_modelled=not_modelled)


def _make_way(dra: Dra) -> bool:
    """Whether there is room for one more column, if need be by dropping those that nothing asks for any more."""
    columns = dra.matcher.columns
    if len(columns) >= len(dra.classes) + limits.DEVICE_SELECTORS:
        asked = dra.columns_in_use() | {Wish(name).column for name in dra.classes}
        for column in [column for column, matches in columns.items() if matches.ready and column not in asked]:
            dra.matcher.drop(column)
    return len(columns) < len(dra.classes) + limits.DEVICE_SELECTORS


def _missing(noun: str, name: str, state: str = "does not exist") -> DeviceNeeds:
    remedy = f"Create the {noun} {name} in the pod's namespace, or correct its name."
    return DeviceNeeds(problem=Reason(Code.RESOURCE_CLAIM_MISSING, f"{noun} {name} {state}", {"claim": name}, remedy))


def _joined(one: DeviceNeeds, other: DeviceNeeds) -> DeviceNeeds:
    known = {each.name for each in one.claims if each.name}  # a pod can name one claim twice
    return replace(
        one,
        claims=one.claims + tuple(each for each in other.claims if each.name not in known),
        reach=one.reach + other.reach,
        not_modelled=one.not_modelled or other.not_modelled,
        problem=one.problem or other.problem,
    )


def _most_uncounted(spec: ClaimSpec, dra: Dra) -> Counter[str]:
    """The most that the scheduler could give it beyond what plans count. Or a quota's max would not hold."""
    most = Counter({Wish(name).column: count for name, count in spec.alternatives})
    for name in (name for name in spec.wants_all_of if name in dra.classes):
        column = Wish(name).column
        most[column] += max(int(dra.ledger.unused_room().allocatable(column).max(initial=0)) - 1, 0)
    for wish, count in spec.requests:
        if wish.column in dra.matcher.columns and (matches := dra.matcher.matches_of(wish)).ready:
            most[Wish(wish.device_class).column] += 0 if matches.countable else count
    return most


def _by_class(spec: ClaimSpec, allocation: Allocation | None = None) -> dict[str, int]:
    """What it was given, if that is known, or else what it asks for."""
    counts = (allocation and allocation.by_class) or ((wish.device_class, count) for wish, count in spec.requests)
    return total((((Wish(name).column, count),), 1) for name, count in counts)


def _granted_by(claim: ResourceClaim, requests: Requests, dra: Dra) -> dict[str, int]:
    """The extended resources that the scheduler made this claim for."""
    classes = _by_class(claim.spec, claim.allocation)
    return {name: amount for name, amount in requests if dra.ledger.devices.aliases.get(name) in classes}
