"""What names a device's model."""

from functools import lru_cache

from extender.ledger.nodes import Domains, Node, NodeTable

_CLOUDS_GPU_LABELS = (
    "cloud.google.com/gke-accelerator",
    "eks.amazonaws.com/instance-gpu-name",
    "karpenter.k8s.aws/instance-gpu-name",
)


def model_of(nodes: NodeTable, node: Node, resource: str) -> str | None:
    """From the labels of the vendor's own discovery, or else of the cloud, or else from the device's DRA driver."""
    labelled = next(filter(None, map(node.labels.get, _model_labels(resource))), None)
    return labelled or nodes.published_model(node.name, resource)


def models(nodes: NodeTable, resource: str) -> Domains:
    found = (model_of(nodes, node, resource) if node else None for node in nodes.records)
    return nodes.derived(("models", resource), lambda: Domains.of(found))


@lru_cache(maxsize=256)
def _model_labels(resource: str) -> tuple[str, ...]:
    own = (f"{resource.removesuffix('.shared')}.product", f"{resource}.product-name")
    if resource == "google.com/tpu":
        return ("cloud.google.com/gke-tpu-accelerator",)
    return (*own, *_CLOUDS_GPU_LABELS) if resource.endswith("/gpu") else own
