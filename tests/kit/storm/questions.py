"""One answer: the service, `why`, `fit` and the page agree, and a lone pod fares as a gang of one."""

import json
import os
import pickle
import traceback
from typing import NamedTuple

from extender.engine.reports.gangs import gang_report
from extender.engine.reports.pods import waiting_pod_reports
from extender.fit.submission import Submission
from extender.fit.trial import try_out
from extender.memory.objects import GROUP_LABEL, pod_group
from extender.objects import kinds
from extender.snapshot.snapshot import Snapshot
from extender.snapshot.survey import Scheduler, Survey
from extender.why.inquiry import Inquiry
from tests.kit.model import KINDS
from tests.kit.model.filters import world_of
from tests.kit.model.kubelet import timestamp_of
from tests.kit.reference.calendar import bookings
from tests.kit.reference.objects import annotations_of, labels_of, name_of, namespace_of
from tests.kit.reference.world import group_of, takes_room, uid_of
from tests.kit.storm.findings import Broken, Check
from tests.kit.storm.judges.waiting import is_pending
from tests.kit.storm.players.work import Work, described

_MOST_ASKED_ABOUT = 3
_SECONDS_TO_DECIDE = 8  # outlasts a gang's arrival, the claim controller's delay and the scheduler's backoff
_SECONDS_TO_PUBLISH = 5.5  # a PodGroup's status. Limits and reservations end on whole seconds, so none ends then.
_OF_ONE_MEMBER = ("ClaimMissing", "ClaimUnbound", "ResourceClaimMissing", "DeviceClassMissing")
_OF_ROOM = {
    None,
    "Queued",
    "NoRoom",
    "Fragmented",
    "AwaitingNodes",
    "SchedulerRefused",
    "Starting",
    "OverQuota",
    "MemberBlocked",
}
_SAME = {"RoomHeld": "Queued"}
_TOO_MANY_TOLERATIONS = [{"key": f"k{number}", "operator": "Exists"} for number in range(1100)]


class Fate(NamedTuple):
    starts: bool
    code: str | None  # if it waits
    by_scheduler: bool = False  # the scheduler preempted for it

    def __str__(self):
        return "starts" if self.starts else f"waits with {self.code}"


def ask(stage):
    """Nothing ends meanwhile, so each answer is about the same cluster."""
    dice = stage.script.dice("questions")
    stage.kubelet.stalled = True
    stage.model.advance(_SECONDS_TO_PUBLISH)
    waiting = stage.all(kinds.PODS, is_pending)
    _compare_reasons(stage, dice.sample(waiting, min(len(waiting), _MOST_ASKED_ABOUT)))
    if stage.has("a probe"):
        _try_new_work(stage, stage.script.dice("probe"))
    stage.kubelet.stalled = False


def _try_new_work(stage, dice):
    work = Work(stage, dice, "probe", faultless=True)
    if dice.random() < 0.3:
        raws = work.gang()
        _probe(stage, [*work.claims, *raws])
    else:
        lone = work.lone_pod()
        lone["spec"] |= {"tolerations": _TOO_MANY_TOLERATIONS} if dice.random() < 0.03 else {}
        member = lone | {"metadata": lone["metadata"] | {"labels": labels_of(lone) | {GROUP_LABEL: "probe"}}}
        as_gang = [*work.claims, pod_group("probe", 1, namespace=work.team), member]
        in_gang = _in_twin(stage, lambda: _probe(stage, as_gang))
        _compare_fates(stage, _probe(stage, [*work.claims, lone]), in_gang)
        if "tolerations" in lone["spec"]:  # the reference knows no limits, and would say that it fits
            stage.delete(lone)


def _compare_fates(stage, alone, in_gang):
    unbidden = alone.by_scheduler and stage.model.config.preemption.mode != "on"  # the scheduler preempts in every mode
    asked_for_nodes = in_gang.code == "AwaitingNodes" and stage.model.config.autoscaling.mode == "request"
    agree = alone[:2] == in_gang[:2] or unbidden or (asked_for_nodes and not alone.starts)
    stage.require(agree, Check.LONE_AS_GANG, f"alone it {alone}, and as a gang of one it {in_gang}")


def _snapshot(stage):
    objects = {kind: stage.api.objects(kind) for kind in stage.model.engine.kinds}
    survey = Survey(taken_at=stage.now, schedulers=[Scheduler(source="the model", names=["gangway"])])
    return Snapshot(objects, survey, stage.model.config)


def _code(reason):
    return reason and _SAME.get(str(reason["code"]), str(reason["code"]))


def _on_the_page(stage, raw):
    engine = stage.model.engine
    if group_of(raw):
        return gang_report(engine, namespace_of(raw), group_of(raw))["reason"]
    return next((row["reason"] for row in waiting_pod_reports(engine) if row and name_of(raw) in row["names"]), None)


def _compare_reasons(stage, pods):
    """A reason that has only just changed is given the time to be published."""
    uids = set(map(uid_of, pods))
    for pause in (0, 1.25, _SECONDS_TO_PUBLISH):
        stage.model.advance(pause)
        waiting = stage.all(kinds.PODS, lambda raw: is_pending(raw) and uid_of(raw) in uids)
        if not (detail := next(_disagreements(stage, waiting), None)):
            return
    stage.require(False, Check.WHY_AGREES, detail)


