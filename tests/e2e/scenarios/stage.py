"""A cluster whose scheduler and Gangway keep running from one scenario to the next.

That saves seconds a test, and it checks one more thing in each: once the objects are deleted, Gangway holds nothing.
"""

import contextlib
import math
import time
from collections import Counter

import orjson
import pytest

from extender.memory.api import merged
from extender.memory.objects import GROUP_LABEL, node, pod, pod_group
from tests.kit.harness import ApiError, Cluster, faults
from tests.kit.harness.waiting import PATIENCE_SECONDS

HOSTNAME = "kubernetes.io/hostname"
GATED = {"schedulingGates": [{"name": "gangway.dev/gang"}]}
URGENT = {"priorityClassName": "urgent"}
# Longer than any wait, so that no test passes by a gang's timeout, and none fails by it on a slow machine.
_NO_TIMEOUT = {"gangs": {"timeoutSeconds": 600}}


def urgent_class(name="urgent", **fields):
    meta = {"name": name}
    return {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": meta, "value": 100, **fields}


def pod_term(kind, labels, key=HOSTNAME):
    """A required `podAffinity` or `podAntiAffinity`."""
    term = {"labelSelector": {"matchLabels": labels}, "topologyKey": key}
    return {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class Stage(Cluster):
    def __init__(self, plane):
        super().__init__(plane)
        self._served = self._names = self._our_scheduler = None
        self._roles, self._rules = [], []
        self._deadline = math.inf

    def serve(self, config=None, proxied=True):
        """Start what does not run yet in this way."""
        names = (config or {}).get("schedulerNames")
        if not (self._our_scheduler and self._our_scheduler.running and names == self._names):
            if self._our_scheduler:
                self._our_scheduler.kill()
            self._names, self._our_scheduler = names, self.start_scheduler(self.scheduler_config(names), wait=False)
        if not (self.gangway and self.gangway.running and self._served == (config, proxied)):
            if self.gangway:
                self.gangway.kill()
            made = len(self.api.created)
            self.start_gangway(merged(_NO_TIMEOUT, config or {}), proxied=proxied)
            self._served = (config, proxied)
            self._roles += self.api.created[made:]
            del self.api.created[made:]
        self.scheduler = self._our_scheduler
        self.scheduler.wait_ready()
        self.wait_until(lambda: self.gangway.metric("gangway_leader"), "Gangway acts")

    def clear(self):
        for rule in self._rules:
            rule.lift()
        ours = [self._our_scheduler, self.gangway]
        for process in self.processes:
            if process not in ours:
                process.kill()
        self.processes = ours
        self.empty()
        if self.gangway.running:
            try:
                self.wait_until(lambda: not self.gangway.get("/api/v1/nodes")["items"], "Gangway knows no node")
                self.wait_idle()
                assert "Traceback" not in self.gangway.log(), self.gangway.log()
            except (AssertionError, TimeoutError):
                self.gangway.kill()  # so that the next test does not fail too
                raise
            # The next test would get no room booked ahead, or its pods the rest that is due to victims' successors.
            if self.gangway.metric("gangway_namespaces_paused") or self.evictions():
                self.gangway.kill()
        self.proxy.requests.clear()

    def strike(self):
        self.api.created += self._roles
        self.empty()

    def ahead_of_timer(self, arrange):
        """Returns `arrange(seconds)`, which sets a timer of Gangway's and must be done before that fires.

        If the machine is too slow for that, it starts again on an empty cluster, with a longer timer.
        """
        for seconds in (3, 12):
            self._deadline = time.monotonic() + seconds - 1  # timestamps have whole seconds
            with contextlib.suppress(TimeoutError):
                try:
                    arranged = arrange(seconds)
                    if time.monotonic() < self._deadline:
                        return arranged
                finally:
                    self._deadline = math.inf
            self.clear()
            self.serve(*self._served)
        return arrange(PATIENCE_SECONDS - 10)

    def wait_until(self, condition, what, timeout=PATIENCE_SECONDS):
        __tracebackhide__ = True
        return super().wait_until(condition, what, min(timeout, self._deadline - time.monotonic()))

    def play_until(self, condition, what, dead=()):
        """Wait, while the kubelets of all but the `dead` nodes do their work."""
        __tracebackhide__ = True
        return self.wait_until(lambda: self.kubelet.take_turn(dead) or condition(), what)

    def restart_gangway(self):
        self.gangway.kill()
        self.gangway.start()

    def inject(self, *arguments, **options):
        """As Proxy.inject, until the end of the test."""
        self._rules.append(rule := self.proxy.inject(*arguments, **options))
        return rule

    def deny(self, subresource, name, probe):
        """An admission policy against one pod's `binding` or `eviction`. Returns once it denies the body `probe`."""
        if self.plane.minor < 30:
            pytest.skip("admission policies are off by default before 1.30")
        resources = [f"pods/{subresource}"]
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": resources}
        check = {"expression": f"request.name != '{name}'", "message": "not this pod"}
        for kind, spec in {
            "ValidatingAdmissionPolicy": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
            "ValidatingAdmissionPolicyBinding": {"policyName": "bar", "validationActions": ["Deny"]},
        }.items():
            version = "admissionregistration.k8s.io/v1"
            self.api.create({"apiVersion": version, "kind": kind, "metadata": {"name": "bar"}, "spec": spec})

        def is_denied():
            path = f"/api/v1/namespaces/default/pods/{name}/{subresource}?dryRun=All"
            try:
                self.api.request("POST", path, {"metadata": {"name": name}, **probe})
            except ApiError as error:
                return "not this pod" in str(error)

        self.wait_until(is_denied, "the policy applies")

    def add_nodes(self, *nodes, **gpus):
        """`n1=4` is a node with 4 GPUs. Returns once Gangway has seen them."""
        names = {raw["metadata"]["name"] for raw in self.api.create_all([*nodes, *map(node, gpus, gpus.values())])}
        self.wait_until(lambda: names <= self.devices().keys(), "Gangway has the nodes")

    def add_members(self, group, numbers, gpus=1, **options):
        """Members of the gang `a` are named a0, a1..."""
        names = [f"{group}{number}" for number in numbers]
        self.api.create_all(pod(name, gpus, group=group, **options) for name in names)
        return names

    def submit(self, name, minimum, gpus=1, *, pods=None, group=None, **options):
        """A PodGroup, with the arguments in `group`, and its pods. Returns their names."""
        self.api.create(pod_group(name, minimum, **group or {}))
        return self.add_members(name, range(minimum if pods is None else pods), gpus, **options)

    def run(self, name, minimum, gpus=1, **options):
        """Submit a gang, and see it running and recorded as started."""
        members = self.submit(name, minimum, gpus, **options)
        self.wait_bound(*members)
        self.kubelet.run(*members)
        self.wait_until(lambda: self.annotation(name, "started"), f"{name} is recorded as started")
        return members

    def occupy(self, node_name, count=1, gpus=1, **options):
        """Running pods outside any gang, named after their node. Returns once Gangway counts them."""
        names, before = [f"on-{node_name}-{number}" for number in range(count)], self.used(node_name)
        self.api.create_all(pod(name, gpus, nodeName=node_name, **options) for name in names)
        self.kubelet.run(*names)
        self.wait_until(lambda: self.used(node_name) == before + count * gpus, "Gangway counts the pods")
        return names

    def hold(self, name, size, gpus=1, **group):
        """A gang stopped just short of its commit: the write that ungates its last member hangs.

        Returns the members, and the rule to lift.
        """
        rule = self.inject(faults.stall, "PATCH", f"/pods/{name}{size - 1}$", times=None)
        members = self.submit(name, size, gpus, pods=0, group=group)
        members += self.add_members(name, [size - 1], gpus, **GATED)
        members = self.add_members(name, range(size - 1), gpus) + members
        self.wait_gang(name, state="Reserved", held=size - 1)
        return members, rule

    def delete(self, *names):
        self.api.in_parallel(lambda name: self.api.delete("pods", name), names)

    def gang(self, name):
        return self.gangway.get(f"/api/v1/gangs/default/{name}") or {}

    def wait_gang(self, name, **fields):
        __tracebackhide__ = True

        def matches():
            report = self.gang(name)
            assert fields.items() <= report.items(), report
            return report

        return self.wait_until(matches, f"gang {name} has {fields}")

    def wait_reason(self, name, code, text=""):
        __tracebackhide__ = True

        def matches():
            report = self.gang(name)
            reason = report.get("reason")
            assert reason and reason["code"] == code and text in reason["text"], report
            return reason

        return self.wait_until(matches, f"gang {name} waits with {code} {text!r}")

    def wait_status(self, name, resource="podgroups", **fields):
        __tracebackhide__ = True

        def matches():
            status = self.api.get(resource, name).get("status", {})
            assert {field: status.get(field, 0) for field in fields} == fields, status
            return True

        self.wait_until(matches, f"{name} has the status {fields}")

    def wait_event(self, name, reason, text="", resource="podgroups"):
        """Returns the event's message."""
        __tracebackhide__ = True

        def recorded():
            events = self.events_of(name, resource)
            messages = [message for why, message in events if why == reason and text in message]
            assert messages, events
            return messages[0]

        return self.wait_until(recorded, f"{name} has a {reason} event with {text!r}")

    def events_of(self, name, resource="podgroups"):
        uid = self.api.get(resource, name)["metadata"]["uid"]
        return [(each["reason"], each["message"]) for each in self.events(name) if each["involvedObject"]["uid"] == uid]

    def annotation(self, name, key):
        """One of the JSON annotations that Gangway puts on a PodGroup."""
        text = self.api.get("podgroups", name)["metadata"].get("annotations", {}).get(f"gangway.dev/{key}")
        return text and orjson.loads(text)

    def wait_idle(self):
        """No room is set aside, and no bind call is open."""
        __tracebackhide__ = True
        metric = self.gangway.metric
        self.wait_until(lambda: not metric("gangway_holds") and not metric("gangway_open_binds"), "nothing is held")

    def wait_unschedulable(self, *names):
        """The pods look as an autoscaler needs them to."""
        __tracebackhide__ = True

        def marked():
            for name in names:
                status = self.api.get("pods", name)["status"]
                assert [each.get("reason") for each in status.get("conditions", ())] == ["Unschedulable"], status
                assert not status.get("nominatedNodeName"), status
            return True

        self.wait_until(marked, f"{names} are Unschedulable, with no nomination")

    def stays_unbound(self, *names):
        __tracebackhide__ = True
        self.stays(lambda: not self.placements().keys() & set(names), f"{names} are unbound", 0.4)

    def spread_of(self, group):
        """The gang's bound members on each node."""
        return Counter(self.placements(labels=f"{GROUP_LABEL}={group}").values())

    def devices(self):
        return {each["name"]: each["devices"] for each in self.gangway.get("/api/v1/nodes")["items"]}

    def used(self, node_name):
        return sum(each["used"] for each in self.devices()[node_name].values())

    def evictions(self):
        """The pods that Gangway asked to evict, once for each request."""
        return sorted(each.path.split("/")[-2] for each in self.proxy.seen("POST", "/eviction$"))

    def terminating(self):
        return sorted(
            raw["metadata"]["name"] for raw in self.api.list("pods") if "deletionTimestamp" in raw["metadata"]
        )
