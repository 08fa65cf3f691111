"""`auto` as a method of `learn`, and its models on their own for the other learners."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.learning.auto.choice import Judge, covered_candidates, is_logger_informed
from banditcert.learning.auto.curves import fit_curves
from banditcert.learning.auto.linear import blends, reward_model
from banditcert.learning.auto.lineup import EFFORTS, Lineup
from banditcert.learning.auto.own_model import OwnModel
from banditcert.learning.auto.validation import Candidate, Validation
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.training_data import TrainingData
from banditcert.models.linear import LinearScorer
from banditcert.models.scorer import Scorer
from banditcert.models.sparse import SubsetScorer


class AutoLearner(Learner):
    """Tries several models, and keeps the one that does best on validation rows.

    Args:
        effort: "default", or "fast", which tries fewer and smaller models.
        model: a scikit-learn regressor or classifier, to use as the reward model in place of them all.
    """

    takes_sparse = True
    handles_spending = True

    def __init__(
        self, method: str, delta: float, device: str, effort: str = "default", model: Any = None, **options: Any
    ) -> None:
        super().__init__(method, delta, device, **options)
        require(isinstance(effort, str) and effort in EFFORTS, "effort", effort, " or ".join(map(repr, EFFORTS)))
        self._effort, self.is_explained = EFFORTS[effort], effort != "fast"
        self._model = None if model is None else OwnModel(model)

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        if training.log.spec.action_range:
            if self._model is not None:
                raise InputError("model= needs separate actions. For a continuous one, leave it out.")
            return fit_curves(training, seed, self._effort, self.delta)
        if self._model is not None:
            return Fitted(self._model.fit(training, seed))
        lineup, spending = Lineup(training, seed, self._effort), training.spending
        candidates = lineup.candidates(caution=1 if spending is None else 0)
        judge = Judge(lineup.validation, candidates)
        # A validation row does not say what else it offered, so a policy's value is known only for fixed actions.
        has_values = spending is None and not lineup.validation.has_items and training.log.records.lists is None
        if lineup.validation.has_items or (spending is not None and spending.caps is None):
            winner = judge.best_model(candidates)
        elif spending is not None:  # under a cap someone must be left out, and a weak ranking is as good as a lottery
            winner = judge.best_model(candidates[1:] or candidates)
        else:
            winner = judge.best_policy(candidates)
        if has_values:
            winner, challengers = _challenged(winner, candidates, lineup, judge, training.log.records.has_zeros)
            candidates += challengers
        features = "context and item" if lineup.validation.has_items else "context"
        trials = [
            {
                "learner": each.name,
                "features": "none" if each.name == "best-action" else features,
                "penalty": each.penalty,
                "score": judge.value(each) if has_values else None,
                "chosen": each is winner,
            }
            for each in candidates
        ]
        return Fitted(winner.refit(), trials=trials)


def _challenged(
    winner: Candidate, candidates: list[Candidate], lineup: Lineup, judge: Judge, has_zeros: bool
) -> tuple[Candidate, list[Candidate]]:
    """The winner once the policies' values count too, and the further candidates that were fitted to challenge it."""
    single = candidates[0]
    if winner is single:
        winner = judge.best_earner(candidates)
    if winner is not single:
        covered = covered_candidates(lineup, judge, winner, has_zeros)
        return judge.best_value([winner, *covered]), covered
    has_contexts = len(candidates) > 1
    if has_contexts and is_logger_informed(lineup.validation.rows):
        imitation = lineup.imitation()
        return judge.imitation_or_single(imitation, single), [imitation]
    return single, []


def fit_reward_model(training: TrainingData, seed: int, effort: str) -> Scorer:
    """A model of the expected rewards, for a learner that explores and refits again and again.

    Its network is always the quick one. A weak guess at the best action is what such a learner should try next, so it
    gets the most accurate model, however slight the lead.
    """
    lineup = Lineup(training, seed, replace(EFFORTS[effort], networks=EFFORTS["fast"].networks))
    return min(lineup.candidates(caution=0), key=lineup.validation.error).refit()


def fit_linear_weights(training: TrainingData, seed: int) -> Floats:
    """The (K, d) weights of a linear policy for dense features: the blend if there is one, or the reward model."""
    validation = Validation(training.decisions(with_counts=True), np.random.default_rng(seed))
    cells = EFFORTS["fast"].linear_cells
    model = reward_model(validation, cells)
    has_every_feature = isinstance(model.scorers[0], LinearScorer)
    blend = blends(validation, model, cells) if has_every_feature else []
    scorer = blend[0].refit() if blend else model.refit()
    columns, scorer = (scorer.columns, scorer.inner) if isinstance(scorer, SubsetScorer) else (slice(None), scorer)
    assert isinstance(scorer, LinearScorer)
    weights = np.zeros((len(training.action_ids), training.encoding.width))
    weights[:, columns] = scorer.weights
    return weights
