"""`gangway demo`: a guided run on a bundled cluster, and then the real service on that cluster."""

import json
import textwrap
from contextlib import ExitStack
from typing import Any

import click
from rich.console import Console
from rich.text import Text

from extender.cli import options
from extender.cli.options import Address
from extender.cli.serve import STATUS_ADDRESS, VERBS_ADDRESS, in_memory
from extender.config import parse_config
from extender.documents import InputError
from extender.memory.backend import MemoryBackend
from extender.memory.objects import GPU, GROUP_LABEL
from extender.runtime import process
from extender.runtime.logs import set_up_logs
from extender.runtime.service import clock
from extender.server.listeners import Listener, PortBusy, serving
from extender.simulate.tour import GPUS_BY_NODE, SPARE_GROUP, WAITING_GANG, Scene, Tour

_COLOURS = {"infer": "cyan", "train-a": "green", "train-b": "magenta"}


@click.command()
@click.option("--exit", "then_exit", is_flag=True, help="Stop after the guided run.")
@click.option("--listen", type=options.ADDRESS, help=f"For the verbs. Default: {VERBS_ADDRESS}, or a free port.")
@click.option("--status-listen", type=options.ADDRESS, help=f"Default: {STATUS_ADDRESS}, or a free port.")
def command(then_exit: bool, listen: Address | None, status_listen: Address | None) -> None:
    """Show packing and two competing gangs on a bundled cluster, then serve it for you to try with curl."""
    console = Console(highlight=False, markup=False)
    console.width = min(console.width, 100)
    # After some minutes the waiting gang would claim the very nodes that the lines to paste ask for.
    config = parse_config({"claims": {"enabled": False}}).for_hand_use()
    set_up_logs("text", "warning")
    with ExitStack() as ports:
        if not then_exit:
            verbs = _open(ports, console, "--listen", listen, VERBS_ADDRESS)
            status = _open(ports, console, "--status-listen", status_listen, STATUS_ADDRESS)
        console.print("Gangway's engine, behind a model of kube-scheduler, on a cluster in memory.")
        tour = Tour(config, clock())
        for number, scene in enumerate(tour.scenes(), 1):
            _show(console, number, scene)
        if then_exit:
            console.print("\nIn a terminal, `gangway demo` goes on to serve this cluster and its status page.")
            return
        backend = MemoryBackend(tour.afterwards(clock))

        async def main() -> str:
            async with in_memory(config, backend) as service, serving(service, verbs, status):
                process.on_stop_signal(service.stop_wanted.set)
                _invite(console, verbs.url, status.url)
                await service.stop_wanted.wait()
            return service.failure

        if process.run(main()):
            raise SystemExit(1)


def _open(ports: ExitStack, console: Console, flag: str, chosen: Address | None, usual: str) -> Listener:
    address = chosen or options.ADDRESS.convert(usual, None, None)
    listener = Listener(flag, *address)
    if flag == "--listen" and not listener.on_loopback:
        raise InputError("the demo's verbs listen on loopback only; see `gangway serve --snapshot` for more")
    try:
        return ports.enter_context(listener)
    except PortBusy:
        if chosen:
            raise
    console.print(f"Port {address.port} is in use, so the demo takes a free one.", style="yellow")
    return ports.enter_context(Listener(flag, address.host, 0))


def _show(console: Console, number: int, scene: Scene) -> None:
    console.print(f"\n{number}. {scene.title}", style="bold")
    _paragraph(console, scene.story)
    console.print()
    for node, pods in scene.pods_by_node.items():
        gpus, names = Text(), Text()
        for name, count in pods:
            colour = _COLOURS.get(name.rpartition("-")[0], "")
            gpus.append("#" * count, colour)
            names.append(f" {name}", colour)
        gpus.append("." * (GPUS_BY_NODE[node] - len(gpus)), "dim")
        bar = Text.assemble("[", gpus, "]") if gpus else "no GPU"
        console.print(Text.assemble(f"   {node}  ", bar, " " if names else "", names))
    if scene.gangs:
        console.print()
    for gang in scene.gangs:
        _paragraph(console, gang, hanging="  ")


def _paragraph(console: Console, text: str, hanging: str = "") -> None:
    console.print(textwrap.fill(text, console.width, initial_indent="   ", subsequent_indent="   " + hanging))


def _invite(console: Console, url: str, status_url: str) -> None:
    console.print("\n4. Your turn", style="bold")
    _paragraph(
        console,
        f"Both gangs and infer-4 have finished, and {WAITING_GANG} wants three whole nodes. The extender now serves "
        "this cluster, and you are its scheduler. Paste these into another terminal.",
    )
    for comment, commands in _things_to_try(url, status_url):
        console.print(f"\n# {comment}", style="dim", soft_wrap=True)
        console.print("\n".join(commands), soft_wrap=True)  # a wrapped line would not paste
    console.print(f"\nServing the verbs on {url} and status on {status_url}.", soft_wrap=True)
    page = f"{status_url}/#gang=default/{WAITING_GANG}"
    console.print(f"The status page shows why {WAITING_GANG} waits: {page}", style="bold", soft_wrap=True)
    console.print("Ctrl+C stops.")


def _things_to_try(url: str, status_url: str) -> list[tuple[str, list[str]]]:
    def call(verb: str, **arguments: Any) -> str:
        return f"curl -s {url}/{verb} -d '{json.dumps(arguments, separators=(',', ':'))}'"

    def ask(verb: str, name: str, gpus: int, nodes: list[str], **metadata: Any) -> str:
        spec = {"containers": [{"resources": {"limits": {GPU: gpus}}}]}
        return call(verb, Pod={"metadata": {"name": name, **metadata}, "spec": spec}, NodeNames=nodes)

    def bind(name: str, node: str) -> str:
        return call("bind", PodName=name, PodNamespace="default", Node=node)

    first, second = f"{SPARE_GROUP}-0", f"{SPARE_GROUP}-1"
    labels = {GROUP_LABEL: SPARE_GROUP}
    return [
        ("Where does a pod with one GPU fit?", [ask("filter", "mine", 1, [*GPUS_BY_NODE, "unknown"])]),
        ("Which of those is best?", [ask("prioritize", "mine", 1, ["gpu-1", "gpu-2", "gpu-3"])]),
        ("Bind it there.", [bind("mine", "gpu-1")]),
        ("A gang of two: its first pod is refused alone.", [ask("filter", first, 2, ["gpu-2"], labels=labels)]),
        ("The second completes it.", [ask("filter", second, 2, ["gpu-2"], labels=labels)]),
        ("The first bind is held until the second arrives.", [f"{bind(first, 'gpu-2')} &", bind(second, "gpu-2")]),
        ("See the result.", [f"curl -s {status_url}/api/v1/gangs/default/{SPARE_GROUP}"]),
    ]
