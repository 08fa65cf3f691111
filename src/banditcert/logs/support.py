"""What is known of the logger's probabilities of the actions that it did not take."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.ids import id_order, spelling

FLOAT32_ERROR = 1e-6  # relative, with room to spare
_MOST_ROUNDING = 0.05
_FALSE_ALARM_RATE = 1 / 2000


@dataclass(frozen=True, eq=False)
class Support:
    """What a log says of the actions that its logger could have taken.

    Attributes:
        source: where that knowledge comes from:
            distribution, the log has every action's probability in every row;
            shares, the user declared each arm's share;
            constant, each action has one propensity throughout the log, and these sum to 1;
            even, every candidate of a row has the same propensity;
            mix, every propensity is that of one mix of the two policies that are being compared;
            minimum, the user declared a least propensity;
            curve, the density of a continuous action depends on that action alone, and integrates to 1;
            unknown, none of these, or the logger never explored.
        shares: (K,) each action's probability, in the order of `Log.action_ids`, for `shares` and `constant`.
        minimum: the declared least propensity, or else 0.
        as_written: (K,) for `constant`, the propensities before they were rescaled to sum to 1.
        policy_share: for `mix`, the share of the policy. The baseline has the rest.
        floors: (K,) for a continuous action, the least propensity in each cell of its range.
    """

    source: Literal["distribution", "shares", "constant", "even", "mix", "minimum", "curve", "unknown"] = "unknown"
    shares: Floats | None = None
    minimum: float = 0.0
    as_written: Floats | None = None
    policy_share: float | None = None
    floors: Floats | None = None

    @property
    def least(self) -> Floats | float:
        """What is known to be under every propensity, or under each action's."""
        return self.minimum if self.floors is None else self.floors

    @property
    def has_distribution(self) -> bool:
        """Whether the log itself gives every action's probability in every row."""
        return self.source in ("distribution", "shares", "constant", "even")


def declared_shares(shares: Any) -> dict[str, float]:
    """Check a mapping from arm to share. Return it by id, in the ids' order, and rescaled to sum to exactly 1.

    An arm with no share is no action of the log.
    """
    shares = dict(shares.items()) if hasattr(shares, "items") else shares
    is_valid = isinstance(shares, dict) and all(isinstance(each, Real) and float(each) >= 0 for each in shares.values())
    require(is_valid, "shares", shares, "'equal', or a share of 0 or more for each arm")
    by_id = {spelling(arm): float(share) for arm, share in shares.items()}
    require(len(by_id) == len(shares), "shares", shares, "given once for each arm")
    total = sum(by_id.values())
    if not _sum_to_one(np.array(list(by_id.values()))):
        advice = "They are probably in percent." if abs(total - 100) < 2 else "Give every arm's, the control's too."
        raise InputError(f"The shares must sum to 1, but sum to {total:.6g}. {advice}")
    return {arm: by_id[arm] / total for arm in sorted(by_id, key=id_order) if by_id[arm]}


def constant_propensities(actions: Ints, propensities: Floats, count: int) -> Floats | None:
    """Each action's one propensity, if each has just one and they sum to 1 but for rounding. An unseen action has 0."""
    constants = np.zeros(count)
    constants[actions] = propensities
    for start in range(0, len(actions), step := 1 << 16):
        rows = slice(start, start + step)
        if not np.allclose(propensities[rows], constants[actions[rows]], rtol=FLOAT32_ERROR, atol=0):
            return None
    return constants if _sum_to_one(constants[constants > 0]) else None


def _sum_to_one(values: Floats) -> bool:
    """Whether rounding explains the gap to 1. Trailing zeros are seldom written, so 0.2 counts as 0.20."""
    fitting = (places for places in range(2, 8) if np.allclose(values.round(places), values, rtol=2e-7, atol=0))
    rounding = len(values) * 0.5 * 10.0 ** -next(fitting, 8)
    return bool(abs(values.sum() - 1) <= min(rounding, _MOST_ROUNDING) + FLOAT32_ERROR)


def implausible_arm(counts: Ints, shares: Floats, by_user: Floats | None, users: int) -> int | None:
    """The arm whose count is furthest from its share, if chance cannot explain the gap.

    If there are `users`, each gives `by_user` the share of their rows that each arm has.
    """
    if by_user is None:
        chances = _chance_of_independent_rows(counts, shares)
    else:
        # The log does not say whether an arm was drawn for each row or once for each user. Either may explain it.
        chances = np.maximum(_chance_of_stopped_rows(counts, shares), _chance_of_users(by_user, shares, users))
    return int(chances.argmin()) if chances.min() < _FALSE_ALARM_RATE / len(shares) else None


def _chance_of_independent_rows(counts: Ints, shares: Floats) -> Floats:
    """Each arm's two-sided binomial p-value."""
    from scipy.special import bdtr, bdtrc

    return 2 * np.minimum(bdtr(counts, counts.sum(), shares), bdtrc(counts - 1, counts.sum(), shares))


def _chance_of_stopped_rows(counts: Ints, shares: Floats) -> Floats:
    """A p-value for one draw a row that holds even if users leave because of what happened to them.

    It is the likelihood of the share over that of a uniformly random share, whose inverse is a martingale.
    """
    from scipy.special import betaln, xlogy

    others = counts.sum() - counts
    return np.exp(xlogy(counts, shares) + xlogy(others, 1 - shares) - betaln(counts + 1, others + 1))


def _chance_of_users(by_user: Floats, shares: Floats, users: int) -> Floats:
    """A p-value for one draw a user, however many rows follow: Chernoff's bound on the average user's share."""
    from scipy.special import rel_entr

    found = np.minimum(by_user / users, 1)
    return 2 * np.exp(-users * (rel_entr(found, shares) + rel_entr(1 - found, 1 - shares)))
