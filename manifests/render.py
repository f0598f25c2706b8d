"""Writes the files that derive from the chart and from the configuration model: `make manifests`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from manifests.values_schema import values_schema
from tests.kit.harness.chart import CHART, MANIFESTS, NAMESPACE, render_text

KUBERNETES = "1.34"
CRDS = ("podgroups", "elasticquotas", "reservations")
HEADER = "# Rendered from manifests/chart by `make manifests`. Do not edit.\n"
INSTALL_HEADER = f"""\
#
# For Kubernetes {KUBERNETES}; docs/install.md covers other versions, and building the image.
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
    objects = render_text({"crd": {"install": False}}, version=f"{KUBERNETES}.0")
    # Versions of Helm differ in the blank lines that they leave.
    yield MANIFESTS / "install.yaml", HEADER + INSTALL_HEADER + re.sub(r"\n\s*\n", "\n", objects)


if __name__ == "__main__":
    for path, text in derived_files():
        path.write_text(text)
