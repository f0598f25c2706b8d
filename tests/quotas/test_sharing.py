"""Trees, dialects, tenants, modes and the status: what the peers' cases leave out."""

import pytest

from extender.engine.effects import Outcome, Result, WriteStatus
from extender.engine.preemption import preempt
from extender.engine.reports.pods import waiting_pod_reports
from extender.engine.reports.teams import team_reports
from extender.memory.objects import GPU, node, pod, pod_group
from extender.objects import kinds
from extender.planning.victims import choose_victims
from extender.quotas import accounts as quota_accounts
from tests.kit.builders.quotas import ENFORCE, KOORDINATOR, queue, quota
from tests.kit.dra import objects as dra
from tests.kit.rigs.devices import Rig
from tests.kit.rigs.quotas import Sharing

H100 = {"nvidia.com/gpu.product": "H100"}


def in_volcano_group(model, team, queue_name, gpus):
    model.add(
        pod_group("v", len(gpus), namespace=team, kind=kinds.VOLCANO_POD_GROUPS, queue=queue_name),
        kind=kinds.VOLCANO_POD_GROUPS,
    )
    return model.submit(team, *gpus, annotations={"scheduling.k8s.io/group-name": "v"})


def of_koordinator(model, namespace, name, least, most, annotations=None, **labels):
    labels = {KOORDINATOR + key: value for key, value in {"parent": "koordinator-root-quota", **labels}.items()}
    notes = {KOORDINATOR + key: value for key, value in (annotations or {}).items()}
    kind = kinds.SIGS_ELASTIC_QUOTAS
    model.add(quota(namespace, least, most, name=name, kind=kind, labels=labels, annotations=notes), kind=kind)


def departments(model):
    model.add(quota("admin", 4, 6, name="left"), quota("admin", 4, name="right"))
    model.add(quota("a", 2, parent="admin/left"), quota("b", 2, parent="left"), quota("c", 4, parent="admin/right"))


@pytest.mark.parametrize("gang", [False, True])
def test_a_team_reclaims_from_its_sibling_where_their_parent_is_at_its_max(gang):
    model = Sharing(n1=8, n2=8)
    departments(model)
    model.submit("a", *[1] * 7)
    assert model.running() == {"a": 6}
    model.submit_gang("b", "g", [1, 1]) if gang else model.submit("b", 2)
    assert model.play(replace=True).running() == {"a": 4, "b": 2} and len(model.evicted) == 2


def test_a_department_within_its_min_loses_nothing_although_one_of_its_teams_borrows():
    model = Sharing(n1=6)
    departments(model)
    model.submit("a", 1, 1, 1, 1)
    model.submit("c", 1, 1, 1)
    assert model.play().running() == {"a": 4, "c": 2}


def test_a_team_whose_department_is_over_its_min_reclaims_only_from_its_siblings():
    model = Sharing(n1=10)
    departments(model)
    model.submit("a", 1, 1, 1, 1, priority=9)
    model.submit("c", *[1] * 6)
    model.submit("b", 1)
    assert model.play().running() == {"a": 3, "b": 1, "c": 6}


@pytest.mark.parametrize("gang", [False, True])
def test_a_higher_priority_makes_room_under_its_own_max_beside_free_nodes(gang):
    model = Sharing(n1=4, n2=4)
    model.quotas(a=(0, 4))
    model.submit("a", 1, 1, 1, 1)
    urgent = model.submit_gang("a", "g", [1, 1], priority=9) if gang else model.submit("a", 2, priority=9)
    assert set(urgent) <= model.play(replace=True).bound().keys()
    assert model.running() == {"a": 4} and len(model.evicted) == 2


@pytest.mark.parametrize(("priority", "left"), [(9, 3), (2_000_000_000, 1)])
def test_priority_takes_another_quota_down_to_its_min_and_only_a_system_priority_below(priority, left):
    model = Sharing(n1=4)
    model.quotas(a=(3, 4))
    model.submit("a", 1, 1, 1, 1)
    model.submit("free", 1, 1, 1, priority=priority)
    assert model.play().running()["a"] == left


