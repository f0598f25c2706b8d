import asyncio
import gc
import json
import logging
import subprocess
import sys
import weakref

import pytest

from extender.runtime.logs import JsonFormatter, TextFormatter
from extender.runtime.process import pace_garbage_collection
from tests.polling import eventually


def test_the_descriptor_limit_is_raised_and_some_are_kept_spare():
    pytest.importorskip("resource")
    script = """
import resource
from extender.runtime.process import raise_descriptor_limit
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024))
print(raise_descriptor_limit(), resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["896", "1024"]


async def test_young_cycles_are_collected_but_python_starts_no_full_collection():
    class Cycle:
        def __init__(self):
            self.itself = self

    thresholds = gc.get_threshold()
    pacing = asyncio.create_task(pace_garbage_collection(lambda: True))
    await asyncio.sleep(0)
    full_collections = gc.get_stats()[2]["collections"]
    kept = [[] for _ in range(500_000)]
    cycle = weakref.ref(Cycle())
    await eventually(lambda: cycle() is None)
    assert kept and gc.get_stats()[2]["collections"] == full_collections
    pacing.cancel()
    await asyncio.gather(pacing, return_exceptions=True)
    assert gc.get_threshold() == thresholds


def test_a_name_cannot_forge_a_log_line_or_drive_the_terminal():
    name = "pod\nERROR forged \x1b[2J 名前 \udcff"
    record = logging.LogRecord("extender.x", logging.INFO, "", 0, "saw %s", (name,), None)
    assert TextFormatter().format(record).endswith(r"Z INFO    saw pod\nERROR forged \x1b[2J 名前 \udcff")
    line = JsonFormatter().format(record)
    assert line.isprintable() and json.loads(line)["message"] == f"saw {name}"
