"""What the volume controller and the drivers would do once the scheduler has chosen a pod's node."""

from tests.kit.generator.dice import expression, raw
from tests.kit.reference import storage
from tests.kit.reference.objects import HOSTNAME, annotations_of, name_of, namespace_of


def bind_claims(api, claims):
    """Binds those of these claims that a volume or a node has been chosen for. Returns the volumes that it made."""
    wanted, made = {(namespace_of(each), name_of(each)) for each in claims}, []
    chosen = {
        (reference["namespace"], reference["name"], reference.get("uid")): volume
        for volume in api.list("persistentvolumes")
        if (reference := volume["spec"].get("claimRef"))
    }
    for claim in api.list("persistentvolumeclaims"):
        namespace, name, uid = namespace_of(claim), name_of(claim), claim["metadata"]["uid"]
        if (namespace, name) not in wanted or claim["spec"].get("volumeName"):
            continue
        volume = chosen.get((namespace, name, uid))
        if not volume and (node := annotations_of(claim).get(storage.SELECTED_NODE)):
            if not (storage_class := api.get("storageclasses", storage.class_name_of(claim) or "none")):
                continue
            made.append(volume := api.create(_volume_for(claim, storage_class["provisioner"], node)))
        if volume:
            bound = {
                "metadata": {"annotations": {storage.BIND_COMPLETED: "yes"}},
                "spec": {"volumeName": name_of(volume)},
            }
            api.patch("persistentvolumeclaims", name, bound, namespace)
    return made


def _volume_for(claim, provisioner, node):
    name = f"made-{claim['metadata']['uid']}"
    driver = next((each.driver for each in storage.MIGRATIONS if each.plugin == provisioner), provisioner)
    spec = {
        "capacity": claim["spec"]["resources"]["requests"],
        "accessModes": claim["spec"]["accessModes"],
        "claimRef": {"namespace": namespace_of(claim), "name": name_of(claim), "uid": claim["metadata"]["uid"]},
        "csi": {"driver": driver, "volumeHandle": name},
        "nodeAffinity": {
            "required": {"nodeSelectorTerms": [{"matchExpressions": [expression(HOSTNAME, "In", [node])]}]}
        },
    }
    return raw("v1", "PersistentVolume", name, spec=spec)
