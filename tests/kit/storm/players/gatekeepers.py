"""What happens around the gate's policy: edits of its switch, and pods that it gates for a scheduler that has left."""

from extender.memory.objects import pod
from tests.kit.builders.constraints import GATED
from tests.kit.model.gate_policy import MARK
from tests.kit.storm.players.action import Actions

FORMER_NAME = "former"
ACTIONS = Actions()


@ACTIONS.add(2, "gate policy")
def edit_the_switch(stage, dice, number):
    everyone = "{" + ",".join(f'"{team}":"2020-01-01T00:00:00Z"' for team in stage.teams) + "}"
    text = dice.choice([None, everyone, everyone, "[1]", '{"default":7}', "replace"])
    stage.tell(f"somebody sets the gate's switch to {text}")
    stage.gate_policy.install_switch() if text == "replace" else stage.gate_policy.edit(text)


@ACTIONS.add(2, "gate policy")
def submit_to_a_former_name(stage, dice, number):
    of_another = {"annotations": {MARK: "elsewhere/gangway"}, **GATED} if dice.random() < 0.3 else {}
    stage.tell(f"pod former{number} names a scheduler that Gangway no longer serves")
    stage.create(pod(f"former{number}", 1, namespace=dice.choice(stage.teams), scheduler=FORMER_NAME, **of_another))
