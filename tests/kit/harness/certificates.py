"""A throwaway certificate authority, and one certificate for 127.0.0.1 that serves and authenticates."""

import ssl

import trustme


class Certificates:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.ca, self.cert, self.key = folder / "ca.crt", folder / "tls.crt", folder / "tls.key"
        authority = trustme.CA()
        leaf = authority.issue_cert("127.0.0.1", "localhost", common_name="tests")
        authority.cert_pem.write_to_path(self.ca)
        leaf.cert_chain_pems[0].write_to_path(self.cert)
        leaf.private_key_pem.write_to_path(self.key)

    def serving_flags(self):
        return [
            "--bind-address=127.0.0.1",
            f"--tls-cert-file={self.cert}",
            f"--tls-private-key-file={self.key}",
        ]

    def client_context(self):
        return ssl.create_default_context(cafile=self.ca)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert, self.key)
        return context
