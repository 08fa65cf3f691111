"""`auto` for a continuous action: smooth models of the reward, and the band of actions that the policy draws from."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import ndtri

from banditcert.core.action_range import CELLS, NARROW_BAND, best_bands, interpolation
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates, Decisions
from banditcert.features.dense_part import COMMON_COLUMNS, is_ordinary
from banditcert.learning.auto.dense_view import DenseView
from banditcert.learning.auto.linear import reward_model
from banditcert.learning.auto.lineup import Effort
from banditcert.learning.auto.networks import NetworkSearch, NetworkSize
from banditcert.learning.auto.samples import mean
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.learning.learner import Fitted
from banditcert.learning.training_data import MOST_CELLS, TrainingData
from banditcert.models.covered import CoveredScorer, covered
from banditcert.models.curves import CurveScorer, as_items
from banditcert.models.mean import MeanScorer
from banditcert.models.network import NetworkScorer
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule

_BUMPS = 10
# They are small, since a network is run for many cells of each row.
_REWARD_NETWORK = NetworkSize((32, 32), epochs=180, work=1.2e11, is_quick=False)
_LOGGER_NETWORK = NetworkSize((32,), epochs=90, work=4e10, is_quick=False)
_NETWORKS = 3  # whose mean has a steadier peak than one has
_LOGGER_GROUPS = 25  # of neighbouring cells, which a model of the logger tells apart
_BANDS = np.unique(np.geomspace(NARROW_BAND / 2, CELLS / 2, 16).round().astype(int)).tolist()
_RARE = (0.0, *(np.geomspace(0.003, 0.3, 5) / CELLS).tolist())  # as `CoveredScorer` takes it
_TUNING_ROWS = 1000
_CERTIFIED_SHARE = 3 / 7  # of the training rows' number, as by default


def fit_curves(training: TrainingData, seed: int, effort: Effort, delta: float) -> Fitted:
    """The more accurate model of the rewards, played so that its lower limit promises to be highest."""
    encoding, rng = training.encoding, np.random.default_rng(seed)
    width = int(is_ordinary(encoding).sum()) + COMMON_COLUMNS
    validation = Validation(training.decisions(most=MOST_CELLS // (2 * width), with_counts=True), rng)
    dense = DenseView.of(validation, encoding)

    def error(candidate: Candidate) -> float:
        return mean(validation.rows, (candidate.predictions[:, 0] - validation.rows.rewards) ** 2)

    candidates = [_interaction(validation, effort)]
    if not effort.networks.is_quick:
        candidates.append(dense.on_all_features(_network(dense.validation)))
    winner = min(candidates, key=error)
    rewards, logger = winner.refit(), dense.widened(_logger(dense.validation))

    # With no floor under the logger's density, a limit cannot use a model, and so meets the rewards' whole noise.
    is_modelled = training.log.support.source != "unknown"
    noise = error(winner) if is_modelled else mean(validation.rows, validation.rows.rewards**2)
    features = validation.rows[rng.permutation(len(validation.rows))[:_TUNING_ROWS]].features
    caution = max(-ndtri(delta), 1) * math.sqrt(noise / (_CERTIFIED_SHARE * len(training)))
    rare, band = _best_play(rewards.scores(features), logger.scores(features).clip(1e-12), caution)
    trials = [
        {"learner": each.name, "features": "context and action", "penalty": each.penalty}
        | {"score": None, "chosen": each is winner}
        for each in candidates
    ]
    return Fitted(CoveredScorer(rewards, logger, rare) if rare else rewards, ChoiceRule(band=band), trials)


def _best_play(rewards: Floats, propensities: Floats, caution: float) -> tuple[float, int]:
    """How far to keep from what the logger seldom does, and the band.

    A narrow band earns most, but few logged rows fall in it. So each choice is charged for its weights' mean square.
    """

    def promise(choice: tuple[float, int]) -> float:
        played = best_bands(covered(rewards, propensities, choice[0]), choice[1])
        return (played * rewards).sum(1).mean() - caution * math.sqrt((played**2 / propensities).sum(1).mean())

    return max(product(_RARE, _BANDS), key=promise)


def _interaction(validation: Validation, effort: Effort) -> Candidate:
    """A logistic model on every product of a context's feature and one of some smooth functions of the action."""
    cells, logged = np.arange(CELLS)[:, None], validation.decisions.actions
    centres, spacing = np.linspace(logged.min(), logged.max() + 1, _BUMPS, retstep=True)
    slope = (cells.clip(logged.min(), logged.max()) - logged.mean()) / (logged.std() + 1)
    basis = np.hstack([np.exp(-(((cells - centres) / spacing) ** 2) / 2), slope, np.ones((CELLS, 1))], dtype=np.float32)

    def with_basis(rows: Decisions) -> Decisions:
        return replace(rows, candidates=as_items(rows.actions[:, None], basis))

    found = reward_model(validation.changed(with_basis), effort.linear_cells, item_intercept=basis.shape[1] - 1)
    return Candidate(found.name, found.predictions, lambda: CurveScorer(found.refit(), basis), found.penalty)


def _network(validation: Validation) -> Candidate:
    """Its inputs are the context and the action, which gets more of their spread than all the context's features."""
    logged, some = validation.decisions.actions, validation.held[0].features
    spread = 1.5 * math.sqrt(max(some.var(0).sum(), 1))
    positions = (spread * (np.arange(CELLS)[:, None] - logged.mean()) / (logged.std() + 1)).astype(np.float32)

    def with_position(rows: Decisions) -> Decisions:
        features = np.hstack([rows.features, positions[rows.actions]])
        return _relabelled(replace(rows, features=features), np.zeros(len(rows), int), 1)

    found = NetworkSearch(validation.changed(with_position), _REWARD_NETWORK).sigmoid()

    def refit() -> Scorer:
        networks = tuple(found.refit() for _ in range(_NETWORKS))
        return CurveScorer(MeanScorer(networks, np.full(_NETWORKS, 1 / _NETWORKS)), positions)

    return replace(found, refit=refit)


def _logger(validation: Validation) -> Scorer:
    """A model of the logger's probability of each cell. It is fitted to groups of cells, and interpolated."""
    size = CELLS // _LOGGER_GROUPS
    grouped = validation.changed(lambda rows: _relabelled(rows, rows.actions // size, _LOGGER_GROUPS))
    *hidden, (weights, biases) = NetworkSearch(grouped, _LOGGER_NETWORK).loggers()[0].layers
    spreading = interpolation(size * np.arange(_LOGGER_GROUPS) + (size - 1) / 2)
    return NetworkScorer((*hidden, (weights @ spreading, biases @ spreading)), "softmax")


def _relabelled(rows: Decisions, actions: Ints, count: int) -> Decisions:
    return replace(rows, actions=actions, candidates=Candidates(count))
