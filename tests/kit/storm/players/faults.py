"""What goes wrong around Gangway, and to it."""

from extender.memory.objects import pod
from extender.objects import kinds
from tests.kit.reference.world import free_gpus
from tests.kit.storm.judges.waiting import is_pending
from tests.kit.storm.players.action import Actions
from tests.kit.storm.players.odd_tenant import OddTenant

ACTIONS = Actions()


@ACTIONS.add(2, "restarts")
def restart_gangway(stage, dice, number):
    stage.tell("Gangway is killed, and starts again")
    stage.model.restart_extender()


@ACTIONS.add(2, "takeovers")
def take_over(stage, dice, number):
    stage.tell("Gangway loses the Lease, and gets it back")
    stage.model.engine.deactivate("not the leader", clean_up=dice.random() < 0.5)
    stage.work(dice.choice([0, 3, 30]))
    stage.model.engine.activate()


@ACTIONS.add(1.5, "scheduler restarts")
def restart_scheduler(stage, dice, number):
    stage.tell("the scheduler restarts")
    stage.model.restart_scheduler()


@ACTIONS.add(1, "late watch")
def relist(stage, dice, number):
    stage.tell("Gangway lists everything again")
    stage.model.relist()


@ACTIONS.add(2, "late watch")
def toggle_watch(stage, dice, number):
    stage.model.watch_stalled = dice.random() < 0.35
    stage.tell(f"the watch {'stalls' if stage.model.watch_stalled else 'flows'}")


@ACTIONS.add(2, "slow writes")
def toggle_writes(stage, dice, number):
    stage.model.writes_stalled = dice.random() < 0.35
    stage.tell(f"writes {'stall' if stage.model.writes_stalled else 'flow'}")


@ACTIONS.add(2, "failing writes")
def toggle_failures(stage, dice, number):
    stage.server.failure_rate = dice.choice([0, 0, 0.3])
    stage.tell(f"{stage.server.failure_rate:.0%} of writes fail")


@ACTIONS.add(1, "stuck kubelets")
def toggle_kubelets(stage, dice, number):
    stage.kubelet.stalled = dice.random() < 0.6
    stage.tell(f"the kubelets {'hang' if stage.kubelet.stalled else 'work'}")


@ACTIONS.add(3, "intruders")
def intrude(stage, dice, number):
    """Another scheduler, which knows nothing of holds, fills a node."""
    if free := [
        item for item in free_gpus(stage.all(kinds.NODES), stage.api.objects(kinds.PODS)).items() if item[1] > 0
    ]:
        name, gpus = dice.choice(free)
        stage.tell(f"another scheduler starts foreign{number} with {gpus} GPUs on {name}")
        stage.create(pod(f"foreign{number}", gpus, scheduler="other", nodeName=name, priority=0))


@ACTIONS.add(1, "constraints")
def call_preempt(stage, dice, number):
    """With victims that no scheduler would offer. The answer is not acted on."""
    if preemptor := stage.any(dice, kinds.PODS, is_pending):
        stage.tell("a scheduler calls preempt with arbitrary victims")
        ledger = stage.model.view.ledger
        stage.model.engine.preempt(preemptor, {name: list(ledger.residents(name))[:2] for name in ledger.nodes.index})


@ACTIONS.add(6, "odd tenant")
def act_oddly(stage, dice, number):
    stage.tell("the odd tenant acts")
    tenant = OddTenant(stage.api, dice.randrange(10**6))
    tenant.act()
    tenant.act()
