"""A short run of bench/fit_differential.py."""

from tests.kit.applying.trials import Trials


def test_fit_foretells_and_why_explains_what_becomes_of_random_manifests(cluster):
    trials = Trials(cluster, live=True)

    trials.run(seed=0, workloads=10)

    assert not trials.tally.disagreements, "".join(account for _, account in trials.tally.disagreements)
    assert {"starts", "CreateRefused"} < trials.tally.codes.keys()
