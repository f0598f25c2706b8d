"""What is wrong with the devices that DRA serves."""

from collections.abc import Iterator

from extender.dra.selectors import NO_LIBRARY
from extender.objects.reasons import Code, Reason, some_of
from extender.objects.words import counted
from extender.rules.versions import SHARES_SPREAD_FROM
from extender.snapshot.replay import Replay


def device_warnings(replay: Replay) -> Iterator[Reason]:
    cluster, dra = replay.cluster, replay.cluster.dra
    if stranded := sorted(f"{namespace}/{name}" for namespace, name in dra.idle):
        yield Reason(
            Code.DEVICES_STRANDED,
            f"no pod uses the devices of {counted(len(stranded), 'resource claim')}: {some_of(stranded)}",
            {"claims": stranded},
            "Gangway frees those of its own pods within seconds; delete any that stays and is not meant to.",
        )
    if twice := ["/".join(device) for device in cluster.ledger.devices.allocated_twice()]:
        yield Reason(
            Code.DEVICE_ALLOCATED_TWICE,
            f"two resource claims have the same device: {some_of(twice)}",
            {"devices": twice},
            "Delete the pods of one of the claims, and let only one scheduler allocate these devices.",
        )
    if unclear := dra.taint_rules.without_selector:
        yield Reason(
            Code.TAINT_RULE_UNCLEAR,
            f"a DeviceTaintRule has no selector, so nobody is evicted for DRA's devices: {some_of(unclear)}",
            {"taintRules": unclear},
            "Give it a deviceSelector, or delete it: schedulers differ on whether it taints all devices or none.",
        )
    if uncounted := sorted(name for name, each in dra.matcher.columns.items() if each.not_modelled == NO_LIBRARY):
        yield Reason(
            Code.DEVICES_NOT_COUNTED,
            f"this installation lacks cel-expr-python, so its commands cannot count {some_of(uncounted)}",
            {"resources": uncounted},
            "Install Gangway with its `cel` extra, or run the command from the image, which has it.",
        )
    if cluster.minor and cluster.minor < SHARES_SPREAD_FROM:
        nodes = [node for node, its in dra.matcher.published.items() if sum(each.shareable for each in its) > 1]
        if nodes:
            yield Reason(
                Code.DEVICE_SHARING_BUG,
                f"kube-scheduler 1.{cluster.minor} can leave a share pending although a node's second device has room",
                {"nodesWithSharedDevices": sorted(nodes)},
                f"Upgrade to 1.{SHARES_SPREAD_FROM}, which mends that.",
            )
