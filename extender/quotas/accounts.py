"""The cluster's quotas, and what is charged to each: bound pods of any scheduler, and the slots of holds.

Until there is a quota, the ledger tells this of nothing. Charges are kept by what pods say of their quota, so when a
quota changes, only those sums are dealt out again and no pod is looked at.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from extender.ledger.holds import Slot, Standing
from extender.ledger.ledger import Ledger
from extender.ledger.neighbours import Occupant
from extender.objects import annotations, kinds
from extender.objects.groups import Group
from extender.objects.kinds import Key, Kind, Raw
from extender.objects.pods import Pod
from extender.objects.quantity import DEVICE_CLASS_PREFIX, Requests, as_requests, total
from extender.quotas.charges import charge_of, is_of_model, is_protected, models_bound_to
from extender.quotas.directory import Assignment, Directory, Tenancy, tenancy_of
from extender.quotas.entitlement import SYSTEM_PRIORITY, entitled_levels
from extender.quotas.limits import PROTECTED
from extender.quotas.objects import QuotaObject, parse_quota
from extender.quotas.tree import Path, Quota, Tree
from extender.quotas.use import Charge, Use

_PODS_AT_A_TIME = 5000


@dataclass(slots=True, eq=False)
class Account:
    """The pods of one priority that say the same of their quota."""

    tenancy: Tenancy
    priority: int
    path: Path = ()
    pods: dict[str, None] = field(default_factory=dict)
    slots: int = 0
    bound: dict[str, float] = field(default_factory=dict)
    held: dict[str, float] = field(default_factory=dict)


class Entry(NamedTuple):
    account: Account
    charge: Charge


class _Books:
    """The sums for one version of the quotas."""

    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.nothing = Use(directory.tree)
        self.bound, self.used = self.nothing.what_if(), self.nothing.what_if()
        self.accounts: defaultdict[str, dict[Account, None]] = defaultdict(dict)

    def open(self, account: Account) -> None:
        account.path = path = self.directory.assign(account.tenancy).path
        for level in path:
            self.accounts[level.name][account] = None
        self.bound.add(path, account.bound.items())
        self.used.add(path, account.bound.items())
        self.used.add(path, account.held.items())


class QuotaAccounts:
    def __init__(self, ledger: Ledger, volcano_groups: Mapping[Key, Group]) -> None:
        self.mode: Literal["off", "report", "enforce"] = "off"
        self.active = self.enforced = False  # whether there are quotas to work out, and to enforce
        self.objects: dict[tuple[Kind, Key], QuotaObject] = {}
        self.version = 0  # rises when a quota changes, or pods that exist get another
        self.changes = 0  # rises with that, and with each charge
        self.loosened: dict[str, None] = {}  # quotas whose use has fallen; whoever acts on that empties it
        self.to_publish: dict[str, None] = {}  # likewise, those whose status may be out of date
        self.in_service = False  # verbs are being answered, so nothing may take long
        self._uncounted: list[str] = []  # nodes
        self._ledger, self._volcano_groups = ledger, volcano_groups
        self._default_queues: dict[str, str] = {}
        self._accounts: dict[tuple[Tenancy, int], Account] = {}
        self._entries: dict[Occupant, Entry] = {}
        self._lone_slots: dict[str, Slot] = {}
        self._models: tuple[str, ...] = ()
        self._aliases: dict[str, str] = {}
        self._synonyms: tuple[tuple[str, str], ...] = ()
        self._current: _Books | None = None
        self._borrowers: tuple[int, dict[str, list[tuple[float, str]]]] = (-1, {})

    def put(self, kind: Kind, key: Key, raw: Raw | None) -> None:
        """An object of any kind has changed, or with None, is gone."""
        if kind == kinds.NAMESPACES:
            self._put_namespace(key[1], raw)
        elif kind in kinds.QUOTA_KINDS:
            self._put_quota(kind, key, raw)

    def _put_quota(self, kind: Kind, key: Key, raw: Raw | None) -> None:
        new = parse_quota(kind, raw) if raw else None  # one that cannot be read leaves the old one standing
        old = self.objects.pop((kind, key), None)
        if new:
            self.objects[kind, key] = new
        if changed := new or old:
            self.to_publish[changed.quota.name] = None
        if new != old:
            self._quotas_changed()

    def _put_namespace(self, name: str, raw: Raw | None) -> None:
        queue = (raw["metadata"].get("annotations") or {}).get(annotations.VOLCANO_QUEUE) if raw else None
        old = self._default_queues.pop(name, None)
        if queue:
            self._default_queues[name] = queue
        if (queue or None) != old and self.objects:
            self._quotas_changed()

    def recharge(self, pods: Iterable[Pod]) -> None:
        """Their group, their node or their annotations have changed, which the ledger does not count by."""
        for pod in pods if self in self._ledger.accounts else ():
            if (entry := self._entries.get(pod.uid)) and (node := self._ledger.node_of(pod.uid)):
                moved = entry.account.tenancy != self.tenancy(pod)
                if moved or entry.charge != self.charge(pod, self.models_on(node)):
                    self.count_pod(pod, node, -1)
                    self.count_pod(pod, node, 1)
                    self.version += moved
                    self._ledger.openings += 1

    @property
    def directory(self) -> Directory:
        return self._books.directory

    @property
    def has_queues(self) -> bool:
        return self.active and self.directory.has_queues

    @property
    def tree(self) -> Tree:
        return self._books.directory.tree

    @property
    def bound(self) -> Use:
        return self._books.bound

    @property
    def used(self) -> Use:
        """The bound pods, and the room that is held for others."""
        return self._books.used

    @property
    def unused(self) -> Use:
        return self._books.nothing

    def tenancy(self, pod: Pod) -> Tenancy:
        return tenancy_of(pod, self._volcano_groups)

    def assign(self, pod: Pod) -> Assignment:
        return self.directory.assign(self.tenancy(pod))

    def of(self, pod: Pod) -> Quota | None:
        return next(iter(self.assign(pod).path), None) if self.active else None

    def entry(self, occupant: Occupant) -> Entry | None:
        """Where a placed pod or a slot is charged, if it has a quota."""
        found = self._entries.get(occupant) if self._books else None
        return found if found and found.account.path else None

    def accounts_in(self, quota: Quota) -> Iterable[Account]:
        """Its descendants' too."""
        return self._books.accounts.get(quota.name, ())

    def without(self, use: Use, occupants: Iterable[Occupant]) -> Use:
        fewer = use.what_if()
        for entry in filter(None, map(self.entry, occupants)):
            fewer.add(entry.account.path, entry.charge, -1)
        return fewer

    def models_on(self, name: str) -> tuple[str, ...]:
        nodes = self._ledger.nodes
        node = nodes.get(name) if self._models else None
        return tuple(model for model in self._models if is_of_model(nodes, node, model)) if node else ()

    def charge(self, pod: Pod, models: tuple[str, ...], requests: Requests | None = None) -> Charge:
        """On a node of these `models`. A slot may have other `requests` than its pod."""
        asked = pod.bill(requests, with_parts=True)
        return charge_of(asked, models, self._synonyms, protected=is_protected(pod))

    def asked_by(self, pod: Pod, requests: Requests | None = None) -> Charge:
        """What the pod will be charged on whichever node it goes to."""
        models = self.tree.models
        return self.charge(pod, models and models_bound_to(pod, models, self._ledger.unused_room()), requests)

    def is_the_systems(self, pod: Pod) -> bool:
        """Kubernetes lets any namespace name a system priority, so under a quota it is only a very high one."""
        is_tenants = self.enforced and pod.namespace != "kube-system"
        return pod.priority >= SYSTEM_PRIORITY and not (is_tenants and self.assign(pod).path)

    def standing(self, pod: Pod, charge: Charge, own: Iterable[Occupant] = ()) -> Standing:
        """Of work like this pod that asks for so much, and has these slots or pods already."""
        if self.is_the_systems(pod):
            return Standing.SYSTEM
        path, objection = self.assign(pod)
        use = self.without(self.used, own) if own else self.used
        return Standing.ENTITLED if not objection and entitled_levels(use, path[:1], charge) else Standing.ORDINARY

    def lone_standing(self, pod: Pod) -> Standing:
        slot = self._lone_slots.get(pod.uid) if self._books else None
        return slot.hold.rank.tier.standing if slot else self.standing(pod, self.asked_by(pod))

    def is_shielded(self, pods: Sequence[Pod]) -> bool:
        """Whether a mark against preemption protects these pods, which would go as one.

        A tenant can mark pods that run already, or one member of a large gang. So under a quota, marks count only
        while all that they would protect is within the min.
        """
        unmarked = [pod for pod in pods if not is_protected(pod)]
        if len(unmarked) == len(pods):
            return False
        entries = {pod.uid: entry for pod in pods if self.active and (entry := self.entry(pod.uid))}
        if not entries:
            return True
        quota = next(iter(entries.values())).account.path[0]
        besides = dict(summed((entries[pod.uid].charge, 1) for pod in unmarked if pod.uid in entries))
        judged = {name for entry in entries.values() for name, _ in entry.charge if self.tree.judges(quota, name)}
        return all(
            self.bound.of(quota, PROTECTED + name) + besides.get(name, 0) <= quota.min.get(name, 0) for name in judged
        )

    def borrowers(self, resource: str) -> list[tuple[float, str]]:
        """How much each quota that has pods of its own is above its min, the most first."""
        books = self._books
        if self._borrowers[0] != self.changes:
            self._borrowers = (self.changes, {})
        known = self._borrowers[1]
        if resource not in known:
            own = {
                each.path[0].name: each.path[0]
                for each in self._accounts.values()
                if each.path and each.bound.get(resource) and books.directory.tree.judges(each.path[0], resource)
            }
            over = ((books.bound.above_min(quota, resource), name) for name, quota in own.items())
            known[resource] = sorted((each for each in over if each[0] > 0), key=lambda each: (-each[0], each[1]))
        return known[resource]

    def count_pod(self, pod: Pod, node: str, sign: int) -> None:
        self._count(pod.uid, pod, pod.requests, node, sign)

    def count_slot(self, slot: Slot, sign: int) -> None:
        owner = slot.hold.owner
        # What is kept for a rolling update is kept from lower priorities only.
        if not slot.hold.kind.is_charged or isinstance(owner, str):
            return
        self._count(slot, slot.shape.pod, slot.shape.requests, slot.node, sign)
        if isinstance(owner, Pod) and sign > 0:
            self._lone_slots[owner.uid] = slot
        elif isinstance(owner, Pod):
            self._lone_slots.pop(owner.uid, None)

    def clear(self) -> None:
        for table in (self._accounts, self._entries, self._lone_slots):
            table.clear()
        self._current = None

    @property
    def is_counting(self) -> bool:
        """A large cluster's first quota takes effect only once the pods have been counted, in steps."""
        return bool(self._uncounted)

    def count_some(self) -> None:
        enough = len(self._entries) + _PODS_AT_A_TIME
        while self._uncounted and len(self._entries) < enough:
            for pod in self._ledger.residents(node := self._uncounted.pop()).values():
                self.count_pod(pod, node, 1)
        if not self._uncounted:
            self._quotas_changed()

    def _quotas_changed(self) -> None:
        wanted, ledger = self.mode != "off" and bool(self.objects), self._ledger
        if not wanted:
            self._uncounted.clear()
        elif self.in_service and self not in ledger.accounts and ledger.pod_count > _PODS_AT_A_TIME:
            self._start_counting(Directory(self.objects.values()).tree.models)
            self._uncounted = ledger.occupied()
        self.active = wanted and not self._uncounted
        self.enforced = self.active and self.mode == "enforce"
        self._current = None
        self.version += 1
        self.changes += 1
        self._ledger.openings += 1  # whatever waits is judged again
        if not wanted and self in self._ledger.accounts:
            self._ledger.accounts.remove(self)
            self.clear()

    @property
    def _books(self) -> _Books:
        """Made when first needed, since quotas change in bursts."""
        renamed = self.active and self._aliases != self._ledger.devices.aliases
        if self._current is None or renamed:
            books = _Books(Directory(self.objects.values() if self.active else (), self._default_queues))
            models = books.directory.tree.models
            if self.active and (renamed or self not in self._ledger.accounts or models != self._models):
                self._count_afresh(models)
            for account in self._accounts.values():
                books.open(account)
            self.loosened = dict.fromkeys(books.directory.objects)
            self.to_publish.update(self.loosened)
            self._current = books
        return self._current

    def _count_afresh(self, models: tuple[str, ...]) -> None:
        self._start_counting(models)
        for node in self._ledger.occupied():
            for pod in self._ledger.residents(node).values():
                self.count_pod(pod, node, 1)

    def _start_counting(self, models: tuple[str, ...]) -> None:
        """The slots, and all that the ledger tells of from now on."""
        ledger, self._models, self._aliases = self._ledger, models, dict(self._ledger.devices.aliases)
        served = sorted(self._aliases.items())
        self._synonyms = tuple(
            (name, column) for name, column in served if column and not name.startswith(DEVICE_CLASS_PREFIX)
        )
        self.clear()
        if self not in ledger.accounts:
            ledger.accounts.append(self)
        for slot in (slot for hold in ledger.holds for slot in hold.slots):
            self.count_slot(slot, 1)

    def _count(self, occupant: Occupant, pod: Pod, requests: Requests, node: str, sign: int) -> None:
        """What is taken off is what was charged, whatever has changed since."""
        books = self._current
        if sign > 0 and occupant in self._entries:  # all was counted afresh while the ledger was telling of this one
            return
        if sign > 0:
            entry = self._entries[occupant] = Entry(
                self._account(pod), self.charge(pod, self.models_on(node), requests)
            )
        elif (found := self._entries.pop(occupant, None)) is None:
            return
        else:
            entry = found
        account, charge = entry
        if isinstance(occupant, Slot):
            account.slots += sign
        elif sign > 0:
            account.pods[occupant] = None
        else:
            del account.pods[occupant]
        sums = account.held if isinstance(occupant, Slot) else account.bound
        for resource, amount in charge:
            sums[resource] = sums.get(resource, 0) + amount * sign
        self.changes += 1
        if not (account.pods or account.slots):
            del self._accounts[account.tenancy, account.priority]
            for level in account.path if books else ():
                assert books
                del books.accounts[level.name][account]
        if books and account.path:
            books.used.add(account.path, charge, sign)
            if sums is account.bound:
                books.bound.add(account.path, charge, sign)
            for level in account.path:
                self.to_publish[level.name] = None
                if sign < 0:
                    self.loosened[level.name] = None

    def _account(self, pod: Pod) -> Account:
        key = (self.tenancy(pod), pod.priority)
        if (account := self._accounts.get(key)) is None:
            account = self._accounts[key] = Account(*key)
            if self._current:
                self._current.open(account)
        return account


def summed(charges: Iterable[tuple[Charge, int]]) -> Charge:
    return as_requests(total(charges))
