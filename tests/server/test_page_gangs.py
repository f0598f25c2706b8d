"""The page on why a gang or a pod waits."""

import re

import pytest

from extender.cli.printing import print_details
from extender.memory.objects import GPU, node, pod
from extender.objects.kinds import PODS
from extender.objects.reasons import Code, Reason
from tests.server.browser import LAPTOP, PHONE
from tests.server.clusters import AMD, CONFIG, CORDONED, RACK, gang, owned, tainted
from tests.server.rig import rig_of


@pytest.mark.parametrize("size", [PHONE, LAPTOP])
async def test_a_link_brings_its_gang_into_view_whatever_the_tab_showed(page, size):
    page.resize(*size)
    gangs = [raw for number in range(1, 41) for raw in gang(f"g{number}", 1, 8, priority=-number)]
    async with rig_of(node("n1", 4), *gangs) as rig:
        for name, typed in (("g20", ""), ("g40", "nothing like it"), ("g40", "g1"), ("g2", "")):
            if typed:
                await page.run("scrollTo(0, 0)")
                await page.click("#gang-filter")
                await page.press(typed)
            await page.open(f"{rig.status_url}/#gang=default/{name}")
            await page.shows(f"[data-name='default/{name}'] .opened")
            await page.shows("h3", "starting 40")
            assert await page.comes_into_view(f"[data-name='default/{name}']")


async def test_an_open_gang_shows_its_nodes_on_any_device_and_in_any_rack(page):
    nodes = [node(f"n{number}", 8, labels={RACK: f"r{number // 4}"}) for number in range(240)]
    nodes += [node("other", 8, device=AMD), node("plain")]
    gangs = [*gang("far", 2, 8, nodes=["n238", "n239"]), *gang("amd", 1, 8, device=AMD, nodes=["other"])]
    async with rig_of(*nodes, *gangs, *gang("cpu", 1, 0, nodes=["plain"]), config=CONFIG) as rig:
        await page.open(f"{rig.status_url}/#device={GPU}")
        await page.shows(".gang")
        for only in ("", "planned"):
            await page.click(f"#only [value='{only}']")
            for name, its_nodes in (("far", ["n238", "n239"]), ("amd", ["other"]), ("cpu", ["plain"])):
                await page.click(f"[data-name='default/{name}'] .row")
                await page.shows(".planned", its_nodes[0])
                assert await page.texts(".planned") == its_nodes


async def test_the_funnel_is_that_of_why_and_a_word_of_the_reason_finds_the_gang(page, capsys):
    nodes = [node("full", 8), node("free", 8), node("off", 8, **CORDONED), node("kept", 8, **tainted("team"))]
    objects = [*nodes, pod("p", 8, nodeName="full"), *gang("a", 2, 8), *gang("few", 3, 1, pods=1)]
    async with rig_of(*objects) as rig:
        await page.open(f"{rig.status_url}/#gang=default/a")
        await page.shows(".funnel", "Nodes: 4")
        reason = (await rig.get("/api/v1/gangs/default/a"))[1]["reason"]
        print_details(Reason(Code(reason["code"]), "", reason["evidence"]), 0)
        printed = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
        steps = [step.replace("\N{MINUS SIGN}", "-") for step in await page.texts(".funnel li")]
        assert len(steps) == 3 and steps == [line for line in printed if re.match(r"-\d", line)]
        assert await page.shows(".numbers") in printed

        await page.click("[data-name='default/a'] .row")
        await page.click("#gang-filter")
        await page.press(" ".join(reason["text"].upper().split()[:-4:-1]))
        assert await page.texts(".gang .name") == ["default/a"]
        await page.click("[data-find=TooFewMembers]")
        assert await page.texts(".gang .name") == ["default/few"]


