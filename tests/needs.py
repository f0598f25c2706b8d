"""A test that needs a program skips without it and says how to get it. In CI it fails instead."""

import contextlib
import os
import shutil

import pytest

from tests.kit.harness.programs import MissingPrograms


def unavailable(why):
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"nothing may be skipped in CI: {why}", pytrace=False)
    pytest.skip(why)


def on_path(name, how_to_get):
    return shutil.which(name) or unavailable(f"{name} is not on PATH; {how_to_get}")


@contextlib.contextmanager
def skip_without_programs():
    try:
        yield
    except MissingPrograms as error:
        unavailable(str(error))
