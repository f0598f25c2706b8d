"""Which pods the chart's admission policy gates. An end-to-end test holds this and the policy's CEL together."""

from extender.cluster.state import Cluster
from extender.config import Config
from extender.gangs.grouping import gang_key
from extender.objects.gate_switch import GateSwitch, switch_key
from extender.objects.pods import Pod


def switch_of(config: Config, cluster: Cluster) -> GateSwitch | None:
    return cluster.gate_switches.get(switch_key(config.gate.installation)) if config.gate.policy else None


def is_for_the_gate(pod: Pod, config: Config) -> bool:
    """Whether the policy gates such a pod, if it is created while its namespace is listed."""
    if pod.scheduler not in config.scheduler_names or pod.node or pod.gates:
        return False
    return pod.wants_devices or gang_key(pod) is not None or (pod.owner is not None and pod.owner.kind == "Job")
