"""What becomes of one job in a replay: when it held its room, and what it was told while it waited."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.simulate.jobs import TraceJob

RESTART_SECONDS = 300  # to load a checkpoint


class Run(NamedTuple):
    """The job holds its room from start to end, and keeps the progress that it makes from `gains_from` on."""

    start: float
    gains_from: float
    end: float


class Told(NamedTuple):
    """What a job was told of its next start while it had a claim: the earliest "by", and the first "about"."""

    by: float = math.inf
    about: float | None = None


@dataclass(slots=True)
class Course:
    """Times are the log's."""

    job: TraceJob
    runs: list[Run] = field(default_factory=list)
    told: dict[int, Told] = field(default_factory=dict)  # by the position of the run that it foretells
    kept: float = 0  # seconds of progress, from the runs that were stopped
    will_end: bool = False  # its last run has not been stopped

    def start(self, now: float) -> float:
        """How long it needs its room."""
        loading = self.loading_seconds()
        seconds = loading + max(self.job.duration - self.kept, 0)
        self.runs.append(Run(now, now + loading, now + seconds))
        self.will_end = True
        return seconds

    def stop(self, now: float) -> float:
        """The seconds of progress that the run has gained."""
        run = self.runs[-1]
        gains_from = self.saved_from(run, now)
        self.runs[-1] = Run(run.start, gains_from, now)
        self.kept += now - gains_from
        self.will_end = False
        return now - gains_from

    def loading_seconds(self) -> float:
        return RESTART_SECONDS if self.runs and self.job.interruptible else 0

    def saved_from(self, run: Run, now: float) -> float:
        """If the run is stopped now, it keeps as much as it has done since then."""
        return min(run.gains_from, now) if self.job.interruptible else now

    def tell(self, at: float, *, certain: bool) -> None:
        told = self.told.get(len(self.runs), Told())
        if certain:
            self.told[len(self.runs)] = told._replace(by=min(told.by, at))
        elif told.about is None and at < math.inf:
            self.told[len(self.runs)] = told._replace(about=at)

    def start_of(self, position: int) -> float:
        return self.runs[position].start if position < len(self.runs) else math.inf

    @property
    def wait(self) -> float:
        """Of a job that has ended: all the time since its submission in which it made no progress that it kept."""
        return max(self.runs[-1].gains_from - self.job.submitted - self.kept, 0)
