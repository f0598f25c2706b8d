"""`gangway import`: the result on stdout, ready for Helm, and all that it leaves out on stderr."""

import re
from pathlib import Path

import click
import yaml

from extender.cli import options
from extender.documents import read_documents
from extender.migration.translate import translate
from extender.runtime.text import one_line


class _Dumper(yaml.SafeDumper):
    """Also quotes what is text to PyYAML but not to Helm, such as `y` and `1e3`."""


_Dumper.add_implicit_resolver(  # type: ignore[no-untyped-call, unused-ignore]
    "!not-text-to-helm", re.compile(r"^([yYnN]|[-+]?(0[oO][0-7_]+|[\d_.]+([eE][-+]?\d+)?))$"), None
)


@click.command()
@click.argument("file", type=options.FILE)
@click.option(
    "--format",
    "form",
    type=click.Choice(["values", "config"]),
    default="values",
    show_default=True,
    help="Values for Gangway's Helm chart, or its configuration file.",
)
@click.option("--profile", metavar="NAME", help="Translate only the profile with this schedulerName.")
def command(file: Path, form: str, profile: str | None) -> None:
    """Translate a scheduler-plugins values.yaml or a KubeSchedulerConfiguration.

    FILE may also be a ConfigMap, several documents, or - for standard input. Whatever cannot be carried over is
    listed on standard error.
    """
    imported = translate(read_documents(file), str(file), for_chart=form == "values", only=profile)
    result = imported.values if form == "values" else imported.values["config"]
    click.echo(yaml.dump(result, Dumper=_Dumper, sort_keys=False), nl=False)
    for note in imported.notes:
        click.echo(f"note: {one_line(note)}", err=True)
