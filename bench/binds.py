"""Counts pods as they are bound. The watch is in protobuf, which the API server encodes for the scheduler anyway."""

import contextlib
import http.client
import time
from urllib.parse import urlencode

PATIENCE_SECONDS = 120
_ADDED, _ERROR = b"\n\x05ADDED", b"\n\x05ERROR"


class StalledError(RuntimeError):
    pass


@contextlib.contextmanager
def watching_binds(cluster, watch_seconds=PATIENCE_SECONDS, patience=PATIENCE_SECONDS):
    """Yields a function that waits until so many more pods are bound, and returns the last one's event undecoded.

    It gives up `patience` seconds after a bind.
    """
    with contextlib.closing(_BindWatch(cluster, watch_seconds, patience)) as watch:
        yield watch.wait_for


class _BindWatch:
    def __init__(self, cluster, watch_seconds, patience):
        self._cluster, self._patience, plane = cluster, patience, cluster.plane
        present = plane.api.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        bound = {"fieldSelector": "spec.nodeName!=", "resourceVersion": present}
        self._path = f"/api/v1/pods?{urlencode(bound | {'watch': 'true', 'timeoutSeconds': watch_seconds})}"
        tls = plane.certificates.client_context()
        self._connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=tls, timeout=patience)
        self._wanted = 0
        self._start()

    def wait_for(self, count):
        self._wanted += count
        most, progressed, event = self._seen, time.monotonic(), b""
        while self._seen < self._wanted:
            event = self._read()
            self._seen += event.startswith(_ADDED)
            if self._seen > most:  # a new watch repeats the binds, which is no progress
                most, progressed = self._seen, time.monotonic()
            if event.startswith(_ERROR):
                raise RuntimeError(f"the watch of pods failed: {event!r}")
            if time.monotonic() - progressed >= self._patience:
                raise StalledError(f"{self._wanted - most} pods were not seen bound:\n{self._cluster.describe()}")
            if not event:  # the API server ends a watch that falls behind
                self._start()
        return event

    def close(self):
        self._connection.close()

    def _start(self):
        """From the same version each time, and so from the same count: the events are not decoded."""
        token = self._cluster.plane.admin_token
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.kubernetes.protobuf"}
        self.close()
        self._connection.request("GET", self._path, headers=headers)
        self._stream, self._seen = self._connection.getresponse(), 0
        if self._stream.status != 200:
            raise RuntimeError(f"the watch of pods was answered with {self._stream.status} {self._stream.reason}")

    def _read(self):
        try:
            return self._stream.read(int.from_bytes(self._stream.read(4)))
        except (TimeoutError, http.client.IncompleteRead):
            return b""
