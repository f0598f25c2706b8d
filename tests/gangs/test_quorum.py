"""Who is missing and who is spare, checked against a plain count of every subset."""

import random
from itertools import combinations

import pytest

from extender.gangs.quorum import Quorum, RoleQuorum
from extender.memory.objects import pod
from extender.objects.pods import parse_pod


def member(number, role):
    raw = pod(f"p{number}", annotations={"gangway.dev/role": role})
    return parse_pod(raw | {"metadata": raw["metadata"] | {"uid": f"p{number}"}})


@pytest.mark.parametrize("seed", range(40))
def test_the_answers_are_those_of_trying_every_subset(seed):
    dice = random.Random(seed)
    roles = [dice.choice("aabc") for _ in range(6)]
    pods = [member(number, role) for number, role in enumerate(roles)]
    wanted = {role: dice.randint(0, roles.count(role)) for role in "ab"}
    minimum = dice.randint(max(1, sum(wanted.values())), 6)
    quorum = Quorum(
        minimum, 0, tuple(RoleQuorum(*each, 0) for each in wanted.items()), {it.uid: it.role for it in pods}
    )

    def enough(numbers):
        have = [roles[number] for number in numbers]
        return len(have) >= minimum and all(have.count(role) >= count for role, count in wanted.items())

    subsets = [set(some) for size in range(7) for some in combinations(range(6), size)]
    total, by_role = quorum.spare_among(pods)
    for some in subsets:
        uids, lost = [f"p{number}" for number in some], [pods[number] for number in set(range(6)) - some]
        fewest = min(len(more - some) for more in subsets if more >= some and enough(more))
        assert max(0, quorum.missing(uids)) == fewest
        assert quorum.met_by(uids) == quorum.kept_by([pods[number] for number in some]) == enough(some)
        of_role = [quorum.role_of(each) for each in lost]
        assert enough(some) == (len(lost) <= total and all(of_role.count(role) <= by_role[role] for role in by_role))
    assert quorum.spare(pods) == min(6 - len(some) for some in subsets if not enough(some)) - 1
