"""Judging fixed policies on a log."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.api.arguments import check_common
from banditcert.api.baselines import default_baseline, is_named, resolve_baseline
from banditcert.api.policies import BEST_ACTION, Always, as_target
from banditcert.api.vetting import encoding_for, vet
from banditcert.certification.certify import Comparison
from banditcert.certification.checks.scan import Scan
from banditcert.certification.costs import Costs
from banditcert.certification.findings import Findings
from banditcert.certification.splits import split
from banditcert.certification.targets import LoggedActionTarget, RestrictedTarget, Target
from banditcert.certification.verdict import Subject, issue_certificate
from banditcert.core.arrays import Ints
from banditcert.core.certificate import LOGGER, Certificate
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.log import Log
from banditcert.serving.policy import Policy, feature_names

_BEST_ACTION_SHARE = 0.3  # of the log, to choose the best single action


def evaluate(
    log: Log,
    policy: Any,
    *,
    baseline: Any = None,
    action_costs: Mapping[Any, float] | None = None,
    control: Any = None,
    delta: float = 0.05,
    seed: int = 0,
    anytime: bool = False,
) -> Certificate:
    """Estimate and certify a policy that was chosen without these rows.

    Args:
        log: from `read_log` or `Log`.
        policy: any of these:
            a `Policy`, or `Always(action)`;
            a function from a batch of contexts to their actions, or to (rows, K) probabilities;
            a fitted scikit-learn classifier, which plays the action that it predicts;
            its probability of every action, as a DataFrame whose columns are the actions, or as a (rows, K) array in
            the order of `log.action_ids`, or of each row's candidates if the log lists them;
            its probability of each logged action, as a column's name or a (rows,) array.
        baseline: what the improvement and the verdict are against: "logger", any kind of policy, or "best-action",
            the single action that does best on a part of the log that is then not certified on. By default it is the
            `control` if that is given, and otherwise the logger.
        action_costs: by action, in the reward's units. Every figure is then net of them. By default they are those
            that a saved policy was learned with.
        control: the action that counts as no treatment.
        delta: the chance that any one limit is wrong.
        seed: decides the order in which rows are bet on. Choose it before you see the result.
        anytime: give wider limits that stay true however often you look again as the log grows.

    Returns:
        The certificate. It is withheld, with a reason, if the log fails a check or trained the policy.

    Raises:
        InputError: an argument has a bad value, or a policy does not fit the log's actions or columns.

    Example:
        >>> import banditcert as bc
        >>> rng = np.random.default_rng(0)
        >>> arm = rng.choice(["control", "e-mail"], 5000)
        >>> bought = rng.random(5000) < np.where(arm == "e-mail", 0.2, 0.1)
        >>> log = bc.Log(None, arm, bought, np.full(5000, 0.5))
        >>> certificate = bc.evaluate(log, bc.Always("e-mail"), baseline=bc.Always("control"))
        >>> certificate.verdict, 0.05 < certificate.improvement_lower < 0.1
        ('better', True)
    """
    settings: dict[str, Any] = {"baseline": baseline, "action_costs": action_costs, "control": control}
    return compare(log, {"": policy}, **settings, delta=delta, seed=seed, anytime=anytime)[""]


def compare(
    log: Log,
    policies: Mapping[str, Any],
    *,
    baseline: Any = None,
    action_costs: Mapping[Any, float] | None = None,
    control: Any = None,
    delta: float = 0.05,
    seed: int = 0,
    anytime: bool = False,
) -> dict[str, Certificate]:
    """Certify several policies on one log, so that you may pick the best of them by its certificate.

    Args:
        log: from `read_log` or `Log`.
        policies: by name, each in any form that `evaluate` takes.
        baseline: as in `evaluate`.
        action_costs: as in `evaluate`. They are the same for all the policies.
        control: as in `evaluate`.
        delta: the chance that any of the policies' lower limits is wrong. Each gets an equal share of it.
        seed: as in `evaluate`.
        anytime: as in `evaluate`.

    Returns:
        Each policy's certificate by its name, in falling order of their certified improvement.

    Raises:
        InputError: there are no policies, or as in `evaluate`.

    Example:
        >>> import banditcert as bc
        >>> arm = np.random.default_rng(0).choice(["a", "b"], 1000)
        >>> log = bc.Log(None, arm, arm == "b", np.full(1000, 0.5))
        >>> ranked = bc.compare(log, {"first": bc.Always("a"), "second": bc.Always("b")})
        >>> [(name, certificate.verdict) for name, certificate in ranked.items()]
        [('second', 'better'), ('first', 'worse')]
    """
    check_common(log, delta, seed)
    require(isinstance(policies, Mapping) and len(policies) > 0, "policies", policies, "a mapping from name to policy")
    costs = Costs.checked(log, action_costs, control)
    baseline = default_baseline(baseline, costs)
    if action_costs is None:
        costs = _with_saved_costs(costs, [*policies.values(), baseline])
    found = _evaluate(log, policies, baseline, costs, delta / len(policies), int(seed), bool(anytime))
    return dict(sorted(found.items(), key=lambda item: -item[1].improvement_lower))


def _evaluate(
    log: Log, policies: Mapping[str, Any], baseline: Any, costs: Costs, delta: float, seed: int, anytime: bool
) -> dict[str, Certificate]:
    gross, log = log, costs.net(log)
    choosing_rows, rows = _divide(log, baseline, seed, anytime)
    given_baseline = [] if is_named(baseline, LOGGER) or is_named(baseline, BEST_ACTION) else [baseline]
    columns = [each for each in policies.values() if isinstance(each, str)]
    certificates = {}
    with threadpool_limits(1):  # so that no limit depends on the number of threads
        for name, policy in policies.items():
            others = [] if isinstance(policy, Policy) else columns
            source = EncodedLog(log, encoding_for(log, [policy, *given_baseline, *others]))
            target = as_target(policy, log, source.encoding)
            against, baseline_name = resolve_baseline(baseline, log, source.encoding, choosing_rows)
            scan = Scan.of(EncodedLog(gross, source.encoding), stream(seed, "scan"))
            vetted = vet(scan, rows, {"policy": policy, "baseline": baseline}, seed)
            del scan  # before the pass takes its memory
            comparison = Comparison(source, log.support, target, against)
            findings = Findings.by_betting(
                log,
                comparison,
                vetted.rows,
                delta=delta,
                seed=seed,
                fault=vetted.fault,
                anytime=anytime,
                costs=costs,
                are_scores_gross=isinstance(policy, Policy) and bool(policy.rule.prices),
            )
            subject = _subject(policy, target)
            subject = replace(subject, baseline=baseline_name, notes=[*vetted.notes, *subject.notes])
            certificates[name] = replace(
                issue_certificate(log, subject, findings), **costs.facts(gross), **_description(policy)
            )
    return certificates


def _with_saved_costs(costs: Costs, policies: list[Any]) -> Costs:
    """The costs and the control that the saved policies were learned with."""
    saved = [each.certificate for each in policies if isinstance(each, Policy)]
    saved = [each for each in saved if each.action_costs or each.treated_share is not None]
    if any(each.action_costs != saved[0].action_costs for each in saved):
        raise InputError("The policies were learned with different costs. Give those to judge by with --action-costs.")
    if not saved:
        return costs
    control = saved[0].control if costs.control is None and saved[0].treated_share is not None else costs.control
    return Costs(saved[0].action_costs, control)


def _description(policy: Any) -> dict[str, Any]:
    """What `learn` said of the policy itself, which no log changes."""
    names = ("rules", "rules_sql", "rules_agreement", "importances", "treat_at_most", "budget")
    return {name: getattr(policy.certificate, name) for name in names} if isinstance(policy, Policy) else {}


def _divide(log: Log, baseline: Any, seed: int, anytime: bool) -> tuple[Ints | None, Ints]:
    """The rows that choose the baseline, if it needs any, and those that certify."""
    if not is_named(baseline, BEST_ACTION):
        return None, np.arange(len(log))
    if anytime:
        raise InputError("The best action may change as a log grows. With --anytime, name it with --baseline-action.")
    return split(log.records, 1 - _BEST_ACTION_SHARE, stream(seed, "best action"))


def _subject(policy: Any, target: Target) -> Subject:
    if isinstance(policy, Policy):
        features, is_restricted = feature_names(policy.encoding, policy.scorer), isinstance(target, RestrictedTarget)
        return Subject(policy.certificate.method, target.action_ids, features, is_restricted=is_restricted)
    notes = []
    if not isinstance(policy, Always):
        notes.append("The limits hold only if this policy was chosen without these rows, which cannot be checked.")
    if isinstance(target, LoggedActionTarget):
        notes.append(
            "Only the policy's probability of each logged action is known. Those of every action would give a doubly "
            "robust estimate and, where the logger's support is known, tighter limits."
        )
    return Subject("given", target.action_ids, notes=notes)
