"""Flags that several commands share, spelled as kubectl spells them."""

from pathlib import Path
from typing import Any, NamedTuple

import click

# Whether a file can be read is found out by reading it, in the one place that words such errors.
FILE = click.Path(path_type=Path, allow_dash=True, readable=False)


class Address(NamedTuple):
    host: str
    port: int


class AddressType(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    """`HOST:PORT` as Go spells it: `[::1]:8888` for IPv6, and `:8888` for every interface."""

    name = "HOST:PORT"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Address:
        if isinstance(value, Address):
            return value
        host, colon, port = value.strip().rpartition(":")
        bare_ipv6 = ":" in host and not host.startswith("[")
        if not colon or bare_ipv6 or "/" in host or not port.isdecimal() or len(port) > 5 or int(port) > 65535:
            self.fail(f"{value!r} is not HOST:PORT, such as 127.0.0.1:8888 or [::1]:8888", param, ctx)
        return Address(host.strip("[]"), int(port))


ADDRESS = AddressType()

kubeconfig = click.option(
    "--kubeconfig",
    type=FILE,
    metavar="FILE",
    help="The kubeconfig to use. Default: $KUBECONFIG, else ~/.kube/config, else the pod's service account.",
)
context = click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
snapshot = click.option(
    "--snapshot",
    type=FILE,
    metavar="FILE",
    help="Use this saved cluster, not a live one: `kubectl get nodes,pods,podgroups -A -o yaml`, or JSON.",
)
config = click.option("--config", "config_file", type=FILE, metavar="FILE", help="Gangway's configuration file.")
scheduler_names = click.option(
    "--scheduler-name",
    "scheduler_names",
    multiple=True,
    metavar="NAME",
    help="A schedulerName to serve; may be repeated. Default: those in the configuration, else gangway.",
)
