"""The forms in which a user may give a policy for a continuous action."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from banditcert.api.functions import OwnFunction
from banditcert.api.tabulated import SAYS_PROBABILITY, for_each_row, in_batches
from banditcert.certification.targets import AnsweringTarget, LoggedActionTarget, Target
from banditcert.core.action_range import CELLS, NARROW_BAND, ActionRange, even_over_bands
from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.logs.log import Log
from banditcert.logs.reading import require_column
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import column_key

_SAYS_DENSITY = re.compile(r"densit|pdf")


def require_same_range(first: LogSpec, second: LogSpec, whose: tuple[str, str]) -> None:
    """Raise InputError unless both have separate actions, or both cut one range into the same cells."""
    if first.action_range != second.action_range:
        first_has, second_has = (
            "the action range {:g} to {:g}".format(*each.action_range) if each.action_range else "separate actions"
            for each in (first, second)
        )
        raise InputError(f"{whose[0]} has {first_has}, and {whose[1]} has {second_has}. Use one --action-range.")


def notes_on_bands(log: Log, policy: Target, baseline: Target | None) -> list[str]:
    """What a certificate must say of the bands that its figures are about."""
    if (cells := log.spec.cells) is None:
        return []
    notes = []
    if policy.player is not None and (band := policy.player.rule.band) > 1:
        notes.append(
            f"The policy draws each action evenly from a band {band * cells.width:.4g} wide, but for its floor. The "
            "limits are for those draws, and not for the band's middle."
        )
    for role, target in (("policy", policy), ("baseline", baseline)):
        if isinstance(target, _GivenTarget) and target.was_widened:
            notes.append(
                f"No log of densities can judge one exact action. So the figures are for a {role} that draws evenly "
                f"from {target.band}, and say nothing of a jump in the reward within it."
            )
    return notes


class _GivenTarget(AnsweringTarget):
    """`given(rows)` yields a user's answers in batches."""

    def __init__(self, given: Callable[[Ints], Iterator[Floats]], cells: ActionRange) -> None:
        super().__init__(lambda rows: map(self._probabilities, given(rows)), cells.ids)
        self._cells, self.was_widened = cells, False
        self.band = f"a band {NARROW_BAND * cells.width:.4g} wide around each of its actions"

    def _probabilities(self, values: Floats) -> Floats:
        if values.shape[1:] == (CELLS,):
            return values
        self.was_widened = True
        return even_over_bands(self._cells.narrow_band_starts(_within(values.ravel(), self._cells)), NARROW_BAND)


def always_target(action: Any, log: Log, cells: ActionRange) -> Target:
    if (value := _within(_numbers(action), cells)).ndim:
        raise InputError(f"Always takes one action, not {action!r}.")
    target = _GivenTarget(partial(in_batches, np.broadcast_to(value, len(log)), CELLS), cells)
    target.band = f"the band {cells.narrow_band_in_words(float(value))}"
    return target


def given_target(policy: Any, log: Log, cells: ActionRange) -> Target:
    """For a function of the contexts, a column's name, or an array with an entry for each row."""
    if isinstance(policy, OwnFunction):
        return _GivenTarget(
            lambda rows: (_checked(answer, len(batch)) for answer, batch in policy.answers(log, rows)), cells
        )
    name = column_key(policy if isinstance(policy, str) else str(getattr(policy, "name", "")))
    values = _column(policy, log) if isinstance(policy, str) else _numbers(for_each_row(policy, log))
    if _SAYS_DENSITY.search(name):
        if values.ndim > 1 or not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(f"The policy's densities in {name!r} must be finite numbers, at least 0.")
        return LoggedActionTarget(values * cells.width)
    if SAYS_PROBABILITY.search(name):
        raise InputError(
            f"A continuous action has no probability, which {name!r} seems to hold. Give the policy's actions, or its "
            "density at each logged action under a name with 'density' in it."
        )
    return _GivenTarget(partial(in_batches, _checked(values, len(log)), CELLS), cells)


def _column(name: str, log: Log) -> Floats:
    table = log.context_columns.table
    name = require_column(table, name, "target-propensity")
    return np.concatenate([batch.numbers(name) for batch in table.batches([name])])


def _checked(answer: Any, rows: int) -> Floats:
    values = _numbers(answer)
    are_chances = values.shape == (rows, CELLS) and values.min() >= 0 and np.allclose(values.sum(1), 1, atol=1e-4)
    if not (are_chances or values.shape in ((rows,), (rows, 1))):
        raise InputError(
            f"The policy must give an action for each of {rows:,} rows, or probabilities of the range's {CELLS} "
            "cells that sum to 1."
        )
    return values


def _within(values: Floats, cells: ActionRange) -> Floats:
    if len(outside := values[~((cells.low <= values) & (values <= cells.high))]):
        raise InputError(
            f"The policy chose {outside[0]:g}, which is outside the action range [{cells.low:g}, {cells.high:g}]."
        )
    return values


def _numbers(answer: Any) -> Floats:
    try:
        return np.asarray(answer, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The log's action is continuous, so the policy's must be numbers: {error}") from error
