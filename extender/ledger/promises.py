"""Whether one node's devices can serve all that has been promised to pods which have none yet.

Those pods can come in any order. So none goes without if any way is found to serve all, or if there are too many ways
to tell.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from extender.ledger.first_fit import allocate, fill, stock
from extender.ledger.offers import Offer, Option, Taken, Used, as_key

_MOST_WAYS = 2000
_MOST_PODS_TRIED = 128
_Wanted = tuple[tuple[Offer, int], ...]


class _TooManyWays(Exception):
    pass


@lru_cache(maxsize=4096)
def serve_all(wanted: _Wanted, taken: Taken) -> tuple[Taken, list[int]]:
    """What is taken after so many copies of each offer, and how many of each got none."""
    filled, unmet = Used(dict(taken)), [0] * len(wanted)
    for number in sorted(range(len(wanted)), key=lambda number: len(wanted[number][0].options)):
        unmet[number] = fill(wanted[number][0], filled, wanted[number][1])
    if not any(unmet) or any(stock(offer, taken).copies < count for offer, count in wanted):
        return as_key(filled), unmet
    search = _device_by_device if all(offer.is_independent for offer, _ in wanted) else _pod_by_pod
    try:
        found = search(wanted, taken)
    except _TooManyWays:
        found = as_key(filled)
    return (as_key(filled), unmet) if found is None else (found, [0] * len(wanted))


def _pod_by_pod(wanted: _Wanted, taken: Taken) -> Taken | None:
    seen = {start := (tuple(count for _, count in wanted), taken)}
    stack = [start]
    while stack:
        left, taken = stack.pop()
        if not any(left):
            return taken
        for number, (offer, _) in enumerate(wanted):
            if left[number] and (served := allocate(((offer, 1),), taken)):
                state = ((*left[:number], left[number] - 1, *left[number + 1 :]), served.taken)
                stack += [state] * (state not in seen)
                seen.add(state)
        if len(seen) > _MOST_PODS_TRIED:
            raise _TooManyWays
    return None


def _device_by_device(wanted: _Wanted, taken: Taken) -> Taken | None:
    tries, used = 0, Used(dict(taken))
    by_device: dict[int, list[tuple[int, Option]]] = {}
    for number, (offer, _) in enumerate(wanted):
        for option in offer.options:
            by_device.setdefault(option.position, []).append((number, option))
    reached: dict[tuple[int, ...], tuple[Option, ...]] = {tuple(count for _, count in wanted): ()}  # by what is left
    for options in by_device.values():
        before, reached = reached, {}
        for left, chosen in before.items():
            for still_left, more in _ways_to_fill(options, left, used):
                reached[still_left] = chosen + more
                if (tries := tries + 1) > _MOST_WAYS:
                    raise _TooManyWays
    if (found := reached.get((0,) * len(wanted))) is None:
        return None
    for option in found:
        option.take(used)
    return as_key(used)


def _ways_to_fill(
    options: Sequence[tuple[int, Option]], left: tuple[int, ...], used: Used
) -> Iterator[tuple[tuple[int, ...], tuple[Option, ...]]]:
    """Of one device: the requests that are then left, and the options taken."""
    if not options:
        yield left, ()
        return
    (number, option), rest = options[0], options[1:]
    most = min(left[number], option.copies(used))
    for times in range(0 if rest else most, most + 1):
        option.take(used, times)
        for still_left, more in _ways_to_fill(rest, (*left[:number], left[number] - times, *left[number + 1 :]), used):
            yield still_left, (option,) * times + more
        option.take(used, -times)
