"""Seeded random clusters, pods and gangs, as raw objects that every supported API server accepts.

    draw = RandomCluster(seed)
    pods = [draw.pod(f"pod-{number}") for number in range(20)]
    members = draw.gang("job")

`draw.objects` then holds everything else: nodes, running pods, and the storage of all the pods. Objects show the state
they are meant to be in (a phase, a deletionTimestamp), which `differential.loading` brings about on a real server.
"""

from tests.kit.generator.cluster import RandomCluster
from tests.kit.generator.traits import PLACEMENT_TRAITS, TRAITS, VOLUME_TRAITS

__all__ = ["PLACEMENT_TRAITS", "TRAITS", "VOLUME_TRAITS", "RandomCluster"]
