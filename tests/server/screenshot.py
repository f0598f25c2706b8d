"""Takes the docs' picture of the page: python -m tests.server.screenshot docs/images/status-page.png [dark]"""

import asyncio
import io
import sys
import tempfile

from PIL import Image

from tests.server.browser import Page, chromium
from tests.server.clusters import SHARED_CONFIG, shared_cluster
from tests.server.rig import rig_of


async def main(path, scheme="light"):
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as driver:
        page = Page(driver)
        page.prefer(scheme)
        page.resize(1400, 1180)
        driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        async with rig_of(*shared_cluster(), config=SHARED_CONFIG) as rig:
            await page.open(f"{rig.status_url}/#node=h100-14")
            await page.shows(".node-details")
            await page.click(".node-details summary")
            await page.run("scrollTo(0, 0)")
            picture = Image.open(io.BytesIO(driver.get_screenshot_as_png()))
    picture.convert("RGB").save(path, optimize=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
