"""Racks, and gangs whose pods have ranks."""

from extender.memory.objects import node, pod

RACK, BLOCK = "nvidia.com/gpu.clique", "cloud.google.com/gce-topology-block"
INDEX = "batch.kubernetes.io/job-completion-index"
SEGMENT_SIZE, SEGMENT_TOPOLOGY = "gangway.dev/segment-size", "gangway.dev/segment-topology"


def in_segments(size, level=RACK):
    return {SEGMENT_SIZE: str(size), SEGMENT_TOPOLOGY: level}


def rack_nodes(gpus=4, **sizes):
    """A rack's first letter is its block. Its nodes do not follow each other, as they would not in a real list."""
    return [
        node(f"{rack}-{number}", gpus, labels={RACK: rack, BLOCK: rack[0]})
        for number in range(max(sizes.values()))
        for rack, size in sizes.items()
        if number < size
    ]


def ranked(group, rank, gpus=4, *, labels=None, **options):
    return pod(f"{group}-{rank}", gpus, group=group, labels={INDEX: str(rank)} | (labels or {}), **options)


def job_set_pod(name, job, index, gpus=4, **options):
    """Of the replicated job `workers`."""
    own = {"jobset-name": name, "replicatedjob-name": "workers", "job-index": str(job)}
    labels = {f"jobset.sigs.k8s.io/{key}": value for key, value in own.items()} | {INDEX: str(index)}
    return pod(f"{name}-workers-{job}-{index}", gpus, labels=labels, **options)
