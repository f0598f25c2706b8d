"""Puts generated objects on a real API server, in the state that they show."""

import contextlib

from tests.kit.harness import ApiError

# Admission looks a pod's RuntimeClass up. A claim names the UID of the pod that owns it.
_STAGES = {"Namespace": 0, "RuntimeClass": 0, "Pod": 2, "PersistentVolumeClaim": 3}
_SET_BY_THE_SERVER = ("uid", "deletionTimestamp")


def key_of(raw):
    return raw["kind"], raw["metadata"].get("namespace"), raw["metadata"]["name"]


def load(api, objects):
    """Returns the objects as the server has them, in the same order."""
    stored, uids = {}, {}

    def create(raw):
        stored[key_of(raw)] = made = _create(api, raw, uids)
        uids[raw["metadata"].get("uid")] = made["metadata"]["uid"]

    for stage in range(4):
        api.in_parallel(create, [raw for raw in objects if _STAGES.get(raw["kind"], 1) == stage])
    return [stored[key_of(raw)] for raw in objects]


def _create(api, raw, uids):
    kind, namespace, name = key_of(raw)
    metadata = {key: value for key, value in raw["metadata"].items() if key not in _SET_BY_THE_SERVER}
    if owners := metadata.get("ownerReferences"):
        metadata["ownerReferences"] = [each | {"uid": uids.get(each["uid"], each["uid"])} for each in owners]
    made = api.create(raw | {"metadata": metadata})
    if "status" in raw and kind != "Node":
        made = api.patch_status(kind, name, raw["status"], namespace)
    if "deletionTimestamp" in raw["metadata"]:
        api.delete(kind, name, namespace, grace=3600)
        made = api.get(kind, name, namespace)
    return made


def unload(api, objects):
    """Namespaces stay, since removing one takes a controller."""

    def delete(raw):
        kind, namespace, name = key_of(raw)
        if raw["metadata"].get("finalizers") or kind == "ResourceClaim":  # the scheduler gives a claim one
            with contextlib.suppress(ApiError):
                api.patch(kind, name, {"metadata": {"finalizers": None}}, namespace)
        api.delete(kind, name, namespace)

    api.in_parallel(delete, [raw for raw in objects if raw["kind"] != "Namespace"])
    gone = set(map(key_of, objects))
    api.created[:] = [
        (resource, namespace, name)
        for resource, namespace, name in api.created
        if (resource.kind, namespace if resource.namespaced else None, name) not in gone
    ]


@contextlib.contextmanager
def loaded(api, objects):
    try:
        yield load(api, objects)
    finally:
        unload(api, objects)
