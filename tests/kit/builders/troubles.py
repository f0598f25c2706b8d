"""Pods' statuses as a kubelet writes them when something goes wrong, and nodes that show trouble."""

REJECTION = "Pod was rejected: Allocate failed due to rpc error: code = Unknown, which is unexpected"
REJECTED = {"phase": "Failed", "reason": "UnexpectedAdmissionError", "message": REJECTION}


def rejected_for(reason):
    return REJECTED | {"reason": reason, "message": "Pod was rejected: it is so"}


def crashed(reason="Error"):
    state = {"terminated": {"reason": reason, "exitCode": 1}}
    return {"phase": "Failed", "containerStatuses": [{"name": "main", "state": state}]}


def waiting(reason, message=""):
    state = {"waiting": {"reason": reason, "message": message}}
    return {"phase": "Pending", "containerStatuses": [{"name": "main", "state": state}]}


def restarted(times):
    return {"containerStatuses": [{"name": "main", "restartCount": times}]}


def condition(kind, status="True"):
    """A patch to a node."""
    return {"status": {"conditions": [{"type": kind, "status": status}]}}


def taint(key):
    """A patch to a node. With no key it takes its taints off."""
    taints = [{"key": f"node.kubernetes.io/{key}", "effect": effect} for effect in ("NoSchedule", "NoExecute")]
    return {"spec": {"taints": key and taints}}
