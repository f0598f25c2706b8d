"""Takes Gangway's gate off pods, for when no Gangway is left to do it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from extender.engine.effects import Result, Ungate
from extender.kube import writes
from extender.kube.client import ApiError, Client, path_of
from extender.objects.annotations import GATE, GATED_BY
from extender.objects.gate_switch import switch_key
from extender.objects.kinds import GATE_SWITCHES, PODS, Raw, Ref

_WORKERS = 16
_TRIES = 4


@dataclass(slots=True)
class Ungated:
    pods: int = 0
    failures: dict[Ref, str] = field(default_factory=dict)


async def has_switch(client: Client, installation: str) -> bool:
    try:
        await client.get(path_of(GATE_SWITCHES, *switch_key(installation)))
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return True


async def gated_pods(client: Client, wanted: Callable[[str | None], bool]) -> list[Ref]:
    """`wanted` is given the installation whose policy gated the pod, if one did."""

    def is_wanted(raw: Raw) -> bool:
        gates = (gate["name"] for gate in raw["spec"].get("schedulingGates", ()))
        return GATE in gates and wanted(raw["metadata"].get("annotations", {}).get(GATED_BY))

    return [
        Ref(PODS, *(raw["metadata"][key] for key in ("namespace", "name", "uid")))
        async for page in client.pages(path_of(PODS), {"fieldSelector": "spec.nodeName="})
        for raw in filter(is_wanted, page["items"] or ())
    ]


async def ungate(client: Client, pods: list[Ref]) -> Ungated:
    ungated, left = Ungated(), iter(pods)

    async def work() -> None:
        for pod in left:
            for tries in range(1, _TRIES + 1):
                outcome = await writes.send(client, Ungate(pod, GATE))
                if outcome.result not in (Result.FAILED, Result.UNKNOWN) or tries == _TRIES:
                    break
                await asyncio.sleep(outcome.retry_after or tries / 4)
            ungated.pods += outcome.result is Result.DONE
            if outcome.result not in (Result.DONE, Result.GONE):
                ungated.failures[pod] = outcome.message

    await asyncio.gather(*(work() for _ in range(_WORKERS)))
    return ungated
