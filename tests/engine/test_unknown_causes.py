"""A later scheduler may refuse nodes for a cause that no rule of ours knows. Then evictions could be for nothing."""

import pytest

from extender.memory.objects import pod
from extender.objects.scheduler_messages import own_words, unknown_cause
from tests.kit.model import Model

NEW = "node(s) didn't have the pod's flux capacitor"
FULL = "0/2 nodes are available: 2 Insufficient nvidia.com/gpu."
HIDDEN = f"{FULL} no new claims to deallocate, preemption: 0/2 nodes are available: 2 {NEW}."


@pytest.mark.parametrize(
    ("message", "words", "unknown"),
    [
        (FULL, "Insufficient nvidia.com/gpu", ""),
        (f"{FULL} still not schedulable", "Insufficient nvidia.com/gpu", ""),
        (
            f"{FULL} preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod.",
            "Insufficient nvidia.com/gpu",
            "",
        ),
        (
            f"{FULL} no new claims to deallocate, preemption: not eligible due to preemptionPolicy=Never.",
            "Insufficient nvidia.com/gpu",
            "",
        ),
        (HIDDEN, "Insufficient nvidia.com/gpu", NEW),
        (f"0/3 nodes are available: 1 Too many pods, 2 {NEW}.", f"Too many pods; {NEW}", NEW),
        (f"0/3 nodes are available: 1 NoRoom: it needs 4, 2 are free, 2 {NEW}.", NEW, NEW),
        (
            "0/3 nodes are available: 3 node(s) had untolerated taint {a: b}.",
            "node(s) had untolerated taint {a: b}",
            "",
        ),
        (
            "0/3 nodes are available: 3 node(s) didn't satisfy plugin(s) [NodeAffinity].",
            "node(s) didn't satisfy plugin(s) [NodeAffinity]",
            "",
        ),
        (
            "0/3 nodes are available: 3 node(s) didn't satisfy plugin(s) [Flux].",
            *["node(s) didn't satisfy plugin(s) [Flux]"] * 2,
        ),
        (
            "0/3 nodes are available: the license is missing. "
            "preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling.",
            *["the license is missing"] * 2,
        ),
        ("pod group is unschedulable", "", ""),
    ],
)
def test_the_schedulers_message_is_read_without_counts_and_asides(message, words, unknown):
    assert (own_words(message), unknown_cause(message)) == (words, unknown)


class NextRelease(Model):
    message = HIDDEN

    def _failed(self, pod, message, **options):
        super()._failed(pod, self.message, **options)


def full(**config):
    model = NextRelease(config, n1=2, n2=2)
    for name in ("n1", "n2"):
        model.run(f"low-{name}", 2, name)
    return model


@pytest.mark.parametrize("is_a_gang", [True, False], ids=["gang", "lone pod"])
def test_nobody_is_evicted_until_the_scheduler_stops_giving_such_a_cause(is_a_gang):
    model = full()
    model.gang("a", [2, 2], priority=9) if is_a_gang else model.add(pod("a1", 2, priority=9))
    model.advance(120)
    assert model.counts["Evict"] == 0 and not model.holds
    told = model.reason("a")["evidence"]["preemption"] if is_a_gang else model.events("NotPreempting")[-1].text
    assert NEW in told

    model.message = FULL
    model.wake()
    model.advance(10)
    assert len(model.bound("a")) == 1 + is_a_gang


def test_a_scheduler_that_does_not_come_to_the_pods_delays_preemption_by_two_seconds():
    model = full()
    model._schedule = lambda pod: None
    model.gang("a", [2, 2], priority=9)
    model.advance(1.9)
    assert model.counts["Evict"] == 0
    model.advance(0.2)
    assert model.counts["Evict"] == 2
