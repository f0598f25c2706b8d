"""The page of a shared cluster: two vendors, quotas on several resources, a phone and the keyboard."""

import pytest
from selenium.webdriver import Keys

from extender.memory.objects import GPU, node, pod
from extender.objects.kinds import CORE_KINDS, NODES
from tests.kit.builders.quotas import ENFORCE, quota
from tests.server.browser import LAPTOP, PHONE
from tests.server.clusters import AMD, SHARED_CONFIG, UNREACHABLE, aged, gang, owned, shared_cluster, with_healthy
from tests.server.rig import rig_of
from tests.server.test_page import UNREADABLE

FOCUSED = "return document.activeElement.innerText"


async def test_the_first_screen_says_why_work_waits_and_where_there_is_room(page):
    async with rig_of(*shared_cluster(), config=SHARED_CONFIG) as rig:
        await page.open(rig.status_url)
        await page.shows("[data-name='vision/segmenter'] .reason", f"too little {GPU} is free")
        await page.shows(f"[data-device='{AMD}']", "8 free")
        for selector in ("[data-name='vision/segmenter'] .reason", ".models span", ".domain .name"):
            assert await page.comes_into_view(selector)
        page.resize(*PHONE)
        for selector in ("[data-find=NoRoom]", f"[data-device='{AMD}'] b", ".models span"):
            assert await page.comes_into_view(selector)
        assert await page.run("return scrollY") == 0 and not page.complaints()


async def test_all_of_it_can_be_read_at_any_width(page):
    async with rig_of(*shared_cluster(), config=SHARED_CONFIG) as rig:
        await page.open(f"{rig.status_url}/#gang=vision/segmenter&node=h100-14")
        await page.shows(".node-details", "Suspect")
        await page.run("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        for size in ((320, 640), PHONE, (600, 900), (1000, 700), LAPTOP):
            page.resize(*size)
            assert await page.run(UNREADABLE) == [], size


async def test_two_vendors_cards_have_their_own_names_everywhere(page):
    async with rig_of(*shared_cluster(), config=SHARED_CONFIG) as rig:
        await page.open(f"{rig.status_url}/#node=mi300-1")
        await page.shows(".node-details", f"8 {AMD}")
        await page.shows("[data-name='search/ranker']", f"1 of 1 spare ready · 8 {AMD}")
        await page.shows(".notice", f"24 {GPU} idle")
        await page.shows(".calendar", f"8 {AMD}")
        assert "gpu" not in (await page.shows("main")).replace(",", " ").split()


async def test_a_vendor_that_is_only_asked_for_is_told_apart_too(page):
    async with rig_of(node("n1", 8), *gang("a", 1, 2, device=AMD)) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang .facts", f"2 {AMD}")


async def test_the_table_has_whole_teams_and_small_amounts(page):
    least = {GPU: 1, "cpu": "2m", "memory": "32Mi"}
    async with rig_of(node("n1", 8), *(quota(f"t{n}", least) for n in range(9)), config=ENFORCE) as rig:
        await page.open(rig.status_url)
        await page.shows("#teams .more", "1 team not shown")
        assert await page.texts("#teams td[data-label=Min]") == ["1", "2m", "32Mi"] * 8
        assert "only within one priority" in await page.shows("#teams caption")

        await page.run("document.querySelector('#teams .more').focus()")
        await page.press(Keys.ENTER)
        assert (await page.run(FOCUSED)).startswith("t8/q") and not await page.texts("#teams .more")


async def test_the_focus_goes_from_show_more_to_the_first_new_row(page):
    gangs = [raw for number in range(27) for raw in gang(f"g{number}", 1, 8, priority=-number)]
    async with rig_of(node("n1", 4), *gangs) as rig:
        await page.open(rig.status_url)
        await page.shows("#gangs .more")
        await page.run("document.querySelector('#gangs .more').focus()")
        await page.press(Keys.ENTER)
        assert "default/g25" in await page.run(FOCUSED)


async def test_a_search_finds_nodes_of_any_device(page):
    ill = with_healthy(node("ill", 8), 7)
    nodes = [node("mi-1", 8, device=AMD), node("mi-2", 8, device=AMD, **UNREACHABLE), node("plain"), ill]
    async with rig_of(*nodes) as rig:
        for link, found in (
            (f"device={GPU}&findNode=mi-1", ["mi-1"]),
            (f"device={GPU}&findNode=plain", ["plain"]),
            (f"device={GPU}&findNode=mi&only=whole", ["mi-1"]),
            (f"device={GPU}&only=unavailable", ["mi-2"]),
            (f"device={GPU}&only=whole", []),
            (f"device={AMD}&only=suspect", ["ill"]),
        ):
            await page.open(f"{rig.status_url}/#{link}")
            await page.shows("#domains", found[-1] if found else "No node matches")
            assert await page.texts(".node .name") == found, link
        assert await page.texts(".domain .row .name") == [f"All nodes · {GPU}"]
        assert len(await page.texts("[data-node=ill] .cells i")) == 8


async def test_on_a_phone_a_tap_scrolls_to_what_it_filters(page):
    page.resize(*PHONE)
    async with rig_of(*shared_cluster(), config=SHARED_CONFIG) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang", "waited 25m")
        for tapped, seen, text in (
            ("[data-find=NoRoom]", ".gang .name", "vision/segmenter"),
            ("[data-section=interventions]", ".order b", "job/sweep"),
            ("[data-section=calendar]", ".calendar b", "segmenter"),
            ("[data-only=suspect]", ".node .name", "h100-14"),
            ("[data-team='search/q']", ".gang .name", "search/ranker"),
        ):
            await page.tap(tapped)
            await page.shows(seen, text)
            assert await page.comes_into_view(seen), tapped
        assert await page.texts(".item .name") == ["search/ranker"]


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("search/", ["search/a"]),
        ("search/a", ["search/a"]),
        ("search", ["research/a", "search/a"]),
        ("team:org/q", ["research/a"]),
    ],
)
async def test_a_namespace_and_a_team_are_matched_whole(page, typed, found):
    gangs = [raw for namespace in ("search", "research") for raw in gang("a", 1, 1, nodes=["n1"], namespace=namespace)]
    quotas = [quota("org", 4), quota("research", 2, parent="org/q")]
    async with rig_of(node("n1", 8), *gangs, *quotas, config=ENFORCE) as rig:
        await page.open(f"{rig.status_url}/#find={typed}")
        await page.shows(".gang")
        assert sorted(await page.texts(".gang .name")) == found


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
async def test_a_reader_far_down_sees_one_notice_when_the_service_fails(page, size):
    page.resize(*size)
    async with rig_of(*shared_cluster(), config=SHARED_CONFIG) as rig:
        await page.open(rig.status_url)
        await page.shows("#teams", "vision")
        await page.run("scrollTo(0, 1e5)")
    await page.shows(".notice", "Unreachable")
    assert len(await page.texts(".notice")) == 1
    assert await page.comes_into_view(".notice") and await page.run("return scrollY") > size[1]


