"""The page on when waiting work will start."""

import time

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects.pods import format_time
from tests.server.browser import LAPTOP, PHONE
from tests.server.rig import rig_of


def claimed_cluster():
    """`pretrain` claims two nodes that drain within the hour, and a lone pod claims one that a notebook is on."""
    now = time.time()

    def aged(raw, minutes):
        raw["metadata"]["creationTimestamp"] = format_time(now - 60 * minutes)
        return raw | ({"status": {"startTime": format_time(now - 60 * minutes)}} if "nodeName" in raw["spec"] else {})

    def gang(name, size, minutes, **spec):
        members = [pod(f"{name}-{n}", 8, group=name, nodeSelector={"pool": "a"}, **spec) for n in range(size)]
        return [aged(raw, minutes) for raw in (pod_group(name, size), *members)]

    whole = aged(pod("whole-node", 8, nodeSelector={"pool": "b"}), 20)
    whole["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    return [
        *(node(name, 8, labels={"pool": name[0]}) for name in ("a1", "a2", "b1")),
        aged(pod("tuning", 4, nodeName="a1", activeDeadlineSeconds=7200), 60),
        aged(pod("scoring", 2, nodeName="a2", activeDeadlineSeconds=3600), 40),
        aged(pod("notebook", 1, nodeName="b1"), 600),
        *gang("pretrain", 2, 30, activeDeadlineSeconds=5400),
        *gang("ablation", 1, 25, annotations={"gangway.dev/expected-duration": "45m"}),
        *gang("distill", 2, 10),
        whole,
    ]


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
async def test_the_timeline_draws_each_wait_to_scale(page, size):
    page.resize(*size)
    async with rig_of(*claimed_cluster()) as rig:
        await page.open(rig.status_url)
        await page.shows("[data-name='lane default/pretrain']", "starts by")
        await page.shows("[data-name='lane default/ablation']", "starts about")
        await page.shows("[data-name='lane default/whole-node']", "pods of unknown end")
        width = "return document.querySelector(`[data-name='lane default/%s'] .lane i`).offsetWidth"
        assert await page.run(width % "ablation") / await page.run(width % "pretrain") == pytest.approx(2.5, abs=0.1)
        assert not page.complaints()
