import orjson
import pytest

from tests.explain.rig import Installation
from tests.kit.zones import reader_in


@pytest.fixture
def installation():
    return Installation()


@pytest.fixture
def saved(tmp_path):
    """Saves a snapshot, and gives the flag that opens it."""

    def save(snapshot):
        path = tmp_path / "snapshot.json"
        path.write_bytes(orjson.dumps(snapshot.as_document()))
        return f"--snapshot={path}"

    return save


@pytest.fixture
def in_tokyo():
    with reader_in("JST-9"):
        yield
