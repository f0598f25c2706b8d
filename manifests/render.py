"""Writes the files that derive from the chart and from the configuration model: `make manifests`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from manifests.values_schema import values_schema
from tests.kit.harness.chart import CHART, MANIFESTS, NAMESPACE, render_text

MINOR = 36  # a scheduler also serves an API server of the next minor version
CRDS = (
    "podgroups",
    "elasticquotas",
    "reservations",
    "nodeincidents",
    "interventions",
    "histories",
    "clusterhistories",
    "tenantviews",
)
HEADER = "# Rendered from manifests/chart by `make manifests`. Do not edit.\n"
INSTALL_HEADER = f"""\
#
# For Kubernetes 1.{MINOR} and 1.{MINOR + 1}; docs/install.md covers other versions, and building the image.
# The CRDs are in crd.yaml, so that deleting this file's objects deletes no PodGroups, quotas or reservations.
apiVersion: v1
kind: Namespace
metadata:
  name: {NAMESPACE}
  labels:
    pod-security.kubernetes.io/enforce: restricted
"""


def derived_files() -> Iterator[tuple[Path, str]]:
    yield CHART / "values.schema.json", json.dumps(values_schema(), indent=2) + "\n"
    crds = ((CHART / "files" / f"{plural}.yaml").read_text() for plural in CRDS)
    yield MANIFESTS / "crd.yaml", HEADER + "---\n".join(crds)
    # The gate's policy comes with a Job for the uninstall, which only Helm runs at the right time.
    objects = render_text({"crd": {"install": False}, "gate": {"policy": False}}, version=f"1.{MINOR}.0")
    # Versions of Helm differ in the blank lines that they leave.
    yield MANIFESTS / "install.yaml", HEADER + INSTALL_HEADER + re.sub(r"\n\s*\n", "\n", objects)


if __name__ == "__main__":
    for path, text in derived_files():
        path.write_text(text)
