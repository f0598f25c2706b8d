"""`gangway completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from extender.cli import main

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}
_NAME, _VARIABLE = "gangway", "_GANGWAY_COMPLETE"
# kubectl runs this with the words typed so far, and reads the candidates and a last line that says what else to offer.
_FOR_KUBECTL = '#!/bin/sh\nexec kubectl-gangway completion kubectl --answer -- "$@"'
_OFFER_FILES, _OFFER_NO_FILES = ":0", ":4"


@click.command(options_metavar="")
@click.argument("shell", type=click.Choice([*_SHELLS, "kubectl"]))
@click.option("--answer", is_flag=True, hidden=True)
@click.argument("words", nargs=-1, metavar="")
def command(shell: str, answer: bool, words: tuple[str, ...]) -> None:
    """Print the script that completes commands and flags.

    \b
    bash, in ~/.bashrc:   source <(gangway completion bash)
    zsh, after compinit:  source <(gangway completion zsh)
    fish:                 gangway completion fish > ~/.config/fish/completions/gangway.fish
    kubectl gangway:      save the output for kubectl as an executable kubectl_complete-gangway on PATH
    """
    if answer:
        _answer_kubectl(*words)
    elif words:
        raise click.UsageError(f"Got an unexpected extra argument ({words[0]})")
    else:
        click.echo(_SHELLS[shell](main, {}, _NAME, _VARIABLE).source() if shell in _SHELLS else _FOR_KUBECTL)


def _answer_kubectl(*words: str) -> None:
    *before, begun = words or ("",)
    found = ShellComplete(main, {}, _NAME, _VARIABLE).get_completions(before, begun)
    for item in found:
        if item.type == "plain":
            click.echo(f"{item.value}\t{item.help}" if item.help else item.value)
    click.echo(_OFFER_FILES if any(item.type != "plain" for item in found) else _OFFER_NO_FILES)
