"""What a user of one namespace is told by the service, and what she is not."""

import copy
import re

import orjson
import pytest
import yaml

from extender.engine.effects import Evict, Outcome, Result
from extender.memory.objects import node, pod
from extender.objects import kinds
from extender.runtime.tenant_views import TenantViews
from extender.snapshot.snapshot import Snapshot, trimmed
from extender.snapshot.survey import Survey
from tests.explain.rig import gang, gangway, snapshot_of, workload
from tests.kit.builders.quotas import quota
from tests.kit.model.part import Part
from tests.kit.rigs.calendar import Running

HOUR = 3600
THEIRS = "secret"  # in every name of the other team


class Publishing(Part):
    def __init__(self, model):
        super().__init__(model)
        self.writes = []

    def engine_started(self):
        TenantViews(self.model.engine)

    def before_write(self, write):
        self.writes += [write] * (write.target.kind == kinds.TENANT_VIEWS)


class Shared(Running):
    """She has the namespace `default`."""

    def __init__(self, config=None, **nodes):
        super().__init__(config, **nodes)
        self.publishing = self.plug(Publishing(self))
        self.restart_extender()

    def theirs(self, name, gpus, **spec):
        self.add(pod(f"{THEIRS}-{name}", gpus, namespace=THEIRS, **spec))

    def their_gang(self, name, gpus, **spec):
        for raw in gang(f"{THEIRS}-{name}", gpus, group={"namespace": THEIRS}, namespace=THEIRS, **spec):
            self.add(raw)

    def readable_in(self, namespace):
        namespaced = (kind for kind in self.engine.kinds if kind.namespaced and kind not in kinds.QUOTA_KINDS)
        return {
            kind: [trimmed(kind, raw) for raw in self.api.objects(kind) if raw["metadata"]["namespace"] == namespace]
            for kind in namespaced
        }

    def written_in(self, namespace):
        told = [event.text for event in self.api.events if event.target.namespace == namespace]
        pods = self.readable_in(namespace)[kinds.PODS]
        refusals = [self.failures.get(raw["metadata"]["uid"], "") for raw in pods]
        everything = orjson.dumps([told, refusals, list(self.readable_in(namespace).values())]).decode()
        return re.sub(r"uid-\d+-[\w-]+", "uid", everything)  # a real UID tells nothing, but the model's have names


@pytest.fixture
def ask(saved):
    def as_her(model, *arguments, **options):
        objects = model.readable_in("default")
        unread = {kind.resource: "forbidden" for kind in model.engine.kinds}
        unread |= {kind.resource: "forbidden outside namespace default" for kind in objects}
        own = {kind.resource: "default" for kind in objects}
        survey = Survey(live=True, taken_at=model.clock.now, unread=unread, read_only_in=own)
        return gangway(*arguments, saved(Snapshot(objects, survey)), **options)

    return as_her


@pytest.fixture
def busy():
    model = Shared(n1=8, n2=8)
    model.add(quota("default", 4, 12), quota(THEIRS, 8, 16, name=THEIRS))
    model.submit("mine", 4, activeDeadlineSeconds=2 * HOUR)
    model.theirs("a", 4, activeDeadlineSeconds=HOUR)
    model.theirs("b", 8, activeDeadlineSeconds=HOUR)
    model.gang("g", [2, 2])
    model.advance(2)
    model.add(pod("p", 2), pod("p2", 2))
    model.advance(28)
    return model


def test_she_gets_her_quota_and_use(busy, ask):
    header, *rows = ask(busy, "quotas").stdout.splitlines()
    (row,) = (dict(zip(header.split(), row.split(), strict=True)) for row in rows)
    assert [row[key] for key in ("TEAM", "USED", "MIN", "MAX", "WAITING")] == ["default/q", "4", "4", "12", "8"]
    (team,) = orjson.loads(ask(busy, "quotas", "-ojson").stdout)["items"]
    assert (team["resources"]["nvidia.com/gpu"]["used"], team["waitingPods"], team["waitingSeconds"]) == (4, 4, 30)


