"""Writes a gang's spares on running members, so that the next leader and the commands know of them too.

It is a condition, because a tenant could forge an annotation.
"""

from dataclasses import dataclass
from functools import partial

import orjson

from extender.engine.effects import Result, SetCondition
from extender.engine.env import Part
from extender.gangs.gang import Gang
from extender.gangs.phases import Started
from extender.gangs.spares import Recorded
from extender.objects import annotations

_SETTLE_SECONDS = 0.5
_RETRY_SECONDS = 10
_MOST_NODES = 256
_COPIES = 2  # on different nodes, so that the record outlasts the loss that a spare is for


@dataclass(eq=False)
class SpareRecords(Part):
    def publish(self, gang: Gang, after: float = _SETTLE_SECONDS) -> None:
        if self.work.explaining and _writes(gang):
            self.timers.by(("spare record", gang), self.timers.now() + after, partial(self._write, gang))

    def _write(self, gang: Gang) -> None:
        for write in _writes(gang):
            self.outbox.write(
                write, lambda it: None if it.result is Result.DONE else self.publish(gang, _RETRY_SECONDS)
            )


def _writes(gang: Gang) -> list[SetCondition]:
    message, members = _message(gang), gang.members.bound.values()
    carriers = [pod for pod in members if pod.spare_record]
    nodes = {pod.node for pod in carriers}
    for pod in members if message != "{}" else ():
        if len(nodes) < _COPIES and pod.node not in nodes:
            carriers.append(pod)
            nodes.add(pod.node)
    return [SetCondition(pod.ref, annotations.SPARE_NODES, message) for pod in carriers if pod.spare_record != message]


def _message(gang: Gang) -> str:
    if not (gang.spares and isinstance(gang.run, Started) and (nodes := sorted(gang.spares.nodes)[:_MOST_NODES])):
        return "{}"
    ready = [node for node in nodes if node in gang.spares.ready]
    record = Recorded(ready, [node for node in nodes if node not in ready], gang.run.most_bound - gang.run.deserters)
    return orjson.dumps({"gang": gang.key.name, **record._asdict()}).decode()
