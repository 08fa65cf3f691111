"""Learning a policy from a log, and certifying it."""

from dataclasses import asdict, dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.bounds.base import Bound, require
from banditcert.certificate import Certificate
from banditcert.devices import resolve_device
from banditcert.errors import InputError
from banditcert.feedback import Feedback
from banditcert.learning.auto import fit_auto
from banditcert.learning.methods import METHODS
from banditcert.learning.pac_bayes import PacBayesLimits
from banditcert.learning.splits import split, thinned
from banditcert.learning.tally import Tally
from banditcert.learning.verdict import issue_certificate
from banditcert.logs.log import Log
from banditcert.logs.survey import fit_encoding
from banditcert.policies.linear import LinearPolicy, unit_rows
from banditcert.progress import progress
from banditcert.serving.fingerprint import Fingerprint
from banditcert.serving.model import Model
from banditcert.serving.policy import Policy, with_floor

if TYPE_CHECKING:
    from banditcert.learning.recipe import Recipe

FEWEST_ROWS = 10
PRIOR_SHARE = 0.25
# A fit sees a random sample of a log that is larger than this. Certificates use every row of their part.
MOST_TRAINING_ROWS, MOST_TRAINING_CELLS = 2_000_000, 200_000_000


@dataclass(frozen=True)
class Result:
    policy: Policy
    certificate: Certificate


def learn(
    log: Log,
    method: str = "auto",
    *,
    policy: str | None = None,
    delta: float = 0.05,
    seed: int = 0,
    floor: float = 0.01,
    held_out: float = 0.3,
    prior: Any = None,
    device: str = "auto",
    **options: Any,
) -> Result:
    """Learn a policy, and certify it as it will be shipped.

    Args:
        method: `auto`, or any of docs/methods.md.
        policy: gaussian, mixed-logit or softmax, for a method other than `auto`.
        delta: the chance that any one limit is wrong.
        floor: the share of the policy's play that is spread evenly over its actions.
        held_out: the share of the log that certifies the policy, unless its method's own bound does.
        prior: (K, d), the centre of a bound's prior, chosen without this log: usually the logger's own weights. The
            contexts must then be d numbers, which are only scaled to unit length, and no rows are spent on a prior.
        device: auto, cpu or cuda, for a method other than `auto`.
        options: epochs, batch_size, learning_rate, and the method's own, such as alpha or tau.
    """
    check_common(log, delta, seed)
    require(method in ("auto", *METHODS), "method", method, f"one of auto, {', '.join(METHODS)}")
    require(0 <= floor <= 1, "floor", floor, "from 0 to 1")
    require(0 < held_out < 1, "held_out", held_out, "between 0 and 1")
    if len(log) < FEWEST_ROWS:
        raise InputError(f"{log.records.table.name} has {len(log)} rows; learning needs at least {FEWEST_ROWS}.")
    resolve_device("cpu" if device == "auto" else device)
    if method == "auto":
        if given := [*options, *(name for name, value in (("policy", policy), ("prior", prior)) if value is not None)]:
            raise InputError(f"auto makes its own choices, so it takes no {given[0]}. Name a method to set it.")
        return _learn_auto(_Learning(log, held_out, seed, floor), delta)
    from banditcert.learning.recipe import Recipe  # numba is slow to import, and auto does without it

    recipe = Recipe.checked(log, method, policy, delta, device, **options)
    # A bound needs independent rows, from a logger that does not adapt.
    by_bound = recipe.certifies_itself and log.records.groups is None and log.records.times is None
    later_share = held_out if not by_bound else 1 - PRIOR_SHARE if prior is None else 1
    return _learn_by_recipe(_Learning(log, later_share, seed, floor, prior is not None), recipe, prior, by_bound)


def check_common(log: Log, delta: float, seed: int) -> None:
    if not isinstance(log, Log):
        raise InputError(f"The log must come from bc.Log or bc.read_log, not be a {type(log).__name__}.")
    require(0 < delta < 1, "delta", delta, "between 0 and 1")
    require(isinstance(seed, Integral) and seed >= 0, "seed", seed, "a whole number, at least 0")


