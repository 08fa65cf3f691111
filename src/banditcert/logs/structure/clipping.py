"""Rewards with no upper end, such as revenue. No sample can bound their mean, so each counts up to a cap."""

from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Mask
from banditcert.core.errors import InputError
from banditcert.core.rounding import rounded_up
from banditcert.core.sampling import first_times
from banditcert.logs.records import Records

# An automatic cap is this quantile of so many positive rewards, or of those in this share of the log.
_QUANTILE, _ENOUGH_REWARDS, _MOST_SIZING_SHARE = 0.99, 150, 0.1


def clipped(records: Records) -> tuple[Records, list[str]]:
    """The records with their rewards cut off at `spec.clip`, which is then a number, and notes on that."""
    low, cap, notes = records.reward_range[0], records.spec.clip, []
    if cap == "auto":
        is_positive = records.rewards > max(low, 0)
        is_sizing = _sizing_rows(records, is_positive)
        if not len(seen := records.rewards[is_sizing & is_positive]):
            raise InputError(f"{records.table.name} has too few rewards for --clip auto. Give the cap as a number.")
        cap = rounded_up(float(np.quantile(seen, _QUANTILE)))
        notes.append(f"{is_sizing.sum():,} rows chose the cap of {cap:,g} on a reward, and so certify nothing.")
        is_sizing |= False if records.is_sizing is None else records.is_sizing
        spec = replace(records.spec, clip=cap, found=records.spec.found | {"clip"})
        records = replace(records, is_sizing=is_sizing, spec=spec)
    if (cap := float(cap or 0)) <= low:
        raise InputError(f"--clip must be above the lowest reward, {low:g}, not {cap:g}.")
    rewards = np.minimum(records.rewards, cap)
    return replace(records, rewards=rewards, reward_range=(low, cap), excess=records.rewards - rewards), notes


def _sizing_rows(records: Records, is_positive: Mask) -> Mask:
    """The rows of the first few users, in a random order or that of time. Only they decide when there are enough."""
    units = np.arange(len(is_positive)) if records.groups is None else records.groups
    order = np.random.default_rng(0).permutation(units.max() + 1)
    if records.times is not None:
        order = order[np.argsort(first_times(units, records.times)[order], kind="stable")]
    rewards_so_far = np.bincount(units, is_positive)[order].cumsum()
    count = min(int(np.searchsorted(rewards_so_far, _ENOUGH_REWARDS)) + 1, int(_MOST_SIZING_SHARE * len(order)))
    return np.isin(units, order[:count])
