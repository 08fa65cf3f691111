"""Learning a policy from a log, and certifying it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.api.arms import Arms
from banditcert.api.baselines import is_named
from banditcert.api.examination import Examination
from banditcert.api.fitting import Fit, Fitter
from banditcert.api.guarding import guarded_fit
from banditcert.api.origins import Trained
from banditcert.api.rankings import for_any_lists
from banditcert.api.terms import log_and_terms
from banditcert.certification.checks.scan import Scan
from banditcert.certification.rankers import target_of
from banditcert.certification.reuse.hashes import fingerprint_of
from banditcert.certification.segments import described
from banditcert.certification.splits import held_out_share, split
from banditcert.certification.targets import FreeTarget
from banditcert.core.arrays import Ints
from banditcert.core.certificate import LOGGER, Certificate
from banditcert.core.checks import require
from banditcert.core.devices import resolve_device
from banditcert.core.errors import InputError
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.survey import with_stray_words
from banditcert.learning.explanation import explain
from banditcert.learning.logger_model import fit_logger, with_fitted_propensities
from banditcert.learning.methods import LEARNERS, is_objective, is_own, learner_class
from banditcert.learning.ranking import with_position
from banditcert.learning.rules.single import always
from banditcert.learning.training_data import TrainingData
from banditcert.logs.ids import ActionId
from banditcert.logs.log import Log
from banditcert.logs.subset import log_of_rows
from banditcert.serving.policy import Policy

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Result:
    """What `learn` returns.

    Attributes:
        policy: the learned policy, ready to `act` or to `save`.
        certificate: what the log guarantees of it. `print` gives it in words.
    """

    policy: Policy
    certificate: Certificate

    def _repr_html_(self) -> str:
        return self.certificate._repr_html_()

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self.certificate))


def learn(
    log: Log,
    method: str = "auto",
    *,
    baseline: Any = None,
    guardrails: Sequence[str] | None = None,
    hidden_bias: float | None = None,
    trained_on: Any = None,
    independent_positions: bool = False,
    action_costs: Mapping[Any, float] | None = None,
    control: Any = None,
    treat_at_most: float | None = None,
    budget: float | None = None,
    depth: int | None = None,
    effort: str | None = None,
    model: Any = None,
    policy: str | None = None,
    delta: float = 0.05,
    seed: int = 0,
    floor: float = 0.01,
    held_out: float | None = None,
    prior: Any = None,
    raw_contexts: bool = False,
    device: str = "auto",
    **options: Any,
) -> Result:
    """Learn a policy from part of a log, and certify it on the rest.

    Args:
        log: from `read_log` or `Log`.
        method: `auto`; `rules`, a small decision tree; any of docs/methods.md; or `my_module:MyBound`, a bound or
            a learner of your own, as in docs/own-methods.md.
        baseline: what the improvement and the verdict are against: "logger"; "best-action", the single action that
            does best on the training rows; or a policy in any form that `evaluate` takes. By default it is the
            `control` if there is one, and otherwise the logger.
        guardrails: how far other outcomes may change from the baseline's, as in "unsubscribed <= 0.01",
            "bought >= -0.005 by region" or "refunds <= 0.2 in 0 to 500". The policy is learned to keep within them,
            and is "better" only if all are certified.
        hidden_bias: for estimated propensities, the largest factor by which unrecorded causes may have changed the odds
            of an action. The limits allow for it. Without it, a win is only "conditional".
        trained_on: what a baseline of your own was trained on, as in `evaluate`. A fitted model needs it.
        independent_positions: for ranked lists, declare that an item's reward does not depend on its neighbours.
            Otherwise the verdict is at best "conditional", unless whole lists can be compared.
        action_costs: by action, in the reward's units. Every figure is then net of them.
        control: the action that counts as no treatment. Each other action is then certified too, on every row, and
            is returned if giving it to everyone is certified to gain most.
        treat_at_most: a cap on the share of decisions that get any other, the floor included.
        budget: a cap on the mean cost of a decision, the floor included.
        depth: for `rules`, the most questions asked of a context: 2 by default, and at most 4.
        effort: "default" or "fast", for `auto`.
        model: for `auto`, a scikit-learn regressor or classifier to use as the reward model.
        policy: gaussian, mixed-logit or softmax, for a method other than `auto`.
        delta: the chance that any one limit is wrong.
        seed: decides the split of the log and every other random choice.
        floor: the share of the policy's play that is spread evenly over its actions, so that it keeps exploring.
        held_out: the share of the log that certifies the policy, unless its method's own bound does. By default it is
            0.3, or 0.45 for ranked lists. In a large log it is a share of the sample, and all the rest certifies too.
        prior: (K, d), the centre of a bound's prior, chosen without this log: usually the logger's own weights. The
            contexts must then be d numbers, which are only scaled to unit length, and no rows are spent on a prior.
        raw_contexts: hand a learner of your own the contexts as they are: numbers, with no scaling and no intercept.
        device: cuda trains a method other than `auto` on a GPU. Both cpu and auto are the CPU.
        options: epochs, batch_size, learning_rate, and the method's own, such as alpha or tau.

    Returns:
        The policy and its certificate. If the log fails a check, the certificate is withheld, and says why.

    Raises:
        InputError: an argument has a bad value, or the log is too small or lacks what the method needs.
        DivergenceError: the learning rate is about 16 or more, or training left the range of finite numbers.

    Example:
        >>> import banditcert as bc
        >>> rng = np.random.default_rng(0)
        >>> age, action = rng.uniform(18, 70, 2000), rng.integers(2, size=2000)
        >>> result = bc.learn(bc.Log(age, action, rewards=action == (age > 40), propensities=np.full(2000, 0.5)))
        >>> result.certificate.verdict
        'better'
        >>> result.policy.probabilities([[20], [60]]).argmax(1)
        array([0, 1])
    """
    log, terms = log_and_terms(
        log,
        policies=[],
        baseline=baseline,
        guardrails=guardrails,
        hidden_bias=hidden_bias,
        independent_positions=independent_positions,
        action_costs=action_costs,
        control=control,
        treat_at_most=treat_at_most,
        budget=budget,
        delta=delta,
        seed=seed,
    )
    require(is_own(method) or method in LEARNERS, "method", method, f"one of {', '.join(LEARNERS)}, or module:Class")
    require(0 <= floor <= 1, "floor", floor, "from 0 to 1")
    held_out = held_out_share(log, held_out)
    if len(log) < FEWEST_ROWS:
        raise InputError(f"{log.records.table.name} has {len(log)} rows; learning needs at least {FEWEST_ROWS}.")
    resolve_device("cpu" if device == "auto" else device)
    named = {"depth": depth, "effort": effort, "model": model, "policy": policy, "prior": prior}
    options |= {name: value for name, value in named.items() if value is not None}
    learner = learner_class(method)(method, delta, device, **options)
    require(is_own(method) or not raw_contexts, "raw_contexts", raw_contexts, "used only with a method of your own")
    learner.takes_raw_contexts |= raw_contexts
    origin = Trained.declared(terms.baseline, trained_on)
    # One thread gives the same result on any number of cores, and calls side by side do not fight over the cores.
    with threadpool_limits(1):
        learned = _learn(log, Fitter(method, learner, terms, float(floor)), origin, held_out)
    return Result(learned, learned.certificate)


def _learn(log: Log, fitter: Fitter, baseline: Trained, held_out: float) -> Policy:
    terms, bound_share = fitter.terms, _share_for_bound(log, fitter)
    rng = np.random.default_rng(terms.seed)
    early, certified = split(log.records, bound_share or held_out, rng)
    training = fitter.training_data(log_of_rows(log, early), rng)
    training.encoding, notes = with_stray_words(training.encoding, log.context_columns.table)
    training.notes += notes
    if log.spec.estimated and log.catalogue is None:
        training.logger = fit_logger(training, terms.seed)
        log = with_fitted_propensities(log, training, training.logger)
        training.log = log_of_rows(log, early)

    scan = Scan.of(EncodedLog(log, training.encoding), stream(terms.seed, "scan"))
    examination = for_any_lists(Examination.of(scan, terms, certified, early, baseline=baseline))
    fingerprint = fingerprint_of(scan)
    del scan  # before the fit takes its memory

    if bound_share:
        fit, certificate = _by_bound(fitter, training, early, examination, log_of_rows(log, certified))
    else:
        fit, certificate = _by_held_out_rows(fitter, with_position(training), early, examination)
    certificate = described(certificate, **_description(fit, fitter, is_free=bool(bound_share)))
    # Neither a bound's policy nor a ranker keeps to the logger's zeros.
    zeros_rule_out = log.spec.zeros_rule_out and not (bound_share or fit.player.layout)
    player = replace(fit.player, spec=replace(log.spec.remembered(), zeros_rule_out=zeros_rule_out))
    parts = {each.name: getattr(player, each.name) for each in fields(player)}
    return Policy(**parts, fingerprint=fingerprint, certificate=certificate)


def _share_for_bound(log: Log, fitter: Fitter) -> float | None:
    """The share of the rows that train and certify by the method's own bound, or None if held-out rows must certify.

    A bound says nothing of another policy, another outcome or a hidden cause.
    """
    trainer: Any = fitter.learner
    terms = fitter.terms
    claims_more = terms.guardrails or terms.hidden_bias or log.records.ranking or not is_named(terms.baseline, LOGGER)
    return trainer.share_for_bound(log) if is_objective(fitter.method) and not claims_more else None


def _by_bound(
    fitter: Fitter, training: TrainingData, rows: Ints, examination: Examination, certified: Log
) -> tuple[Fit, Certificate]:
    trainer: Any = fitter.learner
    fitted, posterior = trainer.fit_posterior(training, certified, fitter.terms.seed)
    fit = fitter.playing(training, fitted)
    # A bound is about the policy as it was trained, which plays any of its actions in every row.
    target = FreeTarget(fit.player, certified.action_ids)
    return fit, examination.certificate(target, fitter.method, training.notes, rows, posterior)


def _by_held_out_rows(
    fitter: Fitter, training: TrainingData, rows: Ints, examination: Examination
) -> tuple[Fit, Certificate]:
    """The policy that is learned from these `rows` of the log, or else a fixed arm that is certified to gain more."""
    arms = Arms(examination, fitter.floor, training.is_playable)
    learned = guarded_fit(fitter, training, rows, arms.for_learned)
    target = target_of(learned.player, examination.gross)
    certificate = arms.for_learned.certificate(target, fitter.method, learned.training.notes, rows)

    def giving(arm: ActionId) -> Fit:
        trials = [each | {"chosen": False} for each in learned.fitted.trials]
        return fitter.playing(learned.training, replace(always(learned.training, arm), trials=trials))

    certificate, arm = arms.best(certificate, lambda arm: giving(arm).player)
    return learned if arm is None else giving(arm), arms.with_limits(certificate)


def _description(fit: Fit, fitter: Fitter, is_free: bool) -> dict[str, Any]:
    """The fields of a certificate that tell of the policy itself, and of the models that were tried."""
    training, fitted, player = fit
    trials = []
    for trial in fitted.trials:
        # A model's score is that of its best item alone, which says little of a list.
        has_score = trial["score"] is not None and not player.layout
        trials.append(trial | {"score": training.log.in_own_units(trial["score"]) if has_score else None})
    description: dict[str, Any] = {"trials": trials, "rules_sql": fitted.rules_sql}
    if fitter.learner.is_explained and not player.layout:
        description |= explain(player, training, fitter.terms.seed, fitted.rules, is_free)
    return description
