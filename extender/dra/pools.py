"""From a pool's slices to the devices that the scheduler would allocate, and how they lie on one node's cards."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from extender.dra.slices import MANY_NODES, Draw, PublishedDevice, Slice
from extender.ledger.devices import Device
from extender.ledger.offers import Amounts, Card, Layout

# NVIDIA's driver publishes a card that was cut beforehand as its slices alone, with no counters.
_PARENT, _SIZES = "parentUUID", ("multiprocessors", "memory")


def current_devices(slices: Iterable[Slice], *, whole_only: bool) -> list[PublishedDevice]:
    """Only the slices of the highest generation count. A pool that names a counter which it lacks has no devices."""
    slices = list(slices)
    newest = max((each.generation for each in slices), default=0)
    slices = [each for each in slices if each.generation == newest]
    if whole_only and any(len(slices) < each.slice_count for each in slices):
        return []
    devices = [device for each in slices for device in each.devices]
    counters = dict(counter_set for each in slices for counter_set in each.counter_sets)
    nodes_of: defaultdict[str, set[str]] = defaultdict(set)
    for device in devices:
        for draw in device.draws:
            if not dict(draw.amounts).keys() <= dict(counters.get(draw.counter_set, ())).keys():
                return []
            nodes_of[draw.counter_set].add(device.node)

    def completed(draw: Draw) -> Draw:
        nodes = nodes_of[draw.counter_set]
        is_followed = len(nodes) == 1 and MANY_NODES not in nodes and bool(draw.amounts)
        return draw._replace(counters=counters.get(draw.counter_set, ()), is_followed=is_followed)

    return [each._replace(draws=tuple(map(completed, each.draws))) if each.draws else each for each in devices]


def in_order_of_allocation(pools: Iterable[Sequence[PublishedDevice]]) -> list[PublishedDevice]:
    """Of one node's pools, which are sorted by name. Those with a device that has to be attached first come last."""
    return [device for pool in sorted(pools, key=lambda pool: any(each.binds_late for each in pool)) for device in pool]


def laid_out(devices: Sequence[PublishedDevice]) -> tuple[Device, ...]:
    """One node's devices as the ledger counts them."""
    positions: dict[tuple[str, ...], int] = {}
    laid = []
    for position, (device, draws) in enumerate(zip(devices, _draws_of(devices), strict=True)):
        partition = tuple(
            (
                Card(positions.setdefault((*device.id[:2], each.counter_set), -1 - len(positions)), each.counters),
                each.amounts,
            )
            for each in draws
        )
        shareable = tuple((name, each.value) for name, each in device.capacity) if device.shareable else None
        laid.append(Device(device.id, _layout(position, shareable, partition)))
    return tuple(laid)


def card_names(devices: Sequence[PublishedDevice], laid: Sequence[Device]) -> dict[int, str]:
    """By position. `laid` is what `laid_out` made of them."""
    names: dict[int, str] = {}
    for device, draws, (_, layout) in zip(devices, _draws_of(devices), laid, strict=True):
        names |= {card.position: draw.counter_set for draw, (card, _) in zip(draws, layout.partition, strict=True)}
        names[layout.position] = device.id[2]
    return names


def _draws_of(devices: Sequence[PublishedDevice]) -> list[tuple[Draw, ...]]:
    """The slices of a card that was cut beforehand are taken to share one counter, which has just enough for all."""
    parents = [None if each.draws else each.attribute(f"{each.id[0]}/{_PARENT}") for each in devices]
    sizes = [_size(device) if parent else 0 for device, parent in zip(devices, parents, strict=True)]
    sums = Counter[object]()
    for parent, size in zip(parents, sizes, strict=True):
        sums[parent] += size
    return [
        (Draw(str(parent), (("size", size),), (("size", sums[parent]),)),)
        if parent
        else tuple(each for each in device.draws if each.amounts)
        for device, parent, size in zip(devices, parents, sizes, strict=True)
    ]


def _size(device: PublishedDevice) -> int:
    capacity = dict(device.capacity)
    return next((it.value for name in _SIZES if (it := capacity.get(f"{device.id[0]}/{name}")) and it.value), 1)


@lru_cache(maxsize=4096)
def _layout(position: int, shareable: Amounts | None, partition: tuple[tuple[Card, Amounts], ...]) -> Layout:
    """Cached, so that like nodes share theirs."""
    return Layout(position, shareable, partition)
