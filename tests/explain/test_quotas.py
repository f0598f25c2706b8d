"""What `why`, `fit` and `doctor` say of quotas."""

import re

import orjson
import pytest

from extender.doctor.checkup import examine
from extender.memory.objects import GPU, node, pod
from extender.snapshot.survey import Denial
from tests.explain.fitting import fit, workload
from tests.explain.rig import gang, gangway, refused, running, snapshot_of
from tests.kit.builders.quotas import ENFORCE, queue, quota

BORROWED = [
    node("n1", 4),
    quota("default", 2, 3),
    quota("other", 2, 4),
    *(running(f"r{number}", 1, "n1", namespace="other") for number in range(4)),
]
ROOMY = [node("n1", 8), quota("admin", most=3), quota("default", 0, 4, parent="admin/q"), running("r", 2, "n1")]
REPORT = {"quotas": {"mode": "report"}}
NO_GPU = "0/1 nodes are available: 1 Insufficient nvidia.com/gpu."


def lone_pod(gpus):
    return "w", [refused(pod("w", gpus), NO_GPU)]


def whole_gang(gpus):
    return "podgroup/w", gang("w", [1] * gpus)


@pytest.fixture(params=[lone_pod, whole_gang])
def why(request, saved):
    def ask(gpus, cluster, config=ENFORCE):
        subject, objects = request.param(gpus)
        flag = saved(snapshot_of(*cluster, *objects))
        path = flag.removeprefix("--snapshot=") + ".config"
        with open(path, "wb") as file:
            file.write(orjson.dumps(config))
        return gangway("why", "-v", subject, flag, f"--config={path}").stdout

    return ask


def test_why_names_the_quota_and_the_level_that_refuses(why):
    said = why(2, ROOMY)
    assert (
        "OverQuota" in said and "quota admin/q, which its own quota default/q is a part of, over its max of 3" in said
    )
    assert "Asks for: 2" in said and "Quota uses: 2" in said and "More nodes would help: no" in said


def test_why_names_whom_a_reclaim_takes(why):
    said = why(2, BORROWED)
    assert "Quota: default/q" in said and "Borrowed by: other/q (2 nvidia.com/gpu)" in said
    assert "borrowed room is taken back" in said and re.search("(Would evict|Victims): other/r0, other/r1\n", said)


def test_why_names_the_borrowers_and_says_why_a_reclaim_would_not_help(why):
    said = why(3, BORROWED)
    assert "Borrowed by: other/q (2 nvidia.com/gpu)" in said and "borrowers reclaim nothing" in said


def test_why_says_what_enforcing_would_change(why):
    assert "with quotas.mode enforce, this would wait" in why(4, BORROWED, REPORT)
    said = why(2, BORROWED, REPORT)
    assert "quotas.mode is report" in said and "Would evict: other/r" in said


@pytest.mark.parametrize("annotations", [{}, {"gangway.dev/min-member": "all"}])
def test_fit_predicts_reclaims_and_refusals(saved, tmp_path, annotations):
    (config := tmp_path / "config.yaml").write_text("quotas: {mode: report}")

    def fitting(size, cluster, *flags):
        job = workload("Job", "j", 1, size=size, annotations=annotations)
        return fit(saved, [job], *cluster, flags=("-o", "json", *flags))

    reclaiming = fitting(2, BORROWED)
    assert reclaiming.codes == [None] and len(reclaiming.first["victims"]) == 2
    refusal = fitting(2, ROOMY).first
    assert (refusal["reason"]["code"], refusal["reason"]["evidence"]["level"]) == ("OverQuota", "admin/q")
    assert len(refusal["placements"]) == (0 if annotations else 1)
    job = workload("Job", "j", 1, size=2, annotations=annotations)
    assert fit(saved, [quota("admin", most=4), job], *ROOMY, flags=("-o", "json")).codes == [None]
    reported = fitting(2, ROOMY, f"--config={config}")
    assert reported.codes == [None] and "with quotas.mode enforce, this would wait" in reported.stdout
    assert "other/r" in fitting(2, BORROWED, f"--config={config}").first["reason"]["evidence"]["wouldEvict"]


