"""The page on who is on a node, and where there is room."""

import pytest
from selenium.webdriver import Keys

from extender.memory.objects import GPU, node, pod
from tests.kit.builders.quotas import quota
from tests.kit.dra import objects as dra
from tests.server.browser import PHONE
from tests.server.clusters import (
    A100,
    CONFIG,
    CORDONED,
    EFA,
    H100,
    MODEL,
    RACK,
    UNREACHABLE,
    ZONE,
    aged,
    gang,
    owned,
    tainted,
    with_healthy,
)
from tests.server.rig import rig_of


@pytest.mark.parametrize("means", ["mouse", "keyboard", "touch"])
async def test_a_node_opens_on_its_pods_and_the_room_set_aside(page, means):
    pods = [pod("agent", nodeName="n1"), owned(pod("web-x", 1, nodeName="n1"), "ReplicaSet", "site")]
    pods += [pod("elsewhere", 8, nodeName="n2"), *gang("run", 1, 4, nodes=["n1"])]
    async with rig_of(node("n1", 8), node("n2", 8), *aged(7200, *pods), *gang("next", 1, 2)) as rig:
        await page.open(rig.status_url)
        await page.shows(".node")
        if means == "mouse":
            await page.click("[data-node=n1]")
        elif means == "keyboard":
            await page.click("#node-filter")
            await page.press(Keys.TAB * 2, Keys.ENTER)
        else:
            page.resize(*PHONE)
            await page.tap("[data-node=n1]")

        assert "cpu 3 of 64 used" in await page.shows(".node-details", "3 pods")
        assert await page.texts(".node-details tbody tr") == [
            "default/run-0 4 gpu gang run 2h 0m",
            "default/web-x 1 gpu ReplicaSet/site 2h 0m",
            "default/agent 1 cpu, 1Gi memory 2h 0m",
            "default/next-0 2 gpu gang next reserved",
        ]
        assert await page.comes_into_view(".node-details")
        await page.click(".node-details .link")
        await page.shows("[data-name='default/run'] .opened", "1 place on 1 node")


async def test_dead_nodes_are_marked_and_not_free(page):
    nodes = [node(f"cordoned-{number}", 8, **CORDONED) for number in range(4)]
    nodes += [node(f"dead-{number}", 8, **UNREACHABLE) for number in range(3)]
    nodes += [node("well", 8), node("dedicated", 8, **tainted(GPU))]
    tolerant = {"tolerations": [{"key": GPU, "operator": "Exists"}]}
    async with rig_of(*nodes, *gang("a", 3, 8, **tolerant)) as rig:
        await page.open(f"{rig.status_url}/#gang=default/a")
        await page.shows("#device-totals", "free 16 unavailable 56")
        await page.shows(".numbers", "16 free")
        assert await page.texts(".node .mark") == ["cordoned"] * 4 + ["unreachable"] * 3
        assert len(await page.texts(".node .unavailable")) == 56 and await page.texts(".out .free") == []

        await page.click("#only [value=free]")
        assert await page.texts(".node") == ["dedicated", "well"]
        await page.click("#only [value=unavailable]")
        assert len(await page.texts(".node")) == 7


async def test_what_a_quota_keeps_is_not_free_on_the_page_in_the_totals_or_in_the_metrics(page):
    async with rig_of(node("n1", 8), node("n2", 8), quota("team", 6, keep=f"{GPU}=6")) as rig:
        await page.open(rig.status_url)
        await page.shows("#device-totals", "kept 6 free 10")
        await page.shows("#device-totals", "1 node wholly free")
        assert len(await page.texts(".node .kept")) == 6
        assert (await rig.get("/api/v1/status"))[1]["devices"][GPU]["kept"] == 6
        assert await rig.metric("gangway_devices", resource=GPU, state="kept") == 6


async def test_racks_and_models_count_their_whole_free_nodes(page):
    def at(rack, name, model=H100, **spec):
        return node(name, 8, labels={RACK: rack, MODEL: model}, **spec)

    nodes = [at("r1", "a"), at("r1", "b", A100), at("r1", "used"), at("r2", "dead", **UNREACHABLE)]
    nodes += [with_healthy(at("r2", "ill"), 7), at("r3", "c")]
    async with rig_of(*nodes, pod("p", 1, nodeName="used"), pod("agent", nodeName="c"), config=CONFIG) as rig:
        await page.open(rig.status_url)
        await page.shows(".domain")
        assert await page.texts(".room") == ["2 wholly free", "0 wholly free", "1 wholly free"]
        assert await page.texts(".models li") == [
            f"{H100} 30 free, 2 nodes wholly free",
            f"{A100} 8 free, 1 node wholly free",
        ]
        await page.click("#only [value=whole]")
        assert await page.texts(".domain .name") == ["r1", "a", "b", "r3", "c"]
        await page.click("#level [value=model]")
        assert await page.texts(".domain .name") == [A100, "b", H100, "a", "c"]


