"""Judging fixed policies on a log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.api.arms import Arms
from banditcert.api.baselines import SPARE_SHARE, is_named
from banditcert.api.examination import Examination
from banditcert.api.origins import Trained
from banditcert.api.policies import Always, as_target
from banditcert.api.rankings import for_any_lists
from banditcert.api.saved import with_own_caps
from banditcert.api.terms import Terms, log_and_terms
from banditcert.api.vetting import contexts_without, encoding_for
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import divided
from banditcert.certification.segments import described
from banditcert.certification.splits import split
from banditcert.certification.targets import LoggedActionTarget, Target
from banditcert.core.arrays import Ints
from banditcert.core.certificate import BEST_ACTION, Certificate
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.learning.logger_model import fit_logger, with_fitted_propensities
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.logs.subset import log_of_rows
from banditcert.serving.policy import Policy


def evaluate(
    log: Log,
    policy: Any,
    *,
    baseline: Any = None,
    guardrails: Sequence[str] | None = None,
    hidden_bias: float | None = None,
    trained_on: Any = None,
    independent_positions: bool = False,
    action_costs: Mapping[Any, float] | None = None,
    control: Any = None,
    delta: float = 0.05,
    seed: int = 0,
    anytime: bool = False,
) -> Certificate:
    """Estimate and certify a policy that was chosen without these rows.

    Args:
        log: from `read_log` or `Log`. A saved policy supplies the options that it was not given, such as `group`.
        policy: any of these:
            a `Policy`, or `Always(action)`; for ranked lists, see docs/rankings.md;
            a function from a batch of contexts to their actions, or to (rows, K) probabilities. A DataFrame of
            contexts has each row's position in the table that was read as its index;
            a fitted scikit-learn classifier, which plays the action that it predicts, with `trained_on`;
            the action that it takes in each row, as a column's name or a (rows,) array;
            its probability of every action, as a DataFrame whose columns are the actions, or as a (rows, K) array in
            the order of `log.action_ids`, or of each row's candidates if the log lists them;
            its probability of each logged action, in the same ways. If 0s and 1s could be either, it is refused
            unless the log shows them to be probabilities, or their column's name has "prob" or "propensity" in it.
        baseline: what the improvement and the verdict are against: "logger", any kind of policy, or "best-action",
            the single action that does best on a part of the log that is then not certified on. By default it is the
            `control` if that is given, and otherwise the logger.
        guardrails: as in `learn`. By default, those that a saved policy was learned with.
        hidden_bias: as in `learn`.
        trained_on: what a policy or a baseline of your own was trained on: a `Log` or a list of them, whose rows are
            then left out, or "other data" if it saw none of these rows. A fitted model needs it.
        independent_positions: as in `learn`.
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
    ranked = compare(
        log,
        {"the policy": policy},
        baseline=baseline,
        guardrails=guardrails,
        hidden_bias=hidden_bias,
        trained_on=trained_on,
        independent_positions=independent_positions,
        action_costs=action_costs,
        control=control,
        delta=delta,
        seed=seed,
        anytime=anytime,
    )
    return ranked["the policy"]


