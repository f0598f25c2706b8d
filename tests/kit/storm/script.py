"""What a seed chooses. Each step has dice of its own, so dropping one leaves the others as they were."""

import random
from typing import NamedTuple

from tests.kit.storm.contests import CONTESTS
from tests.kit.storm.players import ACTIONS

# Each with its chance.
FEATURES = {
    "priorities": 0.7, "gates": 0.5, "elastic gangs": 0.5, "cpu pods": 0.3, "constraints": 0.35, "budgets": 0.3,
    "roles": 0.2, "deadlines": 0.3, "teams": 0.3, "quotas": 0.35, "controllers": 0.4, "sampling": 0.2,
    "scheduler preempts": 0.6, "autoscaler": 0.2, "devices": 0.25, "liar": 0.2, "odd tenant": 0.08,
    "early claims": 0.5, "age order": 0.25, "consolidation": 0.3, "degraded gangs restart": 0.2,
    "partly bound gangs go": 0.4, "preemption off": 0.1,
}  # fmt: skip
# Drawn with dice of their own, so that a seed which has none of them tells the story that it was pinned for.
DRAWN_APART = {
    "time limits": 0.35,
    "interruptible": 0.35,
    "reservations": 0.3,
    "gate policy": 0.3,
    "native groups": 0.25,
    "an older scheduler": 0.5,
    "device sets": 0.4,  # these two are ways to ask for devices
    "partitions": 0.4,
    "segments": 0.3,
    "bad hardware": 0.3,
    "interventions": 0.25,
}
WAYS_TO_ASK_FOR_DEVICES = (
    "selectors", "shares", "taints", "channels", "not modelled", "shared claims", "extended resources",
)  # fmt: skip
FAULTS = (
    "restarts", "takeovers", "scheduler restarts", "late watch", "slow writes", "failing writes", "denied Bindings",
    "node changes", "intruders", "stuck kubelets", "group edits",
)  # fmt: skip
SCENES = ("a probe", "a late gang", "held gangs", "a race")  # every seed has these, after its steps
_STEPS = 36


class Step(NamedTuple):
    number: int
    action: str


class Script(NamedTuple):
    seed: int
    traits: frozenset  # features, faults and scenes
    steps: tuple
    contest: str | None

    def dice(self, purpose):
        return random.Random(f"{self.seed}/{purpose}")


def _draw(dice, actions, traits, count):
    weights = {name: action.weight for name, action in actions.items() if action.needs <= traits}
    return dice.choices(list(weights), list(weights.values()), k=count)


def _draw_traits(dice):
    traits = {feature for feature, chance in FEATURES.items() if dice.random() < chance}
    if "devices" in traits:
        traits |= set(dice.choices(WAYS_TO_ASK_FOR_DEVICES, k=2))
    roughness = dice.choice([0, 0.3, 0.6, 0.9])
    return traits | {fault for fault in FAULTS if dice.random() < roughness}


def script_of(seed, traits=None):
    """With `traits`, it has just those features and faults."""
    dice = random.Random(seed)
    drawn = _draw_traits(dice)
    drawn |= {name for name, chance in DRAWN_APART.items() if random.Random(f"{seed}/{name}").random() < chance}
    traits = drawn if traits is None else set(traits)
    steps = map(Step._make, enumerate(_draw(dice, ACTIONS, traits, _STEPS)))
    (contest,) = _draw(dice, CONTESTS, traits, 1) if "liar" in traits or dice.random() < 0.15 else (None,)
    return Script(seed, frozenset({*traits, *SCENES}), tuple(steps), contest)
