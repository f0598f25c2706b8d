from tests.kit.generator.dice import raw
from tests.rules.cases import ALL, allowed, doubt, pod


def test_devices_that_dra_serves_are_not_counted_and_that_is_said():
    served = raw("resource.k8s.io/v1", "DeviceClass", "gpu", spec={"extendedResourceName": "nvidia.com/gpu"})
    assert (allowed(pod(gpus=1)), doubt(pod(gpus=1))) == ("", "")
    assert (allowed(pod(gpus=1), [served]), doubt(pod(gpus=1), [served])) == (ALL, "devices that DRA serves")


def test_a_resource_claim_cannot_be_judged():
    assert doubt(pod(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}])) == "a resource claim"
