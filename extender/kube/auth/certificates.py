"""A client's TLS settings, held in memory: a pod with a read-only root has nowhere to write an embedded key."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Certificates:
    authority: bytes = b""  # if empty, the system's
    certificate: bytes = b""
    key: bytes = field(default=b"", repr=False)
    verify: bool = True

    def context(self) -> ssl.SSLContext:
        with _as_file(self.authority) as authority:
            context = ssl.create_default_context(cafile=authority if self.authority else None)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as lenient with clusters' CAs as Go is
        if not self.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if self.certificate:
            with _as_file(self.certificate) as certificate, _as_file(self.key) as key:
                context.load_cert_chain(certificate, key, password="")
        return context


@contextmanager
def _as_file(content: bytes) -> Iterator[Path]:
    """The ssl module takes a key only by path."""
    if hasattr(os, "memfd_create"):  # only on Linux, and not in conda's builds
        with open(os.memfd_create("pem"), "wb", buffering=0) as file:
            file.write(content)
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "pem").write_bytes(content)
            yield Path(folder, "pem")
