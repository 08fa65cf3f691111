"""Learning, checking, certifying and serving with sparse features."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import banditcert as bc
from banditcert.core.hashing import context_hashes
from banditcert.serving.predictions import write_predictions

WIDTH = 2**24


def bags(rows, seed=0, words=600):
    """Each row has one of 30 words that name its best action, among 3, and eight that say nothing."""
    rng = np.random.default_rng(seed)
    topics = rng.integers(30, size=rows)
    indices = np.column_stack([topics, rng.integers(30, words, (rows, 8))]) * (WIDTH // words)
    return sparse.csr_array((np.ones(9 * rows), indices.ravel(), 9 * np.arange(rows + 1)), (rows, WIDTH)), topics % 3


def logged(contexts, best, seed=0):
    actions = np.random.default_rng([seed, 1]).integers(3, size=len(best))
    return bc.Log(contexts, actions, actions == best, np.full(len(best), 1 / 3))


def value(policy, contexts, best):
    return policy.probabilities(contexts)[np.arange(len(best)), best].mean()


@pytest.fixture(scope="module")
def learned():
    return bc.learn(logged(*bags(3000)))


def test_auto_learns_from_a_very_wide_matrix(learned):
    truth = value(learned.policy, *bags(2000, seed=1))
    assert learned.policy.encoding.is_sparse
    assert learned.certificate.verdict == "better"
    assert 0.8 < learned.certificate.lower < truth


def test_a_saved_policy_serves_alike(learned, tmp_path):
    learned.policy.save(tmp_path)
    policy, (contexts, _) = bc.load_policy(tmp_path), bags(50, seed=1)
    expected = learned.policy.probabilities(contexts)
    assert (policy.probabilities(contexts) == expected).all()
    assert (policy.probabilities(contexts[[7]]) == expected[[7]]).all()
    assert set(policy.act(contexts, candidates=[0, 2])[0]) == {0, 2}
    assert policy.probabilities(contexts[:0]).shape == (0, 3)
    with pytest.raises(bc.InputError, match=f"must hold {WIDTH} numbers"):
        policy.act(sparse.csr_array((1, WIDTH // 2)))


def test_evaluate_tells_fresh_rows_from_the_training_log(learned):
    assert bc.evaluate(logged(*bags(1000, seed=2), seed=2), learned.policy).verdict == "better"
    assert "learned from these rows" in bc.evaluate(logged(*bags(3000)), learned.policy).reason


def test_a_function_is_given_the_sparse_matrix():
    def oracle(contexts):
        return contexts.indices[contexts.indptr[:-1]] // (WIDTH // 600) % 3

    assert bc.evaluate(logged(*bags(1000)), oracle).lower > 0.8


@pytest.mark.slow
def test_the_best_action_usually_wins_where_contexts_say_nothing():
    winners = []
    for seed in range(5):
        rng = np.random.default_rng([3, seed])
        (contexts, _), actions = bags(3000, seed), rng.integers(3, size=3000)
        rewards = rng.random(3000) < np.array([0.3, 0.5, 0.3])[actions]
        result = bc.learn(bc.Log(contexts, actions, rewards, np.full(3000, 1 / 3)), effort="fast")
        winners += [trial["learner"] for trial in result.certificate.trials if trial["chosen"]]
        assert value(result.policy, contexts, np.ones(3000, int)) > 0.95
    assert winners.count("best-action") >= 3


@pytest.mark.slow
def test_ordinary_columns_keep_their_flexible_models_beside_a_hashed_one(tmp_path):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 12_000))
    frame = pd.DataFrame({"town": [f"t{town}" for town in rng.integers(1500, size=12_000)], "x": x, "y": y})
    best = (x * y > 0).astype(int)  # no linear policy earns much more than a half
    bc.learn(logged(frame, best), effort="fast").policy.save(tmp_path)
    policy = bc.load_policy(tmp_path)
    assert policy.encoding.is_sparse
    assert value(policy, frame, best) > 0.9


def test_free_text_goes_from_a_file_to_predictions(tmp_path):
    contexts, best = bags(2000)
    text = [" ".join(f"w{index}" for index in row) for row in contexts.indices.reshape(-1, 9)]
    actions = np.random.default_rng(1).integers(3, size=2000)
    frame = pd.DataFrame({"query": text, "action": actions, "reward": 1 * (actions == best), "propensity": 1 / 3})
    frame.to_csv(tmp_path / "log.csv", index=False)
    policy = bc.learn(bc.read_log(tmp_path / "log.csv"), effort="fast").policy
    write_predictions(policy, tmp_path / "log.csv", tmp_path / "out.csv", seed=0)
    assert (pd.read_csv(tmp_path / "out.csv").action == best).mean() > 0.9


@pytest.mark.slow
def test_a_dense_policy_of_tokens_is_served_without_scipy(tmp_path):
    best = np.arange(600) % 3
    bc.learn(logged({"tags": [["all", f"t{each}"] for each in best]}, best), effort="fast").policy.save(tmp_path)
    code = (
        "import sys, banditcert as bc; policy = bc.load_policy(sys.argv[1]);"
        "print(policy.probabilities({'tags': ['t2', 'all']}).argmax(), 'scipy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split() == ["2", "False"]


@pytest.mark.slow
def test_memory_does_not_follow_width_times_actions():
    rng = np.random.default_rng(0)
    indices = rng.integers(WIDTH, size=4000 * 25)
    contexts = sparse.csr_array((np.ones(len(indices)), indices, 25 * np.arange(4001)), (4000, WIDTH))
    log = bc.Log(contexts, np.arange(4000) % 400, rng.random(4000) < 0.5, np.full(4000, 1 / 400))
    bc.learn(logged(*bags(100)), effort="fast")  # so that imports are not counted
    tracemalloc.start()
    policy = bc.learn(log, effort="fast").policy
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * policy.encoding.width * 400  # one float64 table of them
    with pytest.raises(bc.InputError, match="features × actions"):
        bc.learn(log, model=Ridge())
    with pytest.raises(bc.InputError, match=r"limit is 10,000. Use the method auto"):
        bc.learn(log, "log-smoothing")


@pytest.mark.slow
def test_the_checks_name_a_sparse_index_that_leaks():
    contexts, best = bags(3000)
    log = logged(contexts, best)
    rows = np.flatnonzero((log.actions == 1) & (log.rewards == 1))
    leak = sparse.csr_array((np.ones(len(rows)), (rows, np.full(len(rows), 4242))), contexts.shape)
    reason = bc.evaluate(logged(contexts + leak, best), bc.Always(0)).reason
    assert "The index 4242 of the column 'contexts' predicts the logged action" in reason


def test_the_checks_find_copied_rows():
    contexts, best = bags(1500)
    log, twice = logged(contexts, best), np.tile(np.arange(1500), 2)
    copied = bc.Log(contexts[twice], log.actions[twice], log.rewards[twice], log.propensities[twice])
    assert "duplicate rows" in bc.evaluate(copied, bc.Always(0)).reason


def test_hashes_of_sparse_rows_are_those_of_dense_ones():
    dense = np.random.default_rng(0).normal(size=(40, 6)).astype(np.float32)
    dense[np.abs(dense) < 1.2] = 0
    assert (context_hashes(sparse.csr_array(dense)) == context_hashes(dense)).all()


@pytest.mark.parametrize("model", [Ridge(), LogisticRegression()])
def test_a_linear_model_of_the_users_is_saved(model, tmp_path):
    bc.learn(logged(*bags(2000)), model=model).policy.save(tmp_path)
    assert value(bc.load_policy(tmp_path), *bags(500, seed=1)) > 0.9


def test_other_models_get_the_sparse_matrix():
    log = logged(*bags(2000))
    assert value(bc.learn(log, model=DecisionTreeRegressor()).policy, *bags(500, seed=1)) > 0.9
    with pytest.raises(bc.InputError, match=r"(?i)GaussianNB could not be fitted.*sparse"):
        bc.learn(log, model=GaussianNB())


def test_a_bound_gets_a_dense_matrix():
    policy = bc.learn(logged(*bags(1500, words=300)), "log-smoothing", epochs=3, device="cpu").policy
    assert not policy.encoding.is_sparse
    assert value(policy, *bags(500, seed=1, words=300)) > 0.5
