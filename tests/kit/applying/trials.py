"""Holds `fit` and `why` to what a real control plane does with a manifest."""

import time
from collections import Counter
from dataclasses import dataclass, field

import orjson

from tests.kit.applying.asking import Asker
from tests.kit.applying.manifests import RandomManifests
from tests.kit.applying.outcome import CONTROLLERS, Applier
from tests.kit.differential.loading import loaded, unload
from tests.kit.differential.pods import as_yaml
from tests.kit.harness import wait_until
from tests.kit.reference.objects import name_of, namespace_of

# With these `why` says that it found no cause.
_NO_CAUSE = ("Starting", "SchedulerRefused", "SchedulerSilent", "Undetermined", "SlotNotOffered", "TimedOut")
_CATCH_UP_SECONDS = 0.25  # for the caches of admission, the controllers and the scheduler


@dataclass
class Tally:
    counts: Counter = field(default_factory=Counter)
    codes: Counter = field(default_factory=Counter)  # `fit`'s, by workload
    disagreements: list = field(default_factory=list)  # a line, and an account as YAML


class Trials:
    def __init__(self, cluster, live):
        self._api, self._asker = cluster.api, Asker(cluster, live)
        self._applier = Applier(cluster)
        self.tally = Tally()
        controllers = cluster.start_controllers(CONTROLLERS, wait=False)
        cluster.start()
        controllers.wait_ready()

    def run(self, seed, workloads=None):
        """One cluster. Some of the workloads that start whole stay, for those that follow to meet."""
        draw, api, staying = RandomManifests(seed), self._api, []
        with loaded(api, draw.objects), loaded(api, draw.policies):
            try:
                wait_until(self._quotas_are_counted, "the quotas have a status")
                time.sleep(_CATCH_UP_SECONDS)
                self._asker.note_new_cluster()
                limited = {namespace_of(each) for each in draw.policies if each["kind"] == "ResourceQuota"}
                for number, manifest in enumerate(draw.manifests[:workloads]):
                    staying.append(manifest)
                    outcome = self._try(manifest, draw)
                    if len(outcome.bound) < manifest.size or number % 2:
                        self._applier.remove(staying.pop())
                        if outcome.pods and namespace_of(manifest.workload) in limited:
                            time.sleep(_CATCH_UP_SECONDS)
            finally:
                for manifest in staying:
                    self._applier.remove(manifest)
                unload(api, self._applier.made_volumes)
                self._applier.made_volumes.clear()
                for namespace in {namespace_of(manifest.workload) for manifest in draw.manifests}:
                    for kind in ("persistentvolumeclaims", "controllerrevisions", "events"):
                        api.delete(kind, None, namespace)

    def _quotas_are_counted(self):
        return all("used" in quota["status"] for quota in self._api.list("resourcequotas"))

    def _try(self, manifest, draw):
        ask = self._asker.ask
        forecast = ask("fit", "--filename=-", stdin=orjson.dumps(manifest.objects))
        outcome = self._applier.apply(manifest)
        whys = ask("why", f"--namespace={namespace_of(manifest.workload)}")["items"] if outcome.pods else []
        if len(outcome.bound) < len(outcome.pods):
            outcome = outcome._replace(pods=self._applier.pods(manifest))  # as late as `why` saw them
        (item,) = forecast["items"]
        code = (item["reason"] or {}).get("code", "")
        counts = self.tally.counts
        counts.update(workloads=1, pods=manifest.size, made=len(outcome.pods), bound=len(outcome.bound))
        counts.update(gangs=bool(manifest.minimum), unsettled=not outcome.settled)
        self.tally.codes[code or "starts"] += 1
        faults = [*_of_fit(manifest, outcome, item, code), *_of_why(outcome, whys)]
        if faults:
            line = f"{name_of(manifest.workload)}: {'; '.join(faults)}"
            said = [item, outcome.refusal, *(pod["status"].get("conditions") for pod in outcome.pods), *whys]
            said.append({name_of(pod): pod["spec"].get("nodeName") for pod in outcome.pods})
            account = "".join(f"# {each}\n" for each in (line, *said)) + as_yaml([*manifest.objects, *draw.policies])
            self.tally.disagreements.append((line, account))
        return outcome


def _of_fit(manifest, outcome, item, code):
    bound = len(outcome.bound)
    started = bound >= (manifest.minimum or manifest.size)
    if code == "Undetermined":  # it says that this is up to the scheduler's choice of nodes
        return
    if item["starts"] != started:
        yield f"fit says {code or 'it starts'}, and {bound} of {manifest.size} pods were bound"
    elif code == "CreateRefused" and not outcome.refusal and len(outcome.pods) == manifest.size:
        yield "fit says CreateRefused, and nothing was refused"
    elif outcome.refusal and not outcome.pods and code != "CreateRefused":
        yield f"fit says {code}, and no pod was made"


def _of_why(outcome, whys):
    codes = {name: each["reason"]["code"] for each in whys for name in each["pods"]}
    for pod in outcome.pods:
        name, node = name_of(pod), pod["spec"].get("nodeName")
        if (name in codes) == bool(node) or codes.get(name) in _NO_CAUSE:
            yield f"why says {codes.get(name, 'nothing')} of {name}, which {'is bound' if node else 'waits'}"
