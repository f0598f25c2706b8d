"""Works out which devices suit each kind of request, a few nodes at a time, so that no verb waits for a selector."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from extender.cluster.dra.claims import DeviceClass, Wish
from extender.cluster.dra.slices import MANY_NODES, PublishedDevice
from extender.cluster.ledger import Ledger
from extender.devices.first_fit import WHOLE, Option, Used

if TYPE_CHECKING:
    from extender.cluster.dra.cel import DeviceSelector

_DEVICES_PER_STEP = 512
_COST_OF_AN_EVALUATION = 16  # in devices whose verdict is known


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
        left = _DEVICES_PER_STEP
        for matches in sorted(self.columns.values(), key=lambda each: len(each.wish.selectors)):
            matches.unmatched[node] = self._due[matches] = None
            if left > 0:
                del matches.unmatched[node]
                left -= self._match(matches, node)

    def matches_of(self, wish: Wish) -> Matches:
        """The wish's class must exist."""
        if wish.column not in self.columns:
            expressions = self._classes[wish.device_class].selectors + wish.selectors
            matches = Matches(wish, expressions, dict.fromkeys(self.published), ready=not self.published)
            self.columns[wish.column], self._due[matches] = matches, None
            self._ledger.devices.add_column(wish.column)
        return self.columns[wish.column]

    def drop(self, column: str) -> None:
        self._due.pop(self.columns.pop(column), None)
        self._ledger.drop_column(column)

    def step(self) -> bool:
        """Columns take turns, so that a costly selector delays no other. True if pods' needs may have changed."""
        matches = next(iter(self._due))
        del self._due[matches]
        left = _DEVICES_PER_STEP
        while matches.unmatched and left > 0:
            left -= self._match(matches, matches.unmatched.popitem()[0])
        if matches.unmatched:
            self._due[matches] = None
        else:
            matches.ready = True
        before, matches.reported = matches.reported, (matches.ready, matches.not_modelled)
        return before != matches.reported

    def _match(self, matches: Matches, node: str) -> int:
        """Returns what it cost."""
        devices, evaluations = self.published.get(node, ()), _evaluations(matches)
        matches.errors.pop(node, None)
        selected = [each for each in enumerate(devices) if matches.countable and _passes(matches, each[1])]
        if node == MANY_NODES:
            if selected:
                matches.not_modelled, matches.countable = "devices that are not tied to one node", False
            return len(devices)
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
        return 1 + len(devices) + _COST_OF_AN_EVALUATION * (_evaluations(matches) - evaluations)


def _passes(matches: Matches, device: PublishedDevice) -> bool:
    if not matches.expressions:
        return True
    from extender.cluster.dra.cel import DeviceSelector, Unsupported

    try:
        matches.selectors = matches.selectors or [DeviceSelector(each) for each in matches.expressions]
        verdict = next((found for each in matches.selectors if (found := each.verdict(device)) is not True), True)
    except Unsupported:
        matches.not_modelled, matches.countable = "a device selector that Gangway cannot evaluate", False
        return False
    if isinstance(verdict, str):
        matches.errors[device.node] = verdict
    return verdict is True


def _evaluations(matches: Matches) -> int:
    return sum(each.evaluations for each in matches.selectors or ())
