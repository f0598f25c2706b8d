"""A DaemonSet."""

from extender.objects.fields import LABEL_SELECTOR
from extender.workloads.editing import marked, on_node
from extender.workloads.expansion import Expansion, Given
from extender.workloads.kind import WorkloadKind, kind_of
from extender.workloads.makers import StockMaker
from extender.workloads.templates import Place, at

_DAEMONS_TOLERATE = {
    "NoExecute": ("not-ready", "unreachable"),
    "NoSchedule": ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
}


def _expand(given: Given) -> Expansion:
    """A pod for each node that its selector and tolerations allow, tied to that node."""
    template = given.pod_sets[0].template
    spec = template["spec"]
    tolerated = [(name, effect) for effect, names in _DAEMONS_TOLERATE.items() for name in names]
    tolerated += [("network-unavailable", "NoSchedule")] * bool(spec.get("hostNetwork"))
    added = ({"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect} for key, effect in tolerated)
    template = marked(template, tolerations=[*spec.get("tolerations", ()), *added])

    names = given.around.nodes_for(template)
    expansion = Expansion()
    for index, name in enumerate(name for name in names if spec.get("nodeName") in (None, "", name)):
        pinned = marked(template, affinity=at(spec, "affinity") | on_node({}, name))
        raw = given.raw | {"spec": given.raw["spec"] | {"template": pinned}}
        expansion.workloads.append(StockMaker(given.origin, given.kind, raw, indices=range(index, index + 1)))
    if not expansion.workloads:
        expansion.notes.append(f"{given.origin}: no node matches its selector, affinity and tolerations")
    return expansion


KIND = WorkloadKind(
    kind_of("DaemonSet", "apps", "v1"),
    short_names=("ds",),
    wanted=lambda _, status: int(status.get("desiredNumberScheduled", 0)),
    warns_of_annotations=True,
    expand=_expand,
    places=(Place("spec", counts=()),),
    fields={"selector": LABEL_SELECTOR},
)
