import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import binom
from sklearn.linear_model import Ridge

import banditcert as bc
from banditcert.certification.exploration import favour_exploration
from banditcert.certification.splits import Parts
from banditcert.learning.auto.learner import AutoLearner
from banditcert.learning.learner import Fitted
from banditcert.models.linear import LinearScorer
from banditcert.policies.choice import draw

# Five equally likely contexts. The logger explores by a different amount in each, and not at all in the last.
LOGGER = np.array(
    [
        [0.85, 0.05, 0.05, 0.05],
        [0.02, 0.94, 0.02, 0.02],
        [0.10, 0.10, 0.70, 0.10],
        [0.04, 0.00, 0.08, 0.88],
        [1.00, 0.00, 0.00, 0.00],
    ]
)
# Each action's chance of being the right one. The logger's favourite is not the best in the first context.
CHANCES = np.array(
    [[0.3, 0.7, 0, 0], [0.1, 0.9, 0, 0], [0, 0, 0.9, 0.1], [0, 0, 0.2, 0.8], [0.9, 0.1, 0, 0]],
)


def drawn(rows, seed, logger=LOGGER, chances=CHANCES):
    rng = np.random.default_rng(seed)
    contexts = rng.integers(len(logger), size=rows)
    actions = draw(logger[contexts], rng)
    return contexts, actions, rng.random(rows) < chances[contexts, actions], logger[contexts]


def log_of(rows, seed=0, logger=LOGGER, chances=CHANCES, **options):
    contexts, *feedback = drawn(rows, seed, logger, chances)
    return bc.Log(np.eye(len(logger))[contexts], *feedback, **options)


def divided(log, can_spare=lambda log, rows: True, share=0.3):
    rng = np.random.default_rng(1)
    at_random = Parts.of(log, share, rng)
    return at_random, favour_exploration(log, at_random, can_spare, rng)


def was_divided_by_action(certificate):
    return any("explored were held out more often" in note for note in certificate.notes)


@pytest.fixture
def quick_fit(monkeypatch):
    """Least squares in place of auto's search, so that many logs can be learned from."""

    def fit(self, training, seed):
        decisions = training.decisions()
        by_action = [decisions[decisions.actions == action] for action in range(decisions.action_count)]
        weights = [np.linalg.lstsq(rows.features, rows.rewards, rcond=1e-4)[0] for rows in by_action]
        return Fitted(LinearScorer(np.array(weights)))

    monkeypatch.setattr(AutoLearner, "fit", fit)
    monkeypatch.setattr("banditcert.api.learn.explain", lambda *arguments: {})


@pytest.mark.parametrize("share", [0.1, 0.3, 0.45])
def test_each_part_is_a_log_of_the_same_contexts_with_the_propensities_that_it_states(share):
    contexts, *feedback = drawn(400_000, seed=0)
    _, parts = divided(bc.Log(contexts, *feedback), share=share)
    assert np.array_equal(np.sort(np.r_[parts.training, parts.certified]), np.arange(len(contexts)))
    assert np.isin(parts.pilot, parts.training).all()
    assert len(parts.certified) / len(contexts) == pytest.approx(share, abs=0.003)
    examples = np.unique(contexts, return_index=True)[1]
    for rows, log in [
        (parts.training, parts.training_log),
        (parts.certified, parts.certified_log),
        (parts.pilot, parts.certified_log),
    ]:
        stated = log.records.distributions(np.arange(len(log)))(len(log))
        assert np.array_equal(log.propensities, stated[np.arange(len(log)), log.actions])
        expected, counted = len(rows) * stated[examples] / len(LOGGER), np.zeros_like(LOGGER)
        np.add.at(counted, (contexts[rows], log.actions[rows]), 1)
        assert (np.abs(counted - expected) <= 4 * np.sqrt(expected)).all()


def test_rare_actions_are_raised_as_far_as_half_of_the_training_rows_allow():
    contexts, *feedback = drawn(2000, seed=0)
    _, parts = divided(bc.Log(contexts, *feedback))
    stated = parts.certified_log.records.distributions(np.arange(2000))(2000)
    # 35% of the log stays in training, so the factor is 0.65/0.3. Nothing is raised above half of 1/4.
    assert stated[contexts == 0][0] == pytest.approx([0.675, 0.10833, 0.10833, 0.10833], abs=1e-5)
    assert stated[contexts == 3][0] == pytest.approx([0.08667, 0, 0.125, 0.78833], abs=1e-5)


