"""When waiting work will start, as it is told to people."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from extender.engine.calendar.ends import START_SECONDS
from extender.objects.lifetimes import Basis
from extender.objects.pods import Pod, format_time
from extender.objects.reasons import some_of
from extender.planning.drain import Opening

_LATEST = 200_000_000_000  # a sum of many long deadlines may be no date at all


class StartTime(NamedTuple):
    at: float  # infinite if pods of unknown end are in the way
    certain: bool  # it rests on deadlines alone, and nobody ahead wants the same nodes
    unknown: Sequence[Pod] = ()

    @classmethod
    def of(cls, opening: Opening, now: float, *, first: bool) -> "StartTime":
        if opening.basis >= Basis.UNKNOWN:
            pods = {each.pod.uid: each.pod for each in opening.in_the_way if each.end.basis >= Basis.UNKNOWN}
            return cls(math.inf, False, list(pods.values()))
        # It is said to the minute, and stopping the last pod and starting the first take a moment.
        at = math.ceil(min(max(opening.at, now) + 2 * START_SECONDS, _LATEST) / 60) * 60
        return cls(at, first and opening.basis is Basis.DEADLINE)

    def evidence(self) -> dict[str, Any]:
        if self.unknown:
            return {"endUnknown": some_of(map(str, self.unknown), 8)}
        return {"startsBy" if self.certain else "startsAbout": format_time(self.at)}
