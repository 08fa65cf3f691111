import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm

import banditcert as bc
from banditcert.experiments.config import load_config
from banditcert.experiments.selection import betting, bounds, estimates
from banditcert.experiments.selection.table import summary
from banditcert.experiments.selection.trials import Answer, Population, measures, run_trials
from banditcert.learning.methods import BOUNDS

LABELS = np.array([0, 1, 2, 2])
GUESSES = np.array([[0, 0, 0, 1], LABELS])


@pytest.fixture(scope="module")
def population():
    """One classifier is right once, and the other always."""
    return Population.of(np.eye(4), LABELS, np.tile([0.7, 0.25, 0.05], (4, 1)), GUESSES, confused=0)


def answers(judge, population, rounds=400, **arguments):
    log = population.draw(rounds, np.random.default_rng(0))
    return log, judge(log, population.policies[:, log.rows], 0.05, **arguments)


def test_the_values_are_those_of_the_logger_the_classifiers_and_those_with_the_last_two_actions_swapped(population):
    assert population.values == pytest.approx([0.2625, 0.25, 1, 0.5, 0.25])


@pytest.mark.parametrize(("share", "played"), [(0.1, [0.25, 0.7, 0.05]), (1, [0.05, 0.7, 0.25])])
def test_a_confused_logger_plays_the_next_action(share, played, population):
    confused = Population.of(np.eye(4), LABELS, population.policies[0], GUESSES, share)
    assert confused.draw(1, np.random.default_rng(0)).distribution.tolist() == [played]


def test_the_table_has_each_measure_as_worked_out_on_paper():
    values = np.array([0.5, 0.4, 0.9])
    limits = [[0.2, 0.5, 0.4], [0.0, 0.0, 0.0], [0.4, 0.3, 0.8]]  # they pick the worst, the logger and the best
    runs = [{"method": "limit"} | measures(Answer(np.array(each), is_limit=True), values) for each in limits]
    runs.append({"method": "estimate"} | measures(Answer(values + np.array([0.3, 0, 0])), values))
    table = summary(pd.DataFrame(runs).assign(dataset="d", rows=100, confused=0, eta=0.0), {"d": "D"}).set_index(
        "method"
    )
    expected = {"width": 2.8 / 9, "coverage": 2 / 3, "pick's limit": 1.3 / 3, "regret": 0.3, "worse than logger": 1 / 3}
    assert table.loc["limit", list(expected)].to_dict() == pytest.approx(expected)
    assert table.loc["estimate", ["error", "regret"]].tolist() == pytest.approx([math.sqrt(0.03), 0])
    assert table.loc["estimate", ["width", "coverage"]].isna().all()


def test_the_unbiased_estimators_find_the_values_and_the_normal_limits_share_delta(population):
    log, found = answers(estimates.judge, population, rounds=40_000)
    assert found["ips"].scores == pytest.approx(population.values, abs=0.05)
    # The contexts tell the label, so the reward model is nearly exact.
    assert found["doubly-robust"].scores == pytest.approx(population.values, abs=0.01)
    terms = log.rewards / log.propensities
    assert found["normal, ips"].scores[2] == pytest.approx(terms.mean() - norm.isf(0.01) * terms.std() / 200, abs=1e-5)


def test_a_bound_is_its_formula_with_no_divergence_and_a_share_of_delta(population):
    log, found = answers(bounds.judge, population, rounds=5000, title="it", method="london", options={"tau": 0.2})
    cost, u = -np.mean(log.rewards / log.propensities.clip(0.2)), math.log(5000 / 0.01) / (0.2 * 4999)
    assert found["it"].scores[2] == pytest.approx(-(cost + math.sqrt(2 * (cost + 5) * u) + 2 * u))


@pytest.mark.parametrize("method", BOUNDS)
def test_a_bounds_limits_hold_together_and_say_something(method, population):
    def judge(*arguments):
        return bounds.judge(*arguments, title=method, method=method, options={})

    runs = pd.DataFrame(run_trials(judge, population, rounds=10_000, logs=5, delta=0.05, seed=0))
    assert (runs.is_covered == 0).sum() <= binom.isf(0.01, 5, 0.05)
    assert runs.picks_limit.min() > 0.05


@pytest.mark.slow
def test_betting_gives_each_policy_its_own_limit_at_its_share_of_delta(population):
    log, found = answers(betting.judge, population)
    given = bc.Log(None, log.actions, log.rewards, log.distribution)
    alone = bc.evaluate(given, population.policies[2, log.rows], delta=0.01)
    assert found["betting"].scores[2] == pytest.approx(alone.lower)


def test_only_bounds_can_be_listed_and_each_value_of_an_option_is_a_job():
    with pytest.raises(bc.InputError, match=r"selection\.methods: ips is not a bound"):
        load_config({"selection": {"methods": ["ips"]}})
    judges = load_config({"selection": {"methods": [{"name": "bernstein", "xi": [0, -0.5]}]}}).selection.judges()
    assert [judge["arguments"].get("options") for judge in judges.values()] == [None, None, {"xi": 0}, {"xi": -0.5}]


def test_a_bound_of_ones_own_joins_both_studies_unless_they_list_their_methods():
    own, learner = "banditcert.bounds.catoni:Catoni", "banditcert.learning.pac_bayes.baselines:DoublyRobust"
    config = load_config({"methods": [own, learner]})
    assert [method.name for method in config.selection.methods] == [*BOUNDS, own]
    assert [method.name for method in config.deployments.methods[-2:]] == [own, learner]
    assert len(load_config({"methods": [own], "selection": {"methods": ["london"]}}).selection.methods) == 1
