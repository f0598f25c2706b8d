import time

import pytest


@pytest.fixture
def in_new_york():
    """The reader's own zone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()
