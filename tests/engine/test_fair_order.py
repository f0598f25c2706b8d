"""Among equal priorities, room goes to the team with the smallest share, and then to the oldest."""

from copy import deepcopy

import pytest

from extender.engine.effects import Bind, Outcome, Result
from extender.engine.reports.gangs import gang_report, gang_reports
from extender.engine.reports.teams import team_reports
from extender.memory.objects import GPU, node, pod
from extender.objects import kinds
from tests.kit.builders.quotas import queue, quota
from tests.kit.rigs.teams import SharedModel

BY_AGE = {"queue": {"order": "age"}}
GATE = [{"name": "gangway.dev/gang"}]
GANG, LONE = (1, 1), (2,)
gangs_and_lone_pods = pytest.mark.parametrize("job", [GANG, LONE], ids=["gang", "lone"])


def backlog(job, config=None, jobs=8, **nodes):
    model = SharedModel(config, **nodes)
    for number in range(jobs):
        model.submit(f"a{number}", *job)
    return model


@pytest.mark.parametrize("newcomer", [GANG, LONE], ids=["gang", "lone"])
@gangs_and_lone_pods
def test_a_newcomer_is_next_although_another_team_has_older_jobs_waiting(job, newcomer):
    model = backlog(job, n1=4)
    model.submit("b0", *newcomer)
    model.end("a0")
    assert (model.running(), model.counts["Evict"]) == (["a1", "b0"], 0)


@gangs_and_lone_pods
def test_by_age_the_newcomer_is_last(job):
    model = backlog(job, BY_AGE, jobs=3, n1=2)
    model.submit("b0", *job)
    assert model.one_at_a_time(3) == ["a1", "a2", "b0"]


@gangs_and_lone_pods
def test_two_teams_of_cluster_sized_jobs_take_turns(job):
    model = backlog(job, jobs=4, n1=2)
    for number in range(3):
        model.submit(f"b{number}", *job)
    assert model.one_at_a_time(1, seconds=10) + model.one_at_a_time(5, seconds=40) == [
        "b0",
        "a1",
        "b1",
        "a2",
        "b2",
        "a3",
    ]


@gangs_and_lone_pods
def test_room_that_opens_at_once_is_divided(job):
    model = backlog(job, jobs=6)
    for name in ("b0", "b1", "b2", "c0"):
        model.submit(name, *job)
    model.add(node("n1", 10))
    model.advance(3)
    assert model.running() == ["a0", "a1", "b0", "b1", "c0"]


@gangs_and_lone_pods
def test_priority_comes_before_the_share(job):
    model = backlog(job, {"preemption": {"mode": False}}, jobs=1, n1=2)
    model.submit("b0", *job)
    model.submit("a1", *job, priority=1, preemptionPolicy="Never")
    assert model.one_at_a_time(2) == ["a1", "b0"]


@gangs_and_lone_pods
def test_no_device_idles_for_a_team_whose_work_does_not_fit(job):
    model = backlog(job, n1=4)
    model.submit("b0", 4)
    model.submit("b1", *job, nodeSelector={"no": "such"})
    model.end("a0")
    assert (model.running(), model.holds) == (["a1", "a2"], [])


def test_the_dominant_share_decides():
    model = SharedModel()
    model.add(node("n1", 8, resources={"example.com/fpga": 2}))
    model.submit("a0", 1, device="example.com/fpga")
    model.submit("b0", 2)
    model.submit("c0", 6)
    model.submit("a1", 6)
    model.submit("b1", 6)
    model.end("c0")
    assert model.running() == ["a0", "b0", "b1"]


def test_old_use_fades():
    def next_after(seconds):
        model = SharedModel({"queue": {"halfLifeSeconds": 600}}, n1=2)
        for name, runs in (("a0", 600), ("c0", seconds), ("b0", 60)):
            model.submit(name, 2)
            model.advance(runs)
            model.end(name)
        for name in ("c1", "b1", "a1"):
            model.submit(name, 2)
        return model.one_at_a_time(1)

    assert (next_after(60), next_after(6000)) == (["b1"], ["a1"])


def test_teams_that_had_three_quarters_and_a_quarter_for_days_get_the_reverse():
    model = SharedModel(n1=16)
    model.add(pod("a-past", 12, namespace="a"), pod("b-past", 4, namespace="b"))
    model.advance(30 * 86400)
    for name in (f"{team}{number}" for team in "ab" for number in range(16)):
        model.submit(name, 1)
    model.end("a", "b")
    assert model.by_team() == {"a": 4, "b": 12}


def test_a_share_is_no_cap_so_one_of_two_jobs_above_it_starts():
    model = SharedModel()
    model.submit("a0", 3, 3)
    model.submit("b0", 3, 3)
    model.add(node("n1", 8))
    model.advance(3)
    assert model.running() == ["a0"]


@gangs_and_lone_pods
@pytest.mark.parametrize(
    ("quotas", "jobs"),
    [
        ([quota("b", weight=2), quota("c", weight=3)], {"a": 2, "b": 4, "c": 6}),
        ([quota("c", 12)], {"a": 2, "b": 2, "c": 8}),
        ([quota("a", 4, weight=0)], {"a": 2, "b": 5, "c": 5}),
        ([quota("a", parent="p/q"), quota("b", parent="p/q", weight=2), quota("p")], {"a": 2, "b": 4, "c": 6}),
    ],
    ids=["weights", "min", "no weight", "a parent"],
)
def test_the_order_leads_to_the_fair_shares_and_the_positions_foretell_it(job, quotas, jobs):
    model = SharedModel()
    model.add(*deepcopy(quotas), node("n1", 24), pod("z", 24, namespace="z", nodeName="n1"))
    for name in (f"{team}{number}" for team in "abc" for number in range(8)):
        model.submit(name, *job)
    foretold = [row["name"] for row in gang_reports(model.engine)][:12]
    model.end("z")
    shares = {
        it["name"][0]: it["resources"][GPU]["fairShare"] // 2
        for it in team_reports(model.engine)
        if it and it["resources"]
    }
    assert model.by_team() == jobs == {team: shares[team] for team in "abc"}
    assert sorted(foretold) == (model.running() if job is GANG else [])


