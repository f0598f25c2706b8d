"""Joins node autoscalers to the engine."""

from extender.engine.autoscaling.asks import Asks
from extender.engine.autoscaling.more_nodes import MoreNodes
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.autoscaling.showing import Showing
from extender.engine.core import Core
from extender.objects import kinds


def register(core: Core) -> None:
    """Also in mode off, since what an earlier process left on pods has to be taken off."""
    env, hooks = core.env, core.hooks
    showing = Showing(env, core.nominator)
    asks = Asks(env, core.booker, core.admission, core.nominator, Provisioner(env), showing)
    if core.config.autoscaling.mode != "off":
        hooks.remedies.append(MoreNodes(env, asks).propose)
        hooks.waits.append(asks.act)
        hooks.waiter_left.append(showing.remove)
        hooks.room_opened.append(showing.review_soon)
        for kind in (kinds.NODES, kinds.RESOURCE_SLICES, kinds.CSI_NODES):
            hooks.object_changed[kind].append(asks.nodes_changed)
    hooks.pod_changed.append(asks.pod_changed)
    hooks.activated.append(asks.review_soon)
    hooks.reset += (asks.reset, showing.reset)
    for kind in kinds.PROVISIONING_KINDS:
        hooks.object_changed[kind].append(asks.review_soon)
