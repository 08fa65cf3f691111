"""How strong a hidden cause of both action and reward would have to be, to explain a gain away (Tan, 2006)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from banditcert.certification.certify import Bets
from banditcert.certification.claims import BETTER, Claim
from banditcert.certification.drift import Drift

_BIASES = np.concatenate([np.arange(1, 1.5, 0.02), np.geomspace(1.5, 10, 35)]).round(2).reshape(-1, 10).tolist()


def tolerance(bets_on: Callable[[Sequence[Claim]], Bets], drift: Drift | None, delta: float) -> float | None:
    """The largest hidden bias up to which a gain is certified, or None if none is.

    They are tried upwards, and the first failure ends it. A tolerance that is too high thus takes one particular wrong
    limit, so this costs no δ.
    """
    periods, largest = [BETTER, *(drift.claims.get(BETTER, ()) if drift else ())], None
    for biases in _BIASES:
        claims = {bias: [replace(claim, hidden_bias=bias) for claim in periods] for bias in biases}
        bets = bets_on([claim for each in claims.values() for claim in each])
        for bias in biases:
            if not all(claim.holds(bets.limit(claim, delta)) for claim in claims[bias]):
                return largest
            largest = bias
    return largest
