"""All of a gang's transitions, in one table. The diagram in docs/architecture.md is made from it."""

from enum import StrEnum


class State(StrEnum):
    INCOMPLETE = "Incomplete"
    QUEUED = "Queued"
    PREEMPTING = "Preempting"
    RESERVED = "Reserved"
    COMMITTING = "Committing"
    PARTLY_BOUND = "PartlyBound"
    STARTED = "Started"


class Trigger(StrEnum):
    COMPLETED = "enough members"
    BLOCKED = "too few members"
    VICTIMS_CHOSEN = "victims chosen"
    ROOM_BOOKED = "room booked"
    RELEASED = "released"
    QUORUM = "minimum reached bind"
    NONE_BOUND = "no live member bound"
    SOME_BOUND = "some bound"
    MINIMUM_BOUND = "minimum bound"


# Members can be bound by others, or before a restart, so the watch can report these in any state.
_SEEN_BOUND = {Trigger.SOME_BOUND: State.PARTLY_BOUND, Trigger.MINIMUM_BOUND: State.STARTED}
# A gang with bound members keeps its state while it looks for room for the others.
_SEEKING = (Trigger.COMPLETED, Trigger.BLOCKED, Trigger.VICTIMS_CHOSEN, Trigger.ROOM_BOOKED, Trigger.RELEASED)

TRANSITIONS: dict[State, dict[Trigger, State]] = {
    State.INCOMPLETE: {
        Trigger.COMPLETED: State.QUEUED,
        Trigger.BLOCKED: State.INCOMPLETE,
        Trigger.RELEASED: State.INCOMPLETE,
        **_SEEN_BOUND,
    },
    State.QUEUED: {
        Trigger.COMPLETED: State.QUEUED,
        Trigger.BLOCKED: State.INCOMPLETE,
        Trigger.VICTIMS_CHOSEN: State.PREEMPTING,
        Trigger.ROOM_BOOKED: State.RESERVED,
        Trigger.RELEASED: State.QUEUED,
        **_SEEN_BOUND,
    },
    State.PREEMPTING: {Trigger.ROOM_BOOKED: State.RESERVED, Trigger.RELEASED: State.QUEUED, **_SEEN_BOUND},
    State.RESERVED: {Trigger.QUORUM: State.COMMITTING, Trigger.RELEASED: State.QUEUED, **_SEEN_BOUND},
    State.COMMITTING: {Trigger.NONE_BOUND: State.RESERVED, **_SEEN_BOUND},
    State.PARTLY_BOUND: {
        Trigger.QUORUM: State.COMMITTING,
        Trigger.NONE_BOUND: State.INCOMPLETE,
        **_SEEN_BOUND,
        **dict.fromkeys(_SEEKING, State.PARTLY_BOUND),
    },
    State.STARTED: {Trigger.NONE_BOUND: State.INCOMPLETE, **dict.fromkeys(_SEEKING, State.STARTED)},
}


def next_state(state: State, trigger: Trigger) -> State:
    try:
        return TRANSITIONS[state][trigger]
    except KeyError:
        raise RuntimeError(f"a gang that is {state} cannot take the step '{trigger}'") from None


def diagram() -> str:
    """Mermaid source. It leaves out steps that change nothing, and members that someone else bound."""
    lines = ["stateDiagram-v2", f"    [*] --> {State.INCOMPLETE}"]
    for state, steps in TRANSITIONS.items():
        for trigger, target in steps.items():
            if target is not state and (trigger not in _SEEN_BOUND or state is State.COMMITTING):
                lines.append(f"    {state} --> {target}: {trigger}")
    return "\n".join(lines)
