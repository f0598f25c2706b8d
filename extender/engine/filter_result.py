"""The answer to a filter call."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class FilterResult:
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # evicting pods from these nodes might help
    unresolvable: dict[str, str] = field(default_factory=dict)
    error: str = ""
    # Nodes that would do, beside the one that was chosen. They are failed too, but may be thousands with one reason.
    passed_over: list[str] = field(default_factory=list)
    why_passed_over: str = ""
