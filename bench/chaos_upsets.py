"""What `bench.chaos` does to the leader's processes.

Each upset is a generator that the run advances once a tick, so that jobs come and go while it lasts.
"""

import itertools
import signal
import time

from tests.kit.harness import faults

LEASE_SECONDS = 9
PAUSE_SECONDS = LEASE_SECONDS + 4
THROTTLE_SECONDS = 6  # after the leader is told to stop
COMMIT_WAIT_SECONDS = 10


def draw_upsets(kills, pauses, handovers, chance):
    ways_to_kill = itertools.cycle((kill_in_a_commit, kill, kill_in_a_commit, kill, kill_the_scheduler))
    upsets = [*itertools.islice(ways_to_kill, kills), *[pause] * pauses, *[hand_over] * handovers]
    chance.shuffle(upsets)
    return upsets


def kill(run, leader):
    leader.gangway.kill()
    run.done["kills of Gangway"] += 1
    yield


def kill_the_scheduler(run, leader):
    leader.scheduler.kill()
    run.done["kills of the scheduler"] += 1
    yield


def kill_in_a_commit(run, leader):
    """Its Bindings arrive after the next process has begun to give room away."""
    rule = yield from _spoil_a_commit(run, leader, faults.deliver_late, "kills")
    yield from kill(run, leader)
    while not run.leader():
        yield
    yield from _wait(1)
    rule.lift()


def pause(run, leader):
    """The whole replica is frozen, with Bindings on their way, until after its Lease has run out."""
    rule = yield from _spoil_a_commit(run, leader, faults.deliver_late, "pauses")
    for process in (leader.gangway, leader.scheduler):
        process.pause()
    yield from _wait(PAUSE_SECONDS)
    rule.lift()
    for process in (leader.gangway, leader.scheduler):
        process.resume()
    run.done["pauses"] += 1


def hand_over(run, leader):
    """A clean stop, in the order of a rollout, while every Binding of the leader is answered with 429."""
    rule = yield from _spoil_a_commit(run, leader, faults.status(429), "handovers")
    leader.scheduler.stop()
    leader.gangway.send(signal.SIGTERM)
    yield from _wait(THROTTLE_SECONDS)
    rule.lift()
    run.done["handovers"] += 1


def _spoil_a_commit(run, leader, fault, upsets):
    rule = leader.proxy.inject(fault, "POST", "/job-.*/binding$", skip=run.chance.randrange(2), times=None)
    for _ in _wait(COMMIT_WAIT_SECONDS):
        if rule.hits:
            run.done[f"{upsets} with Bindings in flight"] += 1
            break
        yield
    return rule


def _wait(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        yield
