"""A judged cluster with devices, in the terms that scenarios are written in."""

from extender.engine.reports.nodes import node_report
from extender.memory.objects import node, pod_group
from extender.objects import kinds
from tests.kit.dra import objects
from tests.kit.dra.objects import CARDS, CHANNELS, FINALIZER, GPUS, NICS, PARTS, claim, pod, request, template
from tests.kit.model import Model
from tests.kit.model.devices import Devices
from tests.kit.model.filters import ReferenceFilters
from tests.kit.model.spin_guard import SpinGuard
from tests.kit.reference.allocator import results_of
from tests.kit.storm.findings import Findings
from tests.kit.storm.judges.panel import Panel

UNTIL_FREED = 5  # seconds, well under a gang's timeout


def _of_devices(name):
    return property(lambda rig: getattr(rig.devices, name), lambda rig, value: setattr(rig.devices, name, value))


class Rig(Model):
    """`n1=8` is a node with a slice of 8 GPUs. The template `gpus-2` asks for two, and `channel` for a channel."""

    skipped, controller_delay, late_binds = map(_of_devices, ("skipped", "controller_delay", "late_binds"))

    def __init__(self, config=None, **nodes):
        super().__init__(config)
        for part in (SpinGuard, ReferenceFilters, Devices):
            self.plug(part(self))
        Panel(self, Findings(stop_at=lambda finding: True))
        self.add(
            *map(objects.device_class, (GPUS, CARDS, CHANNELS, NICS, PARTS)), template("channel", request(1, CHANNELS))
        )
        self.add(*(template(f"gpus-{count}", request(count)) for count in range(1, 9)))
        for name, count in nodes.items():
            self.add(node(name), *([objects.gpu_slice(name, count)] if count else []))

    def submit(self, name, size, *templates, minimum=None, group=None, **options):
        """A gang of like members, named a1, a2, ..."""
        members = (pod(f"{name}{number}", *templates, group=name, **options) for number in range(1, size + 1))
        self.add(pod_group(name, minimum or size, **(group or {})), *members)
        self.advance(1)

    def start(self, name, *templates, **options):
        """A lone pod."""
        self.add(pod(name, *templates, **options))
        self.advance(1)

    def allocate(self, name, host, *indices, finalizers=(FINALIZER,)):
        """A claim that is allocated, and reserved for nobody."""
        raw = claim(name, request(len(indices))) | {"status": {"allocation": objects.allocation(host, *indices)}}
        raw["metadata"]["finalizers"] = list(finalizers)
        self.api.create(kinds.RESOURCE_CLAIMS, raw)

    def hold(self, name, size, *templates, **options):
        """A gang stopped just short of its commit: the scheduler does not get to its last member."""
        self.skipped.add(f"{name}{size}")
        self.submit(name, size, *templates, **options)
        assert len(self.calls) == size - 1, self.report(name)

    def resume(self):
        self.devices.skip_none()
        self.advance(UNTIL_FREED)

    def free(self, host, device_class=GPUS):
        return self.counted(host, device_class)["free"]

    def allocated(self):
        """The devices that the API server has as given out, once for each claim, such as `n1/gpu-0`."""
        claims = self.api.objects(kinds.RESOURCE_CLAIMS)
        return sorted(f"{each['pool']}/{each['device']}" for raw in claims for each in results_of(raw))

    def counted(self, node, device_class=GPUS):
        """What Gangway says of a node's devices, by state."""
        return node_report(self.engine, node)["devices"][f"dra/{device_class}"]
