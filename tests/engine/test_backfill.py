"""Claims that know when pods end, the work that may use their room meanwhile, and the starts that are told."""

import pytest

from extender.engine.reports.pods import waiting_pod_reports
from extender.engine.reports.starts import foresee
from extender.memory.objects import pod
from extender.objects import kinds
from extender.objects.pods import format_time, parse_time
from tests.kit.builders.constraints import pod_term
from tests.kit.builders.quotas import quota
from tests.kit.model import Model

MINUTE, HOUR = 60, 3600
HINT = "gangway.dev/expected-duration"


def cluster(claims=None, order="fair", **nodes):
    return Model({"claims": {"afterSeconds": 30, **(claims or {})}, "queue": {"order": order}}, **nodes)


def limit(seconds, grace=30):
    return {"activeDeadlineSeconds": seconds, "terminationGracePeriodSeconds": grace}


def hint(text):
    return {"annotations": {HINT: text}}


def run(model, name, gpus, on, owner=None, **spec):
    raw = pod(name, gpus, nodeName=on, **spec)
    raw["status"] = {"phase": "Running", "startTime": format_time(model.clock.now)}
    if owner:
        raw["metadata"]["ownerReferences"] = [{"kind": owner, "name": name, "uid": name, "controller": True}]
    model.add(raw)


def finish(model, name, namespace="default"):
    model.api.update(kinds.PODS, namespace, name, {"status": {"phase": "Succeeded"}})
    model.api.delete(kinds.PODS, namespace, name)
    model.advance(1)


def claimed(model):
    claims = (hold for hold in model.holds if hold.kind == "claim")
    return {str(hold.owner).rpartition("/")[2]: sorted(slot.node for slot in hold.slots) for hold in claims}


def told(model, name):
    list(foresee(model.engine))
    evidence = model.reason(name)["evidence"]
    return {key: evidence[key] for key in ("startsBy", "startsAbout", "endUnknown", "neverEnds") if key in evidence}


def minutes_to(model, name, key):
    return round((parse_time(told(model, name)[key]) - model.clock.now) / MINUTE)


def behind(claims=None, **resident):
    """n1 is claimed for all its 8 GPUs, of which a pod still has 2."""
    model = cluster(claims, n1=8)
    run(model, "last", 2, "n1", **resident)
    model.gang("big", [8])
    model.advance(31)
    assert claimed(model) == {"big": ["n1"]}
    return model


def submit(model, name, how, gpus=2, **spec):
    if how == "gang":
        model.gang(name, [1] * gpus, **spec)
    else:
        model.add(pod(name, gpus, **spec))
    model.advance(3)
    return bool(model.bound(name))


@pytest.mark.parametrize("how", ["gang", "pod"])
@pytest.mark.parametrize(
    ("guest", "runs"),
    [
        (limit(20 * MINUTE), True),
        (limit(90 * MINUTE), False),
        ({}, False),
        (limit(55 * MINUTE, grace=10 * MINUTE), False),
        ({"annotations": {"gangway.dev/time-limit": "20m"}}, True),
        ({"annotations": {"gangway.dev/time-limit": "2h"}}, False),
        (hint("20m"), False),  # a guess would put the promise at risk
    ],
)
def test_work_may_use_claimed_room_if_it_ends_before_the_last_pod_does(how, guest, runs):
    model = behind(**limit(HOUR))
    assert submit(model, "guest", how, **guest) == runs
    assert claimed(model) == {"big": ["n1"]}


@pytest.mark.parametrize("how", ["gang", "pod"])
@pytest.mark.parametrize(
    ("guest", "runs"),
    [(hint("20m"), True), (hint("2h"), False), (hint("soon"), False), (hint("20m") | limit(90 * MINUTE), False)],
)
def test_a_hint_counts_where_the_claim_itself_goes_by_a_guess(how, guest, runs):
    assert submit(behind(**hint("1h")), "guest", how, **guest) == runs


@pytest.mark.parametrize("how", ["gang", "pod"])
def test_backfill_can_be_turned_off(how):
    assert not submit(behind({"backfill": False}, **limit(HOUR)), "guest", how, **limit(MINUTE))


