"""What a cap, or the range of users' totals, cuts off. No limit covers it, but it may speak against a verdict."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.certification.claims import Limits
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats
from banditcert.core.certificate import number
from banditcert.core.sums import Sums
from banditcert.logs.log import Log


class Excess(Sums):
    """The policy's gain in what was cut off."""

    def __init__(self) -> None:
        self._total = 0.0

    def add(self, batch: Played, excess: Floats) -> None:
        self._total += batch.decisions.total(batch.differences * excess)

    def heeded(self, limits: Limits, gain: float, log: Log, rows: float) -> tuple[Limits, str | None]:
        """If the excess reverses the estimated `gain` in the `rows`, limits that claim no verdict, and the reason.

        A loss that only the excess shows lowers the limit in any case, since a margin may be held against that.
        """
        if not self._total:
            return limits, None
        span = float(np.ptp(log.reward_range))
        whole = gain + (-1 if log.lower_is_better else 1) * self._total / max(rows, 1) / span
        is_reversed = limits.gain_lower > 0 >= whole or limits.gain_upper < 0 <= whole
        if whole < 0:
            limits = replace(limits, gain_lower=max(min(limits.gain_lower, whole), -1))
        if not is_reversed:
            return limits, None
        span *= (log.records.ranking and log.records.ranking.length) or 1  # as the certificate's figures are
        return limits.claiming_no_verdict(), (
            f"Up to the cap, the policy gains about {number(gain * span)}. But the few rows above the cap reverse "
            f"that: with them it gains about {number(whole * span)}. Look at those rows, or raise the cap with --clip."
        )


def clip_facts(gross: Log) -> dict[str, Any]:
    """The fields of a certificate on how much the cap cuts off, in the whole log."""
    if gross.spec.clip is None or (census := gross.records.census).cut_off is None:
        return {}
    rows, excess, everything = census.cut_off.tolist()
    return {
        "clip": gross.reward_range[1],
        "rows_above_clip": rows / census.size,
        "reward_above_clip": excess / (everything or 1),
    }
