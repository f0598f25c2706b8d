"""Each cause of waiting that lies in a workload or its nodes, as data. It runs in memory and on a control plane."""

from typing import NamedTuple

from extender.memory.objects import GPU, node, pod, pod_group
from tests.explain.rig import claim, gang, local_volume, pinned, running
from tests.kit.builders.constraints import mounting


class Cause(NamedTuple):
    objects: list
    asked: dict  # what is asked about, and the code that has to come first
    words: tuple = ()  # to be found in each answer
    never: tuple = ()


def _with(raw, **metadata):
    return {**raw, "metadata": raw["metadata"] | metadata}


def _unhealthy(name, capacity, allocatable):
    raw = node(name, capacity)
    raw["status"]["allocatable"][GPU] = str(allocatable)
    return raw


_DAEMON_SET = [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1", "controller": True}]
AUTOSCALED = {"karpenter.sh/nodepool": "gpu"}
_GATE = [{"name": "example.com/quota"}]
_TAINT = [{"key": "repair", "effect": "NoSchedule"}]
_RACK = {"annotations": {"gangway.dev/required-topology": "rack"}}

CAUSES = {
    "a misspelled scheduler": Cause(
        [node("n1", 4), running("old", 1, "n1"), pod("p", 1, scheduler="gangwya")],
        {"pod/p": "NoSuchScheduler"},
        ("did you mean gangway?",),
    ),
    "members of two schedulers": Cause(
        [node("n1", 4), *gang("a", [1, 1], 3), pod("a3", 1, group="a", scheduler="other")],
        dict.fromkeys(("pod/a1", "pod/a3", "podgroup/a"), "MixedSchedulers"),
        ("other by a3",),
    ),
    "a gate": Cause(
        [node("n1", 4), pod("p", 1, schedulingGates=_GATE)], {"pod/p": "SchedulingGated"}, ("example.com/quota",)
    ),
    "a gate and a missing member": Cause(
        [node("n1", 4), *gang("a", [1], 3), pod("a2", 1, group="a", schedulingGates=_GATE)],
        {"pod/a1": "TooFewMembers", "pod/a2": "SchedulingGated", "podgroup/a": "TooFewMembers"},
        ("2 of 3 members exist", "example.com/quota"),
    ),
    "no PodGroup": Cause([node("n1", 4), pod("a1", 1, group="a")], {"pod/a1": "PodGroupMissing"}, ("default/a",)),
    "a PodGroup in another namespace": Cause(
        [node("n1", 4), pod_group("a", 1, namespace="team"), pod("a1", 1, group="a")],
        dict.fromkeys(("pod/a1", "podgroup/a"), "PodGroupInOtherNamespace"),
        ("is in namespace team",),
    ),
    "a launcher that comes only after its workers": Cause(
        [node("n1", 4), *gang("a", [2, 2], 3)],
        dict.fromkeys(("pod/a1", "podgroup/a"), "TooFewMembers"),
        ("2 of 3 members exist", "If an operator creates them only after", "More nodes would help: no"),
        never=(GPU,),
    ),
    "one member's missing claim": Cause(
        [node("n1", 4), *gang("a", [1, 1], 3), pod("a3", 1, group="a", volumes=mounting("lost"))],
        dict.fromkeys(("pod/a1", "pod/a2", "podgroup/a"), "MemberBlocked") | {"pod/a3": "ClaimMissing"},
        ("a3", "claim lost does not exist"),
    ),
    "one member's missing node": Cause(
        [node("n1", 4), *gang("a", [1, 1], 3), pod("a3", 1, group="a", affinity=pinned("gone"))],
        {"pod/a1": "MemberBlocked", "podgroup/a": "MemberBlocked", "pod/a3": "NodeMissing"},
        ("a3", "node gone, which does not exist"),
    ),
    "a DaemonSet's pod whose node is gone": Cause(
        [node("n1"), _with(pod("p", affinity=pinned("gone")), ownerReferences=_DAEMON_SET)],
        {"pod/p": "NodeMissing"},
        ("node gone, which does not exist", "Delete the pod"),
    ),
    "a volume on a host that is gone": Cause(
        [node("n1"), *local_volume("data", ["gone"]), pod("p", volumes=mounting("data"))],
        {"pod/p": "VolumeHostMissing"},
        ("host gone, which does not exist",),
    ),
    "a volume that has a node's name for its hostname": Cause(
        [
            node("n1", labels={"kubernetes.io/hostname": "host-1"}),
            *local_volume("data", ["n1"]),
            pod("p", volumes=mounting("data")),
        ],
        {"pod/p": "VolumeHostMissing"},
        ("hostname label is host-1",),
    ),
    "an unbound claim": Cause(
        [node("n1"), claim("data"), pod("p", volumes=mounting("data"))], {"pod/p": "ClaimUnbound"}, ("claim data",)
    ),
    "too few devices": Cause(
        [node("n1", 4), running("old", 1, "n1"), *gang("a", [1, 1, 1, 1])],
        dict.fromkeys(("pod/a1", "podgroup/a"), "NoRoom"),
        ("3 of 4 members fit", "4 needed, 3 free, 1 short", "More nodes would help: yes"),
        never=("Autoscaler",),
    ),
    "fragments": Cause(
        [
            *(node(f"n{number}", 4) for number in range(4)),
            *(running(f"old{number}", 2, f"n{number}") for number in range(4)),
            *gang("a", [4, 4]),
            pod("p", 4),
        ],
        dict.fromkeys(("podgroup/a", "pod/p"), "Fragmented"),
        ("8 free, at most 2 on one node",),
    ),
    "unhealthy devices": Cause(
        [_unhealthy("n1", 8, 6), running("old", 4, "n1"), pod("p", 4)], {"pod/p": "NoRoom"}, ("2 short", "2 unhealthy")
    ),
    "a funnel": Cause(
        [
            node("other-pool", 4),
            node("cordoned", 4, labels={"pool": "a"}, unschedulable=True),
            node("tainted", 4, labels={"pool": "a"}, taints=_TAINT),
            node("full", 4, labels={"pool": "a"}),
            running("old", 4, "full"),
            pod("p", 4, nodeSelector={"pool": "a"}),
        ],
        {"pod/p": "NoRoom"},
        ("Nodes: 4", "node selector", "(3 left)", "cordoned", "taint repair", f"too little free {GPU} (0 left)"),
    ),
    "a gang that can never fit": Cause(
        [node("n1", 8), *gang("b", [8, 8, 8])],
        {"podgroup/b": "NeverFits"},
        ("Lacks room for 2 x", "Waiting will not help", "More nodes would help: yes"),
    ),
    "a queue": Cause(
        [node("n1", 4), running("old", 4, "n1"), *gang("a", [2, 2]), *gang("b", [2, 2])],
        {"podgroup/b": "NoRoom"},
        ("place 2 in the queue", "Queued behind: default/a"),
    ),
    "a gang that no rack can take, where no autoscaler runs": Cause(
        [node("n1", 2, labels={"rack": "1"}), node("n2", 2, labels={"rack": "2"}), *gang("a", [2, 2], group=_RACK)],
        {"podgroup/a": "NeverFits"},
        ("no single rack",),
        never=("Autoscaler",),
    ),
}


def check(cause, ask):
    """`ask` gives what `why -v` prints for a target."""
    for target, code in cause.asked.items():
        text = ask(target)
        assert text.startswith(f"{code}: "), text
        assert [words for words in cause.words if words not in text] == [], text
        assert [words for words in cause.never if words in text] == [], text