@pytest.mark.parametrize(("seconds", "runs"), [(MINUTE, True), (20 * MINUTE, False)])
def test_only_very_short_work_passes_behind_a_pod_of_unknown_end(seconds, runs):
    model = behind()
    assert told(model, "big") == {"endUnknown": "default/last"}
    assert submit(model, "guest", "gang", **limit(seconds)) == runs


def test_the_shortest_gang_goes_first():
    model = behind(**limit(HOUR))
    submit(model, "first", "gang", 6, **limit(5 * MINUTE))
    for name, minutes in [("older", 30), ("shorter", 10)]:
        submit(model, name, "gang", 6, **limit(minutes * MINUTE))
    model.remove(*model.bound("first"))
    model.advance(3)
    assert (len(model.bound("shorter")), model.bound("older")) == (6, {})


def test_a_guest_that_is_slow_to_reach_bind_loses_the_room_before_it_would_end_too_late():
    model = behind(**limit(10 * MINUTE, grace=0))
    model.writes_stalled = True
    model.gang("guest", [1, 1], schedulingGates=[{"name": "gangway.dev/gang"}], **limit(9 * MINUTE + 10, grace=0))
    assert model.report("guest")["state"] == "Reserved"
    model.advance(25)
    model.writes_stalled = False
    model.advance(60)
    assert model.bound("guest") == {}


def test_a_jobs_deadline_counts_from_the_jobs_start():
    model = cluster(n1=8)
    job = {"kind": "Job", "metadata": {"name": "last", "uid": "last"}, "spec": {"activeDeadlineSeconds": 2 * HOUR}}
    model.add(job | {"status": {"startTime": format_time(model.clock.now - HOUR)}})
    run(model, "last", 2, "n1", owner="Job")
    model.gang("big", [8])
    model.advance(31)
    assert minutes_to(model, "big", "startsAbout") in (60, 61)  # no promise, since its owner could remove it


def test_a_claim_takes_the_node_that_drains_soonest_and_not_the_emptiest():
    model = cluster(n1=8, n2=8, n3=8)
    run(model, "days", 1, "n1", **limit(48 * HOUR))
    run(model, "minutes", 8, "n2", **limit(10 * MINUTE))
    run(model, "unknown", 1, "n3")
    model.gang("big", [8])
    model.advance(31)
    assert claimed(model) == {"big": ["n2"]}


@pytest.mark.parametrize("owner", ["ReplicaSet", "StatefulSet"])
def test_a_node_that_cannot_drain_is_never_claimed(owner):
    model = cluster(n1=8, n2=8)
    run(model, "server", 1, "n1", owner=owner)
    run(model, "training", 7, "n2")
    model.gang("both", [8, 8])
    model.gang("one", [8])
    model.advance(31)
    assert claimed(model) == {"one": ["n2"]}


def test_idle_room_that_the_claimant_will_not_need_stays_open_to_any_work():
    model = cluster(n1=1, n2=1, n3=1, n4=1)
    for name in ("n1", "n2"):
        run(model, f"on-{name}", 1, name, **limit(HOUR))
    model.gang("big", [1, 1, 1])
    model.advance(31)
    assert [submit(model, name, "pod", 1) for name in ("p1", "p2")] == [True, False]


def test_a_claim_waits_for_a_pod_whose_port_it_needs():
    model, ports = cluster(n1=8), {"affinity": {"podAntiAffinity": pod_term(app="rival")}}
    run(model, "gpus", 2, "n1", **limit(10 * MINUTE))
    run(model, "rival", 0, "n1", labels={"app": "rival"}, **limit(HOUR))
    model.gang("big", [8], **ports)
    model.advance(31)
    assert minutes_to(model, "big", "startsBy") in (60, 61)


@pytest.mark.parametrize(("most", "claims"), [(1, {"a": ["n1"]}), (2, {"a": ["n1"], "b": ["n2"]})])
def test_several_claims_stand_on_disjoint_nodes(most, claims):
    model = cluster({"max": most}, n1=4, n2=4, n3=4)
    for hours, name in enumerate(("n1", "n2", "n3"), 1):
        run(model, f"on-{name}", 1, name, **limit(hours * HOUR))
    for name in "abc":
        model.gang(name, [4])
    model.advance(31)
    assert claimed(model) == claims


