"""When each pod came, got its node and left, by a watch of its own. It shares no code with Gangway."""

import http.client
import json
import socket
import threading
import time
from collections import Counter


class PodTimes:
    def __init__(self, plane):
        self.pods = {}  # by UID
        self._link = http.client.HTTPSConnection("127.0.0.1", plane.port, context=plane.certificates.client_context())
        path = "/api/v1/pods?watch=true&resourceVersion=0"
        self._link.request("GET", path, headers={"Authorization": f"Bearer {plane.admin_token}"})
        self._socket = self._link.sock
        self._thread = threading.Thread(target=self._follow, args=(self._link.getresponse(),), daemon=True)
        self._thread.start()

    def _follow(self, response):
        try:
            for event in map(json.loads, response):
                self._note(event["object"], event["type"] == "DELETED", time.time())
        except (OSError, http.client.HTTPException):  # it was closed
            return

    def _note(self, raw, deleted, now):
        metadata, spec = raw["metadata"], raw["spec"]
        gpus = sum(int(each["resources"].get("limits", {}).get("nvidia.com/gpu", 0)) for each in spec["containers"])
        facts = {"namespace": metadata["namespace"], "name": metadata["name"], "gpus": gpus, "came": now}
        pod = self.pods.setdefault(metadata["uid"], facts)
        if spec.get("nodeName"):
            pod.setdefault("started", now)
        if deleted or raw["status"]["phase"] in ("Succeeded", "Failed"):
            pod.setdefault("ended", now)

    def gpu_hours(self):
        """By namespace, of the pods that have ended."""
        hours = Counter()
        for pod in self.pods.values():
            if "started" in pod and "ended" in pod:
                hours[pod["namespace"]] += pod["gpus"] * (pod["ended"] - pod["started"]) / 3600
        return hours

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._link.close()
