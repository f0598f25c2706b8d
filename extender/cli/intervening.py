"""What `hold`, `expedite` and `resume` share."""

import asyncio
from collections.abc import Callable, Iterator, Sequence

import click
import yaml

from extender.cli import reading
from extender.cli.printing import say
from extender.cli.reading import Source
from extender.cli.times import read_duration, shown
from extender.doctor.interventions import INSTALL_INTERVENTIONS
from extender.documents import InputError
from extender.objects.interventions import LONGEST_REASON, Action, Intervention
from extender.objects.kinds import INTERVENTIONS, Raw
from extender.objects.pods import format_time
from extender.objects.words import counted
from extender.snapshot.replay import Inventory
from extender.snapshot.survey import History
from extender.why.intervening import Addressee, addressee_of
from extender.why.targets import Target

_DONE = {Action.HOLD: "held", Action.EXPEDITE: "expedited"}


def flags(function: Callable[..., None]) -> Callable[..., None]:
    sourced = reading.with_source(without=("url", "scheduler_config"))(function)
    dry_run = click.option("--dry-run", is_flag=True, help="Change nothing, and show what would be written.")
    return click.argument("target", nargs=-1, required=True, metavar="KIND/NAME")(dry_run(sourced))


def read(source: Source, typed: Sequence[str], *, dry_run: bool) -> tuple[Inventory, str, Target]:
    target = Target.parse(typed)
    if source.snapshot and not dry_run:
        raise InputError("a snapshot cannot be written to; add --dry-run")
    if target.is_team:
        source.namespace = target.name
    snapshot, namespace = source.read(None if target.is_team or target.own_kind else History(False, target.kind))
    if not dry_run and INTERVENTIONS.resource in snapshot.survey.absent:
        raise InputError(f"the cluster has no {INTERVENTIONS.resource}. {INSTALL_INTERVENTIONS}")
    if not (dry_run or snapshot.sees(INTERVENTIONS, namespace)):
        raise InputError(
            f"cannot list {INTERVENTIONS.resource}: {snapshot.not_checked(INTERVENTIONS)[INTERVENTIONS.resource]}"
        )
    return Inventory(snapshot), namespace, target


def order(source: Source, typed: Sequence[str], action: Action, reason: str, duration: str, *, dry_run: bool) -> None:
    if len(reason) > LONGEST_REASON:
        raise InputError(f"--reason has {len(reason)} characters, and at most {LONGEST_REASON} are kept")
    seconds = read_duration(duration) if duration else None
    inventory, namespace, target = read(source, typed, dry_run=dry_run)
    whom = addressee_of(inventory, namespace, target)
    spec: Raw = {"action": action.value}
    spec |= {"workloads": [each._asdict() for each in whom.workloads]} if whom.workloads else {}
    spec |= {"reason": reason} if reason else {}
    spec |= {"until": format_time(inventory.now + seconds)} if seconds else {}
    if action is Action.EXPEDITE and whom.workloads:
        if not whom.pods:
            raise InputError(
                f"{whom} has no pods, so its size is not known; `gangway why {whom.workloads[0]}` says why"
            )
        spec["upTo"] = whom.size.as_json()
    metadata = {"name": whom.object_name, "namespace": whom.namespace}
    old = inventory.cluster.interventions.recorded.get((whom.namespace, whom.object_name))
    if dry_run:
        raw = {"apiVersion": INTERVENTIONS.api_version, "kind": INTERVENTIONS.name, "metadata": metadata, "spec": spec}
        click.echo(yaml.safe_dump(raw, sort_keys=False, allow_unicode=True), nl=False)
    else:
        write(source, whom.namespace, whom.object_name, spec, exists=old is not None)
    until = f" until {shown(spec['until'])}" if seconds else ""
    say(lead=f"{whom} {'would be' if dry_run else 'is'} {_DONE[action]}{until}.", err=dry_run)
    say(_effect(whom, action), indent=2, err=dry_run)
    if old and inventory.now < old.until and old.action is not action:
        say(f"It is no longer {in_words(old)}.", indent=2, err=dry_run)
    for warning in _warnings(inventory, whom, action):
        say(warning, lead="Warning:", colour="yellow", err=True)


def write(source: Source, namespace: str, name: str, spec: Raw | None, *, exists: bool = True) -> None:
    # Imported here, because neither --help nor a snapshot should wait for the Kubernetes client.
    from extender.kube.client import Client
    from extender.kube.interventions import write_intervention

    async def run() -> None:
        async with await Client.connect(source.kubeconfig, source.context, source.timeout) as client:
            await write_intervention(client, namespace, name, spec, exists=exists)

    asyncio.run(run())


def in_words(intervention: Intervention) -> str:
    return _DONE[intervention.action] + (f" ({intervention.reason})" if intervention.reason else "")


def _effect(whom: Addressee, action: Action) -> str:
    waiting = sum(pod.pending for pod in whom.pods)
    running = counted(len(whom.pods) - waiting, "running pod")
    if action is Action.HOLD:
        return (
            f"This keeps {counted(waiting, 'waiting pod')} and any new ones from starting, and leaves {running} alone."
        )
    return f"This puts {counted(waiting, 'waiting pod')} first within the quota and the priority, and evicts nobody."


def _warnings(inventory: Inventory, whom: Addressee, action: Action) -> Iterator[str]:
    if others := sorted({pod.scheduler for pod in whom.pods if pod.pending and not inventory.gangs.is_ours(pod)}):
        yield f"it has waiting pods for {', '.join(others)}, on which this has no effect"
    for each in inventory.cluster.interventions.unexpired(inventory.now) if action is Action.EXPEDITE else ():
        is_other_hold = each.action is Action.HOLD and each.name != whom.object_name
        if is_other_hold and each.namespace == whom.namespace and not (each.workloads and whom.workloads):
            yield f"{each.target} is {in_words(each)}, and waits until `{each.how_to_end_it}`"
