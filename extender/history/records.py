"""The detail: one JSON line for some like pods of one job, as they were at one moment.

A pod is told again whenever it gets further, and may be told twice. Readers go by its id, so that is harmless.
"""

import gzip
import zlib
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from extender.documents import InputError


class Stored(BaseModel):
    """Times are seconds since the epoch. A field at its default is left out."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False, defer_build=True)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)


class Outcome(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    TIME_LIMIT = "TimeLimit"
    EVICTED = "Evicted"
    NODE_LOST = "NodeLost"
    DELETED = "Deleted"
    UNKNOWN = "Unknown"  # it went while no Gangway ran


class Evictor(StrEnum):
    """Those besides Gangway, whose own evictions go by the key of their right."""

    SCHEDULER = "scheduler"
    API = "api"
    KUBELET = "kubelet"
    TAINT = "taint"


class Eviction(Stored):
    at: float
    ground: str
    for_pod: str = ""  # its id, which says nothing to whoever cannot read that pod's history


class PodRun(Stored):
    id: str
    name: str
    came: float
    started: float = 0
    ended: float = 0
    node: str = ""
    devices: tuple[tuple[str, str, float], ...] = ()  # resource, model and amount
    waited: dict[str, float] = {}  # seconds, by reason code
    outcome: Outcome | None = None
    eviction: Eviction | None = None
    dead_node: bool = False


class Asks(Stored):
    """What a replay needs of a pod."""

    requests: dict[str, int] = {}
    priority: int = 0
    may_preempt: bool = True
    deadline: float = 0
    grace: float = 30
    quota: str = ""  # that it names
    marks: dict[str, str] = {}  # annotations
    nodes: tuple[tuple[tuple[str, str, tuple[str, ...]], ...], ...] = ()  # terms, of which one must hold
    tolerations: tuple[tuple[str, str, str, str], ...] = ()


class Record(Stored):
    at: float
    job: str
    team: str
    scheduler: str
    gang: str = ""
    minimum: int = 0
    owners: tuple[str, ...] = ()  # as KIND/NAME, its controller first
    asks: Asks
    pods: list[PodRun]


class RollCall(Stored):
    """Every pod that still exists has been told since `roll_call`. The others were last seen at `last_seen`."""

    roll_call: float
    last_seen: float = 0


def line_of(entry: Record | RollCall) -> bytes:
    return entry.model_dump_json(by_alias=True, exclude_defaults=True).encode() + b"\n"


def lines_in(detail: bytes, source: str) -> list[bytes]:
    try:
        return gzip.decompress(detail).splitlines()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source}: its detail is not gzip: {error}") from None


def is_roll_call(line: bytes) -> bool:
    return line.startswith(b'{"rollCall"')


def entries_of(lines: list[bytes], source: str) -> Iterator[Record | RollCall]:
    try:
        for line in lines:
            yield (RollCall if is_roll_call(line) else Record).model_validate_json(line)
    except ValidationError as error:
        raise unreadable(source, error) from None


def unreadable(source: str, error: ValidationError) -> InputError:
    first = error.errors()[0]
    return InputError(f"{source} cannot be read: {'.'.join(map(str, first['loc'])) or 'a line'}: {first['msg']}")
