"""The parts of which a reason's sentence and its remedy are made."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from extender.ledger.nodes import Mask
from extender.objects.reasons import Code, Reason, Trait
from extender.objects.remedies import ADD_NODES, ASK_FOR_LESS, Step, by_administrator, steps_of
from extender.policies.base import Refusal


class Cause(NamedTuple):
    text: str
    remedies: Sequence[Step]
    code: Code = Code.NO_ROOM
    evidence: Mapping[str, Any] = {}
    of_room: bool = False  # it reads as if running pods were to blame
    may_pass: bool = False  # nodes are down, and may come back without anybody's help
    resource: str = ""  # whose numbers to show, if not the scarcest one's
    among: Mask | None = None  # whose numbers to show, if not those of the nodes that the pod is meant for
    last_step: Refusal | None = None  # of the funnel
    other_nodes: str = ""  # to add, where more of today's kinds would not help

    def has(self, traits: Trait) -> bool:
        return Reason(self.code, self.text).has(traits)

    @classmethod
    def of(cls, why: Reason, text: str = "", code: Code = Code.NO_ROOM) -> "Cause":
        """From a rule's refusal. Whether to add nodes is not for one rule to say."""
        remedies = [step for step in steps_of(why.remedy) if step != ADD_NODES]
        return cls(text or why.text, remedies, code, why.evidence, may_pass=why.has(Trait.MAY_PASS))


def less_of(resource: str) -> Step:
    return by_administrator("raise the kubelets' maxPods") if resource == "pods" else ASK_FOR_LESS


def joined(parts: Sequence[str], word: str = "and") -> str:
    *most, last = parts
    return f"{', '.join(most)}{',' * (word == 'or' or len(most) > 1)} {word} {last}" if most else last
