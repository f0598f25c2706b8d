"""Tries a random gang's pods on the bare scheduler. If that places them all, Gangway must start the gang."""

import contextlib
import copy
import time
from dataclasses import dataclass

from tests.kit.differential.in_memory import random_gang
from tests.kit.differential.loading import load, loaded, unload
from tests.kit.differential.pods import as_yaml
from tests.kit.differential.provisioner import bind_claims
from tests.kit.generator import RandomCluster, traits_for
from tests.kit.generator.dice import raw
from tests.kit.harness import wait_until
from tests.kit.reference import sequences, storage
from tests.kit.reference.objects import dig, name_of, namespace_of

BARE, GATE, GROUP_LABEL = "bare", "gangway.dev/gang", "scheduling.x-k8s.io/pod-group"
PATIENCE_SECONDS = 10
_SLEEPS_THROUGH_A_WAKE_FROM = 32


@dataclass
class Trial:
    seed: int
    gated: bool
    seconds: float | None  # until every member was bound. None if they never were
    account: str = ""  # of a failure: what each party said, and the objects
    needs_the_gate: bool = False  # Gangway says so, and on this version nothing else makes the scheduler try a member

    def __str__(self):
        return f"seed {self.seed} {'with' if self.gated else 'without'} the gate"


class GangTrials:
    def __init__(self, cluster, patience=PATIENCE_SECONDS):
        """A gang's timeout is longer than `patience`, so one that starts in time has had no timeout."""
        self._cluster, self._api, self._patience = cluster, cluster.api, patience
        config = cluster.scheduler_config()
        bare = {key: value for key, value in config.items() if key != "extenders"}
        # The same scheduler cannot serve both, because extenders belong to all its profiles.
        scheduler = cluster.start_scheduler(bare | {"profiles": [{"schedulerName": BARE}]}, wait=False)
        cluster.start()
        scheduler.wait_ready()

    def run(self, seed, gates=(True, False), traits=None):
        """A Trial for each of `gates`, or none if the bare scheduler cannot place the pods."""
        minor = self._cluster.plane.minor
        traits = traits or traits_for(minor)
        if not sequences.find(*random_gang(seed, traits), minor):  # far quicker than trying
            return []
        draw = RandomCluster(seed, traits)
        members = draw.gang("job")
        # Scheduling changes these, so each attempt gets its own.
        changing = [each for each in draw.objects if _changes(each, members)]
        with loaded(self._api, [each for each in draw.objects if each not in changing]):
            placed = self._place_bare(members, changing)
            trials = [self._start_gang(seed, gated, members, changing) for gated in gates if placed]
        for trial in trials:
            if trial.seconds is None:
                told = f"# {trial}\n# the bare scheduler placed {placed}\n{trial.account}"
                trial.account = told + as_yaml([*members, *draw.objects])
        return trials

    def _place_bare(self, members, changing):
        """One pod at a time, and the refused ones again while that helps: so there is no backoff to wait out."""
        pods, placed = [_with(pod, {"schedulerName": BARE}) for pod in members], {}
        with self._storage(changing, members) as provision:
            try:
                waiting = pods
                while waiting:
                    for pod in waiting:
                        if node := self._place_one(pod, changing, provision):
                            placed[name_of(pod)] = node
                    if all(name_of(pod) not in placed for pod in waiting):
                        return None
                    waiting = [pod for pod in waiting if name_of(pod) not in placed]
                return placed
            finally:
                unload(self._api, [*pods, *(each for each in changing if _is_ephemeral_claim(each, pods))])

    def _place_one(self, pod, changing, provision):
        own = [each for each in changing if _is_ephemeral_claim(each, [pod])]
        # Gated until its claims exist, or the scheduler's first word would be that they do not.
        load(self._api, [_with(pod, {"schedulingGates": [{"name": GATE}]}) if own else pod, *own])
        if own:
            self._api.patch("pods", name_of(pod), {"spec": {"schedulingGates": None}}, namespace_of(pod))

        def tried():
            provision()
            now = self._api.get("pods", name_of(pod), namespace_of(pod))
            reasons = {each.get("reason") for each in now["status"].get("conditions", ())} - {"SchedulingGated"}
            return now if reasons else None

        # A claim that is promised to a volume of the wrong kind is never bound, and the scheduler waits for minutes.
        with contextlib.suppress(TimeoutError):
            if node := wait_until(tried, f"{name_of(pod)} has been tried", self._patience)["spec"].get("nodeName"):
                return node
        unload(self._api, [pod, *own])
        return None

    def _start_gang(self, seed, gated, members, changing):
        name, namespace = f"gang-{seed}-{'gated' if gated else 'ungated'}", namespace_of(members[0])
        spec = {"minMember": len(members), "scheduleTimeoutSeconds": round(2 * self._patience)}
        group = raw("scheduling.x-k8s.io/v1alpha1", "PodGroup", name, {"namespace": namespace}, spec=spec)
        gates = {"schedulingGates": [{"name": GATE}]} if gated else {}
        pods = [_with(pod, gates, {GROUP_LABEL: name}) for pod in members]
        own = [each for each in changing if _is_ephemeral_claim(each, members)]
        with self._storage(changing, members) as provision, loaded(self._api, [group, *pods, *own]):

            def started():
                provision()
                return len(self._cluster.placements(namespace, f"{GROUP_LABEL}={name}")) == len(pods)

            began = time.monotonic()
            try:
                wait_until(started, f"{name} starts", self._patience)
            except TimeoutError:
                said = " ".join(event["reason"] for event in self._cluster.events(name, namespace))
                asleep = not gated and self._cluster.plane.minor >= _SLEEPS_THROUGH_A_WAKE_FROM
                account = self._account(name, namespace, pods)
                return Trial(seed, gated, None, account, asleep and "SiblingAffinity" in said + account)
            return Trial(seed, gated, time.monotonic() - began)

    @contextlib.contextmanager
    def _storage(self, changing, members):
        """Loads all but the claims that need their pod first. Yields the function that keeps claims moving."""
        claims, made = [each for each in changing if each["kind"] == "PersistentVolumeClaim"], []
        unbound = [each for each in claims if not each["spec"].get("volumeName")]
        with loaded(self._api, [each for each in changing if not _is_ephemeral_claim(each, members)]):
            try:
                yield lambda: made.extend(bind_claims(self._api, unbound) if unbound else ())
            finally:
                unload(self._api, made)

    def _account(self, name, namespace, pods):
        report = self._cluster.gangway.get(f"/api/v1/gangs/{namespace}/{name}") or {}
        lines = [
            f"Gangway says {report.get('state')}, {dig(report, 'reason', 'code')}: {dig(report, 'reason', 'text')}"
        ]
        lines += [f"{name_of(pod)}: {self._cluster.refusal(name_of(pod), namespace)}" for pod in pods]
        return "".join(f"# {line}\n" for line in lines)


def _with(pod, spec, labels=None):
    pod = copy.deepcopy(pod)
    pod["spec"] |= spec
    pod["metadata"]["labels"] |= labels or {}
    return pod


def _is_ephemeral_claim(each, pods):
    return each["kind"] == "PersistentVolumeClaim" and any(name_of(each) in storage.ephemeral_claims(p) for p in pods)


def _changes(each, members):
    if each["kind"] == "ResourceClaim":
        return "status" not in each
    if each["kind"] == "PersistentVolume":
        return "local" in each["spec"]
    is_unbound = each["kind"] == "PersistentVolumeClaim" and not each["spec"].get("volumeName")
    is_named = any(name_of(each) in storage.named_claims(pod) for pod in members)
    return (is_unbound and is_named) or _is_ephemeral_claim(each, members)
