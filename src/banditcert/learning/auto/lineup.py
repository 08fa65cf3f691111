"""Which candidates each effort tries, and how much work each may do. Work is counted, never timed."""

import numpy as np

from banditcert.learning.auto.candidate import Candidate, ModelCandidate
from banditcert.learning.auto.choice import most_accurate
from banditcert.learning.auto.family import LEARNERS
from banditcert.learning.auto.judge import Judge
from banditcert.learning.auto.linear_candidates import linear_candidates
from banditcert.learning.auto.network_candidate import NetworkSearch
from banditcert.learning.auto.single_action import single_action
from banditcert.learning.auto.space import gaussian_proxy
from banditcert.learning.auto.validation import Validation
from banditcert.learning.training_data import TrainingData
from banditcert.models.columns import Columns
from banditcert.models.covered import CoveredScorer, covered
from banditcert.models.mean import MeanScorer

_LINEAR_CELLS, _KERNEL_CELLS, _FAST_LINEAR_CELLS = 26_000_000, 10_000_000, 2_000_000
_MOST_LANDMARKS = 400
# The work that a log of up to _ORDINARY_ROWS gets. It grows with the square of the rows, up to _MOST_SCALE times this.
_NETWORK_WORK, _TREE_WORK = 8.5e9, 2.2e8
_ORDINARY_ROWS, _MOST_SCALE = 17_500, 6
# For each row, the quick network gets this work, or that of so many passes of a linear model if that is more.
_FAST_NETWORK_WORK, _FAST_LINEAR_PASSES = 26_000, 10
# Scoring takes time in proportion to trees × rows, so a very large log gets fewer trees.
_MOST_TREES, _FEWEST_TREES, _MOST_TREE_ROWS = 1400, 400, 2e9
# A kernel seldom catches up with a network that beats the linear model by this many standard errors.
_DECISIVE = 5
# A covered candidate counts half the reward of an action whose propensity is this share of 1/(the cap on weights).
_RARE = 0.3
_TREE_SHARES = (0.25, 0.5, 0.75)


def default_candidates(validation: Validation, training: TrainingData) -> list[Candidate]:
    """From the simplest to the most complex."""
    features, columns = validation.decisions.features, Columns.of(training.encoding)
    simple: list[Candidate] = [single_action(validation)]
    if not len(columns):
        return simple
    simple += linear_candidates(validation, None, LEARNERS, _LINEAR_CELLS)
    linear = most_accurate(validation, simple).predictions
    scale = _scale(validation)
    networks = NetworkSearch(validation, scale * _NETWORK_WORK)
    network = networks.thorough(linear)
    if validation.lead(network.predictions, linear) < _DECISIVE:
        proxy = gaussian_proxy(features, np.arange(len(features)), _MOST_LANDMARKS, validation.rng)
        if proxy is not None:
            simple += linear_candidates(validation, proxy, LEARNERS, _KERNEL_CELLS, rival=linear)
    trees = _trees(validation, training, columns, scale * _TREE_WORK)
    flexible = [network] if trees is None else [network, trees, _mean(validation, network, trees)]
    return [*simple, *flexible, *_covered(validation, most_accurate(validation, flexible), networks)]


def fast_candidates(validation: Validation, training: TrainingData) -> list[Candidate]:
    """From the simplest to the most complex."""
    single = single_action(validation)
    if not len(Columns.of(training.encoding)):
        return [single]
    simple = [single, *linear_candidates(validation, None, LEARNERS[:1], _FAST_LINEAR_CELLS)]
    networks = _fast_networks(validation)
    network = networks.quick()
    return [*simple, network, *_covered(validation, network, networks)]


def flexible_models(validation: Validation, training: TrainingData, with_trees: bool) -> list[ModelCandidate]:
    """The quick network; and if trees are wanted and can be grown, those and the mean of the two."""
    network, columns = _fast_networks(validation).quick(), Columns.of(training.encoding)
    trees = _trees(validation, training, columns, _scale(validation) * _TREE_WORK) if with_trees else None
    return [network] if trees is None else [network, trees, _mean(validation, network, trees)]


def _scale(validation: Validation) -> float:
    return float(np.clip((validation.useful_rows / _ORDINARY_ROWS) ** 2, 1, _MOST_SCALE))


def _fast_networks(validation: Validation) -> NetworkSearch:
    linear_weights = validation.decisions.features.shape[1] * validation.decisions.action_count
    work_a_row = max(_FAST_NETWORK_WORK, _FAST_LINEAR_PASSES * linear_weights)
    return NetworkSearch(validation, min(_NETWORK_WORK, work_a_row * validation.useful_rows))


def _trees(validation: Validation, training: TrainingData, columns: Columns, work: float) -> ModelCandidate | None:
    try:
        from banditcert.learning.auto.tree_candidate import tree_candidate
    except (ImportError, OSError) as error:  # OSError: its compiled library, or the OpenMP that it needs, is missing
        training.notes.append(
            f"Boosted trees were not tried, because LightGBM could not be loaded ({error}). "
            "On macOS it needs `brew install libomp`."
        )
        return None
    most_trees = int(np.clip(_MOST_TREE_ROWS / len(training), _FEWEST_TREES, _MOST_TREES))
    return tree_candidate(validation, columns, most_trees, work)


def _mean(validation: Validation, network: ModelCandidate, trees: ModelCandidate) -> ModelCandidate:
    mixtures = {share: (1 - share) * network.predictions + share * trees.predictions for share in _TREE_SHARES}
    share = min(mixtures, key=lambda share: validation.error(mixtures[share]))
    shares = np.array([1 - share, share])

    def refit() -> MeanScorer:
        return MeanScorer((network.refit(), trees.refit()), shares)

    return ModelCandidate("network+trees", "plain", None, mixtures[share].argmax(1), refit, mixtures[share])


def _covered(validation: Validation, model: ModelCandidate, networks: NetworkSearch) -> list[Candidate]:
    """If the model plays what the logger hardly does, a version of it that keeps to what can be certified."""
    if Judge(validation.rows, model.predictions.T).coverage(model.choices) == 1:
        return []
    loggers, rare = networks.logger(), _RARE / validation.rows.weight_cap()
    choices = covered(model.predictions, validation.predictions([each.scores for each in loggers]), rare).argmax(1)

    def refit() -> CoveredScorer:
        return CoveredScorer(model.refit(), loggers[0], rare)

    return [Candidate(f"{model.learner}, covered", "plain", None, choices, refit)]
