"""A small synchronous client over raw objects, independent of the client that is under test.

A resource is named as kubectl names it: `pods`, `Pod` or `podgroups.scheduling.volcano.sh`.
Plain `podgroups` means those of scheduling.x-k8s.io.
"""

import http.client
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlencode

import orjson

from tests.kit.harness.waiting import wait_until

MERGE_PATCH = "application/merge-patch+json"


class ApiError(Exception):
    def __init__(self, status, text):
        super().__init__(f"{status}: {text}")
        self.status = status


class Resource(NamedTuple):
    api_version: str
    kind: str
    plural: str
    namespaced: bool

    def path(self, namespace=None, name=None):
        root = f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"
        scope = f"/namespaces/{namespace}" if namespace and self.namespaced else ""
        return f"{root}{scope}/{self.plural}" + (f"/{name}" if name else "")


class Api:
    def __init__(self, port, token, tls):
        self._port, self._token, self._tls = port, token, tls
        self._local = threading.local()
        self._pool = ThreadPoolExecutor(8)
        self._resources = {}
        self.created = []  # (resource, namespace, name), for cleaning up

    def request(self, method, path, body=None, content_type="application/json"):
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        data = None if body is None else orjson.dumps(body)
        for may_retry in (True, False):  # the server may have closed an idle connection
            if not hasattr(self._local, "connection"):
                self._local.connection = http.client.HTTPSConnection(
                    "127.0.0.1", self._port, context=self._tls, timeout=120
                )
            try:
                self._local.connection.request(method, path, data, headers)
                response = self._local.connection.getresponse()
                reply = response.read()
                break
            except (OSError, http.client.HTTPException):
                self._local.connection.close()
                if not may_retry:
                    raise
        if response.status == 429 and not reply.startswith(b"{"):
            time.sleep(0.2)
            return self.request(method, path, body, content_type)
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {reply.decode()[:1000]}")
        return orjson.loads(reply) if reply.startswith(b"{") else reply.decode()

    def resource(self, name):
        if isinstance(name, Resource):
            return name
        name = "podgroups.scheduling.x-k8s.io" if name in ("podgroups", "PodGroup") else name
        return self._resources.get(name) or wait_until(
            lambda: self._discover().get(name), f"the API server knows {name}", timeout=20
        )

    def _discover(self):
        groups = self.request("GET", "/apis")["groups"]
        for version in ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]:
            listing = self._get(f"/apis/{version}" if "/" in version else "/api/v1") or {}
            for entry in listing.get("resources", ()):
                if "/" not in entry["name"]:
                    found = Resource(version, entry["kind"], entry["name"], entry["namespaced"])
                    qualified = f"{found.plural}.{version.partition('/')[0]}"
                    for name in (found.plural, found.kind, qualified, f"{version} {found.kind}"):
                        self._resources.setdefault(name, found)
        return self._resources

    def _locate(self, raw):
        resource = self.resource(f"{raw['apiVersion']} {raw['kind']}")
        return resource, raw["metadata"].get("namespace", "default")

    def _get(self, path):
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def create(self, raw):
        """Creates a missing namespace too. A node keeps its status; other kinds need `patch_status`."""
        if raw["kind"] == "Namespace":
            return self.apply(raw)
        resource, namespace = self._locate(raw)
        try:
            made = self.request("POST", resource.path(namespace), raw)
        except ApiError as error:
            if error.status != 404 or self.get("namespaces", namespace):
                raise
            self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            made = self.request("POST", resource.path(namespace), raw)
        return self._note(resource, namespace, made)

    def apply(self, raw):
        """Create or update, by server-side apply."""
        resource, namespace = self._locate(raw)
        path = resource.path(namespace, raw["metadata"]["name"]) + "?fieldManager=tests&force=true"
        return self._note(resource, namespace, self.request("PATCH", path, raw, "application/apply-patch+yaml"))

    def _note(self, resource, namespace, made):
        self.created.append((resource, namespace, made["metadata"]["name"]))
        if resource.kind == "CustomResourceDefinition":
            version = next(each["name"] for each in made["spec"]["versions"] if each["served"])
            path = f"/apis/{made['spec']['group']}/{version}/{made['spec']['names']['plural']}"
            wait_until(lambda: self._get(path), f"{path} is served")
        elif resource.kind == "PriorityClass":
            wait_until(lambda: self._admits_priority(made["metadata"]["name"]), "admission knows the class")
        return made

    def _admits_priority(self, name):
        """Admission reads the classes from a cache, which lags."""
        spec = {"priorityClassName": name, "containers": [{"name": "main", "image": "pause"}]}
        probe = {"metadata": {"name": "probe"}, "spec": spec}
        try:
            self.request("POST", "/api/v1/namespaces/default/pods?dryRun=All", probe)
        except ApiError as error:
            return "no PriorityClass" not in str(error)
        return True

    def create_all(self, objects):
        """In parallel, so in no certain order."""
        return self.in_parallel(self.create, objects)

    def in_parallel(self, function, items):
        return list(self._pool.map(function, items))

    def get(self, resource, name, namespace="default"):
        """None if there is no such object."""
        return self._get(self.resource(resource).path(namespace, name))

    def list(self, resource, namespace=None, *, labels="", fields=""):
        """From all namespaces, unless one is named."""
        query = urlencode({"labelSelector": labels, "fieldSelector": fields})
        return (self._get(f"{self.resource(resource).path(namespace)}?{query}") or {}).get("items") or []

    def patch(self, resource, name, patch, namespace="default"):
        return self.request("PATCH", self.resource(resource).path(namespace, name), patch, MERGE_PATCH)

    def patch_status(self, resource, name, status, namespace="default"):
        return self.patch(resource, f"{name}/status", {"status": status}, namespace)

    def delete(self, resource, name, namespace="default", *, grace=0):
        """At once, by default; with a grace period a bound pod stays Terminating. No name means all."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        try:
            self.request("DELETE", self.resource(resource).path(namespace, name), options)
        except ApiError as error:
            if error.status != 404:
                raise