async def test_evidence_of_any_shape_is_drawn(page, monkeypatch):
    evidence = {
        "inTheWay": [
            {"pod": "ml/x", "owner": "Job/x", "age": 7200, "node": "n1", "requests": "8 gpu"},
            {"pod": "<b>y</b>", "owner": None, "age": "3d", "node": "gone", "requests": {"cpu": "2"}},
        ],
        "someNames": ["a", "b"],
        "nested": {"deep": [True, {"er": 1}]},
        "nothing": None,
        "funnel": "not a list",
    }
    monkeypatch.setattr(Reason, "as_json", lambda _: {"code": "New", "text": "t", "evidence": evidence, "remedy": ""})
    async with rig_of(node("n1", 4), *gang("a", 1, 8)) as rig:
        await page.open(f"{rig.status_url}/#gang=default/a")
        await page.shows("caption", "In the way")
        assert await page.texts(".gang tr") == [
            "Pod Owner Age Node Requests",
            "ml/x Job/x 2h 0m n1 8 gpu",
            "<b>y</b> 3d gone cpu: 2",
        ]
        assert await page.texts(".chips div") == ["some names a, b", "nested deep: yes, er: 1", "funnel not a list"]
        await page.click(".gang td .link")
        await page.shows(".node-details", "n1")
        assert page.complaints() == []


async def test_gangs_of_one_name_each_have_their_own_details_and_link(page):
    def annotated(name, kind, on):
        return owned(pod(name, 1, annotations={"gangway.dev/min-member": "1"}, nodeName=on), kind, "same")

    gangs = [*gang("same", 1, 1, nodes=["n1"]), annotated("job", "Job", "n2"), annotated("set", "StatefulSet", "n3")]
    async with rig_of(*(node(f"n{number}", 1) for number in (1, 2, 3)), *gangs) as rig:
        await page.open(rig.status_url)
        await page.shows(".gang")
        seen = {}
        for place in (1, 2, 3):
            await page.click(f".gang:nth-child({place}) .row")
            seen[await page.shows(f".gang:nth-child({place}) td")] = await page.run("return location.href")
            assert len(await page.texts(".opened")) == 1
        assert seen.keys() == {"same-0", "job", "set"}
        for member, link in seen.items():
            await page.open(link)
            await page.shows(".gang td", member)


async def test_a_started_gang_shows_its_pending_members(page):
    async with rig_of(node("n1", 2), *gang("a", 2, 1, pods=5, nodes=["n1", "n1"])) as rig:
        refused = {"type": "PodScheduled", "status": "False", "message": "1 Insufficient nvidia.com/gpu"}
        rig.cluster.update(PODS, "default", "a-2", {"status": {"conditions": [refused]}})
        await page.open(f"{rig.status_url}/#gang=default/a")
        assert "Started" in await page.shows(".gang .row", "3 members pending")
        table = await page.shows("table", "1 Insufficient nvidia.com/gpu")
        assert "3 members without a place" in table and re.findall(r"a-\d", table) == ["a-2", "a-3", "a-4"]


async def test_lone_pods_that_wait_alike_share_a_row_with_their_reason(page):
    replicas = [owned(pod(f"web-{number}", 4), "ReplicaSet", "web") for number in range(7)]
    async with rig_of(node("n1", 4), pod("p", 2, nodeName="n1"), *replicas, pod("theirs", 4, scheduler="other")) as rig:
        assert (await rig.filter(replicas[0], "n1"))["NodeNames"] == []
        await page.open(rig.status_url)
        await page.shows("#waiting-totals", "pods waiting 7")
        (row,) = await page.texts(".pods")
        assert "default/web" in row and "7 pods · ReplicaSet/web · 28 gpu" in row and "NoRoom" in row
        await page.click(".pods .row")
        assert "web-4 and 2 more" in await page.shows(".pods .opened", "4 needed, 2 free")


async def test_a_degraded_gang_comes_first_and_its_idle_devices_are_counted(page):
    nodes = [node("n1", 8), node("n2", 8, **tainted("node.kubernetes.io/unreachable"))]
    async with rig_of(*nodes, *gang("waits", 1, 8), *gang("hurt", 2, 8, nodes=["n1", "n2"])) as rig:
        await page.open(rig.status_url)
        await page.shows(".notice", "1 gang is degraded, with 8 gpu idle.")
        await page.shows("[data-name='default/hurt'] .reason", "1 of 2 members run; member hurt-1 is on the")
        assert (await page.texts(".gang .name"))[0].endswith("hurt")


async def test_a_gangs_roles_are_counted_apart(page):
    marks = {"gangway.dev/group": "g", "gangway.dev/role": "<b>", "gangway.dev/role-min-member": "<b>=1,worker=2"}
    async with rig_of(node("n1", 4), pod("m", 1, annotations=marks)) as rig:
        await page.open(f"{rig.status_url}/#gang=default/g")
        await page.shows("[data-name='default/g']", "<b> 0 of 1")
