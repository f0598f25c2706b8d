"""The Reservation CRD and `gangway reserve`, against a real API server."""

import time

import orjson
import pytest

from extender.memory.objects import GPU, node, pod
from tests.explain.rig import gangway
from tests.kit.builders.bookings import reservation
from tests.kit.harness import ApiError, chart

NODES = [node(name, 8, labels={"rack": name[0]}) for name in ("a1", "a2", "b1")]
TOMORROW = ("--from=tomorrow 23:00 UTC", "--for=4h")


def ask(cluster, *arguments, kubeconfig=None):
    return gangway(*arguments, f"--kubeconfig={kubeconfig or cluster.plane.kubeconfig}")


def test_the_crd_refuses_what_makes_no_sense(cluster):
    def create(change):
        raw = reservation("r", time.time(), 60, teams=["vision"])
        raw["spec"] = {key: value for key, value in (raw["spec"] | change).items() if value is not None}
        cluster.api.request("POST", "/apis/gangway.dev/v1alpha1/reservations?dryRun=All", raw)

    maintenance = {"teams": None, "maintenance": True}
    for change in ({}, maintenance, {"maintenance": False, "amount": {GPU: 8, "cpu": "500m", "memory": "0.5Ti"}}):
        create(change)
    for change, said in [
        ({"end": "2020-01-01T00:00:00Z"}, "end must be after start"),
        ({"start": "Thursday"}, "date-time"),
        ({"maintenance": True}, "either teams or maintenance"),
        ({"teams": None}, "either teams or maintenance"),
        ({"teams": []}, "at least 1"),
        (maintenance | {"amount": {GPU: 8}}, "only for teams"),
        (maintenance | {"nodeSelector": None}, "maintenance needs nodeSelector"),
        (maintenance | {"nodeSelector": {"rack": "a"}}, "maintenance needs nodeSelector"),
        ({"nodeSelector": {"matchExpressions": [{"key": "rack", "operator": "NotIn"}]}}, "need values"),
        *(({"amount": {GPU: amount}}, "spec.amount") for amount in (0, "0", "-1", "many")),
    ]:
        with pytest.raises(ApiError, match=said):
            create(change)


@pytest.mark.one_version
def test_a_reservation_is_made_changed_listed_and_given_its_status(cluster, tmp_path):
    api = cluster.api
    api.create_all([*NODES, pod("notebook", 1, nodeName="a1")])
    service = cluster.start_gangway()

    assert ask(cluster, "reserve", "work", *TOMORROW, "-l", "rack=c", "--maintenance").exit_code == 1
    assert ask(cluster, "reserve", "work", *TOMORROW, "--all-nodes", "--maintenance", "--dry-run").exit_code == 0
    assert not api.list("reservations")
    made = ask(cluster, "reserve", "work", *TOMORROW, "--all-nodes", "--maintenance")
    assert made.exit_code == 0 and "work created" in made.stdout and "default/notebook on a1" in made.stdout
    cluster.wait_until(lambda: "at risk" in cluster.plane.kubectl("get", "reservations").stdout, "it has a status")

    api.patch("reservations", "work", {"metadata": {"annotations": {"ticket": "7"}}})
    changed = ask(cluster, "reserve", "work", *TOMORROW, "--team=default", f"--amount={GPU}=8", "-l", "rack=b")
    assert changed.exit_code == 0 and "work changed" in changed.stdout
    cluster.wait_until(lambda: api.get("reservations", "work")["status"].get("nodes") == ["b1"], "it is booked anew")
    raw = api.get("reservations", "work")
    assert "maintenance" not in raw["spec"] and raw["metadata"]["annotations"] == {"ticket": "7"}

    (saved := tmp_path / "snapshot").write_text(ask(cluster, "snapshot").stdout)
    answers = [
        ask(cluster, "reservations", "-ojson"),
        gangway("reservations", "-ojson", f"--url={service.status_url}"),
        gangway("reservations", "-ojson", f"--snapshot={saved}"),
    ]
    live, served, from_file = (orjson.loads(answer.stdout)["items"] for answer in answers)
    assert live == served == from_file and live[0]["nodes"] == ["b1"]


@pytest.mark.one_version
def test_a_reader_may_try_but_not_book(cluster):
    values = {"userRoles": {"reader": {"enabled": True, "subjects": [{"kind": "User", "name": "r"}]}}}
    cluster.api.create_all(
        [*NODES, *(raw for raw in chart.render(values) if raw["metadata"]["name"].endswith("-reader"))]
    )
    reader = cluster.plane.write_kubeconfig({"token": cluster.plane.admin_token, "as": "r"})
    flags = ("reserve", "mine", *TOMORROW, "--team=default", "--all-nodes")
    cluster.wait_until(lambda: ask(cluster, *flags, "--dry-run", kubeconfig=reader).exit_code == 0, "the role applies")
    refused = ask(cluster, *flags, kubeconfig=reader)
    assert refused.exit_code == 2 and "only administrators" in refused.stderr


@pytest.mark.one_version
def test_gangway_is_ready_without_the_crd_or_the_right_and_a_release_leaves_reservations(own_cluster, monkeypatch):
    cluster, shipped = own_cluster, chart.extender_access({})

    def without_the_right(raw):
        rules = [rule for rule in raw.get("rules", ()) if "gangway.dev" not in rule["apiGroups"]]
        return raw | {"rules": rules} if rules else raw

    cluster.api.create_all(NODES)
    flags = ("reserve", "work", *TOMORROW, "-l", "rack=a", "--maintenance")
    assert "the cluster has no reservations.gangway.dev" in ask(cluster, *flags).stderr
    assert "so nothing can be reserved" in ask(cluster, "doctor").stdout

    release = ("other", chart.CHART, "--namespace=other", "--create-namespace")
    cluster.plane.helm("install", *release)
    cluster.wait_until(lambda: ask(cluster, *flags).exit_code == 0, "the CRD is served")
    cluster.plane.helm("upgrade", *release, "--set=crd.install=false")
    cluster.plane.helm("uninstall", "other", "--namespace=other", "--no-hooks")
    assert cluster.api.get("reservations", "work")

    monkeypatch.setattr(chart, "extender_access", lambda config: list(map(without_the_right, shipped)))
    cluster.start()
    cluster.api.create(pod("lone", 1))
    cluster.wait_bound("lone")
