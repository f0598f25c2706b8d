"""History across kills, failing writes, deleted namespaces and time."""

import itertools
import random

import orjson
import pytest

from extender.history import paging
from extender.history.meter import Meter
from extender.history.stored import ARCHIVES, HISTORIES
from extender.history.totals import DAY, MOST_SERIES, Item, Totals, Use
from extender.memory.objects import GPU, pod
from extender.objects.kinds import PODS
from extender.objects.pods import format_time
from extender.planning.work import finish
from tests.history.rig import Recorded, node
from tests.kit.model.history import run

NUMBERS = itertools.count()


def churn(model, rounds, pods=5, namespace="default"):
    """Each pod holds one GPU for ten seconds."""
    for _ in range(rounds):
        names = [f"p{next(NUMBERS)}" for _ in range(pods)]
        model.add(*(pod(name, 1, nodeName="n1", namespace=namespace) for name in names))
        model.wait(10, step=5)
        for name in names:
            model.api.delete(PODS, namespace, name)
    model.settle()


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_lost_or_counted_twice_across_kills_and_failing_writes(seed):
    model, dice = Recorded(standby=True), random.Random(seed)
    model.store.fault = lambda: dice.choice([None, None, "refused", "reply lost"])
    for _ in range(20):
        churn(model, 2)
        if dice.random() < 0.5:
            model.restart_extender()
    model.store.fault = lambda: None
    model.wait(60)

    assert model.seconds() == pytest.approx(20 * 2 * 5 * 10)
    assert [job.runs[0].outcome for job in model.jobs().values()] == ["Deleted"] * 200


def test_a_former_leader_that_writes_late_changes_nothing():
    model = Recorded()
    model.work("p", 2, 100)
    model.wait(50)
    former = model.kept.keeper
    model.restart_extender()
    model.wait(10)
    run(former.give_last_turns())
    model.wait(100)
    assert model.seconds() == 200


def test_what_ended_while_no_gangway_ran_is_closed():
    model = Recorded()
    model.add(*(pod(name, 1, nodeName="n1") for name in ("finishes", "vanishes", "stays")))
    model.wait(100)
    seen = model.store.totals()["default"].through - model.clock.now + 100
    ended = {"state": {"terminated": {"finishedAt": format_time(model.clock.now + 200)}}}
    model.api.update(PODS, "default", "finishes", {"status": {"phase": "Succeeded", "containerStatuses": [ended]}})
    model.api.delete(PODS, "default", "vanishes")
    model.clock.now += 500
    for _ in range(2):  # the second start finds the finished pod again
        model.restart_extender()
        model.wait(20)
    model.delete("stays")
    model.wait(20)

    runs = {name: (job.runs[0].outcome, sum(job.runs[0].device_seconds.values())) for name, job in model.jobs().items()}
    assert runs == {
        "Pod/finishes": ("Succeeded", 300),
        "Pod/vanishes": ("Unknown", seen),
        "Pod/stays": ("Deleted", 640),
    }
    assert model.seconds() == 300 + seen + 640


def test_a_busy_namespace_gets_one_write_in_ten_seconds_and_its_oldest_detail_goes_first(monkeypatch):
    monkeypatch.setattr(paging, "PAGE_BYTES", 3000)
    monkeypatch.setattr(paging, "NAMESPACE_BYTES", 15_000)
    model = Recorded(node("n1", 20))
    churn(model, 150, pods=12)
    model.wait(60)

    times = [at for at, _ in model.store.writes]
    assert min(later - earlier for earlier, later in itertools.pairwise(times)) >= 10
    (detail,) = model.store.details()
    assert 0 < sum(len(raw["spec"]["detail"]) for raw in model.store.all(HISTORIES)[1:]) <= 15_000
    kept = sorted(int(name.removeprefix("Pod/p")) for name in model.jobs())
    assert len(kept) < 1800 and kept == list(range(kept[0], kept[-1] + 1))
    assert detail.cut_before and "was cut" in model.cli("history").stderr
    assert model.seconds() == pytest.approx(1800 * 10)


def test_only_the_largest_namespace_pays_for_a_full_cluster(monkeypatch):
    monkeypatch.setattr(paging, "PAGE_BYTES", 2000)
    monkeypatch.setattr(paging, "CLUSTER_BYTES", 20_000)
    model = Recorded(node("n1", 20))
    churn(model, 15, pods=10, namespace="small")
    churn(model, 150, pods=12, namespace="large")
    model.wait(60)

    large, small = model.store.details()
    assert small.pages and not small.cut_before and large.cut_before
    assert sum(note.size for each in (large, small) for note in each.head.pages) <= 20_000


