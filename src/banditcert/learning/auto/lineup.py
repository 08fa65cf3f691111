"""Which candidates each effort tries, and how much work each may do. Work is counted, never timed."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.features.dense_part import COMMON_COLUMNS, is_ordinary
from banditcert.features.encoding import Encoding
from banditcert.learning.auto.dense_view import DenseView
from banditcert.learning.auto.linear import LinearCandidate, blends, imitation, reward_model
from banditcert.learning.auto.networks import NetworkSearch, NetworkSize
from banditcert.learning.auto.samples import action_means, capped_weights
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.learning.training_data import MOST_CELLS, MOST_ROWS, TrainingData
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.models.columns import Columns
from banditcert.models.linear import LinearScorer
from banditcert.models.mean import MeanScorer
from banditcert.models.scorer import Scorer

# The trees' work for each row of the log, within these limits.
_TREE_WORK_A_ROW, _TREE_WORK = 25_000, (2.2e8, 1.3e9)
# Scoring takes time in proportion to trees × rows, so a very large log gets fewer trees.
_TREES, _MOST_TREE_ROWS = (400, 1400), 2e9
_SHARES = (0.25, 0.5)  # of the less accurate model in a mean of two


@dataclass(frozen=True)
class Effort:
    """How much a search may do."""

    linear_cells: int  # in the sample that a linear model is tuned on
    networks: NetworkSize
    has_trees: bool


EFFORTS = {
    "fast": Effort(3_000_000, NetworkSize((64,), epochs=3, work=8.5e9, is_quick=True), has_trees=False),
    "default": Effort(16_000_000, NetworkSize((128, 128), epochs=40, work=4.5e10, is_quick=False), has_trees=True),
}


class Lineup:
    """Fits the candidates that suit a log.

    Linear models see every feature. Networks and trees see the dense ones, and networks need fixed actions.

    Attributes:
        validation: the folds.
    """

    def __init__(self, training: TrainingData, seed: int, effort: Effort) -> None:
        self._training, self._effort = training, effort
        self.validation = Validation(_decisions(training), np.random.default_rng(seed))
        if self.validation.has_items:  # trees then see a whole pair, so sparse contexts get none
            self._dense = DenseView(self.validation, training.encoding)
            self._columns = Columns.of_numbers(0) if training.encoding.is_sparse else _pair_columns(training)
        else:
            self._dense = DenseView.of(self.validation, training.encoding)
            self._columns = Columns.of(self._dense.encoding)

    def candidates(self, caution: float) -> list[Candidate]:
        """From the simplest to the most complex. The best action's rewards are less `caution` standard errors."""
        validation, effort = self.validation, self._effort
        if validation.has_items:
            item_intercept = self._training.candidate_encoding.items.features.shape[1] - 1
            linear = reward_model(validation, 4 * effort.linear_cells, item_intercept)  # with the networks' time
            return [linear, *self._trees(linear)]
        constant = self._dense.on_all_features(_constant(self._dense.validation, caution))
        if self._training.encoding.width == 1:
            return [constant]
        linear = reward_model(validation, effort.linear_cells)
        # On dense features the softmax network makes better use of what the likelihood knows.
        blend = blends(validation, linear, effort.linear_cells) if self._training.encoding.is_sparse else []
        flexible = [*self._networks.candidates(), *self._trees(linear)] if len(self._columns) else []
        models = [linear, *blend, *map(self._dense.on_all_features, flexible)]
        return [constant, *models, *_best_mean(validation, models)]

    def imitation(self) -> Candidate:
        """It plays the logger's likeliest action."""
        return imitation(self.validation, self._effort.linear_cells)

    def logger(self) -> tuple[Floats, Scorer] | None:
        """The logging policy's estimated probabilities on the validation rows, and a model of them."""
        if not len(self._columns):
            return None
        loggers = self._networks.loggers()
        return self._dense.validation.scores(loggers), self._dense.widened(loggers[0])

    @cached_property
    def _networks(self) -> NetworkSearch:
        return NetworkSearch(self._dense.validation, self._effort.networks)

    def _trees(self, linear: LinearCandidate) -> list[Candidate]:
        if not self._effort.has_trees or not len(self._columns):
            return []
        try:
            from banditcert.learning.auto.trees import tree_candidates
        except (ImportError, OSError) as error:  # OSError: its compiled library, or OpenMP, is missing
            self._training.notes.append(
                f"Boosted trees were not tried, because LightGBM could not be loaded ({error}). "
                "On macOS it needs `brew install libomp`."
            )
            return []
        most_trees = int(np.clip(_MOST_TREE_ROWS / len(self._training), *_TREES))
        work = float(np.clip(_TREE_WORK_A_ROW * self.validation.useful_rows, *_TREE_WORK))
        return tree_candidates(self._dense.validation, self._columns, linear, most_trees, work)


