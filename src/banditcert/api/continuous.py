"""The forms in which a user may give a policy for a continuous action."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from banditcert.api.contexts import as_user_sees_them
from banditcert.certification.targets import AnsweringTarget, LoggedActionTarget, Target
from banditcert.core.action_range import CELLS, NARROW_BAND, ActionRange, even_over_bands
from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.logs.limits import batch_rows
from banditcert.logs.log import Log
from banditcert.logs.reading import require_column
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import column_key

_SAYS_DENSITY, _SAYS_PROBABILITY = re.compile(r"densit|pdf"), re.compile(r"prob|propens|pscore")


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
    """`given(rows)` yields batches of a user's answers, each with its number of rows."""

    def __init__(self, given: Callable[[Ints], Iterator[tuple[Any, int]]], cells: ActionRange) -> None:
        super().__init__(lambda rows: (self._probabilities(*each) for each in given(rows)), cells.ids)
        self._cells, self.was_widened = cells, False
        self.band = f"a band {NARROW_BAND * cells.width:.4g} wide around each of its actions"

    def _probabilities(self, answer: Any, rows: int) -> Floats:
        values = _numbers(answer)
        if values.shape == (rows, CELLS) and values.min() >= 0 and np.allclose(values.sum(1), 1, atol=1e-4):
            return values
        if values.shape not in ((rows,), (rows, 1)):
            raise InputError(
                f"The policy must give an action for each of {rows:,} rows, or probabilities of the range's {CELLS} "
                "cells that sum to 1."
            )
        self.was_widened = True
        return even_over_bands(self._cells.narrow_band_starts(_within(values.reshape(rows), self._cells)), NARROW_BAND)


def always_target(action: Any, cells: ActionRange) -> Target:
    if (value := _within(_numbers(action), cells)).ndim:
        raise InputError(f"Always takes one action, not {action!r}.")
    target = _GivenTarget(lambda rows: ((np.full(len(some), value), len(some)) for some in _batches(rows)), cells)
    target.band = f"the band {cells.narrow_band_in_words(float(value))}"
    return target


def given_target(policy: Any, log: Log, cells: ActionRange) -> Target:
    """For a function or a model of the contexts, a column's name, or an array with an entry for each row."""
    if callable(policy) or hasattr(policy, "predict"):
        columns = getattr(policy, "feature_names_in_", None)
        contexts = as_user_sees_them(log, columns, as_array=hasattr(policy, "predict") and columns is None)
        function = getattr(policy, "predict", policy)
        return _GivenTarget(lambda rows: ((function(batch), batch.shape[0]) for batch in contexts(rows)), cells)
    name = column_key(policy if isinstance(policy, str) else str(getattr(policy, "name", "")))
    values = _by_row(policy, log)
    if _SAYS_DENSITY.search(name):
        if values.ndim > 1 or not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(f"The policy's densities in {name!r} must be finite numbers, at least 0.")
        return LoggedActionTarget(values * cells.width)
    if _SAYS_PROBABILITY.search(name):
        raise InputError(
            f"A continuous action has no probability, which {name!r} seems to hold. Give the policy's actions, or its "
            "density at each logged action under a name with 'density' in it."
        )
    return _GivenTarget(lambda rows: ((values[some], len(some)) for some in _batches(rows)), cells)


def _by_row(policy: Any, log: Log) -> Floats:
    if isinstance(policy, str):
        table = log.context_columns.table
        name = require_column(table, policy, "target-propensity")
        return np.concatenate([batch.numbers(name) for batch in table.batches([name])])
    values, firsts = _numbers(policy), log.records.source_rows
    if firsts is not None and values.shape[:1] == (log.records.source_size,):  # a user's first row stands for theirs
        return values[firsts]
    if values.shape[:1] != (len(log),):
        raise InputError(
            f"The policy must be a Policy, bc.Always, a function, a fitted model, a column's name, or {len(log):,} "
            "rows of actions."
        )
    return values


def _batches(rows: Ints) -> Iterator[Ints]:
    step = batch_rows(CELLS)
    return (rows[start : start + step] for start in range(0, len(rows), step))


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
