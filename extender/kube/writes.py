"""Turns each of the engine's writes into requests, and the reply into what is known to have happened.

Every write names its object's UID, so none can land on a newer object of the same name.
"""

import re
import socket
import time
import uuid
from typing import assert_never

from extender.engine.effects import (
    DONE,
    Annotate,
    Bind,
    Create,
    Deallocate,
    Delete,
    Evict,
    Fence,
    Outcome,
    RecordEvent,
    Result,
    SetCondition,
    Ungate,
    Wake,
    Write,
    WriteStatus,
)
from extender.kube.client import JSON_PATCH, STRATEGIC_PATCH, ApiError, Client, path_of
from extender.objects.annotations import STARTED_INTERRUPTIBLE, WAKE
from extender.objects.kinds import PODS, Raw, Ref
from extender.runtime.fencing import BINDING_TIMEOUT_SECONDS


async def send(client: Client, write: Write) -> Outcome:
    try:
        if isinstance(write, Fence):
            return await _fence(client, write.target)
        await _request(client, write)
    except ApiError as error:
        if isinstance(write, Bind) and write.dry_run:
            return _admission_verdict(write, error)
        if isinstance(write, Create) and error.status == 409:
            return DONE
        outcome = Outcome(_result_of(write, error), str(error), error.retry_after)
        if isinstance(write, Bind) and (error.status == 409 or outcome.result is Result.UNKNOWN):
            return await _settle_binding(client, write, outcome)
        return outcome
    return DONE


def _path(target: Ref) -> str:
    return path_of(target.kind, target.namespace, target.name)


async def _fence(client: Client, pod: Ref) -> Outcome:
    path, mark = f"{_path(pod)}/status", f"fence-{uuid.uuid4().hex}"
    try:
        fenced = await client.patch(path, {"metadata": {"uid": pod.uid, "annotations": {WAKE: mark}}})
    except ApiError as error:
        if not any(cause.get("field") == "metadata.annotations" for cause in error.causes):
            raise
        # The pod's annotations are at their size limit, which must not let its owner hold up a new leader.
        status = {"conditions": [{"type": "gangway.dev/Fenced", "status": "True", "message": mark}]}
        fenced = await client.patch(path, {"metadata": {"uid": pod.uid}, "status": status}, STRATEGIC_PATCH)
    return Outcome(Result.DONE, node=fenced.get("spec", {}).get("nodeName", ""))


async def _request(client: Client, write: Write) -> None:
    assert not isinstance(write, Fence)
    target = write.target
    path = _path(target)
    named = {"name": target.name, "namespace": target.namespace}
    match write:
        case Bind():
            preconditions = {"uid": target.uid, "resourceVersion": await _fix_terms(client, write)}
            binding = {
                "apiVersion": "v1",
                "kind": "Binding",
                "metadata": {**named, **preconditions, "annotations": dict(write.annotations)},
                "target": {"apiVersion": "v1", "kind": "Node", "name": write.node},
            }
            query = {"timeout": f"{BINDING_TIMEOUT_SECONDS}s"} | ({"dryRun": "All"} if write.dry_run else {})
            await client.request("POST", f"{path}/binding", binding, query=query)
        case Wake():
            patch: Raw = {"metadata": {"uid": target.uid, "annotations": dict(write.annotations)}}
            if write.nominate is not None:
                patch["status"] = {"nominatedNodeName": write.nominate or None}
            await client.patch(f"{path}/status", patch)
        case Ungate():
            spec = {"schedulingGates": [{"name": write.gate, "$patch": "delete"}]}
            await client.patch(path, {"metadata": {"uid": target.uid}, "spec": spec}, STRATEGIC_PATCH)
        case Evict():
            await _evict(client, write)
        case Deallocate():
            cleared = dict.fromkeys(("allocation", "reservedFor", "devices"))
            metadata = {"uid": target.uid, "resourceVersion": write.version}
            await client.patch(f"{path}/status", {"metadata": metadata, "status": cleared})
        case Create():
            await client.post(path_of(target.kind, target.namespace), write.body)
        case Delete():
            await client.request("DELETE", path, {"preconditions": {"uid": target.uid}})
        case Annotate():
            await client.patch(path, {"metadata": {"uid": target.uid, "annotations": dict(write.annotations)}})
        case SetCondition():
            status = {"conditions": [{"type": write.type, "status": "True", "message": write.message}]}
            await client.patch(f"{path}/status", {"metadata": {"uid": target.uid}, "status": status}, STRATEGIC_PATCH)
        case WriteStatus():
            try:
                await _merge_status(client, f"{path}/status", write)
            except ApiError as error:
                if error.status != 404:
                    raise
                # Some PodGroup CRDs have no status subresource.
                await client.patch(path, {"metadata": {"uid": target.uid}, "status": dict(write.status)})
        case RecordEvent():
            await client.post(f"/api/v1/namespaces/{target.namespace or 'default'}/events", _event(write))
        case _:
            assert_never(write)


async def _fix_terms(client: Client, write: Bind) -> str:
    """The pod's version afterwards. Each patch names the one before, so a fence stops them as it does a Binding."""
    (deadline, consent), version, path = write.terms, write.version, _path(write.target)
    patches: dict[str, Raw] = {path: {"spec": {"activeDeadlineSeconds": deadline}}} if deadline else {}
    if consent:
        condition = {"type": STARTED_INTERRUPTIBLE, "status": "True", "message": consent.message}
        patches[f"{path}/status"] = {"status": {"conditions": [condition]}}
    for where, patch in patches.items():
        metadata = {"uid": write.target.uid} | ({} if write.dry_run else {"resourceVersion": version})
        query = {"dryRun": "All"} if write.dry_run else {}
        patched = await client.request(
            "PATCH", where, patch | {"metadata": metadata}, query=query, content_type=STRATEGIC_PATCH
        )
        version = version if write.dry_run else patched["metadata"]["resourceVersion"]
    return version


