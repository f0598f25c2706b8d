"""A real Prometheus on loopback, which scrapes, or is loaded with a history of samples so that nobody waits."""

import contextlib
import json
import subprocess
import time

from tests.kit.harness.processes import Process, free_port
from tests.kit.harness.web import answers
from tests.needs import on_path

CPU, MEMORY = "instance:node_cpu:ratio", "instance:node_memory_utilisation:ratio"
_HOW_TO_GET = "it is in the prometheus package of Debian and of conda-forge"


@contextlib.contextmanager
def prometheus(folder, series):
    """Yields the URL. `series` gives each one's values, a minute apart and ending now; None is a gap."""
    tool = on_path("promtool", _HOW_TO_GET)
    now = int(time.time())
    lines = [
        f"{name} {value} {now - 60 * (len(values) - 1 - number)}"
        for name, values in sorted(series.items())
        for number, value in enumerate(values)
        if value is not None
    ]
    samples, data = folder / "samples.txt", folder / "tsdb"
    samples.write_text("\n".join([*lines, "# EOF\n"]))
    subprocess.run([tool, "tsdb", "create-blocks-from", "openmetrics", samples, data], check=True, capture_output=True)
    with _serving(folder, {}) as url:
        yield url


def scraping(folder, urls, seconds, **labels):
    """Yields the URL of one that scrapes these as the chart's ServiceMonitor has it, and gives them these labels."""
    targets = [{"targets": [url.removeprefix("http://") for url in urls], "labels": labels}]
    job = {"job_name": "gangway", "honor_labels": True, "static_configs": targets}
    return _serving(folder, {"global": {"scrape_interval": f"{seconds * 1000:.0f}ms"}, "scrape_configs": [job]})


@contextlib.contextmanager
def _serving(folder, settings):
    server, config, data = on_path("prometheus", _HOW_TO_GET), folder / "prometheus.yaml", folder / "tsdb"
    config.write_text(json.dumps(settings))
    address = f"127.0.0.1:{free_port()}"
    command = [server, f"--config.file={config}", f"--storage.tsdb.path={data}", f"--web.listen-address={address}"]
    process = Process(command, folder / "prometheus.log", is_ready=lambda: answers(f"http://{address}/-/ready"))
    try:
        process.start()
        yield f"http://{address}"
    finally:
        process.kill()
