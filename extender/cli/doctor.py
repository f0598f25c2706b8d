"""`gangway doctor`."""

from contextlib import suppress
from dataclasses import replace

import click

from extender.cli import reading
from extender.cli.printing import print_json, print_reason, print_unchecked, say
from extender.cli.reading import Source
from extender.cli.status_api import read_calendar
from extender.documents import InputError
from extender.objects.words import counted


@click.command()
@reading.with_source()
@reading.output
def command(source: Source, output: str) -> None:
    """Check the installation: schedulers, Leases, permissions, CRDs, versions and the extender's settings.

    Exits with 0 if it found no fault, 1 if it found one, and 2 if it could not look.
    """
    # Imported here, because neither --help nor completion should wait for the engine.
    from extender.doctor.checkup import examine

    snapshot, _ = source.read()
    if source.url and snapshot.service and snapshot.service.status["leader"]:
        with suppress(InputError):  # an older service has no calendar, and the snapshot's then has to do
            snapshot.service.calendar = read_calendar(source.url, source.timeout)
    checkup = examine(snapshot)
    if output == "json":
        print_json(
            {
                "faults": [reason.as_json() for reason in checkup.faults],
                "warnings": [reason.as_json() for reason in checkup.warnings],
                "notChecked": checkup.unchecked,
            }
        )
    else:
        for reasons, prefix, colour in ((checkup.faults, "", "red"), (checkup.warnings, "Warning ", "yellow")):
            for reason in reasons:
                # The key is there for `why`, which shares these checks.
                evidence = {key: value for key, value in reason.evidence.items() if key != "moreNodesWouldHelp"}
                print_reason(replace(reason, evidence=evidence), prefix=prefix, colour=colour)
                say()
        print_unchecked(checkup.unchecked)
        if checkup.faults:
            say(lead=f"{counted(len(checkup.faults), 'fault')} found.", colour="red")
        else:
            say(lead=f"No fault found{' in what could be checked' if checkup.unchecked else ''}.", colour="green")
    if checkup.faults:
        raise SystemExit(1)
