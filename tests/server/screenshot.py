"""Takes the README's picture of the page: python -m tests.server.screenshot docs/images/status-page.png [dark]"""

import asyncio
import io
import random
import sys
import tempfile
import time

from PIL import Image

from extender.cluster.pods import format_time
from extender.offline.objects import GPU, node, pod, pod_group
from tests.server.browser import Page, chromium
from tests.server.rig import rig_of

RACK = "example.com/rack"
CONFIG = {"topology": {"levels": [RACK, "topology.kubernetes.io/zone"]}, "claims": {"enabled": False}}


def gang(key, size, gpus, age, *, nodes=(), present=None, annotations=None, **spec):
    namespace, name = key.split("/")
    made = [pod_group(name, size, namespace=namespace, annotations=annotations)]
    for number in range(present or size):
        place = {"nodeName": nodes[number]} if nodes else {}
        options = {"cpu": 4 * gpus, "memory": f"{24 * gpus}Gi", "namespace": namespace, **place, **spec}
        made.append(pod(f"{name}-{number}", gpus, group=name, **options))
    for raw in made:
        raw["metadata"]["creationTimestamp"] = format_time(time.time() - age)
    return made


def cluster():
    racks = {rack: [f"gpu-{rack}{number:02}" for number in range(1, 13)] for rack in "abcd"}
    for rack, names in racks.items():
        for name in names:
            raw = node(name, 8, labels={RACK: f"rack-{rack}"})
            raw["status"]["allocatable"][GPU] = str({"gpu-b11": 6, "gpu-d04": 7}.get(name, 8))
            yield raw
    yield from gang("research/llm-pretrain", 20, 8, 9000, nodes=racks["a"] + racks["b"][:8])
    yield from gang("speech/asr-finetune", 6, 8, 4000, nodes=racks["c"][:6])
    chance = random.Random(3)
    for name in (*racks["b"][8:], *racks["c"][10:], *racks["d"]):
        yield pod(f"serve-{name}", chance.choice((2, 3, 5, 6, 6, 7)) - (name == "gpu-b11"), nodeName=name)
    yield from gang("vision/detector", 4, 8, 2, priority=100)
    yield from gang("research/moe-ablation", 6, 8, 1510)
    yield from gang("robotics/rollouts", 16, 2, 432, annotations={"gangway.dev/required-topology": RACK})
    yield from gang("speech/tts-eval", 8, 1, 95, present=5)


async def main(path, scheme="light"):
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as driver:
        page = Page(driver)
        page.prefer(scheme)
        size = {"width": 1400, "height": 836, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        async with rig_of(*cluster(), config=CONFIG) as rig:
            await page.open(f"{rig.status_url}/#gang=vision/detector")
            await page.shows("caption", "Plan")
            picture = Image.open(io.BytesIO(driver.get_screenshot_as_png()))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(path, optimize=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
