"""Telling one action that is spelt in two ways from two actions that are spelt alike."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.records import Records
from banditcert.logs.tables import column_key

_STANDARD_ERRORS = 4


def look_alikes(action_ids: Sequence[ActionId]) -> list[list[int]]:
    """The places of each set of ids that differ only in case, spacing, Unicode form, a full stop or type (1, true)."""
    found = defaultdict(list)
    for position, action in enumerate(action_ids[:MAX_ACTIONS]):
        key = column_key(id_text(str(action))).rstrip(".")
        found[{"false": "0", "true": "1"}.get(key, key)].append(position)
    return [positions for positions in found.values() if len(positions) > 1]


def refuse_misspelt_actions(records: Records) -> None:
    """An action's inverse propensities average 1 over all rows. Two spellings of one action share that 1.

    Each would then be credited with only a part of the action's rewards.
    """
    if records.actions_declared or not len(records.propensities):
        return
    for positions in look_alikes(records.action_ids):
        is_taken = np.isin(records.actions, positions)
        weights = np.where(is_taken, 1 / records.propensities, 0) * (1 if records.weights is None else records.weights)
        if weights.mean() + _STANDARD_ERRORS * weights.std() / len(weights) ** 0.5 < len(positions) - 0.5:
            commonest, *_, rarest = sorted(positions, key=lambda each: -np.count_nonzero(records.actions == each))
            raise InputError(
                f"{records.table.name}, column {records.spec.action!r}: {records.action_ids[rarest]!r} and "
                f"{records.action_ids[commonest]!r} seem to be one action, since together they are taken only as "
                "often as one. Spell them alike. If they are two, give them names that differ more."
            )
