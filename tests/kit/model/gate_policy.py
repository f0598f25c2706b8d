"""The chart's admission policy and its switch, as the manual describes them. It shares no code with Gangway."""

import json

from extender.objects import kinds
from tests.kit.model.part import Part
from tests.kit.reference.objects import annotations_of, labels_of, namespace_of

INSTALLATION, SWITCH = "gangway-system/gangway", ("gangway-system", "gangway-gate")
LIST, MARK = "gangway.dev/gated-namespaces", "gangway.dev/gated-by"
CONFIG = {"installation": INSTALLATION, "policy": True}
_OF_A_MEMBER = ("/pod-group", "/group-name", "/group", "min-member")


def switch(**since):
    metadata = {"namespace": SWITCH[0], "name": SWITCH[1], "annotations": {LIST: json.dumps(since)} if since else {}}
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}


class GatePolicy(Part):
    """`names` are the schedulers whose pods it gates. In a rollout they are not those that Gangway serves."""

    def __init__(self, model, names=("gangway",)):
        super().__init__(model)
        self.names, self._create = names, self.api.create
        self.api.create = self._admit
        self.install_switch()

    def install_switch(self):
        self.api.create(kinds.GATE_SWITCHES, switch())

    def edit(self, text):
        self.api.update(kinds.GATE_SWITCHES, *SWITCH, {"metadata": {"annotations": {LIST: text}}})

    @property
    def text(self):
        raw = self.api.get(kinds.GATE_SWITCHES, *SWITCH)
        return annotations_of(raw).get(LIST, "") if raw else ""

    @property
    def listed(self):
        return set(json.loads(self.text or "{}"))

    def _admit(self, kind, raw):
        if kind == kinds.PODS and f'"{namespace_of(raw)}"' in self.text and self._matches(raw):
            metadata = raw["metadata"] | {"annotations": annotations_of(raw) | {MARK: INSTALLATION}}
            raw = raw | {
                "metadata": metadata,
                "spec": raw["spec"] | {"schedulingGates": [{"name": "gangway.dev/gang"}]},
            }
        return self._create(kind, raw)

    def _matches(self, raw):
        spec = raw["spec"]
        exempt = any(spec.get(key) for key in ("nodeName", "schedulingGates"))
        limits = (name for each in spec["containers"] for name in each.get("resources", {}).get("limits", ()))
        is_worth_it = (
            any(key.endswith(_OF_A_MEMBER) for key in labels_of(raw) | annotations_of(raw))
            or any(owner["kind"] == "Job" for owner in raw["metadata"].get("ownerReferences", ()))
            or spec.get("resourceClaims")
            or any("/" in name for name in limits)
        )
        return spec.get("schedulerName") in self.names and not exempt and is_worth_it
