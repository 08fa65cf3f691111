"""How strong a hidden cause of both action and reward would have to be, to explain a gain away (Tan, 2006)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from banditcert.certification.certify import Bets
from banditcert.certification.claims import BETTER, Claim
from banditcert.certification.drift import Drift
from banditcert.core.certificate import Certificate

_BIASES = np.concatenate([np.arange(1, 1.5, 0.02), np.geomspace(1.5, 10, 35)]).round(2).reshape(-1, 10).tolist()
_CONDITION = "nothing unrecorded drove both the action and the reward, and the fitted propensities are right"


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


def with_hidden_bias(certificate: Certificate, declared: float | None, found: float | None) -> Certificate:
    """The certificate with the tolerance that was `found`. It is conditional unless a hidden bias was `declared`."""
    if certificate.improvement_lower <= 0 and (declared or 1) <= (found or 0):
        found = None  # something other than these bets has taken the win away
    certificate = replace(certificate, hidden_bias=declared, tolerance=found)
    strength = "multiply or divide the odds of an action by"
    notes = [] if found is None else [f"The gain stands even if unrecorded causes {strength} up to {found:g}."]
    if declared is not None:
        assumption = f"Unrecorded causes, and errors in the propensities, {strength} at most {declared:g}."
        return replace(certificate, notes=certificate.notes + notes, assumptions=[*certificate.assumptions, assumption])
    notes.append(
        "No log can show the strength of unrecorded causes. Declare the most that you expect with --hidden-bias."
    )
    return replace(certificate, notes=certificate.notes + notes).conditional_on(_CONDITION)
