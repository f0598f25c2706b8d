"""What the commands say of degraded gangs, and of a lone pod's victims, from a cluster that the engine has run."""

import orjson
import pytest
import yaml

from extender.memory.objects import node, pod
from extender.objects import kinds
from extender.snapshot.snapshot import Snapshot
from tests.engine.test_degraded import in_rack_a, lose_a_member
from tests.engine.test_lone_preemption import one_gang
from tests.engine.test_preemption import URGENT, budget
from tests.engine.test_work_lost import member
from tests.explain import fitting, rig
from tests.kit.rigs.preempting import PreemptingModel

CLASS = rig.priority_class("urgent", 100)


@pytest.fixture
def ask(saved):
    def ask(model, *arguments, stdin=None):
        objects = {kind: model.api.objects(kind) for kind in (*model.engine.kinds, kinds.PRIORITY_CLASSES)}
        leases = {
            key: it.model_copy(update={"renewed_at": model.clock.now}) for key, it in fitting.healthy().leases.items()
        }
        survey = fitting.healthy().model_copy(update={"taken_at": model.clock.now, "leases": leases}, deep=True)
        survey.schedulers[0].gangway.config = model.config.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return rig.gangway(*arguments, saved(Snapshot(objects, survey, model.config)), stdin=stdin)

    return ask


@pytest.mark.parametrize("replaced", [False, True])
@pytest.mark.parametrize("command", ["why", "why podgroup/g", "why pod/g2", "doctor", "gangs -o wide"])
def test_every_command_knows_a_degraded_gang(ask, command, replaced):
    model = in_rack_a()
    lose_a_member(model, replaced=replaced)
    model.advance(5)
    result = ask(model, *command.split())
    assert (result.exit_code, "Degraded" in result.stdout) == (0, True)
    assert "2 of 3 members run; member g1 is on the dead node" in result.stdout


def test_gangs_shows_who_was_evicted(ask):
    model = PreemptingModel(n1=2)
    model.add(member("old", 1, 2), member("old", 2, 2))
    assert "EVICTED" not in ask(model, "gangs").stdout
    model.gang("a", [2], **URGENT)
    model.finish_deletions()
    model.add(member("old", 3, 2), member("old", 4, 2))
    model.advance(3)
    rows = {row["name"]: row["evicted"] for row in orjson.loads(ask(model, "gangs", "-o", "json").stdout)["items"]}
    assert (rows["old"]["why"], rows["a"]) == ("to make room for gang default/a", None)
    assert "EVICTED" in ask(model, "gangs").stdout


def test_why_names_a_lone_pods_victims_and_their_preemptor(ask):
    model = one_gang()
    model.add(pod("urgent", 1, **URGENT))
    model.advance(1)
    assert ask(model, "why", "-v", "pod/urgent").stdout.startswith("Preempting: pod default/urgent is waiting for pods")
    assert "by pod default/urgent" in ask(model, "why", "pod/g1").stdout


def test_why_says_what_protects_a_gang_from_a_lone_pod(ask):
    model = one_gang()
    model.add(budget(1, app="g"), pod("urgent", 1, **URGENT))
    assert "in the way, but disruption budgets, " in ask(model, "why", "-v", "pod/urgent").stdout


@pytest.mark.parametrize("mode", ["on", "off"])
@pytest.mark.parametrize("replicas", [1, 2, 3, 7])
def test_fit_predicts_the_victims_of_lone_pods(ask, mode, replicas):
    model = PreemptingModel({"preemption": {"mode": mode}})
    for name, size in [("old", 2), ("elastic", 2), ("young", 2)]:
        model.add(*(node(f"{name}{number}", 2) for number in range(size)))
        model.gang(name, [2] * size, minimum=1 if name == "elastic" else size)
        model.advance(100)
    labels = {"app": "web"}
    selector = {"selector": {"matchLabels": labels}}
    deployment = rig.workload(
        "Deployment", "web", 2, size=replicas, spec=selector, labels=labels, priorityClassName="urgent"
    )
    result = ask(model, "fit", "-f-", "-o", "json", stdin=yaml.safe_dump_all([CLASS, deployment]))
    (said,) = orjson.loads(result.stdout)["items"]

    model.add(*(pod(f"web{number}", 2, **URGENT) for number in range(replicas)))
    gone = []
    for _ in range(8):
        model.advance(5)
        gone += model.finish_deletions()
    assert sorted(name[8:-1] for name in said["victims"]) == sorted(name[:-1] for name in gone)
    assert (said["starts"], len(said["placements"])) == (len(model.bound("web")) == replicas, len(model.bound("web")))
