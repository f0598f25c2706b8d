"""What `why` answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from extender.objects.reasons import Reason


@dataclass(slots=True)
class Explanation:
    kind: str
    namespace: str
    name: str
    reasons: list[Reason] = field(default_factory=list)  # the root cause first; none if it does not wait
    pods: list[str] = field(default_factory=list)  # those that wait for this reason
    status: str = "waits"
    warnings: list[Reason] = field(default_factory=list)  # worth knowing, but no cause of waiting
    devices: Mapping[str, float] = field(default_factory=dict)  # what those pods ask for

    @property
    def subject(self) -> str:
        word = {"Pod": "pod", "PodGroup": "gang"}.get(self.kind, self.kind)
        return f"{word} {self.namespace}/{self.name}"

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "namespace": self.namespace,
            "name": self.name,
            "waiting": bool(self.reasons),
            "status": self.status,
            "pods": self.pods,
            "reason": self.reasons[0].as_json() if self.reasons else None,
            "also": [reason.as_json() for reason in self.reasons[1:]],
            "warnings": [reason.as_json() for reason in self.warnings],
        }
