"""A log of jobs on nodes that fail and are repaired, as a log of faults says."""

from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from extender.config import Config
from extender.documents import InputError, read_text
from extender.objects.kinds import NODES, PODS, Raw
from extender.simulate.job_replay import JobReplay
from extender.simulate.jobs import TraceJob
from extender.simulate.measures import Measured, measure_jobs
from extender.simulate.runs import Course, Run
from extender.simulate.scheduler import START
from extender.simulate.tables import LOG, Note, parse_table
from extender.simulate.trace import TraceNode

_COLUMNS = ("node", "start_time", "end_time")
_UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]


class Fault(NamedTuple):
    node: int  # its position in the list of nodes
    start: float
    end: float


class Recovery(NamedTuple):
    """In seconds."""

    checkpoint_interval: float
    restart_time: float  # from having its room again until it makes progress


def read_faults(path: Path, nodes: Sequence[TraceNode], *, note: Note = LOG) -> list[Fault]:
    """Unless the list has all their names, the log's nodes are its rows, in the order in which they first appear."""
    table = parse_table(read_text(path), str(path), _COLUMNS)
    table.note_unread(_COLUMNS, note)
    rows = table.rows
    known = {name: position for position, name in enumerate(dict.fromkeys(row.text("node") for row in rows))}
    if len(known) > len(nodes):
        raise InputError(f"{path}: names {len(known):,} nodes, and the cluster has only {len(nodes):,}")
    named = {node.name: position for position, node in enumerate(nodes) if node.name}
    if known.keys() <= named.keys():
        known = named
    elif common := known.keys() & named.keys():
        stranger = next(name for name in known if name not in named)
        raise InputError(f"{path}: the list of nodes has {min(common)} but not {stranger}; it must have all or none")
    faults = []
    for row in rows:
        if not (name := row.text("node")):
            raise row.error("node is empty")
        start, end = (float(row.number(column, whole=False)) for column in ("start_time", "end_time"))
        if end < start:
            raise row.error("end_time is before start_time")
        faults.append(Fault(known[name], start, end))
    return faults


@dataclass(slots=True)
class SavingCourse(Course):
    """Of a job that saves its work at intervals. One that is interruptible also saves when it is asked to stop."""

    recovery: Recovery = Recovery(1, 0)  # noqa: RUF009 (immutable)
    interruptions: int = 0
    is_struck: bool = False

    def loading_seconds(self) -> float:
        return self.recovery.restart_time if self.runs else 0

    def saved_from(self, run: Run, now: float) -> float:
        is_told, self.is_struck = self.job.interruptible and not self.is_struck, False
        began = min(run.gains_from, now)
        return began if is_told else began + (now - began) % self.recovery.checkpoint_interval

    @property
    def waited_for_room(self) -> float:
        """Between its runs."""
        return sum(later.start - run.end for run, later in zip(self.runs, self.runs[1:], strict=False))


class FaultReplay(JobReplay):
    """A job with a member on a node that fails has all its pods deleted and made again, as JobSet does."""

    def __init__(
        self,
        nodes: Sequence[TraceNode],
        jobs: Sequence[TraceJob],
        config: Config,
        seed: int,
        faults: Sequence[Fault],
        recovery: Recovery,
    ) -> None:
        super().__init__(nodes, jobs, config, seed)
        self.saving = [SavingCourse(job, recovery=recovery) for job in jobs]
        self.courses = list(self.saving)
        edges = ((time, sign, each.node) for each in faults for time, sign in ((each.start, -1), (each.end, 1)))
        self._edges = deque((START + time - self.origin, sign, node) for time, sign, node in sorted(edges))
        self._health: Counter[int] = Counter()  # below 0 while a node has faults

    def run_to(self, moment: float) -> None:
        while self._edges and (when := self._edges[0][0]) <= moment:
            if when > self.clock.now:
                super().run_to(when)
            struck = []
            while self._edges and self._edges[0][0] == when:
                _, sign, node = self._edges.popleft()
                self._health[node] += sign
                self.api.update(
                    NODES, "", str(node), {"spec": {"taints": _UNREACHABLE if self._health[node] else None}}
                )
                struck += [str(node)] * (sign < 0)
            self._interrupt(struck)
        super().run_to(moment)

    def next_change(self) -> float | None:
        """A job that waits for a repair has not been left behind."""
        is_waiting = self._edges and self.api.objects(PODS)
        return super().next_change() or (self._edges[0][0] if is_waiting else None)

    def pod_of(self, number: int, raw: Raw) -> Raw:
        owner = {"kind": "JobSet", "name": self.group(number), "uid": str(number), "controller": True}
        return raw | {"metadata": raw["metadata"] | {"ownerReferences": [owner]}}

    def _interrupt(self, nodes: list[str]) -> None:
        self.settle()
        hit = (
            [raw["metadata"] for raw in self.api.objects(PODS) if raw["spec"].get("nodeName") in nodes] if nodes else []
        )
        numbers = sorted({int(each["ownerReferences"][0]["uid"]) for each in hit})
        for each in hit:
            self.api.delete(PODS, each["namespace"], each["name"])
        for number in numbers:
            self.saving[number].interruptions += 1
            self.saving[number].is_struck = True
            self.stop(number)
            self.delete_pods(number)
        self.settle()
        for number in numbers:
            self.make_pods(number)


def replay_faults(
    faults: Sequence[Fault],
    recovery: Recovery,
    nodes: Sequence[TraceNode],
    jobs: Sequence[TraceJob],
    config: Config,
    *,
    seed: int,
    on_arrival: Callable[[], None] = lambda: None,
) -> Measured:
    replay = FaultReplay(nodes, jobs, config, seed, faults, recovery)
    if faults and max(each.end for each in faults) < replay.origin:
        raise InputError("every fault is over before the first job is submitted; give both logs the same clock")
    replay.play(on_arrival)
    ended = [(course, course.job.members * course.job.gpus) for course in replay.saving if course.will_end]
    spent = sum(gpus * (course.runs[-1].end - course.runs[0].start) for course, gpus in ended)
    figures = {
        "interruptions": sum(course.interruptions for course in replay.saving),
        "usefulPercent": 100 * sum(gpus * course.job.duration for course, gpus in ended) / spent if spent else 100,
        "gpuHoursWaitingAgain": sum(gpus * course.waited_for_room for course, gpus in ended) / 3600,
    }
    usual = measure_jobs(nodes, replay.courses)
    return usual._replace(figures=figures | usual.figures)
