"""Where the commands that explain get their cluster from, and the flags for that, spelled as kubectl spells them."""

import asyncio
import functools
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from extender.cli import options
from extender.cli.garbage import rarely_collected
from extender.cli.status_api import read_service
from extender.documents import InputError, read_text
from extender.runtime.text import one_line
from extender.snapshot.survey import SERVICE, History, Scheduler

if TYPE_CHECKING:
    from extender.config import Config
    from extender.snapshot.snapshot import Snapshot


@dataclass(slots=True)
class Source:
    kubeconfig: Path | None = None
    context: str | None = None
    namespace: str | None = None
    request_timeout: str = "30s"
    snapshot: Path | None = None
    url: str | None = None
    config_file: Path | None = None
    scheduler_names: tuple[str, ...] = ()
    scheduler_config: Path | None = None

    def read(self, history: History | None = None) -> "tuple[Snapshot, str]":
        """The cluster, and the namespace that is meant."""
        # Imported here, because a command that asks only the service or the history has no use for numpy.
        from extender.config import load_config
        from extender.snapshot.records import configured_scheduler
        from extender.snapshot.saved import open_snapshot

        if self.snapshot and (self.kubeconfig or self.context):
            raise InputError("--snapshot needs no cluster, so it goes with neither --kubeconfig nor --context")
        config = load_config(self.config_file) if self.config_file else None
        given = []
        if path := self.scheduler_config:
            given.append(configured_scheduler(read_text(path), str(path)).model_copy(update={"account": ""}))
        if self.snapshot:
            snapshot, namespace = open_snapshot(self.snapshot, config), self.namespace or "default"
            snapshot.survey.schedulers += given
        else:
            snapshot, namespace = asyncio.run(self._collect(config, given, history))
        if self.url:
            try:
                snapshot.service = read_service(self.url, self.timeout)
            except InputError as error:
                snapshot.survey.unread[SERVICE] = str(error)
        served = snapshot.service.status.get("schedulerNames", ()) if snapshot.service else ()
        if names := self.scheduler_names or tuple(served):
            checked = load_config(None, names).scheduler_names
            snapshot.config = snapshot.config.model_copy(update={"scheduler_names": checked})
        return snapshot, namespace

    @property
    def timeout(self) -> float:
        found = re.fullmatch(r"([1-9]\d{0,5})([smh]?)", self.request_timeout)
        if not found:
            raise InputError(f"--request-timeout: {self.request_timeout!r} is not a time such as 10s or 2m")
        return int(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)

    async def _collect(
        self, config: "Config | None", given: list[Scheduler], history: History | None
    ) -> "tuple[Snapshot, str]":
        # Imported here, because neither --help nor a snapshot should wait for the Kubernetes client.
        from extender.kube.client import Client
        from extender.kube.collector import collect

        async with await Client.connect(self.kubeconfig, self.context, self.timeout) as client:
            namespace = self.namespace or client.credentials.namespace
            return await collect(client, namespace, config, given, history), namespace


_FLAGS = {
    "kubeconfig": options.kubeconfig,
    "context": options.context,
    "namespace": click.option("-n", "--namespace", metavar="NAME", help="Default: the context's."),
    "request_timeout": click.option("--request-timeout", default="30s", metavar="TIME", help="Default: 30s."),
    "snapshot": click.option(
        "--snapshot", type=options.FILE, metavar="FILE", help="Read what `gangway snapshot` or `kubectl get` saved."
    ),
    "url": click.option("--url", metavar="URL", help="Also ask the leader's status listener."),
    "config_file": click.option(
        "--config", "config_file", type=options.FILE, metavar="FILE", help="Default: the installed configuration."
    ),
    "scheduler_names": options.scheduler_names,
    "scheduler_config": click.option(
        "--scheduler-config",
        type=options.FILE,
        metavar="FILE",
        help="The KubeSchedulerConfiguration of a scheduler that runs outside the cluster.",
    ),
}
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Not only those of one namespace.")
output = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", help="Default: text.")


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Warning: {one_line(record.getMessage())}", err=True)


def with_source(*, without: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds the flags, and hands them to the command as its first argument."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run(**given: Any) -> None:
            source = Source(**{each.name: given.pop(each.name) for each in fields(Source) if each.name in given})
            logger, handler = logging.getLogger("extender"), _Warnings(logging.WARNING)
            logger.addHandler(handler)
            try:
                with rarely_collected():
                    function(source, **given)
            finally:
                logger.removeHandler(handler)

        flagged: Callable[..., None] = run
        for name in reversed(_FLAGS):
            flagged = flagged if name in without else _FLAGS[name](flagged)
        return flagged

    return decorate
