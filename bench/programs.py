"""The child processes of the speed benchmarks, and what Linux says about them."""

import contextlib
import ctypes
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.kit.harness.processes import Process, free_port
from tests.kit.harness.web import answers


@contextlib.contextmanager
def null_extender(folder):
    """Yields the process, which has a `url`."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "bench.null_extender", port]
    process = Process(command, folder / "null-extender.log", is_ready=lambda: answers(f"{url}/healthz"))
    process.url = url
    try:
        yield process.start()
    finally:
        process.kill()


@contextlib.contextmanager
def longest_stall(gangway):
    """Afterwards `seconds` is the longest that any request waited. The verbs share the probed listener's loop."""
    command = [sys.executable, "-m", "bench.probe", urlsplit(gangway.status_url).netloc]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe:
        probe.stdout.readline()
        stall = SimpleNamespace()
        yield stall
        stall.seconds = float(probe.communicate()[0])


def memory_mib(process, *, peak=False):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) / 1024


def cpu_seconds(process):
    """From the process's own clock: /proc counts in ticks of 10 ms, which a short trial can fall between."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)