def _decisions(training: TrainingData) -> Decisions:
    """As many rows as leave room for their items' features, or for the dense part of sparse ones."""
    if training.has_item_features or len(training.action_ids) > MAX_ACTIONS:
        return taken_items(training, with_counts=True)
    dense_width = int(is_ordinary(training.encoding).sum()) + COMMON_COLUMNS
    most = MOST_CELLS // dense_width if training.encoding.is_sparse else MOST_ROWS
    return training.decisions(most=most, with_counts=True)


def taken_items(training: TrainingData, with_counts: bool = False) -> Decisions:
    """The training rows, each with the features of the item that was taken."""
    encoding = training.candidate_encoding
    cells = training.encoding.cells_a_row + encoding.items.features.shape[1] + encoding.pair_encoding.width
    return training.with_taken_items(training.decisions(most=MOST_CELLS // (2 * cells), with_counts=with_counts))


def _pair_columns(training: TrainingData) -> Columns:
    """The layout of a context's features, an item's and their pair's, side by side."""

    def columns(encoding: Encoding, width: int) -> Columns:
        return Columns.of_numbers(width) if encoding.is_sparse else Columns.of(encoding)

    items, pairs = training.candidate_encoding.item_encoding, training.candidate_encoding.pair_encoding
    return Columns.side_by_side(
        [
            (Columns.of(training.encoding), 0),
            (columns(items.encoding, items.width), training.encoding.width),
            (columns(pairs.encoding, pairs.width), training.encoding.width + items.width),
        ]
    )


def _constant(validation: Validation, caution: float) -> Candidate:
    """What always playing each action earns. Caution keeps one that the logger seldom took from winning by luck."""
    bare = validation.narrowed(np.array([-1]))  # so that its samples copy no features

    def fitted(sample: Decisions) -> Scorer:
        weights = np.zeros((sample.action_count, validation.decisions.features.shape[1]))
        weights[:, -1] = action_means(sample, capped_weights(sample), caution)  # the last feature is always 1
        return LinearScorer(weights, unit="reward")

    predictions = validation.scores([fitted(sample) for sample in bare.fitting(MOST_ROWS)])
    # Cached, so that the action that is judged against an imitation is the one that is returned.
    return Candidate("best-action", predictions, cache(lambda: fitted(bare.everything(MOST_ROWS))))


def _best_mean(validation: Validation, models: list[Candidate]) -> list[Candidate]:
    """The most accurate model's mean with whichever other helps it most, if any does."""
    best = min(models, key=validation.error)

    def mean_with(other: Candidate, share: float) -> Candidate:
        def refit() -> Scorer:
            return MeanScorer((best.refit(), other.refit()), np.array([1 - share, share]))

        name = "+".join(each.name for each in models if each in (best, other))
        return Candidate(name, (1 - share) * best.predictions + share * other.predictions, refit)

    means = (mean_with(other, share) for other, share in product(models, _SHARES) if other is not best)
    mean = min(means, key=validation.error, default=best)
    return [mean] if validation.error(mean) < validation.error(best) else []
