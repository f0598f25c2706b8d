"""For every cause of waiting: whoever does what `why` tells them starts the work, or gets another reason.

Each case says what a person would do on reading certain words. Advice that matches none of them fails.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import pytest

from extender.cli.answers import Answers
from extender.config import parse_config
from extender.engine.effects import Bind, Outcome, Result
from extender.engine.engine import Engine
from extender.memory.objects import node, pod, pod_group
from extender.objects import kinds
from extender.objects.reasons import Code
from extender.planning import planner
from extender.snapshot.survey import Denial
from extender.why import targets
from extender.why.inquiry import Inquiry
from tests.explain import test_installation as broken
from tests.explain.rig import (
    NOW,
    aged,
    claim,
    event,
    gang,
    local_volume,
    owned,
    owner,
    pinned,
    refused,
    running,
    workload,
)
from tests.explain.test_three_lines import replica
from tests.explain.worlds import (
    Live,
    Still,
    Unread,
    add_nodes,
    adding,
    asking_for,
    in_the_spec,
    reinstall,
    removing,
    replacing,
    run_kubectl,
    wait,
)
from tests.kit.builders import policy_resources as policies
from tests.kit.builders import software
from tests.kit.builders.bookings import reservation
from tests.kit.builders.constraints import mounting, pod_term, spread
from tests.kit.builders.quotas import queue, quota
from tests.kit.dra import objects as dra
from tests.kit.model import Model
from tests.kit.model.autoscaler import Pool
from tests.kit.rigs.cloud import Cloud
from tests.rules import cases as storage

# Answers to one call of the scheduler, which then calls again. Nothing waits on them, and they advise nothing.
OF_ONE_CALL = {"PodGone", "AlreadyBound", "OtherNodeChosen", "UnknownNode", "SlotNotOffered", "Displaced"}
WARNINGS = {
    *("UnknownAnnotation", "NotInterruptible", "TimeLimitNear", "SparesLacking", "QuotaNotEnforced", "InvalidQuota"),
    *("PolicyDataMissing", "PolicyDataStale", "PolicyDataInvalid", "QuotaOvercommitted", "RivalQuotaSystem"),
    *("NotInstalled", "UnsupportedVersion", "UntestedVersion", "VersionSkew", "SchedulerCrashes", "RivalScheduler"),
    *("SchedulerPreemptible", "UnsafeExtenderSetting", "RivalStatusWriter", "ForeignDevicePods", "QueueNotGated"),
    *("AutoscalerCannotSee", "ProvisioningRequestIgnored", "ReservationAtRisk", "EndlessPodInTheWay", "SuspectNode"),
    *("DevicesStranded", "DeviceAllocatedTwice", "DeviceSharingBug", "DeviceTaintRuleUnclear", "DevicesNotCounted"),
    "LevelNotListed",
}
FOR_ADMINISTRATORS = re.compile(
    "Add |Uncordon|Repair|Mend the node|Install|Upgrade|Open it|Raise the|Bind|Bring|Make room|End the hold"
    "|Correct the ConfigMap|Give (each scheduler|urlPrefix)|Check that|Look at"
)


class Case(NamedTuple):
    code: str  # of the reason, or of a step of its funnel
    world: Callable  # of a test's directory and its monkeypatch
    deeds: Mapping[str, Callable]
    target: str = "p"


def still(code, objects, deeds, target="p", *, from_kubectl=False, **options):
    return Case(code, lambda path, _: Still(objects, saved_in=path if from_kubectl else None, **options), deeds, target)


def installed(code, breakage, words, waiting=None):
    return still(code, [N1, waiting or P], {words: reinstall}, breakage=lambda world: breakage(world.installation))


def live(code, story, words, target="g"):
    """The story brings the cause about, and gives what a person would then do."""

    def world(_, monkeypatch):
        model, deed = story(monkeypatch)
        made = Live(model)
        made.deed = deed
        return made

    return Case(code, world, {words: lambda made, _: (made.deed(), made.model.advance(700))}, target)


def changed(raw, **metadata):
    return raw | {"metadata": raw["metadata"] | metadata}


def too_many_binds(_):
    def start(most):
        model.engine = Engine(parse_config({}), model.clock, max_open_binds=most)
        model.relist()
        model.engine.activate()

    model = Model(n1=8)
    start(3)
    model.gang("g", [1] * 4)
    model.advance(5)
    return model, lambda: start(100)


def denied_binding(_):
    model = Model(n1=8)
    model.apply = lambda it: Outcome(Result.REFUSED, "denied request") if isinstance(it, Bind) else model.api.apply(it)
    model.gang("g", [1, 1])
    model.advance(100)
    return model, lambda: setattr(model, "apply", model.api.apply)


def late_member(_):
    model = Model({"gangs": {"timeoutSeconds": 20}}, n1=8)
    model.add(pod_group("g", 2), pod("g1", 1, group="g"))
    bind = model._bind
    model._bind = lambda call, member, name: None if member.name == "g2" else bind(call, member, name)
    model.add(pod("g2", 1, group="g"))
    model.advance(21)
    return model, lambda: (setattr(model, "_bind", bind), model.remove("g2"), model.add(pod("g3", 1, group="g")))


def sleeping_sibling(_):
    def make(suffix, **spec):
        near = {"affinity": {"podAffinity": pod_term(role="head")}}
        model.add(*(pod(f"{name}{suffix}", 1, group="g", **near, **spec) for name in "ab"))
        model.add(pod(f"head{suffix}", 1, group="g", labels={"role": "head"}, **spec))

    model = Model(n1=4)
    model.add(pod_group("g", 3))
    make("")
    model.advance(6)
    return model, lambda: (model.remove("a", "b", "head"), make("2", schedulingGates=[{"name": "gangway.dev/gang"}]))


def failing_engine(monkeypatch):
    model = Model(n1=4)
    model.engine = Engine(model.config, model.clock, contain=True)
    model.relist()
    model.engine.activate()
    booker = model.engine.parts.booker
    monkeypatch.setattr(booker, "book", lambda *_: 1 / 0)
    model.gang("g", [2, 2])
    model.advance(5)
    return model, lambda: (monkeypatch.undo(), model.patch("g1", {"metadata": {"labels": {"changed": ""}}}))


def pool_at_its_limit(_):
    pool = Pool(0)
    model = Cloud("request", pool, nodes=["n1"])
    model.gang("g", [8, 8], schedulingGates=[{"name": "gangway.dev/gang"}])
    model.advance(30)
    return model, lambda: model.add(node("n2", 8))


def short_search(_, monkeypatch):
    search = planner.plan
    for module in ("extender.engine.holds.planner", "extender.engine.admit.decide"):
        monkeypatch.setattr(f"{module}.plan", lambda demand, view, *_, **__: search(demand, view, 10), raising=False)
    return Still([node("n1", 8), node("n2", 8), *gang("g", [4, 3, 3, 2, 2, 2])])


def with_denial(world):
    world.denials = [Denial(permission="list pods")]


def without_the_crd(world):
    world.absent = [kinds.POD_GROUPS.resource]


def install_the_crd(world, _):
    world.absent = []


def unready(installation):
    installation.status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}


N1, P, BUSY = node("n1", 4), pod("p", 1), running("old", 4, "n1")
WAIT, LESS, NODES = {"^Wait ": wait}, {"[Aa]sk for less": asking_for(1)}, {"[Aa]dd nodes": add_nodes}
KUBECTL = {"`(kubectl (?:uncordon|taint|-n \\S+ patch) .*)`": run_kubectl}
WEB, RACK = {"labels": {"app": "web"}}, {"annotations": {"gangway.dev/required-topology": "rack"}}
PORT = [{**P["spec"]["containers"][0], "ports": [{"containerPort": 80, "hostPort": 80}]}]
DATA, OTHER_DATA = {"volumes": storage.mounts("data")}, {"volumes": storage.mounts("other")}
CARDS = [node("n1"), dra.device_class(), dra.gpu_slice("n1", 2)]
QUEUED_IN = {"annotations": {"scheduling.volcano.sh/queue-name": "q"}}
UNREACHABLE = [{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}]
JOB = owner("Job", "j", spec={"parallelism": 1})
ITS_POD = owned(P, JOB)
FAILED_CALL = 'Post "http://127.0.0.1:1/filter": dial tcp 127.0.0.1:1: connect: connection refused'
FOUR = {"gangway.dev/min-member": "4"}
ORDERED = owner("StatefulSet", "s", spec={"replicas": 4})
HOLD = {"apiVersion": "gangway.dev/v1alpha1", "kind": "Intervention", "metadata": {"name": "team"}}
NEAR, FAR = policies.sited("near", "r", "z1", gpus=2), policies.sited("far", "r", "z2", gpus=4)
SHARED = changed(N1, annotations={"hami.io/node-nvidia-register": ""})
ALLOCATED = dra.claim("c", dra.request(1)) | {"status": {"allocation": dra.allocation("n1", 0)}}

CASES = [
    # Room
    still("NoRoom", [N1, BUSY, P], WAIT),
    still(
        "NoRoom",
        [N1, replica("a", "old", 4, "n1"), pod("p", 2)],
        {"ave default/a moved": removing("a")},
    ),
    still("NoRoom", [N1, replica("a", "old", 4, "n1"), replica("p", "new", 4)], KUBECTL),
    still("InsufficientResource", [N1, running("old", 3, "n1"), pod("p", 2)], WAIT),
    still("Fragmented", [N1, node("n2", 4), *(running(it, 3, it) for it in ("n1", "n2")), pod("p", 2)], WAIT),
    still("NeverFits", [N1, pod("p", 5)], LESS),
    still("NeverFits", [N1, *gang("g", [4, 4])], NODES | LESS, "g"),
    still(
        "NoDomainFits",
        [
            *(raw for it in "xy" for raw in (node(it, 4, labels={"rack": it}), running(it, 2, it))),
            *gang("g", [2, 2], group=RACK),
        ],
        WAIT,
        "g",
    ),
    still(
        "Queued", [N1, *gang("a", [2, 2]), *gang("g", [2, 2])], {"Wait for its turn": removing("a", "a1", "a2")}, "g"
    ),
    still("RoomHeld", [N1, *gang("a", [2, 2]), P], {"Wait for its turn": removing("a", "a1", "a2")}),
    still("RoomReserved", [N1, reservation("r", NOW - 60, 3600), P], {"Wait until that is over": removing("r")}),
    Case("SearchGaveUp", short_search, {"fewer sizes": asking_for(2)}, "g"),
    still("Preempting", [N1, BUSY, *gang("g", [2, 2], priority=9)], WAIT, "g"),
    still("Starting", [N1, P], {"Ask again in a moment": in_the_spec(nodeName="n1")}),
    still("SchedulerRefused", [N1, refused(P, "no")], {"what the scheduler says": in_the_spec(nodeName="n1")}),
    still(
        "PartlyBound",
        [node("n1", 1), pod_group("g", 2), running("g1", 1, "n1", group="g"), pod("g2", 1, group="g")],
        NODES | {"[Dd]elete the bound members": removing("g1")},
        "g",
    ),
    still(
        "Degraded",
        [
            node("n1", 4, taints=UNREACHABLE),
            node("n2", 4),
            pod_group("g", 2),
            *(running(f"g{it}", 1, f"n{it}", group="g") for it in (1, 2)),
        ],
        KUBECTL | {"Restart it whole": removing("g1", "g2")},
        "g",
    ),
    still("Held", [N1, HOLD | {"spec": {"action": "Hold"}}, P], {"`gangway resume team/default`": removing("team")}),
    # A rule
    still("NodeCordoned", [node("n1", 4, unschedulable=True), P], KUBECTL),
    still(
        "UntoleratedTaint",
        [node("n1", 4, taints=[{"key": "a", "effect": "NoSchedule"}]), P],
        {"Tolerate the taint a:NoSchedule": in_the_spec(tolerations=[{"key": "a", "operator": "Exists"}])},
    ),
    still(
        "SelectorMismatch",
        [N1, pod("p", 1, nodeSelector={"a": "b"})],
        {"Correct its node selector": in_the_spec(nodeSelector=None)},
    ),
    still("VolumeNodeConflict", [N1, node("n2", 4), BUSY, *local_volume("data", ["n1"]), pod("p", 1, **DATA)], WAIT),
    still(
        "HostPortTaken",
        [N1, running("old", 0, "n1", containers=PORT), pod("p", containers=PORT)],
        {"another host port": asking_for(1)},
    ),
    still(
        "PodAffinity",
        [N1, pod("p", affinity={"podAffinity": pod_term(app="web")})],
        {"Start such a pod": adding(running("w", 0, "n1", **WEB))},
    ),
    still(
        "PodAntiAffinity",
        [N1, running("w", 0, "n1", **WEB), pod("p", affinity={"podAntiAffinity": pod_term(app="web")})],
        {"anti-affinity preferred": in_the_spec(affinity=None)},
    ),
    still(
        "TopologySpread",
        [
            N1,
            node("n2", 4),
            running("w", 0, "n2", **WEB),
            BUSY,
            pod("p", 1, **WEB, topologySpreadConstraints=spread(app="web")),
        ],
        {
            "Make room in": removing("old"),
            "Raise maxSkew": in_the_spec(topologySpreadConstraints=spread(max_skew=2, app="web")),
        },
    ),
    still(
        "VolumeInUse",
        [N1, *storage.bound("data", "ReadWriteOncePod"), running("old", 0, "n1", **DATA), pod("p", **DATA)],
        WAIT,
    ),
    still(
        "NoVolumeAvailable",
        [
            N1,
            storage.storage_class("s", "kubernetes.io/no-provisioner"),
            storage.storage_class("t"),
            storage.claim("data", storageClassName="s"),
            pod("p", **DATA),
        ],
        {
            "[Aa]dd a volume": adding(storage.volume("v", storageClassName="s") | {"status": {"phase": "Available"}}),
            "[Uu]se a storage class|give it a volume|let it run": replacing(
                storage.claim("data", storageClassName="t")
            ),
        },
    ),
    still(
        "AttachLimit",
        [
            N1,
            storage.csi_node("n1", 1),
            *storage.bound("data"),
            *storage.bound("other"),
            running("old", 0, "n1", **OTHER_DATA),
            pod("p", **DATA),
        ],
        WAIT,
    ),
    still(
        "CsiDriverMissing",
        [
            N1,
            software.csi_driver(storage.DRIVER),
            storage.csi_node("n1", driver="other"),
            *storage.bound("data"),
            pod("p", **DATA),
        ],
        {"[Ii]nstall the driver": replacing(storage.csi_node("n1"))},
    ),
    still(
        "NodeFeatureMissing",
        [N1, pod("p", **software.RESTARTS_IN_PLACE)],
        {"Upgrade the kubelet": replacing(software.declaring(N1, software.RESTART_ALL)), "Do without": replacing(P)},
    ),
    still("SharedDevices", [SHARED, P], {"HAMi's schedulerName": in_the_spec(schedulerName="hami-scheduler")}),
    still(
        "DevicesOnOtherNode",
        [*CARDS, node("n2"), ALLOCATED, running("old", 0, "n1", cpu=64), dra.pod("p", claims=["c"])],
        WAIT,
    ),
    still(
        "DeviceSelectorError",
        [*CARDS, dra.template("t", dra.request(selector="device.attributes['a.io'].b == 1")), dra.pod("p", "t")],
        {"Correct the (selector|request)": replacing(dra.template("t", dra.request()))},
    ),
    still(
        "NumaMisaligned",
        [N1, policies.numa_report("n1", *policies.gpus(2, 2)), pod("p", 3)],
        {"no more than one zone has": asking_for(2)},
        config={"policies": {"nodeResourceTopologyMatch": {}}},
    ),
    still(
        "NetworkCost",
        [
            NEAR,
            FAR,
            policies.network_topology(zones=[("z1", "z2", 5)]),
            policies.app_group({"web": ["db"]}),
            policies.of_workload("db", "db", gpus=2, nodeName="near"),
            policies.of_workload("p", "web", gpus=2),
        ],
        {
            "Make room near": removing("db"),
            "Raise maxNetworkCost": replacing(policies.app_group({"web": ["db"]}, max_cost=5)),
        },
        config={"policies": {"networkOverhead": {}}},
    ),
    still(
        "WorkloadOrder",
        [
            N1,
            policies.app_group({"first": ["second"]}),
            policies.of_workload("stuck", "first", gpus=9),
            policies.of_workload("p", "second"),
        ],
        {"Wait for the earlier": replacing(policies.of_workload("stuck", "first", nodeName="n1"))},
        config={"policies": {"topologicalSort": {}}},
    ),
    # One pod
    still(
        "ClaimMissing",
        [N1, pod("p", volumes=mounting("data"))],
        {"Create the claim data": adding(*local_volume("data", ["n1"]))},
    ),
    still(
        "ClaimUnbound",
        [N1, claim("data"), pod("p", **DATA)],
        {"describe pvc data": replacing(*local_volume("data", ["n1"]))},
    ),
    still(
        "ResourceClaimMissing",
        [*CARDS, dra.pod("p", "t")],
        {"Create the .* t in": adding(dra.template("t", dra.request()))},
    ),
    still(
        "DeviceClassMissing",
        [*CARDS, dra.template("t", dra.request(of="typo")), dra.pod("p", "t")],
        {"Correct the class": replacing(dra.template("t", dra.request()))},
    ),
    still(
        "SchedulingGated",
        [N1, pod("p", schedulingGates=[{"name": "a.io/b"}])],
        {"controller that set the gate": in_the_spec(schedulingGates=None)},
    ),
    still(
        "NodeMissing", [N1, pod("p", affinity=pinned("gone"))], {"Correct the name": in_the_spec(affinity=pinned("n1"))}
    ),
    still(
        "VolumeHostMissing",
        [N1, *local_volume("data", ["gone"]), pod("p", **DATA)],
        {
            "Bring the node back": adding(node("gone")),
            "delete the claim and the pod": replacing(*local_volume("data", ["n1"])),
        },
    ),
    still(
        "VolumeHostNotNodeName",
        [
            node("n1", labels={"kubernetes.io/hostname": "h"}),
            *local_volume("data", ["h"]),
            refused(pod("p", scheduler="default-scheduler", **DATA), "nodeinfo not found"),
        ],
        KUBECTL,
    ),
    still(
        "InvalidTimeLimit",
        [N1, pod("p", 1, annotations={"gangway.dev/time-limit": "soon"})],
        {"Write it as 45m": replacing(pod("p", 1, annotations={"gangway.dev/time-limit": "45m"}))},
    ),
    still(
        "OverTimeLimit",
        [N1, quota("default", 4, **{"max-time-limit": "1h"}), pod("p", 1, activeDeadlineSeconds=9000)],
        {"Ask for 1h or less": in_the_spec(activeDeadlineSeconds=3600)},
    ),
    # A gang's members
    still("OverLimit", [N1, *gang("g", [1], 30_000)], {"Lower the minimum": replacing(pod_group("g", 1))}, "g"),
    still("PodGroupMissing", [N1, pod("p", group="g")], {"Create the PodGroup": adding(pod_group("g", 1))}),
    still(
        "PodGroupInOtherNamespace",
        [N1, pod("p", group="g"), pod_group("g", 1, namespace="b")],
        {"in namespace default": adding(pod_group("g", 1))},
    ),
    still("CrdMissing", [N1, pod("p", group="g")], {"[Ii]nstall the CRD": install_the_crd}, breakage=without_the_crd),
    still(
        "InvalidGang",
        [N1, pod("p", annotations=FOUR)],
        {"on a Job's pod template": replacing(owned(pod("p", annotations=FOUR), JOB))},
    ),
    still(
        "SizeUnknown",
        [N1, owned(pod("p", annotations={"gangway.dev/min-member": "all"}), changed(JOB, uid="default/j"))],
        {"check that it exists": adding(workload("Job", "j", 1, annotations={"gangway.dev/min-member": "all"}))},
    ),
    still(
        "NeverComplete",
        [N1, ORDERED, owned(pod("s-0", annotations=FOUR), ORDERED)],
        {
            "podManagementPolicy: Parallel": replacing(
                ORDERED | {"spec": {"replicas": 4, "podManagementPolicy": "Parallel"}}
            )
        },
        "s-0",
        from_kubectl=True,
    ),
    still("TooFewMembers", [N1, *gang("g", [1], 2)], {"Create the missing pods": adding(pod("g2", group="g"))}, "g"),
    still(
        "MixedSchedulers",
        [N1, *gang("g", [1], 2), pod("g2", group="g", scheduler="b")],
        {"same schedulerName": in_the_spec(schedulerName="gangway")},
        "g",
    ),
    still(
        "MemberBlocked",
        [N1, *gang("g", [1], 2), pod("g2", group="g", **DATA)],
        {"Create the claim data": adding(*local_volume("data", ["n1"]))},
        "g",
    ),
    # Quotas
    still("OverQuota", [node("n1", 8), quota("default", 0, 4), BUSY, P], WAIT),
    still("NeverFitsQuota", [N1, quota("default", 0, 1), pod("p", 2)], LESS),
    still(
        "NeverFitsQuota",
        [N1, quota("default", 0, 0), P],
        {"[Rr]aise the max of quota default/q": replacing(quota("default", 0, 4))},
    ),
    still(
        "CannotBorrow",
        [N1, quota("default", 0, 4), pod("p", 1, labels={"kai.scheduler/preemptibility": "non-preemptible"})],
        {"what protects it": replacing(P)},
    ),
    still(
        "QuotaMissing",
        [N1, queue("other"), pod("p", 1, **QUEUED_IN)],
        {"Correct the name": replacing(pod("p", 1, annotations={"scheduling.volcano.sh/queue-name": "other"}))},
    ),
    still(
        "QuotaClosed",
        [N1, queue("q", state="Closed"), pod("p", 1, **QUEUED_IN)],
        {"Open it": replacing(queue("q")), "Name another quota": replacing(P)},
    ),
    still(
        "QuotaForbidden",
        [N1, queue("q", annotations={"gangway.dev/namespaces": "b"}), pod("p", 1, **QUEUED_IN)],
        {"Name your own quota": replacing(P)},
    ),
    # An owner
    still("Suspended", [N1, JOB | {"spec": {"suspend": True}}], KUBECTL, "job/j", from_kubectl=True),
    still(
        "NoPods", [N1, JOB], {"check that kube-controller-manager runs": adding(ITS_POD)}, "job/j", from_kubectl=True
    ),
    still(
        "CreateRefused",
        [N1, JOB, event(JOB, "FailedCreate", "no such account")],
        {"Correct what the API server objects to": lambda world, _: world.objects.__setitem__(-1, ITS_POD)},
        "job/j",
        from_kubectl=True,
    ),
    still(
        "Preempted",
        [aged(N1, 0), aged(JOB, 99), event(pod("j-abcde"), "Preempted", "by a")],
        {"Wait for its controller": adding(ITS_POD)},
        "job/j",
        from_kubectl=True,
    ),
    # The scheduler
    still(
        "NoSuchScheduler",
        [N1, pod("p", scheduler="gangwya")],
        {"right spec.schedulerName": in_the_spec(schedulerName="gangway")},
    ),
    still("SchedulerSilent", [N1, aged(P, 300)], {"`gangway doctor`": in_the_spec(nodeName="n1")}),
    still("PermissionMissing", [N1, P], {"[Bb]ind the account": reinstall}, breakage=with_denial),
    installed("SchedulerDown", broken.scaled_to_zero, "describe pods"),
    installed("LeaseTaken", broken.on_the_default_lease, "a Lease of its own"),
    installed("LeaseExpired", broken.expired, "that a replica runs"),
    installed("WrongPort", broken.on_the_wrong_port, "the same port"),
    installed("InvalidConfiguration", broken.misspelled_key, "orrect the ConfigMap"),
    installed("ExtenderUnreachable", lambda _: None, "that Gangway runs|[Rr]ead its log", refused(P, FAILED_CALL)),
    installed("NotReady", unready, "[Rr]ead its log", refused(P, FAILED_CALL)),
    Case(
        "Undetermined",
        lambda *_: Unread([N1, refused(P, "no")]),
        {"ask someone who may read more": lambda world, _: world.read_all()},
    ),
    # What only the service knows
    live("TooManyOpenBinds", too_many_binds, "aise the open-file limit"),
    live("BindFailed", denied_binding, "admission policies"),
    live("TimedOut", late_member, "describe pod"),
    live("SiblingAffinity", sleeping_sibling, "the scheduling gate gangway.dev/gang"),
    live("InternalError", failing_engine, "when it changes"),
    live("AwaitingNodes", pool_at_its_limit, "Raise the node group's limit|Ask for less"),
]


def answer(world, target):
    found = targets.explain(Inquiry(world.snapshot()), "default", targets.Target.parse([target]))
    return next(iter(found.reasons), None)


def test_every_code_is_a_case_or_is_known_to_be_no_cause_of_waiting():
    causes = {case.code for case in CASES}
    assert causes == {code.value for code in Code} - OF_ONE_CALL - WARNINGS


@pytest.mark.parametrize("is_administrator", [True, False], ids=["administrator", "owner"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_doing_what_it_says_starts_the_work_or_changes_its_reason(case, is_administrator, tmp_path, monkeypatch):
    world = case.world(tmp_path, monkeypatch)
    before = answer(world, case.target)
    funnel = [step["code"] for step in before.evidence.get("funnel", ())]
    assert case.code in (before.code, before.evidence.get("cause"), *funnel), before

    advice = Answers(NOW, is_administrator, verbose=False).remedy(before)
    deeds = [(deed, found) for words, deed in case.deeds.items() if (found := re.search(words, advice))]
    assert deeds, advice
    assert is_administrator or not FOR_ADMINISTRATORS.match(advice), advice
    deed, found = deeds[0]
    deed(world, found)

    after = answer(world, case.target)
    assert after is None or (after.code, after.text) != (before.code, before.text), advice