def test_detail_and_then_totals_expire_and_leave_nothing():
    model = Recorded(config={"history": {"days": 5}})
    model.work("old", 1, 100)
    model.wait(200)
    model.wait(4 * DAY, step=DAY / 4)
    assert list(model.jobs()) == ["Pod/old"]
    model.wait(4 * DAY, step=DAY / 4)
    assert not model.jobs() and model.store.details()[0].cut_before
    model.wait(390 * DAY, step=DAY)
    assert model.seconds() == 100
    model.wait(6 * DAY, step=DAY)
    assert not model.store.stored and not model.kept.keeper.scribes


def test_a_job_that_outlasts_the_detail_stays_in_it():
    model = Recorded(config={"history": {"days": 1}})
    model.add(pod("long", 1, nodeName="n1"))
    model.wait(3 * DAY, step=3600)
    assert [each.outcome for each in model.jobs()["Pod/long"].runs] == ["Running"]


def test_totals_outlast_their_namespace_and_a_namesake_adds_to_them():
    model = Recorded()
    model.add(pod("p", 2, nodeName="n1", namespace="gone"))
    model.wait(200)
    model.store.delete_namespace("gone")
    model.wait(20)
    model.delete("p", "gone")
    model.wait(30)
    assert not model.store.all(HISTORIES) and model.seconds("gone") == 440

    model.store.gone_namespaces.clear()
    model.restart_extender()
    model.work("q", 1, 60, namespace="gone")
    model.wait(400)
    assert model.seconds("gone") == 500 == sum(model.store.all(ARCHIVES)[0]["spec"]["totals"]["series"][0]["seconds"])


def test_a_newer_format_is_left_alone_and_holds_up_no_other_namespace():
    model = Recorded()
    newer = {"metadata": {"name": "gangway", "namespace": "a", "labels": {"gangway.dev/history": "head"}}}
    model.store.stored["History", "a", "gangway"] = text = orjson.dumps(newer | {"spec": {"formatVersion": 2}})
    for namespace in "ab":
        model.work(namespace, 1, 30, namespace=namespace)
    model.wait(60)

    assert model.store.stored["History", "a", "gangway"] == text
    assert "upgrade Gangway" in model.kept.keeper.problems["a"] and model.kept.keeper.writes["failed"]
    assert "Pod/b" in model.cli("history", "-n", "b").stdout
    assert "format version 2" in model.cli("history", "-n", "a").stderr


def test_a_new_process_has_the_teams_recent_use_and_the_run_times():
    model = Recorded(config={"queue": {"halfLifeSeconds": 3600}})
    model.work("train7", 4, 1800, members=2)
    model.wait(3000, step=100)
    before = model.engine.parts.shares.use("default", GPU).recent
    model.remove("train7-0", "train7-1")
    model.restart_extender()
    model.work("train8", 4, 9999, members=2)

    parts = model.engine.parts
    assert parts.shares.use("default", GPU).recent == pytest.approx(before, rel=0.01) and before > 1
    end = parts.calendar.starts.ends.of_running(parts.cluster.pod_named("default", "train8-0"), model.clock.now)
    assert end.at - model.clock.now == pytest.approx(1800, abs=2)


def test_the_meter_splits_use_at_midnight_in_whatever_order_it_hears_of_it():
    meter, item = Meter(), Item("a", GPU, "")
    meter.turn(2.5 * DAY, ((item, 2),), -1)
    meter.turn(0.5 * DAY, ((item, 2),), 1)
    meter.turn(1.25 * DAY, ((item, 1),), 1)
    expected = {0: 0.5 * DAY, 1: 2.75 * DAY, 2: 2 * DAY, 3: 0.5 * DAY}
    assert finish(meter.use(0.75 * DAY, 3.5 * DAY, DAY))[item].seconds == expected
    meter.forget(1.5 * DAY)
    assert finish(meter.use(0, 2 * DAY, DAY))[item].seconds == {1: 1.5 * DAY}


def test_series_are_bounded_and_no_second_is_dropped():
    totals = Totals().plus({Item(f"t{number}", GPU, ""): Use({1: 10}, 0) for number in range(200)}, 2 * DAY, DAY)
    assert len(totals.series) == MOST_SERIES + 1 and sum(sum(each.seconds) for each in totals.series) == 2000
