"""`gangway serve`: puts a backend, the service and the listeners together."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import click

from extender.cli import options
from extender.cli.options import Address
from extender.config import Config, load_config
from extender.documents import InputError
from extender.memory.api import MemoryCluster
from extender.memory.backend import MemoryBackend, MemoryService
from extender.memory.served_snapshot import SnapshotClock, SnapshotService
from extender.objects.kinds import LATER_FIELDS, NODES
from extender.runtime import process
from extender.runtime.logs import set_up_logs
from extender.runtime.metrics import VERSION
from extender.runtime.service import Service, clock
from extender.server.listeners import Listener, serving
from extender.server.tls import Certificates
from extender.snapshot.files import HOW_TO_SAVE
from extender.snapshot.replay import Inventory, with_stand_ins
from extender.snapshot.saved import open_snapshot
from extender.snapshot.snapshot import Snapshot

log = logging.getLogger(__name__)

VERBS_ADDRESS = "127.0.0.1:8888"
STATUS_ADDRESS = "127.0.0.1:8889"


@click.command()
@options.kubeconfig
@options.context
@options.snapshot
@options.config
@options.scheduler_names
@click.option("--listen", type=options.ADDRESS, default=VERBS_ADDRESS, show_default=True, help="For the verbs.")
@click.option(
    "--status-listen",
    type=options.ADDRESS,
    default=STATUS_ADDRESS,
    show_default=True,
    help="For probes, metrics and the read-only API.",
)
@click.option("--status-private", is_flag=True, help="Off loopback, answer only probes and metrics.")
@click.option("--lease", metavar="NS/NAME", help="Act only while the scheduler on this host holds this Lease.")
@click.option("--scheduler-version", metavar="V", help="The scheduler's version. Default: the API server's.")
@click.option("--tls-cert", type=options.FILE, metavar="FILE", help="Serve the verbs over TLS.")
@click.option("--tls-key", type=options.FILE, metavar="FILE", help="The key of --tls-cert.")
@click.option("--tls-client-ca", type=options.FILE, metavar="FILE", help="Admit only clients of this CA.")
@click.option("--insecure", is_flag=True, help="Allow the verbs off loopback without mutual TLS.")
@click.option("--log-format", type=click.Choice(["text", "json"]), help="Default: as configured, else text.")
def command(
    kubeconfig: Path | None,
    context: str | None,
    snapshot: Path | None,
    config_file: Path | None,
    scheduler_names: tuple[str, ...],
    listen: Address,
    status_listen: Address,
    status_private: bool,
    lease: str | None,
    scheduler_version: str | None,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_client_ca: Path | None,
    insecure: bool,
    log_format: str | None,
) -> None:
    """Run the extender, for a live cluster or a snapshot.

    Exits with 0 after a clean stop, 1 after an internal error, and 2 if it cannot start.
    """
    if snapshot and (kubeconfig or context or lease):
        raise InputError("--snapshot needs no cluster, so it goes with none of --kubeconfig, --context and --lease")
    if lease is not None and not re.fullmatch(r"[-a-z0-9]+/[-a-z0-9.]+", lease):
        raise InputError(f"--lease {lease!r} is not NAMESPACE/NAME, such as gangway-system/gangway")
    if bool(tls_cert) != bool(tls_key) or (tls_client_ca and not tls_cert):
        raise InputError("TLS needs both --tls-cert and --tls-key")
    config, saved = load_config(config_file, scheduler_names), None
    set_up_logs(log_format or config.logging.format, config.logging.level)
    if snapshot:
        saved = open_snapshot(snapshot, config if config_file else None)
        if not saved.of(NODES):
            raise InputError(f"{snapshot}: holds no nodes; {HOW_TO_SAVE}")
        if scheduler_names:
            saved.config = saved.config.model_copy(update={"scheduler_names": config.scheduler_names})

    tls = Certificates(tls_cert, tls_key, tls_client_ca).context if tls_cert and tls_key else None
    verbs = Listener("--listen", *listen, tls)
    if not verbs.on_loopback and not tls_client_ca:
        danger = "whoever reaches /bind can put a pod on any node"
        if not insecure:
            remedy = "add --tls-cert, --tls-key and --tls-client-ca, or pass --insecure"
            raise InputError(f"--listen is not on loopback, and {danger}; {remedy}")
        log.warning("the verbs are open to the network: %s", danger)

    minor = _minor_of(scheduler_version) if scheduler_version else None
    starting = on_snapshot(saved, minor) if saved else _live(config, kubeconfig, context, lease, minor)

    async def main() -> str:
        async with starting as service:
            process.on_stop_signal(service.stop_wanted.set)
            pacing = process.pace_garbage_collection(lambda: service.view.synced)
            service.keep_running("garbage collection", pacing)
            async with serving(service, verbs, status, private=status_private):
                log.info("Gangway %s: verbs on %s, status on %s", VERSION, verbs.url, status.url)
                await service.stop_wanted.wait()
                log.info("stopping: finishing commits and releasing holds")
        return service.failure

    with verbs, Listener("--status-listen", *status_listen) as status:
        if process.run(main()):
            raise SystemExit(1)


def _minor_of(scheduler_version: str) -> int | None:
    from extender.kube.checks import minor_of

    if (minor := minor_of(scheduler_version)) is None:  # an image tag can be anything, and is no reason not to start
        log.warning("--scheduler-version %s is not like v1.34.3, so skew is not reported", scheduler_version)
    return minor


@asynccontextmanager
async def in_memory(config: Config, backend: MemoryBackend) -> AsyncIterator[Service]:
    async with _ready(MemoryService(config, backend, process.raise_descriptor_limit())) as service:
        yield service


@asynccontextmanager
async def on_snapshot(snapshot: Snapshot, minor: int | None = None) -> AsyncIterator[Service]:
    """With the objects, configuration, version and time that the commands take from it."""
    read = Inventory(snapshot)
    names = list(dict.fromkeys((*read.config.scheduler_names, *sorted(read.gangs.scheduler_names))))
    config = read.config.model_copy(update={"scheduler_names": names})
    cluster = MemoryCluster(its_clock := SnapshotClock(snapshot.survey.taken_at, clock))
    for kind in read.engine.kinds:
        for raw in with_stand_ins(snapshot, kind):
            cluster.create(kind, raw)
    unread = [kind for kind in (*read.engine.kinds, *LATER_FIELDS) if not snapshot.sees(kind)]
    backend = MemoryBackend(cluster, names[0])
    service = SnapshotService(config, backend, process.raise_descriptor_limit(), its_clock, unread)
    service.engine.set_version(minor or read.minor_version())
    del read  # a second engine, which would stay for as long as the service
    async with _ready(service):
        yield service


@asynccontextmanager
async def _ready(service: Service) -> AsyncIterator[Service]:
    """Yields once the service is ready, so that the very first request is answered."""
    async with service.running():
        while not service.engine.active and not service.failure:
            await asyncio.sleep(0)
        yield service


@asynccontextmanager
async def _live(
    config: Config, kubeconfig: Path | None, context: str | None, lease: str | None, minor: int | None
) -> AsyncIterator[Service]:
    # Imported here, because a snapshot should not wait half a second for the Kubernetes client.
    from extender.kube import checks
    from extender.kube.backend import KubeBackend
    from extender.kube.client import Client
    from extender.kube.history import KubeHistory
    from extender.kube.lease import REQUEST_TIMEOUT_SECONDS, follow_lease
    from extender.kube.version import follow_server_version

    async with (
        await Client.connect(kubeconfig, context) as client,
        Client(client.credentials, REQUEST_TIMEOUT_SECONDS) as lease_client,
    ):
        log.info("using the API server at %s", client.credentials.server)
        backend = KubeBackend(client, load=config.policies.load)
        most_binds, history = process.raise_descriptor_limit(), KubeHistory(client)
        service = Service(config, backend, elected=bool(lease), max_open_binds=most_binds, history=history)
        service.engine.set_version(minor)
        async with service.running():
            service.keep_running("the permission check", checks.check_permissions(client, backend, service))
            if lease:
                namespace, name = lease.split("/")
                service.keep_running("following the Lease", follow_lease(lease_client, namespace, name, service))
            if minor is None:
                service.keep_running("following the version", follow_server_version(client, service))
            else:
                service.keep_running("the version check", checks.check_version_skew(client, minor, service))
            yield service
