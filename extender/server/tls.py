"""TLS for the verbs. The files are looked at on each handshake, so a renewed certificate needs no restart."""

import logging
import ssl
from pathlib import Path

from extender.documents import InputError

log = logging.getLogger(__name__)


class Certificates:
    def __init__(self, certificate: Path, key: Path, client_ca: Path | None) -> None:
        self._certificate, self._key, self._client_ca = certificate, key, client_ca
        self._stamps = self._read_stamps()
        self.context = self._current = self._load()
        self.context.sni_callback = self._on_handshake  # called whether or not the client names a server

    def _read_stamps(self) -> list[tuple[int, int, int]]:
        try:
            stats = [path.stat() for path in (self._certificate, self._key, self._client_ca) if path]
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats]

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # A resumed session would skip the check against a CA that has been replaced since.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        try:
            context.load_cert_chain(self._certificate, self._key, password="")
        except OSError as error:
            problem = "not a PEM certificate and its unencrypted key"
            raise InputError(f"{self._certificate} and {self._key}: {_cause(error, problem)}") from None
        if self._client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            try:
                context.load_verify_locations(self._client_ca)
            except OSError as error:
                raise InputError(f"{self._client_ca}: {_cause(error, 'holds no PEM certificate')}") from None
        return context

    def _on_handshake(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        try:
            if (stamps := self._read_stamps()) != self._stamps:
                self._stamps = stamps
                self._current = self._load()
                log.info("loaded the new TLS certificates")
        except InputError as error:
            log.warning("keeping the old TLS certificates: %s", error)
        connection.context = self._current


def _cause(error: OSError, if_malformed: str) -> str:
    return if_malformed if isinstance(error, ssl.SSLError) else str(error.strerror)