async def _evict(client: Client, write: Evict) -> None:
    target, path = write.target, _path(write.target)
    options: Raw = {"preconditions": {"uid": target.uid}}
    options |= {} if write.grace is None else {"gracePeriodSeconds": write.grace}
    named = {"name": target.name, "namespace": target.namespace}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": named, "deleteOptions": options}
    query = {"dryRun": "All"} if write.dry_run else {}
    try:
        await client.request("POST", f"{path}/eviction", eviction, query=query)
    except ApiError as error:
        if not (write.past_budgets and _is_of_a_budget(error)):
            raise
        if not write.dry_run:  # as the scheduler does for its victims, so that a Job can tell that its pod did not fail
            status = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "ReclaimedByGangway"}]}
            await client.patch(f"{path}/status", {"metadata": {"uid": target.uid}, "status": status}, STRATEGIC_PATCH)
        await client.request("DELETE", path, options | ({"dryRun": ["All"]} if write.dry_run else {}))


def _is_of_a_budget(error: ApiError) -> bool:
    message = str(error).lower()
    return error.status in (429, 500) and "disruptionbudget" in message.replace(" ", "") and not _is_denial(error)


def _is_denial(error: ApiError) -> bool:
    return bool(re.search("denied (the )?request", str(error)))


async def _merge_status(client: Client, path: str, write: WriteStatus) -> None:
    """A JSON patch, because a custom resource's status endpoint ignores the UID in a merge patch."""
    same_object = {"op": "test", "path": "/metadata/uid", "value": write.target.uid}
    fields = [{"op": "add", "path": f"/status/{key}", "value": value} for key, value in write.status.items()]
    first_status = [
        {"op": "test", "path": "/status", "value": None},
        {"op": "add", "path": "/status", "value": {}},
    ]
    patches = ([same_object, *fields], [same_object, *first_status, *fields])
    for patch in reversed(patches) if write.first else patches:
        try:
            await client.patch(path, patch, JSON_PATCH)
            return
        except ApiError as error:
            if error.status != 422 or any(cause.get("field") for cause in error.causes):
                raise
    raise ApiError("the group was replaced by another of the same name", 410)


def _event(write: RecordEvent) -> Raw:
    target = write.target
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{target.name[:230].rstrip('.-')}.{time.time_ns():x}"},
        "involvedObject": {
            "apiVersion": target.kind.api_version,
            "kind": target.kind.name,
            "namespace": target.namespace,
            "name": target.name,
            "uid": target.uid,
        },
        "type": "Warning" if write.warning else "Normal",
        "reason": write.reason,
        "message": write.text,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "source": {"component": "gangway"},
        "reportingComponent": "gangway",
        "reportingInstance": socket.gethostname(),
    }


def _result_of(write: Write, error: ApiError) -> Result:
    status = error.status
    if not error.sent:
        return Result.FAILED
    other_uid = any(cause.get("field") == "metadata.uid" for cause in error.causes)
    if status in (404, 410) or other_uid or (status == 409 and "UID in" in str(error)):
        return Result.GONE
    if isinstance(write, Wake) and status == 422 and "already bound" in str(error):
        return Result.GONE  # from 1.35 on, if the scheduler has come to the pod before its nomination
    if isinstance(write, Evict) and "does not support dry run" in str(error):
        return Result.FAILED
    if isinstance(write, Evict) and (_is_of_a_budget(error) or _is_denial(error)):
        return Result.REFUSED
    if status in (401, 409, 429):
        return Result.FAILED
    # A 5xx can follow a write that etcd did commit.
    return Result.UNKNOWN if status in (0, 408) or status >= 500 else Result.REFUSED


def _admission_verdict(dry_run: Bind, error: ApiError) -> Outcome:
    message, result = str(error), _result_of(dry_run, error)
    if _is_denial(error) and error.status != 429:  # a denial can choose its own status
        result = Result.REFUSED
    elif error.status == 409 and result is not Result.GONE:
        return DONE  # the pod is gated, bound or being deleted, which the server checks only after admission
    elif result is Result.UNKNOWN or "does not support dry run" in message:
        result = Result.FAILED
    return Outcome(result, message, error.retry_after)


async def _settle_binding(client: Client, write: Bind, unsettled: Outcome) -> Outcome:
    """A 409 can mean that the pod has changed, or even that it is on the right node, so read the pod to find out."""
    target = write.target
    try:
        pod = await client.get(path_of(PODS, target.namespace, target.name))
    except ApiError as error:
        if error.status == 404:
            return Outcome(Result.GONE, f"pod {target} does not exist")
        return Outcome(Result.UNKNOWN, f"{unsettled.message}; then {error}", error.retry_after)
    metadata, spec = pod["metadata"], pod["spec"]
    if metadata["uid"] != target.uid:
        return Outcome(Result.GONE, f"pod {target} was replaced by another of the same name")
    if node := spec.get("nodeName"):
        return DONE if node == write.node else Outcome(Result.REFUSED, f"pod {target} is already bound to {node}")
    if metadata.get("deletionTimestamp"):
        return Outcome(Result.REFUSED, f"pod {target} is being deleted")
    if spec.get("schedulingGates"):
        return Outcome(Result.REFUSED, f"pod {target} has scheduling gates")
    if unsettled.result is Result.FAILED and (version := metadata.get("resourceVersion", "")) != write.version:
        return Outcome(Result.FAILED, unsettled.message, version=version)
    return unsettled