async def test_an_error_that_every_kind_has_is_told_once(page, rig):
    await page.open(rig.status_url)
    rig.service.view.heard = lambda kind: None
    for kind in CORE_KINDS:
        rig.service.view.trouble(kind, f"cannot watch {kind.resource}: connection refused")
    await page.shows(".notice", "Not synced")
    assert (await page.shows("#notices")).count("connection refused") == 1


async def test_a_degraded_gang_looks_broken_and_leads_with_its_dead_members(page):
    names = [f"n{number:02}" for number in range(16)]
    nodes = [node(name, 8, **(UNREACHABLE if name == "n14" else {})) for name in names]
    async with rig_of(*nodes, *gang("hurt", 16, 8, nodes=names)) as rig:
        rig.cluster.delete(NODES, "", "n15")
        rig.backend.deliver()
        await page.open(f"{rig.status_url}/#gang=default/hurt")
        row = await page.shows(".broken .row", "14 of 16 members run")
        assert await page.texts(".gang .badge") == ["Degraded"] and "16 of 16" not in row
        await page.shows(".gang tbody")
        assert (await page.texts(".gang tbody tr"))[:2] == ["hurt-14 n14 node is dead", "hurt-15 n15 node is gone"]
        assert "n15" not in await page.texts(".gang .link")
        await page.click(".gang .chips .link")
        await page.shows(".node-details", "n14 unreachable")


@pytest.mark.parametrize("ahead", ["limited", "endless", "a lone pod"])
async def test_a_gang_without_a_start_time_names_the_one_that_it_is_behind(page, ahead):
    hour = {"activeDeadlineSeconds": 3600}
    if ahead == "limited":
        work = [pod("notebook", 8, nodeName="n1"), *aged(900, *gang("first", 1, 8, **hour))]
    elif ahead == "a lone pod":
        (alone,) = aged(900, owned(pod("first", 8), "StatefulSet", "first"))
        alone["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
        work = [pod("job", 8, nodeName="n1", **hour), alone]
    else:
        group, member = aged(900, *gang("first", 1, 8))
        work = [pod("job", 8, nodeName="n1", **hour), group, owned(member, "StatefulSet", "first")]
    async with rig_of(node("n1", 8), *work, *aged(600, *gang("second", 1, 8, **hour))) as rig:
        await page.open(rig.status_url)
        await page.shows("[data-name='default/second'] .start", "No start time: behind default/first")
        evidence = (await rig.get("/api/v1/gangs/default/second"))[1]["reason"]["evidence"]
        assert "first" not in evidence.get("endUnknown", "")
