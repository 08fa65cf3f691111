import pkgutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.experiments.config import load_config
from banditcert.experiments.leaderboard.entries import ENTRIES
from banditcert.experiments.leaderboard.peers import choose
from banditcert.experiments.leaderboard.problem import Problem
from banditcert.experiments.leaderboard.table import summary
from banditcert.experiments.libraries import INSTALLED
from banditcert.experiments.plan import LeaderboardPlan
from banditcert.policies.choice import draw


@pytest.fixture(scope="module")
def problem():
    """The action with the largest feature earns 1. The logger all but ignores the first of the four."""
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((2000, 4)) - [9, 0, 0, 0]
    distribution = np.tile([1e-6, 0.5, 0.3, 0.2 - 1e-6], (1500, 1))
    actions = draw(distribution, rng)
    rewards = (actions == contexts[:1500].argmax(1)).astype(float)
    return Problem(contexts[:1500], actions, rewards, distribution, contexts[1500:], seed=2**62)


def run(entry, problem):
    return pkgutil.resolve_name(entry.function)(problem, **entry.options)


@pytest.mark.slow
@pytest.mark.parametrize("method", ENTRIES)
def test_an_entry_learns_on_the_shared_training_rounds_and_is_certified_on_the_rest(method, problem):
    if (library := ENTRIES[method].library) and not INSTALLED.version(library):
        pytest.skip("needs the benchmarks extra")
    outcome = run(ENTRIES[method], problem)
    assert 0.6 < outcome.certificate.lower < outcome.reward(np.eye(4)[problem.test_contexts.argmax(1)])

    training, held_out = problem.split()
    assert (len(training), len(held_out)) == (1050, 450)
    rewards = problem.rewards.copy()
    rewards[held_out] = 0
    unrewarded = run(ENTRIES[method], replace(problem, rewards=rewards))
    assert unrewarded.setting == outcome.setting
    assert np.array_equal(unrewarded.test_probabilities, outcome.test_probabilities)
    assert unrewarded.certificate.lower == pytest.approx(0, abs=0.01)


def test_a_peer_chooses_on_training_rounds_that_it_did_not_fit_and_is_not_fooled_by_what_the_log_hides(problem):
    policies = {
        # Perfect in the few rounds where the logger shows anything of it, so its self-normalised estimate is 1.
        "hidden": lambda contexts: np.eye(4)[np.where(contexts[:, 1] > 2.2, 1, 0)],
        "sound": lambda contexts: 0.9 * np.eye(4)[contexts.argmax(1)] + 0.025,
    }
    fitted, judged = [], []

    def train(setting, rows):
        fitted.append(set(problem.contexts[rows, 1]))
        return lambda contexts: judged.append(set(contexts[:, 1])) or policies[setting](contexts)

    assert choose(problem, ["hidden", "sound"], train) == "sound"
    for fitting, validation in zip(fitted, judged, strict=True):
        assert not fitting & validation
        assert fitting | validation == set(problem.contexts[problem.split()[0], 1])


def test_the_bounds_share_delta_and_follow_the_configs_settings(problem):
    optimiser = {"epochs": 2, "batch_size": 50, "learning_rate": 0.05}
    config = {
        "protocols": ["released"],
        "optimiser": optimiser,
        "leaderboard": {"methods": ["auto", "london", "catoni"]},
    }
    prior = np.eye(4)
    outcome = run(
        LeaderboardPlan(load_config(config)).entry("london", "digits"), replace(problem, logger_weights=prior)
    )
    settings = optimiser | {"prior": prior, "floor": 0, "london_complexity": "released", "seed": problem.seed}
    expected = bc.learn(problem.log(), "london", delta=0.025, device="cpu", **settings)
    assert outcome.test_probabilities == pytest.approx(expected.policy.probabilities(problem.test_contexts), abs=1e-5)
    assert outcome.certificate.lower == pytest.approx(expected.certificate.lower)


def test_the_best_bound_is_chosen_on_each_log_and_is_charged_for_every_bound():
    runs = pd.DataFrame(
        [
            (0, "auto", 0.9, 0.8, 5.0),
            (0, "london", 0.7, 0.2, 1.0),
            (0, "catoni", 0.6, 0.5, 2.0),
            (1, "auto", 0.8, 0.7, 7.0),
            (1, "london", 0.5, 0.4, 3.0),
            (1, "catoni", 0.4, 0.3, 4.0),
        ],
        columns=["seed", "method", "reward", "certified_reward", "seconds"],
    ).assign(dataset="digits", eta=0.0, logging_reward=0.1, certified_by="betting", setting="")
    table = summary(runs, {"digits": "Digits"}, not_run=["vw"]).set_index("entry")
    figures = table[["test reward", "certified reward", "processor seconds"]]
    assert figures.loc["auto"].tolist() == pytest.approx([0.85, 0.75, 6])
    assert figures.loc["bounds, best certificate"].tolist() == pytest.approx([0.55, 0.45, 5])
    assert figures.loc["bounds, best test reward"].tolist() == pytest.approx([0.6, 0.3, 5])
    assert figures.loc["Vowpal Wabbit"].isna().all()
    assert table.note.tolist() == ["", "catoni, london", "london", "not run: it needs the benchmarks extra"]
    assert summary(runs[runs.method == "auto"], {"digits": "Digits"}, []).entry.tolist() == ["auto"]
    runs.loc[0, "certified_by"] = "nothing"
    assert summary(runs, {"digits": "Digits"}, []).note[0].startswith("1 of 2 certificates withheld")
    assert len(summary(runs[runs.method != "auto"], {"digits": "Digits"}, [])) == 2


@pytest.mark.parametrize(
    ("config", "etas"),
    [
        ({}, [0, 0.11, 0.33, 1]),
        ({"etas": [0.5]}, [0.5]),
        ({"etas": [2, 0.3, 0.6, 0]}, [0, 0.3, 0.6]),
        ({"leaderboard": {"etas": [0.89, 0.22]}}, [0.22, 0.89]),
    ],
)
def test_the_logs_are_among_the_configs(config, etas):
    assert LeaderboardPlan(load_config(config)).etas == etas


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"etas": [0.5]}, "leaderboard.etas: there is no log at 0.5"),
        ({"methods": ["su"]}, "leaderboard.methods.0: choose from auto"),
        ({"skip": ["minst"]}, "leaderboard.skip: unknown dataset"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(bc.InputError, match=message):
        load_config({"leaderboard": settings})


def test_datasets_and_seeds_can_be_left_out():
    study = {"skip": ["digits"], "most_seeds": 1, "methods": ["auto"]}
    plan = LeaderboardPlan(load_config({"datasets": ["digits", "mnist"], "seeds": [3, 4], "leaderboard": study}))
    assert plan.runs == [{"dataset": "mnist", "seed": 3, "method": "auto"}]
