"""`fit` for a user who sees one namespace: the real engine is asked about a cluster made up from its TenantView.

That cluster is empty but for the team's own use, so it can show that work would not start, and never that it would.
"""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from extender.fit.forecast import Forecast
from extender.fit.submission import Submission
from extender.fit.trial import Fit, try_out
from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import parse_pod
from extender.objects.quantity import amounts, exact_quantity, total
from extender.objects.reasons import OF_THE_START, Code, Reason, Trait, some_of
from extender.objects.selectors import HOSTNAME, NODE_NAME
from extender.objects.tenant_views import Limit, Nodes, TenantView
from extender.snapshot.snapshot import Snapshot, trimmed
from extender.why.tenant_view import required_view

_STAND_IN = "stand-in"
_HIGHEST_PRIORITY = 1_000_000_000
_NEEDS_MORE_THAN_KINDS = (HOSTNAME, NODE_NAME, "podAffinity", "resourceClaims", "nodeName")
_OF_MADE_UP_ROOM = {"funnel", "nodes", "needed", "free", "short", "mostOnOneNode", "inTheWay", "wouldWait"}
_OF_MADE_UP_ROOM |= {"autoscaler", "preemption", "reclaim", "borrowedBy", *OF_THE_START}


def try_out_as_tenant(snapshot: Snapshot, submission: Submission, namespace: str) -> Fit:
    """Work against which nothing speaks gets a vague reason, since the free room is not known."""
    pods = [raw for kind, raw in submission.objects if kind == kinds.PODS]
    if submission.only_nodes or {raw["metadata"]["namespace"] for raw in pods} - {namespace}:
        snapshot.require_room()
    view = required_view(snapshot, namespace)
    nodes = list(_nodes(view.nodes[0], len(pods))) if view.nodes else []
    unjudged = _unjudged(view, submission)
    fit = try_out(_made_up(snapshot, view, {kinds.NODES: nodes}), submission)
    by_quota: dict[str, Reason] = {}
    for limit in view.limits:
        for subject, reason in _refused_by(limit, snapshot, view, submission, namespace, nodes):
            if subject not in by_quota or not reason.has(Trait.EASES_WITH_USE):
                by_quota[subject] = reason
    forecasts = []
    for forecast in fit.forecasts:
        own = forecast.reason
        if own and unjudged and (own.has(Trait.NO_PLAN) or own.evidence.keys() & {"node", "hosts"}):
            own = None
        reason = own or by_quota.get(forecast.subject) or _nothing_against(forecast.subject, view, unjudged)
        evidence = {key: value for key, value in reason.evidence.items() if key not in _OF_MADE_UP_ROOM}
        forecasts.append(Forecast(forecast.subject, forecast.pods, reason=replace(reason, evidence=evidence)))
    return Fit(forecasts, [], fit.notes)


def _nothing_against(subject: str, view: TenantView, unjudged: str) -> Reason:
    quota = f"quota {view.limits[0].quota} allows it now" if view.limits else "no quota limits it"
    nodes = f"the nodes cannot be judged for {unjudged}" if unjudged else "the cluster has nodes that could take it"
    remedy = "Submit it; if it waits, `gangway why` gives its place and start time."
    return Reason(Code.UNDETERMINED, f"{subject}: {quota}, and {nodes}; free room was not counted", {}, remedy)


def _unjudged(view: TenantView, submission: Submission) -> str:
    """What the files ask of nodes that a list of their kinds cannot answer."""
    if not view.nodes:
        return "their variety"
    text = orjson.dumps([raw for kind, raw in submission.objects if kind in (kinds.PODS, *kinds.GROUP_KINDS)]).decode()
    return some_of(word for word in {*view.nodes[0].unlisted, *_NEEDS_MORE_THAN_KINDS} if f'"{word}"' in text)


def _refused_by(
    limit: Limit, snapshot: Snapshot, view: TenantView, submission: Submission, namespace: str, nodes: list[Raw]
) -> Iterator[tuple[str, Reason]]:
    leaving = (parse_pod(raw) for raw in snapshot.of(kinds.PODS) if raw["metadata"].get("uid") in submission.replaced)
    freed = total([(pod.requests, 1) for pod in leaving if pod.node and not pod.finished])
    checked = trimmed(kinds.NODES, {"status": {"allocatable": limit.used}})["status"]["allocatable"]
    used = {name: exact_quantity(name, max(0, it - freed.get(name, 0))) for name, it in amounts(checked).items()}
    named = {"namespace": namespace, "name": _STAND_IN, "uid": _STAND_IN}
    spec = {"nodeName": _STAND_IN, "priority": _HIGHEST_PRIORITY, "containers": [{"resources": {"requests": used}}]}
    objects: dict[Kind, list[Raw]] = {
        kinds.NODES: [*nodes, {"metadata": {"name": _STAND_IN}, "status": {"allocatable": used}}],
        kinds.PODS: [{"metadata": named, "spec": spec, "status": {"phase": "Running"}}],
        kinds.ELASTIC_QUOTAS: [{"metadata": named, "spec": {"min": limit.min, "max": limit.max}}],
    }
    for forecast in try_out(_made_up(snapshot, view, objects), submission).forecasts:
        if (reason := forecast.reason) and reason.has(Trait.OF_A_QUOTA):
            text, remedy = (it.replace(f"{namespace}/{_STAND_IN}", limit.quota) for it in (reason.text, reason.remedy))
            names = {key: limit.quota for key in ("quota", "level") if key in reason.evidence}
            yield forecast.subject, replace(reason, text=text, remedy=remedy).noting(**names)


def _nodes(nodes: Nodes, pods: int) -> Iterator[Raw]:
    """Of each kind no more than the pods could use."""
    for place, kind in enumerate(nodes.kinds):
        for number in range(min(kind.count, pods + 1)):
            name = f"{_STAND_IN}-{place}-{number}"
            yield {
                "metadata": {"name": name, "labels": {**nodes.labels, **kind.labels, HOSTNAME: name}},
                "spec": {"taints": kind.taints},
                "status": {"allocatable": kind.allocatable},
            }


def _made_up(snapshot: Snapshot, view: TenantView, given: dict[Kind, list[Raw]]) -> Snapshot:
    whole = (kinds.NODES, kinds.PODS, *kinds.QUOTA_KINDS)
    objects = {kind: [trimmed(kind, raw) for raw in given.get(kind, ())] for kind in whole}
    seen = {kind.resource for kind in whole}
    unread = {what: why for what, why in snapshot.survey.unread.items() if what not in seen}
    config = snapshot.config.model_copy(update={"scheduler_names": tuple(view.scheduler_names)})
    return Snapshot(
        snapshot.objects | objects, snapshot.survey.model_copy(update={"unread": unread, "live": False}), config
    )