class _Learning:
    """A log in two parts. The first alone decides the encoding and the actions; the second certifies."""

    def __init__(self, log: Log, later_share: float, seed: int, floor: float, as_given: bool = False) -> None:
        self.log, self.seed, self.floor, self.rng = log, int(seed), float(floor), np.random.default_rng(seed)
        records, everything = log.records, np.arange(len(log))
        parts: tuple[Ints, Ints] = (
            (everything, everything) if later_share == 1 else split(records, later_share, self.rng)
        )
        self.first, self.second = parts
        self.encoding, self.notes = fit_encoding(log.context_columns, self.first, as_given)
        known = np.bincount(records.actions[self.first], minlength=len(log.action_ids)) > 0
        known |= records.actions_declared or as_given
        self.actions = tuple(action for action, is_known in zip(log.action_ids, known, strict=True) if is_known)
        if len(self.actions) < 2:
            raise InputError(
                f"{records.table.name} has one action in its training rows, so there is nothing to choose."
            )
        if not known.all():
            self.notes.append(f"The policy leaves out {(~known).sum()} rare actions that no training row took.")
        self._columns = np.where(known, known.cumsum() - 1, -1)

    def feedback(self, rows: Ints, distribution: Floats | None = None) -> Feedback:
        """With the policy's own action indices. One that it lacks is -1, and may earn it nothing."""
        logged = self.log.feedback(rows, distribution)
        return replace(logged, actions=self._columns[logged.actions])

    def load(self, rows: Ints, with_distribution: bool = False) -> tuple[Floats, Feedback, Ints | None]:
        """Features, feedback and groups to fit on."""
        records, rows = self.log.records, rows[self._columns[self.log.records.actions[rows]] >= 0]
        width = self.encoding.width + 8 * len(self.actions) * with_distribution
        rows = thinned(rows, min(MOST_TRAINING_ROWS, MOST_TRAINING_CELLS // width), self.rng)
        distribution = records.distributions(rows)(len(rows)) if with_distribution else None
        features = self.encoding.matrix(self.log.context_columns.table, rows)
        return features, self.feedback(rows, distribution), None if records.groups is None else records.groups[rows]

    def certify(
        self, model: Model, prints: Fingerprint, bound: PacBayesLimits | None, dense: bool, **facts: Any
    ) -> Result:
        """The one pass over the second part. `dense` reads the logger's whole distribution for the bound."""
        tally = Tally(self.log, len(self.second))
        distributions = self.log.records.distributions(self.second)
        batches = self.encoding.batches(self.log.context_columns.table, self.second, model.widest)
        for rows, features in progress(batches, "certifying"):
            feedback = self.feedback(rows, distributions(len(rows)) if dense else None)
            probabilities = model.probabilities(features)
            if bound is not None:
                # The column of zeros is for the actions that the policy lacks.
                bound.add(probabilities if dense else np.pad(probabilities, ((0, 0), (0, 1))), feedback)
            shipped = with_floor(probabilities, self.floor)
            tally.add(rows, shipped[np.arange(len(rows)), feedback.actions] * (feedback.actions >= 0))
            tally.add_played(shipped)
        certificate = issue_certificate(
            tally,
            None if bound is None else bound.limits(self.floor),
            certified_by="betting" if bound is None else "pac-bayes",
            actions=self.actions,
            notes=self.notes,
            **facts,
        )
        return Result(Policy(self.actions, self.encoding, model, self.floor, prints, certificate), certificate)


def _learn_auto(learning: _Learning, delta: float) -> Result:
    features, feedback, groups = learning.load(learning.first)
    prints = Fingerprint.of(learning.log, features, feedback)
    fit = fit_auto(features, feedback, len(learning.actions), learning.seed, groups)
    del features
    model = Model(fit.policy)
    if fit.proxy is not None:
        # Folding the projection into the weights saves serving a product with it.
        folded = LinearPolicy(fit.policy.family, fit.policy.mean @ fit.proxy.projection.T.astype(np.float64))
        model = Model(folded, kernel=fit.proxy.kernel, landmarks=fit.proxy.landmarks)
    trials = [asdict(trial) | {"score": learning.log.in_own_units(trial.score)} for trial in fit.trials]
    return learning.certify(model, prints, None, False, method="auto", delta=delta, trials=trials)


def _learn_by_recipe(learning: _Learning, recipe: "Recipe", prior: Any, by_bound: bool) -> Result:
    from banditcert.learning.recipe import fit_prior

    shape = len(learning.actions), learning.encoding.width
    if prior is None:
        features, feedback, groups = learning.load(learning.first)
        prior = fit_prior(unit_rows(features), feedback, shape[0], learning.seed, groups)
    prior = np.asarray(prior, np.float32)
    require(prior.shape == shape and np.isfinite(prior).all(), "prior", prior.shape, f"finite, of the shape {shape}")
    rows = learning.second if by_bound else learning.first
    features, feedback, _ = learning.load(rows, recipe.needs_distribution)
    prints = Fingerprint.of(learning.log, features, feedback)
    features = unit_rows(features)
    linear = recipe.fit(features, feedback, prior, len(rows), learning.seed)
    del features
    objective, bound = recipe.objective(len(rows)), None
    if by_bound and isinstance(objective, Bound):
        bound = PacBayesLimits(objective, linear, prior)
        learning.notes.append(
            "The certified rows also trained the policy: the limits allow for it, the estimate does not."
        )
    dense = by_bound and recipe.needs_distribution
    return learning.certify(
        Model(linear, unit_length=True), prints, bound, dense, method=recipe.method, delta=recipe.delta
    )
