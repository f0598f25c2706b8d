import orjson
import pytest

from extender.documents import InputError
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.why.inquiry import Inquiry
from tests.explain.causes import AUTOSCALED, CAUSES, check
from tests.explain.rig import (
    NOW,
    aged,
    claim,
    event,
    gang,
    gangway,
    local_volume,
    namespaced_survey,
    refused,
    running,
    said,
    snapshot_of,
)
from tests.kit.builders.constraints import mounting, pod_term


def why(name, *objects, **options):
    inquiry = Inquiry(snapshot_of(*objects, **options))
    return (inquiry.pod if inquiry.replay.cluster.pod_named("default", name) else inquiry.gang)("default", name)


def first(*arguments, **options):
    return why(*arguments, **options).reasons[0]


@pytest.mark.parametrize("cause", CAUSES.values(), ids=CAUSES)
def test_each_cause_comes_first(cause, saved):
    flag = saved(snapshot_of(*cause.objects))
    check(cause, lambda target: gangway("why", "-v", target, flag).stdout)


def test_what_does_not_wait_has_no_reason():
    done = {**pod("done", nodeName="n1"), "status": {"phase": "Succeeded"}}
    inquiry = Inquiry(snapshot_of(node("n1", 4), running("old", 1, "n1"), pod("pulling", nodeName="n1"), done))
    answers = {name: inquiry.pod("default", name) for name in ("old", "pulling", "done")}
    assert not any(answer.reasons for answer in answers.values())
    assert answers["old"].status == "runs on node n1"
    assert "kubelet" in answers["pulling"].status
    assert answers["done"].status == "has ended (Succeeded)"


def test_a_name_that_is_not_found_gets_a_hint():
    inquiry = Inquiry(snapshot_of(node("n1"), pod("trainer"), pod("other", namespace="team")))
    with pytest.raises(InputError, match="did you mean trainer"):
        inquiry.pod("default", "traner")
    with pytest.raises(InputError, match="there is one in team"):
        inquiry.pod("default", "other")


def test_an_old_reason_is_not_shown_on_a_gang_that_runs():
    members = [running(f"a{number}", 1, "n1", group="a") for number in (1, 2)]
    assert not why("a", node("n1", 2), pod_group("a", 2, **said("Queued", "NoRoom", "no room")), *members).reasons


def test_what_only_the_service_knows_comes_from_its_annotation():
    reason = first("a1", node("n1", 2), *gang("a", [1, 1], group=said("Queued", "TimedOut", "a2 did not reach bind")))
    assert (reason.code, reason.text) == ("TimedOut", "a2 did not reach bind")
    assert reason.evidence["reportedByGangway"] == "10s ago"


def test_the_snapshot_overrules_a_stale_annotation():
    stale = said("Queued", "NoRoom", "no room", ago=600)
    assert first("a", node("n1", 2), *gang("a", [1], 2, group=stale)).code == "TooFewMembers"
    fits = first("a", node("n1", 2), *gang("a", [1, 1], group=stale))
    assert fits.code == "Starting"
    assert fits.evidence["gangwayLastSaid"].startswith("NoRoom, 10m ago")


@pytest.mark.parametrize(
    "text",
    ["", "[", "[]", '{"code": 1}', '{"code": "Newer", "text": "x", "evidence": {"funnel": [1, {}], "needed": []}}'],
)
def test_an_annotation_that_someone_edited_does_no_harm(text, saved):
    objects = gang("a", [1], group={"annotations": {"gangway.dev/reason": text}})
    printed = gangway("why", "pod/a1", saved(snapshot_of(node("n1", 1), *objects))).stdout
    assert printed.startswith("Undetermined: Newer: x" if "Newer" in text else "Starting: ")


def test_a_gang_behind_another_names_it_and_gets_no_new_node():
    reason = first(
        "b",
        node("n1", 4, labels=AUTOSCALED),
        *gang("a", [2, 2]),
        *gang("b", [2, 2]),
        config={"autoscaling": {"mode": "off"}},
    )
    assert (reason.code, reason.evidence["behind"]) == ("Queued", "gang default/a")
    assert "seems to fit" in reason.evidence["autoscaler"]


def test_an_autoscaler_does_not_see_members_behind_our_gate():
    reason = first(
        "a1",
        node("n1", 1, labels=AUTOSCALED),
        *gang("a", [1, 1], schedulingGates=[{"name": "gangway.dev/gang"}]),
        config={"autoscaling": {"mode": "off"}},
    )
    assert reason.code == "NeverFits"
    assert "gated" in reason.evidence["autoscaler"]


