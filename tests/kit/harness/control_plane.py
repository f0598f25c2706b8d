"""etcd and kube-apiserver on loopback, with RBAC on, and the credentials and clients to reach them."""

import itertools
import os
import secrets
import subprocess

import yaml

from tests.kit.harness.api import Api, ApiError
from tests.kit.harness.certificates import Certificates
from tests.kit.harness.processes import Process, free_port
from tests.kit.harness.programs import program
from tests.kit.harness.waiting import wait_until
from tests.kit.harness.web import answers

# Each of these waits for a controller that does not run here.
DISABLED_ADMISSION = "ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection"


class ControlPlane:
    def __init__(self, folder, isolated, api_server_flags=(), gates=()):
        self.folder, self.isolated, self._flags = folder, isolated, api_server_flags
        self.gate_flags = [f"--feature-gates={gate}=true" for gate in gates]
        self._numbers = itertools.count(1)
        self.certificates = Certificates(folder / "certificates")
        self.port = free_port()
        self.admin_token, self.scheduler_token = secrets.token_hex(16), secrets.token_hex(16)
        self.url = f"https://127.0.0.1:{self.port}"
        self.api = Api(self.port, self.admin_token, self.certificates.client_context())
        self.kubeconfig = self.write_kubeconfig({"token": self.admin_token})
        etcd_url = f"http://127.0.0.1:{free_port()}"
        self.etcd = self._etcd(etcd_url)
        self.api_server = self._api_server(etcd_url, [*api_server_flags, *self.gate_flags])

    def start(self):
        self.etcd.start()
        self.api_server.start()
        wait_until(lambda: self.api.get("namespaces", "default"), "the default namespace exists")
        self.version = self.api.request("GET", "/version")["gitVersion"]
        self.minor = int(self.version.split(".")[1])
        self.has_admission_policies = self.minor >= 36 or "MutatingAdmissionPolicy=true" in " ".join(self._flags)

    def close(self):
        self.api_server.kill()
        self.etcd.kill()

    def _etcd(self, url):
        peer = f"http://127.0.0.1:{free_port()}"
        command = [
            program("etcd"),
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={url}",
            f"--advertise-client-urls={url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        ]
        return Process(command, self.folder / "etcd.log", is_ready=lambda: answers(f"{url}/health"))

    def _api_server(self, etcd_url, flags):
        users = [f"{self.admin_token},admin,1,system:masters", f"{self.scheduler_token},system:kube-scheduler,2"]
        tokens = self.write("tokens.csv", "\n".join(users))
        command = [
            program("kube-apiserver"),
            *self.certificates.serving_flags(),
            f"--secure-port={self.port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--etcd-servers={etcd_url}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.certificates.key}",
            f"--service-account-signing-key-file={self.certificates.key}",
            "--service-cluster-ip-range=10.96.0.0/24",
            f"--disable-admission-plugins={DISABLED_ADMISSION}",
            "--delete-collection-workers=8",
            *flags,
        ]
        return Process(command, self.folder / "kube-apiserver.log", is_ready=self._is_ready)

    def _is_ready(self):
        try:
            return self.api.request("GET", "/readyz") == "ok"
        except (ApiError, OSError):
            return False

    def new_path(self, name):
        return self.folder / f"{next(self._numbers)}-{name}"

    def write(self, name, content):
        """A new file with this text, or this data as YAML."""
        path = self.new_path(name)
        path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return path

    def write_kubeconfig(self, user, url=None):
        server = {"server": url or self.url, "certificate-authority": str(self.certificates.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "tests", "cluster": server}],
            "users": [{"name": "tests", "user": user}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
            "current-context": "tests",
        }
        return self.write("kubeconfig.yaml", config)

    def token_for(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.api.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def kubectl(self, *arguments, **options):
        return self._client("kubectl", f"--cache-dir={self.folder / 'kubectl'}", *arguments, **options)

    def helm(self, *arguments, **options):
        return self._client("helm", *arguments, **options)

    def _client(self, name, *arguments, stdin="", check=True):
        command = [program(name), *map(str, arguments)]
        env = os.environ | {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(self.folder / "kubectl")}
        result = subprocess.run(command, input=stdin, env=env, capture_output=True, text=True, timeout=120)
        assert not (check and result.returncode), f"{' '.join(command)}:\n{result.stderr}"
        return result
