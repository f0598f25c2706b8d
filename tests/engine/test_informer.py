import time

import orjson

from extender.config import Config
from extender.engine.engine import Engine
from extender.memory.objects import pod
from extender.objects.kinds import PODS


def test_the_versions_of_a_pod_share_one_copy_of_its_uid_and_name():
    engine, versions = Engine(Config(), time.time), []
    for spec in ({}, {"nodeName": "n1"}):
        raw = pod("worker", **spec)
        raw["metadata"]["uid"] = "its-uid"
        engine.put(PODS, orjson.loads(orjson.dumps(raw)))
        versions.append(engine.parts.cluster.pods["its-uid"])
    pending, bound = versions
    assert bound.node == "n1"
    assert bound.uid is pending.uid and bound.name is pending.name
