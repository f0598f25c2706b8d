"""The page in a browser, behind two real schedulers of which one leads."""

import contextlib
import re

import pytest

from extender.memory.objects import node, pod
from tests.kit.harness.replicas import Replica
from tests.needs import unavailable
from tests.server.browser import Page, chromium
from tests.server.clusters import gang


@pytest.fixture
def replica(cluster):
    if not cluster.plane.isolated:
        unavailable("giving each replica a host name needs Linux namespaces")
    with contextlib.ExitStack() as stack:
        yield lambda name: stack.enter_context(contextlib.closing(Replica(cluster, name)))


@pytest.mark.one_version
async def test_the_page_follows_a_change_of_leader(cluster, replica, tmp_path):
    cluster.api.create_all([node("n1", 4), node("n2", 4), pod("busy", 4, nodeName="n2")])
    first = replica("first")
    cluster.wait_until(lambda: first.leads, "the first replica leads")
    second = replica("second")
    cluster.api.create_all([*gang("a", 2, 4), pod("lone", 8)])

    with chromium(tmp_path) as driver:
        page = Page(driver)
        await page.open(f"{first.gangway.status_url}/#gang=default/a&node=n2")
        await page.shows(".gang .opened", "8 needed, 4 free")
        await page.shows(".node-details", "default/busy")
        await page.shows(".pods", "default/lone")
        first_tab = driver.current_window_handle

        second.gangway.wait_ready()
        driver.switch_to.new_window("window")
        await page.open(f"{second.gangway.status_url}/#gang=default/a")
        await page.shows(".notice", "Standby")
        await page.shows("#waiting-totals", "gangs waiting \N{EN DASH}")

        first.scheduler.stop()
        await page.shows("#condition", "Scheduling")
        await page.shows(".gang .opened", "8 needed, 4 free")
        cluster.api.delete("pods", "busy")
        await page.shows(".gang .row", "2 of 2 bound")
        assert await page.texts(".planned") == ["n1", "n2"]

        driver.switch_to.window(first_tab)
        await page.shows(".notice", "Standby")
        await page.shows(".node-details", "default/a-")
        assert await page.texts(".item") == []
        # The leader may step down after it has listed the gang, and before it is asked for the details.
        assert [each for each in page.complaints() if not re.search(r"/gangs/\w+ .* 404 ", each)] == []
