"""The nodes that a running gang keeps beside its own, for the replacement of a member."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from extender.gangs.progress import read_record
from extender.ledger.holds import Hold
from extender.objects import annotations
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.words import counted


@dataclass(slots=True, eq=False)
class Spares:
    hold: Hold  # its owner is the gang
    wanted: int = 0
    ready: Collection[str] = ()  # the nodes that are free, but for interruptible work. The others are being emptied.
    lack: str = ""  # why there are fewer than it wants

    @property
    def nodes(self) -> list[str]:
        return list(dict.fromkeys(slot.node for slot in self.hold.slots))

    def warning(self) -> Reason | None:
        if not self.lack:
            return None
        text = f"{self.hold.owner} asks for {counted(self.wanted, 'spare')} and has {len(self.nodes)}: {self.lack}"
        return Reason(Code.SPARES_LACKING, text, {}, "It runs all the same, and gets another when it can.")


class Recorded(NamedTuple):
    ready: list[str]
    emptying: list[str]
    members: int  # that the gang has had; those that it lacks of them may take a spare


def recorded_spares(gang: str, members: Iterable[Pod]) -> Recorded:
    """A member that was moved here from another gang brings nothing along."""
    records = (read_record(pod.spare_record) for pod in members if pod.spare_record)
    record = next((each for each in records if each.get("gang") == gang), {})
    lists = (record.get("ready"), record.get("emptying"))
    ready, emptying = (list(map(str, each)) if isinstance(each, list) else [] for each in lists)
    return Recorded(ready, emptying, count if type(count := record.get("members")) is int else 0)


def spares_asked(marks: Mapping[str, str]) -> int:
    text = marks.get(annotations.SPARES, "").strip()
    return int(text) if annotations.is_a_count(text) else 0
