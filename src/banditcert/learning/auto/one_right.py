"""Recognising logs in which exactly one action is right in each context, as a softmax assumes."""

import math

from banditcert.core.arrays import Floats

_TOLERANCE = 0.15


def one_action_may_be_right(rewards: Floats, propensities: Floats) -> bool:
    """Whether the actions' mean rewards may add up to about 1.

    The weights are not capped: that would hide the rewards of actions that the logger seldom takes.
    """
    totals = rewards / propensities
    return bool(abs(totals.mean() - 1) < _TOLERANCE + 2 * totals.std() / math.sqrt(len(totals)))
