"""SySched: keep pods that use the same system calls together, so that few are exposed to calls they do not need.

With P the pod's calls and H those of the n pods on a node, the exposure is |H - P| for the pod itself, plus
|(H or P) - S| for each resident's set S. Every S lies within H, so that sum is n * |H or P| less the sum of all |S|.
A node is therefore a bit set and two numbers, however many pods it has.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from extender import config
from extender.ledger.nodes import Floats
from extender.objects.kinds import SECCOMP_PROFILES, Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason, some_of
from extender.policies.base import Handle, ScoreRequest
from extender.policies.plugins.node_arrays import NodeArrays
from extender.policies.plugins.plugin import Plugin

ANNOTATION_PART = "seccomp.security.alpha.kubernetes.io"
_ALLOWING = ("SCMP_ACT_ALLOW", "SCMP_ACT_LOG")
_MOST_CALLS = 2048  # Linux has under 500

Named = frozenset[Key] | None
"""The profiles that a pod names."""


class _Profile(NamedTuple):
    calls: int  # a bit for each
    cluster_wide: bool  # as newer releases of the operator define the kind


class SySched(Plugin):
    name = "SySched"
    kinds = (SECCOMP_PROFILES,)

    def __init__(self, handle: Handle, settings: config.SySched) -> None:
        super().__init__(handle)
        self.weight = settings.weight
        self._default = (settings.default_profile_namespace, settings.default_profile_name)
        self._bits: dict[str, int] = {}
        self._profiles: dict[Key, _Profile] = {}
        self._counted: dict[str, tuple[str, Named]] = {}  # by UID
        self._residents: dict[str, Counter[Named]] = {}
        self._calls_of: dict[Named, int] = {}  # as the sheet has them
        self._profiles_changed = False
        self._words = 1
        self._sheet = NodeArrays(self.cluster.nodes)
        self._sheet.declare("calls", np.uint64(0), self._words)
        self._sheet.declare("pods", 0)
        self._sheet.declare("sum of sizes", 0)

    def read_pod(self, raw: Raw) -> Named:
        spec = raw.get("spec") or {}
        annotations = (raw.get("metadata") or {}).get("annotations") or {}
        paths = [path for key, path in annotations.items() if ANNOTATION_PART in key and path.startswith("localhost/")]
        for part in (spec, *(spec.get("containers") or ())):
            profile = (part.get("securityContext") or {}).get("seccompProfile") or {}
            if profile.get("type") == "Localhost" and profile.get("localhostProfile"):
                paths.append(profile["localhostProfile"])
        return _profiles_at(tuple(paths)) if paths else None

    def store(self, kind: Kind, key: Key, raw: Raw) -> None:
        calls = 0
        for rule in raw.get("spec", {}).get("syscalls", ()):
            for call in rule.get("names", ()) if rule.get("action") in _ALLOWING else ():
                if call in self._bits or len(self._bits) < _MOST_CALLS:
                    calls |= 1 << self._bits.setdefault(call, len(self._bits))
        self._profiles[key] = _Profile(calls, cluster_wide=not raw["metadata"].get("namespace"))
        self._words = len(self._bits) // 64 + 1
        self._sheet.declare("calls", np.uint64(0), self._words)
        self._profiles_changed = True

    def discard(self, kind: Kind, key: Key) -> None:
        self._profiles.pop(key, None)
        self._profiles_changed = True

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        before = self._counted.pop(old.uid, None) if old else None
        after = None
        if new and (node := self.cluster.ledger.node_of(new.uid)):
            after = self._counted[new.uid] = (node, self.fact(new))
        if before != after:
            if before:
                self._count(*before, -1)
            if after:
                self._count(*after, 1)

    def score(self, question: ScoreRequest) -> Floats | None:
        own = self._resolve(self.fact(question.pod))
        if not own:
            return None
        self._follow_profiles()
        sheet = self._sheet
        places = sheet.by_row[question.rows]
        others = sheet["calls"].take(places, axis=1) & ~self._as_words(own)[:, np.newaxis]
        foreign = np.bitwise_count(others).sum(axis=0, dtype=np.int64)
        exposure = foreign + sheet["pods"][places] * (own.bit_count() + foreign) - sheet["sum of sizes"][places]
        scores: Floats = 100.0 - 100 * exposure // max(exposure.max(), 1)
        return scores

    def gaps(self, pod: Pod | None) -> Iterator[Reason]:
        remedy = "Create the SeccompProfile, and check that Gangway may list them."
        named = self.fact(pod) if pod else {key for on in self._residents.values() for keys in on for key in keys or ()}
        if missing := ["/".join(key) for key in named or () if self._find(key) is None]:
            text = f"SeccompProfile {some_of(missing)} is named by a pod, but is missing"
            yield self.note(Code.POLICY_DATA_MISSING, text, remedy)
        if not self._resolve(self.fact(pod) if pod else None):
            text = (
                f"the default SeccompProfile {'/'.join(self._default)} is missing or allows nothing; "
                "a pod with no other profile is scored neutrally"
            )
            yield self.note(Code.POLICY_DATA_MISSING, text, remedy)

    def _find(self, key: Key) -> int | None:
        if key in self._profiles:
            return self._profiles[key].calls
        other = self._profiles.get(("default", key[1]))  # where an object without a namespace is filed
        return other.calls if other and other.cluster_wide else None

    def _resolve(self, named: Named) -> int:
        calls = 0
        for key in named or ():
            calls |= self._find(key) or 0
        return calls or self._find(self._default) or 0

    def _follow_profiles(self) -> None:
        """Once for any number of changes, and only for the nodes that they touch."""
        if not self._profiles_changed:
            return
        self._profiles_changed = False
        outdated = {named for named, calls in self._calls_of.items() if self._resolve(named) != calls}
        for named in outdated:
            del self._calls_of[named]
        for node, residents in self._residents.items() if outdated else ():
            if not outdated.isdisjoint(residents):
                self._summarize(node)

    def _count(self, node: str, named: Named, change: int) -> None:
        residents = self._residents.setdefault(node, Counter())
        residents[named] += change
        if not residents[named]:
            del residents[named]
        if residents:
            self._summarize(node)
        else:
            del self._residents[node]
            self._sheet.drop(node)

    def _summarize(self, node: str) -> None:
        union = sizes = 0
        for named, pods in self._residents[node].items():
            if named not in self._calls_of:
                self._calls_of[named] = self._resolve(named)
            union |= self._calls_of[named]
            sizes += pods * self._calls_of[named].bit_count()
        place = self._sheet.place(node)
        self._sheet["calls"][:, place] = self._as_words(union)
        self._sheet["pods"][place] = self._residents[node].total()
        self._sheet["sum of sizes"][place] = sizes

    def _as_words(self, calls: int) -> NDArray[np.uint64]:
        return np.frombuffer(calls.to_bytes(8 * self._words, "little"), np.uint64)


@lru_cache(maxsize=1024)
def _profiles_at(paths: tuple[str, ...]) -> frozenset[Key]:
    """The operator keeps a profile at operator/NAMESPACE/NAME.json."""
    return frozenset((path.parent.name, path.stem) for path in map(PurePosixPath, paths))
