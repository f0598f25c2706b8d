"""What `doctor` says of the calendar."""

import pytest

from extender.doctor.checkup import examine
from extender.memory.objects import node
from extender.objects import kinds
from extender.objects.pods import format_time
from extender.snapshot.survey import Denial, LiveService
from tests.explain.rig import NOW, aged, gang, running, snapshot_of
from tests.kit.builders.bookings import reservation

HOUR = 3600
CLUSTER = [node("n1", 8), node("n2", 8), running("notebook", 1, "n1")]


def warnings(*objects, **options):
    checkup = examine(snapshot_of(*CLUSTER, *objects, **options))
    assert not checkup.faults
    return checkup.warnings


def test_only_a_reservation_that_may_not_be_kept_is_named():
    risky, void = warnings(
        reservation("a-busy", NOW + HOUR, HOUR, nodes={"kubernetes.io/hostname": "n1"}),
        reservation("b-nowhere", NOW + 2 * HOUR, HOUR, nodes={"rack": "none"}),
        reservation("idle", NOW + HOUR, HOUR, nodes={"kubernetes.io/hostname": "n2"}),
        reservation("over", NOW - 2 * HOUR, HOUR),
    )
    assert (risky.code, risky.evidence["podsInTheWay"]) == ("ReservationAtRisk", ["default/notebook on n1"])
    assert "a-busy is at risk" in risky.text and "b-nowhere cannot be kept" in void.text


def test_a_pod_without_an_end_is_named_with_what_would_end_it():
    waiting = [aged(raw, 30 * HOUR) for raw in gang("big", [8, 8])]
    (warning,) = examine(snapshot_of(*CLUSTER, *waiting)).warnings
    assert warning.code == "EndlessPodInTheWay" and "gang default/big waits for default/notebook" in warning.text
    assert "max-time-limit" in warning.remedy and "activeDeadlineSeconds" in warning.remedy


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, None),
        ({"waitingSince": format_time(NOW - 25 * HOUR)}, "over a day"),
        ({"paused": True}, "idled too much"),
        ({"nodes": []}, "no nodes drain"),
        ({"paused": True, "withoutEnd": []}, None),
    ],
)
def test_the_running_service_is_believed_about_claims(change, said):
    claim = {"kind": "claim", "name": "gang a/big", "nodes": ["n1"], "paused": False, "withoutEnd": ["a/notebook"]}
    snapshot = snapshot_of(*CLUSTER)
    snapshot.service = LiveService({}, [], [claim | {"waitingSince": format_time(NOW - HOUR)} | change])
    assert [said in warning.text for warning in examine(snapshot).warnings] == [True] * bool(said)


def test_a_missing_crd_is_no_fault(installation):
    survey = installation.survey()
    survey.absent.append(kinds.RESERVATIONS.resource)
    (warning,) = warnings(survey=survey)
    assert warning.code == "CrdMissing" and "reservations.yaml" in warning.remedy


@pytest.mark.parametrize(
    ("permission", "loss"),
    [("watch reservations.gangway.dev", "no reservation is kept"), ("patch reservations.gangway.dev/status", "show")],
)
def test_a_missing_right_is_no_fault(installation, permission, loss):
    survey = installation.survey()
    survey.schedulers[0].denials.append(Denial(permission=permission, stops_scheduling=False, advisory=True))
    (warning,) = warnings(survey=survey)
    assert permission in warning.text and loss in warning.text
