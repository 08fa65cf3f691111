"""What a certificate claims, before it is put in the user's units."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """One-sided confidence limits on a policy's value and on its gain over the baseline, for rewards in [0, 1].

    The defaults claim nothing.
    """

    lower: float = 0.0
    upper: float = 1.0
    gain_lower: float = -1.0
    gain_upper: float = 1.0
