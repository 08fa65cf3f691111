"""Judging a fixed policy on a log."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.api.arguments import check_common
from banditcert.certification.certify import Tally, gather
from banditcert.certification.evidence import Evidence
from banditcert.certification.limits import Limits
from banditcert.certification.targets import LoggedActionTarget, ScoredTarget, TabulatedTarget, Target
from banditcert.certification.verdict import issue_certificate
from banditcert.certification.weights import Weights
from banditcert.core.arrays import Floats
from banditcert.core.certificate import Certificate
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.features.survey import fit_encoding
from banditcert.learning.cross_fit import CrossFit
from banditcert.logs.cells import as_column
from banditcert.logs.log import Log
from banditcert.logs.reading import require_column
from banditcert.logs.records import read_probabilities
from banditcert.logs.tables import in_memory
from banditcert.serving.fingerprint import Overlap
from banditcert.serving.policy import Policy


def evaluate(log: Log, policy: Any, *, delta: float = 0.05, seed: int = 0) -> Certificate:
    """Estimate and certify a policy that was chosen without these rows.

    Args:
        log: from `read_log` or `Log`.
        policy: a `Policy`; or its probability of each logged action, as a column's name or an array (rows,); or its
            probability of every action, (rows, K), in the order of `log.action_ids`.
        delta: the chance that any one limit is wrong.
        seed: chooses the folds of the reward model, which no limit depends on.

    Returns:
        The certificate.

    Raises:
        InputError: an argument has a bad value, or the policy does not fit the log.
    """
    check_common(log, delta, seed)
    rows, groups = np.arange(len(log)), log.records.groups
    weights = Weights(len(log), len(log.action_ids))
    evidence = Evidence(len(log), None if groups is None else groups.max() + 1)
    target, encoding, notes = _target(log, policy)
    tallies: list[Tally] = [weights, evidence]
    robust = overlap = None
    if not isinstance(target, LoggedActionTarget):
        tallies.append(robust := CrossFit(log, encoding, seed))
    if isinstance(policy, Policy):
        tallies.append(overlap := Overlap(policy.fingerprint, log))
    gather(EncodedLog(log, encoding), rows, target, tallies)
    evidence.finish()
    reused = overlap is not None and overlap.was_found()
    certificate = issue_certificate(
        log,
        weights,
        evidence,
        Limits() if reused else None,
        method=policy.certificate.method if isinstance(policy, Policy) else "given",
        certified_by="nothing" if reused else "betting",
        delta=delta,
        actions=target.action_ids,
        notes=notes,
    )
    extra = {"doubly-robust": log.in_own_units(robust.estimate)} if robust else {}
    return replace(certificate, estimates=certificate.estimates | extra)


def _target(log: Log, policy: Any) -> tuple[Target, Encoding, list[str]]:
    if isinstance(policy, Policy):
        if policy.certificate.lower_is_better != log.lower_is_better:
            raise InputError("The policy and this log disagree on whether lower is better. Check --lower-is-better.")
        target = ScoredTarget(policy.scorer, policy.rule, policy.actions, log.action_ids)
        if target.columns.max() < 0:
            raise InputError(
                f"{log.records.table.name} has actions like {log.action_ids[0]!r}, and none of the policy's, "
                f"which are like {policy.actions[0]!r}. Check --action."
            )
        return target, policy.encoding, []
    if not isinstance(policy, str) and np.ndim(policy) == 2:
        table, shape = np.asarray(policy, np.float64), (len(log), len(log.action_ids))
        if table.shape != shape or not (table.min() >= 0 and np.allclose(table.sum(1), 1, atol=1e-4)):
            raise InputError(f"The policy's probabilities must have the shape {shape}, and sum to 1 in each row.")
        return TabulatedTarget(table, log.action_ids), *fit_encoding(log.context_columns, np.arange(len(log)))
    notes = [
        "The limits hold only if this policy was chosen without these rows, which cannot be checked from a column.",
        "The doubly robust estimate needs the policy's probability of every action, so it is left out.",
    ]
    return LoggedActionTarget(_column(log, policy)), Encoding((), np.empty((4, 0))), notes


def _column(log: Log, target: Any) -> Floats:
    if isinstance(target, str):
        table = log.context_columns.table
        name = require_column(table, target, "target-propensity")
    elif np.shape(target) == (len(log),):
        name = "probabilities"
        table = in_memory("the policy", len(log), {name: as_column(np.asarray(target))})
    else:
        raise InputError(f"The policy must be a Policy, a column's name, or {len(log):,} rows of probabilities.")
    return np.concatenate([read_probabilities(batch, name) for batch in table.batches([name])])
