"""The learner behind every method that minimises an objective: the bounds, the principles and the corrections."""

from dataclasses import fields
from typing import Any

import numpy as np

from banditcert.bounds.base import Bound, Objective
from banditcert.certification.pac_bayes import Posterior
from banditcert.core.arrays import Floats
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.feedback import Feedback
from banditcert.learning.auto.learner import fit_linear_weights
from banditcert.learning.learner import Fitted, Learner
from banditcert.learning.methods import is_own, objective_class
from banditcert.learning.own_methods import check_objective
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train
from banditcert.learning.training_data import TrainingData
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.models.linear import LinearScorer
from banditcert.policies.choice import NOISY_FAMILIES, TRAINABLE_FAMILIES, ChoiceRule
from banditcert.policies.linear import LinearPolicy, unit_rows

PRIOR_SHARE = 0.25
# A fitted prior's best action leads the next by this many noise deviations, in the median context.
_PRIOR_LEAD = 2.5


class ObjectiveLearner(Learner):
    """Trains a linear policy on the objective that `method` names.

    Its options are `policy` and `prior`, as in `learn`, the fields of `Optimiser`, and those of the objective.
    """

    def __init__(
        self, method: str, delta: float, device: str, policy: str | None = None, prior: Any = None, **options: Any
    ) -> None:
        super().__init__(method, delta, device)
        self._kind, self._given_prior = objective_class(method), prior
        self.takes_raw_contexts = prior is not None
        self._family = policy or self._kind.default_family
        require(self._family in TRAINABLE_FAMILIES, "policy", self._family, " or ".join(TRAINABLE_FAMILIES))
        self._has_learning_rate = "learning_rate" in options
        self._optimiser = Optimiser(**{f.name: options.pop(f.name) for f in fields(Optimiser) if f.name in options})
        known = [field.name for field in fields(self._kind) if field.name not in ("rows", "delta")]
        if unknown := options.keys() - known:
            raise InputError(f"{method} has no option {min(unknown)!r}. It has {', '.join(known)}.")
        self._options = options
        if is_own(method):
            check_objective(method, self._kind, delta=delta, **options)
        self._objective(rows=1000)  # checks the options' values before any work is done

    def unmet_need(self, log: Log) -> str | None:
        if log.records.lists is not None or len(log.action_ids) > MAX_ACTIONS:
            return f"the same actions in every row, and at most {MAX_ACTIONS:,} of them"
        if self._kind.needs_distribution and not log.support.has_distribution:
            return "the logger's whole distribution"
        return None

    def share_for_bound(self, log: Log) -> float | None:
        """The share of the log that `fit_posterior` should train on. None if held-out rows must certify instead."""
        has_bound = issubclass(self._kind, Bound) and self._family in NOISY_FAMILIES
        # A bound needs independent rows, from a logger that does not adapt.
        if not has_bound or not log.records.are_plain_draws:
            return None
        return 1 - PRIOR_SHARE if self._given_prior is None else 1

    def fit(self, training: TrainingData, seed: int) -> Fitted:
        return _fitted(self._train(training, self._prior(training, seed), seed))

    def fit_posterior(self, training: TrainingData, certified: Log, seed: int) -> tuple[Fitted, Posterior]:
        """Fit the prior on the training rows, and the policy on the `certified` ones, which its bound allows for."""
        prior, bound = self._prior(training, seed), self._objective(len(certified))
        assert isinstance(bound, Bound)
        policy = self._train(training.on(certified), prior, seed)
        if is_own(self.method):
            training.notes.append(f"The limits are those of your own bound, {self.method}. They hold only if it does.")
        training.notes.append(
            "The certified rows also trained the policy: the limits allow for it, the estimate does not."
        )
        return _fitted(policy), Posterior(bound, policy, prior)

    def _train(self, training: TrainingData, prior: Floats, seed: int) -> LinearPolicy:
        if training.has_item_features:
            training.notes.append(f"{self.method} needs fixed actions, so it does not use the items' features.")
        decisions = training.decisions(self._kind.needs_distribution)
        features, feedback = unit_rows(decisions.features), Feedback.of(decisions)
        del decisions  # the unscaled features may be large
        (policy,) = train(
            features,
            [Fit(feedback, prior)],
            self._objective(len(training)),
            family=self._family,
            optimiser=self._optimiser_for(len(feedback)),
            seed=seed,
            device=self.device,
        )
        return policy

    def _objective(self, rows: int) -> Objective:
        return self._kind(rows=rows, delta=self.delta, **self._options)

    def _optimiser_for(self, rows: int) -> Optimiser:
        if self._has_learning_rate:
            return self._optimiser
        return Optimiser.suited_to(rows, self._optimiser.epochs, self._optimiser.batch_size, None)

    def _prior(self, training: TrainingData, seed: int) -> Floats:
        prior = np.asarray(_fit_prior(training, seed) if self._given_prior is None else self._given_prior, np.float32)
        shape = len(training.action_ids), training.encoding.width
        is_usable = prior.shape == shape and bool(np.isfinite(prior).all())
        require(is_usable, "prior", prior.shape, f"finite, of the shape {shape}")
        return prior


def _fitted(policy: LinearPolicy) -> Fitted:
    return Fitted(LinearScorer(policy.mean, unit_length=True), ChoiceRule(policy.family, policy.sigma))


def _fit_prior(training: TrainingData, seed: int) -> Floats:
    """A prior's mean, (K, d), for features of unit length: `auto`'s best linear model, scaled to be fairly sure."""
    mean, features = fit_linear_weights(training, seed), training.decisions(most=2000).features
    mean = mean - mean.mean(0)
    second, first = np.sort(features @ mean.T, 1)[:, -2:].T
    typical_lead = float(np.median(np.maximum(first - second, 0.05) / np.linalg.norm(features, axis=1)))
    return mean * (_PRIOR_LEAD / typical_lead)