def test_freed_room_goes_to_work_within_its_min_before_a_higher_priority_that_would_borrow():
    model = Sharing(n1=4)
    model.quotas(a=(2, 4), b=(2, 4))
    model.submit("a", 2, priority=9)
    (own,) = model.submit("b", 2)
    model.submit_gang("a", "borrows", [2], priority=9)
    (entitled,) = model.submit_gang("b", "entitled", [2])
    model.end(own)
    assert entitled in model.play().bound() and model.evicted == []


def test_of_two_gangs_that_each_fit_the_min_alone_only_one_reclaims():
    model = Sharing(n1=8)
    model.quotas(a=(0, 8), b=(3, 8))
    model.submit("a", *[1] * 8)
    model.submit_gang("b", "first", [2])
    model.submit_gang("b", "second", [2])
    assert model.play().running() == {"a": 6, "b": 2} and model.counts["reclaimed"] == 1


def test_the_page_and_the_table_of_teams_know_quotas():
    model = Sharing(n1=4)
    model.quotas(a=(1, 4))
    model.submit("a", 1, 1, 1, 1, 1)
    (waiting,) = filter(None, waiting_pod_reports(model.play(4).engine))
    assert waiting["reason"]["code"] == "OverQuota"
    (team,) = filter(None, team_reports(model.engine))
    shown = team["resources"][GPU]
    assert (team["name"], shown["min"], shown["max"], shown["used"], shown["borrowed"]) == ("a/q", 1, 4, 4, 3)


def test_a_further_member_and_a_gated_pod_reclaim_too():
    model = Sharing(n1=4)
    model.quotas(a=(0, 4), b=(3, 4))
    model.submit("a", 1, 1, 1, 1)
    model.submit_gang("b", "elastic", [1, 1], minimum=1)
    model.submit("b", 1, schedulingGates=[{"name": "gangway.dev/gang"}])
    assert model.play().running() == {"a": 1, "b": 3}


def test_borrowed_room_is_found_among_many_nodes():
    model = Sharing(**{f"n{number}": 1 for number in range(200)})
    model.quotas(a=(199,), b=(0,), c=(1,))
    model.add(*(pod(f"r{n}", 1, namespace="b" if n == 177 else "a", nodeName=f"n{n}") for n in range(200)))
    model.submit("c", 1)
    assert model.play(4).evicted == ["r177"]


def test_min_resources_count_against_the_max():
    model = Sharing(n1=8)
    model.quotas(a=(0, 4))
    model.submit_gang("a", "driver", [1], group={"minResources": {GPU: "6"}})
    assert model.gang_reason("a", "driver")["code"] == "NeverFitsQuota"


def test_a_gang_over_its_max_claims_no_nodes():
    model = Sharing(n1=8)
    model.quotas(a=(0, 4))
    model.submit("a", 2)
    model.submit_gang("a", "g", [4])
    model.advance(1000)
    model.submit("b", 6)
    evidence = model.gang_reason("a", "g")["evidence"]
    assert (model.running(), evidence["quotaUses"], "claimedNodes" in evidence) == ({"a": 2, "b": 6}, "2", False)


@pytest.mark.parametrize("least", [0, 3, 4])
@pytest.mark.parametrize("as_gang", [False, True])
def test_a_teams_small_work_does_not_starve_its_large_work_under_their_max(as_gang, least):
    model = Sharing(n1=8)
    model.quotas(a=(least, 4))
    (first,) = model.submit("a", 2)
    (large,) = model.submit_gang("a", "g", [4]) if as_gang else model.submit("a", 4)
    model.advance(400)
    (small,) = model.submit("a", 1)
    (brief,) = model.submit("a", 1, activeDeadlineSeconds=60)
    model.advance(400)
    assert set(model.bound()) == {first, brief} and "for which the room that is left in quota" in model.told(small)
    model.end(first, brief)
    model.advance(5)
    assert list(model.bound()) == [large]


def test_a_max_that_is_lowered_while_a_gang_is_on_its_way_stops_its_commit():
    model = Sharing(n1=4)
    model.quotas(a=(0, 4))
    model.writes_stalled = True
    model.submit_gang("a", "g", [1, 1, 1])
    assert len(model.calls) == 3
    model.set_quota("a", max=2)
    model.writes_stalled = False
    assert model.play().running() == {} and model.gang_reason("a", "g")["code"] == "NeverFitsQuota"


