import asyncio

import pytest
from selenium.webdriver import Keys

from extender.cluster.kinds import NODES, PODS
from extender.offline.objects import GPU, node, pod, pod_group
from tests.server.browser import Page, chromium
from tests.server.rig import rig_of

ZONE = "topology.kubernetes.io/zone"
MARKUP = '<img src=x onerror="document.title=1"><b id=injected>?#%'


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


@pytest.fixture
def page(driver):
    driver.get("about:blank")
    page = Page(driver)
    page.complaints()
    return page


def gang(name, size, gpus, **spec):
    return [pod_group(name, size), *(pod(f"{name}{n}", gpus, group=name, **spec) for n in range(1, size + 1))]


def small_cluster():
    sick = node("n2", 8, labels={ZONE: "west"})
    sick["status"]["allocatable"][GPU] = "6"
    nodes = [node("n1", 8, labels={ZONE: "east"}), sick, node("cpu")]
    return [*nodes, pod("busy", 5, nodeName="n2"), *gang("a", 2, 4, priority=1), *gang("b", 2, 3)]


async def test_it_shows_devices_the_queue_and_a_plan_and_asks_nobody_else(page):
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows("#condition", "Scheduling")
        assert await page.texts("#device-totals dl div") == ["used 5", "reserved 8", "free 1", "unhealthy 2"]
        assert await page.texts(".domain .row") == [
            "east 1 node 8 reserved, 0 free",
            "west 1 node 5 used, 1 free, 2 unhealthy",
        ]
        assert len(await page.texts("[data-key=n2] .unhealthy")) == 2
        reason = (await rig.get("/api/v1/gangs/default/b"))[1]["reason"]
        row = await page.shows(".gang", "default/b")
        assert "Queued" in row and reason["code"] in row and reason["text"][-20:] in row

        await page.click("[data-gang='default/a']")
        await page.shows("caption", "2 places on 1 node")
        assert await page.texts("td:nth-child(-n+3)") == ["a1", "n1", "reserved", "a2", "n1", "reserved"]
        assert await page.texts(".planned") == ["n1"]

        asked = await page.run("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert asked and all(url.startswith(rig.status_url) for url in asked)
        assert page.complaints() == []


async def test_the_keyboard_opens_a_gang_and_keeps_its_place_through_updates(page):
    focused = "return document.activeElement.dataset.gang"
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang", "default/b")
        await page.press(Keys.TAB * 4, Keys.ENTER)
        await page.shows(".opened", "No room is set aside")
        assert await page.run(focused) == "default/b"

        for name in ("a1", "a2"):
            await rig.filter(rig.cluster.get(PODS, "default", name), "n1")
        assert await asyncio.gather(rig.bind("a1", "n1"), rig.bind("a2", "n1")) == ["", ""]
        await page.shows(".gang:last-child", "Started")
        await page.shows("#device-totals", "used 13")
        assert await page.run(focused) == "default/b"

        await page.press(Keys.ESCAPE)
        assert await page.texts(".opened") == []


async def test_names_and_messages_stay_text(page):
    objects = [node(MARKUP, 8, labels={ZONE: MARKUP}), *gang(MARKUP, 1, 8), pod("lost", 1, group=f"no {MARKUP}")]
    async with rig_of(*objects) as rig:
        rig.service.complain("test", MARKUP)
        await page.open(rig.status_url)
        for selector in (".notice li", ".node", ".domain .row", ".gang .name", ".reason"):
            await page.shows(selector, MARKUP)
        await page.click("[data-gang^='default/<']")
        await page.shows("td", MARKUP)
        assert await page.texts("#injected, main img") == []
        assert page.complaints() == []
        assert await page.run("try { document.body.innerHTML = '' } catch (error) { return error.name }") == "TypeError"


async def test_it_says_when_the_service_is_a_standby_unsynced_or_gone(page):
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows("#condition", "Scheduling")
        assert await page.texts(".notice") == []

        rig.service.leadership.elected = True
        rig.service.leadership.lose()
        await page.shows(".notice", "Standby")
        await page.shows("#gangs", "Only a replica that is scheduling")

        rig.service.view.heard = lambda kind: None
        rig.service.view.trouble(NODES, "forbidden to list nodes")
        assert "forbidden to list nodes" in await page.shows(".notice", "Not synced")
    assert "What you see is from" in await page.shows(".notice", "Unreachable")
    assert await page.texts(".node") == ["n1", "n2"]


async def test_five_thousand_nodes_make_a_small_document_that_can_be_searched(page):
    nodes = [node(f"n{number}", 8, labels={ZONE: f"zone-{number % 4}"}) for number in range(5000)]
    async with rig_of(*nodes) as rig:
        await page.open(rig.status_url)
        await page.shows(".domain", "zone-3 1,250 nodes 10,000 free")
        await page.click(".domain .row")
        assert (await page.texts(".node"))[:4] == ["n0", "n4", "n8", "n12"]
        assert len(await page.texts("*")) < 2000
        await page.click(".more")
        assert len(await page.texts(".node")) == 240

        await page.click("#node-filter")
        await page.press("N4999")
        assert await page.texts(".node") == ["n4999"]


async def test_a_link_opens_a_gang_far_down_the_queue_in_light_and_dark(page):
    gangs = [raw for number in range(30) for raw in gang(f"g{number}-", 1, 8, priority=-number)]
    async with rig_of(node("n1"), *gangs) as rig:
        await page.open(f"{rig.status_url}/#gang=default/g29-")
        await page.shows(".gang:has(.opened)", "default/g29-")
        await page.shows("#domains", "No node offers a device")
        colours = set()
        for scheme in ("dark", "light"):
            page.prefer(scheme)
            colours.add(await page.run("return getComputedStyle(document.body).backgroundColor"))
        assert len(colours) == 2


async def test_the_files_carry_the_policy_and_are_not_sent_twice(rig):
    async with rig.http.get(rig.status_url) as response:
        policy, tag = response.headers["Content-Security-Policy"], response.headers["ETag"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    assert (await rig.get("/", headers={"If-None-Match": tag}))[0] == 304
    assert (await rig.get("/static/page.py"))[0] == 404
