"""The page as a whole: what it asks for, when to believe it, and that it can be read at any width."""

import asyncio

from selenium.webdriver import Keys

from extender.memory.objects import node, pod, pod_group
from extender.objects.kinds import GATE_SWITCHES, NODES, PODS
from tests.kit.builders import segments
from tests.kit.model import gate_policy
from tests.server.browser import LAPTOP, PHONE
from tests.server.clusters import CONFIG, MODEL, ZONE, cloud_cluster, cloud_name, gang, owned, with_healthy
from tests.server.rig import rig_of

MARKUP = '<img src=x onerror="document.title=1"><b id=injected>?#%'
UNKNOWN = "\N{EN DASH}"


def small_cluster():
    nodes = [node("n1", 8, labels={ZONE: "east"}), with_healthy(node("n2", 8, labels={ZONE: "west"}), 6), node("cpu")]
    return [*nodes, pod("busy", 5, nodeName="n2"), *gang("a", 2, 4, priority=1), *gang("b", 2, 3)]


async def test_it_shows_devices_the_queue_and_a_plan_and_asks_nobody_else(page):
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows("#condition", "Scheduling")
        assert await page.texts("#device-totals dl div") == [
            *("used 5", "reserved 8", "free 1", "unavailable 0", "unhealthy 2")
        ]
        assert await page.texts(".domain .row") == [
            "east 0 wholly free 1 node · 8 reserved, 0 free",
            "west 0 wholly free 1 node · 5 used, 1 free, 2 unhealthy",
        ]
        assert len(await page.texts("[data-node=n2] .unhealthy")) == 2
        reason = (await rig.get("/api/v1/gangs/default/b"))[1]["reason"]
        row = await page.shows(".gang", "default/b")
        assert "Queued" in row and "6 gpu" in row and reason["code"] in row and reason["text"][-20:] in row

        await page.click("[data-name='default/a'] .row")
        await page.shows("caption", "2 places on 1 node")
        assert await page.texts("td:nth-child(-n+3)") == ["a-0", "n1", "reserved", "a-1", "n1", "reserved"]
        assert await page.texts(".planned") == ["n1"]

        asked = await page.run("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert asked and all(url.startswith(rig.status_url) for url in asked)
        assert page.complaints() == []


async def test_it_shows_a_gangs_segments_on_their_racks(page):
    group, members = pod_group("a", 2, annotations=segments.in_segments(2)), (segments.ranked("a", n) for n in range(6))
    async with rig_of(*segments.rack_nodes(x1=2, x2=2), group, *members) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang", "default/a")
        await page.click("[data-name='default/a'] .row")
        await page.shows("caption", "3 subgroups")
        assert await page.texts("td[data-label='Lies in']") == ["x1", "x2", "none yet"]
        assert (await page.texts("td[data-label=Subgroup]"))[0] == "segment 0 (ranks 0-1)"


async def test_it_says_where_new_pods_are_gated(page):
    config = {"gate": gate_policy.CONFIG | {"minWaitingPods": 2}}
    async with rig_of(*small_cluster(), config=config) as rig:
        await page.open(rig.status_url)
        assert "gated" not in await page.shows("#waiting-totals", "gangs waiting")
        rig.cluster.create(GATE_SWITCHES, gate_policy.switch())
        rig.backend.deliver()
        await page.shows("#waiting-totals", "new pods in default are gated")


async def test_the_keyboard_opens_a_gang_and_keeps_its_place_through_updates(page):
    focused = "return document.activeElement.closest('li').dataset.name"
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang", "default/b")
        await page.click("#gang-filter")
        await page.press(Keys.TAB * 2, Keys.ENTER)
        await page.shows(".opened", "No room is set aside")
        assert await page.run(focused) == "default/b"

        for name in ("a-0", "a-1"):
            await rig.filter(rig.cluster.get(PODS, "default", name), "n1")
        assert await asyncio.gather(rig.bind("a-0", "n1"), rig.bind("a-1", "n1")) == ["", ""]
        await page.shows("[data-name='default/a']", "Started")
        await page.shows("#device-totals", "used 13")
        assert await page.run(focused) == "default/b"

        await page.press(Keys.ESCAPE)
        assert await page.texts(".opened") == []


async def test_names_and_messages_stay_text(page):
    objects = [
        node(MARKUP, 8, labels={ZONE: MARKUP, MODEL: MARKUP}),
        *gang(MARKUP, 1, 7),
        pod("lost", 1, group=f"no {MARKUP}"),
        owned(pod(f"on {MARKUP}", 1, nodeName=MARKUP), MARKUP, MARKUP),
        pod(f"gated {MARKUP}", schedulingGates=[{"name": MARKUP}]),
    ]
    async with rig_of(*objects) as rig:
        rig.service.complain("test", MARKUP)
        await page.open(rig.status_url)
        for selector in (".notice li", ".node", ".domain .row", ".models", ".gang .reason", ".pods .reason"):
            await page.shows(selector, MARKUP)
        await page.click("[data-name^='default/<'] .row")
        await page.shows(".gang td", MARKUP)
        await page.click(".gang td .link")
        await page.shows(".node-details td", f"on {MARKUP}")
        assert await page.texts("#injected, main img") == []
        assert page.complaints() == []
        assert await page.run("try { document.body.innerHTML = '' } catch (error) { return error.name }") == "TypeError"


async def test_what_is_unknown_is_no_zero_and_a_pause_hides_no_warning(page):
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows("#condition", "Scheduling")
        assert await page.texts(".notice") == []

        rig.service.leadership.elected = True
        rig.service.leadership.lose()
        await page.shows(".notice", "Standby")
        await page.shows("#gangs", "Only a replica that is scheduling")
        assert await page.texts("#waiting-totals dd") == [UNKNOWN] * 5
        assert await page.texts("#device-totals dd") == ["5", UNKNOWN, UNKNOWN, "0", "2"]
        assert "free" not in await page.shows("#domains", "8 unused")

        rig.service.view.heard = lambda kind: None
        rig.service.view.trouble(NODES, "forbidden to list nodes")
        assert "forbidden to list nodes" in await page.shows(".notice", "Not synced")
        assert await page.texts("#summary dd") == [UNKNOWN] * 10
        assert f"{UNKNOWN} nodes" in await page.shows("#identity")
    assert "What you see is from" in await page.shows(".notice", "Unreachable")

    await page.click("#pause")
    assert [text.partition(".")[0] for text in await page.texts(".notice")] == ["Unreachable", "Paused"]
    assert await page.texts("#condition") == ["Unreachable"]


async def test_a_link_to_nothing_says_so(page):
    async with rig_of(*small_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang")
        for name in ("../status", "../nodes", "default/..", "default", "default/a/b", "%zz", "__proto__"):
            await page.open(f"{rig.status_url}/#gang={name}&node={name}&device={name}&by={name}&only={name}")
            await page.shows("#gangs .missing", f"no such gang: {name}.")
            await page.shows("#domains .missing", f"no such node: {name}.")
            assert await page.texts(".node") == ["n1", "n2 Suspect"]
        assert page.complaints() == []


UNREADABLE = """
    const lines = (text) => {
        const range = new Range();
        range.selectNode(text);
        return [...range.getClientRects()].filter((line) => line.width > 0);
    };
    const faults = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    for (let text; (text = texts.nextNode()); ) {
        const frame = text.parentElement.closest(".table, .node, .card")?.getBoundingClientRect();
        if (!frame || text.parentElement.closest("select")) continue;
        if (lines(text).length > 2 + text.length / 12) faults.push(`squeezed: ${text.data}`);
        if (lines(text).some((line) => line.right > frame.right + 1)) faults.push(`cut off: ${text.data}`);
    }
    return document.documentElement.scrollWidth > innerWidth ? [...faults, "the page scrolls sideways"] : faults;
"""


async def test_cloud_names_can_be_read_at_any_width(page):
    longest = "gke-research-prod-usc1-a3-highgpu-8g-pool-1a2b3c4d-x9z8"
    more = [node(longest, 8, labels=dict.fromkeys((MODEL, *CONFIG["topology"]["levels"]), "x" * 63))]
    more += gang("y" * 63, 1, 8, namespace="z" * 63, nodes=[longest])
    async with rig_of(*cloud_cluster(), *more, config=CONFIG) as rig:
        for open_gang, open_node in (
            ("vision/detector", cloud_name(16)),
            ("research/moe-ablation-lr-sweep-20250114-093012", cloud_name(10)),
            (f"{'z' * 63}/{'y' * 63}", longest),
        ):
            await page.open(f"{rig.status_url}/#gang={open_gang}&node={open_node}")
            await page.shows(".node-details", open_node)
            assert await page.texts(".gang .opened") and "nn-0a1b2c3d4e5f60710" in await page.texts(".domain .name")
            for size in ((320, 640), PHONE, (600, 900), (800, 900), (1000, 700), LAPTOP, (1920, 1080)):
                page.resize(*size)
                assert await page.run(UNREADABLE) == [], size


async def test_it_follows_the_readers_colour_scheme(page, rig):
    await page.open(rig.status_url)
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
