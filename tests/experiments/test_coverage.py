import numpy as np
import pytest

from banditcert.experiments import coverage
from banditcert.experiments.populations import population

SCENARIOS = ["uniform", "sharp", "heavy-tailed", "support-deficient", "pure-noise", "already-best"]


def test_certificates_hold_and_the_naive_interval_does_not():
    # At this δ a certificate is tight enough to miss now and then.
    runs = [coverage.trials(scenario, logs=5, rows=600, delta=0.25) for scenario in SCENARIOS]
    table = coverage.summary(*runs, delta=0.25).query("scenario == 'all'").set_index("certificate")
    assert table.verdict[coverage.NAIVE] == "fails"
    assert set(table.verdict.drop(coverage.NAIVE)) == {"passes"}
    assert table.slack["auto"] < 0.35
    assert table.said_better["evaluate"] > 0.1


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_logs_are_drawn_from_the_population_whose_value_is_summed(scenario):
    world, rng = population(scenario), np.random.default_rng(0)
    for log in (world.log(100_000, rng), world.log_of_repeat_users(100_000, rng)):
        assert log.rewards.mean() == pytest.approx(world.value(world.logger), abs=0.012)
