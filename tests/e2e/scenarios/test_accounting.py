"""Gangway counts devices as the scheduler does, whatever happens to its watch."""

import pytest

from extender.memory.objects import GPU, pod, pod_group
from tests.kit.harness import faults


@pytest.mark.one_version
def test_free_devices_are_not_summed_across_nodes(stage):
    stage.add_nodes(n1=4, n2=4, n3=4, n4=4)
    for name in ("n1", "n2", "n3", "n4"):
        stage.occupy(name, gpus=2)
    stage.submit("a", 2, 4)

    stage.wait_event("a", "Fragmented", "8 free, at most 2 on one node")
    stage.api.create(pod("small", 1))
    stage.wait_bound("small")


@pytest.mark.one_version
def test_a_relist_frees_the_devices_of_a_pod_that_was_replaced_unseen(stage):
    stage.add_nodes(n1=8)
    (name,) = stage.occupy("n1", gpus=8)
    stage.proxy.freeze_watches("/pods$")
    stage.delete(name)
    stage.api.create(pod(name, 8))
    stage.wait_refused(name, "InsufficientResource")

    expired = stage.inject(faults.gone, "WATCH", "/pods$")
    stage.proxy.cut_watches("/pods$")

    stage.wait_bound(name)
    assert expired.hits == 1
    assert stage.used("n1") == 8


@pytest.mark.one_version
def test_after_a_node_and_gangway_restart_exactly_what_was_free_is_free(stage):
    stage.add_nodes(n1=4)
    stage.occupy("n1", 3)
    stage.api.patch_status("nodes", "n1", {"allocatable": {GPU: "0"}})
    stage.wait_until(lambda: stage.devices()["n1"][GPU]["allocatable"] == 0, "the devices are gone")
    stage.api.patch_status("nodes", "n1", {"allocatable": {GPU: "4"}})

    stage.gangway.kill()
    slow_list = stage.inject(faults.stall, "GET", "/pods$", times=None)
    stage.gangway.start(wait=False)
    members = stage.submit("a", 2)
    stage.api.create_all([pod("x", 1), pod("y", 1)])
    stage.wait_refused("x", "NotReady")
    stage.stays_unbound("x", "y", *members)
    slow_list.lift()

    stage.wait_until(lambda: stage.placements().keys() & {"x", "y"}, "one pod is bound")
    stage.wait_reason("a", "NoRoom", "0 of 2 members fit")
    assert len(stage.placements()) == 4


def with_init_containers(raw, *containers):
    """Each is its number of GPUs, and whether it is a sidecar."""
    raw["spec"]["initContainers"] = [
        {"name": f"init{number}", "image": "pause", "resources": {"limits": {GPU: gpus}}}
        | ({"restartPolicy": "Always"} if sidecar else {})
        for number, (gpus, sidecar) in enumerate(containers)
    ]
    return raw


def test_sidecars_and_init_containers_count_as_they_do_in_the_scheduler(stage):
    """Each pod goes to a node of just its size: Gangway would refuse it if it counted more."""
    cases = {2: [(1, True)], 4: [(4, False)], 3: [(1, True), (2, False)]}
    for size, containers in cases.items():
        stage.add_nodes(**{f"n{size}": size})
        stage.api.create(with_init_containers(pod(f"p{size}", 1), *containers))
        assert stage.wait_bound(f"p{size}") == {f"p{size}": f"n{size}"}
        assert stage.used(f"n{size}") == size

    stage.delete("p3")
    stage.api.create(pod_group("a", 2))
    stage.api.create_all(with_init_containers(pod(name, 1, group="a"), *cases[2]) for name in ("a0", "a1"))
    stage.wait_reason("a", "NoRoom", "1 of 2 members fit")
    stage.stays_unbound("a0", "a1")
