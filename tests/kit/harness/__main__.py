"""`python -m tests.kit.harness [PROGRAM]...` installs programs ahead of a run, and prints their paths."""

import sys

from tests.kit.harness.programs import MissingPrograms, find_all, program

try:
    print(*(map(program, sys.argv[1:]) if sys.argv[1:] else find_all().values()), sep="\n")
except MissingPrograms as error:
    sys.exit(str(error))
