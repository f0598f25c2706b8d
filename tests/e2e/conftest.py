"""Fixtures over the harness, whose docstring shows how to write a test."""

import contextlib
from pathlib import Path

import pytest

from tests.kit.harness import Cluster, launch
from tests.needs import skip_without_programs


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """These tests go last, because the run has no network once a control plane has started."""
    items.sort(key=lambda item: Path(__file__).parent in item.path.parents)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and report.when == "call":
        for value in getattr(item, "funcargs", {}).values():
            if isinstance(value, Cluster):
                report.sections.append((f"Kubernetes {value.plane.version}", value.describe()))
    return report


@pytest.fixture(scope="session")
def control_plane():
    with skip_without_programs(), launch() as first:
        yield first.plane


@pytest.fixture(scope="module")
def plane(control_plane):
    """The shared control plane. A module that needs other flags has a fixture of this name."""
    return control_plane


@pytest.fixture
def cluster(plane):
    """That control plane, empty, with the CRDs of PodGroups and Reservations."""
    with contextlib.closing(Cluster(plane)) as cluster:
        yield cluster
    cluster.empty()


@pytest.fixture
def own_cluster():
    """A control plane for this test alone, with no CRD."""
    with skip_without_programs(), launch(crd=False) as cluster:
        yield cluster
