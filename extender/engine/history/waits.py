"""For how long each reason has kept a pod waiting.

Thousands of like pods share one waiter, so the time is kept once for the waiter, and a pod notes where it joined.
"""

from dataclasses import dataclass, field


@dataclass(slots=True, eq=False)
class ReasonClock:
    code: str = ""
    since: float = 0
    _earlier: dict[str, float] = field(default_factory=dict)  # replaced and never altered, as pods keep it

    def turn_to(self, code: str, now: float) -> None:
        if code != self.code:
            self._earlier, self.code, self.since = self.reading(now), code, now

    def reading(self, now: float) -> dict[str, float]:
        if not self.code:
            return self._earlier
        return self._earlier | {self.code: self._earlier.get(self.code, 0) + now - self.since}


@dataclass(slots=True, eq=False)
class Waited:
    """Of one pod."""

    clock: ReasonClock | None = None
    _offsets: dict[str, float] = field(default_factory=dict)

    def follow(self, clock: ReasonClock | None, now: float) -> None:
        if clock is not self.clock:
            offsets = self.seconds(now)
            for code, seconds in clock.reading(now).items() if clock else ():
                offsets[code] = offsets.get(code, 0) - seconds
            self.clock, self._offsets = clock, offsets

    def seconds(self, now: float) -> dict[str, float]:
        total = dict(self._offsets)
        for code, seconds in self.clock.reading(now).items() if self.clock else ():
            total[code] = total.get(code, 0) + seconds
        return total