def warned(*objects, config=ENFORCE, **options):
    checkup = examine(snapshot_of(node("n1", 8), *objects, config=config, **options))
    return [f"{each.code}: {each.text}" for each in checkup.warnings]


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        (
            [quota("a", 6), quota("b", 4)],
            "QuotaOvercommitted: the quotas' mins add up to 10 nvidia.com/gpu, and the cluster has 8",
        ),
        (
            [quota("up", 3), quota("a", 2, parent="up/q"), quota("b", 2, parent="up/q")],
            "children of quota up/q add up to 4",
        ),
        ([quota("default", 0, 1), running("r", 2, "n1")], "quota default/q uses 2 nvidia.com/gpu, and its max is 1"),
        ([quota("a", parent="b/q"), quota("b", parent="a/q")], "InvalidQuota: the parents of a/q, b/q form a cycle"),
        ([quota("a", parent="a/q")], "form a cycle"),
        ([quota(f"t{n}", parent=f"t{n - 1}/q" if n else "") for n in range(9)], "t8/q lies more than 8 levels down"),
        ([quota("a", parent="nowhere")], "the parent of quota a/q, nowhere, does not exist"),
        ([quota("a", 3, 2)], "its min of nvidia.com/gpu is above its max"),
        ([quota("a", 1, keep=f"{GPU}=2")], "it keeps more nvidia.com/gpu than its min"),
        ([quota("a", keep="2")], "gangway.dev/keep is ignored: '2' is not a list such as"),
        ([quota("a", weight="nan")], "gangway.dev/weight is ignored"),
        ([quota("a", wieght=2)], "does not act on gangway.dev/wieght"),
        ([quota("a", namespaces="[1]")], "gangway.dev/namespaces is ignored"),
        ([quota("a"), quota("a", name="r")], "charged to quota a/q, and not to a/r"),
        ([quota("a", {GPU: 1, "cpu": 1}), quota("b", 1)], "the min of b/q does not name it"),
        ([quota("a", most={f"{GPU}@H1OO": 1})], "no node has nvidia.com/gpu@H1OO"),
        ([quota("a", most={f"requests.{GPU}": 1})], "no node has requests.nvidia.com/gpu"),
        ([queue("x", priority=3)], "does not act on spec.priority of quota Queue/x"),
        (
            [quota("default"), running("r", 0, "n1", labels={"kueue.x-k8s.io/queue-name": "x"})],
            "RivalQuotaSystem: Kueue",
        ),
        ([quota("default"), running("r", 0, "n1", scheduler="koord-scheduler")], "scheduler koord-scheduler may apply"),
    ],
)
def test_doctor_finds_each_flaw_and_nothing_else(objects, words):
    (found,) = warned(*objects)
    assert words in found


def test_doctor_says_where_quotas_have_no_teeth():
    assert warned(quota("a", 1)) == warned(queue("default"), queue("root"), config={}) == []
    assert "a/q is only reported" in warned(quota("a", 1), config=REPORT)[0]
    assert "a/q is ignored" in warned(quota("a", 1), config={"quotas": {"mode": "off"}})[0]
    assert "never taken back" in warned(quota("a", 1), config=ENFORCE | {"preemption": {"mode": "off"}})[0]


def test_doctor_names_the_right_that_an_older_role_lacks(installation):
    survey = installation.survey()
    rights = ["list elasticquotas.scheduling.x-k8s.io", "patch elasticquotas/status.scheduling.x-k8s.io"]
    survey.schedulers[0].denials += (Denial(permission=each, stops_scheduling=False, advisory=True) for each in rights)
    status, read = warned(survey=survey)
    assert rights[0] in read and "neither reported nor enforced" in read and rights[1] in status
