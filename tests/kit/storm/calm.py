"""What must hold once the faults are over: evictions end, what fits starts, and in the end nothing is left."""

import re
from collections import Counter

import orjson

from extender.engine.reports import gangs as gang_reports
from extender.engine.reports import nodes as node_reports
from extender.engine.reports.pods import waiting_pod_reports
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from tests.kit.dra.objects import allocation_of
from tests.kit.model.api_faults import DENIED
from tests.kit.model.filters import world_of
from tests.kit.reference.objects import labels_of, name_of
from tests.kit.reference.world import gpus_of, is_member, takes_room
from tests.kit.storm.findings import Check
from tests.kit.storm.judges.gangs import minimum_of
from tests.kit.storm.judges.gate import judge_gate
from tests.kit.storm.judges.knowledge import is_odd
from tests.kit.storm.judges.limits import Limits
from tests.kit.storm.judges.waiting import Waiting, is_pending
from tests.kit.storm.players import bookers, drivers, faults, users
from tests.kit.storm.players.work import Work

_QUIET_SECONDS = 120
_STATUS_SECONDS = 3  # for a quota to show a pod that has only just started
_MOST_QUIET_WRITES_AN_OBJECT = 10
_EVICTION_FREE_SECONDS = 700  # longer than any pause after which Gangway would choose victims again
_LONGEST_UNREST_SECONDS = 4000
_MOST_EVICTIONS_A_POD = 3
_ROTATING_SECONDS = 300
_PATIENCE_SECONDS = 900  # outlasts a restarted gang's hold, and the time that a lone pod may have to sit out
_ODD_PATIENCE_SECONDS = 1800  # a group may ask for the longest timeout, and hold room until then
# A wrong plural, a sentence with no subject, and one that repeats its code.
_ILL_WORDED = re.compile(r"(?<!of )\b1 (members|nodes|pods)\b|\bmember [\w-]+, \w+-\d|: (is|has|are) |^(\w+): \3\b")


def come_to_rest(stage):
    model = stage.model
    stage.tell("the faults are over")
    model.watch_stalled = model.writes_stalled = stage.kubelet.stalled = False
    model.lagging, stage.server.failure_rate = None, 0
    stage.kubelet.reports.clear()
    if not stage.preemption.enabled:
        stage.preemption.enabled = True
        model.wake()
    if stage.has("controllers"):
        _let_evictions_end(stage)
    if stage.has("odd tenant"):
        _read_reports(stage)
        _send_away_the_odd_tenant(stage)
    stage.controllers.abandon(lambda raw: DENIED in labels_of(raw))
    stage.delete(*stage.all(kinds.PODS, lambda raw: DENIED in labels_of(raw)))
    if stage.has("autoscaler"):
        model.advance(100)
        _judge_requests(stage)
        stage.cloud.period = None
    settle(stage)
    _stay_quiet(stage)
    if stage.gate_policy:
        judge_gate(stage)
    settle(stage)
    stage.kubelet.stalled = True
    model.advance(_STATUS_SECONDS)
    stage.kubelet.stalled = False
    waiting = Waiting(stage)
    waiting.judge_reasons()
    waiting.judge_books()
    if stage.has("controllers"):
        waiting.judge_reclaim()


