"""Child processes that log to a file and do not outlive the run."""

import functools
import os
import signal
import socket
import subprocess

from tests.kit.harness import isolation
from tests.kit.harness.waiting import wait_until

_ports_given = set()


def free_port():
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


class Process:
    """Start it from a thread that lasts, such as the main one: it dies with that thread."""

    def __init__(self, command, log_path, *, env=None, hostname=None, is_ready=None):
        self.command = [str(word) for word in command]
        self.log_path = log_path
        self.name = log_path.stem
        self.env = env or {}
        self.hostname = hostname
        self.is_ready = is_ready or (lambda: True)
        self._child = None

    def start(self, wait=True):
        """Also after stop or kill: the same command and ports, and the log goes on."""
        assert not self.running, f"{self.name} is running"
        # The user's own cluster and proxies must stay out of reach.
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith("KUBE") and not key.lower().endswith("_proxy")
        }
        with self.log_path.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=inherited | self.env,
                preexec_fn=functools.partial(isolation.prepare_child, self.hostname),
            )
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self):
        wait_until(lambda: not self.running or self.is_ready(), f"{self.name} is ready", timeout=120)
        if not self.running:
            raise RuntimeError(f"{self.name} exited with {self._child.returncode}:\n{self.tail()}")

    @property
    def pid(self):
        return self._child.pid

    @property
    def running(self):
        return self._child is not None and self._child.poll() is None

    def send(self, number):
        self._child.send_signal(number)

    def wait(self, timeout=60):
        return self._child.wait(timeout)

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.send(signal.SIGTERM)
        return self.wait()

    def kill(self):
        if self.running:
            self.send(signal.SIGKILL)
            self.wait()

    def pause(self):
        self.send(signal.SIGSTOP)

    def resume(self):
        self.send(signal.SIGCONT)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def tail(self, lines=25):
        return "\n".join(line[:400] for line in self.log().splitlines()[-lines:])
