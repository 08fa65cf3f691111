"""Reading and checking the logger's probabilities, and what it chose among."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.cells import Batch
from banditcert.logs.limits import MAX_LISTED
from banditcert.logs.offers import Lists, candidate_lists, cell_lists
from banditcert.logs.spec import LogSpec

# Probabilities that were rounded when they were written still count as equal.
_ROUNDING = 2e-3
_SMALLEST_PROPENSITY = 1e-100


def is_whole(total: Any, count: Any) -> Any:
    """Whether `count` probabilities with this total sum to 1, but for rounding. It takes arrays too."""
    return abs(total - 1) <= _ROUNDING + 5e-5 * count


def agree(written: Any, listed: Any) -> Any:
    """Whether a propensity is what the logger's distribution lists, but for rounding. It takes arrays too."""
    gap = abs(written - listed)
    return (gap <= _ROUNDING) & (gap <= 0.05 * written + 5e-5)


class Offered:
    """Reads what could be chosen in each row among `count` actions, and the logger's probabilities of all that."""

    def __init__(self, spec: LogSpec, count: int) -> None:
        self._spec, self.count, self.has_zeros, self._listed = spec, count, False, 0
        self.lists: list[Lists] = []
        self.probabilities: list[Lists] = []

    def add(self, batch: Batch, actions: Ints, catalogue: Catalogue | None) -> Floats | None:
        """Take in a batch. Return the probability that the logger's distribution, if any, gives each taken action."""
        spec = self._spec
        if spec.candidates is None or catalogue is None:
            if not spec.distribution:
                return None
            whole = read_distribution(batch, spec, self.count)
            self.has_zeros |= not whole.all()
            return whole[np.arange(len(batch)), actions]

        self.lists.append(lists := candidate_lists(batch, spec.candidates, catalogue))
        self._listed += len(lists.values)
        if self._listed > MAX_LISTED:
            raise InputError(f"{batch.source}: more than the limit of {MAX_LISTED:,} candidates in all.")
        rows, is_chosen = lists.rows, lists.values == actions.repeat(lists.sizes)
        is_no_candidate = np.bincount(rows[is_chosen], minlength=len(batch)) == 0
        batch.refuse(spec.action, is_no_candidate, f"is not among the row's candidates in {spec.candidates!r}.")
        if not spec.distribution:
            return None
        if len(spec.distribution) > 1:
            values = read_distribution(batch, spec, self.count)[rows, lists.values]
        else:
            values = _numbers_of_candidates(batch, spec.distribution[0], lists)
        _check_totals(batch, spec, np.bincount(rows, values), np.bincount(rows, ~(values >= 0)) == 0, lists.sizes)
        self.probabilities.append(Lists(lists.sizes, lists.ends, values))
        self.has_zeros |= not values.all()
        return values[is_chosen]


def _numbers_of_candidates(batch: Batch, name: str, lists: Lists) -> Floats:
    cells = cell_lists(batch, name)
    if (differs := cells.sizes != lists.sizes).any():
        batch.fail(name, int(differs.argmax()), "it must have one probability for each of the row's candidates.")
    owners = replace(batch, columns={})[cells.rows]  # so that a complaint names the row of its list
    return owners.with_cells(name, cells.values).numbers(name)


def read_probabilities(batch: Batch, name: str) -> Floats:
    values = batch.numbers(name)
    bad = ~((values >= 0) & (values <= 1 + 1e-6))
    if bad.any():
        cause = "Record it as a number from 0 to 1."
        if 1 < values[bad.argmax()] <= 100:
            cause = "The column is probably in percent: divide it by 100."
        batch.refuse(name, bad, f"is not a probability. {cause}")
    return np.minimum(values, 1)


def read_distribution(batch: Batch, spec: LogSpec, count: int) -> Floats:
    if len(spec.distribution) == count:
        matrix = np.column_stack([read_probabilities(batch, name) for name in spec.distribution])
    else:
        matrix = batch.vectors(spec.distribution[0], count).astype(np.float64, copy=False)
    _check_totals(batch, spec, matrix.sum(axis=1), matrix.min(axis=1) >= 0, count)
    return matrix


def _check_totals(batch: Batch, spec: LogSpec, totals: Any, has_no_negative: Any, count: Ints | int) -> None:
    bad = ~(is_whole(totals, count) & has_no_negative)
    if bad.any():
        total = totals[bad.argmax()]
        advice = "They are probably in percent." if abs(total - 100) < 1 else "Give every action one, and nothing else."
        problem = f"the probabilities of all actions must be at least 0 and sum to 1, but sum to {total:.6g}. {advice}"
        batch.fail(" … ".join(dict.fromkeys([spec.distribution[0], spec.distribution[-1]])), bad.argmax(), problem)


def read_propensities(batch: Batch, spec: LogSpec, actions: Ints, listed: Floats | None) -> Floats:
    impossible = "cannot be the probability of an action that was taken. Record the logger's own, unrounded."
    if listed is not None:
        listed = np.minimum(listed, 1)
        if (zero := listed < _SMALLEST_PROPENSITY).any():
            row = int(zero.argmax())
            batch.fail(spec.distribution[actions[row] % len(spec.distribution)], row, f"0 {impossible}")
        if spec.propensity is None:
            return listed
    assert spec.propensity is not None
    propensities = read_probabilities(batch, spec.propensity)
    batch.refuse(spec.propensity, propensities < _SMALLEST_PROPENSITY, impossible)
    if listed is None:
        return propensities
    differs = ~agree(propensities, listed)
    batch.refuse(spec.propensity, differs, "disagrees with the taken action's own p_ column. Correct one of them.")
    return listed
