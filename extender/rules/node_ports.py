"""NodePorts: a host port serves one pod on each node."""

from collections.abc import Iterable

from extender.cluster.pods import Pod
from extender.cluster.reasons import Code, Reason
from extender.cluster.scenario import Crowd, Scenario
from extender.cluster.selectors import NODE_NAME
from extender.cluster.shapes import Demand, Shape
from extender.cluster.state import Cluster
from extender.rules.apart import Mark, Repulsion

_TAKEN = Reason(Code.HOST_PORT_TAKEN, "a host port that the pod needs is taken", remedy="Use another host port.")


class NodePorts(Repulsion):
    among_members = Reason(
        Code.HOST_PORT_TAKEN,
        "host ports keep members apart, and too few nodes are left",
        remedy="Add nodes, or do without the host port.",
    )

    def crowds(self, shape: Shape, scenario: Scenario) -> Iterable[tuple[Crowd, str, Reason]]:
        return ((scenario.using(port), NODE_NAME, _TAKEN) for port in shape.constraints.ports)

    def marks(self, shape: Shape, demand: Demand) -> tuple[set[Mark], set[Mark]]:
        ports = shape.constraints.ports
        # A port on all addresses collides with that port on any; "*" marks that some address has it.
        leaves = {used for port in ports for used in (port, port._replace(address="*"))}
        avoids = {
            port._replace(address=address)
            for port in ports
            for address in ((port.address, "") if port.address else ("*",))
        }
        return {(port, NODE_NAME) for port in leaves}, {(port, NODE_NAME) for port in avoids}

    def clashes(self, shape: Shape, pod: Pod, cluster: Cluster) -> Iterable[str]:
        return (NODE_NAME for port in shape.constraints.ports if any(map(port.collides, pod.constraints.ports)))
