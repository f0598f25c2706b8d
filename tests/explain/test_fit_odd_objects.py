"""With any one field missing or empty, in the file or in the cluster, `fit` answers or names the fault."""

import copy
import random

import pytest
import yaml

from extender.memory.objects import node, pod_group
from tests.explain.admissions import GPUS, LOCKED_DOWN, ROWS, SIDECAR, cpu, of_class
from tests.explain.fitting import fit, limit_range, named, namespace, quota, runtime_class, storage_class, workload
from tests.explain.rig import REQUIRED, claim, local_volume, priority_class, running
from tests.explain.test_fit_operators import EXAMPLES

TERM = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"of": "w"}}, "matchLabelKeys": ["a"]}
ZONES = [{"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]}]
STATEFUL = workload(
    "StatefulSet",
    "w",
    1,
    size=2,
    group="g",
    labels={"a": "1"},
    spec={"volumeClaimTemplates": [claim("data", storageClassName="fast")], "ordinals": {"start": 1}},
    runtimeClassName="vm",
    initContainers=[SIDECAR | {"securityContext": LOCKED_DOWN, "ports": [{"containerPort": 1}]}],
    affinity={"podAffinity": {REQUIRED: [TERM]}},
    volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim("")["spec"]}}}],
)
BESIDE = [
    pod_group("g", 2),
    namespace(labels={"pod-security.kubernetes.io/enforce": "baseline"}),
    limit_range(default=cpu(2), min=cpu("1m"), maxLimitRequestRatio=cpu(9)),
    quota({GPUS: "9", "cpu": "99"}, {}, scopeSelector=of_class("high")),
    runtime_class(cpu(1), nodeSelector={"zone": "a"}, tolerations=[{"operator": "Exists"}]),
    priority_class("high", 1) | {"globalDefault": True},
    storage_class("fast", default=True, allowedTopologies=ZONES),
    named("v1", "PersistentVolume", "free", spec={"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"]}),
    *local_volume("kept", ["n1"]),
    running("w-1", 1, "n1"),
]


def places(value, depth=0):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        if depth > 1 or (depth == 1 and key not in ("kind", "apiVersion", "metadata")):
            yield value, key
        yield from places(value[key], depth + 1) if key != "metadata" or depth > 1 else ()


def hollowed(objects, rng):
    objects = copy.deepcopy(objects)
    holder, key = rng.choice(list(places(objects)))
    holder[key] = type(holder[key])()
    if rng.random() < 0.6 or holder[key] == "":
        del holder[key]
    return objects


@pytest.mark.parametrize("seed", range(3))
def test_odd_objects_give_no_traceback(saved, seed):
    rng, nodes, exit_codes = random.Random(seed), [node("n1", 4, labels={"zone": "a"})], set()
    for _ in range(25):
        other = rng.choice([each.manifest for each in ROWS.values()])
        in_file = rng.random() < 0.5
        beside = hollowed(BESIDE, rng)
        manifests = hollowed([STATEFUL, other], rng) + beside[:-1] * in_file
        result = fit(saved, manifests, *nodes, *(() if in_file else beside[: rng.choice([-1, None])]))
        assert result.exit_code < 2 or result.stderr.splitlines()[-1].startswith("Error: -: ")
        exit_codes.add(result.exit_code)
    assert 1 in exit_codes


@pytest.mark.parametrize("example", sorted(EXAMPLES.iterdir()), ids=lambda path: path.stem)
def test_an_odd_example_gives_no_traceback(saved, example):
    rng, manifests = random.Random(0), list(yaml.safe_load_all(example.read_text()))
    for _ in range(4):
        result = fit(saved, hollowed(manifests, rng))
        assert result.exit_code < 2 or result.stderr.splitlines()[-1].startswith("Error: -: ")
