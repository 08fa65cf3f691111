"""From training rows to something that plays, under the terms of a call of `learn`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from banditcert.api.rankings import require_rankable
from banditcert.api.terms import Terms
from banditcert.api.vetting import contexts_without
from banditcert.core.errors import InputError
from banditcert.learning.learner import Fitted, Learner, UnmetNeedError
from banditcert.learning.logger_model import kept_to_overlap
from banditcert.learning.methods import LEARNERS, is_objective, is_own, learner_class
from banditcert.learning.own_methods import check_fitted
from banditcert.learning.ranking import as_ranker
from banditcert.learning.spending import Spending
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.serving.player import Player

_MOST_PRICED_ROWS, _MOST_PRICED_CELLS = 400_000, 20_000_000


class Fit(NamedTuple):
    """What a learner was shown, what it returned, and what plays by that."""

    training: TrainingData
    fitted: Fitted
    player: Player


@dataclass(frozen=True)
class Fitter:
    """A method's learner, with the costs and caps of the `terms`, and the `floor` of exploration."""

    method: str
    learner: Learner
    terms: Terms
    floor: float

    def training_data(self, log: Log, rng: np.random.Generator) -> TrainingData:
        """`log` has the training rows alone. It is all that the learner is ever shown."""
        require_rankable(log, self.terms.costs)
        log.context_columns = contexts_without(log, [self.terms.baseline])
        self._require_usable(log)
        return self._with_spending(
            TrainingData.of(log, rng, self.learner.takes_raw_contexts, self.learner.takes_sparse)
        )

    def fit_to_rewards(self, training: TrainingData, log: Log) -> Fit:
        """`log` has the same rows as the training data's, or some of them, and may have other rewards."""
        return self.fit(self._with_spending(replace(training, log=log, notes=list(training.notes))))

    def playing(self, training: TrainingData, fitted: Fitted) -> Fit:
        player = training.player(fitted.scorer, replace(fitted.rule, floor=self.floor))
        return Fit(training, fitted, as_ranker(player, training.log))

    def fit(self, training: TrainingData) -> Fit:
        """Fit, and weigh the expected rewards against any costs and caps."""
        learner = self.learner
        spending = None if learner.sets_own_prices else training.spending
        # A model's scores are more spread out in the rows that it was fitted to, so prices set there would miss a cap.
        pricing_log = training.set_aside() if spending and spending.caps else None
        fitted = learner.fit(training, self.terms.seed)
        if is_own(self.method):
            check_fitted(self.method, fitted, training)
        fitted = kept_to_overlap(fitted, training)
        if spending is None:
            return self.playing(training, fitted)
        scorer = fitted.scorer
        if scorer.unit == "rank":
            raise InputError('Costs and caps need scores that are expected rewards: give the scorer unit="reward".')
        if pricing_log is None:
            return self.playing(training, replace(fitted, rule=spending.uncapped_rule()))
        sample = training.on(pricing_log).sample_for(scorer, _MOST_PRICED_ROWS, _MOST_PRICED_CELLS)
        rewards = scorer.as_rewards(scorer.candidate_scores(sample.features, sample.candidates))
        return self.playing(training, replace(fitted, rule=spending.choice_rule(rewards, sample.candidates)))

    def _with_spending(self, training: TrainingData) -> TrainingData:
        log, costs = training.log, self.terms.costs
        if costs.is_spending:
            step = -(-len(log) * log.records.places // _MOST_PRICED_CELLS)
            candidates = training.candidates(np.arange(0, len(log), step))
            training.spending = Spending.of(
                costs, training.action_ids, candidates, np.ptp(log.reward_range), self.floor
            )
        return training

    def _require_usable(self, log: Log) -> None:
        method = self.method
        if self.terms.costs.is_spending and not self.learner.handles_spending:
            advice = f"On this log, {' and '.join(self._usable(log))} can."
            raise UnmetNeedError(f"{method} cannot heed costs or caps. {advice}", "a log without costs or caps")
        if log.spec.action_range and method != "auto" and (is_objective(method) or not is_own(method)):
            raise UnmetNeedError(
                f"{method} needs separate actions. For a continuous one, use auto.", "separate actions"
            )
        if need := self.learner.unmet_need(log):
            hint = " A distribution comes from columns p_<action> or from --shares." if "distribution" in need else ""
            advice = f"These methods work on this log: {', '.join(self._usable(log))}."
            raise UnmetNeedError(f"{method} needs {need}, which {log.records.table.name} lacks.{hint} {advice}", need)

    def _usable(self, log: Log) -> list[str]:
        """The built-in methods that take this log with these costs."""
        learners = [learner_class(method)(method, 0.05, "cpu") for method in LEARNERS]
        heeding = [each for each in learners if each.handles_spending or not self.terms.costs.is_spending]
        return [each.method for each in heeding if not each.unmet_need(log)]
