"""A scikit-learn estimator of the user's as the reward model.

Each action gets a clone, fitted on its own rows. Where items have features, one clone serves them all.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.special import logit
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.errors import InputError
from banditcert.core.matrices import Entries, Matrix, dense_columns, from_entries, is_sparse
from banditcert.core.sparse_rows import SparseRows
from banditcert.core.storage import State
from banditcert.learning.auto.crossing import crossed_features
from banditcert.learning.auto.lineup import taken_items
from banditcert.learning.auto.samples import action_means, capped_weights, draw, mean_reward
from banditcert.learning.training_data import TrainingData
from banditcert.models.links import sigmoid
from banditcert.models.network import NetworkScorer
from banditcert.models.pairs import Interaction, PairScorer
from banditcert.models.scorer import Scorer, Unit
from banditcert.models.sparse import SparseLinearScorer

_FEWEST_ROWS = 10  # an action with fewer gets a constant
_PROBE_ROWS = 512
_MOST_WEIGHTS = 25_000_000  # features × actions
_MOST_CROSSED, _MOST_CROSSED_CELLS = 256, 50_000_000


@dataclass(frozen=True, eq=False)
class EstimatorScorer(Scorer):
    """Fitted estimators, which work in memory and cannot be saved."""

    name: str
    estimators: dict[int, Any]  # by action
    constants: Floats  # (K,): the prediction for an action that has no estimator
    width: int  # the numbers that a row of features holds

    kind = "scikit-learn"
    unit = "reward"

    def scores(self, features: Matrix) -> Floats:
        return self._predicted(_inputs(features))

    def _predicted(self, inputs: Matrix) -> Floats:
        scores = np.tile(self.constants, (inputs.shape[0], 1))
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


@dataclass(frozen=True, eq=False)
class PairEstimatorScorer(EstimatorScorer):
    """One estimator of the `_pair_inputs` of a context and an item."""

    crossed: Ints

    reads_items = True

    def candidate_scores(self, features: Matrix, candidates: Candidates) -> Floats:
        assert candidates.features is not None
        rows, places = np.nonzero(candidates.is_real)
        scores = np.zeros(candidates.features.shape[:2])
        inputs = _pair_inputs(_inputs(features)[rows], candidates.features[rows, places], self.crossed)
        scores[rows, places] = self._predicted(inputs)[:, 0]
        return scores


class OwnModel:
    """Fits a scorer with the user's estimator, which is itself left untouched.

    Raises:
        InputError: it is no scikit-learn regressor or classifier.
    """

    def __init__(self, estimator: Any) -> None:
        is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        is_usable = is_estimator and (is_regressor(estimator) or is_classifier(estimator))
        require(is_usable, "model", estimator, "a scikit-learn regressor or classifier, such as Ridge()")
        self._estimator, self._name = estimator, type(estimator).__name__
        self._link = "sigmoid" if is_classifier(estimator) else "identity"

    def fit(self, training: TrainingData, seed: int) -> Scorer:
        """A linear model comes back as arrays, if those predict for some rows just what the estimators do."""
        has_items, rng = training.has_item_features, np.random.default_rng(seed)
        if not has_items and (weights := training.encoding.width * len(training.action_ids)) > _MOST_WEIGHTS:
            raise InputError(
                f"model= fits one model for each action, and features × actions is {weights:,} here; the limit is "
                f"{_MOST_WEIGHTS:,}. Leave out `model`, or choose fewer features."
            )
        decisions = taken_items(training) if has_items else training.decisions()
        sample = draw(decisions, np.arange(len(decisions)), len(decisions), rng)
        targets = self._targets(decisions.rewards, training.notes, rng)
        in_memory, linear = (self._for_items if has_items else self._for_actions)(training, sample, targets, rng)
        probes = sample[rng.permutation(len(sample))[:_PROBE_ROWS]]
        if linear is None:
            return in_memory
        rewards = [
            each.as_rewards(each.candidate_scores(probes.features, probes.candidates)) for each in (linear, in_memory)
        ]
        return linear if np.allclose(rewards[0], rewards[1], 0, 1e-6) else in_memory

    def _targets(self, rewards: Floats, notes: list[str], rng: np.random.Generator) -> Floats:
        if not is_classifier(self._estimator):
            return rewards
        if (rewards % 1).any():
            notes.append(
                f"{self._name} needs classes, so each reward was rounded at random to one end of its range. "
                "A regressor would learn more from the same rows."
            )
        return (rng.random(len(rewards)) < rewards).astype(int)

    def _for_actions(
        self, training: TrainingData, sample: Decisions, targets: Floats, rng: np.random.Generator
    ) -> tuple[Scorer, Scorer | None]:
        estimators = {}
        for action in np.flatnonzero(np.bincount(sample.actions) >= _FEWEST_ROWS).tolist():
            if np.ptp(targets[rows := sample.actions == action]) > 0:
                whose = f" of the action {training.action_ids[action]!r}"
                estimators[action] = self._fitted(_inputs(sample.features[rows]), targets[rows], whose, rng)
        constants = action_means(sample, capped_weights(sample), caution=1).clip(0, 1)
        in_memory = EstimatorScorer(self._name, estimators, constants, training.encoding.cells_a_row)
        if (layer := self._as_layer(in_memory, _inputs(sample.features[:1]))) is None:
            return in_memory, None
        weights = np.zeros((training.encoding.width, len(constants)))
        weights[: len(layer[0])] = layer[0]
        if training.encoding.is_sparse:
            unit: Unit = "logit" if self._link == "sigmoid" else "reward"
            return in_memory, SparseLinearScorer.of_layer(weights, layer[1], unit)
        return in_memory, NetworkScorer(((weights, layer[1]),), self._link)

    def _for_items(
        self, training: TrainingData, sample: Decisions, targets: Floats, rng: np.random.Generator
    ) -> tuple[Scorer, Scorer | None]:
        assert sample.candidates.features is not None
        contexts, sides = _inputs(sample.features), sample.candidates.features[:, 0]
        crossed = crossed_features(sample, min(_MOST_CROSSED, _MOST_CROSSED_CELLS // len(sample)))
        inputs = _pair_inputs(contexts, sides, crossed)
        estimators = {0: self._fitted(inputs, targets, "", rng)} if np.ptp(targets) > 0 else {}
        width = training.encoding.cells_a_row + sides.shape[1] + len(crossed)
        in_memory = PairEstimatorScorer(self._name, estimators, np.array([mean_reward(sample)]), width, crossed)
        if (layer := self._as_layer(in_memory, inputs)) is None:
            return in_memory, None
        of_contexts, of_sides, of_products = np.split(layer[0][:, 0], np.cumsum([contexts.shape[1], sides.shape[1]]))
        weights = np.zeros((training.encoding.width, sides.shape[1]))
        intercept = training.candidate_encoding.item_encoding.width - 1
        weights[: len(of_contexts), intercept] = of_contexts
        weights[-1] += of_sides
        weights[-1, intercept] += layer[1][0]
        weights[tuple(crossed.T)] += of_products
        return in_memory, PairScorer(np.empty(0, np.uint64), Interaction(weights, np.empty((0, 1))), link=self._link)

    def _fitted(self, inputs: Matrix, targets: Floats, whose: str, rng: np.random.Generator) -> Any:
        estimator = clone(self._estimator)
        settings = estimator.get_params()
        unseeded = [name for name in settings if name.split("__")[-1] == "random_state" and settings[name] is None]
        estimator.set_params(**{name: int(rng.integers(2**31)) for name in unseeded})
        try:
            estimator.fit(inputs, targets)
            _expected_rewards(estimator, inputs[:1])
        except (ValueError, TypeError) as error:  # TypeError: it takes no sparse matrix
            raise InputError(
                f"The model {self._name} could not be fitted to the {len(targets):,} rows{whose}. "
                f"It gets a matrix of encoded features, and rewards from 0 to 1. It said: {error}"
            ) from error
        return estimator

    def _as_layer(self, scorer: EstimatorScorer, inputs: Matrix) -> tuple[Floats, Floats] | None:
        """If the estimators look linear in such `inputs`, their (inputs, outputs) weights and their biases."""
        width, has_logits = inputs.shape[1], self._link == "sigmoid"
        weights = np.zeros((width, len(scorer.constants)))
        biases = logit(scorer.constants.clip(1e-9, 1 - 1e-9)) if has_logits else scorer.constants.copy()
        for output, estimator in scorer.estimators.items():
            last_step = estimator[-1] if isinstance(estimator, Pipeline) else estimator
            linear = getattr(estimator, "decision_function" if has_logits else "predict", None)
            if linear is None or not hasattr(last_step, "coef_"):
                return None
            # Reading the slopes off unit vectors also covers a pipeline that scales its inputs first.
            units = (np.eye(min(_PROBE_ROWS, width - start), width, start) for start in range(0, width, _PROBE_ROWS))
            blocks = [eye_array(width, format="csr")] if is_sparse(inputs) else units
            try:
                biases[output] = linear(np.zeros((1, width))).item()
                weights[:, output] = np.concatenate([np.ravel(linear(block)) for block in blocks]) - biases[output]
            except ValueError:  # a step that refuses some inputs is not linear
                return None
        return weights, biases


def _inputs(features: Matrix) -> Matrix:
    """The features without the last, which is always 1, unless there is no other."""
    if isinstance(features, SparseRows):  # a request
        features = from_entries([Entries.of(features)], features.shape)
    return features[:, : max(1, features.shape[1] - 1)].astype(np.float64)


def _pair_inputs(contexts: Matrix, sides: Floats, crossed: Ints) -> Matrix:
    """Both sets of features, and some of their products. Only those let a linear model suit items to contexts."""
    rest = np.hstack([sides, dense_columns(contexts, crossed[:, 0]) * sides[:, crossed[:, 1]]])
    return hstack([contexts, csr_array(rest)], "csr") if is_sparse(contexts) else np.hstack([contexts, rest])


def _expected_rewards(estimator: Any, inputs: Matrix) -> Floats:
    if is_classifier(estimator) and hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(inputs)[:, 1]
    if is_classifier(estimator) and hasattr(estimator, "decision_function"):
        return sigmoid(estimator.decision_function(inputs))
    return np.ravel(estimator.predict(inputs))
