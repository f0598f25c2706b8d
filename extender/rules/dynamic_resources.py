"""DynamicResources. Devices that DRA serves are not counted, so all that this rule can do is say so."""

from extender.cluster.scenario import Scenario
from extender.cluster.shapes import Shape
from extender.rules.base import Rule


class DynamicResources(Rule):
    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        if shape.constraints.resource_claims:
            return "a resource claim"
        return "devices that DRA serves" if any(scenario.room.is_dynamic(name) for name, _ in shape.requests) else None
