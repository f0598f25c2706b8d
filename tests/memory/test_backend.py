from extender.memory.objects import GPU, node, pod
from extender.objects.kinds import PODS
from tests.server.rig import rig_of


def by_hand(gpus):
    return {"metadata": {"name": "a"}, "spec": {"containers": [{"resources": {"limits": {GPU: gpus}}}]}}


async def test_a_pod_joins_changes_while_pending_and_stays_once_bound():
    async with rig_of(node("n1", 4), node("n2", 2)) as rig:
        assert (await rig.filter(by_hand(1), "n1", "n2"))["NodeNames"] == ["n1", "n2"]
        joined = rig.cluster.get(PODS, "default", "a")
        await rig.filter(by_hand(1), "n1")
        assert rig.cluster.objects(PODS) == [joined] and joined["spec"]["schedulerName"] == "gangway"

        assert (await rig.filter(by_hand(3), "n1", "n2"))["NodeNames"] == ["n1"]
        assert await rig.bind("a", "n1", joined["metadata"]["uid"]) == ""
        await rig.filter(by_hand(1), "n1", "n2")
        assert rig.placements() == {"a": "n1"}
        assert await rig.metric("gangway_devices", resource=GPU, state="used") == 3


async def test_filter_binds_nothing_and_a_nameless_pod_is_only_a_question():
    async with rig_of(node("n1", 4), node("n2", 2)) as rig:
        await rig.filter(pod("b", 4, nodeName="n1"), "n1")
        assert (await rig.filter({"spec": by_hand(3)["spec"]}, "n1", "n2"))["NodeNames"] == ["n1"]
        assert (rig.placements(), len(rig.cluster.objects(PODS))) == ({}, 1)


async def test_prioritize_sees_a_hand_written_pod_as_filter_does():
    async with rig_of(node("n1", 4), node("n2", 4), pod("old", 2, nodeName="n2")) as rig:
        for asked in (by_hand(1), {"metadata": {"name": "a"}}):
            first, second = await rig.call("prioritize", {"Pod": asked, "NodeNames": ["n1", "n2"]})
            assert first["Score"] < second["Score"]
            await rig.filter(asked, "n1", "n2")


async def test_a_copied_request_with_a_new_name_and_the_old_uid_is_told_so():
    first, copy = pod("a", 1), pod("b", 1)
    first["metadata"]["uid"] = copy["metadata"]["uid"] = "same"
    async with rig_of(node("n1", 4), first) as rig:
        status, reply = await rig.post("filter", json={"Pod": copy, "NodeNames": ["n1"]})
        assert status == 400 and reply["Error"].startswith("Pod.metadata.uid: belongs to pod default/a")
        assert len(rig.cluster.objects(PODS)) == 1