def test_work_for_other_nodes_claims_whatever_the_most():
    model = cluster({"max": 1}, n1=4, n2=4)
    for name, on in (("a", "n1"), ("b", "n2")):
        run(model, f"on-{on}", 1, on)
        model.gang(name, [4], nodeSelector={"kubernetes.io/hostname": on})
    model.advance(31)
    assert claimed(model) == {"a": ["n1"], "b": ["n2"]}


def test_losing_a_node_keeps_the_rest_of_the_claim():
    model = cluster(n1=4, n2=4, n3=4)
    for hours, name in enumerate(("n1", "n2", "n3"), 1):
        run(model, f"on-{name}", 1, name, **limit(hours * HOUR))
    model.gang("big", [4, 4])
    model.advance(31)
    (kept,) = (slot for slot in model.holds[0].slots if slot.node == "n1")
    model.patch("n2", {"spec": {"unschedulable": True}}, kind=kinds.NODES)
    assert (claimed(model), kept in model.holds[0].slots) == ({"big": ["n1", "n3"]}, True)


@pytest.mark.parametrize("namespace", ["default", "another"])
@pytest.mark.parametrize("gates", [[], [{"name": "gangway.dev/gang"}]])
def test_a_lone_pod_starts_under_a_stream_of_small_ones(namespace, gates):
    model = cluster(n1=4, n2=4)
    run(model, "rest", 4, "n2")
    model.add(*(pod(f"small{number}", 1, namespace=namespace) for number in range(4)))
    model.add(pod("whole", 4, schedulingGates=gates))
    for number in range(4, 20):
        model.advance(10)
        model.add(pod(f"small{number}", 1, namespace=namespace))
        for name in list(model.bound("small"))[:1]:
            model.api.delete(kinds.PODS, namespace, name)
    assert (model.bound("whole"), claimed(model).get("whole")) == ({"whole": "n1"}, None)


def test_a_lone_pod_that_the_scheduler_never_brings_does_not_keep_the_room():
    model = cluster(n1=4)
    run(model, "last", 1, "n1", **limit(HOUR))
    model.add(pod("whole", 4))
    model.advance(31)
    (row,) = filter(None, waiting_pod_reports(model.engine))
    assert (row["start"]["basis"], row["start"]["claimedNodes"]) == ("by", 1)
    model.feasible = lambda each, feasible=model.feasible: feasible(each) & (each.name != "whole")
    model.remove("last")
    model.add(pod("small", 1))
    model.advance(70)
    assert model.bound() == {"small": "n1"}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_team_that_is_ahead_in_the_queue_neither_enters_a_claim_nor_takes_it_over(restarts):
    model = behind(**limit(HOUR))
    model.add(pod("notebook", 1, namespace="b"), pod("wide", 7, namespace="c"))
    model.advance(2 * MINUTE)
    if restarts:
        model.restart_extender()
    model.advance(2 * MINUTE)
    assert (list(model.bound()), claimed(model), list(told(model, "big"))) == (["last"], {"big": ["n1"]}, ["startsBy"])
    finish(model, "last")
    assert list(model.bound()) == ["big1"]


def test_like_work_tells_how_long_a_pod_will_run_and_a_guess_that_is_overrun_doubles():
    model = cluster(n1=8)
    run(model, "train-1", 2, "n1")
    model.advance(HOUR)
    finish(model, "train-1")
    run(model, "train-2", 2, "n1")
    model.gang("big", [8])
    model.advance(50 * MINUTE)
    assert minutes_to(model, "big", "startsAbout") in (10, 11)
    model.advance(20 * MINUTE)
    assert minutes_to(model, "big", "startsAbout") in (50, 51)
    assert (model.bound(), model.counts["Evict"]) == ({"train-2": "n1"}, 0)


@pytest.mark.parametrize(("resident", "runs"), [(hint("1h"), True), (limit(HOUR), False)])
def test_what_was_learned_puts_off_no_start_that_is_certain(resident, runs):
    model = behind(**resident)
    run(model, "test-1", 1, "n1")
    model.advance(MINUTE)
    finish(model, "test-1")
    assert submit(model, "test-2", "pod", 1) == runs


