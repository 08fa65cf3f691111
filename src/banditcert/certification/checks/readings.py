"""Do some numbers, one for each row, give a policy's actions or its probability of each logged action?

With actions 0 and 1 they can look the same, and the wrong reading certifies another policy than the one that was meant.
But a policy was fixed before the logger drew. So a reading is wrong if its policy agrees with the logged actions more
often than the propensities allow, in any contexts.
"""

import numpy as np

from banditcert.certification.checks.alarms import at, correlations, evidence_above_one, is_alarming
from banditcert.certification.checks.scan import sample_size
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.matrices import dense_columns
from banditcert.core.sampling import thinned
from banditcert.features.encoded_log import EncodedLog

_MOST_ROWS, _MOST_COLUMNS, _LEAVES, _FEWEST_ROWS = 20_000, 30, 16, 20
_ODDS = 200


def are_probabilities(values: Floats, actions: Ints, source: EncodedLog, are_likely_actions: bool) -> bool:
    """Whether `values` may safely be read as probabilities, although they could be the `actions` of these numbers."""
    log, rng = source.log, np.random.default_rng(0)
    sample = source.load(thinned(np.arange(len(log)), min(_MOST_ROWS, sample_size(source.encoding)), rng))
    agrees, others = actions[sample.rows] == sample.actions, np.broadcast_to(log.records.sizes, len(log))[sample.rows]
    # If the actions are a policy's, so is playing all the others evenly.
    if _exceeds(agrees * 1.0, sample, rng) or _exceeds(~agrees / np.maximum(others - 1, 1), sample, rng):
        return True
    return not are_likely_actions and not _exceeds(values[sample.rows], sample, rng)


def _exceeds(chances: Floats, sample: Decisions, rng: np.random.Generator) -> bool:
    """Whether a policy's chances of the logged actions are too high: in all rows, or where its features suggest it."""
    weights, is_early = chances / sample.propensities, rng.random(len(sample)) < 0.5
    if sample.users is not None:
        is_early = (rng.random(sample.users.max() + 1) < 0.5)[sample.users]
    bets = [np.arange(len(sample))]
    if min(is_early.sum(), (~is_early).sum()) >= _FEWEST_ROWS:
        from sklearn.linear_model import Ridge  # slow to import
        from sklearn.tree import DecisionTreeRegressor

        early, later = np.flatnonzero(is_early), np.flatnonzero(~is_early)
        targets = np.minimum(weights[early], 4 * sample.action_count)
        columns = np.argsort(-correlations(sample.features[early], targets[:, None]), kind="stable")[:_MOST_COLUMNS]
        features = dense_columns(sample.features, columns)
        for model in (Ridge(), DecisionTreeRegressor(max_leaf_nodes=_LEAVES, min_samples_leaf=5, random_state=0)):
            bets.append(later[model.fit(features[early], targets).predict(features[later]) > 1.1])
    evidence = [evidence_above_one(weights[rows], at(sample.users, rows), at(sample.counts, rows)) for rows in bets]
    return is_alarming(evidence, _ODDS)