def test_a_hold_keeps_out_only_our_own_pods():
    objects = node("n1", 4), *gang("a", [2, 2]), pod("ours", 1), pod("theirs", 1, scheduler="default-scheduler")
    assert first("ours", *objects).text.endswith("held for gang default/a")
    assert first("theirs", *objects).code == "Starting"


def test_a_preempting_gang_names_its_victims():
    reason = first("a", node("n1", 2), running("low", 2, "n1"), *gang("a", [1, 1], priority=10))
    assert (reason.code, reason.evidence["victims"]) == ("Preempting", ["default/low"])


def test_a_nominated_pod_waits_for_those_that_leave():
    victim = running("low", 1, "n1")
    victim["metadata"]["deletionTimestamp"] = format_time(NOW + 30)
    reason = first("p", node("n1", 1), victim, {**pod("p", 1), "status": {"nominatedNodeName": "n1"}})
    assert (reason.code, reason.evidence["leaving"]) == ("Preempting", "default/low")


def leaving(raw, seconds_ago):
    raw["metadata"]["deletionTimestamp"] = format_time(NOW - seconds_ago)
    return raw


@pytest.mark.parametrize("late", [20, 200, 2000])
def test_victims_that_outstay_their_grace_period_are_named(late):
    record = {"at": format_time(NOW - late - 30), "victims": {"default/low": "default/low"}}
    group = {"annotations": {"gangway.dev/victims": orjson.dumps(record).decode()}}
    members = [aged(refused(raw, "full"), 9000) for raw in gang("a", [1, 1], group=group, priority=10)]
    nominee = {**pod("p", 1, priority=10), "status": {"nominatedNodeName": "n1"}}
    for name, asking in (("a", members), ("p", [nominee])):
        (reason,) = why(name, node("n1", 2), leaving(running("low", 2, "n1"), late), *asking).reasons
        assert (reason.code, reason.evidence["overdue"]) == ("Preempting", ["default/low"])
        assert "default/low should have left" in reason.text
        assert "finalizers" in reason.remedy


@pytest.mark.parametrize("late", [-20, 900])
def test_a_pod_in_the_way_that_is_stuck_terminating_is_named(late):
    for name, asking in (("a", gang("a", [1, 1])), ("p", [pod("p", 1)])):
        reason = first(name, node("n1", 2), leaving(running("old", 2, "n1"), late), *asking)
        assert reason.code == "NoRoom"
        assert reason.text.endswith("default/old should have left 15m ago") == (late > 0)
        assert ("finalizers" in reason.remedy) == (late > 0)


def test_a_gang_is_queued_only_behind_those_that_can_fit_and_want_its_nodes():
    cluster = [node(name, 4, labels={"rack": name}) for name in "xy"] + [running(name, 4, name) for name in "xy"]
    ahead = {
        "anywhere": gang("anywhere", [4]),
        "huge": gang("huge", [16]),
        "elsewhere": gang("elsewhere", [4], nodeSelector={"rack": "y"}),
    }
    mine = gang("mine", [4], nodeSelector={"rack": "x"})

    def evidence(*names):
        return first("mine", *cluster, *(aged(raw, 99) for name in names for raw in ahead[name]), *mine).evidence

    assert (evidence(*ahead)["queuePosition"], evidence(*ahead)["queuedBehind"]) == (4, "default/anywhere")
    assert "queuedBehind" not in evidence("huge", "elsewhere")
    assert evidence()["queuePosition"] == 1


def test_gangs_and_lone_pods_alike_are_told_who_is_in_the_way():
    objects = node("n1", 4), running("old", 4, "n1"), *gang("a", [2, 2]), *gang("b", [2, 2]), pod("p", 1), pod("q", 1)
    found = Inquiry(snapshot_of(*objects)).everything(None)
    assert [[row["pod"] for row in each.reasons[0].evidence["inTheWay"]] for each in found] == [["default/old"]] * 4


def test_pods_that_differ_only_in_a_label_that_a_rule_selects_get_their_own_answers():
    loner = running("loner", 0, "n1", affinity={"podAntiAffinity": pod_term(app="x")})
    pods = pod("shunned", labels={"app": "x"}), pod("welcome", labels={"app": "y"})
    found = Inquiry(snapshot_of(node("n1"), loner, *pods)).everything(None)
    assert [each.reasons[0].code == "Starting" for each in found] == [False, True]


