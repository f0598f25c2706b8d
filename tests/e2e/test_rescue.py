"""Volumes whose hostnames are not all node names. 1.29 fails their pods before it calls any extender."""

import re
import shlex
from functools import partial

from extender.memory.objects import node, pod, pod_group
from tests.explain.rig import gangway, local_volume
from tests.kit.builders.constraints import mounting

HOSTS = {"one-is-gone": ["gone", "n1"], "label-differs": ["host-2"]}
NODES = {"one-is-gone": "n1", "label-differs": "n2"}


def test_pods_reach_their_volumes(cluster):
    api = cluster.api
    api.create_all([node("n0", 4), node("n1", 4), node("n2", 4, labels={"kubernetes.io/hostname": "host-2"})])
    api.create_all(raw for name, hosts in HOSTS.items() for raw in local_volume(name, hosts))
    cluster.start()
    members = {f"member-{name}": NODES[name] for name in HOSTS}

    api.create_all(pod(name, 1, volumes=mounting(name)) for name in HOSTS)
    api.create_all(pod(f"member-{name}", 1, group="a", volumes=mounting(name)) for name in HOSTS)
    for name in members:
        cluster.wait_refused(name)
    api.create(pod_group("a", 2))

    assert cluster.wait_bound(*HOSTS, *members) == NODES | members
    if cluster.plane.minor == 29:
        for name in (*HOSTS, *members):
            cluster.wait_until(lambda name=name: told(cluster, name), f"an event says how {name} was rescued")
        another_schedulers_pods_are_rescued_by_the_printed_remedy(cluster)


def told(cluster, name):
    events = cluster.events(name)
    failed = any("nodeinfo not found" in event["message"] for event in events)
    return failed and any(event["reason"] == "VolumeNodeNominated" for event in events)


def another_schedulers_pods_are_rescued_by_the_printed_remedy(cluster):
    cluster.start_stock_scheduler()
    for claim, wanted in NODES.items():
        name = f"theirs-{claim}"
        cluster.api.create(pod(name, scheduler="default-scheduler", volumes=mounting(claim)))
        cluster.wait_refused(name, "nodeinfo not found")

        printed = gangway("why", name, f"--kubeconfig={cluster.plane.kubeconfig}").stdout

        assert printed.startswith("VolumeHostNotNodeName: "), printed
        remedy = shlex.split(re.search(r"`kubectl (.*)`", printed)[1])
        assert cluster.wait_until(partial(bound_after, cluster, name, remedy), f"{name} is bound") == wanted


def bound_after(cluster, name, remedy):
    """An attempt that is failing at that very moment clears the nomination, so it may have to be made again."""
    raw = cluster.api.get("pods", name)
    if "nodeName" not in raw["spec"] and not raw["status"].get("nominatedNodeName"):
        cluster.plane.kubectl(*remedy, check=False)
    return raw["spec"].get("nodeName")