@pytest.mark.parametrize("change", ["a pod ends", "raised", "deleted"])
@pytest.mark.parametrize("gang", [False, True])
def test_whatever_frees_quota_starts_what_waits(change, gang):
    model = Sharing(n1=8)
    model.quotas(a=(0, 2))
    (first,) = model.submit("a", 2)
    (waiting,) = model.submit_gang("a", "g", [2]) if gang else model.submit("a", 2)
    model.advance(30)
    assert waiting not in model.bound()
    if change == "deleted":
        model.api.delete(kinds.ELASTIC_QUOTAS, "a", "q")
    else:
        model.end(first) if change == "a pod ends" else model.set_quota("a", max=4)
    model.advance(1)
    assert waiting in model.bound()


def test_marks_that_a_tenant_puts_on_running_pods_do_not_pin_borrowed_room():
    model = Sharing(n1=4)
    model.quotas(a=(2, 4), b=(2, 4))
    for name in model.submit("a", 1, 1, 1, 1):
        model.api.update(kinds.PODS, "a", name, {"metadata": {"annotations": {"volcano.sh/preemptable": "false"}}})
    model.submit("b", 2)
    assert model.play().running() == {"a": 2, "b": 2}


def test_a_min_for_one_model_takes_back_that_model():
    model = Sharing()
    model.add(node("h", 4, labels=H100), node("other", 4))
    model.add(*(quota(team, {GPU: 4, f"{GPU}@H100": 2}) for team in "ab"))
    model.submit("a", 1, 1, 1, 1, on="h")
    model.submit("b", 1, 1, 1, nodeSelector=H100)
    assert model.play().running() == {"a": 2, "b": 2}


def test_a_gang_is_split_over_models_so_as_to_stay_within_the_max_of_one():
    model = Sharing()
    model.add(node("h", 8, labels=H100), node("other", 4), quota("a", most={f"{GPU}@H100": 2}))
    model.submit_gang("a", "g", [1] * 6)
    assert model.per_node() == {"h": 2, "other": 4}


def test_a_node_that_is_labelled_later_moves_its_pods_to_the_model():
    model = Sharing(h=8)
    model.add(quota("a", most={f"{GPU}@H100": 2}))
    model.submit("a", 2)
    model.patch("h", {"metadata": {"labels": H100}}, kinds.NODES)
    assert model.submit("a", 1)[0] not in model.bound()


@pytest.mark.parametrize("gang", [False, True])
def test_devices_that_dra_serves_count_by_their_class(gang):
    rig = Rig(ENFORCE, n1=8)
    rig.add(
        quota("default", most={f"dra/{dra.GPUS}": 3}), dra.template("low", dra.request(1, selector=dra.index_is("< 4")))
    )
    rig.start("first", "gpus-2")
    for name in "ab":
        rig.submit(name, 1, "low") if gang else rig.start(name, "low")
    rig.advance(3)
    assert len(rig.bound()) == 2 and rig.free("n1") == 5
    assert rig.get("q", kinds.ELASTIC_QUOTAS)["status"]["used"] == {f"dra/{dra.GPUS}": "3"}


@pytest.mark.parametrize("name", [GPU, f"dra/{dra.GPUS}"])
def test_a_class_that_serves_an_extended_resource_counts_under_both_names(name):
    rig = Rig(ENFORCE, n1=8)
    rig.add(node("plugin", 8), quota("default", most={name: 4}))
    rig.start("by-claim", "gpus-2")
    rig.add(dra.device_class(extendedResourceName=GPU))
    rig.start("by-request", gpus=2, nodeSelector={"kubernetes.io/hostname": "plugin"})
    rig.start("one-more", "gpus-1")
    assert rig.bound().keys() == {"by-claim", "by-request"} and "OverQuota" in rig.failure("one-more")


def test_like_gangs_for_which_a_reclaim_is_in_vain_share_one_search(monkeypatch):
    searches = []
    monkeypatch.setattr(preempt, "choose_victims", lambda *given: searches.append(1) or choose_victims(*given))
    model = Sharing(n1=4)
    model.quotas(a=(3,), **{f"t{number}": (2,) for number in range(5)})
    model.submit("a", 1, 1, 1, 1)
    for number in range(5):
        model.submit_gang(f"t{number}", "g", [2])
    assert len(searches) == 1 and "too little" in model.gang_reason("t4", "g")["evidence"]["reclaim"]
    model.set_quota("a", min=2)
    assert model.play().running()["a"] == 2


