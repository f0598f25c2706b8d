"""The plugins that copy a class into the object: Priority, RuntimeClass and DefaultStorageClass."""

import difflib

from extender.fit.apiserver.amounts import exact
from extender.fit.apiserver.stored import Refused, Stored
from extender.memory.defaults import BUILT_IN_PRIORITIES
from extender.objects import kinds
from extender.objects.kinds import Kind, Raw
from extender.objects.pods import parse_time
from extender.snapshot.snapshot import DEFAULT_CLASS

_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_MARKS = (DEFAULT_CLASS, "storageclass.beta.kubernetes.io/is-default-class")
_PREEMPTS = "PreemptLowerPriority"


def add_priority(spec: Raw, stored: Stored) -> None:
    classes: dict[str, Raw] = {name: {"value": value} for name, value in BUILT_IN_PRIORITIES.items()}
    classes |= stored.within(kinds.PRIORITY_CLASSES)
    defaults = (name for name in classes if classes[name].get("globalDefault"))
    name = spec.get("priorityClassName") or min(defaults, key=lambda name: classes[name].get("value", 0), default="")
    if name and name not in classes:
        _lacking(kinds.PRIORITY_CLASSES, name, stored, f"its pods count as priority {spec.get('priority', 0)}")
        return
    chosen = classes.get(name, {})
    for field, value in (
        ("priority", chosen.get("value", 0)),
        ("preemptionPolicy", chosen.get("preemptionPolicy", _PREEMPTS)),
    ):
        if spec.setdefault(field, value) != value and (name or stored.is_complete(kinds.PRIORITY_CLASSES)):
            text = f"spec.{field} is {spec[field]}, but only a PriorityClass may set it, and here it comes to {value}"
            raise Refused(text, f"Remove spec.{field}, and name a PriorityClass that has the value you want.")
    if name:
        spec["priorityClassName"] = name


def add_runtime(spec: Raw, stored: Stored) -> None:
    name, classes = spec.get("runtimeClassName", ""), stored.within(kinds.RUNTIME_CLASSES)
    if name and name not in classes:
        _lacking(kinds.RUNTIME_CLASSES, name, stored, "its overhead, node selector and tolerations are left out")
        return
    runtime = classes.get(name, {})
    overhead, scheduling = runtime.get("overhead", {}).get("podFixed", {}), runtime.get("scheduling", {})
    if spec.get("overhead") and exact(spec["overhead"]) != exact(overhead):
        raise Refused("spec.overhead is not that of its RuntimeClass", "Remove spec.overhead; the API server sets it.")
    spec["overhead"] = overhead
    selector = spec.setdefault("nodeSelector", {})
    for key, value in scheduling.get("nodeSelector", {}).items():
        if selector.setdefault(key, value) != value:
            text = f"RuntimeClass {name} selects nodes with {key}={value}, and the pod those with {key}={selector[key]}"
            raise Refused(text, f"Remove {key} from the pod's node selector, or name another RuntimeClass.")
    spec["tolerations"] = [*spec.get("tolerations", ()), *scheduling.get("tolerations", ())]


def storage_class_of(claim_or_volume: Raw) -> str | None:
    """None if it leaves the choice to the cluster. The empty name asks for no class."""
    own = claim_or_volume.get("spec", {}).get("storageClassName")
    name: str | None = claim_or_volume["metadata"].get("annotations", {}).get(_BETA_CLASS, own)
    return name


def add_storage_class(claim: Raw, stored: Stored) -> None:
    """Of several defaults the newest wins."""
    classes = (raw["metadata"] for raw in stored.within(kinds.STORAGE_CLASSES).values())
    defaults = [each for each in classes if "true" in map(each.get("annotations", {}).get, _DEFAULT_MARKS)]
    if defaults and storage_class_of(claim) is None:
        newest = min(defaults, key=lambda each: (-parse_time(each.get("creationTimestamp")), each["name"]))
        claim["spec"]["storageClassName"] = newest["name"]


def _lacking(kind: Kind, name: str, stored: Stored, consequence: str) -> None:
    if not stored.is_complete(kind):
        stored.notes.append(f"{kind.name} {name} is not in what was read, so {consequence}")
        return
    close = difflib.get_close_matches(name, stored.within(kind), n=1)
    text = f"the cluster has no {kind.name} {name}" + (f"; did you mean {close[0]}?" if close else "")
    raise Refused(text, f"Correct the name, or create the {kind.name}.")
