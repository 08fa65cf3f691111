import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import norm

import banditcert as bc
from banditcert.experiments.config import load_config
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.deployments import loop
from banditcert.experiments.deployments.table import summary

FLOOR = 0.1


@pytest.fixture(scope="module")
def world():
    """Contexts on a circle, where the label is the larger coordinate. The population leaves out the first hundred."""
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 700)
    contexts = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    labels = contexts.argmax(1)
    data = Dataset(contexts[:600], labels[:600], contexts[600:], labels[600:])
    return loop.World(data, np.arange(100, 600), 0.2 * np.eye(2, dtype=np.float32))


def two_rounds(world, monkeypatch, method, scheme, **options):
    """The results, and for each round the arrays of its `Log`, the arguments of `learn`, and the policy."""
    calls = []

    def log(contexts, actions, rewards, distribution, **structure):
        calls.append({"contexts": contexts, "rewards": rewards, "distribution": distribution} | structure)
        return bc.Log(contexts, actions, rewards, distribution, **structure)

    def learn(log, method, **arguments):
        result = bc.learn(log, method, **arguments)
        calls[-1] |= arguments | {"learned": result.policy}
        return result

    monkeypatch.setattr(loop, "Log", log)
    monkeypatch.setattr(loop, "learn", learn)
    results = list(loop.deploy(world, 2, 601, 0.05, 0, method, scheme, floor=FLOOR, device="cpu", **options))
    first, second = calls
    assert first["distribution"] == pytest.approx(softmax(0.2 * first["contexts"], 1), abs=1e-6)
    assert second["distribution"][-301:] == pytest.approx(first["learned"].probabilities(second["contexts"][-301:]))
    assert first["delta"] == second["delta"] == 0.025
    assert [result["rows"] for result in results] == [300, 601]
    assert all(0.25 < result["certified_reward"] < result["value"] for result in results)
    return results, first, second


def chance_of_first(weights, sigma, contexts):
    """That of a Gaussian policy with two actions, in closed form, with the floor."""
    return (1 - FLOOR) * norm.cdf(contexts @ (weights[0] - weights[1]) / (sigma * np.sqrt(2))) + FLOOR / 2


@pytest.mark.slow
def test_a_bound_certifies_on_rows_that_its_prior_never_saw_and_starts_from_the_deployed_policy(world, monkeypatch):
    results, first, second = two_rounds(world, monkeypatch, "catoni", "latest")
    assert len(second["contexts"]) == 301
    assert first["prior"] is world.logger_weights
    assert chance_of_first(second["prior"], 1, second["contexts"]) == pytest.approx(second["distribution"][:, 0], 1e-4)

    policy, contexts = second["learned"], world.data.x_train[100:]
    chance = chance_of_first(policy.scorer.weights, policy.rule.sigma, contexts)
    assert results[1]["value"] == pytest.approx(np.where(contexts.argmax(1) == 0, chance, 1 - chance).mean(), 1e-4)
    assert results[1]["earned"] == pytest.approx(np.append(first["rewards"], second["rewards"]).mean())


@pytest.mark.slow
def test_a_pooled_bound_keeps_the_prior_that_saw_no_row(world, monkeypatch):
    _, _, second = two_rounds(world, monkeypatch, "log-smoothing", "pooled")
    assert second["learned"].certificate.rows == 601
    assert second["prior"] is world.logger_weights


@pytest.mark.slow
def test_any_other_method_is_certified_on_rows_later_than_all_that_trained_it(world, monkeypatch):
    _, first, second = two_rounds(world, monkeypatch, "auto", "in time order", effort="fast")
    assert first["times"] is False
    assert second["times"].tolist() == list(range(601))


def test_only_the_bounds_whose_proofs_allow_it_pool_the_rounds():
    methods = ["auto", "ips", "bernstein", "log-smoothing", {"name": "implicit-exploration", "policy": "softmax"}]
    contestants = load_config({"deployments": {"methods": methods}}).deployments.contestants().values()
    assert [(each.method.name, each.scheme) for each in contestants] == [
        ("auto", "in time order"),
        ("ips", "in time order"),
        ("bernstein", "latest"),
        ("log-smoothing", "latest"),
        ("log-smoothing", "pooled"),
        ("implicit-exploration", "in time order"),
    ]


def test_a_budget_too_small_for_its_rounds_is_refused():
    with pytest.raises(bc.InputError, match="deployments: 8 rounds need at least 100 rows each"):
        load_config({"deployments": {"rows": 500}})


def test_the_table_shows_the_last_round_and_counts_the_bad_certificates_of_all():
    runs = pd.DataFrame(
        [
            (0, 1, 0.6, 0.7, "betting"),
            (0, 2, 0.8, 0.7, "betting"),
            (1, 1, 0.5, 0, "nothing"),
            (1, 2, 0.9, 0.8, "betting"),
        ],
        columns=["seed", "round", "value", "certified_reward", "certified_by"],
    ).assign(dataset="d", eta=0.0, method="auto", rounds=2, logging_reward=0.1, reward=0.5, earned=0.4)
    (row,) = summary(runs, {"d": "D"})[["true value", "certified reward", "wrong", "withheld"]].to_numpy()
    assert row == pytest.approx([0.85, 0.75, 1, 1])


@pytest.mark.parametrize("settings", [{"floor": 0}, {"methods": [{"name": "auto", "floor": 0}]}])
def test_only_a_bound_may_be_deployed_with_no_floor(settings):
    with pytest.raises(bc.InputError, match="needs a floor above 0"):
        load_config({"deployments": settings})
    assert load_config({"deployments": {"floor": 0, "methods": ["catoni"]}}).deployments.floor == 0
