import random

import pytest

from extender.memory.objects import node, pod
from tests.kit.builders.policy_resources import confined, container, seccomp_profile
from tests.policies.plugins.rig import Rig


def rig_of(*objects):
    return Rig({"sySched": {}}, node("a"), node("b"), *objects)


def calls(start, stop):
    return [f"call{number}" for number in range(start, stop)]


@pytest.mark.parametrize(
    ("on_a", "on_b", "scores"),
    [
        (calls(1, 201), calls(0, 200), [0, 100]),  # exposures 2 and 0
        (calls(1, 201), calls(0, 300), [98, 0]),  # 2 and 100
        (calls(0, 300), calls(0, 400), [50, 0]),  # 100 and 200
        (calls(0, 200), calls(0, 400), [100, 0]),  # 0 and 200
        (calls(0, 200), calls(0, 200), [100, 100]),
    ],
)
def test_scores(on_a, on_b, scores):
    profiles = [seccomp_profile("new", calls(0, 200)), seccomp_profile("a", on_a), seccomp_profile("b", on_b)]
    rig = rig_of(confined("x", "a", nodeName="a"), confined("y", "b", nodeName="b"), *profiles)
    assert rig.scores(confined("p", "new")) == scores


@pytest.mark.parametrize("seed", range(5))
def test_scores_match_the_definition_while_pods_and_profiles_come_and_go(seed):
    rng, rig = random.Random(seed), rig_of(node("c"))
    profiles, residents = {}, {}

    def set_of(profile):
        return profiles.get(profile) or profiles.get("all-syscalls") or set()

    for step in range(80):
        profile = rng.choice(["all-syscalls", "p", "q", "r"])
        match rng.randrange(6):
            case 0 | 1:
                profiles[profile] = set(rng.sample(calls(0, 150), 30))
                rig.put(seccomp_profile(profile, profiles[profile]))
            case 2:
                profiles.pop(profile, None)
                rig.remove(seccomp_profile(profile, []))
            case 3 if residents:
                rig.remove(pod(residents.popitem()[0]))
            case _:
                residents[f"pod{step}"] = (rng.choice("abc"), profile)
                rig.bind(confined(f"pod{step}", profile), residents[f"pod{step}"][0])
        own, exposures = set_of("p"), []
        for name in "abc":
            sets = [set_of(each) for where, each in residents.values() if where == name]
            host = set().union(*sets)
            exposures.append(len(host - own) + sum(len((host | own) - each) for each in sets))
        expected = [100 - 100 * each // max(*exposures, 1) for each in exposures]
        assert rig.scores(confined("new", "p")) == (expected if own else None)


LOCAL = {"seccompProfile": {"type": "Localhost", "localhostProfile": "operator/default/web.json"}}


@pytest.mark.parametrize(
    ("placed", "is_web"),
    [
        (pod("p", containers=[container(securityContext=LOCAL)]), True),
        (
            pod("p", annotations={"seccomp.security.alpha.kubernetes.io/pod": "localhost/operator/default/web.json"}),
            True,
        ),
        (pod("p", annotations={"seccomp.security.alpha.kubernetes.io/pod": "runtime/default"}), False),
        (pod("p", initContainers=[container(securityContext=LOCAL)]), False),
        (confined("p", "denials"), False),
        (confined("p", "logged"), True),
        (
            pod("p", securityContext={"seccompProfile": {"type": "Localhost", "localhostProfile": "operator/x.json"}}),
            True,
        ),
    ],
)
def test_how_a_pod_names_its_profile(placed, is_web):
    rig = rig_of(
        seccomp_profile("all-syscalls", "abcd"),
        seccomp_profile("web", "ab"),
        seccomp_profile("x", "ab", namespace=None),
        seccomp_profile("denials", "ab", action="SCMP_ACT_ERRNO"),
        seccomp_profile("logged", "ab", action="SCMP_ACT_LOG"),
        confined("web", "web", nodeName="a"),
        pod("plain", nodeName="b"),
    )
    assert rig.scores(placed) == ([100, 0] if is_web else [0, 100])


def test_missing_profiles_are_said():
    rig = rig_of(confined("x", "web", nodeName="a"))
    assert rig.scores(pod("p")) is None
    named, default = rig.notes()
    assert "default/web" in named and "default/all-syscalls" in default
    rig.put(seccomp_profile("web", "ab"))
    assert rig.notes(confined("p", "web")) == []
    assert rig.notes(pod("p")) == [default]
