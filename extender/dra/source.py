"""Follows DRA's objects, and keeps the device table and the pods' requests true to them."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import repeat

from extender.dra.claims import (
    DeviceClass,
    ResourceClaim,
    parse_claim,
    parse_class,
    parse_template,
)
from extender.dra.composing import bill_for
from extender.dra.matching import Matcher, Matches
from extender.dra.pools import current_devices, in_order_of_allocation
from extender.dra.slices import PublishedDevice, Slice, parse_slice
from extender.dra.taint_rules import TaintRule, TaintRules, parse_taint_rule
from extender.dra.wishes import ClaimSpec, Wish
from extender.ledger.devices import Grant
from extender.ledger.ledger import Ledger
from extender.objects import kinds
from extender.objects.annotations import EXTENDED_RESOURCE_CLAIM
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.quantity import CARD, DEVICE_CLASS_PREFIX, Bill, Requests, as_requests, total

_FIRST_STABLE = 34  # older servers have only the beta APIs, which are not read
_WHOLE_POOLS_ONLY = 35
_COUNTERS_LEAK_UNTIL = 36
_NOT_FOR_EVER = 1 << 40  # above every priority: nobody can be evicted to end such a grant, but waiting may end it


class Dra:
    def __init__(self, ledger: Ledger, pods: Mapping[str, Pod]) -> None:
        self.ledger, self._pods = ledger, pods
        self.classes: dict[str, DeviceClass] = {}
        self.templates: dict[Key, ClaimSpec] = {}
        self.claims: dict[Key, ResourceClaim] = {}
        self.taint_rules = TaintRules()
        self.matcher = Matcher(ledger, self.classes)
        self.users: dict[Key, dict[str, None]] = {}  # the pods that name each claim, whether or not it exists
        self.made_for: dict[str, dict[str, Key]] = {}  # by a pod's UID and its name for the claim
        self.idle: dict[Key, None] = {}  # claims that are allocated and reserved for nobody
        self.idle_changed = False
        self.attaching: set[Key] = set()  # claims with binding conditions that are not true yet
        self.waiting: dict[str, None] = {}  # the pending pods that have claims
        self.outdated: dict[str, None] = {}  # pods whose requests have to be worked out again
        self.departed: dict[str, Pod] = {}  # pods that have ended, and whose claims a controller has yet to free
        self.readable = self.templates_readable = False
        self._costs: dict[Key, list[int]] = {}  # of each device, for the claims that hold any but whole cards
        self._minor: int | None = None
        self._republished: set[str] = set()  # nodes whose pods may be charged under another model, once matched
        ledger.nodes.published_model = self._model_on
        self._waiting_by_template: dict[Key, dict[str, None]] = {}
        self._keys_of: dict[str, tuple[Key, ...]] = {}
        self._pool_of: dict[str, tuple[str, str]] = {}  # by a slice's name
        self._pools: dict[tuple[str, str], dict[str, Slice]] = {}
        self._by_node: dict[str, dict[tuple[str, str], list[PublishedDevice]]] = {}

    def set_view(self, unread: Container[Kind], minor: int | None) -> None:
        """Without all slices and claims nothing can be counted, and the scheduler alone judges."""
        readable = all(kind not in unread for kind in (kinds.RESOURCE_SLICES, kinds.RESOURCE_CLAIMS))
        view = (readable and (minor or _FIRST_STABLE) >= _FIRST_STABLE, kinds.CLAIM_TEMPLATES not in unread, minor)
        if view != (self.readable, self.templates_readable, self._minor):
            self.readable, self.templates_readable, self._minor = view
            self._name_extended_resources()
            self.matcher.expect_leaks(minor is not None and minor <= _COUNTERS_LEAK_UNTIL)
            self.outdated |= self.waiting

    def put(self, kind: Kind, key: Key, raw: Raw | None) -> None:
        """None removes the object."""
        if kind == kinds.RESOURCE_CLAIMS:
            self._put_claim(key, parse_claim(raw) if raw else None)
        elif kind == kinds.RESOURCE_SLICES:
            self._put_slice(key[1], parse_slice(raw) if raw else None)
        elif kind == kinds.DEVICE_TAINT_RULES:
            self._put_taint_rule(key[1], parse_taint_rule(raw) if raw else None)
        elif kind == kinds.DEVICE_CLASSES:
            self._put_class(key[1], parse_class(raw) if raw else None)
        else:
            self.templates.pop(key, None)
            self.templates.update({key: parse_template(raw)} if raw else {})
            self.outdated |= self._waiting_by_template.get(key, {})

    def claims_of(self, pod: Pod) -> Iterator[tuple[Key | None, str]]:
        """The key of each of its claims, or None if that has yet to be made, and the name of its template."""
        made = self.made_for.get(pod.uid, {})
        for entry, claim, template in pod.resource_claims:
            yield (pod.namespace, claim) if claim else made.get(entry), template

    def note_pod(self, pod: Pod, *, gone: bool = False) -> None:
        """Keep track of who uses which claim."""
        gone = gone or pod.finished
        self.outdated.pop(pod.uid, None)
        if gone and pod.node and self.ledger.devices.grants_of(pod.uid):
            self.departed[pod.uid] = pod
        named = (key for key, _ in self.claims_of(pod) if key)
        old = self._keys_of.pop(pod.uid, ())
        new = () if gone else tuple(dict.fromkeys((*named, *self.made_for.get(pod.uid, {}).values())))
        if new:
            self._keys_of[pod.uid] = new
        if pod.resource_claims and pod.pending and not gone:
            self.waiting[pod.uid] = None
        else:
            self.waiting.pop(pod.uid, None)
        self._note_templates(pod)
        for key in {*old, *new}:
            users = self.users.setdefault(key, {})
            if key not in old and len(users) == 1:  # the claim is that pod's own no longer
                self.outdated |= users
            if key in new:
                users[pod.uid] = None
                self._put_bound_first(key, pod)
            else:
                del users[pod.uid]
                self.outdated |= users if len(users) == 1 else {}
                if not users:
                    del self.users[key]
                elif key in self.ledger.devices.grants:  # the first of them stands for the claim's devices
                    if heir := next((it for uid in users if (it := self._pods.get(uid)) and it.node), None):
                        self._put_bound_first(key, heir)
                    self.outdated[next(iter(self.users[key]))] = None
            grant = self.ledger.devices.grants.get(key)
            if grant and (pod.node or pod.uid in grant.users):
                self._put_grant(key)

    def _note_templates(self, pod: Pod) -> None:
        for key in {(pod.namespace, template) for _, _, template in pod.resource_claims if template}:
            users = self._waiting_by_template.setdefault(key, {})
            if pod.uid in self.waiting:
                users[pod.uid] = None
            else:
                users.pop(pod.uid, None)
            if not users:
                del self._waiting_by_template[key]

    def _put_bound_first(self, key: Key, pod: Pod) -> None:
        """Only a pod with a node is charged to its quota, so one that waits must not stand for devices in use."""
        first = self._pods.get(uid := next(iter(self.users[key])))
        if pod.node and uid != pod.uid and not (first and first.node):
            self.users[key] = {pod.uid: None} | self.users[key]
            self.outdated[uid] = None

    def concerns(self, pod: Pod) -> bool:
        return bool(pod.resource_claims) or pod.uid in self.made_for or pod.uid in self._keys_of

    def matches_of(self, requests: Requests) -> list[Matches]:
        """What is known of each kind of device among these requests."""
        columns, aliases = self.matcher.columns, self.ledger.devices.aliases
        return [found for name, _ in requests if (found := columns.get(aliases.get(name, name)))] if columns else []

    def _model_on(self, node: str, resource: str) -> str | None:
        """What the driver calls the first of these devices there."""
        table, published = self.ledger.devices, self.matcher.published.get(node, ())
        attributes = (
            each
            for option in table.offer(table.aliases.get(resource, resource), node).options[:1]
            if option.position < len(published)
            for each in published[option.position].attributes
        )
        return next((str(value) for name, value in attributes if name.endswith(("/productName", "/model"))), None)

    def bill_of(self, key: Key) -> Bill:
        """What an allocated claim holds."""
        classes = allocation.classes if (allocation := self.claims[key].allocation) else ()
        return bill_for(zip(classes, self._costs.get(key) or repeat(CARD), strict=False), self.matcher.card_classes)

    def keys_of(self, uid: str) -> tuple[Key, ...]:
        return self._keys_of.get(uid, ())

    def charged_for(self, pods: Sequence[Pod]) -> set[str]:
        """The UIDs of the other pods that are charged for the claims of these: of each claim, its first user."""
        payers = {next(iter(self.users[key])) for pod in pods for key in self.keys_of(pod.uid)}
        return payers and payers.difference(pod.uid for pod in pods)

    def is_freeing_devices_on(self, node: str) -> bool:
        """Whether a claim there has outlasted its pods. A controller frees it a moment later."""
        return any(self.departed.keys() >= set(grant.users) for grant in self.ledger.devices.grants_on(node))

    def freed_by(self, pod: Pod, priority: int) -> Requests:
        """What its eviction would free for one of this priority, if those who share its claims went too."""
        table = self.ledger.devices
        if not (grants := table.grants_of(pod.uid)):
            return pod.requests
        grants = [grant for grant in grants if grant.priority < priority]
        freed = {name: sum(table.freed_by(grant, name, pod.node) for grant in grants) for name in table.columns}
        room, row = self.ledger.unused_room(), self.ledger.nodes.row(pod.node)
        freed |= {alias: freed.get(name, 0) for alias, name in table.aliases.items() if room.column_on(row, alias)}
        return as_requests(total([(pod.ungranted, 1), (tuple(freed.items()), 1)]))

    def columns_in_use(self) -> set[str]:
        asking = (self._pods[uid].requests for uid in self.waiting)
        held = (slot.shape.requests for hold in self.ledger.holds for slot in hold.slots)
        return {name for requests in {*asking, *held} for name, _ in requests}

    def match_some(self) -> None:
        if self.matcher.step():
            self.outdated |= self.waiting
            self.ledger.openings += 1
        if self.matcher.busy:
            return
        if self.matcher.find_card_classes():
            self.outdated.update((uid, None) for users in self.users.values() for uid in users)
        for node in sorted(self._republished):
            self.outdated.update((uid, None) for grant in self.ledger.devices.grants_on(node) for uid in grant.users)
        self._republished.clear()

    def _put_claim(self, key: Key, claim: ResourceClaim | None) -> None:
        old = self.claims.pop(key, None)
        if old and (made := self.made_for.get(old.pod, {})).get(old.entry) == key:
            del made[old.entry]
            if not made:
                del self.made_for[old.pod]
        self.idle.pop(key, None)
        self.attaching.discard(key)
        if claim:
            self.claims[key] = claim
            self.attaching.update([key] if claim.awaited else ())
            if claim.idle:
                self.idle[key], self.idle_changed = None, True
            # An owner reference is the tenant's to write, so it counts only within the claim's own namespace.
            owner = self._pods.get(claim.pod)
            if claim.pod and claim.entry and (owner is None or owner.namespace == key[0]):
                self.made_for.setdefault(claim.pod, {})[claim.entry] = key
                if old is None:
                    self.outdated[claim.pod] = None
        if (old and (old.spec, old.allocation, old.terminating)) != (
            claim and (claim.spec, claim.allocation, claim.terminating)
        ):
            self.outdated |= self.users.get(key, {})
            self._costs.pop(key, None)
        self._put_grant(key)
        self._price(key)

    def _price(self, key: Key) -> None:
        """A device that is no longer published, as while its driver restarts, costs what it did."""
        grant, known = self.ledger.devices.grants.get(key), self._costs.get(key)
        parts = self.ledger.devices.parts_of(grant) if grant else ()
        costs = [part.cost if part else cost for part, cost in zip(parts, known or repeat(CARD), strict=False)]
        if costs != (known or [CARD] * len(costs)):
            self._costs[key] = costs
            self.outdated |= self.users.get(key, {})

    def _put_grant(self, key: Key) -> None:
        claim, old, grant = self.claims.get(key), self.ledger.devices.grants.get(key), None
        if claim and claim.allocation:
            # A pod that only waits for the claim does not keep it allocated, and one that we do not know may.
            bound = (uid for uid in self.users.get(key, ()) if self._pods[uid].node)
            users = tuple(dict.fromkeys((*claim.reserved_for, *bound)))
            if not (claim.by_scheduler or claim.pod):  # the controller frees it for nobody's leaving
                users = ()
            grant = Grant(
                key, claim.allocation.devices, users, max(map(self._staying_power, users), default=_NOT_FOR_EVER)
            )
        if (old and (old.devices, old.users, old.priority)) != (grant and (grant.devices, grant.users, grant.priority)):
            self.ledger.put_grant(key, grant)
            for uid in set(old.users).difference(grant.users if grant else ()) if old else ():
                self.ledger.openings += 1  # to evict the other users may now be enough
                if not self.ledger.devices.grants_of(uid):
                    self.departed.pop(uid, None)

    def _staying_power(self, uid: str) -> float:
        if uid in self.departed:
            return -math.inf
        pod = self._pods.get(uid)
        return _NOT_FOR_EVER if pod is None or not pod.node else math.inf if pod.tied_to_node else pod.priority

    def _put_slice(self, name: str, new: Slice | None) -> None:
        pools = {pool: None for pool in (self._pool_of.get(name), new and new.pool) if pool}
        nodes = {
            device.node for pool in pools for each in self._pools.get(pool, {}).values() for device in each.devices
        }
        if name in self._pool_of:
            del self._pools[self._pool_of.pop(name)][name]
        if new:
            self._pool_of[name], self._pools.setdefault(new.pool, {})[name] = new.pool, new
            nodes.update(device.node for device in new.devices)
        whole_only = (self._minor or _WHOLE_POOLS_ONLY) >= _WHOLE_POOLS_ONLY
        for pool in pools:
            for node in nodes:
                self._by_node.get(node, {}).pop(pool, None)
            slices = (each for _, each in sorted(self._pools[pool].items()))
            for device in current_devices(slices, whole_only=whole_only):
                self._by_node.setdefault(device.node, {}).setdefault(pool, []).append(device)
            if not self._pools[pool]:
                del self._pools[pool]
        for node in sorted(nodes):
            devices = self._devices_on(node)
            if devices != self.matcher.published.get(node, []):
                self.matcher.put_devices(node, devices)
                self._republished.add(node)
                for grant in self.ledger.devices.grants_on(node):
                    self._price(grant.claim)
            if not devices:
                self._by_node.pop(node, None)

    def _put_taint_rule(self, name: str, new: TaintRule | None) -> None:
        if (old := self.taint_rules.by_name.get(name)) == new:
            return
        self.taint_rules.put(name, new)
        self.ledger.openings += 1  # one with no selector changes no device, but a doubt
        pools = {pool for rule in (old, new) if rule for pool in self._pools if rule.covers(pool)}
        nodes = sorted(node for node, its in self._by_node.items() if not pools.isdisjoint(its))
        self.matcher.put_taints({node: self._devices_on(node) for node in nodes})

    def _devices_on(self, node: str) -> list[PublishedDevice]:
        devices = in_order_of_allocation(some for _, some in sorted(self._by_node.get(node, {}).items()))
        return self.taint_rules.applied_to(devices)

    def _put_class(self, name: str, new: DeviceClass | None) -> None:
        if self.classes.get(name) == new:
            return
        for column in [column for column, each in self.matcher.columns.items() if name in each.classes]:
            self.matcher.drop(column)
        self.classes.pop(name, None)
        if new:
            self.classes[name] = new
            self.matcher.matches_of(Wish(name).once)
        self._name_extended_resources()
        self.outdated |= self.waiting

    def _name_extended_resources(self) -> None:
        names = ((DEVICE_CLASS_PREFIX + name, each.extended_resource, name) for name, each in self.classes.items())
        served = {
            alias: Wish(name).column if self.readable else "" for *aliases, name in names for alias in aliases if alias
        }
        if served != self.ledger.devices.aliases:
            self.ledger.devices.aliases = served
            self.ledger.openings += 1
            self.outdated.update((uid, None) for uid, made in self.made_for.items() if EXTENDED_RESOURCE_CLAIM in made)
