"""What kube-controller-manager's claim controller and garbage collector do to claims.

It frees a claim only when it removes the last reservation itself, or when the claim is being deleted.
"""

from extender.objects.kinds import CLAIM_TEMPLATES, PODS, RESOURCE_CLAIMS
from tests.kit.dra.objects import FINALIZER, allocation_of, consumer, reserved_for
from tests.kit.dra.world import ENTRY, claim_for, owner_of
from tests.kit.reference.objects import dig, is_terminating, name_of, namespace_of
from tests.kit.reference.world import is_live, takes_room, uid_of


def claim_names(pod):
    """By entry. None until the pod's status names the claim of a template."""
    made = {each["name"]: each["resourceClaimName"] for each in dig(pod, "status", "resourceClaimStatuses") or ()}
    entries = pod["spec"].get("resourceClaims", ())
    return {each["name"]: each.get("resourceClaimName") or made.get(each["name"]) for each in entries}


class Claims:
    """Writes to claims, as the API server takes them."""

    def __init__(self, api):
        self._api = api

    def get(self, name):
        """No two namespaces have a claim of one name."""
        return next((raw for raw in self._api.objects(RESOURCE_CLAIMS) if name_of(raw) == name), None)

    def of(self, pod):
        """None for one that does not exist."""
        return [self.get(name) for name in claim_names(pod).values()]

    def patch(self, claim, patch):
        return self._api.update(RESOURCE_CLAIMS, namespace_of(claim), name_of(claim), patch)

    def reserve(self, claim, pod):
        if uid_of(pod) not in reserved_for(claim):
            others = dig(claim, "status", "reservedFor") or []
            self.patch(claim, {"status": {"reservedFor": [*others, consumer(pod)]}})

    def unreserve(self, claim, uids):
        left = [each for each in dig(claim, "status", "reservedFor") or () if each["uid"] not in uids]
        return self.patch(claim, {"status": {"reservedFor": left or None}})

    def deallocate(self, claim):
        return self.patch(claim, {"status": {"allocation": None, "reservedFor": None}})

    def delete(self, claim):
        if claim["metadata"].get("finalizers"):
            return self.patch(claim, {"metadata": {"deletionTimestamp": "2023-11-14T22:13:20Z"}})
        return self._api.delete(RESOURCE_CLAIMS, namespace_of(claim), name_of(claim))

    def drop_finalizer(self, claim):
        claim = self.patch(claim, {"metadata": {"finalizers": None}})
        return self.delete(claim) if is_terminating(claim) else claim


class ClaimController:
    def __init__(self, api):
        self._api, self._claims = api, Claims(api)

    def sync(self):
        pods = self._api.objects(PODS)
        for pod in filter(is_live, pods):
            self._make_claims(pod)
            for claim in self._claims.of(pod) if takes_room(pod) else ():
                if claim and allocation_of(claim):
                    self._claims.reserve(claim, pod)
        staying = {uid_of(pod) for pod in pods if is_live(pod) or takes_room(pod)}
        for claim in self._api.objects(RESOURCE_CLAIMS):
            self._release(claim, staying)

    def _make_claims(self, pod):
        names = claim_names(pod)
        for entry in pod["spec"].get("resourceClaims", ()):
            template = self._api.get(CLAIM_TEMPLATES, namespace_of(pod), entry.get("resourceClaimTemplateName"))
            if template and not names[entry["name"]]:
                claim = claim_for(pod, entry["name"], template["spec"]["spec"], {ENTRY: entry["name"]})
                self._api.create(RESOURCE_CLAIMS, claim)
                made = {"name": entry["name"], "resourceClaimName": name_of(claim)}
                statuses = [*(dig(pod, "status", "resourceClaimStatuses") or ()), made]
                pod = self._api.update(
                    PODS, namespace_of(pod), name_of(pod), {"status": {"resourceClaimStatuses": statuses}}
                )

    def _release(self, claim, staying):
        claims, ended = self._claims, set(reserved_for(claim)) - staying
        if staying.intersection(reserved_for(claim)):
            claims.unreserve(claim, ended)
            return
        if FINALIZER in claim["metadata"].get("finalizers", ()) and (ended or is_terminating(claim)):
            claim = claims.drop_finalizer(claims.deallocate(claim))
        elif ended:
            claim = claims.unreserve(claim, ended)
        if claim and owner_of(claim) and owner_of(claim) not in staying:
            claims.delete(claim)
