"""Joins node autoscalers to the engine."""

from extender.engine.autoscaling.asks import Asks
from extender.engine.autoscaling.more_nodes import MoreNodes
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.core import Core
from extender.objects import kinds


def register(core: Core) -> None:
    """Also in mode off, since what an earlier process left on pods has to be taken off."""
    env, hooks = core.env, core.hooks
    asks = Asks(env, core.booker, core.admission, core.nominator, Provisioner(env))
    if core.config.autoscaling.mode != "off":
        hooks.remedies.append(MoreNodes(env, asks).propose)
        hooks.waits.append(asks.act)
        for kind in (kinds.NODES, kinds.RESOURCE_SLICES):
            hooks.object_changed[kind].append(asks.nodes_changed)
    hooks.pod_changed.append(asks.pod_changed)
    hooks.activated.append(asks.review_soon)
    hooks.reset.append(asks.reset)
    for kind in kinds.PROVISIONING_KINDS:
        hooks.object_changed[kind].append(asks.review_soon)
