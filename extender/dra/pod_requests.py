"""Adds a pod's resource claims to its requests, so that plans, holds and packing count them like any resource."""

from collections import Counter
from dataclasses import replace
from itertools import accumulate

from extender.dra.claims import ResourceClaim
from extender.dra.composing import unseen
from extender.dra.matching import Matches
from extender.dra.source import Dra
from extender.dra.wishes import MOST_OF_A_CLAIM, ClaimSpec, Wish
from extender.objects import limits
from extender.objects.annotations import EXTENDED_RESOURCE_CLAIM
from extender.objects.device_needs import NO_DEVICES, OF_CARDS, ClaimNeed, DeviceCosts
from extender.objects.kinds import Key
from extender.objects.pods import Pod, shared
from extender.objects.quantity import Bill, Requests, as_requests, total
from extender.objects.reasons import Code, Reason

MATCHING = Reason(Code.NOT_READY, "Gangway is finding the devices that its resource claim selects", remedy="Wait.")
_TOO_MANY = "a kind of device request beyond the number that Gangway follows"


def complete(pod: Pod, dra: Dra) -> None:
    """A pending pod requests what its claims still need. One with a node requests all, and has some of it granted."""
    own = pod.own_requests = pod.own_requests or pod.requests
    tally = _Tally(pod, dra)
    for key, template in dra.claims_of(pod):
        tally.add(key, template)
    tally.count()
    extended = dra.made_for.get(pod.uid, {}).get(EXTENDED_RESOURCE_CLAIM)
    served = tally.add_extended(extended, own) if extended else {}
    needs = tally.needs
    requests = total([(own, 1), (tally.held.items(), 1), *((each.requests, 1) for each in needs.claims)])
    pod.requests, pod.granted = shared(as_requests(requests)), shared(as_requests(dict(tally.held) | served))
    pod.device_costs = shared(DeviceCosts(as_requests(total(tally.fixed)), tuple(sorted(tally.prices.items()))))
    if not pod.node:
        pod.requests, pod.granted = pod.ungranted, ()
    if (needs := NO_DEVICES if pod.node else needs) != pod.constraints.devices:
        pod.constraints = pod.constraints._replace(devices=needs)


