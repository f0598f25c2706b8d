"""A real kube-scheduler judges random pods and gangs. `python -m bench.differential` is the longer run."""

import contextlib

import pytest
import yaml

from tests.kit import reference
from tests.kit.differential import pods
from tests.kit.differential.gangs import GangTrials
from tests.kit.differential.plane import launch_with_gates
from tests.kit.differential.probe import Probe
from tests.kit.generator import TRAITS, gates_for, traits_for
from tests.kit.generator.traits import CLAIM_TRAITS
from tests.kit.harness import Cluster

GANG_SEEDS = (3, 17, 27, 39)  # affinity, spread and volumes; placed however the bare scheduler breaks its ties
NEWER_GANG_SEEDS = (39, 166, 97)  # the same for declared features, required drivers and tainted devices
CLAIM_GANG_SEEDS = (10, 11)  # the same for sets of devices, shares and partitions
NEWER_FILTERS = {"NodeDeclaredFeatures", "DynamicResources"}


@pytest.fixture(scope="module")
def plane(control_plane):
    if not gates_for(control_plane.minor):
        yield control_plane
        return
    with launch_with_gates() as first:
        yield first.plane


@pytest.fixture(scope="module")
def probe(plane):
    with contextlib.closing(Cluster(plane)) as cluster, contextlib.closing(Probe(cluster)) as probe:
        yield probe
    cluster.empty()


@pytest.fixture(scope="module")
def comparison(probe):
    return pods.compare(probe, range(len(traits_for(probe.minor))))  # each trait leads in one cluster


def assert_agreement(probe, disagreements):
    __tracebackhide__ = True
    if disagreements:
        listed = ", ".join(map(str, disagreements))
        pytest.fail(f"{listed}\n{pods.explain(probe, disagreements[0])}", pytrace=False)


def test_every_filter_decides_some_case(probe, comparison):
    counts = comparison.counts
    assert comparison.sole_refusals.keys() == reference.FILTERS.keys() - (NEWER_FILTERS if probe.minor < 36 else set())
    assert 0.2 < counts["feasible"] / counts["nodes"] < 0.8
    assert len(comparison.errors) < 0.02 * counts["pods"], comparison.errors


def test_the_reference_agrees_with_the_scheduler(probe, comparison):
    assert_agreement(probe, comparison.against("the reference"))


def test_gangway_agrees_with_the_scheduler(probe, comparison):
    assert_agreement(probe, comparison.against("Gangway"))


@pytest.mark.one_version
def test_a_disagreement_is_shrunk_to_its_cause(probe, monkeypatch):
    def blind_to_ports(pending, objects, minor):
        refusals = [reference.refusals(pod, objects, minor) for pod in pending]
        return [{node for node, filters in each.items() if set(filters) <= {"NodePorts"}} for each in refusals]

    monkeypatch.setattr(pods, "SIDES", {"a faulty side": blind_to_ports})
    disagreement, *_ = pods.compare(probe, [list(TRAITS).index("host-ports")]).disagreements

    shown = [raw["kind"] for raw in yaml.safe_load_all(pods.explain(probe, disagreement))]
    assert sorted(kind for kind in shown if kind not in ("Namespace", "RuntimeClass")) == ["Node", "Pod", "Pod"]


def test_gangs_that_the_bare_scheduler_can_place_start(cluster):
    judge = GangTrials(cluster, patience=30)
    cases = [(seed, TRAITS) for seed in GANG_SEEDS]
    if cluster.plane.minor >= 36:
        newer = tuple(name for name in traits_for(36) if name not in CLAIM_TRAITS)
        cases += [(seed, newer) for seed in NEWER_GANG_SEEDS] + [(seed, CLAIM_TRAITS) for seed in CLAIM_GANG_SEEDS]
    for seed, traits in cases:
        trials = judge.run(seed, traits=traits)
        assert trials, f"the bare scheduler could not place the gang of seed {seed}"
        for trial in trials:
            assert trial.seconds is not None, trial.account
