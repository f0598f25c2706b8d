"""Held and expedited work in the status API and on the page, and the commands that the page shows."""

import json
import shlex
import subprocess
import time

from click.testing import CliRunner

from extender.cli import main
from extender.memory.objects import node, pod
from extender.objects.pods import format_time
from tests.server.clusters import SHARED_CONFIG, gang, order, owned, shared_cluster
from tests.server.rig import rig_of

MARKUP = "<img src=x onerror=alert(1)> `a` & <b>disk</b>"
COMMANDS = "return [...document.querySelectorAll('.command')].map((each) => each.textContent)"


async def test_the_api_lists_the_orders_in_force_with_their_work():
    soon, past = (format_time(time.time() + seconds) for seconds in (3600, -60))
    orders = [order("Expedite", "default", "PodGroup/a", until=soon), order("Hold", "idle", reason="audit")]
    work = [*gang("a", 2, 8, pods=3, nodes=["n1"]), pod("other", 8)]
    async with rig_of(node("n1", 8), *work, *orders, order("Hold", "default", until=past)) as rig:
        held, expedited = (await rig.get("/api/v1/interventions"))[1]["items"]
        assert held == {
            "namespace": "idle",
            "name": "team",
            "action": "Hold",
            "of": "team/idle",
            "reason": "audit",
            "until": None,
            "howToEndIt": "gangway resume team/idle",
            "waitingPods": 0,
            "runningPods": 0,
            "gangs": [],
        }
        assert (expedited["until"], expedited["waitingPods"], expedited["runningPods"]) == (soon, 2, 1)
        assert expedited["gangs"] == [(await rig.get("/api/v1/gangs/default/a"))[1]["id"]]

        rig.service.leadership.elected = True
        rig.service.leadership.lose()
        rig.service.reconsider()
        assert (await rig.get("/api/v1/interventions"))[1] == {"items": []}


async def test_a_held_team_shows_with_nothing_waiting(page):
    pods = [pod("p", 1, nodeName="n1", namespace=name) for name in ("vision", "speech")]
    async with rig_of(node("n1", 8), *pods, order("Hold", "vision", reason=MARKUP)) as rig:
        await page.open(rig.status_url)
        line = await page.shows(".order", "team/vision held")
        assert MARKUP in line and "nothing waits" in line and line.endswith("gangway resume team/vision")
        await page.shows("#waiting-totals", "team/vision is held")
        assert sorted(await page.texts("#teams td[data-label=Team]")) == ["speech", "vision held"]
        assert not await page.texts("main img") and not page.complaints()


async def test_rows_say_who_is_held_or_expedited_and_offer_what_can_be_done(page):
    work = [raw for name in ("held", "next", "grown") for raw in gang(name, 2, 4)]
    orders = [
        order("Hold", "default", "PodGroup/held", reason="disk"),
        order("Expedite", "default", "PodGroup/next", reason=MARKUP),
        order("Expedite", "default", "PodGroup/grown", upTo={"pods": 1, "devices": 4, "milliCpu": 1000}),
    ]
    async with rig_of(node("n1", 8), pod("p", 8, nodeName="n1"), *work, *orders) as rig:
        for name, said, verbs in (
            ("held", "Held by an administrator: disk", ["why", "history", "resume"]),
            ("next", f"Expedited {MARKUP}", ["why", "history", "hold", "resume"]),
            ("grown", "No longer expedited podgroup/grown has grown", ["why", "history", "hold", "resume"]),
        ):
            await page.open(f"{rig.status_url}/#gang=default/{name}")
            await page.shows(f"[data-name='default/{name}'] .row", said)
            await page.shows(".gang .command", f"gangway resume podgroup/{name} -n default")
            assert [text.split()[1] for text in await page.texts(".gang .command")] == verbs
        assert await page.texts("[data-name='default/held'] .badge") == ["Held"]


async def test_a_shell_takes_any_name_as_one_word(page):
    name = 'it\'s  $HOME `echo a`; "b" *'
    async with rig_of(node("n1", 4), owned(pod("p", 8), "Job", name)) as rig:
        await page.open(rig.status_url)
        await page.shows(".pods")
        await page.click(".pods .row")
        shown = next(text for text in await page.run(COMMANDS) if text.startswith("gangway hold"))
    assert words_for_a_shell(shown) == ["gangway", "hold", f"job/{name}", "-n", "default"]


def words_for_a_shell(command):
    return subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], text=True).splitlines()


async def test_the_commands_that_it_shows_are_taken_by_gangway(page, tmp_path):
    objects, shown = list(shared_cluster()), set()
    async with rig_of(*objects, config=SHARED_CONFIG) as rig:
        await page.open(f"{rig.status_url}/#gang=research/moe-ablation&node=h100-14")
        await page.shows(".gang .command")
        await page.click(".node-details summary")
        shown |= {*await page.run(COMMANDS)}
        await page.click(".pods .row")
        shown |= {*await page.run(COMMANDS)}
        await page.shows(".node-details .command", "kubectl cordon h100-14")  # it has stayed unfolded
    (snapshot := tmp_path / "cluster.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    )

    commands = [shlex.split(text.replace("NAMESPACE", "vision").replace("NAME", "mine")) for text in sorted(shown)]
    ours = [words[1:] for words in commands if words[0] == "gangway"]
    assert {words[0] for words in ours} >= {"why", "history", "hold", "expedite", "resume", "reserve"}
    for words in ours:
        # A snapshot has no history, so that command is only parsed.
        flags = ["--help"] if words[0] == "history" else [f"--snapshot={snapshot}"]
        flags += ["--dry-run"] * (words[0] in ("hold", "expedite", "resume", "reserve"))
        result = CliRunner().invoke(main, [*words, *flags], catch_exceptions=False)
        assert result.exit_code == 0 or (words[0], result.exit_code) == ("why", 1), (words, result.output)
