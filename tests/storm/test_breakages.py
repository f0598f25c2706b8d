"""The storm can fail: each mechanism is broken on purpose, and the check that guards it must then notice."""

import math
from dataclasses import replace
from typing import NamedTuple

import pytest

from extender.cluster.scenario import Scenario
from extender.engine.autoscaling.provisioning import Provisioner
from extender.engine.calendar.limits import TimeLimits
from extender.engine.calendar.recall import Recalls
from extender.engine.effects import Bind, RecordEvent
from extender.engine.engine import Engine
from extender.engine.preemption.victims import Victims
from extender.history.totals import Totals
from extender.memory.api import MemoryCluster
from extender.memory.objects import GPU
from extender.objects.kinds import PODS
from extender.objects.lifetimes import NO_TERMS
from extender.planning.victims import Eviction
from extender.quotas.entitlement import QuotaTerms, entitled_levels
from tests.kit.model import Model
from tests.kit.storm.contests import CONTESTS
from tests.kit.storm.findings import Check
from tests.kit.storm.run import play
from tests.kit.storm.script import Script, script_of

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


def count_again(totals, *rest, plus=Totals.plus):
    return plus(totals, *rest).model_copy(update={"through": 1})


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


def every_reservation(lending, *_):
    return [hold for _, hold in lending.reservations]


def without_lenders(limits, pod, lenders, terms=TimeLimits.terms):
    return terms(limits, pod, ())


def maintenance_at_once(recalls, reservation, *rest, recall=Recalls.from_maintenance):
    return recall(recalls, replace(reservation, start=0), *rest)


def cut_what_runs(api, write, apply=MemoryCluster.apply):
    for raw in api.objects(PODS) if isinstance(write, Bind) and write.terms.deadline else ():
        metadata, limit = raw["metadata"], {"spec": {"activeDeadlineSeconds": write.terms.deadline}}
        api.update(PODS, metadata["namespace"], metadata["name"], limit if "nodeName" in raw["spec"] else {})
    return apply(api, write)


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
    contest: str = ""  # which is then all that is played


