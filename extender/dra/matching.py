"""Works out which devices suit each kind of request, a few nodes at a time, so that no verb waits for a selector."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from extender.dra.claims import DeviceClass
from extender.dra.composing import Suited, dearest, offer_for
from extender.dra.pools import laid_out
from extender.dra.selector_text import Unsupported
from extender.dra.selectors import Selectors
from extender.dra.slices import MANY_NODES, PublishedDevice
from extender.dra.wishes import ClaimSpec, Wish
from extender.ledger.devices import NOBODY
from extender.ledger.first_fit import stock
from extender.ledger.ledger import Ledger
from extender.objects.quantity import Bill

_STEP = 2048  # in microseconds, as far as they can be counted
_COST_OF_A_DEVICE = 4  # whose verdict is known
_OWN_ALLOWANCE = 50_000  # of evaluations, for each column to become ready
_COMMON_ALLOWANCE = 10_000_000  # for all columns together, beyond their own


class _StepIsOver(Exception):
    """In the middle of a node. The verdicts so far are kept, so the next try gets further."""


@dataclass(slots=True, eq=False)
class Matches:
    """What is known of one kind of request: for one device, or for a whole claim."""

    spec: ClaimSpec
    unmatched: dict[str, None]  # nodes
    ready: bool = False  # every node has been matched once
    not_modelled: str = ""
    countable: bool = True  # its counts are at least an upper bound
    shares: bool = False  # some device would be shared
    price: Bill = ()  # the most that one could cost
    reported: object = None  # what pods' needs last took from all that
    drivers: set[str] = field(default_factory=set)
    errors: dict[str, str] = field(default_factory=dict)  # of a selector, by node
    spent: int = 0  # on evaluations, until it was ready

    @property
    def wish(self) -> Wish:
        """The first."""
        return self.spec.requests[0][0].wish

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(wish.device_class for wish in self.spec.wishes))

    @property
    def column(self) -> str:
        return self.spec.column


class Matcher:
    def __init__(self, ledger: Ledger, classes: Mapping[str, DeviceClass]) -> None:
        self._ledger, self._classes = ledger, classes
        self.columns: dict[str, Matches] = {}
        self.published: dict[str, Sequence[PublishedDevice]] = {}  # by node
        self.card_classes: dict[str, str] = {}  # for a class of shares or partitions, that of the cards themselves
        self.selectors = Selectors()
        self._due: dict[Matches, None] = {}
        self._counters_leak = False
        self._left = 0  # of this step
        self._overspent = 0  # by all columns, beyond their own allowances

    @property
    def busy(self) -> bool:
        return bool(self._due)

    @property
    def is_spent(self) -> bool:
        return self._overspent > _COMMON_ALLOWANCE

    def expect_leaks(self, counters_leak: bool) -> None:
        if counters_leak != self._counters_leak:
            self._counters_leak = counters_leak
            self._match_anew([node for node, its in self.published.items() if any(each.draws for each in its)])

    def put_devices(self, node: str, devices: Sequence[PublishedDevice]) -> None:
        """The node is matched at once as far as one step goes, lest a plan meanwhile take it for empty."""
        self.published[node] = devices
        if not devices:
            del self.published[node]
        if node != MANY_NODES:
            self._ledger.devices.put_devices(node, laid_out(devices))
        self._match_anew([node])

    def put_taints(self, by_node: Mapping[str, Sequence[PublishedDevice]]) -> None:
        """The same devices with other taints. One rule can change every node, so they all share one step."""
        self.published.update(by_node)
        self._match_anew(list(by_node))

    def matches_of(self, spec: ClaimSpec) -> Matches:
        """Its classes must exist."""
        if spec.column not in self.columns:
            matches = Matches(spec, dict.fromkeys(self.published), ready=not self.published)
            matches.price = dearest(spec, (), self.card_classes)
            self.columns[spec.column], self._due[matches] = matches, None
            self._ledger.devices.add_column(spec.column, has_alternatives=spec.has_alternatives)
        return self.columns[spec.column]

    def selected(self, matches: Matches, node: str) -> list[tuple[Wish, PublishedDevice]]:
        """Those of the node's devices that the selectors take, tainted or not, as far as one step goes."""
        self._left, found = _STEP, []
        with suppress(_StepIsOver):
            for wish in matches.spec.wishes:
                for device in self.published.get(node, ()):
                    found += [(wish, device)] * self._passes(matches, wish, device)
        return found

    def drop(self, column: str) -> None:
        self._due.pop(matches := self.columns.pop(column), None)
        self._overspent -= max(matches.spent - _OWN_ALLOWANCE, 0)
        self._ledger.drop_column(column)

    def step(self) -> bool:
        """Columns take turns, so that a costly selector delays no other. True if pods' needs may have changed."""
        matches, table = next(iter(self._due)), self._ledger.devices
        was_in_doubt = matches.ready and bool(matches.unmatched)
        del self._due[matches]
        self._left = _STEP
        with suppress(_StepIsOver):
            while matches.unmatched:
                node, _ = matches.unmatched.popitem()  # unlike a look at the last key, this drops the deleted ones
                matches.unmatched[node] = None
                self._match(matches, node)
        table.free(matches.column, NOBODY, {})  # counted now, so that no verb counts every node
        if matches.unmatched:
            self._due[matches] = None
        else:
            matches.ready = True
            matches.price = dearest(matches.spec, table.columns[matches.column].kinds, self.card_classes)
            self._ledger.openings += was_in_doubt  # nobody could be evicted meanwhile
        now = (matches.ready, matches.not_modelled, matches.price, table.gives_a_card_each(matches.column))
        before, matches.reported = matches.reported, now
        return before != now

    def find_card_classes(self) -> bool:
        """A driver names the class of its whole cards after itself. True if anything changed."""
        table, found = self._ledger.devices, {}
        for name in self._classes:
            column = Wish(name).column
            for driver in sorted(self.columns[column].drivers - {name}) if table.is_divided(column) else ():
                if driver in self._classes:
                    found[name] = driver
        if found == self.card_classes:
            return False
        self.card_classes = found
        self._due.update(dict.fromkeys(self.columns.values()))  # for their prices
        return True

    def _match_anew(self, nodes: Sequence[str]) -> None:
        self._left = _STEP
        for matches in sorted(self.columns.values(), key=lambda each: len(each.wish.selectors)):
            matches.unmatched.update(dict.fromkeys(nodes))
            self._due[matches] = None
            with suppress(_StepIsOver):
                for node in nodes:
                    self._match(matches, node)

    def _match(self, matches: Matches, node: str) -> None:
        if self._left <= 0:
            raise _StepIsOver
        devices = self.published.get(node, ())
        matches.errors.pop(node, None)
        selected = {
            wish: [each for each in enumerate(devices) if matches.countable and self._passes(matches, wish, each[1])]
            for wish in matches.spec.wishes
        }
        self._left -= _COST_OF_A_DEVICE * (1 + len(devices) * len(selected))
        del matches.unmatched[node]
        if node == MANY_NODES:
            if any(selected.values()):
                matches.not_modelled, matches.countable = "devices that are not tied to one node", False
            return
        laid = self._ledger.devices.on_node.get(node, ())
        suited = {
            wish: [
                Suited(device, option, wish.tolerates(device))
                for position, device in some
                if (option := wish.option(device, laid[position].layout))
            ]
            for wish, some in selected.items()
        }
        self._offer(matches, node, suited)

    def _offer(self, matches: Matches, node: str, suited: Mapping[Wish, Sequence[Suited]]) -> None:
        everything = [each for some in suited.values() for each in some]
        for device, _, _ in everything:
            matches.drivers.add(device.id[0])
            matches.shares |= device.shareable
            if device.draws and not all(each.is_followed for each in device.draws):
                matches.not_modelled = matches.not_modelled or "partitions whose counters Gangway cannot follow"
        offer = if_sound = offer_for(matches.spec, suited, counters_leak=self._counters_leak)
        if not all(each.is_tolerated for each in everything):
            sound = {wish: [each._replace(is_tolerated=True) for each in some] for wish, some in suited.items()}
            if_sound = offer_for(matches.spec, sound, counters_leak=False)
        capacity = max(stock(each, frozenset()).copies for each in (offer, if_sound))
        self._ledger.put_offer(matches.column, node, offer, capacity)

    def _passes(self, matches: Matches, wish: Wish, device: PublishedDevice) -> bool:
        try:
            expressions = self._classes[wish.device_class].selectors + wish.selectors
            verdicts = (self._verdict(matches, each, device) for each in expressions)
            verdict = next((found for found in verdicts if found is not True), True)
        except Unsupported as error:
            matches.not_modelled, matches.countable = str(error), False
            return False
        if isinstance(verdict, str) and any(request[0].wish == wish for request in matches.spec.requests):
            matches.errors[device.node] = verdict
        elif isinstance(verdict, str):  # the scheduler may never get that far
            matches.not_modelled = f'a later alternative whose selector fails with the error "{verdict}"'
        return verdict is True

    def _verdict(self, matches: Matches, expression: str, device: PublishedDevice) -> bool | str:
        if self._left <= 0:
            raise _StepIsOver
        if matches.spent > _OWN_ALLOWANCE and self.is_spent and not matches.ready:
            raise Unsupported("a device selector that would take too long on so many devices")
        verdict, cost = self.selectors.verdict(expression, device)
        self._left -= cost
        if cost and not matches.ready:
            matches.spent += cost
            self._overspent += max(min(cost, matches.spent - _OWN_ALLOWANCE), 0)
        return verdict
