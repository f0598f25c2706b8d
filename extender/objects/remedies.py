"""A remedy as a choice of steps, each of which would do by itself, and who can take each."""

from collections.abc import Iterable, Sequence
from enum import StrEnum, auto
from typing import NamedTuple


class By(StrEnum):
    TIME = auto()
    OWNER = auto()  # of the work that waits
    ADMINISTRATOR = auto()


class Step(NamedTuple):
    by: By
    clause: str  # an imperative in lower case
    command: str = ""

    @property
    def sentence(self) -> str:
        return f"{_capitalized(self.clause)}: `{self.command}`" if self.command else f"{_capitalized(self.clause)}."


class Remedy(str):
    """The words for all of its steps, so it goes wherever a text does."""

    steps: tuple[Step, ...] = ()


def waiting(clause: str = "wait") -> Step:
    return Step(By.TIME, clause)


def by_owner(clause: str, command: str = "") -> Step:
    return Step(By.OWNER, clause, command)


def by_administrator(clause: str, command: str = "") -> Step:
    return Step(By.ADMINISTRATOR, clause, command)


ADD_NODES = by_administrator("add nodes")
ASK_FOR_LESS = by_owner("ask for less")
WAIT_FOR_PODS = waiting("wait for running pods to end")


def any_of(*steps: Step, lead: str = "") -> Remedy:
    """`lead` comes before a colon, as in "Waiting will not help"."""
    *most, last = [step.clause for step in dict.fromkeys(steps)]
    choice = f"{', '.join(most)}, or {last}" if most else last
    return worded(f"{lead}: {choice}." if lead else f"{_capitalized(choice)}.", steps)


def worded(text: str, steps: Iterable[Step]) -> Remedy:
    remedy = Remedy(text)
    remedy.steps = tuple(dict.fromkeys(steps))
    return remedy


def steps_of(remedy: str) -> Sequence[Step]:
    """A plain text is one step, for the work's owner."""
    if isinstance(remedy, Remedy):
        return remedy.steps
    is_a_name = remedy[1:2].isupper() or remedy.startswith("Gangway")
    return [by_owner((remedy if is_a_name else remedy[0].lower() + remedy[1:]).removesuffix("."))] if remedy else []


def steps_as_json(remedy: str) -> list[list[str]]:
    return [[step.by.value, *step[1:]] for step in remedy.steps] if isinstance(remedy, Remedy) else []


def with_steps(text: str, given: object) -> str:
    """From an annotation, which anyone can edit."""
    rows = [row for row in given if isinstance(row, list) and len(row) == 3] if isinstance(given, list) else []
    steps = [Step(By(by), str(clause), str(command)) for by, clause, command in rows if by in list(By)]
    return worded(text, steps) if steps else text


def without_waiting(remedy: str) -> list[Step]:
    return [step for step in steps_of(remedy) if step.by is not By.TIME]


def one_of(remedy: str, *, is_administrator: bool) -> str:
    """The first step that the asker can take. If there is none, it is to ask one who can."""
    if not (isinstance(remedy, Remedy) and remedy.steps):
        return remedy
    own = next((step for step in remedy.steps if is_administrator or step.by is not By.ADMINISTRATOR), None)
    first = remedy.steps[0]
    return (own or first._replace(clause=f"ask an administrator to {first.clause}")).sentence


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