def test_a_rule_that_is_not_modelled_leaves_the_word_to_the_scheduler():
    reason = first("p", node("n1"), refused(pod("p", resourceClaims=[{"name": "card"}]), "cannot allocate"))
    assert (reason.code, reason.evidence["schedulerSays"]) == ("SchedulerRefused", "cannot allocate")
    assert "resource claim" in reason.evidence["notModelled"]


def test_a_spare_that_is_blocked_does_not_block_the_gang():
    objects = node("n1", 4), *gang("a", [1, 1]), pod("a3", 1, group="a", volumes=mounting("lost"))
    assert first("a1", *objects).code == "Starting"
    assert first("a3", *objects).code == "ClaimMissing"


def test_a_further_member_of_a_started_gang_is_a_lone_pod():
    objects = node("n1", 1), pod_group("a", 1), running("a1", 1, "n1", group="a"), pod("a2", 1, group="a")
    assert first("a2", *objects).text.startswith("pod default/a2: too little")


def test_a_partly_bound_gang_says_so():
    objects = node("n1", 1), pod_group("a", 2), running("a1", 1, "n1", group="a"), pod("a2", 1, group="a")
    assert first("a2", *objects).code == "PartlyBound"


def test_a_gang_of_another_gang_scheduler_is_explained_too():
    members = [refused(raw, "waiting") for raw in gang("a", [1, 1], 3, scheduler="coscheduler")[1:]]
    assert first("a1", node("n1", 4), pod_group("a", 3), *members).code == "TooFewMembers"


def test_a_group_with_no_pods_has_too_few():
    assert "0 of 2 members exist" in first("a", node("n1"), pod_group("a", 2)).text


def test_a_group_of_another_dialect_or_with_no_crd_is_pointed_out(installation):
    volcanos = pod_group("a", 1, kind=kinds.VOLCANO_POD_GROUPS)
    assert "is of scheduling.volcano.sh" in first("a1", node("n1"), volcanos, pod("a1", group="a")).text
    survey = installation.survey()
    survey.absent = [kinds.POD_GROUPS.resource]
    assert first("a1", node("n1"), pod("a1", group="a"), survey=survey).code == "CrdMissing"


def test_a_namesake_with_pods_of_its_own_is_not_blamed():
    theirs = pod_group("a", 1, namespace="team"), pod("t", group="a", namespace="team")
    assert first("a1", node("n1"), *theirs, pod("a1", group="a")).code == "PodGroupMissing"


def test_another_schedulers_pod_gets_the_command_that_rescues_it():
    stuck = refused(pod("p", scheduler="default-scheduler", volumes=mounting("data")), "nodeinfo not found")
    reason = first("p", node("n1", labels={"kubernetes.io/hostname": "h1"}), *local_volume("data", ["h1"]), stuck)
    assert "hostname label but not its name" in reason.text
    assert """-p '{"status":{"nominatedNodeName":"n1"}}'""" in reason.remedy


def test_all_that_waits_is_one_entry_for_a_gang_and_one_for_like_pods():
    owner = [{"kind": "ReplicaSet", "name": "web", "uid": "1"}]
    replicas = [pod(f"web{number}", 1) for number in range(3)]
    for raw in replicas:
        raw["metadata"]["ownerReferences"] = owner
    inquiry = Inquiry(snapshot_of(node("n1"), *replicas, *gang("a", [1, 1], 3), pod("far", 1, namespace="team")))
    assert [each.pods for each in inquiry.everything("default")] == [["a1", "a2"], ["web0", "web1", "web2"]]
    assert len(inquiry.everything(None)) == 3


