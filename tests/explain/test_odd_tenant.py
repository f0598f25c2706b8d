"""Beside a tenant's odd objects the commands still answer."""

import copy
import json

import pytest
import yaml

from extender.memory.objects import pod
from extender.objects import kinds
from tests.explain.rig import gang, gangway, snapshot_of
from tests.kit.model import Model
from tests.kit.storm.players.odd_tenant import OddTenant

KINDS = (kinds.NODES, kinds.PODS, kinds.POD_GROUPS, kinds.VOLCANO_POD_GROUPS)


@pytest.mark.parametrize("seed", range(5))
def test_an_odd_tenant_harms_only_itself(seed, saved):
    model = Model(n0=4, n1=4, n2=4)
    tenant = OddTenant(model.api, seed)
    for _ in range(24):
        tenant.act()
        model.advance(1)
    objects = copy.deepcopy([raw for kind in KINDS for raw in model.api.objects(kind)])
    flag = saved(snapshot_of(*objects, *gang("short", [1], minimum=2)))

    def output(*command, stdin=None):
        result = gangway(*command, flag, stdin=stdin)
        assert result.exit_code in ((0, 1) if command[0] in ("doctor", "fit") else (0,)), result.stderr
        return result.stdout

    assert "default/short" in output("why", "-A")
    assert json.loads(output("why", "-A", "-ojson"))
    assert output("doctor")
    assert "new" in output("fit", "-f-", stdin=yaml.safe_dump(pod("new", 1)))
    assert "TooFewMembers" in output("gangs", "-A")
    assert "n0" in output("nodes")
