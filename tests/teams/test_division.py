"""The cases marked with a project's name are those of its own tests."""

import random
from types import SimpleNamespace

import pytest

from extender.teams.division import Want, divide, fair_shares
from extender.teams.team import NO_TERMS, Terms


def teams_with(**terms):
    return SimpleNamespace(terms_of=lambda team: terms.get(team, NO_TERMS))


def wants(demands, mins=None, weights=None, keeps=None):
    unset = [0] * len(demands)
    return list(map(Want, demands, mins or unset, keeps or unset, weights or [1] * len(demands)))


FOUR = ([5, 20, 40, 70], [10, 15, 20, 15])
CASES = {
    "Volcano, by weight": (12, wants([12, 12], weights=[1, 2]), [4, 8]),
    "Volcano, what one leaves": (12, wants([12, 2], weights=[1, 2]), [10, 2]),
    "KAI, enough for all": (15, wants([6, 6], [2, 2]), [6, 6]),
    "KAI, weights above min": (8, wants([6, 6], [2, 2], [1, 3]), [3, 5]),
    "KAI, largest remainder": (11, wants([10, 10], [2, 2], [1, 4]), [3, 8]),
    "KAI, a tie": (11, wants([6, 6], [2, 2]), [6, 5]),
    "KAI, no weight": (7, wants([5], [3], [0]), [3]),
    "KAI, idle mins": (10, wants([7, 2, 2], [5, 5, 5]), [6, 2, 2]),
    "KAI, mins above the cluster": (10, wants([5, 5, 5], [5, 5, 5]), [5, 5, 5]),
    "Koordinator": (100, wants(*FOUR, [40, 60, 50, 80]), [5, 20, 35, 40]),
    "Koordinator, no weight": (100, wants(*FOUR, [40, 60, 50, 0]), [5, 20, 40, 15]),
    "Koordinator, not lending": (100, wants(*FOUR, [40, 60, 50, 80], [10, 0, 0, 0]), [10, 20, 33, 37]),
}


@pytest.mark.parametrize("case", CASES)
def test_division(case):
    total, wanted, expected = CASES[case]
    assert divide(total, wanted) == expected


def test_max_cuts_the_demand():
    teams = teams_with(a=Terms(min={"gpu": 2}, max={"gpu": 5}), b=Terms(min={"gpu": 2}))
    assert fair_shares(teams, "gpu", 12, {"a": 6, "b": 6}) == {"a": 5, "b": 6}


def test_a_parents_share_is_divided_between_its_children_and_its_own_pods():
    teams = teams_with(a=Terms("p", weight=2), b=Terms("p"), p=Terms())
    assert fair_shares(teams, "gpu", 16, dict.fromkeys("abcp", 99)) == {"p": 8, "a": 4, "b": 2, "c": 8}


def test_no_room_is_left_over_while_somebody_wants_it_and_nobody_gets_more_than_it_wants():
    dice = random.Random(0)
    for _ in range(300):
        wanted = [Want(dice.randrange(20), dice.randrange(4), 0, dice.choice([0.1, 1, 3])) for _ in range(5)]
        given = divide(total := dice.randrange(15, 80), wanted)
        assert sum(given) == min(total, sum(each.demand for each in wanted))
        assert all(min(it.min, it.demand) <= got <= it.demand for it, got in zip(wanted, given, strict=True))
