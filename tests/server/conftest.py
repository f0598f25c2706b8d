import pytest

from extender.offline.objects import node
from tests.server.rig import rig_of


@pytest.fixture
async def rig():
    async with rig_of(node("cpu"), node("n1", 4), node("n2", 4)) as rig:
        yield rig
        assert not rig.service.failure
