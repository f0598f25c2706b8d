"""The ways to run without the chart, with the commands that docs/install.md gives."""

import http.client
import json
import ssl
import subprocess
import sys

import pytest
import yaml

from extender.memory.objects import node, pod, pod_group
from tests.kit.harness.certificates import Certificates
from tests.kit.harness.chart import NAMESPACE
from tests.kit.harness.examples import STATIC_POD, ExampleCertificates, static_pod_flags
from tests.kit.harness.gangway import COMMAND, Gangway
from tests.kit.harness.web import fetch

pytestmark = pytest.mark.one_version


def scheduler_config(*arguments):
    return yaml.safe_load(subprocess.check_output([COMMAND, "scheduler-config", *arguments]))


def check_all_or_nothing(cluster, scheduler="gangway"):
    cluster.api.create_all([node("n1", 1), pod_group("a", 2)])
    cluster.api.create_all(pod(name, 1, group="a", scheduler=scheduler) for name in ("a1", "a2"))
    cluster.wait_refused("a1")
    cluster.wait_refused("a2")
    cluster.api.create(node("n2", 1))
    assert set(cluster.wait_bound("a1", "a2").values()) == {"n1", "n2"}


def check_bind_needs_the_schedulers_certificate(cluster, certificates):
    def call(scheme, folder=None):
        tls = ssl.create_default_context(cafile=certificates.client / "ca.crt")
        if folder:
            tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        return fetch(f"{scheme}://127.0.0.1:{cluster.port}/bind", tls=tls, body=b"{}")

    assert "PodName" in call("https", certificates.client)[1]
    for stranger in (["http"], ["https"], ["https", certificates.server]):
        with pytest.raises((OSError, http.client.HTTPException)):
            call(*stranger)


def serve(cluster, *flags):
    gangway = Gangway(flags, cluster.plane.new_path("gangway.log"), cluster.port)
    return cluster.adopt(gangway).start()


def test_attached_to_the_default_scheduler(cluster):
    api, plane = cluster.api, cluster.plane
    api.request("POST", "/api/v1/namespaces/kube-system/pods?dryRun=All&fieldValidation=Strict", STATIC_POD)
    cluster.grant({})
    binding = ["clusterrolebinding", "gangway-attached", "--clusterrole=gangway", "--user=system:kube-scheduler"]
    api.create(yaml.safe_load(plane.kubectl("create", *binding, "--dry-run=client", "--output=yaml").stdout))
    kubeconfig = str(plane.write_kubeconfig({"token": plane.scheduler_token}))
    certificates = ExampleCertificates(plane.new_path("certificates"))

    serve(cluster, *static_pod_flags(kubeconfig, certificates))
    tls = certificates.scheduler_config_flags(cluster.port)
    cluster.start_scheduler(scheduler_config("--scheduler-name=default-scheduler", f"--kubeconfig={kubeconfig}", *tls))

    check_bind_needs_the_schedulers_certificate(cluster, certificates)
    check_all_or_nothing(cluster, "default-scheduler")
    assert cluster.api.get("leases", "kube-scheduler", "kube-system")["spec"]["holderIdentity"]


def test_from_a_laptop_with_exec_credentials(cluster):
    version = "client.authentication.k8s.io/v1"
    credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.plane.admin_token}}
    plugin = {"command": sys.executable, "args": ["-c", f"print({json.dumps(credential)!r})"]}
    kubeconfig = cluster.plane.write_kubeconfig({"exec": {"apiVersion": version, "interactiveMode": "Never", **plugin}})
    cluster.grant({})  # for the Lease's namespace
    shared = [f"--kubeconfig={kubeconfig}", "--scheduler-name=laptop", f"--lease={NAMESPACE}/laptop"]
    certificates = ExampleCertificates(cluster.plane.new_path("certificates"))

    serve(cluster, *shared, *certificates.serve_flags())
    cluster.start_scheduler(scheduler_config(*shared, *certificates.scheduler_config_flags(cluster.port)))

    check_all_or_nothing(cluster, "laptop")


def test_over_mutual_tls(cluster):
    ours, strangers = (Certificates(cluster.plane.new_path(name)) for name in ("ours", "strangers"))
    flags = [f"--tls-cert={ours.cert}", f"--tls-key={ours.key}", f"--tls-client-ca={ours.ca}"]
    cluster.start_gangway(flags=flags)

    def start_scheduler(client):
        files = [f"--tls-ca={ours.ca}", f"--tls-cert={client.cert}", f"--tls-key={client.key}"]
        config = scheduler_config(f"--url=https://127.0.0.1:{cluster.port}", *files)
        return cluster.start_scheduler(config | {"leaderElection": {"leaderElect": False}})

    cluster.api.create_all([node("n0"), pod("early")])
    refused = start_scheduler(strangers)
    cluster.wait_refused("early", "/filter")
    refused.kill()

    start_scheduler(ours)
    cluster.wait_bound("early")
    check_all_or_nothing(cluster)
