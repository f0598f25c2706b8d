"""Works out which devices suit each kind of request, a few nodes at a time, so that no verb waits for a selector."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from extender.dra.claims import DeviceClass, Wish
from extender.dra.slices import MANY_NODES, PublishedDevice
from extender.ledger.devices import NOBODY
from extender.ledger.first_fit import WHOLE, Option, Used
from extender.ledger.ledger import Ledger

if TYPE_CHECKING:
    from extender.dra.cel import DeviceSelector

_DEVICES_PER_STEP = 512  # whose verdict is known


class _StepIsOver(Exception):
    """In the middle of a node. The verdicts so far are kept, so the next try gets further."""


@dataclass(slots=True, eq=False)
class Matches:
    """What is known of one kind of request."""

    wish: Wish
    expressions: tuple[str, ...]  # the class's, then its own
    unmatched: dict[str, None]  # nodes
    ready: bool = False  # every node has been matched once
    not_modelled: str = ""
    reported: tuple[bool, str] = (False, "")  # those two, as pods' needs last took them
    countable: bool = True  # its counts are at least an upper bound
    shares: bool = False  # some device would be shared
    errors: dict[str, str] = field(default_factory=dict)  # of a selector, by node
    selectors: "list[DeviceSelector] | None" = None


class Matcher:
    def __init__(self, ledger: Ledger, classes: Mapping[str, DeviceClass]) -> None:
        self._ledger, self._classes = ledger, classes
        self.columns: dict[str, Matches] = {}
        self.published: dict[str, Sequence[PublishedDevice]] = {}  # by node
        self._due: dict[Matches, None] = {}
        self._left = 0  # of this step

    @property
    def busy(self) -> bool:
        return bool(self._due)

    def put_devices(self, node: str, devices: Sequence[PublishedDevice]) -> None:
        """The node is matched at once as far as one step goes, lest a plan meanwhile take it for empty."""
        self.published[node] = devices
        if not devices:
            del self.published[node]
        if node != MANY_NODES:
            self._ledger.devices.put_devices(node, tuple(device.for_table for device in devices))
        self._match_anew([node])

    def put_taints(self, by_node: Mapping[str, Sequence[PublishedDevice]]) -> None:
        """The same devices with other taints. One rule can change every node, so they all share one step."""
        self.published.update(by_node)
        self._match_anew(list(by_node))

    def matches_of(self, wish: Wish) -> Matches:
        """The wish's class must exist."""
        if wish.column not in self.columns:
            expressions = self._classes[wish.device_class].selectors + wish.selectors
            matches = Matches(wish, expressions, dict.fromkeys(self.published), ready=not self.published)
            self.columns[wish.column], self._due[matches] = matches, None
            self._ledger.devices.add_column(wish.column)
        return self.columns[wish.column]

    def selected(self, matches: Matches, node: str) -> list[PublishedDevice]:
        """Those of the node's devices that the selectors take, tainted or not, as far as one step goes."""
        self._left, found = _DEVICES_PER_STEP, []
        with suppress(_StepIsOver):
            for device in self.published.get(node, ()):
                found += [device] * self._passes(matches, device)
        return found

    def drop(self, column: str) -> None:
        self._due.pop(self.columns.pop(column), None)
        self._ledger.drop_column(column)

    def step(self) -> bool:
        """Columns take turns, so that a costly selector delays no other. True if pods' needs may have changed."""
        matches = next(iter(self._due))
        was_in_doubt = matches.ready and bool(matches.unmatched)
        del self._due[matches]
        self._left = _DEVICES_PER_STEP
        with suppress(_StepIsOver):
            while matches.unmatched:
                node, _ = matches.unmatched.popitem()  # unlike a look at the last key, this drops the deleted ones
                matches.unmatched[node] = None
                self._match(matches, node)
        self._ledger.devices.free(matches.wish.column, NOBODY, {})  # counted now, so that no verb counts every node
        if matches.unmatched:
            self._due[matches] = None
        else:
            matches.ready = True
            self._ledger.openings += was_in_doubt  # nobody could be evicted meanwhile
        before, matches.reported = matches.reported, (matches.ready, matches.not_modelled)
        return before != matches.reported

    def _match_anew(self, nodes: Sequence[str]) -> None:
        self._left = _DEVICES_PER_STEP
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
        selected = [each for each in enumerate(devices) if matches.countable and self._passes(matches, each[1])]
        self._left -= 1 + len(devices)
        del matches.unmatched[node]
        if node == MANY_NODES:
            if selected:
                matches.not_modelled, matches.countable = "devices that are not tied to one node", False
            return
        options, capacity = [], 0
        for position, device in selected:
            if (takes := matches.wish.takes(device)) is not None:
                option = Option(position, takes, device.for_table.capacity)
                capacity += option.copies(Used())
                options += [option] * matches.wish.tolerates(device)
                matches.shares |= takes != WHOLE
                if device.partition:
                    matches.not_modelled = matches.not_modelled or "devices that are partitions of others"
        self._ledger.put_offer(matches.wish.column, node, tuple(options), capacity)

    def _passes(self, matches: Matches, device: PublishedDevice) -> bool:
        if not matches.expressions:
            return True
        from extender.dra.cel import DeviceSelector, Unsupported

        try:
            matches.selectors = matches.selectors or [DeviceSelector(each) for each in matches.expressions]
            verdicts = (self._verdict(each, device) for each in matches.selectors)
            verdict = next((found for found in verdicts if found is not True), True)
        except Unsupported:
            matches.not_modelled, matches.countable = "a device selector that Gangway cannot evaluate", False
            return False
        if isinstance(verdict, str):
            matches.errors[device.node] = verdict
        return verdict is True

    def _verdict(self, selector: "DeviceSelector", device: PublishedDevice) -> bool | str:
        if self._left <= 0:
            raise _StepIsOver
        before, verdict = selector.evaluations, selector.verdict(device)
        self._left -= selector.cost * (selector.evaluations - before)
        return verdict
