import subprocess
import sys

import pytest

from extender.dra.cel import DeviceSelector, Unsupported
from extender.dra.slices import parse_slice

DRIVER = "gpu.nvidia.com"


def h100(uuid="GPU-1", index=2):
    attributes = {
        "type": {"string": "gpu"},
        "index": {"int": index},
        "uuid": {"string": uuid},
        "productName": {"string": "NVIDIA H100 80GB HBM3"},
        "cudaComputeCapability": {"version": "9.0.0"},
        "driverVersion": {"version": "580.1.0-rc.10"},
        "resource.kubernetes.io/pcieRoot": {"string": "pci0000:00"},
    }
    device = {"name": "gpu-2", "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}}
    spec = {"driver": DRIVER, "pool": {"name": "n1"}, "nodeName": "n1", "devices": [device]}
    return parse_slice({"spec": spec}).devices[0]


def selector(expression):
    for short, field in (("$A", "attributes"), ("$C", "capacity")):
        expression = expression.replace(short, f"device.{field}['{DRIVER}']")
    return DeviceSelector(expression)


VERDICTS = {
    "$C.memory.compareTo(quantity('40Gi')) >= 0": True,
    "$C.memory == quantity('81920Mi')": True,
    "$C.memory.isGreaterThan(quantity('80Gi'))": False,
    "$C.memory.isLessThan(quantity('80.5Gi'))": True,
    "$A.cudaComputeCapability.isGreaterThan(semver('8.10.0'))": True,
    "$A.cudaComputeCapability.major() == 9": True,
    "$A.driverVersion.isLessThan(semver('580.1.0'))": True,
    "$A.driverVersion.isGreaterThan(semver('580.1.0-rc.9'))": True,
    "$A.productName.lowerAscii().matches('^.*h100.*$')": True,
    "cel.bind(g, $A, g.type == 'gpu' && g.index < 4)": True,
    "$A.?profile.orValue('none') == 'none'": True,
    "has($A.profile)": False,
    "has(device.attributes['x.example.com'].y)": False,
    "device.attributes['resource.kubernetes.io'].pcieRoot == 'pci0000:00'": True,
    "device.driver == 'gpu.nvidia.com' && !device.allowMultipleAllocations": True,
    "$A.profile == '1g.5gb'": "no such key: profile",
    "$A.profile == '1g.5gb' && false": False,
}


@pytest.mark.parametrize(("expression", "verdict"), VERDICTS.items())
def test_a_selector_answers_as_kubernetes_does(expression, verdict):
    assert selector(expression).verdict(h100()) == verdict


def test_devices_that_differ_only_in_what_is_not_named_are_evaluated_once():
    by_index = selector("$A.index < 4")
    verdicts = [by_index.verdict(h100(f"GPU-{number}", number % 8)) for number in range(80)]
    assert (verdicts, by_index.evaluations) == (([True] * 4 + [False] * 4) * 10, 8)


@pytest.mark.parametrize("expression", ["$A['uu' + 'id'] == 'GPU-1'", "$A.exists(name, $A[name] == 'GPU-1')"])
def test_an_attribute_that_is_read_without_its_name_still_tells_devices_apart(expression):
    by_uuid = selector(expression)
    assert [by_uuid.verdict(h100(uuid)) for uuid in ("GPU-1", "GPU-2")] == [True, False]


def test_a_function_that_is_not_supplied_gives_no_verdict():
    with pytest.raises(Unsupported):
        selector("url('https://example.com').getHost() == 'example.com'").verdict(h100())


def test_a_cluster_with_no_slices_does_not_import_the_library():
    program = """
import sys
import extender.cli.serve
from tests.kit.dra.objects import device_class
from tests.kit.model import Model
model = Model(n1=2)
model.add(device_class())
model.gang("a", [1, 1])
print(len(model.bound()), "cel_expr_python" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["2", "False"]
