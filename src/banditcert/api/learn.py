"""Learning a policy from a log, and certifying it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.api.arms import Arms
from banditcert.api.baselines import is_named
from banditcert.api.examination import Examination, Terms
from banditcert.api.guarding import guarded_fit
from banditcert.api.rankings import for_any_lists, require_rankable
from banditcert.api.saved import with_saved_spec
from banditcert.api.vetting import contexts_without
from banditcert.certification.checks.scan import Scan
from banditcert.certification.costs import Costs
from banditcert.certification.rankers import target_of
from banditcert.certification.reuse.hashes import fingerprint_of
from banditcert.certification.segments import described
from banditcert.certification.splits import held_out_share, split
from banditcert.certification.targets import FreeTarget, Target
from banditcert.core.arrays import Ints
from banditcert.core.certificate import LOGGER, Certificate
from banditcert.core.checks import require
from banditcert.core.devices import resolve_device
from banditcert.core.errors import InputError
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.learning.explanation import explain
from banditcert.learning.learner import Fitted, Learner, UnmetNeedError
from banditcert.learning.logger_model import fit_logger, kept_to_overlap, with_fitted_propensities
from banditcert.learning.methods import LEARNERS, is_objective, is_own, learner_class
from banditcert.learning.own_methods import check_fitted
from banditcert.learning.ranking import as_ranker, with_position
from banditcert.learning.rules.single import always
from banditcert.learning.spending import Spending
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.logs.subset import log_of_rows
from banditcert.serving.player import Player
from banditcert.serving.policy import Policy

FEWEST_ROWS = 10
_MOST_PRICED_ROWS, _MOST_PRICED_CELLS = 400_000, 20_000_000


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
            0.3, or 0.45 for ranked lists.
        prior: (K, d), the centre of a bound's prior, chosen without this log: usually the logger's own weights. The
            contexts must then be d numbers, which are only scaled to unit length, and no rows are spent on a prior.
        device: auto, cpu or cuda, for a method other than `auto`.
        options: epochs, batch_size, learning_rate, and the method's own, such as alpha or tau.

    Returns:
        The policy and its certificate. If the log fails a check, the certificate is withheld, and says why.

    Raises:
        InputError: an argument has a bad value, or the log is too small or lacks what the method needs.
        DivergenceError: training left the range of finite numbers.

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
    costs = {"action_costs": action_costs, "control": control, "treat_at_most": treat_at_most, "budget": budget}
    log = with_saved_spec(log, [baseline], is_learning=True)
    terms = Terms.checked(log, baseline, delta, seed, guardrails=guardrails, hidden_bias=hidden_bias, **costs)
    terms = replace(terms, independent_positions=bool(independent_positions))
    log = terms.hiding_outcomes(log)
    require(is_own(method) or method in LEARNERS, "method", method, f"one of {', '.join(LEARNERS)}, or module:Class")
    require(0 <= floor <= 1, "floor", floor, "from 0 to 1")
    held_out = held_out_share(log, held_out)
    if len(log) < FEWEST_ROWS:
        raise InputError(f"{log.records.table.name} has {len(log)} rows; learning needs at least {FEWEST_ROWS}.")
    resolve_device("cpu" if device == "auto" else device)
    named = {"depth": depth, "effort": effort, "model": model, "policy": policy, "prior": prior}
    options |= {name: value for name, value in named.items() if value is not None}
    learner = learner_class(method)(method, delta, device, **options)
    # One thread gives the same result on any number of cores, and calls side by side do not fight over the cores.
    with threadpool_limits(1):
        learned = _learn(log, method, learner, terms, float(floor), held_out)
    return Result(learned, learned.certificate)


def _learn(log: Log, method: str, learner: Learner, terms: Terms, floor: float, held_out: float) -> Policy:
    # A bound says nothing of another policy or outcome, so held-out rows certify any claim but that on the logger.
    is_bounded = (
        is_objective(method) and is_named(terms.baseline, LOGGER) and not (terms.guardrails or terms.hidden_bias)
    )
    trainer: Any = learner if is_bounded and not log.records.ranking else None
    bound_share = trainer and trainer.share_for_bound(log)
    rng = np.random.default_rng(terms.seed)
    early, certified = split(log.records, bound_share or held_out, rng)
    training = _training_data(log_of_rows(log, early), method, learner, terms, floor, rng)
    if log.spec.estimated and log.catalogue is None:
        training.logger = fit_logger(training, terms.seed)
        log = with_fitted_propensities(log, training, training.logger)
        training.log = log_of_rows(log, early)

    scan = Scan.of(EncodedLog(log, training.encoding), stream(terms.seed, "scan"))
    examination = for_any_lists(Examination.of(scan, terms, certified, early, baseline=terms.baseline))
    fingerprint = fingerprint_of(scan)
    del scan  # before the fit takes its memory
    training = with_position(training)

    if bound_share:
        fitted, posterior = trainer.fit_posterior(training, log_of_rows(log, certified), terms.seed)
        player = _player(training, fitted, floor)
        # A bound is about the policy as it was trained, which plays any of its actions in every row.
        target: Target = FreeTarget(player, log.action_ids)
        certificate = examination.certificate(target, method, training.notes, early, posterior)
    else:
        arms = Arms(examination, floor, training.is_playable)
        training, fitted = _heeding_guardrails(arms.for_learned, early, training, method, learner, floor)
        player = _player(training, fitted, floor)
        target = target_of(player, log)
        certificate = arms.for_learned.certificate(target, method, training.notes, early)
        certificate, arm = arms.best(certificate, lambda arm: _player(training, always(training, arm), floor))
        if arm is not None:
            fitted = replace(always(training, arm), trials=[each | {"chosen": False} for each in fitted.trials])
            player = _player(training, fitted, floor)
        certificate = arms.with_limits(certificate)

    description = (
        explain(player, training, terms.seed, fitted.rules, is_free=bool(bound_share))
        if learner.is_explained and not player.layout
        else {}
    )
    # A trial's score is that of its best item alone, which says little of a list.
    trials = [
        each | {"score": _in_own_units(training.log, None if player.layout else each["score"])}
        for each in fitted.trials
    ]
    certificate = described(certificate, trials=trials, rules_sql=fitted.rules_sql, **description)
    zeros_rule_out = log.spec.zeros_rule_out and target.is_restricted and not player.layout
    player = replace(player, spec=replace(log.spec.remembered(), zeros_rule_out=zeros_rule_out))
    return Policy(
        **{each.name: getattr(player, each.name) for each in fields(player)},
        fingerprint=fingerprint,
        certificate=certificate,
    )


def _player(training: TrainingData, fitted: Fitted, floor: float) -> Player:
    return as_ranker(training.player(fitted.scorer, replace(fitted.rule, floor=floor)), training.log)


def _heeding_guardrails(
    examination: Examination, rows: Ints, training: TrainingData, method: str, learner: Learner, floor: float
) -> tuple[TrainingData, Fitted]:
    """The same training `rows`, with rewards that allow for the harm that the guardrails limit, and the fit to them."""
    terms = examination.terms
    if not terms.guardrails or examination.vetted.fault:
        return training, _fit(method, learner, training, terms.seed)

    def fit(log: Log) -> tuple[TrainingData, Fitted]:
        part = _with_spending(replace(training, log=log, notes=list(training.notes)), terms.costs, floor)
        return part, _fit(method, learner, part, terms.seed)

    return guarded_fit(examination, rows, fit, lambda found: _player(*found, floor))


def _training_data(
    log: Log, method: str, learner: Learner, terms: Terms, floor: float, rng: np.random.Generator
) -> TrainingData:
    """`log` has the training rows alone. It is all that the learner is ever shown."""
    costs = terms.costs
    require_rankable(log, costs)
    log.context_columns = contexts_without(log, [terms.baseline])
    if costs.is_spending and not learner.handles_spending:
        advice = f"On this log, {' and '.join(_usable(log, costs))} can."
        raise UnmetNeedError(f"{method} cannot heed costs or caps. {advice}", "a log without costs or caps")
    if log.spec.action_range and method != "auto" and (is_objective(method) or not is_own(method)):
        raise UnmetNeedError(f"{method} needs separate actions. For a continuous one, use auto.", "separate actions")
    if need := learner.unmet_need(log):
        hint = " A distribution comes from columns p_<action> or from --shares." if "distribution" in need else ""
        advice = f"These methods work on this log: {', '.join(_usable(log, costs))}."
        raise UnmetNeedError(f"{method} needs {need}, which {log.records.table.name} lacks.{hint} {advice}", need)
    return _with_spending(TrainingData.of(log, rng, learner.takes_raw_contexts, learner.takes_sparse), costs, floor)


def _with_spending(training: TrainingData, costs: Costs, floor: float) -> TrainingData:
    log = training.log
    if costs.is_spending:
        step = -(-len(log) * log.records.places // _MOST_PRICED_CELLS)
        candidates = training.candidates(np.arange(0, len(log), step))
        training.spending = Spending.of(costs, training.action_ids, candidates, np.ptp(log.reward_range), floor)
    return training


def _usable(log: Log, costs: Costs) -> list[str]:
    """The built-in methods that take this log with these costs."""
    learners = [learner_class(method)(method, 0.05, "cpu") for method in LEARNERS]
    heeding = [each for each in learners if each.handles_spending or not costs.is_spending]
    return [each.method for each in heeding if not each.unmet_need(log)]


def _fit(method: str, learner: Learner, training: TrainingData, seed: int) -> Fitted:
    """Fit, and weigh the expected rewards against any costs and caps."""
    spending = None if learner.sets_own_prices else training.spending
    # A model's scores are more spread out in the rows that it was fitted to, so prices set there would miss a cap.
    pricing_log = training.set_aside() if spending and spending.caps else None
    fitted = learner.fit(training, seed)
    if is_own(method):
        check_fitted(method, fitted, training)
    fitted = kept_to_overlap(fitted, training)
    if spending is None:
        return fitted
    scorer = fitted.scorer
    if scorer.unit == "rank":
        raise InputError('Costs and caps need scores that are expected rewards: give the scorer unit="reward".')
    if pricing_log is None:
        return replace(fitted, rule=spending.uncapped_rule())
    sample = training.on(pricing_log).sample_for(scorer, _MOST_PRICED_ROWS, _MOST_PRICED_CELLS)
    rewards = scorer.as_rewards(scorer.candidate_scores(sample.features, sample.candidates))
    return replace(fitted, rule=spending.choice_rule(rewards, sample.candidates))


def _in_own_units(log: Log, score: float | None) -> float | None:
    return None if score is None else log.in_own_units(score)