async def test_gpus_come_first_and_the_choice_of_device_is_in_the_link(page):
    others = {EFA: 32, "nvidia.com/gpumem": 80_000, "devices.kubevirt.io/kvm": 1000}
    async with rig_of(*(node(f"n{number}", 8, resources=others) for number in range(4))) as rig:
        await page.open(rig.status_url)
        await page.shows("#device-totals", "free 32")
        assert await page.texts("#device-totals [aria-pressed=true]") == [GPU]

        await page.click(f"[data-device='{EFA}']")
        link = await page.run("return location.href")
        await page.open("about:blank")
        await page.open(link)
        await page.shows("#device-totals", "free 128")
        assert await page.texts("#device-totals [aria-pressed=true]") == [EFA]


async def test_a_node_has_as_many_cells_as_devices(page):
    states = {"over": (7, 8), "exact": (7, 7), "under": (6, 2), "none": (0, 8), "both": (4, 6)}
    objects = [with_healthy(node(name, 8), healthy) for name, (healthy, _) in states.items()]
    objects += [pod(name, used, nodeName=name) for name, (_, used) in states.items()]
    async with rig_of(*objects) as rig:
        await page.open(rig.status_url)
        await page.shows(".node")
        for name, (healthy, used) in states.items():
            assert len(await page.texts(f"[data-node={name}] .cells i")) == 8
            assert len(await page.texts(f"[data-node={name}] :is(.used, .failing)")) == used
            assert len(await page.texts(f"[data-node={name}] :is(.unhealthy, .failing)")) == 8 - healthy


async def test_a_cluster_without_devices_shows_its_cores(page):
    async with rig_of(node("n1", cpu=4), pod("web", cpu="1500m", nodeName="n1")) as rig:
        await page.open(f"{rig.status_url}/#node=n1")
        await page.shows(".node-details", "default/web")
        assert "used 1.5 reserved 0 free 2.5" in await page.shows("#device-totals", "No node offers a device")


async def test_five_thousand_nodes_make_a_small_document_that_can_be_searched(page):
    nodes = [node(f"n{number}", 8, labels={ZONE: f"zone-{number % 4}"}) for number in range(5000)]
    async with rig_of(*nodes) as rig:
        await page.open(rig.status_url)
        await page.shows(".domain", "zone-3 1,250 wholly free 1,250 nodes · 10,000 free")
        await page.click(".domain .row")
        assert (await page.texts(".node"))[:4] == ["n0", "n4", "n8", "n12"]
        assert len(await page.texts("*")) < 2000
        await page.click(".more")
        assert len(await page.texts(".node")) == 240

        await page.click("#node-filter")
        await page.press("N4999")
        assert await page.texts(".node") == ["n4999"]

        await page.open(f"{rig.status_url}/#node=n4998")
        await page.shows(".node-details", "n4998")
        assert await page.comes_into_view(".node-details")


async def test_a_card_that_is_shared_shows_who_has_which_part(page):
    def holding(name, card, memory):
        result = {
            "request": "r0",
            "driver": dra.CARDS,
            "pool": "n1",
            "device": card,
            "consumedCapacity": {"memory": memory},
        }
        claim = dra.claim(name, dra.request(1, dra.CARDS)) | {
            "status": {"allocation": {"devices": {"results": [result]}}}
        }
        claim["metadata"]["finalizers"] = [dra.FINALIZER]
        return claim, dra.pod(name, claims=[name], nodeName="n1")

    cards = [node("n1"), dra.device_class(dra.CARDS), dra.resource_slice("n1", [dra.card(0), dra.card(1)], dra.CARDS)]
    async with rig_of(*cards, *holding("a", "card-0", "16Gi"), *holding("b", "card-0", "32Gi")) as rig:
        await page.open(rig.status_url)
        await page.shows(".domain .row", "0.75 used, 1.25 free")
        assert (
            len(await page.texts("[data-node=n1] .shared-card")) == len(await page.texts("[data-node=n1] .used")) == 2
        )
        await page.click("[data-node=n1]")
        assert "25% default/a · 50% default/b" in await page.shows(".node-details", "2 cards")
        assert page.complaints() == []
