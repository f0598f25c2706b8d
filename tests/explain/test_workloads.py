"""`why` and `doctor` on gangs that depend on their workload."""

import pytest

from extender.memory.objects import pod, pod_group
from extender.snapshot.survey import Denial
from tests.explain import test_owners
from tests.explain.rig import Installation, owned, owner
from tests.explain.test_installation import warnings
from tests.kit.builders.operators import ALL, job_set, leader_worker_set, mpi_job, replicated, task, volcano_job

why = test_owners.why
LWS = "leaderworkerset.sigs.k8s.io/"
LEADER = pod("s-0", labels={LWS + "name": "lws", LWS + "group-index": "0"}, annotations=ALL | {LWS + "size": "2"})
MEMBER = pod("s-0", group="g")


@pytest.mark.parametrize(
    ("operator", "member", "mend"),
    [
        (leader_worker_set(1, 2, spec={"startupPolicy": "LeaderReady"}), LEADER, "startupPolicy: LeaderCreated."),
        (mpi_job(1, launcherCreationPolicy="WaitForWorkersReady"), MEMBER, "minAvailable: 1"),
        (volcano_job(task("a", 1), task("b", 1, dependsOn={"name": ["a"]})), MEMBER, "minAvailable: 1"),
    ],
)
def test_an_operator_that_waits_for_the_members_that_wait_for_it(why, operator, member, mend):
    answer = why("pod/s-0", operator, pod_group("g", 2), owned(member, operator))
    assert answer.startswith("NeverComplete: ")
    assert mend in answer


def test_a_snapshot_keeps_the_size_of_a_job_set(why):
    labels = {"jobset.sigs.k8s.io/jobset-name": "js", "jobset.sigs.k8s.io/replicatedjob-name": "a"}
    objects = job_set(replicated("a"), replicated("b", 2, 3)), pod("p", labels=labels, annotations=ALL)
    assert "1 of 7 members exist" in why("pod/p", *objects)


def test_a_key_on_a_job_set_itself_is_pointed_out(why):
    marked = job_set(replicated("a", annotations=None), annotations=ALL)
    job = owned(owner("Job", "js-a-0"), marked)
    assert "has no effect on the JobSet itself" in why("jobset/js", marked, job, owned(pod("p", 64), job))


def test_doctor_says_what_the_lack_of_the_right_to_jobs_costs():
    survey = Installation().survey()
    survey.schedulers[0].denials = [Denial(permission="list jobs.batch", stops_scheduling=False, advisory=True)]
    (warning,) = warnings(survey=survey)
    assert "may not read jobs.batch, so their gangs with gangway.dev/min-member: all cannot start" in warning.text
