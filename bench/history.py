"""Judges every change to every pod, in the API server's order, so that a fault that lasts a moment is seen too."""

import contextlib
import http.client
import json
import threading
import time
from collections import Counter

from bench import audit

GPU = "nvidia.com/gpu"
LATEST_EVICTION_SECONDS = 30  # after its beneficiary stopped waiting; a paused process sends one that late


class History:
    def __init__(self, nodes, sizes):
        """`sizes` has the number of members of each gang."""
        self.overbooked, self.skewed, self.evicted_for_nobody = set(), set(), set()
        self.evicted, self.spread_gangs = set(), set()
        self._sizes = sizes
        self._nodes = {raw["metadata"]["name"]: raw for raw in nodes}
        self._pods, self._last_waiting = {}, {}  # by UID; and by priority, when such a pod was last unbound

    def follow(self, plane):
        self._plane = plane
        self._version = plane.api.request("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
        self._ending, self._error = threading.Event(), None
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self):
        """Returns once every change so far is judged."""
        self._ending.set()
        self._thread.join()
        if self._error:
            raise RuntimeError("the audit lost track of the pods") from self._error

    def _follow(self):
        try:
            while not self._ending.is_set():
                self._watch()
            self._watch()
        except Exception as error:
            self._error = error

    def _watch(self):
        plane, tls = self._plane, self._plane.certificates.client_context()
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", plane.port, context=tls, timeout=60)) as link:
            path = f"/api/v1/pods?watch=true&timeoutSeconds=2&resourceVersion={self._version}"
            link.request("GET", path, headers={"Authorization": f"Bearer {plane.admin_token}"})
            for event in map(json.loads, link.getresponse()):
                if event["type"] == "ERROR":
                    raise RuntimeError(event["object"]["message"])
                self._version = event["object"]["metadata"]["resourceVersion"]
                self.judge(event["type"], event["object"])

    def judge(self, change, pod):
        uid = pod["metadata"]["uid"]
        before = self._pods.pop(uid, None)
        if before and not audit.node_of(before):
            self._last_waiting[_priority(pod)] = time.monotonic()
        if change == "DELETED":
            return
        self._pods[uid] = pod
        if audit.node_of(pod) and not (before and audit.node_of(before)):
            self._check_room(audit.node_of(pod))
            self._check_spread(pod)
        if _is_evicted(pod) and uid not in self.evicted:
            self.evicted.add(uid)
            self._check_eviction(pod)

    def _check_room(self, node):
        """A terminating pod keeps its devices until it is gone."""
        pods = [pod for pod in self._pods.values() if audit.node_of(pod) == node]
        used = sum(int(pod["spec"]["containers"][0]["resources"]["requests"].get(GPU, 0)) for pod in pods)
        if used > int(self._nodes[node]["status"]["allocatable"][GPU]):
            self.overbooked.add(node)

    def _check_spread(self, pod):
        """Bindings land in any order, so a gang is judged each time that it becomes whole."""
        gang = audit.group_of(pod)
        members = [each for each in self._pods.values() if audit.group_of(each) == gang and audit.is_placed(each)]
        for rule in pod["spec"].get("topologySpreadConstraints", ()):
            if len(members) == self._sizes[gang]:
                domain = {name: raw["metadata"]["labels"][rule["topologyKey"]] for name, raw in self._nodes.items()}
                counts = Counter(dict.fromkeys(domain.values(), 0))
                counts.update(domain[audit.node_of(each)] for each in members)
                self.spread_gangs.add(gang)
                if max(counts.values()) - min(counts.values()) > rule["maxSkew"]:
                    self.skewed.add(gang)

    def _check_eviction(self, victim):
        since = time.monotonic() - LATEST_EVICTION_SECONDS
        waiting = {_priority(pod) for pod in self._pods.values() if not audit.node_of(pod)}
        waiting |= {priority for priority, when in self._last_waiting.items() if when > since}
        if not any(priority > _priority(victim) for priority in waiting):
            self.evicted_for_nobody.add(victim["metadata"]["name"])


def _priority(pod):
    return pod["spec"].get("priority", 0)


def _is_evicted(pod):
    return any(each.get("reason") == "EvictionByEvictionAPI" for each in pod["status"].get("conditions", ()))
