import pytest

from extender.memory.objects import node
from tests.server.browser import LAPTOP, Page, chromium
from tests.server.rig import rig_of


@pytest.fixture
async def rig():
    async with rig_of(node("cpu"), node("n1", 4), node("n2", 4)) as rig:
        yield rig
        assert not rig.service.failure


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def page(driver):
    driver.get("about:blank")
    page = Page(driver)
    page.resize(*LAPTOP)
    page.complaints()
    return page
