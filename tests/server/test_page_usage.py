"""The route and the page on each team's use over time."""

from extender.history.stored import ARCHIVES, Archive, as_object
from extender.history.totals import DAY, Item, Totals, Use
from extender.memory.objects import GPU, node
from extender.runtime.history.keeper import Keeper
from extender.runtime.service import clock
from tests.kit.model.history import MemoryHistory
from tests.server.rig import rig_of


async def give_history(rig, hours_by_team):
    """Each team's hours are for the days up to today."""
    store, today = MemoryHistory(clock), int(clock() // DAY)
    for number, (team, hours) in enumerate(hours_by_team.items()):
        use = Use({today - ago: 3600 * each for ago, each in enumerate(reversed(hours))}, 0)
        totals = Totals().plus({Item(team, GPU, "H100"): use}, clock(), DAY)
        await store.put(ARCHIVES, as_object(Archive(totals=totals), f"namespace{number}"))
    rig.service.history = Keeper(rig.service.engine, store, lambda: None)
    await rig.service.history.tick()


async def test_each_team_has_its_last_thirty_days(page):
    async with rig_of(node("n1", 8)) as rig:
        assert (await rig.get("/api/v1/usage"))[1] == {"items": []}
        await give_history(rig, {"<b>speech</b>": [5, 0, 2.5], "vision": [10] * 40})
        vision, speech = (await rig.get("/api/v1/usage"))[1]["items"]
        assert (vision["deviceHours"], speech["deviceHours"][-4:]) == ([10] * 30, [0, 5, 0, 2.5])

        await page.open(rig.status_url)
        await page.shows("#usage", "vision")
        cells = [await page.texts(f"#usage td[data-label='{name}']") for name in ("Team", "Today", "7 days", "30 days")]
        assert cells == [["vision", "<b>speech</b>"], ["10", "2.5"], ["70", "7.5"], ["300", "7.5"]]
        last_bars = "[...document.querySelectorAll('.days i:last-child')]"
        assert await page.run(f"return {last_bars}.map((bar) => bar.style.getPropertyValue('--part'))") == ["1", "0.25"]
        assert not page.complaints()
