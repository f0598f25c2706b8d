import pytest

from extender.gangs.placeholders import guessed, remainder
from extender.memory.objects import GPU, pod
from extender.objects.pods import parse_pod
from extender.objects.quantity import amounts, as_requests
from extender.objects.shapes import shape_of


@pytest.mark.parametrize(
    ("first", "min_resources", "expected"),
    [
        ({"gpus": 8, "cpu": 1}, {GPU: 32, "cpu": 31}, [({GPU: 8, "cpu": 10_000}, 3)]),
        ({"cpu": 2}, {"cpu": 8}, [({"cpu": 2000}, 3)]),
        ({"cpu": 1}, {"cpu": 17, GPU: 4}, [({GPU: 1, "cpu": 4000}, 4)]),
        ({"gpus": 2}, {GPU: 5}, [({GPU: 2}, 1), ({GPU: 1}, 1)]),
        ({"gpus": 2}, {GPU: 2}, []),
    ],
)
def test_the_rest_is_cut_to_the_first_members_size(first, min_resources, expected):
    shape = shape_of(parse_pod(pod("first", **first)))
    cut = guessed(remainder(as_requests(amounts(min_resources)), [shape.requests]), shape)
    assert [(dict(piece.requests), count) for piece, count in cut.items()] == [
        (size | {"pods": 1}, n) for size, n in expected
    ]
