"""Counts what Gangway and the scheduler write, from the API server's own audit log."""

from collections import Counter

import orjson
import yaml

from tests.kit.harness import chart

GANGWAY, SCHEDULER = "Gangway", "the scheduler"
_USERS = {f"system:serviceaccount:{chart.NAMESPACE}:gangway": GANGWAY, "system:kube-scheduler": SCHEDULER}
_REVIEWS = [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}]  # posted, but never stored
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "None", "resources": _REVIEWS},
        {"level": "Metadata", "users": list(_USERS), "verbs": ["create", "update", "patch", "delete"]},
    ],
}


class AuditLog:
    def __init__(self, folder):
        self._path, policy = folder / "audit.log", folder / "audit-policy.yaml"
        policy.write_text(yaml.safe_dump(_POLICY))
        self.flags = [f"--audit-policy-file={policy}", f"--audit-log-path={self._path}", "--audit-log-maxsize=100000"]

    @property
    def position(self):
        return self._path.stat().st_size if self._path.exists() else 0

    def writes_since(self, position):
        """By writer and resource, such as ("Gangway", "pods/binding"). Those that were refused count too."""
        with self._path.open("rb") as log:
            log.seek(position)
            entries = (orjson.loads(line) for line in log if line.endswith(b"\n"))
            return Counter((_USERS[entry["user"]["username"]], _resource(entry["objectRef"])) for entry in entries)


def _resource(target):
    return "/".join(filter(None, (target["resource"], target.get("subresource"))))
