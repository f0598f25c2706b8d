"""The checks of schedulers, which `why` and `doctor` share, on the shipped manifests with one thing broken."""

import copy

import pytest

from extender.doctor.checkup import examine
from extender.memory.objects import node, pod
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.snapshot.records import other_status_writers
from extender.snapshot.survey import DEFAULT_LEASE, Denial, Lease, LiveService, Survey
from extender.why.inquiry import Inquiry
from tests.explain.rig import (
    NOW,
    aged,
    gang,
    local_volume,
    namespaced_survey,
    pinned,
    priority_class,
    refused,
    running,
    snapshot_of,
)
from tests.kit.builders.constraints import mounting
from tests.kit.harness.examples import STATIC_POD


def faults(survey, *objects):
    return examine(snapshot_of(node("n1", 4), *objects, survey=survey)).faults


def only_fault(survey, *objects):
    (fault,) = faults(survey, *objects)
    return fault


def why(survey, raw=None):
    return Inquiry(snapshot_of(node("n1", 4), raw or pod("p", 1), survey=survey)).pod("default", "p").reasons[0]


def bare_pod(name, image, *arguments):
    container = {"name": "main", "image": image, "args": list(arguments)}
    metadata = {"name": name, "namespace": "kube-system"}
    return {"metadata": metadata, "spec": {"containers": [container]}, "status": {"phase": "Running"}}


def test_the_shipped_manifests_give_nothing_to_report(installation):
    installation.others = [bare_pod("airflow", "airflow-scheduler:2", "scheduler")]
    checkup = examine(snapshot_of(node("n1", 4), *gang("a", [8, 8]), survey=installation.survey()))
    assert (checkup.faults, checkup.warnings, checkup.unchecked) == ([], [], {})


def scaled_to_zero(it):
    it.deployment["spec"]["replicas"], it.leases = 0, {}


