from extender.cli.serve import on_snapshot
from extender.memory.objects import node, pod
from extender.server.listeners import Listener, serving
from tests.explain.rig import snapshot_of


async def test_the_page_says_that_it_shows_a_snapshot_and_of_when(page):
    with Listener("verbs", "127.0.0.1", 0) as verbs, Listener("status", "127.0.0.1", 0) as status:
        async with on_snapshot(snapshot_of(node("n1", 8))) as service, serving(service, verbs, status):
            await page.open(status.url)
            await page.shows("#condition", "Snapshot")
            assert "Nov 2023" in await page.shows("#notices", "Its clock stands still")

            service.filter(pod("a", 1), ["n1"])

            assert "Nov 2023" in await page.shows("#notices", "it has moved on")
