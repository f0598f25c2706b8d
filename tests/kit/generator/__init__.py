"""Seeded random clusters, pods and gangs, as raw objects that every supported API server accepts.

    draw = RandomCluster(seed)
    pods = [draw.pod(f"pod-{number}") for number in range(20)]
    members = draw.gang("job")

`RandomCluster(seed, traits_for(minor))` adds what only a newer API server accepts, with the gates `gates_for(minor)`.

`draw.objects` then holds everything else: nodes, running pods, and the storage of all the pods. Objects show the state
they are meant to be in (a phase, a deletionTimestamp), which `differential.loading` brings about on a real server.
"""

from tests.kit.generator.cluster import RandomCluster
from tests.kit.generator.traits import PLACEMENT_TRAITS, TRAITS, VOLUME_TRAITS, gates_for, traits_for

__all__ = ["PLACEMENT_TRAITS", "TRAITS", "VOLUME_TRAITS", "RandomCluster", "gates_for", "traits_for"]
