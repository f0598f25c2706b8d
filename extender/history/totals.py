"""Device seconds by UTC day, up to one moment.

A writer adds only what lies after that moment, and moves it in the same write. So no second is counted twice,
whoever writes and however often.
"""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from math import exp2
from typing import NamedTuple

from pydantic import Field

from extender.history.records import Stored

DAY = 86400
KEPT_DAYS = 400
MOST_SERIES = 64  # in a namespace
OTHERS = "_other"  # the team of what comes beyond those

_EPOCH = date(1970, 1, 1)


class Item(NamedTuple):
    """What device time is counted by."""

    team: str
    resource: str
    model: str


class Use(NamedTuple):
    """Of one item, over some time."""

    seconds: dict[int, float]  # by day since the epoch
    recent: float  # what it adds to the fading average that fair shares go by


def date_of(day: int) -> date:
    return _EPOCH + timedelta(day)


class Series(Stored):
    team: str
    resource: str
    model: str = ""
    first_day: date
    seconds: list[float]
    recent: float = 0

    @property
    def item(self) -> Item:
        return Item(self.team, self.resource, self.model)

    def days(self) -> Iterator[tuple[int, float]]:
        """Those with any use."""
        return ((day, seconds) for day, seconds in enumerate(self.seconds, (self.first_day - _EPOCH).days) if seconds)


class Totals(Stored):
    since: float = 0  # when recording began
    through: float = 0
    series: list[Series] = Field(default_factory=list)

    @property
    def expires_at(self) -> float | None:
        """When its oldest day is due to go."""
        return min((((each.first_day - _EPOCH).days + KEPT_DAYS + 1) * DAY for each in self.series), default=None)

    def plus(self, more: Mapping[Item, Use], now: float, half_life: float) -> "Totals":
        """`more` is the use from `through` until now."""
        fading = exp2(-max(now - self.through, 0) / half_life)
        days = {each.item: dict(each.days()) for each in self.series}
        recent = {each.item: each.recent * fading for each in self.series}
        for item, use in more.items():
            if item not in days and len(days) >= MOST_SERIES:
                item = Item(OTHERS, item.resource, "")
            its = days.setdefault(item, {})
            for day, seconds in use.seconds.items():
                its[day] = round(its.get(day, 0) + seconds, 3)
            recent[item] = recent.get(item, 0) + use.recent
        series, oldest = [], int(now // DAY) - KEPT_DAYS
        for item, its in sorted(days.items()):
            if kept := [day for day, seconds in its.items() if day >= oldest and seconds > 0]:
                each_day = [its.get(day, 0) for day in range(min(kept), max(kept) + 1)]
                facts = {"first_day": date_of(min(kept)), "seconds": each_day, "recent": max(recent[item], 0)}
                series.append(Series.model_validate(item._asdict() | facts))
        return Totals(since=self.since or now, through=max(now, self.through), series=series)


def latest(*totals: Totals | None) -> Totals:
    """Each is right up to its own moment, so the one that reaches furthest has all that the others have."""
    return max(filter(None, totals), key=lambda each: each.through, default=Totals())
