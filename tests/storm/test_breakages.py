"""The storm can fail: each mechanism is broken on purpose, and the check that guards it must then notice."""

from typing import NamedTuple

import pytest

from extender.cluster.scenario import Scenario
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.effects import RecordEvent
from extender.engine.engine import Engine
from extender.engine.preemption.victims import Victims
from extender.memory.objects import GPU
from extender.planning.victims import Eviction
from extender.quotas.entitlement import QuotaTerms, entitled_levels
from tests.kit.model import Model
from tests.kit.storm.findings import Check
from tests.kit.storm.run import play
from tests.kit.storm.script import script_of

_SEEDS_SEARCHED = 150  # from the pinned one on, since any change to the engine or the storm can move it


def nothing(*_, **__):
    return None


def anything(*_, **__):
    return True


def any_member_is_a_quorum(gang, booking):
    return bool(booking.waiting_on_permit)


def ignore_disturbance(revoker, node):
    revoker.cluster.ledger.disturbed.pop(node, None)


def spare_the_needed(search, found, units):
    yield 1
    return Eviction(found, [pod for unit in units[1:] or units for pod in unit])


def any_priority(victims, priority, *rest, policy=Victims.policy, **named):
    return policy(victims, priority + 100, *rest, **named)


def room_alone(model, pod, feasible=Model.feasible):
    feasible(model, pod)
    return Scenario(model.view).room.fits(pod.requests)


def chatter(engine, activate=Engine.activate):
    def again():
        for pod in engine.parts.cluster.pods.values():
            engine.parts.outbox.emit(RecordEvent(pod.ref, "Still", "here"))
        engine.parts.timers.at("chatter", engine.parts.timers.now() + 5, again)

    activate(engine)
    again()


def never_at_rest(engine, step=Engine.step):
    return step(engine) or True


def without_claims(claims, name):
    return name != "enabled" and object.__getattribute__(claims, name)


def never_delete(provisioner, *made, send=Provisioner._send):
    return send(provisioner, *made) if made[1:] else None


def within_min_in_any_one(use, path, charge):
    """Volcano's rule."""
    return max(entitled_levels(use, path, (each,)) for each in charge)


def contest_everything(*given):
    return QuotaTerms(*given)._replace(contested=frozenset((GPU, "cpu")))


ANY_ONE_RESOURCE = {
    "planning.victim_rights.entitled_levels": within_min_in_any_one,
    "quotas.accounts.entitled_levels": within_min_in_any_one,
    "planning.victim_rights.QuotaTerms": contest_everything,
    "engine.quotas.promotions.entitled_copies": lambda *_: 1,
}
even_if_reserved = property(lambda claim: claim.allocation and claim.by_scheduler)
even_if_by_hand = property(lambda claim: claim.allocation and not claim.reserved_for)


class Breakage(NamedTuple):
    patches: dict  # what to replace in `extender`, and by what
    check: Check  # which then fails
    traits: str  # in a storm with these features and faults
    seed: int


