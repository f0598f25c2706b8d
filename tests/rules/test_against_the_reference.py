"""Random pods and gangs, judged by the reference. `python -m bench.differential --in-memory` is the longer run."""

from collections import Counter

import pytest

from tests.kit.differential.in_memory import disputed_pods, judge_plan
from tests.kit.generator import traits_for
from tests.kit.reference import NEWEST, OLDEST


@pytest.mark.parametrize("minor", [OLDEST, NEWEST])
def test_a_pod_gets_the_same_nodes(minor):
    seeds = range(minor, minor + len(traits_for(minor, in_memory=True)))
    assert [each for seed in seeds for each in disputed_pods(seed, minor)] == []


@pytest.mark.parametrize("minor", [OLDEST, NEWEST])
def test_a_plan_holds_in_its_order_and_no_fit_is_true(minor):
    seeds = range(4 * len(traits_for(minor, in_memory=True)))
    answers, faults = zip(*(judge_plan(seed, minor) for seed in seeds), strict=True)
    assert [fault for fault in faults if fault] == []
    assert Counter(answers).keys() == {"Plan", "NoFit"}