def test_a_namespace_whose_hints_prove_false_loses_their_credit_until_they_hold_again():
    model = behind(namespace="b", **hint("24h"))
    assert submit(model, "false", "pod", **hint("1m"))
    model.advance(10 * MINUTE)
    finish(model, "false")
    assert not submit(model, "doubted", "pod", **hint("1m"))
    for name in ("true1", "true2"):
        run(model, name, 1, "n1", **hint("1m"))
        finish(model, name)
    model.advance(2)
    assert model.bound("doubted")


def test_a_claim_takes_no_more_guesses_once_they_have_put_it_off_for_as_long_as_it_had_stood():
    model = behind(**hint("10h"))
    assert submit(model, "first", "pod", namespace="b", **hint("9h"))
    model.advance(HOUR)
    finish(model, "last")
    model.advance(55 * MINUTE)
    assert submit(model, "in-time", "pod", namespace="c", **hint("1m"))
    finish(model, "in-time", "c")
    model.advance(10 * MINUTE)
    assert not submit(model, "second", "pod", namespace="c", **hint("1m"))
    assert submit(model, "known", "pod", **limit(MINUTE))
    finish(model, "known")
    finish(model, "first", "b")
    assert list(model.bound()) == ["big1"]


def test_runs_of_another_name_or_size_let_nothing_into_a_claim():
    model = behind(**hint("1h"))
    run(model, "test-1", 1, "n1")
    finish(model, "test-1")
    assert not submit(model, "marathon", "pod", 1) and not submit(model, "test-2", "pod", 2)
    assert submit(model, "test-3", "pod", 1)


def test_those_behind_the_claimant_are_told_about_when():
    model = cluster(n1=8)
    run(model, "last", 2, "n1", **limit(HOUR, grace=0))
    for name, spec in [("a", limit(2 * HOUR, grace=0)), ("b", {}), ("c", {})]:
        model.gang(name, [8], **spec)
    model.advance(60)
    assert (minutes_to(model, "a", "startsBy"), minutes_to(model, "b", "startsAbout")) == (60, 180)
    assert told(model, "c") == {"endUnknown": "default/b1"}
    assert ":" not in model.reason("a")["text"].partition(": ")[2]


def test_a_start_that_moves_causes_no_write():
    model = behind(**limit(HOUR))
    model.advance(20 * MINUTE)
    assert "startsBy" in model.group("big")["metadata"]["annotations"]["gangway.dev/reason"]
    writes = model.counts["Annotate"]
    model.patch("last", {"spec": {"activeDeadlineSeconds": 40 * MINUTE}})
    model.advance(10 * MINUTE)
    assert (minutes_to(model, "big", "startsBy") in (10, 11), model.counts["Annotate"]) == (True, writes)


def test_a_pod_that_outstays_its_deadline_has_no_known_end():
    model = behind(**limit(MINUTE))
    model.advance(5 * MINUTE)
    assert told(model, "big") == {"endUnknown": "default/last"}


def test_a_hint_that_cannot_be_read_is_pointed_out():
    model = Model(n1=1)
    model.add(pod("p", 1, **hint("two hours")))
    assert "'two hours', which is no duration" in model.events("UnknownAnnotation")[0].text


def test_after_a_restart_the_claim_stands_again_before_later_work_gets_its_room():
    model = behind(**limit(HOUR))
    assert not submit(model, "long", "gang")
    model.restart_extender()
    model.advance(3)
    assert (claimed(model), model.bound("long")) == ({"big": ["n1"]}, {})


def test_what_a_claimant_leaves_over_goes_to_the_next_claim_before_later_work():
    model = cluster(n1=8)
    run(model, "last", 8, "n1", **limit(HOUR))
    for name, gpus in [("first", 4), ("second", 8), ("long", 2)]:
        model.gang(name, [gpus], **limit(10 * HOUR if name == "long" else HOUR))
    model.advance(31)
    finish(model, "last")
    assert (list(model.bound()), claimed(model)) == (["first1"], {"second": ["n1"]})


def test_a_hint_on_the_pod_group_holds_for_its_members():
    assert submit(behind(**hint("1h")), "guest", "gang", group=hint("20m"))


def test_only_a_claimant_is_promised_a_time():
    model = cluster(n1=8)
    run(model, "last", 2, "n1", **limit(HOUR))
    model.gang("big", [8])
    before = list(told(model, "big"))
    model.advance(31)
    assert (before, list(told(model, "big"))) == (["startsAbout"], ["startsBy"])


