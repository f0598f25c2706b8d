from tests.kit.model import Model

SERVER = {"name": "server", "ports": [{"containerPort": 80, "hostPort": 80}]}


def test_a_queued_gang_is_planned_again_when_the_version_is_learned():
    model = Model(n1=4)
    model.run("old", 1, "n1", initContainers=[SERVER | {"restartPolicy": "Always"}])
    model.gang("a", [0], containers=[SERVER])
    model.advance(60)
    assert model.report("a")["state"] == "Queued"

    model.view.minor = 32  # whose scheduler does not count a sidecar's port
    model.engine.set_version(32)
    model.advance(1)
    assert model.report("a")["state"] != "Queued"
