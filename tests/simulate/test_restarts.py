"""Jobs that are evicted in a replay, on one node of two GPUs."""

import random
from itertools import pairwise

import pytest

from extender.config import Config
from extender.documents import InputError
from extender.simulate import job_replay
from extender.simulate.jobs import TraceJob
from extender.simulate.measures import measure_jobs
from extender.simulate.runs import Course
from extender.simulate.trace import TraceNode

NODES = [TraceNode(1, 1, 2)]


def job(submitted, duration, deadline=None, members=2, **more):
    return TraceJob("job", "team", members, 1, 0, 0, submitted, duration, deadline, **more)


def replay(*jobs):
    return job_replay.replay_jobs(NODES, jobs, Config(), seed=1)


@pytest.mark.parametrize(
    ("interruptible", "urgent_at", "wait"),
    [
        (True, [1000], 100 + 300),
        (True, [1000, 2000], 2 * (100 + 300)),
        (True, [1000, 1250], 100 + 150 + 100 + 300),  # the second comes during the restart
        (False, [1000], 1000 + 100),
        (False, [1000, 2000], 2000 + 100),
    ],
)
def test_an_interruptible_job_loses_its_restarts_and_any_other_its_runs(interruptible, urgent_at, wait):
    figures, curve = replay(job(0, 5000, interruptible=interruptible), *(job(at, 100, priority=9) for at in urgent_at))
    assert (figures["restarts"], figures["jobsNeverStarted"]) == (len(urgent_at), 0)
    assert figures["longestWaitSeconds"] == pytest.approx(wait, abs=2)
    assert figures["meanAllocated"] == pytest.approx(100, abs=0.1)
    area = sum(waiting * (until - since) for (since, waiting), (until, _) in pairwise(curve))
    assert (area, curve[-1][1]) == (pytest.approx(figures["meanWaitSeconds"] * (1 + len(urgent_at))), 0)


def test_a_job_is_evicted_whole_and_does_not_end_when_it_would_have():
    figures, _ = replay(job(0, 1100, interruptible=True), job(1000, 2000, members=1, priority=9))
    assert figures["longestWaitSeconds"] == pytest.approx(2000 + 300, abs=2)
    assert figures["meanAllocated"] == pytest.approx(100 * (2 * 1400 + 2000) / (2 * 3400), abs=0.1)


def test_an_evicted_job_is_told_of_its_next_start():
    figures, _ = replay(job(0, 900, 900), job(10, 5000, 5000), job(2000, 3000, 3000, priority=9))
    assert (figures["restarts"], figures["jobsToldBy"], figures["jobsLaterThanTold"]) == (1, 2, 0)


def test_what_is_told_is_judged_by_the_start_that_follows():
    course = Course(job(0, 1000))
    for by, start in ((100, 90), (500, 510)):
        course.tell(start - 20, certain=False)
        course.tell(by, certain=True)
        course.start(start)
        course.stop(start + 50)
    course.start(900)
    figures, _ = measure_jobs(NODES, [course])
    assert (figures["jobsToldBy"], figures["jobsLaterThanTold"]) == (2, 1)
    assert (figures["jobsToldAbout"], figures["p90AboutErrorSeconds"]) == (2, 20)


def test_a_replay_that_only_restarts_is_given_up(monkeypatch):
    monkeypatch.setattr(job_replay, "_MOST_STOPS_IN_VAIN", 0)
    with pytest.raises(InputError, match="in a row with no progress"):
        replay(job(0, 5000), job(1000, 100, priority=9))


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_at_random_every_job_does_all_its_work_in_room_that_exists(seed, monkeypatch):
    dice, courses = random.Random(seed), []
    monkeypatch.setattr(job_replay, "measure_jobs", lambda _, given: courses.extend(given))
    jobs = [
        job(dice.randrange(0, 20_000, 100), dice.choice([0, 100, 900, 4000]), dice.choice([None, 4000]))._replace(
            members=dice.randint(1, 6), interruptible=dice.random() < 0.5, priority=dice.randint(-1, 2)
        )
        for _ in range(40)
    ]
    job_replay.replay_jobs(NODES * 3, jobs, Config(), seed=seed)

    assert any(len(course.runs) > 1 for course in courses)
    for course in courses:
        assert sum(run.end - run.gains_from for run in course.runs) == pytest.approx(course.job.duration, abs=0.01)
    runs = [(course.job.members, run) for course in courses for run in course.runs]
    assert all(sum(gpus for gpus, run in runs if run.start <= each.start < run.end) <= 6 for _, each in runs)


def test_a_job_evicts_once_the_equal_that_was_in_its_way_has_ended():
    figures, _ = replay(job(0, 1000, members=1, priority=2), job(10, 9000, members=1), job(20, 100, priority=2))
    assert (figures["restarts"], round(figures["longestWaitSeconds"])) == (1, 1090)
