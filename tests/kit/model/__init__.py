"""The real engine in a cluster in memory. `Model` is the scheduler and the runtime; `plug` adds any of these parts.

| module      | plays                                                                     |
|-------------|---------------------------------------------------------------------------|
| filters     | the reference's filters, in place of Gangway's copy of them               |
| preemption  | the scheduler's own preemption                                            |
| devices     | the DynamicResources plugin and the claim controller                      |
| autoscaling | the loop of `autoscaler`, which the end-to-end tests use as well          |
| kubelet     | starts pods, and ends them when their work, deadline or grace period does |
| controllers | make again each pod of theirs that is deleted                             |
| api_faults  | an API server that fails, denies Bindings and guards disruption budgets   |
| spin_guard  | fails where a spinning engine would hang the test                         |
"""

from tests.kit.model.model import DRA_KINDS, KINDS, Model

__all__ = ["DRA_KINDS", "KINDS", "Model"]
