import pytest

from extender.memory.objects import GPU
from extender.objects.constraints import Constraints
from extender.objects.selectors import equalities
from extender.policies.mix import HALF_LIFE_PODS, MOST_BUCKETS, Mix


def observe(mix, times, *, gpus=1, cpu=4000, **constraints):
    for _ in range(times):
        mix.observe((("cpu", cpu), (GPU, gpus)), Constraints(**constraints))


def shares(mix, most=100):
    return {tuple(amount for _, amount in shape.requests): shape.share for shape in mix.shapes(most)}


def test_like_pods_make_one_shape_of_their_mean_size():
    mix = Mix()
    observe(mix, 1, cpu=4000)
    observe(mix, 2, cpu=4300, soft_terms=True)
    observe(mix, 1, cpu=8000)
    assert shares(mix) == {(4200, 1): 0.75, (8000, 1): 0.25}


def test_a_rare_large_pod_keeps_its_place_and_its_share():
    mix = Mix()
    for doublings, times in enumerate((60, 20, 19)):
        observe(mix, times, cpu=1000 << doublings)
    observe(mix, 1, gpus=8)
    assert shares(mix, 2) == pytest.approx({(1000, 1): 0.99, (4000, 8): 0.01})


def test_the_mix_follows_the_workload():
    mix = Mix()
    observe(mix, 1, gpus=3)
    observe(mix, HALF_LIFE_PODS - 1, gpus=1)
    observe(mix, 2 * HALF_LIFE_PODS, gpus=2)
    assert shares(mix) == pytest.approx({(4000, 1): 1 / 7, (4000, 2): 6 / 7}, abs=0.001)


def test_endless_variety_takes_bounded_room_and_spares_the_common_shape():
    mix = Mix()
    observe(mix, 10, cpu=9000)
    for number in range(3 * MOST_BUCKETS):
        observe(mix, 1, selector=equalities({"host": str(number)}))
    assert len(mix) <= MOST_BUCKETS
    assert list(shares(mix, 1)) == [(9000, 1)]
