"""Compares the real scheduler's feasible nodes with those of Gangway and of the reference, pod by pod."""

from collections import Counter
from dataclasses import dataclass, field

import orjson
import yaml

from tests.kit import reference
from tests.kit.differential.gangway_side import gangway_feasible
from tests.kit.differential.in_memory import PODS_A_CLUSTER
from tests.kit.differential.loading import key_of
from tests.kit.differential.probe import SCHEDULER
from tests.kit.generator import RandomCluster, traits_for


def reference_feasible(pods, objects, minor):
    return [reference.feasible(pod, objects, minor) for pod in pods]


SIDES = {"the reference": reference_feasible, "Gangway": gangway_feasible}


@dataclass
class Disagreement:
    seed: int
    side: str
    pod: dict  # as generated, like the objects
    objects: list
    by_version: bool  # on each node in dispute, the side gives another supported version's answer

    def __str__(self):
        return f"seed {self.seed} {self.pod['metadata']['name']}"


@dataclass
class Comparison:
    counts: Counter = field(default_factory=Counter)
    sole_refusals: Counter = field(default_factory=Counter)  # for each filter, how often it alone refused a node
    errors: list = field(default_factory=list)  # the scheduler's, for the pods that it gave no verdict on
    disagreements: list = field(default_factory=list)

    def against(self, side):
        return [each for each in self.disagreements if each.side == side]


def compare(probe, seeds, batch=PODS_A_CLUSTER, traits=()):
    """One cluster with `batch` pods for each seed."""
    result = Comparison()
    for seed in seeds:
        draw = RandomCluster(seed, traits or traits_for(probe.minor), scheduler=SCHEDULER)
        drawn = [draw.pod(f"pod-{number}") for number in range(batch)]
        objects, pods, verdicts = probe.judge(draw.objects, drawn)
        answers = {side: feasible(pods, objects, probe.minor) for side, feasible in SIDES.items()}
        for index, (pod, verdict) in enumerate(zip(pods, verdicts, strict=True)):
            if verdict.nodes is None:
                result.errors.append(f"seed {seed} {pod['metadata']['name']}: {verdict.message}")
                continue
            refusals = reference.refusals(pod, objects, probe.minor)
            result.counts.update(pods=1, fitting=bool(verdict.nodes), nodes=len(refusals), feasible=len(verdict.nodes))
            result.sole_refusals.update(filters[0] for filters in refusals.values() if len(filters) == 1)
            for side, answer in answers.items():
                if disputed := answer[index] ^ verdict.nodes:
                    oldest, newest = (reference.feasible(pod, objects, v) for v in (reference.OLDEST, reference.NEWEST))
                    by_version = disputed <= oldest ^ newest
                    result.disagreements.append(Disagreement(seed, side, drawn[index], draw.objects, by_version))
    return result


def explain(probe, disagreement):
    """The fewest objects that still show the disagreement, as YAML under what each side says of them."""
    pod, objects, feasible = disagreement.pod, disagreement.objects, SIDES[disagreement.side]

    def really_disagree(kept):
        stored, pods, (verdict,) = probe.judge(kept, [pod])
        return verdict.nodes is not None and verdict.nodes != feasible(pods, stored, probe.minor)[0]

    stored, pods, (verdict,) = probe.judge(objects, [pod])
    if verdict.nodes == feasible(pods, stored, probe.minor)[0]:
        return f"# {disagreement}: {disagreement.side} disagreed with the scheduler, but not when asked again\n"
    as_stored = {key_of(raw): raw for raw in stored}

    def disagrees_with_reference(kept):
        kept = [as_stored[key_of(raw)] for raw in kept]
        return feasible(pods, kept, probe.minor) != reference_feasible(pods, kept, probe.minor)

    # The reference answers at once, so it stands in for the scheduler as far as the scheduler bears it out.
    if disagrees_with_reference(objects) and really_disagree(kept := shrink(objects, disagrees_with_reference)):
        objects = kept
    else:
        objects = shrink(objects, really_disagree)
    stored, pods, (verdict,) = probe.judge(objects, [pod])
    return (
        f"# {disagreement}, on Kubernetes 1.{probe.minor}\n"
        f"# the scheduler offers {sorted(verdict.nodes or ())}: {verdict.message}\n"
        f"# {disagreement.side} allows {sorted(feasible(pods, stored, probe.minor)[0])}\n"
        f"# the reference's refusals: {reference.refusals(pods[0], stored, probe.minor)}\n"
    ) + as_yaml([pod, *objects])


def shrink(objects, still_fails):
    """Drop runs of objects, ever shorter ones, until no single object can go."""
    # An API server keeps its namespaces, and takes no pod whose RuntimeClass is missing.
    fixed = [raw for raw in objects if raw["kind"] in ("Namespace", "RuntimeClass")]
    kept = [raw for raw in objects if raw not in fixed]
    length = len(kept)
    while kept:
        length, before = max(length // 2, 1), len(kept)
        for start in reversed(range(0, len(kept), length)):
            fewer = kept[:start] + kept[start + length :]
            if any(raw["kind"] == "Node" for raw in fewer) and still_fails(fixed + fewer):
                kept = fewer
        if length == 1 and len(kept) == before:
            break
    return fixed + kept


def as_yaml(objects):
    # Through JSON, so that parts which objects share are not printed as aliases.
    return yaml.safe_dump_all(orjson.loads(orjson.dumps(objects)), sort_keys=False, default_flow_style=None, width=120)
