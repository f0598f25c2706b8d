"""Takes the docs' picture of the page: python -m tests.server.screenshot docs/images/status-page.png [dark]"""

import asyncio
import io
import sys
import tempfile

from PIL import Image

from tests.server.browser import Page, chromium
from tests.server.clusters import CONFIG, cloud_cluster, cloud_name
from tests.server.rig import rig_of

GANG = "research/moe-ablation-lr-sweep-20250114-093012"


async def main(path, scheme="light"):
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as driver:
        page = Page(driver)
        page.prefer(scheme)
        page.resize(1400, 1250)
        driver.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        async with rig_of(*cloud_cluster(), config=CONFIG) as rig:
            await page.open(f"{rig.status_url}/#gang={GANG}&node={cloud_name(16)}")
            await page.shows(".node-details")
            picture = Image.open(io.BytesIO(driver.get_screenshot_as_png()))
    picture.convert("RGB").save(path, optimize=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
