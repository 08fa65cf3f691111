import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC

import banditcert as bc
from banditcert.certification.splits import split
from banditcert.learning.training_data import TrainingData
from banditcert.logs.subset import log_of_rows


@pytest.mark.parametrize(
    "model",
    [Ridge(), LogisticRegression(), LinearSVC(), make_pipeline(StandardScaler(), LogisticRegression())],
    ids=str,
)
def test_a_linear_model_is_certified_and_saved_as_arrays(table, model, tmp_path):
    log, contexts, means = table
    result = bc.learn(log, model=model)
    result.policy.save(tmp_path)
    probabilities = bc.load_policy(tmp_path).probabilities(contexts)
    assert np.array_equal(probabilities, result.policy.probabilities(contexts))
    assert result.certificate.verdict == "better"
    assert result.certificate.lower < (probabilities * means).sum(1).mean()
    assert not hasattr(model, "n_features_in_")


def test_the_policy_follows_the_users_model(table):
    log, rng = table[0], np.random.default_rng(0)
    decisions = TrainingData.of(log_of_rows(log, split(log.records, 0.3, rng)[0]), rng).decisions()
    inputs, scores = decisions.features[:, :-1].astype(float), bc.learn(log, model=Ridge(50)).policy.scorer.scores
    for action in range(3):
        own = decisions.actions == action
        expected = Ridge(50).fit(inputs[own], decisions.rewards[own]).predict(inputs)
        np.testing.assert_allclose(scores(decisions.features)[:, action], expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(10, min_samples_leaf=10),
        HistGradientBoostingClassifier(max_iter=15),
        PoissonRegressor(alpha=0.01),
        make_pipeline(PolynomialFeatures(), Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_other_model_works_in_memory_and_says_why_it_is_not_saved(table, model, tmp_path):
    result = bc.learn(table[0], model=model)
    assert result.certificate.verdict == "better"
    assert result.certificate == bc.learn(table[0], model=model).certificate
    with pytest.raises(bc.InputError, match=f"cannot be saved.*{type(model).__name__}"):
        result.policy.save(tmp_path / "policy")
    assert not list(tmp_path.iterdir())


def test_a_classifier_takes_continuous_rewards_and_actions_that_are_rare_or_never_rewarded():
    rng = np.random.default_rng(0)
    x, actions = rng.normal(size=3000), rng.choice(4, 3000, p=(shares := np.array([0.4, 0.4, 0.198, 0.002])))
    rewards = np.where(actions == (x > 0), 0.8, 0.2) * (actions < 2)
    result = bc.learn(bc.Log(x, actions, rewards, shares[actions]), model=LogisticRegression())
    assert result.policy.probabilities([[-1], [1]]).argmax(1).tolist() == [0, 1]
    assert any("rounded at random" in note for note in result.certificate.notes)


@pytest.mark.parametrize("model", ["ridge", Ridge, KMeans(), StandardScaler(), len])
def test_what_is_no_regressor_or_classifier_is_refused(table, model):
    with pytest.raises(bc.InputError, match="model must be a scikit-learn regressor or classifier"):
        bc.learn(table[0], model=model)


def test_a_model_that_fails_is_named_with_the_action(table):
    with pytest.raises(bc.InputError, match=r"KNeighborsRegressor could not be fitted .* action 0.*n_neighbors"):
        bc.learn(table[0], model=KNeighborsRegressor(5000))
