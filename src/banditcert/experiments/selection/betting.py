"""This package's own limits, as a user gets them."""

import numpy as np

from banditcert import Log, compare
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.experiments.selection.trials import Answer


def judge(log: Decisions, policies: Floats, delta: float) -> dict[str, Answer]:
    """Like the bounds, `compare` is given the logger's distribution and no contexts. It divides δ itself."""
    named = {str(number): policy for number, policy in enumerate(policies)}
    certificates = compare(Log(None, log.actions, log.rewards, log.distribution), named, delta=delta)
    return {"betting": Answer(np.array([certificates[name].lower for name in named]), is_limit=True)}
