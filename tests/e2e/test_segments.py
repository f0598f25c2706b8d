"""Segments behind the real scheduler. The pods are made as JobSet's controller would label them."""

import random
from itertools import groupby

from extender.memory.objects import pod, pod_group
from extender.objects import kinds
from tests.e2e.scenarios.stage import URGENT, urgent_class
from tests.e2e.scenarios.test_dialects import crd
from tests.kit.builders.operators import job_set
from tests.kit.builders.segments import RACK, in_segments, job_set_pod, rack_nodes

NAMES = [f"train-workers-{rank // 8}-{rank % 8}" for rank in range(64)]


def racks_by_rank(cluster, names):
    placed = cluster.wait_bound(*names)
    return [(rack, len(list(run))) for rack, run in groupby(placed[name].partition("-")[0] for name in names)]


def test_a_job_set_starts_in_rank_order_and_gives_back_its_highest_segment(cluster):
    api = cluster.api
    api.create(crd(kinds.JOB_SETS, {}))
    api.create(urgent_class())
    api.in_parallel(api.create, rack_nodes(x1=18, x2=18, y1=18, y2=18, z1=12, z2=12, z3=12))
    cluster.start()
    workers = {"name": "workers", "replicas": 8, "template": {"spec": {"parallelism": 8, "completions": 8}}}
    api.create(job_set(workers, name="train"))
    pods = [job_set_pod("train", rank // 8, rank % 8, terminationGracePeriodSeconds=0) for rank in range(64)]
    for raw in pods:
        raw["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = "train"
    api.in_parallel(api.create, random.Random(1).sample(pods, 64))

    api.create(pod_group("train", 32, annotations=in_segments(16)))

    assert racks_by_rank(cluster, NAMES) in [
        [(rack, 16) for rack in (*first, *second)]
        for one in (("x1", "x2"), ("x2", "x1"))
        for other in (("y1", "y2"), ("y2", "y1"))
        for first, second in ((one, other), (other, one))
    ]
    highest = cluster.placements()[NAMES[-1]].partition("-")[0]

    urgent = [pod(f"urgent-{number}", 4, group="urgent", **URGENT) for number in range(16)]
    api.in_parallel(api.create, [pod_group("urgent", 16, annotations={"gangway.dev/required-topology": RACK}), *urgent])

    assert racks_by_rank(cluster, [f"urgent-{number}" for number in range(16)]) == [(highest, 16)]
    assert sorted(name for name in cluster.placements() if name.startswith("train")) == sorted(NAMES[:48])