def test_a_volcano_group_is_charged_to_its_queue():
    model = Sharing(n1=16)
    model.add(queue("root"), queue("capped", capability=8, parent="root"))
    in_volcano_group(model, "a", "capped", [8])
    in_volcano_group(model, "b", "capped", [8])
    assert model.play(4).running() == {"a": 8} and "Queue/capped" in model.gang_reason("b", "v")["text"]
    assert not [event for event in model.events() if "does not act on" in event.text]


@pytest.mark.parametrize(
    ("queues", "named", "code"),
    [
        ([], "any", None),
        ([queue("other")], "default", None),
        ([queue("other")], "any", "QuotaMissing"),
        ([queue("x", state="Closed")], "x", "QuotaClosed"),
        ([queue("x", parent="up"), queue("up", state="Closing")], "x", "QuotaClosed"),
        ([queue("x", annotations={"gangway.dev/namespaces": "b"})], "x", "QuotaForbidden"),
        ([queue("x", deserved=1, reclaimable=False)], "x", "CannotBorrow"),
        ([queue("open"), quota("a", 0, 1)], "open", "NeverFitsQuota"),
    ],
)
def test_a_named_queue_must_exist_be_open_and_be_for_the_namespace(queues, named, code):
    model = Sharing(n1=4)
    model.add(*queues)
    in_volcano_group(model, "a", named, [2])
    assert (model.gang_reason("a", "v") or {}).get("code") == code and bool(model.bound()) == (code is None)


def test_a_namespace_can_name_the_queue_of_its_volcano_groups():
    model = Sharing(n1=4)
    model.add(queue("default"), queue("small", capability=1))
    model.add(
        {"kind": "Namespace", "metadata": {"name": "a", "annotations": {"scheduling.volcano.sh/queue-name": "small"}}}
    )
    in_volcano_group(model, "a", "default", [2])
    assert model.gang_reason("a", "v")["evidence"]["quota"] == "Queue/small"


def test_koordinators_quotas_go_by_label_list_and_name():
    model = Sharing(n1=16)
    of_koordinator(model, "admin", "koordinator-default-quota", 0, 1)
    of_koordinator(model, "admin", "listed", 1, 1, {"namespaces": '["a"]'})
    of_koordinator(model, "b", "b", 2, 2)
    of_koordinator(model, "admin", "labelled", 3, 3)
    of_koordinator(model, "admin", "unlent", 4, 4, **{"allow-lent-resource": "false"})
    for team, labels in (("a", {}), ("b", {}), ("c", {f"{KOORDINATOR}name": "labelled"}), ("free", {})):
        model.submit(team, *[1] * 4, labels=labels)
    assert model.running() == {"a": 1, "b": 2, "c": 3, "free": 4}
    assert "QuotaForbidden" in model.told(*model.submit("c", 1, labels={f"{KOORDINATOR}name": "listed"}))
    model.advance(5)
    assert all("status" not in raw for raw in model.api.objects(kinds.SIGS_ELASTIC_QUOTAS))


def test_a_gang_cannot_spread_its_members_over_quotas():
    model = Sharing(n1=4)
    for name in "xy":
        of_koordinator(model, "admin", name, 1, 1)
    model.submit_gang("a", "g", [1], minimum=2, labels={f"{KOORDINATOR}name": "x"})
    model.submit("a", 1, group="g", labels={f"{KOORDINATOR}name": "y"})
    assert "different quotas: admin/x, admin/y" in model.play(4).gang_reason("a", "g")["text"]


def test_in_report_mode_all_is_said_and_nothing_is_refused_or_evicted():
    model = Sharing({"quotas": {"mode": "report"}}, n1=4)
    model.quotas(a=(1, 2), b=(2, 4))
    pods = model.submit("a", 1, 1, 1, 1)
    model.submit_gang("b", "g", [2])
    assert model.play().running() == {"a": 4}
    assert [event.target.name for event in model.events("QuotaNotEnforced")] == pods[2:]
    evidence = model.gang_reason("b", "g")["evidence"]
    assert evidence["reclaim"] == "quotas.mode is report" and evidence["wouldEvict"].count("a/a") == 2
    assert len(model.events("WouldReclaim")) == 1


