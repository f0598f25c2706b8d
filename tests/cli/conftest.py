import pytest

from tests.kit.zones import reader_in


@pytest.fixture
def in_new_york():
    with reader_in("EST5EDT,M3.2.0,M11.1.0"):
        yield
