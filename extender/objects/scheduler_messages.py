"""Reads the scheduler's message on a pod that it could not place."""

import re
from dataclasses import replace

from extender.objects.reasons import Code, Reason


def quoting(reason: Reason, message: str | None) -> Reason:
    words = own_words(message)
    return replace(reason, text=f'{reason.text}; it says "{words}"').noting(schedulerSays=words) if words else reason


def own_words(message: str | None) -> str:
    """Its reasons, without ours and without the counts of nodes, so that quoting them does not change them."""
    tallies = (message or "").partition(". preemption:")[0].partition("nodes are available: ")[2].removesuffix(".")
    reasons = re.split(r"(?:^|, )\d+ ", tallies)
    ours = (*Code,)
    return "; ".join(dict.fromkeys(each for each in reasons if each and not each.startswith(ours)))
