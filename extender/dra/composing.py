"""From the devices of one node that each request selects, to the node's offer for the claim and what that costs."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from extender.dra.slices import PublishedDevice
from extender.dra.wishes import Alternative, ClaimSpec, Wish
from extender.ledger.offers import NO_OFFER, Offer, Option, Tie, Values, Way, offer_of
from extender.objects.device_needs import OF_CARDS
from extender.objects.quantity import CARD, Bill, as_requests

_Numbers = dict[tuple[type, object], int]  # in place of values such as UUIDs, so that like nodes are alike


class Suited(NamedTuple):
    device: PublishedDevice
    option: Option
    is_tolerated: bool


def offer_for(spec: ClaimSpec, suited: Mapping[Wish, Sequence[Suited]], *, counters_leak: bool) -> Offer:
    everything = [each for some in suited.values() for each in some]
    options = tuple(each.option for each in everything if each.is_tolerated)
    tainted = {card for each in everything if not each.is_tolerated for card in each.option.cards}
    lost = len(tainted and tainted.difference(*(each.cards for each in options)))
    leaks = (
        counters_leak
        and any(each.device.draws for each in everything)
        and (bool(spec.constraints) or lost < len(tainted))
    )
    if spec.is_one_device and not leaks:
        return offer_of(options, (), lost)
    numbers: _Numbers = {}
    requests = (tuple(_way(spec, it, suited[it.wish], numbers, leaks) for it in each) for each in spec.requests)
    return offer_of(options, tuple(requests), lost) if options else NO_OFFER


def _way(spec: ClaimSpec, asked: Alternative, suited: Sequence[Suited], numbers: _Numbers, leaks: bool) -> Way:
    options, values = [], list[Values]()
    for device, option, is_tolerated in suited:
        its = [device.attribute(spec.constraints[number].attribute) for number in asked.constraints]
        is_barred = not is_tolerated or None in its
        if is_barred and not asked.wanted:
            return Way((), 1)
        if not is_barred or (leaks and device.draws):
            options.append(option)
            values.append(None if is_barred else tuple(numbers.setdefault((type(it), it), len(numbers)) for it in its))
    ties = tuple(Tie(number, spec.constraints[number].distinct) for number in asked.constraints)
    return Way(tuple(options), asked.wanted, ties, tuple(values), leaks)


def dearest(spec: ClaimSpec, offers: Iterable[Offer], card_classes: Mapping[str, str]) -> Bill:
    """The most that the claim could get with any of these offers, of each class."""
    most = Counter[str]()
    for offer in offers:
        requests = offer.asking(1)
        if all(any(map(_is_possible, request)) for request in requests):
            costs = ([_dearest_of(way) if _is_possible(way) else 0 for way in request] for request in requests)
            most |= _summed(spec, costs, card_classes)
    return _in_cards(most) if most else unseen(spec, lambda _: 1, card_classes)


def unseen(spec: ClaimSpec, most_on_a_node: Callable[[Wish], int], card_classes: Mapping[str, str]) -> Bill:
    """The same where its devices are not known, so that each counts as a card."""
    costs = (
        [0 if it.wish.admin_access else CARD * (it.wanted or most_on_a_node(it.wish)) for it in request]
        for request in spec.requests
    )
    return _in_cards(_summed(spec, costs, card_classes))


def bill_for(costs: Iterable[tuple[str, int]], card_classes: Mapping[str, str]) -> Bill:
    """Of devices, each with the class that it was asked for by."""
    return _in_cards(sum((_entries(*each, card_classes) for each in costs), Counter[str]()))


def _is_possible(way: Way) -> bool:
    return len(way.options) >= (way.wanted or 1)


def _dearest_of(way: Way) -> int:
    return sum(sorted((each.cost for each in way.options), reverse=True)[: way.wanted or None])


def _summed(spec: ClaimSpec, costs: Iterable[Sequence[int]], card_classes: Mapping[str, str]) -> Counter[str]:
    summed = Counter[str]()
    for request, its_costs in zip(spec.requests, costs, strict=True):
        most = Counter[str]()
        for alternative, cost in zip(request, its_costs, strict=True):
            most |= _entries(alternative.wish.device_class, cost, card_classes)
        summed += most
    return summed


def _entries(device_class: str, cost: int, card_classes: Mapping[str, str]) -> Counter[str]:
    of_cards = OF_CARDS + Wish(card_classes.get(device_class, device_class)).column
    return Counter({Wish(device_class).column: cost, of_cards: cost})


def _in_cards(costs: Mapping[str, int]) -> Bill:
    return as_requests({name: cost / CARD if cost % CARD else cost // CARD for name, cost in costs.items()})