def test_quotas_that_are_off_are_not_read_and_with_none_nothing_is_counted():
    assert not set(kinds.QUOTA_KINDS) & set(Sharing({"quotas": {"mode": False}}).engine.kinds)
    model = Sharing(n1=4)
    cluster = model.engine.parts.cluster
    model.submit("a", 1)
    assert cluster.quotas not in cluster.ledger.accounts
    model.quotas(a=(1, 2))
    model.advance(2)
    assert cluster.quotas in cluster.ledger.accounts
    model.api.delete(kinds.ELASTIC_QUOTAS, "a", "q")
    model.advance(2)
    assert cluster.quotas not in cluster.ledger.accounts


def test_the_first_quota_of_a_large_cluster_is_counted_in_steps_while_pods_come_and_go(monkeypatch):
    monkeypatch.setattr(quota_accounts, "_PODS_AT_A_TIME", 2)
    model = Sharing(n1=4, n2=4, n3=4)
    names = [name for on in ("n1", "n2", "n3") for name in model.submit("a", 1, 1, on=on)]
    quotas = model.engine.parts.cluster.quotas
    model.api.create(kinds.ELASTIC_QUOTAS, quota("a", 0, 6))
    model.step(), model.step()
    assert quotas.is_counting and not quotas.active
    for name in (names[0], names[-1]):
        model.api.delete(kinds.PODS, "a", name)
    model.submit("a", 1, on="n1")
    model.submit("a", 1, 1)
    assert model.play(4).running() == {"a": 6} and used(model) == {GPU: "6"}


def used(model, team="a"):
    return model.api.get(kinds.ELASTIC_QUOTAS, team, "q").get("status", {}).get("used")


def test_status_used_is_exact_and_follows_the_pods_of_any_scheduler():
    model = Sharing({}, n1=4)
    model.add(quota("a", {GPU: 1, "cpu": 1}, {"memory": "9Gi"}))
    (name,) = model.submit("a", 2, cpu="1500m", memory="1536Mi", scheduler="other", on="n1")
    model.advance(2)
    assert used(model) == {GPU: "2", "cpu": "1500m", "memory": str(1536 << 20)}
    model.api.update(kinds.PODS, "a", name, {"status": {"phase": "Succeeded"}})
    model.advance(2)
    writes = model.counts["WriteStatus"]
    model.restart_extender()
    model.advance(60)
    assert used(model) == {GPU: "0", "cpu": "0", "memory": "0"} and model.counts["WriteStatus"] == writes


@pytest.mark.parametrize("rival", [True, False])
def test_a_status_that_is_undone_or_refused_is_written_ever_more_rarely(rival):
    model = Sharing({}, n1=4)

    def apply(write):
        if not isinstance(write, WriteStatus):
            return model.api.apply(write)
        if rival:
            model.api.apply(write)
            return model.api.apply(WriteStatus(write.target, {"used": {GPU: "7"}}))
        return Outcome(Result.REFUSED, "forbidden")

    model.apply = apply
    model.quotas(a=(1, 2))
    model.advance(600)
    assert 5 < model.counts["WriteStatus"] < 20
    model.apply = model.api.apply
    model.advance(600)
    assert used(model) == {GPU: "0"}


@pytest.mark.parametrize("waited", [30, 310, 4000])
def test_a_lone_pod_starts_when_its_quota_is_raised_however_long_it_has_waited(waited):
    model = Sharing(n1=8)
    model.quotas(a=(0, 2))
    model.submit("a", 2, 2)
    model.advance(waited)
    model.set_quota("a", max=4)
    model.advance(3)
    assert model.running() == {"a": 4}


def test_lone_pods_reclaim_after_another_was_refused_held_room_and_has_started():
    model = Sharing(n1=8)
    model.quotas(a=(2, 8), b=(6, 8))
    model.submit_gang("b", "incomplete", [4], minimum=2)
    (refused,) = model.submit("a", 4)
    assert "RoomHeld" in model.told(refused)
    model.advance(30)
    assert model.running() == {"a": 4}
    model.submit("b", 6)
    assert model.play().running() == {"b": 6}
