"""Where `pack` puts a share, given that the scheduler takes the first card that fits."""

from extender.config import Config
from extender.simulate.shares import SharingScheduler
from extender.simulate.trace import TraceNode, TracePod


def share(gpu_milli, cpu=1, model=""):
    return TracePod(1000 * cpu, 1, int(bool(gpu_milli)), (model,) * bool(model), gpu_milli=gpu_milli or 1000)


def node_for(pod, nodes, running, usual):
    """Each node is its own model. `usual` pods teach the mix, on a node of their own."""
    scheduler = SharingScheduler(Config(), sampling=False, retries=False)
    for name, (gpus, cpu) in nodes.items():
        scheduler.add_node(TraceNode(1000 * cpu, 1000, gpus, name), name)
    scheduler.add_node(TraceNode(1_000_000, 1000, 100, "school"), "school")
    for number, each in enumerate([*(it._replace(models=("school",)) for it in usual * 40), *running]):
        scheduler.add_pod(each, str(number))
        scheduler.settle()
    scheduler.add_pod(pod._replace(models=tuple(nodes)), "last")
    scheduler.settle()
    return scheduler.view.pod_named("default", "last").node


def test_a_share_goes_to_a_card_in_use_before_it_opens_another():
    assert node_for(share(250), {"a": (1, 64), "b": (8, 64)}, [share(500, model="b")], [share(250), share(500)]) == "b"


def test_a_gap_that_a_usual_share_would_fill_is_kept_for_it():
    nodes, running = {"tight": (1, 64), "loose": (1, 64)}, [share(500, model="tight"), share(200, model="loose")]
    assert node_for(share(300), nodes, running, [share(500)]) == "loose"


def test_a_node_is_judged_by_the_card_that_the_scheduler_would_take():
    """On the first node a perfect gap lies behind one that is larger."""
    running = [share(500, model="hidden"), share(700, model="hidden"), share(690, model="plain")]
    assert node_for(share(300), {"hidden": (2, 64), "plain": (1, 64)}, running, [share(500), share(700)]) == "plain"
