"""What can be said of a log before any policy is judged on it."""

from typing import Any

import numpy as np

from banditcert.estimators import effective_sample_size
from banditcert.features.survey import fit_encoding
from banditcert.logs.log import Log
from banditcert.logs.records import ActionId
from banditcert.logs.tables import column_key


def implausible_row(log: Log) -> int | None:
    """A row whose action was so unlikely that fewer than one log in a hundred would hold any such row."""
    row = int(log.propensities.argmin())
    return row if log.propensities[row] * len(log) * len(log.action_ids) < 0.01 else None


def log_warnings(log: Log) -> list[str]:
    warnings = []
    if log.propensities.min() >= 1:
        warnings.append("Every propensity is 1. A deterministic log cannot show what other actions earn.")
    if len(log.action_ids) == 1:
        warnings.append("The log has only one action, so it cannot show what others earn.")
    if (row := implausible_row(log)) is not None:
        warnings.append(
            f"Row {row + 1} has the propensity {log.propensities[row]:.3g}, too small to be believed in "
            f"{len(log):,} rows. One such weight ruins the effective sample size, so no win or loss is claimed. "
            "Check how it was logged."
        )
    if log.rewards.min() == log.rewards.max():
        warnings.append(f"Every reward is {log.rewards[0]:g}, so the log cannot tell the actions apart.")
    return warnings


def spelling_warnings(log: Log) -> list[str]:
    first: dict[str, ActionId] = {}
    return [
        f"The actions {other!r} and {action!r} count as two. If they are one, spell them alike."
        for action in log.action_ids
        if (other := first.setdefault(column_key(str(action)).rstrip("."), action)) != action
    ][:1]


def describe(log: Log) -> dict[str, Any]:
    """The facts that `banditcert inspect` shows."""
    encoding, notes = fit_encoding(log.context_columns, np.arange(len(log)))
    actions, count = log.records.actions, len(log.action_ids)
    taken = np.bincount(actions, minlength=count)
    rewards, propensities = (np.bincount(actions, values, count) for values in (log.rewards, log.propensities))
    return {
        "rows": len(log),
        "logging_value": float(log.rewards.mean()),
        "rewarded_rows": int(np.count_nonzero(log.unit_rewards())),
        "smallest_propensity": float(log.propensities.min()),
        "largest_propensity": float(log.propensities.max()),
        "has_distribution": bool(log.records.roles.distribution),
        "uniform_effective_sample_size": effective_sample_size(1 / log.propensities),
        "actions": [
            {
                "action": action,
                "rows": int(rows),
                "mean_reward": float(reward / rows) if rows else None,
                "mean_propensity": float(propensity / rows) if rows else None,
            }
            for action, rows, reward, propensity in zip(log.action_ids, taken, rewards, propensities, strict=True)
        ],
        "features": [{"name": each.name, "kind": each.kind, "size": each.size} for each in encoding.features],
        "notes": notes,
        "warnings": log_warnings(log) + spelling_warnings(log),
    }
