"""Gangway and its scheduler as one replica of several, with a host name and a fault proxy of its own."""

from tests.kit.harness.cluster import LEASE
from tests.kit.harness.faults import Proxy
from tests.kit.harness.processes import free_port
from tests.kit.harness.web import answers


class Replica:
    def __init__(self, cluster, name, config=None, *, elect=True, lease_seconds=15):
        """Starts both programs, and waits for neither."""
        self._cluster, port = cluster, free_port()
        self.name, host = name, {"hostname": name} if elect else {}
        self.proxy = cluster.proxy = Proxy(cluster.plane)  # start_gangway uses the cluster's
        flags = [f"--lease={LEASE}"] if elect else []
        self.gangway = cluster.start_gangway(config, flags=flags, proxied=True, port=port, wait=False, **host)
        del cluster.proxy
        settings = cluster.scheduler_config(port=port, elect=elect)
        settings["leaderElection"] |= {
            "leaseDuration": f"{lease_seconds}s",
            "renewDeadline": f"{lease_seconds * 2 // 3}s",
            "retryPeriod": "500ms",
        }
        self.scheduler = cluster.start_scheduler(settings, wait=False, **host)

    @property
    def leads(self):
        """Do not ask this of a paused replica."""
        return answers(f"{self.gangway.status_url}/readyz") and bool(self.gangway.metric("gangway_leader"))

    def close(self):
        self.scheduler.kill()
        self.gangway.kill()
        self.proxy.close()