def test_no_row_that_had_a_say_in_the_split_certifies():
    consulted = []
    at_random, parts = divided(log_of(2000), lambda log, rows: consulted.append(rows) or True)
    assert parts is not at_random
    assert np.isin(np.concatenate(consulted), parts.training).all()


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(log_of(2000, groups=np.arange(2000) // 2), id="repeat users"),
        pytest.param(log_of(2000, times=np.arange(2000)), id="times"),
        pytest.param(log_of(200), id="too few rows"),
        pytest.param(log_of(2000, logger=np.full((5, 4), 0.25)), id="a uniform logger"),
        pytest.param(log_of(2000, logger=LOGGER[[0] * 5]), id="actions that are rare everywhere"),
        pytest.param(bc.Log(None, log_of(2000).actions, log_of(2000).rewards, log_of(2000).propensities), id="taken"),
    ],
)
def test_the_split_stays_random(log):
    at_random, parts = divided(log)
    assert parts is at_random


@pytest.mark.usefixtures("quick_fit")
@pytest.mark.parametrize(
    ("chances", "options", "expected"),
    [
        (CHANCES, {}, True),
        (CHANCES / 10, {}, False),
        (np.full_like(CHANCES, 0.6), {}, False),
        (np.full_like(CHANCES, 0.25), {}, False),
        (CHANCES, {"effort": "fast"}, False),
        (CHANCES, {"model": Ridge()}, False),
        (CHANCES, {"action_costs": {1: 0.1}}, False),
        (CHANCES, {"method": "rules"}, False),
    ],
)
def test_only_a_learner_that_can_spare_the_explored_rows_gives_them_up(chances, options, expected):
    assert was_divided_by_action(bc.learn(log_of(3000, chances=chances), **options).certificate) == expected


def test_sparse_features_keep_their_explored_rows():
    contexts, *feedback = drawn(2000, seed=0)
    log = bc.Log(csr_array((np.ones(2000), (np.arange(2000), contexts + 5 * (np.arange(2000) // 4)))), *feedback)
    auto = AutoLearner("auto", 0.05, "cpu")
    assert auto.can_spare_exploration(log_of(2000), np.arange(2000))
    assert not auto.can_spare_exploration(log, np.arange(2000))


@pytest.mark.usefixtures("quick_fit")
@pytest.mark.parametrize("baseline", ["logger", bc.Always(0)])
def test_certificates_hold_and_their_figures_are_the_real_loggers(baseline):
    delta, logs, found = 0.2, 60, []
    logger = (LOGGER * CHANCES).sum(1).mean()
    theirs = logger if baseline == "logger" else CHANCES[:, 0].mean()
    for seed in range(logs):
        result = bc.learn(log_of(2000, seed), delta=delta, seed=seed, baseline=baseline)
        played = result.policy.probabilities(np.eye(5), candidates=[np.flatnonzero(row) for row in LOGGER])
        value = np.mean([row[: (p > 0).sum()] @ c[p > 0] for row, p, c in zip(played, LOGGER, CHANCES, strict=True)])
        shares = {"first_share": result.certificate.actions[0]["logger"]}
        found.append(vars(result.certificate) | shares | {"value": value})
        assert was_divided_by_action(result.certificate)
    runs = pd.DataFrame(found)
    gains = runs.value - theirs
    misses = [runs.lower > runs.value, runs.upper < runs.value, runs.improvement_lower > gains]
    assert max(map(sum, [*misses, runs.improvement_upper < gains])) <= binom.ppf(0.999, logs, delta)
    assert (runs.estimate - runs.value).mean() == pytest.approx(0, abs=0.012)
    assert runs.logging_value.mean() == pytest.approx(logger, abs=0.008)
    assert runs.baseline_value.mean() == pytest.approx(theirs, abs=0.012)
    assert runs.first_share.mean() == pytest.approx(LOGGER[:, 0].mean(), abs=0.008)


@pytest.mark.usefixtures("quick_fit")
def test_the_limits_are_closer_than_after_a_random_split(monkeypatch):
    def mean_width():
        certificates = [bc.learn(log_of(3000, seed), seed=seed).certificate for seed in range(10)]
        return np.mean([each.upper - each.lower for each in certificates])

    by_action = mean_width()
    monkeypatch.setattr(AutoLearner, "can_spare_exploration", lambda *arguments: False)
    assert by_action < 0.9 * mean_width()
