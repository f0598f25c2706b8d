"""`gangway serve` as a child process, and what its status listener says."""

import sys
from pathlib import Path

import orjson
from prometheus_client.parser import text_string_to_metric_families

from tests.kit.harness.processes import Process, free_port
from tests.kit.harness.web import answers, fetch

COMMAND = str(Path(sys.executable).with_name("gangway"))


def read_metric(text, name, **labels):
    """The sum of the samples that have this name and these labels."""
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


class Gangway(Process):
    def __init__(self, flags, log_path, port, **options):
        status_port = free_port()
        self.url, self.status_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{status_port}"
        listeners = [f"--listen=127.0.0.1:{port}", f"--status-listen=127.0.0.1:{status_port}"]
        command = [COMMAND, "serve", *listeners, *flags]
        super().__init__(command, log_path, is_ready=lambda: answers(f"{self.status_url}/readyz"), **options)

    def fetch(self, path):
        """The status and the text of a page of the status listener."""
        return fetch(self.status_url + path)

    def get(self, path):
        """A JSON page of the status listener, such as /api/v1/gangs. None for a 404."""
        status, text = self.fetch(path)
        assert status in (200, 404), f"{path}: {status} {text}"
        return orjson.loads(text) if status == 200 else None

    def call(self, verb, arguments):
        """Call a verb as the scheduler would."""
        status, text = fetch(f"{self.url}/{verb}", body=orjson.dumps(arguments))
        assert status == 200, f"{verb}: {status} {text}"
        return orjson.loads(text)

    def metric(self, name, **labels):
        return read_metric(self.fetch("/metrics")[1], name, **labels)
