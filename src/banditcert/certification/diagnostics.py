"""What can be said of a log before any policy is judged on it."""

from functools import partial
from typing import Any

import numpy as np

from banditcert.certification.checks.faults import find_fault
from banditcert.certification.checks.leaks import unused_columns
from banditcert.certification.checks.observed import FIXED_RULE
from banditcert.certification.checks.scan import Scan
from banditcert.core.seeds import stream
from banditcert.estimators import effective_sample_size
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.features.offers import ItemEncoding, PairEncoding
from banditcert.features.survey import fit_encoding
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import Log
from banditcert.logs.misspelling import look_alikes


def log_warnings(log: Log) -> list[str]:
    """The reasons, if any, why this log cannot show one policy to be better than another."""
    warnings, census = [], log.records.census
    if census.propensities.low >= 1:
        warnings.append(f"Every propensity is 1. {FIXED_RULE}")
    if len(log.action_ids) == 1:
        warnings.append("The log has only one action, so it cannot show what others earn.")
    if census.rewards.low == census.rewards.high:
        warnings.append(f"Every reward is {log.rewards[0]:g}, so the log cannot tell the actions apart.")
    return warnings


def spelling_warnings(log: Log) -> list[str]:
    """A warning about the first two actions whose ids differ only in case or spacing, if there are any."""
    ids = log.action_ids
    return [
        f"The actions {ids[first]!r} and {ids[second]!r} count as two. If they are one, spell them alike."
        for first, second, *_ in look_alikes(ids)[:1]
    ]


def describe(log: Log) -> dict[str, Any]:
    """The facts that `banditcert inspect` shows."""
    encoding, notes = fit_encoding(log.context_columns, np.arange(len(log)))
    if rest := log.records.rest:
        rest.total(partial(_read_every_cell, encoding), encoding.columns(log.context_columns.table))
    rng = stream(0, "checks")
    scan = Scan.of(EncodedLog(log, encoding), rng)
    fault = find_fault(scan, rng, unused_columns(scan))
    census, count = log.records.census, len(log.action_ids)
    taken, (sizes, rewards, propensities) = census.taken, census.by_action[:3]
    counts = 1 if log.records.weights is None else log.records.weights
    if cells := log.spec.cells:
        notes.append(f"An action here is a cell {cells.width:g} wide, and its propensity is the density times that.")
    return {
        "rows": census.rows,
        "logging_value": float(rewards.sum() / sizes.sum()),
        "rewarded_rows": census.rewarded,
        "smallest_propensity": census.propensities.low,
        "largest_propensity": min(census.propensities.high, 1.0),
        "has_distribution": log.support.has_distribution,
        "uniform_effective_sample_size": effective_sample_size(counts / log.propensities) * census.rows / len(log),
        "young_rows": log.young_rows,
        "action_count": count,
        "most_candidates": log.records.places,
        "actions": [
            {
                "action": log.action_ids[number],
                "rows": int(taken[number]),
                "mean_reward": float(rewards[number] / sizes[number]) if taken[number] else None,
                "mean_propensity": float(propensities[number] / sizes[number]) if taken[number] else None,
            }
            for number in np.sort(np.argsort(-taken, kind="stable")[:MAX_ACTIONS])
        ],
        "item_features": [] if log.catalogue is None else _names(ItemEncoding.fit(log.catalogue)[0].encoding),
        "pair_features": _names(PairEncoding.fit(log, np.arange(len(log))).encoding),
        "features": [{"name": each.name, "kind": each.kind, "size": each.size} for each in encoding.features],
        "notes": [*notes, *log.notes],
        "support": log.support.source,
        "fault": fault,
        "warnings": [*filter(None, [fault]), *log_warnings(log), *spelling_warnings(log)],
    }


def _read_every_cell(encoding: Encoding, piece: Log) -> int:
    """A bad one raises InputError."""
    return sum(len(rows) for rows, _ in encoding.batches(piece.context_columns.table))


def _names(encoding: Encoding) -> list[str]:
    return [feature.name for feature in encoding.features]