def crashing(it):
    waiting = {"name": "gangway", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    it.status, it.leases = {"phase": "Running", "initContainerStatuses": [waiting]}, {}


def on_the_default_lease(it):
    it.configuration["leaderElection"] = {}
    it.leases = {DEFAULT_LEASE: Lease(holder="control-plane_1", renewed_at=NOW)}


def on_the_default_lease_by_flags(it):
    flags = ["--leader-elect-resource-namespace", "kube-system", "--leader-elect-resource-name=kube-scheduler"]
    it.spec["containers"][0]["args"] += flags
    it.leases = {DEFAULT_LEASE: Lease(holder="control-plane_1", renewed_at=NOW)}


def expired(it):
    it.leases["gangway-system/gangway"].renewed_at = NOW - 300


def never_elected(it):
    it.leases = {}


def on_the_wrong_port(it):
    it.configuration["extenders"][1]["urlPrefix"] = "http://localhost:8889/"


def misspelled_key(it):
    it.files["gangway.yaml"] = "scorng: {}"


def following_another_lease(it):
    it.spec["initContainers"][0]["args"].append("--lease=kube-system/other")


@pytest.mark.parametrize(
    ("breakage", "code", "words"),
    [
        (scaled_to_zero, "SchedulerDown", "scaled to 0"),
        (crashing, "SchedulerDown", "CrashLoopBackOff"),
        (on_the_default_lease, "LeaseTaken", DEFAULT_LEASE),
        (on_the_default_lease_by_flags, "LeaseTaken", DEFAULT_LEASE),
        (expired, "LeaseExpired", "has expired"),
        (never_elected, "LeaseExpired", "never taken"),
        (on_the_wrong_port, "WrongPort", "localhost:8889/, but Gangway listens on 127.0.0.1:8888"),
        (misspelled_key, "InvalidConfiguration", "did you mean scoring"),
        (following_another_lease, "InvalidConfiguration", "kube-system/other"),
    ],
)
def test_what_stops_the_scheduler_comes_first_in_both_commands(installation, breakage, code, words):
    breakage(installation)
    for reason in (faults(installation.survey())[0], why(installation.survey(), pod("p", 100))):
        assert reason.code == code
        assert words in reason.text


def test_the_default_scheduler_is_the_victim_when_ours_holds_its_lease(installation):
    on_the_default_lease(installation)
    installation.leases[DEFAULT_LEASE].holder = "gangway-5d8f-0_1"
    assert why(installation.survey(), pod("p", scheduler="default-scheduler")).code == "LeaseTaken"
    assert "RivalScheduler" in [fault.code for fault in faults(installation.survey())]


def test_only_a_permission_that_stops_scheduling_is_a_reason_to_wait(installation):
    survey = installation.survey()
    survey.schedulers[0].denials = [Denial(permission="create events", stops_scheduling=False)]
    assert (only_fault(survey).code, why(survey).code) == ("PermissionMissing", "Starting")
    survey.schedulers[0].denials = [Denial(permission="list pods", only_in_own_namespace=True)]
    assert why(survey).text.endswith("forbidden to list pods: its role holds only in namespace gangway-system")


@pytest.mark.parametrize(
    ("entry", "change"),
    [
        (1, {"ignorable": True}),
        (1, {"httpTimeout": "14m30s"}),
        (1, {"httpTimeout": None}),
        (0, {"managedResources": [{"name": "nvidia.com/gpu"}]}),
        (1, {"bindVerb": ""}),
        (0, {"preemptVerb": ""}),
        (0, {"filterVerb": ""}),
    ],
)
def test_settings_that_break_the_guarantee(installation, entry, change):
    installation.configuration["extenders"][entry] |= change
    fault = only_fault(installation.survey())
    assert (fault.code, fault.evidence["setting"]) == ("UnsafeExtenderSetting", *change)


def test_another_extender_beside_ours_is_left_alone(installation):
    other = {"urlPrefix": "http://user:secret@127.0.0.1:9000", "filterVerb": "filter", "ignorable": True}
    installation.configuration["extenders"].append(other)
    assert faults(installation.survey()) == []
    assert "secret" not in installation.survey().model_dump_json()


@pytest.mark.parametrize(
    ("server", "scheduler", "codes"),
    [
        ("v1.34.0-eks-1", "v1.33.4", []),
        ("v1.34.0", "v1.32.4", ["VersionSkew"]),
        ("v1.33.0", "v1.34.0", ["VersionSkew"]),
        ("v1.27.3+k3s1", "v1.27.3", ["UnsupportedVersion"]),
        ("v1.30.2", "v1.30.1", ["SchedulerCrashes"]),
        ("v1.30.0", "v1.30.2", ["SchedulerCrashes"]),
        ("v1.30.10", "v1.30.10", []),
        ("v1.34.0", "latest", []),
    ],
)
def test_versions(installation, server, scheduler, codes):
    installation.version = server
    installation.spec["containers"][0]["image"] = f"localhost:5000/kube-scheduler:{scheduler}@sha256:00"
    assert [fault.code for fault in faults(installation.survey())] == codes


def test_the_pods_that_would_crash_a_scheduler_are_named(installation):
    installation.version = "v1.30.3"
    installation.spec["containers"][0]["image"] = "kube-scheduler:v1.30.0"
    pods = [
        pod("trigger", affinity=pinned("gone")),
        pod("by-volume", volumes=mounting("data")),
        pod("has-a-node", affinity=pinned("gone", "n1")),
        pod("not-its", affinity=pinned("gone"), scheduler="default-scheduler"),
    ]
    fault = only_fault(installation.survey(), *local_volume("data", ["gone"]), *pods)
    assert fault.evidence["triggers"] == ["default/by-volume", "default/trigger"]


def test_rival_schedulers(installation):
    installation.others = [bare_pod("volcano", "volcanosh/vc-scheduler:v1", "--scheduler-name=gangway")]
    assert "both answer to the name gangway" in only_fault(installation.survey()).text
    installation.others = []
    installation.configuration["leaderElection"]["leaderElect"] = False
    assert "2 replicas and no leader election" in faults(installation.survey())[-1].text


def test_rival_status_writers(installation):
    def entry(manager, field, ago):
        fields = {"f:status": {f"f:{field}": {}}}
        return {"manager": manager, "subresource": "status", "time": format_time(NOW - ago), "fieldsV1": fields}

    entries = [entry(*each) for each in (("gangway", "phase", 1), ("rival", "running", 1), ("gone", "phase", 9000))]
    survey = installation.survey()
    survey.status_writers = {"default/a": other_status_writers({"metadata": {"managedFields": entries}}, NOW)}
    assert only_fault(survey, *gang("a", [1])).text == "rival also writes the status of PodGroup default/a"
    installation.others = [bare_pod("controller", "registry.k8s.io/scheduler-plugins/controller:v0.30.6")]
    assert only_fault(installation.survey()).code == "RivalStatusWriter"


def test_device_pods_of_another_scheduler(installation):
    theirs = [running(name, gpus, "n1", scheduler="default-scheduler") for name, gpus in (("gpu", 1), ("cpu", 0))]
    fault = only_fault(installation.survey(), *theirs)
    assert (fault.code, fault.evidence["pods"]) == ("ForeignDevicePods", "default/gpu")


def test_pods_that_wait_for_a_scheduler_that_nobody_runs(installation):
    fault = only_fault(installation.survey(), pod("p", scheduler="volcano"))
    assert (fault.code, fault.evidence["waiting"]) == ("NoSuchScheduler", "default/p")


def test_a_crd_is_missed_if_there_is_none_or_pods_need_it(installation):
    survey = installation.survey()
    survey.absent = [kind.resource for kind in kinds.CUSTOM_GROUP_KINDS]
    assert kinds.POD_GROUPS.resource in only_fault(survey).text
    survey.absent.remove(kinds.POD_GROUPS.resource)
    assert faults(survey) == []
    assert "volcano" in only_fault(survey, pod("p", annotations={"scheduling.k8s.io/group-name": "a"})).text


def test_not_installed_is_said_only_by_one_who_could_have_seen_it():
    assert only_fault(Survey(live=True, taken_at=NOW)).code == "NotInstalled"
    assert faults(namespaced_survey()) == []


def test_a_scheduler_with_no_pod_is_known_by_its_lease_or_its_work():
    survey = Survey(live=True, taken_at=NOW, leases={"kube-system/gangway": Lease(holder="a_1", renewed_at=NOW)})
    assert why(survey).code == "Starting"
    assert why(survey, aged(pod("p"), 300)).code == "SchedulerSilent"
    survey.taken_at += 60
    assert why(survey).code == "LeaseExpired"
    failure = 'Post "http://127.0.0.1:1/filter": dial tcp 127.0.0.1:1: connect: connection refused'
    reason = why(Survey(live=True, taken_at=NOW), refused(pod("p"), failure))
    assert (reason.code, reason.text.split()[-1]) == ("ExtenderUnreachable", "http://127.0.0.1:1")


def test_quotas_and_policy_data_are_warnings_and_an_unready_service_is_a_fault():
    quota = {"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota", "metadata": {"name": "q"}}
    snapshot = snapshot_of(
        node("n1"), quota, config={"policies": {"targetLoadPacking": True}, "quotas": {"mode": "report"}}
    )
    checkup = examine(snapshot)
    assert ([each.code for each in checkup.warnings], checkup.faults) == (["PolicyDataMissing", "QuotaNotEnforced"], [])
    snapshot.service = LiveService({"problems": ["forbidden to list pods"]}, [])
    assert [fault.code for fault in examine(snapshot).faults] == ["NotReady"]


def warnings(*objects, survey=None):
    checkup = examine(snapshot_of(node("n1", 4), *objects, survey=survey))
    assert checkup.faults == []
    return checkup.warnings


@pytest.mark.parametrize(
    ("own", "other", "warned"),
    [
        (0, running("job", 1, "n1", priority=100), True),
        (50, priority_class("urgent", 100), True),
        (100, running("job", 1, "n1", priority=100), False),
        (0, running("job", 1, "n1", priority=100, preemptionPolicy="Never"), False),
        (0, running("dns", 0, "n1", priority=2_000_000_000), False),
    ],
)
def test_a_scheduler_that_its_workloads_outrank_is_a_warning(installation, own, other, warned):
    installation.spec["priority"] = own
    assert [each.code for each in warnings(*installation.pods(), other)] == ["SchedulerPreemptible"] * warned


NOT_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
TIMED_OUT = 'Post "http://127.0.0.1:8888/filter": context deadline exceeded'


def test_a_leader_that_hangs_is_named_before_and_after_its_probe_fails(installation):
    waiting = refused(pod("p", 1), TIMED_OUT)
    for reason in (only_fault(installation.survey(), waiting), why(installation.survey(), waiting)):
        assert (reason.code, reason.text.split()[-1]) == ("ExtenderUnreachable", "gangway-system/gangway-5d8f-0")
        assert "--listen" not in reason.remedy
    installation.status = NOT_READY
    survey = installation.survey()
    for reason in (
        only_fault(survey),
        only_fault(survey, waiting),
        why(survey, waiting),
        why(survey, aged(pod("p"), 99)),
    ):
        assert reason.text == "pod gangway-system/gangway-5d8f-0 leads, but is not ready"


def test_a_standby_that_is_not_ready_is_a_warning(installation):
    standby = installation.pods()[1] | {"status": NOT_READY}
    installation.deployment["spec"]["replicas"], installation.others = 1, [standby]
    (warning,) = warnings(survey=installation.survey())
    assert warning.text == "pod gangway-system/gangway-5d8f-1 is not ready, so it could not take over"


def static_pod(status):
    raw = copy.deepcopy(STATIC_POD) | {"status": status}
    raw["metadata"] |= {"name": "gangway-cp1", "ownerReferences": [{"kind": "Node", "name": "cp1"}]}
    raw["spec"]["nodeName"] = "cp1"
    return raw


def test_a_static_pod_that_hangs_is_found_by_its_nodes_name(installation):
    installation.others = [static_pod(NOT_READY)]
    installation.leases[DEFAULT_LEASE] = Lease(holder="cp1_1234", renewed_at=NOW)
    assert "pod kube-system/gangway-cp1 leads, but is not ready" in [
        each.text for each in faults(installation.survey())
    ]


def test_verbs_that_others_can_reach_need_a_client_certificate(installation):
    def exposed():
        found = examine(snapshot_of(survey=installation.survey())).warnings
        return [each.text.partition(" takes")[0] for each in found if "/bind" in each.text]

    installation.others = [raw := static_pod({"phase": "Running"})]
    assert exposed() == []
    raw["spec"]["containers"][0]["args"].pop()
    installation.spec["initContainers"][0]["args"] += ["--listen=:8888", "--insecure"]
    assert exposed() == ["Deployment gangway-system/gangway", "static pod kube-system/gangway"]


def test_the_lack_of_the_right_to_delete_pods_is_a_warning_that_says_what_it_costs(installation):
    survey = installation.survey()
    survey.schedulers[0].denials.append(Denial(permission="delete pods", stops_scheduling=False, advisory=True))
    (warning,) = examine(snapshot_of(survey=survey)).warnings
    assert "may not delete pods, so a disruption budget keeps borrowed room" in warning.text


def test_a_right_that_only_some_rules_need_is_a_warning(installation):
    survey = installation.survey()
    denial = Denial(permission="list volumeattachments.storage.k8s.io", stops_scheduling=False, advisory=True)
    survey.schedulers[0].denials = [denial]
    (warning,) = warnings(survey=survey)
    assert warning.code == "PermissionMissing"
    assert "may not read volumeattachments.storage.k8s.io" in warning.text


@pytest.mark.parametrize("key", ["hami.io/node-nvidia-register", "4pd.io/node-dcu-register"])
def test_nodes_whose_cards_hami_shares_are_a_warning(key):
    shared = node("shared", 4)
    shared["metadata"]["annotations"] = {key: ""}
    (warning,) = warnings(shared)
    assert (warning.code, warning.evidence["sharedNodes"]) == ("SharedDevices", ["shared"])


def test_a_mistyped_key_is_one_warning_however_many_carry_it():
    typo = {"annotations": {"gangway.dev/requird-topology": "rack"}}
    (warning,) = warnings(*gang("a", [1, 1], group=typo, **typo))
    assert warning.evidence["nearest"] == "gangway.dev/required-topology"
    assert warning.evidence["on"] == ["PodGroup default/a", "pod default/a1", "pod default/a2"]