def settle(stage):
    """All that can start must start, and no room may stay held but by a claim."""
    model = stage.model
    if model.devices:
        model.devices.skip_none()
    for seconds in (15, 15, 15, 15, *[60] * (_PATIENCE_SECONDS // 60)):
        stage.delete(*stage.all(kinds.PODS, lambda raw: "deletionTimestamp" in raw["metadata"]))
        model.advance(seconds)
        held = [
            str(hold.kind) for hold in model.holds if hold.kind not in ("claim", "awaiting", "reservation", "spare")
        ]
        if not (held or model.calls or model.terminating()) and not _stranded(stage):
            stage.require(not model.nominations(), Check.NO_LEAK, f"the nominations {model.nominations()}")
            return
    stage.require(not (held or model.calls), Check.NO_DEADLOCK, f"holds {held}, and {len(model.calls)} bind calls")
    if not held and (stranded := _stranded(stage)):
        stage.require(False, *stranded)


def _stranded(stage):
    return not any(hold.kind == "awaiting" for hold in stage.model.holds) and Waiting(stage).stranded()


def _let_evictions_end(stage):
    """Demand is fixed: controllers replace every pod that goes. Work that rotates, as it may for ever, then ends."""
    evicted, rotated = stage.judges.victims.evicted, stage.judges.victims.rotated
    stage.model.advance(_ROTATING_SECONDS if rotated else 0)
    began = stage.now
    most = len(evicted) + _MOST_EVICTIONS_A_POD * len(stage.all())
    period, last = stage.cloud.period, stage.now
    while stage.now < last + _EVICTION_FREE_SECONDS:
        if stage.now > began + _LONGEST_UNREST_SECONDS or len(evicted) > most:
            stage.require(False, Check.EVICTIONS_END, f"{len(evicted)} pods so far")
            stage.controllers.abandon()
            break
        before = len(evicted)
        if rotated:
            stage.controllers.abandon(Limits(stage.model, stage.all).is_marked)
        stage.model.advance(100)
        last = stage.now if len(evicted) > before else last
        stage.cloud.period = period and 100
    stage.cloud.period = period


def _stay_quiet(stage):
    before, stage.kubelet.stalled = stage.server.writes, True
    stage.model.advance(_QUIET_SECONDS)
    writes, stage.kubelet.stalled = stage.server.writes - before, False
    objects = len(stage.api.objects(kinds.PODS)) + len(stage.api.objects(kinds.POD_GROUPS))
    stage.require(writes <= _MOST_QUIET_WRITES_AN_OBJECT * objects, Check.QUIET, f"{writes} in {_QUIET_SECONDS} s")


def _judge_requests(stage):
    world = world_of(stage.model)
    owners = Counter(raw["metadata"]["ownerReferences"][0]["name"] for raw in stage.all(kinds.PROVISIONING_REQUESTS))
    groups = {name_of(raw): raw for raw in stage.all(kinds.POD_GROUPS)}
    for name, requests in owners.items():
        bound, waiting = world.members(groups[name]) if name in groups else ([], [])
        done = stage.judges.gangs.succeeded(name)
        complete = waiting and (bound or len(waiting) + len(done) >= minimum_of(groups[name]))
        stage.require(
            complete and requests <= len(set(map(_kind_of_node, waiting))), Check.REQUESTS, f"{name} has {requests}"
        )
    members = [name for name in stage.cloud.autoscaler.evicted if name in stage.judges.gangs.protected]
    stage.require(not members, Check.NOT_SCALED_DOWN, ", ".join(members))


def _kind_of_node(raw):
    """Members that differ in this get a request each."""
    spec = raw["spec"]
    wants_devices = bool(gpus_of(raw) or spec.get("resourceClaims"))
    return repr((wants_devices, spec.get("nodeSelector"), spec.get("affinity", {}).get("nodeAffinity")))


def _read_reports(stage):
    engine = stage.model.engine
    gangs, nodes = list(gang_reports.gang_reports(engine)), list(node_reports.node_reports(engine))
    details = [gang_reports.gang_report(engine, each["namespace"], each["name"]) for each in gangs]
    details += [node_reports.node_report(engine, each["name"]) for each in nodes]
    orjson.dumps([gangs, nodes, details, list(waiting_pod_reports(engine)), gang_reports.totals(engine)])


def _send_away_the_odd_tenant(stage):
    for kind in (kinds.PODS, kinds.POD_GROUPS, kinds.VOLCANO_POD_GROUPS):
        for raw in filter(is_odd, stage.api.objects(kind)):
            stage.api.delete(kind, raw["metadata"]["namespace"], name_of(raw))


def empty_the_cluster(stage):
    """A storm keeps its cluster full, so what needs free room is tried as it empties."""
    stage.controllers.abandon()
    bookers.cancel_everything(stage)
    stage.delete(*stage.all(kinds.PODS, lambda raw: raw["spec"]["schedulerName"] != "gangway" and not takes_room(raw)))
    for raw in stage.all(kinds.RESOURCE_CLAIMS, lambda raw: name_of(raw).startswith("parked")):
        stage.model.devices.claims.delete(raw)
    _drain(stage)
    if stage.has("a late gang"):
        # In a quiet cluster no other event wakes a pod that was refused while its gang was incomplete.
        _add_gangs(stage, "late")
        _drain(stage)
    if stage.has("devices") and stage.has("held gangs"):
        for name in ("held", "held-too"):
            drivers.hold_gang(stage, stage.script.dice(name), name)
        stage.delete(*stage.all(kinds.PODS, lambda raw: DENIED in labels_of(raw)))
        settle(stage)
    if stage.has("devices") and stage.has("a race"):
        _race(stage)
    _delete_all_work(stage)
    if stage.has("odd tenant"):
        _start_beside_the_odd_tenant(stage)


def _add_gangs(stage, *names):
    dice, raws = stage.script.dice(names), []
    for work in (Work(stage, dice, name, faultless=True) for name in names):
        raws += [*work.gang(), *work.claims]
    users.submit(stage, dice, raws)


def _drain(stage):
    """End what runs, again and again, until nothing that can start is left."""
    settle(stage)
    while running := stage.all(kinds.PODS, takes_room):
        stage.tell("all that runs ends")
        stage.delete(*running)
        settle(stage)
    held = {str(hold.kind) for hold in stage.model.holds}
    # A claimant may be waiting for the room of a gang that awaits its other nodes.
    stage.require("claim" not in held or "awaiting" in held, Check.NO_DEADLOCK, "a claim is left in an empty cluster")


def _race(stage):
    """No gang whose devices can be counted needs its timeout to get out of a rival's way."""
    _delete_all_work(stage)
    stage.judges.gangs.timed_out.clear()
    _add_gangs(stage, "rival1", "rival2", "rival3")
    _drain(stage)
    timed_out = stage.judges.gangs.timed_out
    stage.require(not timed_out or stage.has("constraints"), Check.NO_TIMEOUT, ", ".join(sorted(timed_out)))


def _start_beside_the_odd_tenant(stage):
    """The gang needs every device. The tenant's pods that got one run only briefly, so only a hold can keep it out."""
    hosts = stage.create(*(node(f"wide{number}", 4, labels={"wide": ""}) for number in range(2)))
    dice = stage.script.dice("odd")
    for _ in range(4):
        faults.act_oddly(stage, dice, 0)
        stage.model.advance(dice.choice([0, 0, 3]))
    members = (pod(f"plain0-{number}", 4, group="plain0", nodeSelector={"wide": ""}) for number in range(2))
    group, *_ = stage.create(pod_group("plain0", 2), *members)
    for _ in range(_ODD_PATIENCE_SECONDS // 10):
        stage.model.advance(10)
        if not (waiting := stage.all(kinds.PODS, lambda raw: is_member(raw, group) and is_pending(raw))):
            break
        stage.delete(
            *(raw for raw in stage.api.objects(kinds.PODS) if is_odd(raw) and takes_room(raw) and gpus_of(raw))
        )
    stage.require(not waiting, Check.ODD_HARMS_ITSELF, f"plain0 is told {stage.model.reason('plain0')}")
    _read_reports(stage)
    _stay_quiet(stage)
    _send_away_the_odd_tenant(stage)
    _delete_all_work(stage)
    stage.delete(*hosts)


def _delete_all_work(stage):
    stage.tell("all work is deleted")
    stage.controllers.abandon()
    stage.delete(*stage.all(kinds.PODS), *stage.all(kinds.POD_GROUPS), *stage.all(kinds.BUDGETS))
    stage.delete(*stage.all(kinds.JOBS))
    stage.model.advance(20)


def leave_nothing(stage):
    """Once every pod is gone, nothing may be left of them."""
    model = stage.model
    bookers.cancel_everything(stage)
    _delete_all_work(stage)
    model.advance(1000)
    parts = model.engine.parts
    used = parts.cluster.ledger.used
    left = {
        "a hold": model.holds,
        "a bind call": model.calls,
        "a gang": list(parts.gangs) or len(parts.queue),
        "room that is counted as used": any(used[resource].any() for resource in used),
        "a timer": model.engine.next_deadline() is not None,
        "a pod that has ended": parts.cluster.dra.departed,
        "an allocated resource claim": stage.all(kinds.RESOURCE_CLAIMS, allocation_of),
        "a gated namespace": stage.gate_policy and stage.gate_policy.text,
        "a request for nodes": stage.cloud.leftovers(),
    }
    for what, is_left in left.items():
        stage.require(not is_left, Check.NO_LEAK, f"{what} is left")
    for event in (each for each in model.events() if each.target.namespace in stage.teams):
        stage.require(not _ILL_WORDED.search(text := f"{event.reason}: {event.text}"), Check.WORDING, text)
