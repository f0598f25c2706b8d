"""The page on who uses the devices."""

from extender.memory.objects import node, pod
from tests.cli.test_quotas import SHARED
from tests.server.rig import rig_of


async def test_each_team_has_its_use_share_borrowed_room_and_waiting_work(page):
    async with rig_of(*SHARED) as rig:
        await page.open(rig.status_url)
        await page.shows("#teams", "vision")
        columns = ("Team", "Share", "Used", "Fair share", "Borrowed", "Waiting")
        cells = [await page.texts(f"#teams td[data-label='{name}']") for name in columns]
        assert cells == [["speech", "vision"], ["0%", "100%"], ["0", "16"], ["4", "12"], ["0", "4"], ["4", "16"]]
        assert not page.complaints()


async def test_one_namespace_needs_no_table(page):
    async with rig_of(node("n1", 4), pod("p", 1, nodeName="n1")) as rig:
        await page.open(rig.status_url)
        await page.shows(".node")
        assert await page.run("return document.getElementById('teams').offsetHeight") == 0
