import pytest

from tests.kit.harness.programs import program
from tests.needs import skip_without_programs


@pytest.fixture(autouse=True)
def helm():
    with skip_without_programs():
        return program("helm")
