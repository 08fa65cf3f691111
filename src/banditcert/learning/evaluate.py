"""Judging a fixed policy on a log."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.certificate import Certificate
from banditcert.errors import InputError
from banditcert.learning.cross_fit import CrossFit
from banditcert.learning.learn import check_common
from banditcert.learning.tally import Limits, Tally
from banditcert.learning.verdict import issue_certificate
from banditcert.logs.cells import as_column
from banditcert.logs.log import Log
from banditcert.logs.reading import require_column
from banditcert.logs.records import id_text, read_probabilities
from banditcert.logs.survey import fit_encoding
from banditcert.logs.tables import Table, in_memory
from banditcert.progress import progress
from banditcert.serving.fingerprint import row_hashes
from banditcert.serving.policy import Policy


def evaluate(log: Log, policy: Any, *, delta: float = 0.05, seed: int = 0) -> Certificate:
    """Estimate and certify a policy that was chosen without these rows.

    Args:
        policy: a `Policy`; or its probability of each logged action, as a column's name or an array (rows,); or its
            probability of every action, (rows, K), in the order of `log.action_ids`.
        seed: chooses the folds of the reward model, which no limit depends on.
    """
    check_common(log, delta, seed)
    tally, reused = Tally(log, len(log)), False
    notes: list[str] = []
    if isinstance(policy, Policy):
        reused = _tally_policy(tally, policy, seed)
    elif not isinstance(policy, str) and np.ndim(policy) == 2:
        notes = _tally_matrix(tally, np.asarray(policy, np.float64), seed)
    else:
        _tally_column(tally, *_column(log, policy))
        notes = [
            "The limits hold only if this policy was chosen without these rows, which cannot be checked from a column.",
            "The doubly robust estimate needs the policy's probability of every action, so it is left out.",
        ]
    return issue_certificate(
        tally,
        Limits() if reused else None,
        method=policy.certificate.method if isinstance(policy, Policy) else "given",
        certified_by="nothing" if reused else "betting",
        delta=delta,
        actions=policy.actions if isinstance(policy, Policy) else log.action_ids,
        notes=notes,
    )


def _column(log: Log, target: Any) -> tuple[Table, str]:
    if isinstance(target, str):
        return log.context_columns.table, require_column(log.context_columns.table, target, "target-propensity")
    if np.shape(target) != (len(log),):
        raise InputError(f"The policy must be a Policy, a column's name, or {len(log):,} rows of probabilities.")
    return in_memory("the policy", len(log), {"probabilities": as_column(np.asarray(target))}), "probabilities"


def _tally_column(tally: Tally, table: Table, name: str) -> None:
    for batch in progress(table.batches([name]), "evaluating"):
        tally.add(batch.positions, read_probabilities(batch, name))


def _tally_matrix(tally: Tally, target: Floats, seed: int) -> list[str]:
    log = tally.log
    shape = len(log), len(log.action_ids)
    if target.shape != shape or not (target.min() >= 0 and np.allclose(target.sum(1), 1, atol=1e-4)):
        raise InputError(f"The policy's probabilities must have the shape {shape}, and sum to 1 in each row.")
    encoding, notes = fit_encoding(log.context_columns, np.arange(len(log)))
    rewards = CrossFit(log, encoding, seed)
    for rows, features in encoding.batches(log.context_columns.table, widest=shape[1]):
        _add(tally, rows, target[rows], rewards.predict(rows, features))
        tally.add_played(target[rows])
    return notes


def _tally_policy(tally: Tally, policy: Policy, seed: int) -> bool:
    """Returns whether the policy was learned from these rows."""
    log, found = tally.log, set[int]()
    if policy.certificate.lower_is_better != log.lower_is_better:
        raise InputError("The policy and this log disagree on whether lower is better. Check --lower-is-better.")
    own = {id_text(action): column for column, action in enumerate(policy.actions)}
    columns = np.array([own.get(id_text(action), -1) for action in log.action_ids])
    if columns.max() < 0:
        raise InputError(
            f"{log.records.table.name} has actions like {log.action_ids[0]!r}, and none of the policy's, "
            f"which are like {policy.actions[0]!r}. Check --action."
        )
    rewards = CrossFit(log, replace(policy.encoding, intercept=True), seed)
    for rows, features, probabilities in progress(
        policy.batches(log.context_columns.table, len(columns)), "evaluating"
    ):
        found |= policy.fingerprint.rows.found_in(row_hashes(features, log.feedback(rows)))
        if not policy.encoding.intercept:
            features = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
        _add(tally, rows, probabilities[:, columns] * (columns >= 0), rewards.predict(rows, features))
        tally.add_played(probabilities)
    return policy.fingerprint.overlaps(log, found)


def _add(tally: Tally, rows: Ints, target: Floats, predictions: Floats) -> None:
    """`target` and `predictions` have a column for each of the log's actions."""
    logged = np.arange(len(rows)), tally.log.records.actions[rows]
    tally.add(rows, target[logged], (predictions[logged], np.einsum("ia,ia->i", target, predictions)))