class _Tally:
    """Of one pod's claims."""

    def __init__(self, pod: Pod, dra: Dra) -> None:
        self._pod, self._dra = pod, dra
        self.needs = NO_DEVICES
        self.held = Counter[str]()  # devices, by class
        self.fixed: list[tuple[Bill, int]] = []
        self.prices: dict[str, Bill] = {}
        self._seen: set[Key] = set()
        self._followed: set[str] = set()
        self._wanted: list[tuple[ClaimSpec, str]] = []  # each with its name, if another pod has it too

    def add(self, key: Key | None, template: str) -> None:
        """Until a template's claim is there, the template says what it will ask for."""
        pod, dra = self._pod, self._dra
        if key in self._seen:  # a pod can name one claim twice
            return
        self._seen.update([key] if key else ())
        claim = dra.claims.get(key) if key else None
        spec = claim.spec if claim else dra.templates.get((pod.namespace, template))
        if key and claim and claim.terminating and not pod.node:  # those who have it keep it, but nobody joins them
            self._lack("resource claim", key[1], "is being deleted")
        if key and claim and claim.allocation:
            self._hold(key, claim)
        elif not dra.readable or not (key or template) or (template and not claim and not dra.templates_readable):
            self._doubt("a resource claim")
            self.fixed += [(self._at_most(spec), 1)] if spec else []
        elif spec is None:
            self._lack(*(("resource claim template", template) if template or not key else ("resource claim", key[1])))
        elif pod.node and not claim:  # it was bound before the watch showed its claim
            known = dra.matcher.columns.get(spec.column) if spec.requests else None
            self.fixed.append((known.price if known and known.ready and known.countable else self._at_most(spec), 1))
        elif absent := next((wish.device_class for wish in spec.wishes if wish.device_class not in dra.classes), None):
            text, evidence = f"device class {absent} does not exist", {"deviceClass": absent}
            remedy = "Correct the class in the resource claim, or install the driver that brings it."
            self._refuse(Reason(Code.DEVICE_CLASS_MISSING, text, evidence, remedy))
        else:
            self._wanted.append((spec, key[1] if key and len(dra.users.get(key, ())) > 1 else ""))

    def count(self) -> None:
        """The scheduler serves all of a pod's claims at once, so those that compete are counted as one."""
        own = [spec for spec, name in self._wanted if not name]
        classes = Counter(name for spec in own for name in {wish.device_class for wish in spec.wishes})
        if max(classes.values(), default=0) > 1 and not all(map(self._adds_up, own)):
            # The watch shows them allocated one by one, and what is then left must be known already.
            *rests, whole = accumulate(reversed(own), lambda rest, spec: spec.plus(rest))
            for rest in rests:
                self._follow(rest)
            self._wanted = [(whole, ""), *(each for each in self._wanted if each[1])]
        for spec, name in self._wanted:
            self._count(spec, name)

    def add_extended(self, key: Key, requests: Requests) -> dict[str, int]:
        """Of the claim that the scheduler made for extended resources. Returns those that it serves."""
        claim, aliases = self._dra.claims.get(key), self._dra.ledger.devices.aliases
        if not (claim and claim.allocation):
            return {}
        self._reach(claim)
        costs = dict(self._dra.bill_of(key))
        served = {name: amount for name, amount in requests if aliases.get(name) in costs}
        for name in served:  # it is billed under the name that it asked by
            cost = costs.pop(column := aliases[name], 0)
            costs |= {name: cost, OF_CARDS + column: costs.get(OF_CARDS + column, cost) - cost}
        self.fixed.append((as_requests(costs), 1))
        return served

    def _hold(self, key: Key, claim: ResourceClaim) -> None:
        assert claim.allocation
        self._reach(claim)
        if next(iter(self._dra.users.get(key, ())), self._pod.uid) == self._pod.uid:  # a shared claim counts once
            self.held.update(Wish(name).column for name in claim.allocation.classes)
            self.fixed.append((self._dra.bill_of(key), 1))

    def _reach(self, claim: ResourceClaim) -> None:
        if claim.allocation and claim.allocation.reach:
            self.needs = replace(self.needs, reach=(*self.needs.reach, claim.allocation.reach))

    def _adds_up(self, spec: ClaimSpec) -> bool:
        """Whether it only names numbers of whole cards."""
        if not spec.is_only_counts:
            return False
        found = [self._follow(wish.once) for wish, _ in spec.counts]
        return all(not it or self._dra.ledger.devices.gives_a_card_each(it.column) for it in found)

    def _count(self, spec: ClaimSpec, name: str) -> None:
        """Cards count one by one. Any other claim counts as a whole."""
        counts = [(wish.once, count) for wish, count in spec.counts] if self._adds_up(spec) else [(spec, 1)]
        parts = [(self._follow(each), count) for each, count in counts]
        if any(matches and not matches.ready for matches, _ in parts):
            self._refuse(MATCHING)
            return
        if all(matches and matches.countable for matches, _ in parts):
            requests = [(matches.column, count) for matches, count in parts if matches]
            self.prices.update((matches.column, matches.price) for matches, _ in parts if matches)
        else:
            requests = self._at_least(spec)
        for matches, _ in parts:
            self._doubt(matches.not_modelled if matches else _TOO_MANY)
        self._doubt("a constraint on a request for all devices" * spec.binds_all)
        self.needs = replace(self.needs, claims=(*self.needs.claims, ClaimNeed(tuple(requests), name)))

    def _at_least(self, spec: ClaimSpec) -> list[tuple[str, int]]:
        """Of a claim that cannot be counted, the devices that it needs in any case. It is charged the most."""
        requests, columns = [], self._dra.matcher.columns
        for wish, count in spec.counts:
            of_class = columns[Wish(wish.device_class).column]
            matches = columns.get(wish.column, of_class)
            if matches.ready and matches.countable and self._dra.ledger.devices.gives_a_card_each(matches.column):
                requests += [(matches.column, count)] * (not wish.admin_access)
        counted = ((self.prices.setdefault(name, columns[name].price), -count) for name, count in requests)
        self.fixed += [(self._at_most(spec), 1), *counted]
        return requests

    def _at_most(self, spec: ClaimSpec) -> Bill:
        def most_on_a_node(wish: Wish) -> int:
            room = self._dra.ledger.unused_room()
            return int(room.allocatable_as_billed(Wish(wish.device_class).column).max(initial=0)) or MOST_OF_A_CLAIM

        return unseen(spec, most_on_a_node, self._dra.matcher.card_classes)

    def _follow(self, spec: ClaimSpec) -> Matches | None:
        """None if there is no room for one more column, even without those that nothing asks for any more."""
        matcher, most = self._dra.matcher, len(self._dra.classes) + limits.DEVICE_SELECTORS
        if spec.column not in matcher.columns and (len(matcher.columns) >= most or matcher.is_spent):
            asked = self._dra.columns_in_use() | self._followed | {Wish(name).column for name in self._dra.classes}
            for column in [name for name, matches in matcher.columns.items() if matches.ready and name not in asked]:
                matcher.drop(column)
        self._followed.add(spec.column)
        return matcher.matches_of(spec) if spec.column in matcher.columns or len(matcher.columns) < most else None

    def _lack(self, noun: str, name: str, state: str = "does not exist") -> None:
        remedy = f"Create the {noun} {name} in the pod's namespace, or correct its name."
        self._refuse(Reason(Code.RESOURCE_CLAIM_MISSING, f"{noun} {name} {state}", {"claim": name}, remedy))

    def _refuse(self, problem: Reason) -> None:
        self.needs = replace(self.needs, problem=self.needs.problem or problem)

    def _doubt(self, what: str) -> None:
        if what and not self.needs.not_modelled:
            self.needs = replace(self.needs, not_modelled=what)