def test_a_pod_that_never_ends_is_named_with_what_would_end_it():
    model = cluster(n1=8)
    run(model, "notebook", 1, "n1", owner="StatefulSet")
    model.gang("big", [8])
    model.advance(31)
    assert (told(model, "big"), claimed(model)) == ({"neverEnds": "default/notebook"}, {})
    assert model.reason("big")["remedy"].startswith("Have default/notebook moved")


@pytest.mark.parametrize("owner", [None, "StatefulSet"])
@pytest.mark.parametrize("stuck", [1, 17])
def test_pods_that_are_pinned_to_a_busy_node_keep_nobody_from_claiming(stuck, owner):
    model = cluster(n1=8, n2=8)
    run(model, "busy", 8, "n1", owner=owner)
    run(model, "last", 2, "n2", **limit(HOUR))
    model.add(*(pod(f"p{n}", 1, cpu=f"{n + 1}m", nodeSelector={"kubernetes.io/hostname": "n1"}) for n in range(stuck)))
    model.advance(31)
    model.gang("big", [8])
    model.advance(31)
    assert (claimed(model)["big"], list(told(model, "big"))) == (["n2"], ["startsBy"])


def hours_idle(model, gpus, hours):
    idle = 0
    for _ in range(hours * 6):
        model.advance(10 * MINUTE)
        idle += (gpus - len(model.bound())) / gpus / 6
    return idle


def behind_with_others_waiting(**resident):
    model = behind(**resident)
    model.add(*(pod(f"p{number}", 1, namespace="b") for number in range(6)))
    return model


@pytest.mark.parametrize("resident", [{}, limit(48 * HOUR), hint("48h") | {"namespace": "c"}])
def test_one_teams_waiting_idles_at_most_a_fifth_of_the_pool_in_a_day(resident):
    model = behind_with_others_waiting(**resident)
    assert "startsBy" not in told(model, "big")
    assert 4 < hours_idle(model, 7, 23) * 7 / 8 < 24 / 5
    assert "a fifth" in model.reason("big")["evidence"]["claimPaused"]
    model.restart_extender()
    model.advance(HOUR / 2)
    assert claimed(model) == {}
    model.advance(6 * HOUR)
    assert claimed(model) == {"big": ["n1"]}


def test_waiting_for_other_teams_limits_is_not_bounded():
    model = behind_with_others_waiting(namespace="c", **limit(48 * HOUR))
    model.advance(47 * HOUR)
    assert (list(model.bound()), list(told(model, "big"))) == (["last"], ["startsBy"])


def test_room_that_nobody_else_wants_costs_a_claim_nothing():
    model = behind()
    model.advance(20 * HOUR)
    assert claimed(model) == {"big": ["n1"]} and not submit(model, "late", "pod", namespace="b")


@pytest.mark.parametrize("restarts", [False, True])
def test_of_two_equal_claims_under_one_max_the_first_is_not_kept_out_by_the_second(restarts):
    model = cluster({"max": 2}, n1=4, n2=4, n3=1)
    model.add(quota("default", 0, 8))
    run(model, "ours", 4, "n1", **limit(3 * HOUR))
    run(model, "theirs", 4, "n2", namespace="other", **limit(HOUR))
    model.add(pod("a", 4, cpu="1"), pod("b", 4, cpu="2"))
    model.advance(MINUTE)
    if restarts:
        model.restart_extender()
        model.advance(1)
    finish(model, "theirs", "other")
    assert len([name for name in "ab" if model.get(name)["spec"].get("nodeName")]) == 1


@pytest.mark.parametrize("team", ["default", "other"])
def test_a_pod_keeps_its_turn_although_a_team_with_a_min_then_claims_that_node(team):
    model = cluster({"afterSeconds": 0}, n1=4)
    model.add(quota("default", 1))
    run(model, "old", 4, "n1", **limit(HOUR))
    model.add(pod("first", 4, namespace=team, **limit(HOUR)))
    model.advance(MINUTE)
    model.add(pod("second", 4, cpu="2", **limit(HOUR)))
    model.advance(MINUTE)
    finish(model, "old")
    assert model.api.get(kinds.PODS, team, "first")["spec"].get("nodeName") == "n1"
