import random
from collections import Counter

from extender.cluster.state import Cluster
from extender.gangs.lone import LonePods
from extender.gangs.queue import ByAge, WaitingQueue
from extender.ledger.holds import Rank, Standing, Tier
from extender.memory.objects import pod
from extender.objects.pods import parse_pod


def waiter(age, team="a", priority=0):
    alone = LonePods(Cluster(), [parse_pod(pod("p", namespace=team))])
    alone.rank = Rank(Tier(False, Standing.ORDINARY, priority), (age, 0))
    return alone


def queue_of(count):
    queue = WaitingQueue()
    for age in range(count):
        queue.add(waiter(age))
    return queue


def next_age(queue):
    return queue.next().rank.seniority[0]


def test_room_that_opens_pod_by_pod_is_offered_to_the_first_gang_each_time():
    queue = queue_of(2)
    for _ in range(16):
        queue.room_opened()
        assert next_age(queue) == 1
    assert (next_age(queue), queue.busy) == (0, False)


def test_under_constant_churn_the_last_gang_is_reached_and_the_next_pass_is_in_order_again():
    queue, visits = queue_of(500), 1
    while next_age(queue):
        queue.room_opened()
        visits += 1
        assert visits < 1100
    queue.add(waiter(0))
    queue.room_opened()
    assert next_age(queue) == 499


class ByCount(ByAge):
    def __init__(self):
        self.given = Counter()

    def team_of(self, pod):
        return pod.namespace

    def load(self, team):
        return (self.given[team],)


def test_each_visit_is_to_the_best_of_those_still_due_while_loads_rise_and_waiters_come_and_go():
    dice, order = random.Random(1), ByCount()
    queue, due = WaitingQueue(order), []
    for age in dice.sample(range(3000), 3000):
        match dice.choice(["add", "add", "add", "visit", "visit", "discard", "charge"]):
            case "add":
                due.append(waiter(age, dice.choice("abcdefg"), dice.choice([0, 0, 1])))
                queue.add(due[-1])
            case "discard" if due:
                queue.discard(due.pop(dice.randrange(len(due))))
            case "charge":
                order.given[dice.choice("abcdefg")] += 1
            case "visit" if due:
                due.sort(key=lambda it: (it.rank.tier.priority, -order.given[it.example.namespace], it.rank.seniority))
                assert queue.next() is due.pop()
