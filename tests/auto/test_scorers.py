import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

import banditcert as bc
from banditcert.core.storage import State, pack_arrays, unpack_arrays
from banditcert.learning.auto.boosting import ALL_ACTIONS, Forest, Rows
from banditcert.learning.auto.network_training import backpropagate
from banditcert.learning.auto.samples import draw
from banditcert.learning.training_data import TrainingData
from banditcert.logs.readers.objects import as_table
from banditcert.models.columns import Columns
from banditcert.models.covered import CoveredScorer
from banditcert.models.mean import MeanScorer
from banditcert.models.network import NetworkScorer, forward
from banditcert.models.scorer import restore_scorer, scorer_state


@pytest.fixture(scope="module")
def training(table):
    return TrainingData.of(table[0], np.random.default_rng(0))


@pytest.fixture(scope="module")
def features(table, training):
    """Fresh contexts. Some have a city that the log never saw, and some lack a number that it always had."""
    contexts = table[1].copy()
    contexts.loc[:50, "city"], contexts.loc[30:90, "age"] = "new", np.nan
    return training.encoding.matrix(as_table(contexts), np.arange(len(contexts)))


INTERCEPTS = np.array([-0.5, 0.0, 0.3])


def grown(training, leaves=32, rounds=12, **settings):
    decisions = training.decisions()
    sample = draw(decisions, np.arange(len(decisions)), len(decisions), np.random.default_rng(0))
    settings |= {"num_leaves": leaves, "min_data_per_group": 10}
    columns = Columns.of(training.encoding)
    forest = Forest(columns, settings, Rows(sample, columns.table(sample.features), INTERCEPTS[sample.actions]))
    for shared in (True, False):
        forest.plant(shared)
        for _ in range(rounds + 2):
            forest.grow()
        forest.keep(rounds)
    return forest


def random_layers(*widths):
    rng = np.random.default_rng(0)
    return tuple(
        (rng.normal(size=widths[at : at + 2]), rng.normal(size=widths[at + 1])) for at in range(len(widths) - 1)
    )


@pytest.fixture(scope="module")
def nested(training):
    """A scorer that holds one of each new kind."""
    width = training.encoding.width
    mean = MeanScorer(
        (NetworkScorer(random_layers(width, 5, 3), "sigmoid"), grown(training).scorer(INTERCEPTS, width)),
        np.r_[0.3, 0.7],
    )
    return CoveredScorer(mean, NetworkScorer(random_layers(width, 3), "softmax"), 0.01)


def test_columns_recover_categories_and_missing_numbers(table, training, features):
    contexts, (income, age, city) = table[1], Columns.of(training.encoding).table(features).T
    assert np.array_equal(np.isnan(income), contexts.income.isna())
    assert not np.isnan(age).any()
    labels = np.array(["new", *training.encoding.features[1].categories])[city.astype(int)]
    assert labels.tolist() == ["new"] * 51 + contexts.city[51:].tolist()


@pytest.mark.parametrize(
    "settings", [{"leaves": 2}, {"leaves": 32, "min_data_in_leaf": 2}, {"rounds": 0}, {"min_gain_to_split": 1e9}]
)
def test_trees_as_arrays_predict_what_lightgbm_does(training, features, settings):
    forest = grown(training, **settings)
    table, logits = Columns.of(training.encoding).table(features), np.tile(INTERCEPTS, (len(features), 1))
    for action, booster, rounds in forest.kept:
        served = slice(None) if action == ALL_ACTIONS else [action]
        logits[:, served] += booster.predict(table, num_iteration=rounds, raw_score=True)[:, None]
    restored = restore_scorer(scorer_state(forest.scorer(INTERCEPTS, features.shape[1])))
    np.testing.assert_allclose(restored.scores(features), expit(logits), rtol=1e-12)


def test_trees_split_on_categories_and_send_missing_numbers_both_ways(training):
    scorer = grown(training, min_data_in_leaf=2).scorer(INTERCEPTS, training.encoding.width)
    assert scorer.leaf_values.shape[1] == 32
    assert len(scorer.questions.category_columns) > 0
    assert set(scorer.questions.missing_goes_right[scorer.questions.number_columns == 0]) == {0, 1}


@pytest.mark.parametrize(("name", "link"), [("sigmoid", expit), ("softmax", lambda logits: softmax(logits, 1))])
def test_a_network_is_its_formula(name, link):
    (first, a), (second, b) = layers = random_layers(4, 6, 3)
    inputs = np.random.default_rng(1).normal(size=(20, 4))
    expected = link(np.maximum(inputs @ first + a, 0) @ second + b)
    np.testing.assert_allclose(NetworkScorer(layers, name).scores(inputs), expected)


def test_backpropagation_agrees_with_finite_differences():
    layers, gradients, rng = random_layers(3, 4, 4, 2), random_layers(3, 4, 4, 2), np.random.default_rng(1)
    inputs, slopes = rng.normal(size=(7, 3)), rng.normal(size=(7, 2))
    backpropagate(layers, forward(layers, inputs), slopes, gradients)
    before = np.vdot(forward(layers, inputs)[-1], slopes)
    for layer, gradient in zip(layers, gradients, strict=True):
        for weights, found in zip(layer, gradient, strict=True):
            for place in np.ndindex(weights.shape):
                weights[place] += 1e-6
                change = np.vdot(forward(layers, inputs)[-1], slopes) - before
                weights[place] -= 1e-6
                assert change / 1e-6 == pytest.approx(found[place], abs=1e-4)


def test_scores_survive_saving_and_do_not_depend_on_the_batch(nested, features):
    settings, arrays = scorer_state(nested)
    restored, scores = restore_scorer(State(settings, unpack_arrays(pack_arrays(arrays)))), nested.scores(features)
    assert scores.dtype == np.float64
    assert np.array_equal(restored.scores(features), scores)
    np.testing.assert_allclose([restored.scores(row[None])[0] for row in features[:300]], scores[:300], rtol=1e-11)


def test_every_damaged_array_is_refused(nested):
    settings, arrays = scorer_state(nested)
    for name, array in arrays.items():
        bad_values = (np.nan, np.inf) if array.dtype.kind == "f" else (-2, 2**31, 0.5)
        for damaged in (array[None], array.astype(str), *(np.full(array.shape, value) for value in bad_values)):
            with pytest.raises(bc.InputError, match="damaged"):
                restore_scorer(State(settings, arrays | {name: damaged}))
        with pytest.raises(ValueError, match=r"damaged|mismatch|not aligned"):
            restore_scorer(State(settings, arrays | {name: array[:-1]})).scores(np.zeros((1, 16)))


@pytest.mark.slow
def test_serving_imports_no_learning_library(table, nested, tmp_path):
    log, contexts, _ = table
    policy = replace(bc.learn(log, effort="fast").policy, scorer=nested)
    policy.save(tmp_path)
    context = contexts.iloc[100].to_dict() | {"income": 0.5}
    code = (
        f"import sys, banditcert; print(banditcert.load_policy({str(tmp_path)!r}).probabilities({context!r}).tolist());"
        "print({'lightgbm', 'sklearn', 'scipy', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [str(policy.probabilities(context).tolist()), "set()"]
