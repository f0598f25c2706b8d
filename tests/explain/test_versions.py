"""The commands judge by the rules of the scheduler's own version. A sidecar's host port counts only from 1.33 on."""

import pytest

from extender.memory.objects import node, pod
from tests.explain.fitting import fit
from tests.explain.rig import Installation, gang, gangway, running, snapshot_of

SERVER = {"name": "server", "image": "pause", "ports": [{"containerPort": 80, "hostPort": 80}]}
CLUSTER = (node("n1", 4), running("old", 1, "n1", initContainers=[SERVER | {"restartPolicy": "Always"}]))


def survey(server, scheduler):
    installation = Installation()
    installation.spec["containers"][0]["image"] = f"registry.k8s.io/kube-scheduler:{scheduler}"
    installation.version = server
    return installation.survey()


@pytest.mark.parametrize(
    ("server", "scheduler", "counts"),
    [
        ("v1.32.4", "v1.32.4", False),
        ("v1.34.3", "v1.34.3", True),
        ("v1.33.5", "v1.32.4", False),
        ("v1.32.4-eks-2d5f260", "custom", False),
        ("", "custom", True),
    ],
    ids=["old", "new", "a scheduler behind its server", "a tag that is no version", "neither known"],
)
def test_fit_and_why_follow_the_version_in_a_snapshot(saved, server, scheduler, counts):
    answer = fit(saved, [pod("p", containers=[SERVER])], *CLUSTER, survey=survey(server, scheduler))
    assert answer.answer["starts"] != counts

    waiting = gang("a", [0], containers=[SERVER])
    flag = saved(snapshot_of(*CLUSTER, *waiting, survey=survey(server, scheduler)))
    assert ("host port" in gangway("why", "podgroup/a", flag).stdout) == counts
