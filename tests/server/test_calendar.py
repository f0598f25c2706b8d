"""The calendar in the status API, the metrics and the page."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from extender.engine.effects import Count
from extender.memory.objects import GPU, node, pod
from extender.objects.reservations import MAINTENANCE_PLANNED
from tests.kit.builders.bookings import reservation, with_condition
from tests.server.browser import LAPTOP, PHONE
from tests.server.rig import rig_of
from tests.server.test_page_timeline import claimed_cluster

HOUR = 3600
MARKUP = "<img src=x onerror=alert(1)> & <b>PDU</b>"


def booked_cluster(now):
    return [
        *claimed_cluster(),
        *(node(name, 8, labels={"pool": name[0]}) for name in ("c1", "c2", "d1", "d2")),
        with_condition(node("e1", 8), MAINTENANCE_PLANNED),
        pod("jupyter", 1, nodeName="c1"),
        reservation("rack-c", now + 20 * HOUR, 10 * HOUR, nodes={"pool": "c"}, reason=MARKUP),
        reservation("paper", now + 40 * HOUR, 40 * HOUR, teams=["vision"], gpus=12, nodes={"pool": "d"}),
        reservation("over", now - 2 * HOUR, HOUR, nodes={"pool": "d"}),
    ]


async def test_the_api_has_every_kind_and_a_node_names_its_reservation():
    async with rig_of(*booked_cluster(time.time())) as rig:
        items = (await rig.get("/api/v1/calendar"))[1]["items"]
        named = {(entry["kind"], entry["name"]) for entry in items}
        assert named >= {("maintenance", "rack-c"), ("reservation", "paper"), ("claim", "gang default/pretrain")}
        slots = [slot for name in ("d1", "d2") for slot in (await rig.get(f"/api/v1/nodes/{name}"))[1]["slots"]]
        assert {(it["namespace"], it["name"], it["reservation"]["name"]) for it in slots} == {(None, None, "paper")}
        assert sum(slot["devices"][GPU] for slot in slots) == 12
        devices = (await rig.get("/api/v1/nodes/c1"))[1]["devices"][GPU]
        assert (devices["used"], devices["reserved"], devices["free"]) == (1, 7, 0)


@pytest.mark.parametrize(("hours", "phase", "soon"), [(5, "Planned", 0), (0.9, "Planned", 1), (-1, "Active", 1)])
async def test_the_gauges_tell_of_one_at_risk(hours, phase, soon):
    objects = [
        node("n1", 8),
        pod("jupyter", 1, nodeName="n1"),
        reservation("work", time.time() + hours * HOUR, 9 * HOUR),
    ]
    async with rig_of(*objects) as rig:
        assert await rig.metric("gangway_reservations", phase=phase, kept="at risk") == 1
        assert await rig.metric("gangway_reservations") == 1
        assert await rig.metric("gangway_reservations_at_risk_soon") == soon


@pytest.mark.parametrize(("what", "name"), [("rotated", "rotations"), ("loan_recalled", "loans_recalled")])
async def test_evictions_of_interruptible_work_are_counted(rig, what, name):
    rig.service.metrics.count(Count(what))
    assert await rig.metric(f"gangway_{name}_total") == 1


@pytest.fixture
def in_tokyo(page):
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    yield ZoneInfo("Asia/Tokyo")
    page.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": ""})


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
async def test_the_page_draws_all_of_it_in_the_readers_zone(page, in_tokyo, size):
    page.resize(*size)
    now = time.time()
    async with rig_of(*booked_cluster(now)) as rig:
        await page.open(rig.status_url)
        rack = await page.shows("[data-name='maintenance rack-c']", "at risk")
        assert f"{datetime.fromtimestamp(now + 20 * HOUR, in_tokyo):%H:%M} to" in rack
        assert MARKUP in rack and "default/jupyter on c1" in rack and not await page.texts(".calendar img")
        await page.shows(".calendar h3", "Asia/Tokyo")
        await page.shows("[data-name='reservation paper']", "for vision")
        await page.shows("[data-name='claim gang default/pretrain']", "starts by")
        await page.shows(".calendar li", "maintenance of e1")
        assert not await page.texts("[data-name='maintenance over']")
        width = "return document.querySelector(`[data-name='%s'] .lane %s`).getBoundingClientRect().width"
        paper, rack = [await page.run(width % (name, "i + i")) for name in ("reservation paper", "maintenance rack-c")]
        assert paper / rack == pytest.approx(4, abs=0.1)
        assert await page.run("return document.documentElement.scrollWidth <= innerWidth")

        await page.tap("[data-name='maintenance rack-c'] .link")
        assert "rack-c" in await page.shows(".node-details", "the whole node")
        assert not page.complaints()
