"""NodePorts: a host port serves one pod on each node."""

from collections.abc import Iterable

from extender.cluster.scenario import Occupants, Scenario
from extender.cluster.state import Cluster
from extender.objects.constraints import HostPort
from extender.objects.pods import Pod
from extender.objects.reasons import Code, Reason
from extender.objects.remedies import ADD_NODES, any_of, by_owner
from extender.objects.selectors import NODE_NAME
from extender.objects.shapes import Demand, Shape
from extender.rules.apart import Mark, Repulsion
from extender.rules.versions import SIDECAR_PORTS_COUNT_FROM, minor

_TAKEN = Reason(Code.HOST_PORT_TAKEN, "a host port that the pod needs is taken", remedy="Use another host port.")


class NodePorts(Repulsion):
    among_members = Reason(
        Code.HOST_PORT_TAKEN,
        "host ports keep members apart, and too few nodes are left",
        remedy=any_of(ADD_NODES, by_owner("do without the host port")),
    )

    def crowds(self, shape: Shape, scenario: Scenario) -> Iterable[tuple[Occupants, str, Reason]]:
        return ((scenario.using(port), NODE_NAME, _TAKEN) for port in _wanted(shape, scenario.cluster))

    def marks(self, shape: Shape, demand: Demand, cluster: Cluster) -> tuple[set[Mark], set[Mark]]:
        ports = [port._replace(of_sidecar=False) for port in _wanted(shape, cluster)]
        # A port on all addresses collides with that port on any; "*" marks that some address has it.
        leaves = {used for port in ports for used in (port, port._replace(address="*"))}
        avoids = {
            port._replace(address=address)
            for port in ports
            for address in ((port.address, "") if port.address else ("*",))
        }
        return {(port, NODE_NAME) for port in leaves}, {(port, NODE_NAME) for port in avoids}

    def doubt(self, shape: Shape, scenario: Scenario) -> str | None:
        if minor(scenario.cluster) != SIDECAR_PORTS_COUNT_FROM:
            return None
        in_use = [each for each in scenario.cluster.ledger.neighbours.using if isinstance(each, HostPort)]
        for port in shape.constraints.ports:
            if port.of_sidecar or any(used.of_sidecar and port.collides(used) for used in in_use):
                return "a host port that a sidecar uses, which only later patch releases of this scheduler count"
        return None

    def clashes(self, shape: Shape, pod: Pod, cluster: Cluster) -> Iterable[str]:
        return (NODE_NAME for port in _wanted(shape, cluster) if any(map(port.collides, pod.constraints.ports)))


class _BlindToSidecars(HostPort):
    def collides(self, other: object) -> bool:
        return isinstance(other, HostPort) and not other.of_sidecar and super().collides(other)


def _wanted(shape: Shape, cluster: Cluster) -> Iterable[HostPort]:
    ports = shape.constraints.ports
    if minor(cluster) >= SIDECAR_PORTS_COUNT_FROM:
        return ports
    return (_BlindToSidecars(*port) for port in ports if not port.of_sidecar)
