"""A real API server takes and refuses the same manifests as `fit` does in tests/explain."""

import copy

from tests.explain.admissions import ROWS
from tests.explain.fitting import namespace
from tests.kit.harness import ApiError


def within(name, raw):
    raw = copy.deepcopy(raw)
    raw["metadata"] |= {"name": name} if raw["kind"] == "Namespace" else {"namespace": name}
    return raw


def refusal(api, raw):
    path = api.resource(raw["kind"]).path(raw["metadata"]["namespace"])
    try:
        api.request("POST", f"{path}?dryRun=All", raw)
    except ApiError as error:
        assert error.status in (403, 422), error
        return str(error)
    return ""


def test_the_api_server_bears_out_every_row(cluster):
    api = cluster.api
    for number, (title, row) in enumerate(ROWS.items()):
        if cluster.plane.minor < row.since:
            continue
        name = f"admission-{number}"
        for raw in (within(name, raw) for raw in (namespace(), *row.cluster)):
            api.create(raw)
            if "status" in raw:
                api.patch_status(raw["kind"], raw["metadata"]["name"], raw["status"], name)

        def agrees(manifest=within(name, row.manifest), refused=bool(row.words)):  # noqa: B008
            answer = refusal(api, manifest)
            assert bool(answer) == refused, answer
            return True

        # Admission reads from caches, so the first answer may be for a cluster without the objects.
        cluster.wait_until(agrees, title)
        cluster.stays(agrees, title, 0.05)
        for raw in row.cluster:
            if raw["kind"] != "Namespace":
                api.delete(raw["kind"], raw["metadata"]["name"], name)
