"""What is recorded of a job."""

import logging

import orjson
import pytest

from extender.history.stored import HISTORIES
from extender.memory import objects
from extender.memory.objects import GPU, pod
from extender.objects.kinds import NODES, PODS, VOLCANO_POD_GROUPS
from extender.runtime.logs import JsonFormatter
from tests.history.rig import Recorded, node, of_job
from tests.kit.builders.quotas import queue, quota
from tests.kit.dra import objects as dra
from tests.kit.model.devices import Devices


def test_a_gang_has_its_wait_its_nodes_its_end_and_its_hours_by_model():
    model = Recorded(node("n1"), node("n2", model="A100"))
    model.work("first", 8, 100)
    model.work("train", 8, 3600, members=2)
    model.wait(3800)

    (run,) = model.jobs()["Job/train"].runs
    assert run.wait_of(run.longest_waiter) == pytest.approx(100, abs=1)
    assert run.longest_waiter.waited == {"NoRoom": pytest.approx(100, abs=1)}
    assert (run.nodes, run.outcome, run.failed_nodes) == (["n1", "n2"], "Succeeded", [])
    assert run.device_seconds == pytest.approx({(GPU, "H100"): 8 * 3600, (GPU, "A100"): 8 * 3600}, abs=8)
    assert model.seconds() == pytest.approx(16 * 3600 + 800, abs=24)


def test_like_lone_pods_are_one_job_and_each_has_its_own_wait():
    model = Recorded()
    model.kubelet.work_seconds = {f"p{number}": 50 for number in range(3)}
    model.add(*(of_job(pod(f"p{number}", 8), "sweep") for number in range(3)), pod("web"))
    model.wait(200)

    assert list(model.jobs()) == ["Job/sweep"]
    waits = [sum(member.pod.waited.values()) for member in model.jobs()["Job/sweep"].members]
    assert sorted(waits) == pytest.approx([0, 50, 100], abs=2)


def test_another_schedulers_pod_is_recorded_and_not_touched():
    model = Recorded()
    model.add(pod("theirs", 4, scheduler="volcano"))
    model.wait(30)
    model.patch("theirs", {"spec": {"nodeName": "n1"}})
    model.wait(100)
    model.phase("Failed", "theirs")
    model.wait(20)

    (run,) = model.jobs()["Pod/theirs"].runs
    assert (run.pods[0].waited, run.outcome, run.failed_nodes) == ({"OtherScheduler": 30}, "Failed", ["n1"])
    assert model.seconds() == 400
    assert not model.counts


def test_beside_volcano_nothing_but_history_is_written():
    model = Recorded(node("n1"), node("n2"))
    model.add(queue("research", capability={GPU: 8}))
    model.add(objects.pod_group("train", 3, kind=VOLCANO_POD_GROUPS, queue="research"), kind=VOLCANO_POD_GROUPS)
    theirs = {"scheduler": "volcano", "annotations": {"scheduling.k8s.io/group-name": "train"}}
    model.add(pod("a", 8, nodeName="n1", **theirs), pod("b", 8, nodeName="n2", **theirs), pod("c", 8, **theirs))
    model.wait(1800, step=60)  # partly bound, and over its Queue's limit

    assert not model.counts and len(model.bound()) == 2
    assert (model.jobs()["Gang/train"].record.team, model.seconds()) == ("Queue/research", 16 * 1800)


@pytest.mark.parametrize(
    ("status", "outcome", "ground"),
    [
        ({"phase": "Failed", "reason": "DeadlineExceeded"}, "TimeLimit", None),
        ({"phase": "Failed", "reason": "Evicted"}, "Evicted", "kubelet"),
        ({"conditions": [{"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"}]}, "Evicted", "api"),
        ({"conditions": [{"type": "Ready", "status": "False", "reason": "Evict"}]}, "Evicted", "scheduler"),
        ({}, "Deleted", None),
    ],
)
def test_each_end_has_its_word(status, outcome, ground):
    model = Recorded()
    model.work("p", 1, 1000)
    model.patch("p", {"status": status})
    if "phase" not in status:
        model.api.terminate("default", "p")
        model.wait(10)
        model.phase("Failed", "p")  # as a kubelet says of any pod that it has stopped
    model.wait(60)

    (run,) = model.jobs()["Pod/p"].runs
    assert (run.outcome, run.pods[0].eviction and run.pods[0].eviction.ground) == (outcome, ground)
    assert not run.failed_nodes


