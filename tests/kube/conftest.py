import pytest

from extender.kube.client import Client
from tests.kube.fake_api import FakeApi


@pytest.fixture
async def api():
    api = FakeApi()
    await api.start()
    yield api
    await api.stop()


@pytest.fixture
async def client(api, tmp_path):
    async with await Client.connect(api.write_kubeconfig(tmp_path / "kubeconfig")) as client:
        yield client