BREAKAGES = {
    "quorum check": Breakage({"engine.permit.commit.has_quorum": any_member_is_a_quorum}, Check.QUORUM, "", 0),
    "roles": Breakage(
        {"gangs.declaration.Declaration._with_roles": lambda _, spec, said: spec}, Check.ROLES, "roles", 0
    ),
    "booking check": Breakage(
        {"engine.holds.revoke.Revoker.check": ignore_disturbance},
        Check.NO_OVERBOOKING,
        "intruders, node changes, slow writes",
        1,
    ),
    "filters": Breakage({"tests.kit.model.Model.feasible": room_alone}, Check.FEASIBLE, "constraints", 29),
    "wake": Breakage({"engine.writes.nominator.Nominator.wake": nothing}, Check.STARTS, "", 8),
    "gated pods' turns": Breakage({"engine.admit.turns.Turns.give": nothing}, Check.STARTS, "gates, teams", 0),
    "rest": Breakage({"engine.engine.Engine.step": never_at_rest}, Check.NO_SPINNING, "", 0),
    "silence": Breakage({"engine.engine.Engine.activate": chatter}, Check.QUIET, "", 0),
    "victims' gangs": Breakage(
        {"planning.victim_set.VictimSet._would_end": nothing}, Check.VICTIM_GANG, "priorities", 16
    ),
    "victims' priority": Breakage(
        {"engine.preemption.victims.Victims.policy": any_priority}, Check.VICTIM_PRIORITY, "priorities", 2
    ),
    "the end of evictions": Breakage(
        {"engine.preemption.victims.Victims.policy": any_priority}, Check.EVICTIONS_END, "priorities, controllers", 4
    ),
    "the scheduler's victims": Breakage(
        {"planning.victim_set.VictimGang.can_spare": anything},
        Check.SCHEDULERS_VICTIM_GANG,
        "priorities, scheduler preempts, preemption off",
        14,
    ),
    "plan without the victims": Breakage(
        {
            "planning.victims._VictimSearch._spare_the_unneeded": spare_the_needed,
            "engine.preemption.evict.Evictor._would_still_help": anything,
        },
        Check.FOR_SOMETHING,
        "priorities",
        6,
    ),
    "budgets": Breakage(
        {"planning.victim_set.VictimPolicy.budgets_of": lambda *_: []}, Check.VICTIM_BUDGET, "priorities, budgets", 5
    ),
    "clearing claims": Breakage(
        {"engine.pods.stranded_claims.StrandedClaims._deallocate": nothing}, Check.DEVICES_FREED, "devices", 0
    ),
    "unreserving claims": Breakage(
        {"engine.pods.stranded_claims.StrandedClaims.is_reserved_for": nothing},
        Check.DEVICES_FREED,
        "devices, scheduler restarts",
        0,
    ),
    "claims' reservations": Breakage(
        {"dra.claims.ResourceClaim.idle": even_if_reserved},
        Check.CLAIM_IN_USE,
        "devices, late watch, scheduler restarts",
        0,
    ),
    "claims' finalizer": Breakage(
        {"dra.claims.ResourceClaim.idle": even_if_by_hand}, Check.CLAIM_FOREIGN, "devices, intruders, restarts", 2
    ),
    "turns of uncounted devices": Breakage(
        {"engine.admit.checks.uncounted_devices": nothing}, Check.ONE_UNMODELLED, "devices, not modelled", 4
    ),
    "doubt": Breakage(
        {"rules.dynamic_resources.DynamicResources.doubt": nothing},
        Check.NO_DOUBT,
        "devices, not modelled, priorities",
        5,
    ),
    "entitlement": Breakage(ANY_ONE_RESOURCE, Check.RECLAIMS_WITHIN_MIN, "quotas, controllers", 0),
    "the end of reclaims": Breakage(ANY_ONE_RESOURCE, Check.EVICTIONS_END, "quotas, controllers", 7),
    "the victim's min": Breakage(
        {"quotas.entitlement.QuotaTerms.may_take": anything}, Check.VICTIMS_MIN, "quotas, priorities", 0
    ),
    "the veto on the scheduler": Breakage(
        {"planning.victim_set.VictimPolicy.within_quotas": anything},
        Check.SCHEDULERS_VICTIMS_MIN,
        "quotas, priorities, scheduler preempts, preemption off",
        5,
    ),
    "the quota's check": Breakage({"engine.quotas.check.QuotaCheck.objection": nothing}, Check.WITHIN_MAX, "quotas", 2),
    "reclaim": Breakage(
        {"planning.victim_rights.entitled_levels": lambda *_: 0}, Check.BORROWED_RETURNS, "quotas, controllers", 7
    ),
    "deleting requests for nodes": Breakage(
        {"engine.autoscaling.provisioning.Provisioner._send": never_delete}, Check.NO_LEAK, "autoscaler, gates", 0
    ),
    "why's reasons": Breakage({"why.inquiry.Inquiry._of_lone_pod": lambda *_: ()}, Check.WHY_AGREES, "", 0),
    "fit's verdict": Breakage({"fit.trial.Fit.starts": True}, Check.FIT_AGREES, "", 0),
    "a lone pod's turn": Breakage({"engine.admit.turns.Turns.give": nothing}, Check.LONE_AS_GANG, "gates", 4),
    "claims": Breakage({"config.Claims.__getattribute__": without_claims}, Check.OUTLASTS_STREAM, "deadlines", 5),
}


def first_seed_that_notices(monkeypatch, breakage):
    for target, broken in breakage.patches.items():
        monkeypatch.setattr(target if target.startswith("tests.") else f"extender.{target}", broken)
    traits = list(filter(None, breakage.traits.split(", ")))
    seeds = range(breakage.seed, breakage.seed + _SEEDS_SEARCHED)
    runs = ((seed, play(script_of(seed, traits), until=breakage.check)) for seed in seeds)
    return next((seed for seed, stage in runs if breakage.check in stage.findings), None)


@pytest.mark.parametrize("mechanism", BREAKAGES)
def test_the_storm_notices_a_broken_mechanism(monkeypatch, mechanism):
    assert first_seed_that_notices(monkeypatch, BREAKAGES[mechanism]) is not None
