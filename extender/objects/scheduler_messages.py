"""Reads the scheduler's message on a pod that it could not place.

0/3 nodes are available: 1 Too many pods, 2 Insufficient cpu. no new claims to deallocate, preemption: 0/3 nodes
are available: 3 No preemption victims found for incoming pod.
"""

import re
from dataclasses import replace
from functools import lru_cache

from extender.objects.reasons import Code, Reason

_TALLY = "nodes are available: "
_OURS = (*Code,)
# How the filters that Gangway has a rule for begin their reasons, in any version, and what preemption adds.
_KNOWN = re.compile(
    r"Insufficient |Too many pods"
    r"|node\(s\) (were unschedulable|exceed max volume count|did not have enough free storage|unavailable due to )"
    r"|node\(s\) had (untolerated taint|taint|no available (disk|volume zone)|volume node affinity conflict)"
    r"|node\(s\) didn't (have free ports|find available persistent volumes|satisfy existing pods anti-affinity)"
    r"|node\(s\) didn't match (Pod's (node affinity|required features)|PersistentVolume's|the requested node name)"
    r"|node\(s\) didn't match pod (affinity|anti-affinity|topology spread)"
    r"|node\(s\) didn't satisfy plugin\(s\) \[(NodeAffinity|NodeName|VolumeBinding| )+\]"
    r"|node is filtered out by the prefilter|node has pod using PersistentVolumeClaim|\S+ CSI driver is not installed"
    r"|cannot (allocate all claims|schedule extended resource claim|fit resource)|resourceclaim not available"
    r"|No preemption victims|Preemption is not helpful"
)


def quoting(reason: Reason, message: str | None) -> Reason:
    words = own_words(message)
    return replace(reason, text=f'{reason.text}; it says "{words}"').noting(schedulerSays=words) if words else reason


def own_words(message: str | None) -> str:
    """Its reasons, without ours and without the counts of nodes, so that quoting them does not change them."""
    return "; ".join(dict.fromkeys(_reasons((message or "").partition("preemption: ")[0])))


@lru_cache(maxsize=1024)
def unknown_cause(message: str) -> str:
    """The reasons that no rule of ours stands for. Preemption's tally has those that a full node hides."""
    first, _, second = message.partition("preemption: ")
    return "; ".join(dict.fromkeys(each for each in (*_reasons(first), *_reasons(second)) if not _KNOWN.match(each)))


def _reasons(part: str) -> list[str]:
    rest = part.partition(_TALLY)[2].strip()
    tally = rest.rstrip(".") if rest.endswith(".") else rest.rpartition(". ")[0] or rest  # other plugins' words follow
    reasons, in_ours = [], False
    for each in filter(None, re.split(r"(?:^|, )\d+ ", tally)):
        # A text of ours can have a comma and a number in it too.
        in_ours = each.startswith(_OURS) or (in_ours and not each.startswith("node(s) ") and not _KNOWN.match(each))
        reasons += [] if in_ours else [each]
    return reasons
