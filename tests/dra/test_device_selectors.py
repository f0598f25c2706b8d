import subprocess
import sys

import pytest

from extender.doctor.devices import device_warnings
from extender.dra.selector_text import Unsupported, read_selector
from extender.dra.selectors import Selectors
from extender.dra.slices import parse_slice
from extender.memory.objects import node
from extender.snapshot.replay import Inventory, Replay
from extender.why.room import not_modelled
from tests.explain.rig import snapshot_of
from tests.kit.dra import objects as dra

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


def spelled(expression):
    for short, field in (("$A", "attributes"), ("$C", "capacity")):
        expression = expression.replace(short, f"device.{field}['{DRIVER}']")
    return expression


def verdict_of(expression):
    return Selectors().verdict(spelled(expression), h100())[0]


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
    "'other.example.com' in device.attributes": False,
    "'other.example.com' in device.attributes && device.attributes['other.example.com'].x == 1": False,
    "'gpu.nvidia.com' in device.attributes && $A.index == 2": True,
    "device.attributes.size() == 2 && size(device.capacity) == 1 && size(device.capacity['x.example.com']) == 0": True,
    "device.attributes.all(domain, domain.endsWith('.com') || domain.endsWith('.io'))": True,
    "device.attributes.exists(domain, 'pcieRoot' in device.attributes[domain])": True,
    "$A.cudaComputeCapability == semver('v9.0', true) && isSemver('9', true) && !isSemver('9')": True,
    "$C.memory.sub(quantity('16Gi')).add(1).asInteger() == 68719476737": True,
    "$C.memory.sign() == 1 && $C.memory.isInteger() && !isQuantity('much')": True,
    "$A.productName.split(' ').exists(word, word == 'H100') // device.attributes\n": True,
    "$A.index in [1, 2] && $A.productName != 'device.attributes'": True,
}


@pytest.mark.parametrize(("expression", "verdict"), VERDICTS.items())
def test_a_selector_answers_as_kubernetes_does(expression, verdict):
    assert verdict_of(expression) == verdict


def test_devices_that_differ_only_in_what_is_not_named_are_evaluated_once():
    selectors, devices = Selectors(), (h100(f"GPU-{number}", number % 8) for number in range(80))
    verdicts, costs = zip(*(selectors.verdict(spelled("$A.index < 4"), each) for each in devices), strict=True)
    assert (list(verdicts), sum(map(bool, costs))) == (([True] * 4 + [False] * 4) * 10, 8)


@pytest.mark.parametrize("expression", ["$A['uu' + 'id'] == 'GPU-1'", "$A.exists(name, $A[name] == 'GPU-1')"])
def test_an_attribute_that_is_read_without_its_name_still_tells_devices_apart(expression):
    selectors = Selectors()
    assert [selectors.verdict(spelled(expression), h100(uuid))[0] for uuid in ("GPU-1", "GPU-2")] == [True, False]


NO_VERDICT = {
    "a function that is not supplied": "url('https://example.com').getHost() == 'example.com'",
    "an error there": "quantity('1.5').asInteger() == 1",
    "a version beside a text": "$A.cudaComputeCapability == '9.0.0'",
    "the other way round": "'9.0.0' != $A.cudaComputeCapability",
    "domains under another name": "cel.bind(all, device.attributes, has(all['x.example.com'].y))",
    "the device under another name": "cel.bind(it, device, 'x.example.com' in it.attributes)",
    "an optional domain": "device.attributes[?'x.example.com'].hasValue()",
    "a domain that is not spelled out": "['x.example.com'].all(domain, !has(device.attributes[domain].y))",
}


@pytest.mark.parametrize("expression", NO_VERDICT.values(), ids=NO_VERDICT)
def test_where_kubernetes_might_answer_otherwise_there_is_no_verdict(expression):
    with pytest.raises(Unsupported):
        verdict_of(expression)


def nested(step, depth, start="'aaaaaaaa'"):
    """Each variable is `step` of the one before."""
    binds = "".join(f"cel.bind(v{n + 1}, {step.replace('$', f'v{n}')}, " for n in range(depth))
    return f"cel.bind(v0, {start}, {binds}size(v{depth}) > 0{')' * (depth + 1)}"


BOMBS = {
    "format": nested("'%s%s%s%s'.format([$, $, $, $])", 15),
    "sums": nested("$ + $", 30),
    "lists": nested("[$, $]", 30),
    "maps": nested("{1: $, 2: $}", 30),
    "replace": "'aa'" + ".replace('a', 'aaaaaaaa')" * 12 + " == ''",
    "quote": "strings.quote(" * 30 + "'\"'" + ")" * 30 + " == ''",
    "join": nested("[$, $].join($)", 15),
    "range": "size(lists.range(1000000000)) > 0",
    "loops": "cel.bind(l, [1, 2, 3, 4, 5, 6, 7, 8, 9], l.all(a, l.all(b, l.all(c, l.all(d, true)))))",
    "loops in a row": "size([[1]]" + ".map(x, x + x)" * 30 + ") > 0",
    "optionals in a row": "optional.of('a')" + ".optMap(x, x + x)" * 30 + ".hasValue()",
    "a split": f"'{'a' * 5000}'.split('').all(x, $A.uuid.matches('a'))",
    "repetitions": "$A.uuid.matches('((a{100}){100}){100}')",
    "classes of Unicode": "$A.uuid.matches(r'\\pL{999}')",
    "a pattern that is not spelled out": "$A.uuid.matches('(a{99}' + '){99}')",
    "behind a comment": "// '\n" + nested("$ + $", 30) + " // '",
}


@pytest.mark.parametrize("expression", BOMBS.values(), ids=BOMBS)
def test_a_selector_that_could_hurt_is_never_run(expression):
    with pytest.raises(Unsupported):
        read_selector(spelled(expression))


def test_a_long_list_of_uuids_is_no_bomb():
    assert verdict_of(f"$A.uuid in {[f'GPU-{number}' for number in range(500)]}") is True


def test_selectors_that_read_every_uuid_share_one_allowance(monkeypatch):
    monkeypatch.setattr("extender.dra.matching._OWN_ALLOWANCE", 2000)
    monkeypatch.setattr("extender.dra.matching._COMMON_ALLOWANCE", 5000)
    wishes = {"cheap": dra.index_is("< 2")} | {
        f"dear{n}": f'device.attributes["{dra.GPUS}"].uuid != "{n}"' for n in range(4)
    }
    cluster = [dra.device_class(), *(it for n in range(40) for it in (node(f"n{n}"), dra.gpu_slice(f"n{n}", 8)))]
    for name, selector in wishes.items():
        cluster += [dra.template(name, dra.request(selector=selector)), dra.pod(name, name)]

    replay = Inventory(snapshot_of(*cluster))

    doubts = {name: not_modelled(replay, replay.cluster.pod_named("default", name)) for name in wishes}
    assert doubts.pop("cheap") == []
    assert ["a device selector that would take too long on so many devices"] in doubts.values()


def test_without_the_library_all_else_works_and_doctor_says_what_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "extender.dra.cel", None)
    cluster = [node("n1"), dra.gpu_slice("n1", 2), dra.device_class(), dra.template("t", dra.request(2))]

    replay = Replay(snapshot_of(*cluster, dra.pod("p", "t")))

    pod = replay.cluster.pod_named("default", "p")
    assert "library" in not_modelled(replay, pod)[0] and dict(pod.bill())[f"dra/{dra.GPUS}"] == 2
    (warning,) = device_warnings(replay)
    assert (warning.code, "cel-expr-python" in warning.text) == ("DevicesNotCounted", True)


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
