"""Headless Chromium beside a service that shares the test's event loop, so each command runs in a thread."""

import asyncio
import contextlib
import os
import time

from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.needs import on_path

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,1000",
)
PHONE, LAPTOP = (375, 740), (1280, 800)
HOW_TO_GET = "install Debian's chromium and chromium-driver"


@contextlib.contextmanager
def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = on_path("chromium", HOW_TO_GET)
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if as_root else [])):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(on_path("chromedriver", HOW_TO_GET))) as driver:
        yield driver


class Page:
    def __init__(self, driver):
        self.driver = driver

    async def open(self, url):
        await asyncio.to_thread(self.driver.get, url)

    async def run(self, script, *arguments):
        return await asyncio.to_thread(self.driver.execute_script, script, *arguments)

    async def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText)"
        return [" ".join(text.split()) for text in await self.run(script, selector)]

    async def shows(self, selector, text=""):
        """Waits for an element that holds the text, and returns all of that element's."""
        deadline = time.monotonic() + 60
        while not (found := [each for each in await self.texts(selector) if text in each]):
            assert time.monotonic() < deadline, f"no {selector} says {text!r}: {await self.texts('body')}"
            await asyncio.sleep(0.05)
        return found[0]

    async def click(self, selector):
        await asyncio.to_thread(lambda: self.driver.find_element(By.CSS_SELECTOR, selector).click())

    async def tap(self, selector):
        script = """const element = document.querySelector(arguments[0]);
            element.scrollIntoView({ block: "center" });
            const { x, y, width, height } = element.getBoundingClientRect();
            return { x: x + width / 2, y: y + height / 2 };"""
        for kind, points in (("touchStart", [await self.run(script, selector)]), ("touchEnd", [])):
            event = {"type": kind, "touchPoints": points}
            await asyncio.to_thread(self.driver.execute_cdp_cmd, "Input.dispatchTouchEvent", event)

    async def comes_into_view(self, selector):
        """Whether a reader soon sees the element's first line: it is on the screen, and nothing covers it."""
        script = """const element = document.querySelector(arguments[0]);
            const { x, y } = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(x + 8, y + 8));"""
        deadline = time.monotonic() + 10
        while not (seen := await self.run(script, selector)) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return seen

    async def press(self, *keys):
        await asyncio.to_thread(webdriver.ActionChains(self.driver).send_keys(*keys).perform)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def complaints(self):
        """Script errors, failed requests and breaches of the Content-Security-Policy, since the last asking."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