BREAKAGES = {
    "quorum check": Breakage({"engine.permit.commit.has_quorum": any_member_is_a_quorum}, Check.QUORUM, "", 0),
    "roles": Breakage(
        {"gangs.declaration.Declaration._with_roles": lambda _, spec, said: spec}, Check.ROLES, "roles", 0
    ),
    "segments' start": Breakage({"gangs.seating.Wholes.size": lambda *_: 1}, Check.WHOLE_SEGMENT, "segments", 0),
    "segments' end": Breakage(
        {"gangs.spare_parts.SpareParts._going_with": lambda parts, whole: parts._members[whole][:1]},
        Check.VICTIM_SEGMENTS,
        "segments, priorities",
        0,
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
    "the gate's switch": Breakage({"engine.gate.tally.Tally.waits": nothing}, Check.GATE_FOLLOWS, "gate policy", 0),
    "the way back": Breakage(
        {"engine.gate.strays.Strays.ungate_one": nothing}, Check.GATE_STRANDS_NONE, "gate policy", 0
    ),
    "rest": Breakage({"engine.engine.Engine.step": never_at_rest}, Check.NO_SPINNING, "", 0),
    "silence": Breakage({"engine.engine.Engine.activate": chatter}, Check.QUIET, "", 0),
    "victims' gangs": Breakage(
        {"planning.victim_set.VictimSet._would_end": nothing, "planning.victim_set.VictimPolicy.broken_by": nothing},
        Check.VICTIM_GANG,
        "priorities",
        17,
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
        {"planning.victim_set.VictimPolicy.budgets_of": lambda *_: []}, Check.VICTIM_BUDGET, "priorities, budgets", 13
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
    "claims": Breakage(
        {"config.Claims.__getattribute__": without_claims}, Check.OUTLASTS_STREAM, "", 0, "stream_of_small_work"
    ),
    "terms": Breakage(
        {"engine.calendar.limits.TimeLimits.terms": lambda *_: NO_TERMS}, Check.TERMS_FIXED, "time limits", 0
    ),
    "a gang's one end": Breakage(
        {"engine.calendar.limits.TimeLimits._left_of_its_gang": lambda *_: math.inf},
        Check.TERMS_FIXED,
        "time limits, elastic gangs",
        1,
    ),
    "every member's consent": Breakage(
        {"engine.calendar.limits.TimeLimits._unmarked_member": nothing},
        Check.TERMS_FIXED,
        "interruptible, elastic gangs, liar",
        0,
    ),
    "Jobs that may not fail": Breakage(
        {"engine.calendar.limits.TimeLimits.survives_eviction": anything}, Check.TERMS_FIXED, "interruptible", 0
    ),
    "running pods' limits": Breakage(
        {"memory.api.MemoryCluster.apply": cut_what_runs}, Check.NEVER_CUT, "time limits", 0
    ),
    "the limits' check": Breakage(
        {"engine.calendar.limits.TimeLimits.objection": nothing}, Check.LIMIT_ALLOWED, "time limits, quotas", 0
    ),
    "assured runs": Breakage(
        {"engine.calendar.spells.Spell.turn_ends": lambda *_: 0}, Check.ASSURED_RUN, "interruptible", 0
    ),
    "who has had less": Breakage(
        {"engine.calendar.spells.Spells.had": lambda *_: 0},
        Check.LEAST_SERVED,
        "",
        1,
        "works_that_take_turns",
    ),
    "rotation": Breakage(
        {"engine.calendar.rotation.Rotate.giving_way": lambda *_: []}, Check.TAKES_TURNS, "", 0, "works_that_take_turns"
    ),
    "reserved room": Breakage(
        {"engine.calendar.lending.Lending.open_reservations": every_reservation}, Check.STAYS_OUT, "reservations", 0
    ),
    "lending reserved room": Breakage(
        {"engine.calendar.lending.Lending.open_reservations": lambda *_: []},
        Check.STARTS,
        "reservations, time limits",
        2,
    ),
    "taking a reservation back": Breakage(
        {"engine.calendar.spells.Spells.yielding_to": lambda *_, **__: nothing},
        Check.RESERVATION_KEPT,
        "",
        0,
        "reservation_on_a_busy_cluster",
    ),
    "recall for maintenance": Breakage(
        {"engine.calendar.recall.Recalls.from_maintenance": lambda *_: math.inf},
        Check.RESERVATION_KEPT,
        "",
        0,
        "maintenance_on_a_busy_cluster",
    ),
    "the time of a recall": Breakage(
        {"engine.calendar.recall.Recalls.from_maintenance": maintenance_at_once},
        Check.RECALLED_BY_RIGHT,
        "",
        0,
        "maintenance_on_a_busy_cluster",
    ),
    "recalled gangs": Breakage(
        {"planning.victim_set.VictimPolicy.broken_by": lambda *_: []},
        Check.RECALLED_GANG,
        "interruptible, reservations",
        3,
    ),
    "turns beside claims": Breakage(
        {"engine.admit.turns.Turns.give": nothing}, Check.STARTS_BESIDE_CLAIMS, "gates, early claims", 1
    ),
    "lending claimed room": Breakage(
        {"engine.calendar.lending.Lending._lends": nothing}, Check.ROOM_IS_LENT, "", 0, "guest_in_a_claim"
    ),
    "who may enter a claim": Breakage(
        {"engine.calendar.lending.Lending._lends": anything},
        Check.NOBODY_STARVES,
        "",
        0,
        "endless_pod_of_a_team_that_is_ahead",
    ),
    "fixing a Job's deadline": Breakage(
        {"engine.calendar.limits.TimeLimits.terms": without_lenders},
        Check.PROMISE_KEPT,
        "",
        0,
        "deadline_that_does_not_bind",
    ),
    "the end of guesses": Breakage(
        {"engine.calendar.book.Candidate._takes_guesses": anything},
        Check.NOBODY_STARVES,
        "",
        0,
        "stream_of_false_hints",
    ),
    "the moment up to which use is stored": Breakage(
        {"history.meter.Meter.forget": nothing, "history.totals.Totals.plus": count_again}, Check.TRUE_HISTORY, "", 0
    ),
    "the bound on idling": Breakage(
        {"engine.calendar.idling.Idling.measure": nothing},
        Check.NOTHING_IDLES,
        "",
        0,
        "gang_behind_its_own_endless_pod",
    ),
}


def script_for(breakage, seed):
    traits = set(filter(None, breakage.traits.split(", ")))
    if breakage.contest:
        return Script(seed, CONTESTS[breakage.contest].needs | traits, (), breakage.contest)
    return script_of(seed, traits)


def first_seed_that_notices(monkeypatch, breakage):
    for target, broken in breakage.patches.items():
        monkeypatch.setattr(target if target.startswith("tests.") else f"extender.{target}", broken)
    seeds = range(breakage.seed, breakage.seed + _SEEDS_SEARCHED)
    runs = ((seed, play(script_for(breakage, seed), until=breakage.check)) for seed in seeds)
    return next((seed for seed, stage in runs if breakage.check in stage.findings), None)


@pytest.mark.parametrize("mechanism", BREAKAGES)
def test_the_storm_notices_a_broken_mechanism(monkeypatch, mechanism):
    assert first_seed_that_notices(monkeypatch, BREAKAGES[mechanism]) is not None