def compare(
    log: Log,
    policies: Mapping[str, Any],
    *,
    baseline: Any = None,
    guardrails: Sequence[str] | None = None,
    hidden_bias: float | None = None,
    trained_on: Any = None,
    independent_positions: bool = False,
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
        guardrails: as in `evaluate`. They are the same for all the policies.
        hidden_bias: as in `learn`.
        trained_on: as in `evaluate`.
        independent_positions: as in `learn`.
        action_costs: as in `evaluate`. They are the same for all the policies.
        control: as in `evaluate`.
        delta: the chance that any of the policies' lower limits is wrong. Each gets an equal share of it.
        seed: as in `evaluate`.
        anytime: as in `evaluate`.

    Returns:
        Each policy's certificate by its name, in falling order of their certified improvement. Those that are not
        shown to keep their guardrails come after the others.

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
    require(isinstance(policies, Mapping) and len(policies) > 0, "policies", policies, "a mapping from name to policy")
    log, terms = log_and_terms(
        log,
        list(policies.values()),
        baseline=baseline,
        guardrails=guardrails,
        hidden_bias=hidden_bias,
        independent_positions=independent_positions,
        action_costs=action_costs,
        control=control,
        delta=delta,
        seed=seed,
        anytime=anytime,
    )
    terms = replace(terms, delta=divided(terms.delta, len(policies)))
    columns = [each for each in policies.values() if isinstance(each, str)]
    others: dict[str, Any] = {f"column {column}": column for column in columns}
    others["baseline"] = Trained.declared(terms.baseline, trained_on)
    trained = {name: Trained.declared(policy, trained_on) for name, policy in policies.items()}
    with threadpool_limits(1):  # so that no limit depends on the number of threads
        log = with_propensities(log, terms, columns)
        found = {name: _certificate(log, each, terms, columns, others) for name, each in trained.items()}
    return dict(sorted(found.items(), key=lambda item: item[1].merit, reverse=True))


def _certificate(log: Log, trained: Trained, terms: Terms, columns: list[str], others: dict[str, Any]) -> Certificate:
    """`columns` hold the probabilities of the policies that it is compared with, and so are no features.

    `others` are those and the baseline, by role.
    """
    policy = trained.policy
    spare_rows, rows = _divide(log, terms)
    is_saved = isinstance(policy, Policy)
    source = EncodedLog(log, encoding_for(log, [policy, terms.baseline, *([] if is_saved else columns)]))
    target = as_target(policy, source)
    scan = Scan.of(source, stream(terms.seed, "scan"))
    if is_saved:
        terms = replace(terms, costs=with_own_caps(terms.costs, policy, log))
    examination = for_any_lists(Examination.of(scan, terms, rows, spare_rows, policy=trained, **others))
    del scan  # before the pass takes its memory
    if is_saved:
        found = described(examination.certificate(target, policy.certificate.method, []), **_description(policy))
    else:
        found = examination.certificate(target, "given", _notes_on_given(trained, target))
    return found if terms.costs.control is None else Arms(examination).with_limits(found)


def _description(policy: Policy) -> dict[str, Any]:
    """What `learn` said of the policy itself, which no log changes."""
    names = ("rules", "rules_sql", "rules_agreement", "importances")
    return {name: getattr(policy.certificate, name) for name in names}


def with_propensities(log: Log, terms: Terms, columns: list[str]) -> Log:
    """If the log has none, they are fitted to the rows that do not certify."""
    if not log.records.lacks_propensities or (spare_rows := _divide(log, terms)[0]) is None:
        return log
    spare = log_of_rows(log, spare_rows)
    spare.context_columns = contexts_without(spare, [*columns, terms.baseline])
    training = TrainingData.of(spare, stream(terms.seed, "logger"), takes_sparse=True)
    return with_fitted_propensities(log, training, fit_logger(training, terms.seed))


def _divide(log: Log, terms: Terms) -> tuple[Ints | None, Ints]:
    """The rows that choose the baseline or fit the propensities, if any must, and those that certify."""
    if not (is_named(terms.baseline, BEST_ACTION) or log.spec.fits_propensities):
        return None, np.arange(len(log))
    if terms.anytime:
        raise InputError("The best action may change as a log grows. With --anytime, name it with --baseline-action.")
    return split(log.records, 1 - SPARE_SHARE, stream(terms.seed, "best action"))


def _notes_on_given(trained: Trained, target: Target) -> list[str]:
    notes = []
    if not (isinstance(trained.policy, Always) or trained.logs):
        notes.append("The limits hold only if this policy was chosen without these rows, which cannot be checked.")
    if isinstance(target, LoggedActionTarget):
        notes.append(
            "Only the policy's probability of each logged action is known. Those of every action would give a doubly "
            "robust estimate and, where the logger's support is known, tighter limits."
        )
    return notes
