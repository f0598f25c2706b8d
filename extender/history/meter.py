"""How many devices a namespace has held at each moment of late, so that any stretch of that time can be summed."""

from collections import defaultdict
from collections.abc import Generator
from math import exp2

from extender.history.totals import DAY, KEPT_DAYS, Item, Use

Charge = tuple[tuple[Item, float], ...]

_CHANGES_PER_STEP = 500


class Meter:
    def __init__(self) -> None:
        self.known_from = 0.0  # nothing before this is counted
        self.changed_at = 0.0
        self._at_first: dict[Item, float] = {}
        self._changes: list[tuple[float, Charge, int]] = []
        self._holders = 0

    @property
    def is_running(self) -> bool:
        return self._holders > 0

    @property
    def is_empty(self) -> bool:
        return not (self._holders or self._changes)

    def turn(self, at: float, charge: Charge, sign: int) -> None:
        """A pod takes these devices, or gives them back. Calls may come in any order of time."""
        if charge:
            self._changes.append((at, charge, sign))
            self._holders += sign
            self.changed_at = max(self.changed_at, at)

    def use(self, since: float, until: float, half_life: float) -> Generator[int, None, dict[Item, Use]]:
        since = max(since, self.known_from, until - KEPT_DAYS * DAY)
        if until <= since:
            return {}
        changes = [(since, tuple(self._at_first.items()), 1), *self._changes]
        # A change counts for the rest of its own day, and in full for each later one.
        rests: defaultdict[tuple[Item, int], float] = defaultdict(float)
        rises: defaultdict[tuple[Item, int], float] = defaultdict(float)
        recent: defaultdict[Item, float] = defaultdict(float)
        for number, (at, charge, sign) in enumerate(changes, 1):
            at = min(max(at, since), until)
            day, weight = int(at // DAY), 1 - exp2((at - until) / half_life)
            for item, amount in charge:
                rests[item, day] += sign * amount * (min((day + 1) * DAY, until) - at)
                rises[item, day] += sign * amount
                recent[item] += sign * amount * weight
            if number % _CHANGES_PER_STEP == 0:
                yield _CHANGES_PER_STEP
        uses = {}
        for item in recent:
            held, seconds = 0.0, {}
            for day in range(int(since // DAY), int(until // DAY) + 1):
                if (used := held * min(DAY, until - day * DAY) + rests[item, day]) > 1e-4:
                    seconds[day] = used
                held += rises[item, day]
            if seconds:
                uses[item] = Use(seconds, recent[item])
        return uses

    def forget(self, before: float) -> None:
        if before <= self.known_from:
            return
        held, kept = self._at_first, []
        for change in self._changes:
            at, charge, sign = change
            if at > before:
                kept.append(change)
                continue
            for item, amount in charge:
                held[item] = held.get(item, 0) + sign * amount
        self._at_first = {item: amount for item, amount in held.items() if abs(amount) > 1e-6}
        self.known_from, self._changes = before, kept