def test_a_dead_node_is_named_and_its_devices_keep_their_model():
    model = Recorded(node("n1"), node("n2"))
    model.work("train", 8, 1000, members=2)
    model.wait(100)
    lost = model.bound()["train-1"]
    model.remove(lost, kind=NODES)
    model.wait(50)
    model.remove("train-1", "train-0")
    model.wait(20)

    (run,) = model.jobs()["Job/train"].runs
    assert (run.outcome, run.failed_nodes, run.device_seconds) == ("NodeLost", [lost], {(GPU, "H100"): 16 * 150})
    assert model.seconds() == 8 * 150 + 8 * 100


def test_time_goes_to_the_team_and_the_model_of_the_moment():
    model = Recorded(objects.node("n1", 8))
    model.work("p", 2, 300)
    model.wait(100)
    model.patch("n1", {"metadata": {"labels": {f"{GPU}.product": "H100"}}}, NODES)
    model.wait(90)
    model.add(quota("default", {GPU: 4}))
    model.wait(200)

    (team,) = model.engine.parts.shares.teams.declared()
    seconds = {(each.team, each.model): sum(each.seconds) for each in model.store.totals()["default"].series}
    assert seconds[("default", "")] == 200 and sum(seconds.values()) == 600 and seconds[team, "H100"] >= 200


def test_devices_that_dra_serves_are_counted():
    model = Recorded(objects.node("n1"))
    model.plug(Devices(model))
    model.add(dra.device_class(), dra.gpu_slice("n1", 4), dra.template("two", dra.request(2)))
    model.kubelet.work_seconds["p"] = 100
    model.add(dra.pod("p", "two"))
    model.wait(150)

    (series,) = model.store.totals()["default"].series
    assert (series.resource, sum(series.seconds)) == (f"dra/{dra.GPUS}", pytest.approx(200, abs=4))


def test_what_a_tenant_writes_cannot_bloat_a_record_or_invent_a_series():
    model = Recorded()
    huge, invented = 'x\n"' * 50_000, {f"made.up/r{number}": 1 for number in range(500)}
    marks = {"gangway.dev/group": huge, "gangway.dev/expected-duration": huge, "scheduling.volcano.sh/queue-name": huge}
    tolerations = [{"key": f"k{number}", "operator": "Exists"} for number in range(5000)]
    odd = pod("odd", 1, nodeName="n1", annotations=marks, resources=invented, tolerations=tolerations)
    model.add(of_job(odd, huge, huge))
    model.wait(100)

    ((job,),) = [detail.jobs() for detail in model.store.details()]
    assert len(orjson.dumps(job.record.as_json())) < 4000
    assert len(orjson.dumps(model.store.all(HISTORIES))) < 4000
    assert [each.resource for each in model.store.totals()["default"].series] == [GPU]


def test_each_record_is_a_line_of_the_json_log_even_with_nowhere_to_store_it(caplog):
    caplog.set_level(logging.INFO, "extender.runtime.history")
    model = Recorded()
    model.store.is_installed = False
    model.restart_extender()
    model.work("p", 2, 30)
    model.wait(60)

    lines = [orjson.loads(JsonFormatter().format(record)) for record in caplog.records]
    told = [(each["namespace"], each["history"]["pods"][0].get("outcome")) for each in lines if "history" in each]
    assert told == [("default", None), ("default", "Succeeded")]
    assert sum("is not being kept" in each["message"] for each in lines) == 1
    assert model.kept.keeper.lag >= 50

    model.store.is_installed = True
    model.wait(30)
    assert (model.seconds(), model.kept.keeper.lag) == (60, 0)
    assert model.api.get(PODS, "default", "p")["status"]["phase"] == model.jobs()["Pod/p"].runs[0].outcome


@pytest.mark.parametrize("members", [0, 2])
def test_a_wait_that_goes_on_is_recorded_as_it_grows_and_outlasts_a_kill(members):
    model = Recorded()
    model.work("first", 8, 10_000)
    model.work("train", 4, 60, members=members)
    model.wait(900)
    model.restart_extender()
    model.wait(30)

    (run,) = model.jobs()["Job/train" if members else "Pod/train"].runs
    assert run.wait_of(run.longest_waiter) > 900 and run.longest_waiter.waited["NoRoom"] > 550


def test_a_pod_that_came_and_ended_between_two_watches_is_recorded_once():
    model = Recorded(node("n1"))
    model.wait(60)
    model.watch_stalled = True
    model.work("brief", 8, 100, nodeName="n1")
    model.wait(200)
    model.watch_stalled = False
    for _ in range(2):
        model.relist()
        model.wait(60)
    assert [run.outcome for job in model.jobs().values() for run in job.runs] == ["Succeeded"]
