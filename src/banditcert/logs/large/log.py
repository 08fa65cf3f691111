"""The `Log` that `read_log` returns for a large table."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from banditcert.logs import limits
from banditcert.logs.large.rest import with_rest
from banditcert.logs.log import Log


def _of(holder: str, name: str) -> Any:
    return property(lambda log: getattr(getattr(log, holder), name))


class LargeLog(Log):
    """The package works on its `sample` and that one's `rest`. Asking for its rows reads them all into memory."""

    spec, action_ids, reward_range = _of("sample", "spec"), _of("sample", "action_ids"), _of("sample", "reward_range")
    support, catalogue = _of("sample", "support"), _of("sample", "catalogue")
    records = _of("whole", "records")
    context_columns, pair_columns = _of("whole", "context_columns"), _of("whole", "pair_columns")

    def __init__(self, sample: Log, read_whole: Callable[[], Log]) -> None:
        self.sample, self._read_whole = sample, read_whole
        self.notes, self.young_rows = sample.notes, sample.young_rows

    def __len__(self) -> int:
        return self.sample.records.census.rows

    @cached_property
    def whole(self) -> Log:
        return self._read_whole()

    def larger_sample(self) -> Log:
        """One with as many rows as a fit has use for."""
        first, rest = self.sample.records, self.sample.records.rest
        assert rest is not None
        wanted = limits.sample_rows(limits.LARGE_ROWS, rest.pieces.row_bytes)
        share = min(rest.share * max(wanted / (first.source_size or len(first.actions)), 1), 1)
        sample = rest.form.read(rest.pieces.sample(share))
        assert sample is not None
        if first.is_sizing is not None:
            is_sizing = np.isin(sample.records.unit_keys, first.unit_keys[first.is_sizing])
            sample.records = replace(sample.records, is_sizing=is_sizing)
        sample.records = replace(
            sample.records, fault=first.fault, ranking=first.ranking, delta_share=first.delta_share
        )
        return with_rest(sample, replace(rest, share=share))


def in_hand(log: Any, is_learning: bool = False, needs_every_row: bool = False) -> Any:
    """The part of a log that is held in memory: all of it, or else a sample that knows of the rest."""
    if not isinstance(log, LargeLog):
        return log
    return log.whole if needs_every_row else log.larger_sample() if is_learning else log.sample
