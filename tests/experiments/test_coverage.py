import numpy as np
import pytest

from banditcert.experiments.coverage import bets, procedures
from banditcert.experiments.coverage.populations import population

SCENARIOS = ["uniform", "sharp", "heavy-tailed", "support-deficient", "pure-noise", "already-best", "one-right-action"]


@pytest.mark.parametrize("kind", ["a sorted file", "missing support", "users who leave on a reward"])
def test_the_bets_survive_a_trap_that_their_control_falls_into(kind):
    table = bets.study([kind], repeats=25, delta=0.05)
    assert set(zip(table.role, table.verdict, strict=True)) == {("ours", "passes"), ("control", "fails")}


def test_certificates_hold_and_the_naive_interval_does_not():
    # At this δ a certificate is tight enough to miss now and then.
    runs = [
        procedures.trials(scenario, logs=2, rows=600, delta=0.25) for scenario in [*SCENARIOS, "changing-candidates"]
    ]
    table = procedures.summary(*runs, delta=0.25).query("scenario == 'all'").set_index("certificate")
    assert table.verdict[procedures.NAIVE] == "fails"
    assert set(table.verdict.drop(procedures.NAIVE)) == {"passes"}
    assert table.slack["auto"] < 0.35
    assert table.said_better["evaluate"] > 0.1


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_logs_are_drawn_from_the_population_whose_value_is_summed(scenario):
    world, rng = population(scenario), np.random.default_rng(0)
    for log in (
        world.log(100_000, rng),
        world.log_of_repeat_users(100_000, rng),
        world.log_of_users_who_leave(200_000, rng),
    ):
        assert log.rewards.mean() == pytest.approx(world.value(world.logger), abs=0.012)
