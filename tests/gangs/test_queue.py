from dataclasses import dataclass

from extender.gangs.queue import PendingGangs


@dataclass(frozen=True)
class Waiting:
    rank: int


def queue_of(count):
    queue = PendingGangs()
    for rank in range(count):
        queue.add(Waiting(rank))
    return queue


def test_room_that_opens_pod_by_pod_is_offered_to_the_first_gang_each_time():
    queue = queue_of(2)
    for _ in range(16):
        queue.room_opened()
        assert queue.next().rank == 1
    assert (queue.next().rank, queue.busy) == (0, False)


def test_under_constant_churn_the_last_gang_is_reached_and_the_next_pass_is_in_order_again():
    queue, visits = queue_of(500), 1
    while queue.next().rank:
        queue.room_opened()
        visits += 1
        assert visits < 1100
    queue.add(Waiting(0))
    queue.room_opened()
    assert queue.next().rank == 499
