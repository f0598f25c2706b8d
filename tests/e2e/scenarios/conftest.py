import contextlib

import pytest

from tests.e2e.scenarios.stage import Stage
from tests.kit.harness import chart


def pytest_configure(config):
    config.addinivalue_line("markers", "serving(config, proxied): how the `stage` fixture runs Gangway")


@pytest.fixture(scope="module")
def shared_stage(control_plane):
    with contextlib.closing(Stage(control_plane)) as stage:
        yield stage
    stage.strike()


@pytest.fixture
def stage(shared_stage, request):
    """An empty cluster with Gangway and the scheduler running. The marker `serving` gives Stage.serve's arguments."""
    marker = request.node.get_closest_marker("serving", pytest.mark.serving.mark)
    shared_stage.serve(*marker.args, **marker.kwargs)
    yield shared_stage
    shared_stage.clear()


@pytest.fixture(scope="module")
def quota_crd(shared_stage):
    api = shared_stage.api
    api.create(chart.elastic_quota_crd())
    made, api.created[:] = api.created[:], []  # they outlast each test
    yield
    api.created += made
