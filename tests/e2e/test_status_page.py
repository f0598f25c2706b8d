"""The page in a browser, behind two real schedulers of which one leads."""

import pytest

from extender.offline.objects import node, pod
from tests.kit.harness.chart import NAMESPACE
from tests.kit.harness.processes import free_port
from tests.needs import unavailable
from tests.server.browser import Page, chromium
from tests.server.clusters import gang


def start_replica(cluster, hostname):
    """As a pod of the chart has them: Gangway follows the Lease of the scheduler on its own host."""
    port = free_port()
    config = cluster.scheduler_config(port=port, elect=True)
    config["leaderElection"] |= {"leaseDuration": "8s", "renewDeadline": "6s", "retryPeriod": "1s"}
    lease = f"--lease={NAMESPACE}/{config['leaderElection']['resourceName']}"
    gangway = cluster.start_gangway(flags=[lease], port=port, hostname=hostname)
    return gangway, cluster.start_scheduler(config, hostname=hostname, wait=False)


@pytest.mark.one_version
async def test_the_page_follows_a_change_of_leader(cluster, tmp_path):
    if not cluster.plane.isolated:
        unavailable("giving each replica a host name needs Linux namespaces")
    cluster.api.create_all([node("n1", 4), node("n2", 4), pod("busy", 4, nodeName="n2")])
    first, its_scheduler = start_replica(cluster, "first")
    cluster.wait_until(lambda: first.metric("gangway_leader"), "the first replica leads")
    second, _ = start_replica(cluster, "second")
    cluster.api.create_all([*gang("a", 2, 4), pod("lone", 8)])

    with chromium(tmp_path) as driver:
        page = Page(driver)
        await page.open(f"{first.status_url}/#gang=default/a&node=n2")
        await page.shows(".gang .opened", "8 needed, 4 free")
        await page.shows(".node-details", "default/busy")
        await page.shows(".pods", "default/lone")
        first_tab = driver.current_window_handle

        driver.switch_to.new_window("window")
        await page.open(f"{second.status_url}/#gang=default/a")
        await page.shows(".notice", "Standby")
        await page.shows("#waiting-totals", "gangs waiting \N{EN DASH}")

        its_scheduler.stop()
        await page.shows("#condition", "Scheduling")
        await page.shows(".gang .opened", "8 needed, 4 free")
        cluster.api.delete("pods", "busy")
        await page.shows(".gang .row", "2 of 2 bound")
        assert await page.texts(".planned") == ["n1", "n2"]

        driver.switch_to.window(first_tab)
        await page.shows(".notice", "Standby")
        await page.shows(".node-details", "default/a-")
        assert await page.texts(".item") == [] and page.complaints() == []