@pytest.mark.parametrize(("target", "place"), [("g", 1), ("pod/p", 2), ("pod/p2", 2)])
def test_she_gets_the_reason_place_and_start_of_gangs_and_lone_pods(busy, ask, target, place):
    cause, time, remedy = ask(busy, "why", target).stdout.splitlines()[:3]
    assert cause.startswith("NoRoom: ") and f"default/{target.removeprefix('pod/')}:" in cause
    assert time.startswith("  Starts ") and time.endswith(f"; place {place} in the queue")
    assert remedy == "  Remedy: Wait for running pods to end."


def test_her_list_of_gangs_has_places_and_starts(busy, ask):
    header, row = ask(busy, "gangs").stdout.splitlines()
    assert row[header.index("QUEUE") :].startswith("1 ")
    assert row[header.index("STARTS") :].startswith(("by ", "about "))


def test_what_she_writes_on_her_gang_does_not_change_what_she_is_told(busy, ask):
    busy.writes_stalled = True
    record = orjson.dumps({"code": "Starting", "text": "mine", "evidence": {"queuePosition": 9}}).decode()
    busy.patch("g", {"metadata": {"annotations": {"gangway.dev/reason": record}}}, kinds.POD_GROUPS)
    assert "place 1 in the queue" in ask(busy, "why", "g").stdout


def test_a_step_for_administrators_is_not_given_to_her_as_her_own(ask):
    model = Shared(n1=8)
    model.add(quota("default", 0, 0), pod("p", 1))
    model.advance(30)
    assert "  Remedy: Ask an administrator to raise the max of quota default/q.\n" in ask(model, "why", "p").stdout


def test_she_is_told_of_a_hold_and_whom_to_ask(ask):
    model = Shared(n1=8)
    model.order("Hold", reason="it fills the disk")
    model.add(pod("p", 1))
    model.advance(30)
    cause, _, remedy = ask(model, "why", "p").stdout.splitlines()[:3]
    assert cause.startswith("Held: ") and cause.endswith("it fills the disk")
    assert remedy == "  Remedy: Ask an administrator to end the hold: `gangway resume team/default`"


@pytest.mark.parametrize(
    ("job", "status", "words"),
    [
        (pod("new", 4), 2, "quota default/q allows it now, and the cluster has nodes that could take it"),
        (pod("new", 9), 1, "no node has 9 nvidia.com/gpu; the most is 8"),
        (pod("new", 1, nodeSelector={"model": "h100"}), 1, "no node has model=h100"),
        (pod("new", 1, nodeSelector={"kubernetes.io/hostname": "n1"}), 2, "cannot be judged for kubernetes.io/host"),
        (workload("Job", "new", 5, size=2, annotations={"gangway.dev/min-member": "2"}), 1, "OverQuota: "),
        (workload("Job", "new", 7, size=2, annotations={"gangway.dev/min-member": "2"}), 1, "default/q over its max"),
        (workload("Job", "new", 0, size=3, cpu=60, annotations={"gangway.dev/min-member": "3"}), 1, "2 of 3 members"),
    ],
)
def test_fit_judges_her_quota_and_the_kinds_of_node(busy, ask, job, status, words):
    job = copy.deepcopy(job)
    job["spec"].get("template", job)["spec"]["restartPolicy"] = "Never"
    result = ask(busy, "fit", "-f-", stdin=yaml.safe_dump(job))
    assert (result.exit_code, words in result.stdout, "stand-in" in result.stdout) == (status, True, False), (
        result.output
    )


def test_without_a_view_she_is_told_why_there_is_none(ask):
    result = ask(Shared(n1=8), "quotas")
    assert result.exit_code == 2 and "has published no TenantView in namespace default" in result.stderr


def test_a_view_that_someone_edited_gets_a_clear_error(busy, ask):
    busy.writes_stalled = True
    busy.patch("gangway", {"status": {"teams": [{"name": []}]}}, kinds.TENANT_VIEWS)
    result = ask(busy, "quotas")
    assert result.exit_code == 2 and "TenantView default/gangway: status.teams.0.name" in result.stderr


def behind_their_gang(model):
    model.theirs("running", 4, activeDeadlineSeconds=HOUR)
    model.their_gang("big", [4, 4])
    model.advance(HOUR / 4)
    model.gang("g", [2, 2])
    model.add(pod("p", 2))


def behind_their_endless_pod(model):
    model.theirs("running", 8)
    model.gang("g", [4, 4])
    model.add(pod("p", 2))


def evicting_theirs(model):
    model.api.eviction_grace = HOUR
    model.their_gang("low", [4, 4])
    model.gang("g", [4, 4], priority=9)


