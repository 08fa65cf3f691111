"""A scikit-learn estimator of the user's as the reward model. Each action gets a clone, fitted on its own rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import eye_array
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from banditcert.core.arrays import Floats
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.matrices import Entries, Matrix, from_entries, is_sparse
from banditcert.core.sparse_rows import SparseRows
from banditcert.core.storage import State
from banditcert.learning.auto.sample import draw
from banditcert.learning.auto.single_action import cautious_values
from banditcert.learning.learner import Fitted
from banditcert.learning.training_data import TrainingData
from banditcert.models.links import sigmoid
from banditcert.models.network import NetworkScorer
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SparseLinearScorer

_FEWEST_ROWS = 10  # an action with fewer gets a constant
_PROBE_ROWS = 512
_MOST_WEIGHTS = 25_000_000  # features × actions


@dataclass(frozen=True, eq=False)
class EstimatorScorer(Scorer):
    """Fitted estimators, which work in memory and cannot be saved."""

    name: str
    estimators: dict[int, Any]  # by action
    constants: Floats  # (K,): the prediction for an action that has no estimator
    width: int  # the numbers that a row of features holds

    kind = "scikit-learn"
    unit = "reward"

    def scores(self, features: Floats) -> Floats:
        inputs, scores = _inputs(features), np.tile(self.constants, (features.shape[0], 1))
        for action, estimator in self.estimators.items():
            scores[:, action] = _expected_rewards(estimator, inputs)
        if not np.isfinite(scores).all():
            raise InputError(f"The model {self.name} predicted a reward that is NaN or infinite.")
        return scores

    @property
    def widest(self) -> int:
        return max(self.width, len(self.constants))

    def state(self) -> State:
        raise InputError(
            f"This policy cannot be saved: its model, {self.name}, has no form as plain arrays, and banditcert never "
            "pickles. It works in memory. For one that can be saved, pass a linear model or leave out `model`."
        )


class OwnModel:
    """Fits a policy with the user's estimator, which is itself left untouched.

    Raises:
        InputError: it is no scikit-learn regressor or classifier.
    """

    def __init__(self, estimator: Any) -> None:
        is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        is_usable = is_estimator and (is_regressor(estimator) or is_classifier(estimator))
        require(is_usable, "model", estimator, "a scikit-learn regressor or classifier, such as Ridge()")
        self._estimator, self._name = estimator, type(estimator).__name__

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        if (weights := training.encoding.width * len(training.action_ids)) > _MOST_WEIGHTS:
            raise InputError(
                f"model= fits one model for each action, and features × actions is {weights:,} here; the limit is "
                f"{_MOST_WEIGHTS:,}. Leave out `model`, or choose fewer features."
            )
        decisions, rng = training.decisions(), np.random.default_rng(seed)
        sample = draw(decisions, np.arange(len(decisions)), len(decisions), rng)
        targets = decisions.rewards[sample.rows]
        if is_classifier(self._estimator):
            if (targets % 1).any():
                training.notes.append(
                    f"{self._name} needs classes, so each reward was rounded at random to one end of its range. "
                    "A regressor would learn more from the same rows."
                )
            targets = (rng.random(len(targets)) < targets).astype(int)
        estimators = {}
        for action, rows in enumerate(sample.by_action()):
            if len(targets[rows]) >= _FEWEST_ROWS and np.ptp(targets[rows]) > 0:
                inputs = _inputs(decisions.features[sample.rows[rows]])
                estimators[action] = self._fitted(inputs, targets[rows], training.action_ids[action], rng)
        in_memory = EstimatorScorer(
            self._name, estimators, cautious_values(sample).clip(0, 1), training.encoding.cells_a_row
        )
        probes = decisions.features[rng.permutation(len(decisions))[:_PROBE_ROWS]]
        linear = _as_arrays(in_memory, probes)
        if linear is not None and training.encoding.is_sparse:
            return Fitted(
                SparseLinearScorer.of_layer(*linear.layers[0], "logit" if linear.link == "sigmoid" else "reward")
            )
        return Fitted(linear or in_memory)

    def _fitted(self, inputs: Floats, targets: Floats, action: object, rng: np.random.Generator) -> Any:
        estimator = clone(self._estimator)
        settings = estimator.get_params()
        unseeded = [name for name in settings if name.split("__")[-1] == "random_state" and settings[name] is None]
        estimator.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})
        try:
            estimator.fit(inputs, targets)
            _expected_rewards(estimator, inputs[:1])
        except (ValueError, TypeError) as error:  # TypeError: it takes no sparse matrix
            raise InputError(
                f"The model {self._name} could not be fitted to the {len(targets):,} rows of the action {action!r}. "
                f"It gets a matrix of encoded features, and rewards from 0 to 1. It said: {error}"
            ) from error
        return estimator


def _inputs(features: Matrix) -> Matrix:
    """The features without the last, which is always 1, unless there is no other."""
    if isinstance(features, SparseRows):  # a request
        features = from_entries([Entries.of(features)], features.shape)
    return features[:, : max(1, features.shape[1] - 1)].astype(np.float64)


def _expected_rewards(estimator: Any, inputs: Floats) -> Floats:
    if is_classifier(estimator) and hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(inputs)[:, 1]
    if is_classifier(estimator) and hasattr(estimator, "decision_function"):
        return sigmoid(estimator.decision_function(inputs))
    return np.ravel(estimator.predict(inputs))


def _as_arrays(scorer: EstimatorScorer, probes: Matrix) -> NetworkScorer | None:
    """The same model as one layer, if it is linear. It must predict for the `probes` just what the estimators do."""
    weights, biases, link = np.zeros((probes.shape[1], len(scorer.constants))), scorer.constants.copy(), "identity"
    if any(map(is_classifier, scorer.estimators.values())):
        chances = biases.clip(1e-9, 1 - 1e-9)
        biases, link = np.log(chances / (1 - chances)), "sigmoid"
    for action, estimator in scorer.estimators.items():
        last_step = estimator[-1] if isinstance(estimator, Pipeline) else estimator
        linear = getattr(estimator, "decision_function" if link == "sigmoid" else "predict", None)
        if linear is None or not hasattr(last_step, "coef_"):
            return None
        # Reading the slopes off unit vectors also covers a pipeline that scales its inputs first.
        width = _inputs(probes).shape[1]
        units = (np.eye(min(_PROBE_ROWS, width - start), width, start) for start in range(0, width, _PROBE_ROWS))
        blocks = [eye_array(width, format="csr")] if is_sparse(probes) else units
        try:
            biases[action] = linear(np.zeros((1, width))).item()
            weights[:width, action] = np.concatenate([np.ravel(linear(block)) for block in blocks]) - biases[action]
        except ValueError:  # a step that refuses some inputs is not linear
            return None
    converted = NetworkScorer(((weights, biases),), link)
    return converted if np.allclose(converted.scores(probes), scorer.scores(probes), 0, 1e-7) else None