class TestAUserOfOneNamespace:
    def first(self, name, *objects):
        return first(name, *objects, survey=namespaced_survey())

    def test_still_learns_what_the_namespace_shows(self):
        assert self.first("a", *gang("a", [1], 2, group=said("Queued", "NoRoom", "old"))).code == "TooFewMembers"
        assert self.first("p", refused(pod("p", volumes=mounting("lost")), "no")).code == "ClaimMissing"

    def test_is_not_told_that_there_is_no_scheduler_because_a_gate_keeps_it_away(self):
        assert self.first("p", pod("p", schedulingGates=[{"name": "example.com/a"}])).code == "SchedulingGated"
        ours = {"schedulingGates": [{"name": "gangway.dev/gang"}]}
        assert self.first("a1", *gang("a", [1], 2, **ours)).code == "NoSuchScheduler"
        tended = gang("a", [1], 2, group=said("Incomplete", "TooFewMembers", "1 of 2"), **ours)
        assert self.first("a1", *tended).code == "TooFewMembers"

    def test_is_told_about_room_by_the_service(self):
        reason = self.first("a1", *gang("a", [1, 1], group=said("Queued", "Fragmented", "in pieces")))
        assert (reason.code, reason.text) == ("Fragmented", "in pieces")

    def test_is_not_told_that_what_went_unread_is_missing(self):
        late = claim("data", storageClassName="late")
        reason = self.first("p", late, refused(pod("p", 1, volumes=mounting("data")), "0/3 nodes"))
        assert (reason.code, reason.evidence["schedulerSays"]) == ("Undetermined", "0/3 nodes")
        assert self.first("a", pod_group("a", 1), refused(pod("a1", 1, group="a"), "no")).code == "Undetermined"

    def test_is_told_the_queue_position_by_the_service(self):
        reason = self.first("a1", *gang("a", [1, 1], group=said("Queued", "NoRoom", "full", queuePosition=7)))
        assert reason.evidence["queuePosition"] == 7

    @pytest.mark.parametrize(
        ("message", "code", "words"),
        [
            (
                "0/9 nodes are available: 1 Insufficient cpu, 4 Insufficient a.io/gpu. no",
                "NoRoom",
                "a.io/gpu free on 4",
            ),
            ("0/9 nodes are available: 9 RoomHeld: room is held for gang a/b. preemption: x", "RoomHeld", "gang a/b"),
        ],
    )
    def test_gets_a_lone_pods_cause_from_the_scheduler(self, message, code, words):
        reason = self.first("p", refused(pod("p", 1), message))
        assert reason.code == code
        assert words in reason.text

    @pytest.mark.parametrize(
        ("ago", "message", "events", "code"),
        [
            (300, "0/1 nodes", [event(pod_group("a", 1), "Fragmented", "in pieces. Wait.", 290)], "Fragmented"),
            (300, "0/1 nodes are available: 1 Queued: gang default/a is behind b.", [], "Queued"),
            (9000, "0/1 nodes are available: 1 Insufficient cpu.", [], "NoRoom"),
            (9000, "0/1 nodes", [], "Undetermined"),
            (300, "0/1 nodes", [], "PodGroupMissing"),
            (9000, "0/1 nodes are available: 1 PodGroupMissing: none.", [], "PodGroupMissing"),
        ],
    )
    def test_who_cannot_read_pod_groups_is_not_told_that_a_late_one_is_missing(self, ago, message, events, code):
        member = pod("a1", 1, group="a", **said("Incomplete", "PodGroupMissing", "does not exist", ago))
        assert first("a1", aged(refused(member, message), ago), *events, survey=self.without_groups()).code == code

    def test_who_cannot_read_pod_groups_gets_the_queue_position_from_their_events(self):
        told = event(pod_group("a", 1), "NoRoom", "full. Wait. Queue position: 12.", ago=0)
        reason = first("a1", pod("a1", 1, group="a"), told, survey=self.without_groups())
        assert (reason.text, reason.remedy, reason.evidence["queuePosition"]) == ("full", "Wait.", 12)

    def without_groups(self):
        survey = namespaced_survey()
        survey.unread[kinds.POD_GROUPS.resource] = "forbidden"
        del survey.read_only_in[kinds.POD_GROUPS.resource]
        return survey

    def test_is_not_told_that_held_members_are_neglected(self):
        objects = [aged(raw, 50) for raw in gang("a", [1, 1], group=said("Reserved", "Starting", "has room"))]
        assert self.first("a1", *objects).code == "Starting"


def test_a_lone_preemptor_waits_for_its_victims_although_other_room_has_opened():
    record = orjson.dumps({"at": format_time(NOW - 5), "victims": {"default/low": "default/low"}}).decode()
    preemptor = pod("p", 2, priority=10, annotations={"gangway.dev/victims": record})
    (reason,) = why("p", node("n1", 2), node("new", 2), leaving(running("low", 2, "n1"), -20), preemptor).reasons
    assert (reason.code, reason.evidence["leaving"]) == ("Preempting", "default/low")
