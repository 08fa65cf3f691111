"""Dividing a log into rows that a fit may see and rows that certify it."""

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.sampling import first_times, training_size
from banditcert.logs.log import Log
from banditcert.logs.records import Records


def held_out_share(log: Log, given: float | None) -> float:
    """A ranker learns from every row of a request, but each request is one bet. So it certifies on more of them."""
    share = (0.45 if log.records.ranking else 0.3) if given is None else given
    require(0 < share < 1, "held_out", share, "between 0 and 1")
    return share


def split(records: Records, later_share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Sorted positions of two parts. Users stay whole, and with times the second part comes after the first.

    A share of 1 gives every row as both parts, for a learner that fits nothing on the first.
    """
    if later_share == 1:
        return np.arange(len(records.actions)), np.arange(len(records.actions))
    groups, times = records.groups, records.times
    units = len(records.actions) if groups is None else int(groups.max()) + 1
    cut = training_size(units, later_share)
    if units < 2:
        raise InputError(f"{records.table.name}, column {records.spec.group!r}: one user cannot be split in two.")
    if times is None:
        is_later = np.arange(units) >= cut
        rng.shuffle(is_later)
        is_later = is_later if groups is None else is_later[groups]
        return np.flatnonzero(~is_later), np.flatnonzero(is_later)

    starts = times if groups is None else first_times(groups, times)
    if starts.min() == starts.max():
        raise InputError(
            f"{records.table.name}, column {records.spec.time!r}: nothing starts later than the rest, so no late part "
            "can certify. If the logger did not learn from these rewards, pass --time none."
        )
    moment = max(np.partition(starts, cut)[cut], starts[starts > starts.min()].min())
    # An early user's late rows go to neither part: they would show the fit the time that certifies it.
    return np.flatnonzero(times < moment), np.flatnonzero((starts if groups is None else starts[groups]) >= moment)
