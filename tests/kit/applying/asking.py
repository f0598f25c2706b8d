"""Runs `fit` and `why` in this process, on the cluster itself or on a snapshot that is kept up to date."""

import time

import orjson
from click.testing import CliRunner

from extender.cli import main

_CHANGING = ("Pod", "PersistentVolumeClaim", "PersistentVolume", "ResourceQuota", "PodGroup")


class Asker:
    def __init__(self, cluster, live):
        """A command that reads the cluster makes some forty requests, which would be most of a long run's time."""
        self._api, self._live = cluster.api, live
        self._of_cluster = f"--kubeconfig={cluster.plane.kubeconfig}"
        self._path = cluster.plane.new_path("snapshot.json")

    def note_new_cluster(self):
        self._header, *objects = self._run("snapshot", self._of_cluster)["items"]
        self._lasting = [raw for raw in objects if raw["kind"] not in _CHANGING]

    def objects(self):
        """All that there are now."""
        resources = [self._api.resource(kind) for kind in _CHANGING]
        lists = self._api.in_parallel(self._api.list, resources)
        return self._lasting + [
            raw | {"apiVersion": resource.api_version, "kind": resource.kind}
            for resource, some in zip(resources, lists, strict=True)
            for raw in some
        ]

    def ask(self, *arguments, stdin=None):
        if self._live:
            return self._run(*arguments, self._of_cluster, stdin=stdin)
        self._header["survey"]["takenAt"] = time.time()
        self._path.write_bytes(orjson.dumps([self._header, *self.objects()]))
        return self._run(*arguments, f"--snapshot={self._path}", stdin=stdin)

    def _run(self, *arguments, stdin=None):
        result = CliRunner().invoke(main, [*arguments, "--output=json"], input=stdin, catch_exceptions=False)
        assert result.exit_code < 2, result.stderr
        return orjson.loads(result.stdout)
