"""Checks of a log whose propensities were estimated. They cannot be held against its actions, as true ones can."""

import numpy as np

from banditcert.certification.checks.alarms import standard_score
from banditcert.certification.checks.causes import is_named_as_later
from banditcert.certification.checks.scan import Scan
from banditcert.core.matrices import dense_columns
from banditcert.logs.log import Log

_FEW_SURPRISES = 0.1  # as a share of those from always guessing the commonest action
_PLAIN_SCORE, _MOST_COLUMNS = 4, 32
FIXED_RULE = (
    "The actions follow a fixed rule. A deterministic log cannot show what other actions earn. Let some decisions be "
    "made at random, and log their propensities: banditcert trial makes a logger that does."
)


def follows_a_fixed_rule(log: Log) -> bool:
    """Whether each context has its one action, as far as a fitted model could tell."""
    if not log.spec.estimated:
        return bool(log.propensities.min() >= 1)
    surprises = np.count_nonzero(log.propensities <= 0.5)
    return bool(surprises < _FEW_SURPRISES * (len(log) - np.bincount(log.records.actions).max()))


def later_outcome(scan: Scan) -> str | None:
    """Any feature may go with the action here, so only its name can give an outcome away."""
    sample, contexts = scan.sample, scan.source.log.context_columns
    taken = sample.actions[:, None] == np.argsort(-np.bincount(sample.actions))[:_MOST_COLUMNS]
    for feature, start, _ in () if contexts.were_chosen else scan.source.encoding.layout:
        if not is_named_as_later(feature.name):
            continue
        values = dense_columns(sample.features, start + np.arange(min(feature.size, _MOST_COLUMNS)))
        products = (column * action for column in (values - values.mean(0)).T for action in (taken - taken.mean(0)).T)
        if any(abs(standard_score(each)) > _PLAIN_SCORE for each in products):
            return (
                f"The column {feature.name!r} goes with the action, and is named like an outcome. If it was recorded "
                "after the action, name it with --outcomes. If it was known beforehand, list it with the other "
                "features in --features."
            )
    return None
