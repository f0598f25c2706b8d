"""`gangway scheduler-config`. The Helm chart renders the same configuration, and a test compares the two."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
import yaml

from extender.cli import options
from extender.config import LONGEST_HOLD_SECONDS, load_config
from extender.documents import InputError
from extender.ledger.nodes import SAMPLE_PERCENTAGE
from extender.objects.pods import DEFAULT_SCHEDULER

DEFAULT_SCHEDULERS_LEASE = "kube-system/kube-scheduler"
# These spread pods whatever the pod wants, and together would outvote the extender's 0 to 100.
REPLACED_SCORES = ("NodeResourcesFit", "NodeResourcesBalancedAllocation", "ImageLocality")
# These score only what a pod or a taint asks for, and should outvote the extender.
PREFERENCE_SCORES = ("NodeAffinity", "InterPodAffinity", "PodTopologySpread", "TaintToleration")
PREFERENCE_WEIGHT = 5


def scheduler_configuration(
    names: Sequence[str], url: str, lease: str, tls: dict[str, str] | None = None, sample: int = SAMPLE_PERCENTAGE
) -> dict[str, Any]:
    lease_namespace, _, lease_name = lease.partition("/")
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {
            "leaderElect": True,
            "resourceNamespace": lease_namespace,
            "resourceName": lease_name,
        },
        # At the default of 50, status writes for a backlog of refused pods hold up every other pod.
        "clientConnection": {"qps": 500, "burst": 1000},
        "podMaxBackoffSeconds": 2,
        # Gangway sees every node, and nominates one where this small sample would cost too much.
        "percentageOfNodesToScore": sample,
        "profiles": [_profile(name) for name in dict.fromkeys(names)],
        # Two entries, because an entry has one timeout and a gang member's bind stays open.
        "extenders": [
            _extender(
                url,
                tls,
                filterVerb="filter",
                prioritizeVerb="prioritize",
                preemptVerb="preempt",
                weight=1,
                httpTimeout="5s",
            ),
            _extender(url, tls, bindVerb="bind", httpTimeout=f"{LONGEST_HOLD_SECONDS + 60}s"),
        ],
    }


def _profile(name: str) -> dict[str, Any]:
    return {
        "schedulerName": name,
        "plugins": {
            "score": {
                "disabled": [{"name": plugin} for plugin in REPLACED_SCORES],
                "enabled": [{"name": plugin, "weight": PREFERENCE_WEIGHT} for plugin in PREFERENCE_SCORES],
            }
        },
        # With no default constraints, a Deployment's pods are spread only if they ask to be.
        "pluginConfig": [{"name": "PodTopologySpread", "args": {"defaultingType": "List"}}],
    }


def _extender(url: str, tls: dict[str, str] | None, **settings: Any) -> dict[str, Any]:
    # Were it ignorable, a bind that Gangway refused would fall through to the default binder.
    entry = {"urlPrefix": url, **settings, "nodeCacheCapable": True, "ignorable": False}
    return entry | ({"enableHTTPS": True, "tlsConfig": dict(tls)} if tls else {})


def _check_url(url: str, tls: dict[str, str]) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\s?#]", url):
        raise InputError(f"--url: {url!r} is not a URL such as http://127.0.0.1:8888")
    if parts.scheme == "https" and len(tls) < 3:
        raise InputError(
            "an https URL needs --tls-ca, --tls-cert and --tls-key: with no CA, kube-scheduler trusts any "
            "server, and Gangway asks for a client certificate"
        )
    if parts.scheme == "http" and tls:
        raise InputError("--tls-ca, --tls-cert and --tls-key need an https --url")


def _choose_lease(lease: str | None, names: Sequence[str]) -> str:
    is_default = DEFAULT_SCHEDULER in names
    if lease is None:
        return DEFAULT_SCHEDULERS_LEASE if is_default else "kube-system/gangway"
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*", lease):
        raise InputError(f"--lease: {lease!r} is not NAMESPACE/NAME")
    if lease == DEFAULT_SCHEDULERS_LEASE and not is_default:
        raise InputError(
            f"--lease: {lease} belongs to the default scheduler, and a second would wait for it for ever; "
            f"choose another, or replace that scheduler with --scheduler-name {DEFAULT_SCHEDULER}"
        )
    return lease


@click.command("scheduler-config")
@click.option("--url", default="http://127.0.0.1:8888", show_default=True, help="Where the scheduler reaches Gangway.")
@options.scheduler_names
@options.config
@click.option(
    "--lease",
    metavar="NS/NAME",
    help=f"The scheduler's Lease. Default: kube-system/gangway, or the usual one for {DEFAULT_SCHEDULER}.",
)
@click.option("--kubeconfig", metavar="FILE", help="The scheduler's kubeconfig, if it runs outside a pod.")
@click.option(
    "--percentage-of-nodes-to-score",
    "sample",
    type=click.IntRange(0, 100),
    default=SAMPLE_PERCENTAGE,
    show_default=True,
    help="How many nodes the scheduler finds for a pod; at least 100. With 0 it has its own default.",
)
@click.option("--tls-ca", metavar="FILE", help="The CA of Gangway's certificate, for an https URL.")
@click.option("--tls-cert", metavar="FILE", help="The scheduler's client certificate.")
@click.option("--tls-key", metavar="FILE", help="The key of that certificate.")
def command(
    url: str,
    scheduler_names: tuple[str, ...],
    config_file: Path | None,
    lease: str | None,
    kubeconfig: str | None,
    sample: int,
    tls_ca: str | None,
    tls_cert: str | None,
    tls_key: str | None,
) -> None:
    """Print the KubeSchedulerConfiguration that goes with Gangway.

    Only --config is read here. The other files are named as kube-scheduler will see them.
    """
    names = load_config(config_file, scheduler_names).scheduler_names
    files = {"caFile": tls_ca, "certFile": tls_cert, "keyFile": tls_key}
    tls = {key: path for key, path in files.items() if path}
    _check_url(url, tls)
    configuration = scheduler_configuration(names, url.rstrip("/"), _choose_lease(lease, names), tls, sample)
    if kubeconfig:
        configuration["clientConnection"]["kubeconfig"] = kubeconfig
    click.echo(yaml.safe_dump(configuration, sort_keys=False), nl=False)
