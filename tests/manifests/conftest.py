import pytest

from tests.e2e.harness.programs import program
from tests.needs import skip_without_programs


@pytest.fixture(autouse=True)
def helm():
    with skip_without_programs():
        return program("helm")
