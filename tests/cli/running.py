"""A `gangway` command that serves, as a child process."""

import contextlib
import re
import subprocess
import sys

from tests.kit.harness.waiting import wait_until

GANGWAY = [sys.executable, "-m", "extender"]
ANY_PORTS = ["--listen=127.0.0.1:0", "--status-listen=127.0.0.1:0"]


@contextlib.contextmanager
def running(folder, *arguments, until):
    """Yields once the output matches `until`. The process gains `output()` and the `urls` named in it."""
    path = folder / "output"
    with path.open("w") as output:
        process = subprocess.Popen([*GANGWAY, *map(str, arguments)], stdout=output, stderr=output)
    try:
        process.output = path.read_text
        wait_until(lambda: re.search(until, path.read_text()) or process.poll() is not None, "it is serving")
        assert process.poll() is None, path.read_text()
        process.urls = list(dict.fromkeys(re.findall(r"http://127\.0\.0\.1:\d+", path.read_text())))
        yield process
    finally:
        process.kill()
        process.wait()
