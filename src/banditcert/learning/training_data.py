"""The rows that a learner may see."""

from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.decisions import Decisions
from banditcert.core.errors import InputError
from banditcert.core.sampling import thinned
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.features.survey import fit_encoding
from banditcert.learning.spending import Spending
from banditcert.logs.limits import MAX_FEATURES, batch_rows
from banditcert.logs.log import Log

# A fit sees a random sample of a log that is larger than this. Certificates use every row of their part.
MOST_ROWS, MOST_CELLS = 2_000_000, 200_000_000


class TrainingData:
    """Loads the training part of a log on request. That part alone decides the encoding and the actions.

    Attributes:
        log: the whole log. A learner must look at nothing in it but `rows`, and the items.
        rows: the positions of the training rows.
        encoding: how the contexts were turned into features.
        action_ids: the actions that the policy may play. Decisions number them in this order.
        notes: what the user should know about those two.
        bound_rows: rows that the learner may also train on, because its own bound certifies them. Usually None.
        spending: the actions' costs and the caps on them, if there are any.
    """

    def __init__(
        self,
        log: Log,
        rows: Ints,
        rng: np.random.Generator,
        raw_contexts: bool = False,
        bound_rows: Ints | None = None,
        takes_sparse: bool = False,
    ) -> None:
        self.encoding, self.notes = fit_encoding(log.context_columns, rows, raw_contexts)
        if self.encoding.is_sparse and not takes_sparse:
            self.encoding = _densified(self.encoding, log)
        self.bound_rows = bound_rows
        self.spending: Spending | None = None
        self.log, self.rows, self._rng = log, rows, rng
        self._is_playable = np.bincount(log.records.actions[rows], minlength=len(log.action_ids)) > 0
        if log.records.actions_declared or raw_contexts:
            self._is_playable[:] = True
        self.action_ids = log.action_ids
        if not self._is_playable.all():
            self.action_ids = tuple(log.action_ids[index] for index in np.flatnonzero(self._is_playable))
        if len(self.action_ids) < 2:
            name = log.records.table.name
            raise InputError(f"{name} has one action in its training rows, so there is nothing to choose.")
        if left_out := len(log.action_ids) - len(self.action_ids):
            self.notes.append(f"The policy leaves out {left_out} rare actions that no training row took.")

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_item_features(self) -> bool:
        """Whether the actions have features, of their own or together with a row."""
        items = self.log.catalogue and self.log.catalogue.features
        return bool((items and items.names) or self.log.pair_columns)

    def visible_items(self) -> Ints:
        """The items that a fit may look at. Where the log itself brings them, those of other rows are off limits."""
        records = self.log.records
        if records.catalogue is None or not records.catalogue.ids_are_local:
            return np.arange(len(records.action_ids))
        is_offered = np.zeros(len(records.action_ids) + 1, bool)  # the last takes the padding
        for start in range(0, len(self.rows), step := batch_rows(records.places)):
            is_offered[records.candidates(self.rows[start : start + step])] = True
        return np.flatnonzero(is_offered[:-1])

    def decisions(self, with_distribution: bool = False, most: int = MOST_ROWS) -> Decisions:
        """The training rows, or a random sample of them if they are very many, or more than `most`."""
        return self._load(thinned(self.rows, most, self._rng) if most < MOST_ROWS else self.rows, with_distribution)

    def bound_decisions(self, with_distribution: bool = False) -> Decisions:
        """The same for `bound_rows`."""
        assert self.bound_rows is not None
        return self._load(self.bound_rows, with_distribution)

    def _load(self, rows: Ints, with_distribution: bool) -> Decisions:
        rows = rows[self._is_playable[self.log.records.actions[rows]]]
        cells_a_row = (
            2 if self.encoding.is_sparse else 1
        ) * self.encoding.cells_a_row  # a sparse cell has an index too
        cells_a_row += 8 * len(self.action_ids) if with_distribution else 0
        rows = thinned(rows, min(MOST_ROWS, MOST_CELLS // cells_a_row), self._rng)
        logged = EncodedLog(self.log, self.encoding).load(rows, with_distribution)
        own_numbers = self._is_playable.cumsum() - 1
        return replace(logged, actions=own_numbers[logged.actions], action_count=len(self.action_ids))


def _densified(encoding: Encoding, log: Log) -> Encoding:
    if (width := encoding.width - encoding.intercept) > MAX_FEATURES:
        raise InputError(
            f"{log.context_columns.table.name} has {width:,} sparse features. This method needs them in a dense "
            f"matrix, whose limit is {MAX_FEATURES:,}. Use the method auto, or choose fewer features."
        )
    return encoding.densified()
