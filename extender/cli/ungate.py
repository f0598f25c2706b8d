"""`gangway ungate`."""

import asyncio
import re
from pathlib import Path

import click

from extender.cli import options
from extender.config import INSTALLATION
from extender.documents import InputError
from extender.objects.words import counted
from extender.runtime.text import one_line

_MOST_FAILURES_SHOWN = 5


@click.command()
@click.argument("installation", default="gangway-system/gangway")
@click.option("--all", "everyones", is_flag=True, help="Every pod that has the gate, whoever set it.")
@click.option("--if-uninstalled", is_flag=True, help="Do nothing while the installation has its policy's switch.")
@click.option("--dry-run", is_flag=True, help="Only name the pods.")
@options.kubeconfig
@options.context
def command(
    installation: str,
    everyones: bool,
    if_uninstalled: bool,
    dry_run: bool,
    kubeconfig: Path | None,
    context: str | None,
) -> None:
    """Take the gate gangway.dev/gang off the pods that an installation's policy gated. Other gates stay.

    INSTALLATION is the NAMESPACE/NAME of its Deployment, by default gangway-system/gangway. `helm uninstall` runs this
    by itself.

    Exits with 0 if none of them keeps the gate, 1 if some do, and 2 on bad input or if pods cannot be listed.
    """
    if not re.fullmatch(INSTALLATION, installation):
        raise InputError(f"{installation!r} is not NAMESPACE/NAME, such as gangway-system/gangway")
    # Imported here, because --help should not wait for the Kubernetes client.
    from extender.kube import gates
    from extender.kube.client import Client

    async def run() -> int:
        async with await Client.connect(kubeconfig, context) as client:
            if if_uninstalled and await gates.has_switch(client, installation):
                click.echo(f"{installation} is installed, so its pods keep their gates.")
                return 0
            pods = await gates.gated_pods(client, lambda gated_by: everyones or gated_by == installation)
            if dry_run:
                click.echo("\n".join([*map(str, pods), f"{counted(len(pods), 'pod')} would lose the gate."]))
                return 0
            ungated = await gates.ungate(client, pods)
        click.echo(f"Took the gate off {counted(ungated.pods, 'pod')}.")
        for pod, problem in list(ungated.failures.items())[:_MOST_FAILURES_SHOWN]:
            click.echo(one_line(f"pod {pod}: {problem}"), err=True)
        if ungated.failures:
            click.echo(f"It stays on {counted(len(ungated.failures), 'pod')}.", err=True)
        return int(bool(ungated.failures))

    raise SystemExit(asyncio.run(run()))
