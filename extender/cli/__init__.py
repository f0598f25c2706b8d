"""The command line, one module a command.

Commands are imported only when they run, so that `--help` pays for neither the Kubernetes client nor numpy.
That is why each summary stands in this table and not only in its command's docstring.
"""

import importlib
import os
from typing import Any

import click
from click.shell_completion import CompletionItem

from extender.cli.garbage import rarely_collected

# Each name is a module here, with `-` as `_`, that defines a click command called `command`.
COMMANDS = {
    "demo": "Show packing and two competing gangs on a bundled cluster.",
    "serve": "Run the extender, for a live cluster or a snapshot.",
    "why": "Say why a pod or a gang waits, and what to do.",
    "doctor": "Check the installation.",
    "fit": "Say whether a job would start now, and where.",
    "gangs": "List the gangs, in the order in which they get room.",
    "nodes": "List device use by node or by a label, with totals.",
    "quotas": "List each team's use, share and waiting work.",
    "hold": "Keep a workload or a team from starting.",
    "expedite": "Make a workload or a team next.",
    "resume": "End a hold or an expedite.",
    "history": "Tell what a job waited for, where it ran and how it ended.",
    "usage": "List a month's device hours, by team and model.",
    "reserve": "Book nodes or an amount, for teams or for maintenance.",
    "reservations": "List the reservations and the maintenance.",
    "ungate": "Take the policy's gates off pods, after an uninstall.",
    "snapshot": "Save the cluster's state, with no secrets, for --snapshot.",
    "simulate": "Replay a trace under each packing strategy.",
    "scheduler-config": "Print the kube-scheduler configuration that goes with Gangway.",
    "import": "Translate the values or the configuration of scheduler-plugins.",
    "completion": "Print the completion script for bash, zsh, fish or kubectl.",
}


class BadInput(click.ClickException):
    exit_code = 2


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # No product here is large enough for numpy's threads, and they spin for a while when they start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        with rarely_collected():
            command: click.Command = importlib.import_module(f"{__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:  # type: ignore[type-arg, unused-ignore]
        names = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        # A Group would import every command for its summary.
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def invoke(self, ctx: click.Context) -> Any:
        from extender.documents import InputError
        from extender.runtime.text import one_line

        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(one_line(str(error))) from None


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="gangway-extender", prog_name="gangway")
def main() -> None:
    """Gangs, device packing and a reason for every Pending pod, behind the stock kube-scheduler."""
