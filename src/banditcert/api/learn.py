"""Learning a policy from a log, and certifying it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.api.arguments import check_common
from banditcert.api.baselines import default_baseline, is_named, resolve_baseline
from banditcert.api.saved import learned_target
from banditcert.api.vetting import vet
from banditcert.certification.certify import Comparison
from banditcert.certification.checks.scan import Scan
from banditcert.certification.costs import Costs
from banditcert.certification.exploration import favour_exploration
from banditcert.certification.findings import Findings
from banditcert.certification.reuse.hashes import fingerprint_of
from banditcert.certification.splits import Parts
from banditcert.certification.targets import RestrictedTarget, ScoredTarget
from banditcert.certification.verdict import Subject, issue_certificate
from banditcert.core.certificate import LOGGER, Certificate
from banditcert.core.checks import require
from banditcert.core.devices import resolve_device
from banditcert.core.errors import InputError
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.learning.explanation import explain
from banditcert.learning.learner import Learner
from banditcert.learning.methods import LEARNERS, is_own, learner_class
from banditcert.learning.own_methods import check_fitted
from banditcert.learning.spending import Spending
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.models.scorer import Scorer
from banditcert.serving.offers import OfferColumns
from banditcert.serving.policy import Policy, feature_names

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


def learn(
    log: Log,
    method: str = "auto",
    *,
    baseline: Any = None,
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
    held_out: float = 0.3,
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
        action_costs: by action, in the reward's units. Every figure is then net of them.
        control: the action that counts as no treatment.
        treat_at_most: a cap on the share of decisions that get any other, the floor included.
        budget: a cap on the mean cost of a decision, the floor included.
        depth: for `rules`, the most questions asked of a context: 2 by default, and at most 4.
        effort: "default" or "fast", for `auto`.
        model: for `auto`, a scikit-learn regressor or classifier to use as the reward model.
        policy: gaussian, mixed-logit or softmax, for a method other than `auto`.
        delta: the chance that any one limit is wrong.
        seed: decides the split of the log and every other random choice.
        floor: the share of the policy's play that is spread evenly over its actions, so that it keeps exploring.
        held_out: the share of the log that certifies the policy, unless its method's own bound does. It is met only
            on average where `auto` favours the rows in which the logger explored, as docs/certificates.md explains.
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
    check_common(log, delta, seed)
    require(is_own(method) or method in LEARNERS, "method", method, f"one of {', '.join(LEARNERS)}, or module:Class")
    require(0 <= floor <= 1, "floor", floor, "from 0 to 1")
    require(0 < held_out < 1, "held_out", held_out, "between 0 and 1")
    if len(log) < FEWEST_ROWS:
        raise InputError(f"{log.records.table.name} has {len(log)} rows; learning needs at least {FEWEST_ROWS}.")
    resolve_device("cpu" if device == "auto" else device)
    named = {"depth": depth, "effort": effort, "model": model, "policy": policy, "prior": prior}
    options |= {name: value for name, value in named.items() if value is not None}
    learner = learner_class(method)(method, delta, device, **options)
    if need := learner.unmet_need(log):
        usable = [name for name in LEARNERS if not learner_class(name)(name, delta, device).unmet_need(log)]
        raise InputError(
            f"{method} needs {need}, which {log.records.table.name} lacks. A distribution comes from columns "
            f"p_<action> or from --shares. These methods work on this log: {', '.join(usable)}."
        )
    costs = Costs.checked(log, action_costs, control, treat_at_most, budget)
    if (costs.action_costs or costs.has_cap) and not learner.handles_spending:
        raise InputError(f"{method} cannot heed costs or caps. The methods auto and rules can.")
    if costs.has_cap and (log.records.lists is not None or log.records.has_zeros):
        raise InputError("A cap needs every action to be possible in every row, and this log rules some out.")
    # One thread gives the same result on any number of cores, and calls side by side do not fight over the cores.
    with threadpool_limits(1):
        return _learn(log, learner, default_baseline(baseline, costs), costs, int(seed), float(floor), held_out)


def _learn(log: Log, learner: Learner, baseline: Any, costs: Costs, seed: int, floor: float, held_out: float) -> Result:
    rng = np.random.default_rng(seed)
    # A bound says nothing of another policy, so held-out rows certify against any baseline but the logger.
    own_share = learner.share_for_own_bound(log) if is_named(baseline, LOGGER) else None
    parts = Parts.of(log, own_share or held_out, rng)
    has_spending = costs.action_costs or costs.has_cap
    if not has_spending:
        parts = favour_exploration(log, parts, learner.can_spare_exploration, stream(seed, "exploration"))
    early, certified = parts.training, parts.certified
    training = TrainingData(
        parts.training_log,
        early,
        rng,
        learner.takes_raw_contexts,
        certified if own_share else None,
        learner.takes_sparse,
    )
    if has_spending:
        training.spending = Spending.of(costs, training.action_ids, log.reward_range[1] - log.reward_range[0], floor)
    scan = Scan.of(EncodedLog(log, training.encoding), stream(seed, "scan"))
    # The checks and the learner see the rewards as they were logged. The certificate is net of costs.
    facts, log = costs.facts(log), costs.net(log)
    if has_spending:
        parts = replace(parts, training_log=log, certified_log=log)
    source = EncodedLog(parts.certified_log, training.encoding)
    against, baseline_name = resolve_baseline(baseline, parts.training_log, source.encoding, early)
    vetted, fingerprint = vet(scan, certified, {"baseline": baseline}, seed), fingerprint_of(scan)
    del scan  # before the fit takes its memory

    fitted = learner.fit(training, seed)
    if is_own(learner.method):
        check_fitted(learner.method, fitted, training)
    rule, notes = replace(fitted.rule, floor=floor), [*parts.notes, *training.notes, *vetted.notes]
    target = learned_target(fitted.scorer, rule, training.action_ids, log)
    if fitted.posterior is not None and isinstance(fitted.scorer, Scorer):
        target = ScoredTarget(fitted.scorer, rule, training.action_ids, log.action_ids)  # as the bound knows it
    comparison = Comparison(source, log.support, target, against or parts.logger)
    if fitted.posterior is None:
        findings = Findings.by_betting(
            source.log,
            comparison,
            vetted.rows,
            delta=learner.delta,
            seed=seed,
            fault=vetted.fault,
            training_rows=parts.pilot,
            costs=costs,
            are_scores_gross=bool(rule.prices),
        )
    else:
        findings = Findings.by_bound(log, comparison, certified, fitted.posterior, floor, vetted.fault)
        notes.append("The certified rows also trained the policy: the limits allow for it, the estimate does not.")
    is_restricted = isinstance(target, RestrictedTarget)
    features = feature_names(source.encoding, fitted.scorer)
    subject = Subject(learner.method, target.action_ids, features, baseline_name, notes, is_restricted)
    trials = [trial | {"score": _in_own_units(log, trial["score"])} for trial in fitted.trials]
    facts |= fitted.facts | (explain(fitted, training, stream(seed, "explanation")) if learner.is_explained else {})
    certificate = replace(issue_certificate(log, subject, findings), trials=trials, **facts)
    spec = log.spec.remembered()
    zeros_rule_out = is_restricted and spec.zeros_rule_out
    columns = OfferColumns(spec.candidates, spec.item_id, zeros_rule_out, spec.action, spec.propensity or "propensity")
    policy = Policy(training.action_ids, source.encoding, fitted.scorer, rule, fingerprint, certificate, columns)
    return Result(policy, certificate)


def _in_own_units(log: Log, score: float | None) -> float | None:
    return None if score is None else log.in_own_units(score)