def _disagreements(stage, pods):
    inquiry = Inquiry(_snapshot(stage)) if pods else None
    for raw in pods:
        answers = {"the page": _code(_on_the_page(stage, raw))}
        if name := group_of(raw):
            if not answers["the page"]:  # a further member of a gang that has started, which has no reason as a whole
                continue
            found = inquiry.gang(namespace_of(raw), name)
            if group := stage.api.get(kinds.POD_GROUPS, namespace_of(raw), name):
                answers["the PodGroup"] = _code(json.loads(annotations_of(group).get("gangway.dev/reason", "null")))
        else:
            found = inquiry.pod(namespace_of(raw), name_of(raw))
        answers["why"] = _code_of_why(found, answers["the page"])
        if len(set(answers.values())) > 1 and not _can_differ(stage, answers.values()):
            yield f"of {name or name_of(raw)}: {answers}"


def _can_differ(stage, codes):
    """Only the scheduler knows where a pod that is not modelled fits, and the service learns it by trying."""
    if not (stage.model.devices and set(codes) <= _OF_ROOM):
        return False
    return any(map(world_of(stage.model).lacks_model, stage.all(kinds.PODS, is_pending)))


def _code_of_why(explanation, shown):
    """Where the service names a gang's state, `why` puts the member's own cause first."""
    codes = [_code(reason.as_json()) for reason in explanation.reasons]
    first = next(iter(codes), None)
    explains_block = shown == "MemberBlocked" and first in _OF_ONE_MEMBER
    return shown if explains_block or (shown == "Degraded" and shown in codes) else first


def _probe(stage, raws):
    """Asks `fit` about the work, and then submits it."""
    stamp = {"creationTimestamp": timestamp_of(stage.now)}
    raws = [raw | {"metadata": raw["metadata"] | stamp | {"uid": f"{raw['kind']}-{name_of(raw)}"}} for raw in raws]
    fit = try_out(_snapshot(stage), Submission([(KINDS[raw["kind"]], raw) for raw in raws]))
    reason = next((each.reason for each in fit.forecasts if each.reason), None)
    foretold = Fate(fit.starts, reason and _code(reason.as_json()))
    for raw in stage.create(*raws):
        stage.tell(f"fit is asked about a new {described(raw)}")
    before, booked = _running(stage), _bookings(stage)
    fate = _await_fate(stage, raws[-1])
    # Once those that it was behind have started, it waits for something else.
    has_moved_on = fate.code == "AwaitingNodes" or (foretold.code == "Queued" and _running(stage) - before)
    agree = (
        foretold[:2] == fate[:2]
        or foretold.code == "Undetermined"
        or (has_moved_on and not (fit.starts or fate.starts))
    )
    if booked == _bookings(stage) and not _can_differ(stage, (foretold.code, fate.code)):
        stage.require(agree, Check.FIT_AGREES, f"fit says that {_subject(raws[-1])} {foretold}, but it {fate}")
    _compare_reasons(stage, [] if fate.starts else stage.all(kinds.PODS, lambda raw: name_of(raw) == name_of(raws[-1])))
    return fate


def _running(stage):
    return set(map(uid_of, stage.all(kinds.PODS, takes_room)))


def _bookings(stage):
    """One that ends changes the cluster that fit was asked about."""
    return [each.name for each in bookings(stage.all(kinds.RESERVATIONS), [], stage.now)]


def _subject(raw):
    return f"gang {group_of(raw)}" if group_of(raw) else f"pod {name_of(raw)}"


def _await_fate(stage, probe):
    def started():
        bound = stage.all(kinds.PODS, lambda raw: raw["spec"].get("nodeName"))
        return any(name_of(raw) == name_of(probe) or group_of(raw) == "probe" for raw in bound)

    evicted, by_scheduler = stage.judges.victims.evicted, len(stage.preemption.deleted)
    for _ in range(4):
        before = len(evicted)
        stage.model.advance(_SECONDS_TO_DECIDE)
        stage.delete(*stage.all(kinds.PODS, lambda raw: "deletionTimestamp" in raw["metadata"]))
        if started() or len(evicted) == before:
            break
    code = None if started() else _code(_on_the_page(stage, probe))
    return Fate(started(), code, len(stage.preemption.deleted) > by_scheduler)


def _in_twin(stage, play):
    """What `play` returns in a copy of this process, which is the same run up to here. Its findings count."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        result = error = None
        try:
            result = play()
        except Broken:
            pass
        except BaseException:
            error = traceback.format_exc(-4)
        finally:
            os.write(writer, pickle.dumps((result, error, list(stage.findings.values()), stage.story.lines)))
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        result, error, findings, lines = pickle.load(pipe)
    os.waitpid(child, 0)
    own, stage.story.lines = stage.story.lines, lines  # a finding that ends the run is told with the twin's story
    for finding in findings:
        stage.require(False, *finding)
    if error:
        raise RuntimeError(f"in the twin: {error}")
    stage.story.lines = own
    return result
