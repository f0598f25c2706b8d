"""Reads what a survey keeps of a scheduler's configuration, of a Lease and of a PodGroup's writers."""

from typing import Any

from pydantic import ValidationError

from extender.documents import InputError, parse_documents
from extender.objects.kinds import Raw
from extender.objects.pods import DEFAULT_SCHEDULER, parse_time
from extender.objects.schema import TIME, FieldError, conform
from extender.snapshot.survey import Extender, Lease, Scheduler

_CONFIGURATION = {
    "leaderElection": {"leaderElect": bool, "resourceNamespace": str, "resourceName": str},
    "clientConnection": {"kubeconfig": str},
    "profiles": [{"schedulerName": str}],
}
_LEASE = {"holderIdentity": str, "renewTime": TIME, "acquireTime": TIME, "leaseDurationSeconds": int}
_STATUS_FIELDS = {"f:phase", "f:running", "f:succeeded", "f:failed"}
_LATELY_SECONDS = 600


def configured_scheduler(text: str, source: str) -> Scheduler:
    """From a KubeSchedulerConfiguration."""
    documents = [each for each in parse_documents(text, source) if isinstance(each, dict)]
    raw = next((each for each in documents if each.get("kind") == "KubeSchedulerConfiguration"), None)
    if raw is None:
        raise InputError(f"{source}: holds no KubeSchedulerConfiguration")
    try:
        given = conform(raw, _CONFIGURATION, "")
        extenders = [Extender.model_validate(_without_nulls(each)) for each in raw.get("extenders") or ()]
    except FieldError as error:
        raise InputError(f"{source}: {error}") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{source}: extenders: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    except TypeError:
        raise InputError(f"{source}: extenders: expected a list") from None
    election = given.get("leaderElection", {})
    lease = f"{election.get('resourceNamespace') or 'kube-system'}/{election.get('resourceName') or 'kube-scheduler'}"
    return Scheduler(
        source=source,
        # Whoever has a kubeconfig does not sign in as its pod's service account.
        account="" if given.get("clientConnection", {}).get("kubeconfig") else "default",
        names=[each.get("schedulerName") or DEFAULT_SCHEDULER for each in given.get("profiles") or [{}]],
        lease=lease if election.get("leaderElect", True) else "",
        extenders=extenders,
    )


def _without_nulls(entry: Any) -> Any:
    return {key: value for key, value in entry.items() if value is not None} if isinstance(entry, dict) else entry


def parse_lease(raw: Raw) -> Lease:
    spec = conform(raw.get("spec") or {}, _LEASE, "spec")
    renewed_at = parse_time(spec.get("renewTime") or spec.get("acquireTime"))
    return Lease(
        holder=spec.get("holderIdentity", ""), renewed_at=renewed_at, seconds=spec.get("leaseDurationSeconds", 15)
    )


def other_status_writers(group: Raw, now: float) -> list[str]:
    """Who, beside Gangway, lately changed the status fields that Gangway keeps."""
    return sorted(
        entry.get("manager", "")
        for entry in group["metadata"].get("managedFields") or ()
        if entry.get("manager") != "gangway"
        and _STATUS_FIELDS & set((entry.get("fieldsV1") or {}).get("f:status") or ())
        and entry.get("subresource") == "status"
        and now - parse_time(entry.get("time")) < _LATELY_SECONDS
    )