def evicted_by_theirs(model):
    model.gang("g", [4, 4])
    model.their_gang("high", [4, 4], priority=9)


def reclaiming_theirs(model):
    model.api.eviction_grace = HOUR
    model.add(quota("default", 8), quota(THEIRS, 0, name=THEIRS))
    model.their_gang("borrower", [4, 4])
    model.add(pod("p", 8))


def refused_their_eviction(model):
    no = Outcome(Result.REFUSED, f'the disruption budget {THEIRS}-budget protects "{THEIRS}-low1"')
    model.apply = lambda write: no if isinstance(write, Evict) else model.api.apply(write)
    evicting_theirs(model)


STORIES = [
    refused_their_eviction,
    behind_their_gang,
    behind_their_endless_pod,
    evicting_theirs,
    evicted_by_theirs,
    reclaiming_theirs,
]


@pytest.mark.parametrize("story", STORIES)
def test_nothing_in_her_namespace_names_another_teams_work(story):
    model, seen = Shared(n1=8), ""
    story(model)
    for seconds in (1, 5, 30, 120, 900):
        model.advance(seconds)
        seen += model.written_in("default")
    assert "another team's work" in seen
    assert THEIRS not in seen


@pytest.mark.parametrize("story", [behind_their_gang, behind_their_endless_pod, evicting_theirs])
def test_an_administrator_still_gets_the_names(story, saved):
    model = Shared(n1=8)
    story(model)
    model.advance(30)
    objects = {kind: list(model.api.objects(kind)) for kind in model.engine.kinds}
    printed = gangway("why", "-v", "g", saved(Snapshot(objects, Survey(taken_at=model.clock.now)))).stdout
    assert f"{THEIRS}/{THEIRS}-" in printed and "another team's" not in printed


def test_her_own_words_that_look_like_a_name_stay():
    model = Shared(n1=8)
    model.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "ml"}}, kind=kinds.NAMESPACES)
    model.gang("g", [1], nodeSelector={"ml/pool": "a"})
    model.advance(30)
    assert "no node has ml/pool=a" in model.group("g")["metadata"]["annotations"]["gangway.dev/reason"]


def test_nothing_is_written_where_nothing_is_to_be_told():
    model = Shared(n1=8)
    model.add(pod("cpu-only"), pod("not-ours", 1, scheduler="default-scheduler", nodeName="n1"))
    model.advance(HOUR)
    assert model.publishing.writes == []


def test_a_view_is_written_when_it_changes_and_at_most_every_ten_seconds(busy):
    writes = busy.publishing.writes
    writes.clear()
    busy.restart_extender()
    busy.advance(100)
    assert writes == []
    for number in range(60):
        busy.add(pod(f"more{number}", 2))
        busy.advance(1)
    assert 3 <= sum(write.target.namespace == "default" for write in writes) <= 7


def test_many_different_nodes_make_a_short_list():
    model = Shared()
    model.add(*(node(f"n{it}", 8, labels={"rack": f"r{it}", "model": f"m{it % 2}", "os": "x"}) for it in range(200)))
    model.add(quota("default", 1))
    model.advance(30)
    (nodes,) = model.get("gangway", kinds.TENANT_VIEWS)["status"]["nodes"]
    assert [(kind["count"], kind["labels"]) for kind in nodes["kinds"]] == [(100, {"model": f"m{it}"}) for it in (0, 1)]
    assert (nodes["labels"], nodes["unlisted"]) == ({"os": "x"}, ["kubernetes.io/hostname", "rack"])


def test_without_the_crd_it_tries_ever_more_rarely_and_doctor_warns(installation, saved):
    model = Shared(n1=8)
    gone = Outcome(Result.GONE, "no such resource")
    model.apply = lambda write: gone if write.target.kind == kinds.TENANT_VIEWS else model.api.apply(write)
    for number in range(120):
        model.add(pod(f"p{number}", 8, namespace=f"team{number % 5}"))
        model.advance(30)
    assert 2 <= len(model.publishing.writes) <= 15

    survey = installation.survey()
    survey.absent.append(kinds.TENANT_VIEWS.resource)
    assert "no tenantviews.gangway.dev" in gangway("doctor", saved(snapshot_of(node("n1"), survey=survey))).stdout
