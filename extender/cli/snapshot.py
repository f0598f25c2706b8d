"""`gangway snapshot`."""

from pathlib import Path

import click
import orjson
import yaml

from extender.cli import options, reading
from extender.cli.printing import print_json, print_unchecked
from extender.cli.reading import Source
from extender.documents import InputError
from extender.snapshot.snapshot import EXTRA_KINDS
from extender.snapshot.survey import History


@click.command()
@click.argument("file", type=options.FILE, default="-")
@reading.with_source(without=("url", "scheduler_names"))
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="Default: by the file's name, else json.")
def command(source: Source, file: Path, output: str | None) -> None:
    """Save the cluster's state to FILE, or to standard output, for the --snapshot of other commands.

    It holds names, labels and what scheduling reads: no environment values, commands or unrelated annotations.
    With --snapshot, it takes those out of what kubectl saved.
    """
    snapshot, _ = source.read(History(everywhere=True))
    document = snapshot.as_document()
    if output == "yaml" or (not output and file.suffix in (".yaml", ".yml")):
        _write(
            file, yaml.dump(document, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False).encode()
        )
    elif str(file) == "-":
        print_json(document)
    else:
        _write(file, orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    print_unchecked(snapshot.not_checked(*(EXTRA_KINDS if snapshot.survey.live else ())), err=True)


def _write(file: Path, data: bytes) -> None:
    if str(file) == "-":
        click.echo(data, nl=False)
        return
    try:
        file.write_bytes(data)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
