"""The static pod and the certificates of manifests/examples, with a test's files in place of a node's."""

import subprocess

import yaml

from tests.kit.harness.chart import MANIFESTS

STATIC_POD = yaml.safe_load((MANIFESTS / "examples" / "beside-the-default-scheduler.yaml").read_text())


class ExampleCertificates:
    def __init__(self, folder):
        subprocess.run([MANIFESTS / "examples" / "make-certificates.sh", folder], check=True, capture_output=True)
        self.server, self.client = folder / "server", folder / "client"

    def serve_flags(self):
        return _flags(self.server, "client-ca")

    def scheduler_config_flags(self, port):
        return [f"--url=https://127.0.0.1:{port}", *_flags(self.client, "ca")]


def _flags(folder, authority):
    return [f"--tls-{authority}={folder}/ca.crt", f"--tls-cert={folder}/tls.crt", f"--tls-key={folder}/tls.key"]


def static_pod_flags(kubeconfig, certificates):
    """Its flags for `serve`. Only a path that it mounts leads to a file."""
    (container,) = STATIC_POD["spec"]["containers"]
    volumes = {"kubeconfig": kubeconfig, "certificates": certificates.server}
    flags = container["args"][1:]
    for mount in container["volumeMounts"]:
        flags = [flag.replace(mount["mountPath"], str(volumes[mount["name"]])) for flag in flags]
    return flags