def test_a_volcano_queues_priority_gives_no_precedence():
    model = SharedModel(n1=2)
    model.add(queue("low", priority=1), queue("high", priority=10))
    for name, its in (("c0", "default"), ("a0", "low"), ("b0", "high")):
        model.submit(name, 2, annotations={"scheduling.volcano.sh/queue-name": its})
    assert model.one_at_a_time(1) == ["a0"]


def test_a_new_process_knows_recent_use_from_the_pods_that_run():
    model = backlog(GANG, jobs=2, n1=2)
    model.submit("b0", *GANG)
    for name in model.bound():
        model.api.update(kinds.PODS, "a", name, {"status": {"startTime": "2023-11-14T00:00:00Z"}})
    model.restart_extender()
    assert model.one_at_a_time(1, seconds=0) == ["b0"]


def test_positions_are_the_order_in_which_gangs_would_start():
    model = backlog(GANG, jobs=5, n1=4)
    for name in ("b0", "b1", "b2", "b3"):
        model.submit(name, *GANG)
    shown = {row["name"]: row["position"] for row in gang_reports(model.engine) if row["position"]}
    assert list(shown.items()) == [(name, n) for n, name in enumerate(["b0", "b1", "b2", "a2", "b3", "a3", "a4"], 1)]
    for number, (name, position) in enumerate(shown.items()):
        model.add(node(f"more{number}", 2))
        model.advance(2)
        assert (name in model.running(), len(model.running())) == (True, 2 + position)


def test_a_gang_that_is_overtaken_is_told_both_shares():
    model = backlog(GANG, jobs=2, n1=2)
    model.submit("b0", *GANG)
    told = [gang_report(model.engine, name[0], name)["reason"]["evidence"].get("fairOrder") for name in ("a1", "b0")]
    assert told[0].endswith("a has 100% now and 0.0% of late, b has 0% now and 0.0% of late") and told[1] is None


def test_a_gang_is_not_told_of_shares_that_would_put_it_first():
    model = backlog(GANG, jobs=5, n1=4)
    for name in ("b0", "b1", "c0"):
        model.submit(name, *GANG)
    told = gang_report(model.engine, "b", "b1")["reason"]["evidence"]["fairOrder"]
    assert told == "teams take turns, and the gangs of b that are ahead count as started"


def test_one_namespace_costs_its_lone_pods_no_hold_and_no_write():
    model = backlog(LONE, n1=2)
    assert (model.one_at_a_time(3), model.counts["Wake"]) == (["a1", "a2", "a3"], 0)


def test_a_pod_that_does_not_use_its_turn_rests_and_the_room_goes_on():
    model = backlog(LONE, n1=2)
    model.submit("b0", 2)
    denied = Outcome(Result.REFUSED, "denied")
    model.apply = lambda it: denied if isinstance(it, Bind) and it.target.name == "b0" else model.api.apply(it)
    model.end("a0")
    model.advance(12)
    assert model.running() == ["a1"]
    model.apply = model.api.apply
    assert model.one_at_a_time(1, seconds=60) == ["b0"]


def test_a_lone_pod_keeps_our_gate_until_it_has_room():
    model = SharedModel(n1=2)
    for name in ("a0", "a1", "a2", "b0"):
        model.submit(name, 2, schedulingGates=GATE)
    assert [name for name in ("a0", "a1", "a2", "b0") if model.pod(name)["spec"].get("schedulingGates")] == [
        "a1",
        "a2",
        "b0",
    ]
    assert sorted(event.target.name for event in model.events("NoRoom")) == ["a1", "a2", "b0"]
    assert model.one_at_a_time(3) == ["b0", "a1", "a2"]


def test_a_gated_pod_that_could_preempt_is_left_to_the_scheduler():
    model = backlog(LONE, jobs=1, n1=2)
    model.submit("b0", 2, schedulingGates=GATE, priority=1)
    assert not model.pod("b0")["spec"].get("schedulingGates")


@pytest.mark.parametrize("quotas_first", [True, False])
def test_quotas_are_the_teams_and_count_each_pod_once_whichever_is_listed_first(quotas_first):
    quotas = [quota("a", 2, weight=3), quota("b", 2, namespaces="b,c")]
    pods = [pod(f"{team}-old", 2, namespace=team, nodeName="n1") for team in "abc"]
    model = SharedModel(n1=6)
    model.add(*(quotas + pods if quotas_first else pods + quotas))
    model.submit("c1", 2)
    model.submit("a1", 4)
    figures = ("used", "min", "fairShare", "borrowed", "waiting")
    rows = [(it["name"], *map(it["resources"][GPU].get, figures)) for it in team_reports(model.engine) if it]
    assert rows == [("a/q", 2, 2, 4, 0, 4), ("b/q", 4, 2, 2, 2, 2)]
    books = model.engine.parts.cluster.quotas
    assert {each.name: books.used.of(each, GPU) for each in books.tree} == {"a/q": 2, "b/q": 4}
