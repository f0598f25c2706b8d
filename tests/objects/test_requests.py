"""Quantities and requests, counted as the scheduler counts them."""

import pytest

from extender.objects.quantity import LARGEST_AMOUNT, amounts, format_amount, is_device, parse_quantity
from extender.objects.requests import pod_requests

GPU = "nvidia.com/gpu"


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "100m", 100), ("cpu", "1.", 1000), ("cpu", ".5", 500), ("cpu", "1n", 1), ("cpu", 0.1, 100),
        ("memory", "1.5Gi", 1536 << 20), ("memory", "129e6", 129_000_000), ("memory", "100m", 1),
        (GPU, "1k", 1000), (GPU, "1E3", 1000), (GPU, "+2", 2), (GPU, 4, 4),
        ("memory", "1E", LARGEST_AMOUNT), ("memory", "1e999999999", LARGEST_AMOUNT),
    ],
)  # fmt: skip
def test_quantities(resource, text, amount):
    assert amounts({resource: text}) == {resource: amount}


@pytest.mark.parametrize("text", ["", "1K", "1ki", "1 Gi", "Gi", "1.2.3", "٣", "0x10", "nan", True, None, [1]])
def test_what_is_not_a_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity"):
        parse_quantity(text)


def test_amounts_are_shown_in_their_usual_units():
    shown = [format_amount(*pair) for pair in [("cpu", 2000), ("cpu", 250), ("memory", 1536 << 20), (GPU, 2048)]]
    assert shown == ["2", "250m", "1.5Gi", "2048"]


def test_any_extended_resource_is_a_device():
    names = ["hygon.com/dcu", "rdma/hca", "cpu", "hugepages-2Mi", "kubernetes.io/batch-cpu"]
    assert [name for name in names if is_device(name)] == ["hygon.com/dcu", "rdma/hca"]


def container(amount, resource=GPU, field="requests", **more):
    return {"name": "main", "resources": {field: {resource: amount}}, **more}


def sidecar(amount):
    return container(amount, restartPolicy="Always")


@pytest.mark.parametrize(
    ("init", "expected"),
    [([sidecar(1)], 2), ([container(4)], 4), ([sidecar(1), container(2)], 3), ([container(2), sidecar(1)], 2)],
)
def test_sidecars_and_init_containers(init, expected):
    assert dict(pod_requests({"initContainers": init, "containers": [container(1)]}, {}))[GPU] == expected


def test_a_limit_stands_in_for_a_missing_request():
    assert dict(pod_requests({"containers": [container(2, field="limits")]}, {})) == {GPU: 2, "pods": 1}


def test_pod_level_requests_replace_cpu_but_not_devices_and_overhead_is_added():
    spec = {
        "containers": [container(1, "cpu"), container(1)],
        "resources": {"requests": {"cpu": "4", GPU: "8"}},
        "overhead": {"cpu": "100m"},
    }
    assert dict(pod_requests(spec, {})) == {"cpu": 4100, GPU: 1, "pods": 1}


@pytest.mark.parametrize(
    ("asked", "reason", "expected"), [(1, "", 2000), (4, "Deferred", 4000), (4, "Infeasible", 2000)]
)
def test_a_resize_counts_the_larger_of_spec_and_status_unless_it_is_infeasible(asked, reason, expected):
    status = {
        "containerStatuses": [container(2, "cpu")],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    assert dict(pod_requests({"containers": [container(asked, "cpu")]}, status))["cpu"] == expected


@pytest.mark.parametrize(("reason", "millis"), [("Infeasible", 1000), ("Deferred", 8000)])
def test_a_pod_level_resize_counts_unless_it_is_infeasible(reason, millis):
    spec = {"resources": {"requests": {"cpu": "8"}}, "containers": [{"name": "a"}]}
    status = {"resources": {"requests": {"cpu": "1"}}, "conditions": [{"type": "PodResizePending", "reason": reason}]}
    assert dict(pod_requests(spec, status))["cpu"] == millis
