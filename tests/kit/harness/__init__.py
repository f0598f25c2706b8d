"""A real Kubernetes control plane for tests and benchmarks: etcd, kube-apiserver and kube-scheduler.

There is no kubelet: nodes are plain objects, and a test moves pods along with `cluster.kubelet`.

A test takes the `cluster` fixture. It shares one control plane with the other tests, and finds it empty:

    from extender.offline.objects import node, pod
    from tests.kit.harness import faults

    def test_a_lost_reply_does_not_lose_the_pod(cluster):
        cluster.api.create_all([node("n1", 4), node("n2")])
        gangway = cluster.start_gangway({"scoring": {"strategy": "spread"}}, proxied=True)
        cluster.start_scheduler()
        rule = cluster.proxy.inject(faults.lose_reply, "POST", "/binding$")

        cluster.api.create(pod("a", 1))

        assert cluster.wait_bound("a") == {"a": "n1"}
        assert rule.hits == 1
        cluster.kubelet.run("a")
        cluster.wait_until(lambda: gangway.metric("gangway_open_binds") == 0, "no bind is open")

`cluster.start(config)` starts both programs in one call. Take `own_cluster` instead, which costs seconds,
to restart the API server or to create things with helm or kubectl. Mark a test `one_version` if nothing in it
depends on the version of Kubernetes. A failed test prints the pods and the tail of every log.

A script does the same with a context manager, from the top of the checkout:

    with launch() as cluster:
        cluster.start()

As shipped where the API server has MutatingAdmissionPolicy, with the gate's policy:

    with launch(admission_policies=True) as cluster:
        cluster.start(cluster.install_gate_policy())

`launch` moves the calling thread, for good, into a network namespace that has only loopback.
Start other threads after it.

| module        | gives                                                                        |
|---------------|------------------------------------------------------------------------------|
| cluster       | `Cluster`: starts Gangway, schedulers and controllers; waits; cleans up      |
| api           | `cluster.api`: create, create_all, apply, get, list, patch, delete           |
| kubelet       | `cluster.kubelet`: run, succeed, fail, finish_deletions, take_turn           |
| faults        | `cluster.proxy`: errors, lost replies, stalls and cut watches; a request log |
| processes     | `Process`: stop, kill, start, pause, log                                     |
| gangway       | `Gangway`, a Process: get, metric, url, status_url                           |
| sandbox       | `PodRunner`: runs the chart's pods, commands unchanged, as a kubelet would   |
| chart         | `render(values)`: the chart's objects                                        |
| examples      | the static pod's flags, and certificates made as the manual says             |
| control_plane | `cluster.plane`: api_server, kubeconfig, token_for, kubectl, helm            |
| programs      | finds or installs the programs; GANGWAY_E2E_KUBERNETES chooses the version   |
"""

from tests.kit.harness.api import ApiError
from tests.kit.harness.cluster import Cluster, launch
from tests.kit.harness.programs import MissingPrograms
from tests.kit.harness.waiting import stays, wait_until

__all__ = ["ApiError", "Cluster", "MissingPrograms", "launch", "stays", "wait_until"]
