"""Works out a gang's layout from its groups, its members and their workloads. All of that is tenants' input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from extender.cluster.state import Cluster
from extender.gangs.grouping import Declared, Dialect, controller
from extender.gangs.grouping.dialects import CONTROLLER
from extender.gangs.layout import Layout, Numbering, is_segmented
from extender.gangs.members import Members
from extender.ledger.network import Levels
from extender.objects import annotations
from extender.objects.groups import Group
from extender.objects.pods import Pod
from extender.objects.ranks import KUBEFLOW_ROLES, WORKER_INDEX, WORKERS, parse_count
from extender.objects.reasons import Reason
from extender.objects.topology_marks import (
    Asked,
    Closeness,
    Marks,
    UnknownLevelError,
    idle_outside_a_gang,
    marks_of,
    read_marks,
)
from extender.workloads.kinds import job_set

_RANK_ZERO = ("master", "chief", "leader")


class LayoutReader:
    def __init__(self, dialect: Dialect, members: Members, cluster: Cluster, levels: Levels) -> None:
        self._dialect, self._members, self._cluster, self._levels = dialect, members, cluster, levels

    def read(self, groups: Sequence[Group]) -> Layout:
        """A ValueError says which hard constraint cannot be honoured."""
        examples = self._members.examples
        said = [self._of_group(group) for group in groups]
        said += [read_marks(workloads_marks(pod, self._cluster), self._levels) for pod in examples.values()]
        if len(asked := set(said) - {Asked()}) > 1:
            raise ValueError("its groups or workloads ask for different topologies")
        policies = tuple(
            (policy, policy.tier.closeness(self._levels) if policy.tier else Closeness())
            for group in groups
            for policy in group.subgroups
        )
        layout = Layout(next(iter(asked), Asked()), self._levels, policies=policies)
        layout = replace(layout, sets=self._numberings(layout, examples))
        self._check_ranks(layout, examples)
        return layout

    def _of_group(self, group: Group) -> Asked:
        asked = read_marks(marks_of(group.annotations), self._levels).for_the_whole()
        return asked._replace(of_all=asked.of_all.beside(group.tier.closeness(self._levels))) if group.tier else asked

    def _numberings(self, layout: Layout, examples: Mapping[Declared, Pod]) -> dict[str, Numbering]:
        sets = {said.pod_set: self._numbering(said.pod_set, pod) for said, pod in examples.items()}
        worker = next((said for said in examples if said.pod_set == WORKERS), None)
        if worker is None or not examples[worker].marked((WORKER_INDEX, *KUBEFLOW_ROLES)):
            return sets
        # One that is gone for now must not move the others' ranks.
        for said in self._members.ever_declared:
            if said.pod_set in _RANK_ZERO and _segments(layout, said) == _segments(layout, worker):
                length = sets[WORKERS].length and sets[WORKERS].length + 1
                return sets | {
                    said.pod_set: Numbering(WORKERS, 0, 0, length),
                    WORKERS: Numbering(WORKERS, 1, 0, length),
                }
        return sets

    def _numbering(self, name: str, pod: Pod) -> Numbering:
        if WORKER_INDEX in pod.labels:
            size = parse_count(pod.annotations.get(annotations.LEADER_WORKER_SET_SIZE))
            return Numbering(name, length=size - 1 if size and name == WORKERS else 0)
        if job_set.source(pod) and self._dialect is not CONTROLLER:
            job = job_set.replicated_job(pod, self._cluster)
            return Numbering(name, 0, job.pods_of_a_job if job else 0, job.pods if job else 0, spans_jobs=True)
        own = controller.workload_of(pod, self._cluster)
        return Numbering(name, -own.first_index, own.pods, own.indexes or own.pods) if own else Numbering(name)

    def _check_ranks(self, layout: Layout, examples: Mapping[Declared, Pod]) -> None:
        """A group's segments pass over a launcher that has no index, but somebody must have one."""
        has_ranks = any(said.has_index for said in examples)
        for said, pod in examples.items():
            segments, numbering = layout.asked_by(said.marks).segments, layout.sets[said.pod_set]
            if not (segments and is_segmented(numbering)):
                continue
            if not said.has_index and (segments != layout.common.segments or not has_ranks):
                raise ValueError(
                    f"it asks for segments, but {pod.name} has no index; a Job's pods have one only with "
                    "completionMode: Indexed"
                )
            if not numbering.per_job and numbering.spans_jobs:
                raise UnknownLevelError(f"its segments go by {job_set.source(pod)}, which Gangway has not seen")
            if not (numbering.per_job or segments[0].size):
                raise ValueError(f"its slices need {annotations.KUEUE_SLICE_SIZE}")


def workloads_marks(pod: Pod, cluster: Cluster) -> Marks:
    found = job_set.workload_of(pod, cluster) or controller.workload_of(pod, cluster)
    return found.marks if found else ()


def idle_marks(pod: Pod, cluster: Cluster) -> list[Reason]:
    """For a pod that is in no gang."""
    return idle_outside_a_gang(marks_of(pod.annotations) or workloads_marks(pod, cluster))


def _segments(layout: Layout, said: Declared) -> object:
    try:
        return layout.asked_by(said.marks).segments
    except ValueError:  # a live member's is reported by itself
        return None
