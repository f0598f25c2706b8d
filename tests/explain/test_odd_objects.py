"""Whatever an API server would store, `why`, `doctor` and `snapshot` answer, in text that is safe for a terminal."""

import json
import random

import pytest

from extender.memory.objects import node, pod, pod_group
from extender.objects import annotations
from tests.explain.rig import event, gangway, namespaced_survey, owned, owner, refused, running, snapshot_of

TIMES = ["9999-12-31T23:59:59Z", "0001-01-01T00:00:00Z", "1969-12-31T23:59:59Z", "2023-11-14T22:13:00Z"]
TEXTS = ["", "\x1b[2J\x9b\r\n\u202e", "x" * 5000, "%s {0}", "a/b/c", "NoRoom: \x07", "9" * 5000 + " Insufficient cpu"]
QUOTAS = [f"exceeded quota: q, requested: pods={amount}, used: pods=\x1b" for amount in ("1", "1e999999", "-")]
JUNK = [None, True, -1, 10**30, 1e308, [], {}, [[], {}], [{"nodes": 10**19, "age": -1e308}], *TEXTS, *TIMES]
KEYS = "needed short resource funnel nodes lacksRoomFor inTheWay queuePosition member cause owner moreNodesWouldHelp"
DEEP = '{"code": "TimedOut", "text": "x", "evidence": {"a": ' + "[" * 400 + "]" * 400 + "}}"


def some_annotations(rng):
    def record():
        evidence = {key: rng.choice(JUNK) for key in rng.sample(KEYS.split(), 6)}
        sound = {"code": rng.choice(["NoRoom", "TimedOut", "Preempting"]), "text": rng.choice(TEXTS)}
        sound |= {"at": rng.choice(TIMES), "evidence": evidence, "victims": {"default/low": rng.choice(JUNK)}}
        return json.dumps(sound | {rng.choice([*sound, "state", "remedy", "succeeded"]): rng.choice(JUNK)})

    keys = (annotations.REASON, annotations.VICTIMS, "gangway.dev/x")
    return {key: rng.choice([record(), record(), record(), DEEP, *TEXTS[:2]]) for key in keys}


def some_cluster(rng):
    job = owner("Job", "j")
    members = [pod(f"j-{n}-abcde", 1, group="a", annotations=some_annotations(rng)) for n in range(rng.randint(1, 2))]
    victim = running("low", 1, "n1")
    victim["metadata"]["deletionTimestamp"] = rng.choice(TIMES)
    lone = refused(pod("p", rng.choice([1, 2**62])), rng.choice(TEXTS))
    lone["status"]["nominatedNodeName"] = rng.choice(["", "n1"])
    group = pod_group("a", rng.choice([2, 2, 2**31 - 1]), annotations=some_annotations(rng))
    events = [
        event(about, reason, rng.choice(TEXTS + QUOTAS * 2)) | {"lastTimestamp": rng.choice([None, *TIMES])}
        for about, reason in ((job, "FailedCreate"), (members[0], "Preempted"), (group, "NoRoom"))
    ]
    objects = [node("n1", rng.choice([1, 4])), victim, lone, group, *(owned(raw, job) for raw in members), *events]
    for raw in rng.sample(objects, 3):
        raw["metadata"]["creationTimestamp"] = rng.choice(TIMES)
    return objects


@pytest.mark.parametrize("seed", range(3))
def test_odd_objects_do_no_harm(seed, installation, saved):
    rng, blind = random.Random(seed), namespaced_survey()
    del blind.read_only_in["podgroups.scheduling.x-k8s.io"]
    surveys = [installation.survey(), namespaced_survey(), blind]
    for _ in range(12):
        survey = rng.choice(surveys)
        objects = [raw for raw in some_cluster(rng) if survey is not blind or raw["kind"] != "PodGroup"]
        flag = saved(snapshot_of(*objects, survey=survey))
        for command in ("why -A", "why -A -ojson", "why job/j", "why a", "why p", "doctor", "snapshot"):
            result = gangway(*command.split(), flag)
            assert result.exit_code in ((0, 1) if command == "doctor" else (0,)), result.stderr
            assert "json" in command or command == "snapshot" or result.stdout.replace("\n", "").isprintable()
